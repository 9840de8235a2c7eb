# Recorded from 79d251f.
'native-smoke run  # tool v1.2.3+abc':
  exit: 0
  result:
    verdict: warn
    command: run
    release: v1.2.3
    file linux-x64: {version: pass, format: warn}
    case one: {verdict: pass, exits: '0'}
  junit: {}
'native-smoke run  # tool 1.2.30':
  exit: 1
  result:
    verdict: fail
    command: run
    release: v1.2.3
    file linux-x64: {format: warn, version: fail}
    case one: {verdict: pass, exits: '0'}
  junit:
    1.linux-x64.file: {version: failure version}
'native-smoke run  # tool 1.2.3-SNAPSHOT':
  exit: 1
  result:
    verdict: fail
    command: run
    release: v1.2.3
    file linux-x64: {format: warn, version: fail}
    case one: {verdict: pass, exits: '0'}
  junit:
    2.linux-x64.file: {version: failure version}
'native-smoke run  # tool 1.2.2; update available: 1.2.3':
  exit: 1
  result:
    verdict: fail
    command: run
    release: v1.2.3
    file linux-x64: {format: warn, version: fail}
    case one: {verdict: pass, exits: '0'}
  junit:
    3.linux-x64.file: {version: failure version}
'native-smoke run  # tool 1.3.0 or_later':
  exit: 0
  result:
    verdict: warn
    command: run
    release: v1.2.3
    file linux-x64: {format: warn, version: warn}
    case one: {verdict: pass, exits: '0'}
  junit: {}
'native-smoke run --release v1.2.3 # tool 1.3.0 or_later':
  exit: 1
  result:
    verdict: fail
    command: run
    release: v1.2.3
    file linux-x64: {format: warn, version: fail}
    case one: {verdict: pass, exits: '0'}
  junit:
    5.linux-x64.file: {version: failure version}
'native-smoke run  # tool 1.2 expect':
  exit: 0
  result:
    verdict: warn
    command: run
    release: v1.2.3
    file linux-x64: {version: pass, format: warn}
    case one: {verdict: pass, exits: '0'}
  junit: {}
'native-smoke run  # tool 1.2.3 exit_code':
  exit: 1
  result:
    verdict: fail
    command: run
    release: v1.2.3
    file linux-x64: {format: warn, version: fail}
    case one: {verdict: pass, exits: '0'}
  junit:
    7.linux-x64.file: {version: failure version}
