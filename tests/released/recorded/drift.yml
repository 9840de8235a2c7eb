# Recorded from 79d251f.
native-smoke baseline --history past --runs 3: {exit: 0}
'native-smoke run --history past --json drift.json  # by default':
  exit: 0
  checks: {vanished: warn, size: warn}
'native-smoke run --history past --json drift.json  # fail_on':
  exit: 1
  checks: {vanished: warn, size: fail}
'native-smoke run --history past --case clean  # a damaged baseline': {exit: 3}
