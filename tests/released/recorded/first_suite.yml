# Recorded from 79d251f.
native-smoke init dist/tool --repo ../sample -- match {repo} --format json --today 2026-09-24:
  exit: 0
  files: {new/smoke.toml: 1, new/noxfile.py: 1, new/.gitattributes: 1, new/report.schema.json: 1}
  report: {schema: report.schema.json, findings: '$[*]', severity: $.severity, evidence: '$.evidence[*]', path: $.path, line: $.line, snippet: $.snippet}
  case:
    exit_code: 1
    finding:
    - severity: breaking
      where: {id: 'repo:openai-dall-e-2-shutdown-2026:openai:model:dall-e-2'}
      at: ['app.py:1', 'jobs/thumbs.py:1', 'jobs/thumbs.py:3']
native-smoke run .: {exit: 0}
'native-smoke run .  # hollow': {exit: 1}
