# Recorded from 4f6a034.
native-smoke init dist/tool --repo ../sample -- match {repo} --format json --today 2026-09-24:
  exit: 0
  files: {new/smoke.toml: 1, new/noxfile.py: 1}
native-smoke run .: {exit: 0}
'native-smoke run .  # hollow': {exit: 1}
