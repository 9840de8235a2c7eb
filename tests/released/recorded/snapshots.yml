# Recorded from 79d251f.
native-smoke init dist/tidy --repo sample -- app.conf:
  exit: 0
  files: {first/after/app.conf: 1, first/after/app.conf.orig: 1, first/case.toml: 1, first/expected.txt: 1, first/repo/app.conf: 1}
'native-smoke init dist/tidy --repo sample -- app.conf  # it overwrites nothing': {exit: 2}
native-smoke run: {exit: 0}
'native-smoke run  # changed':
  exit: 1
  result:
    verdict: fail
    command: run
    release: null
    file linux-x64: {format: warn}
    case first: {verdict: fail, exits: '0', side-effects: fail}
  junit:
    tidy.linux-x64.host: {first: failure side-effects}
native-smoke accept --dry-run: {exit: 0}
native-smoke run (again): {exit: 1}
native-smoke accept: {exit: 0}
native-smoke run (again) (again): {exit: 0}
native-smoke add . short --repo other -- b.conf:
  exit: 0
  files: {short/after/b.conf: 1, short/after/b.conf.orig: 1, short/case.toml: 1, short/expected.txt: 1, short/repo/b.conf: 1}
native-smoke sabotage:
  exit: 0
  result:
    verdict: warn
    command: sabotage
    release: null
    file linux-x64: {format: warn}
    case first: {verdict: pass, exits: '0'}
    case short: {verdict: pass, exits: '0'}
  junit: {}
'native-smoke run  # other words':
  exit: 1
  result:
    verdict: fail
    command: run
    release: null
    file linux-x64: {format: warn}
    case first: {verdict: fail, exits: '0', output: fail}
    case short: {verdict: fail, exits: '0', output: fail}
  junit:
    tidy.linux-x64.host: {first: failure output, short: failure output}
'native-smoke accept  # a crash': {exit: 1}
