# Recorded from 79d251f.
native-smoke add . added --repo sample:
  exit: 0
  files: {added/case.toml: 1, added/repo/app.py: 1}
  case:
    exit_code: 1
    finding:
    - severity: breaking
      where: {contract: 'openai:model:dall-e-2'}
      at: ['app.py:1', 'app.py:2']
native-smoke accept --dry-run --case added: {exit: 0}
native-smoke run --case added: {exit: 1}
native-smoke accept --case added: {exit: 0}
native-smoke run --case added (again): {exit: 0}
'native-smoke accept --case added  # hollow': {exit: 1}
