# Recorded from 79d251f.
'native-smoke run  # zip':
  exit: 0
  result:
    verdict: pass
    command: run
    release: null
    file linux-x64: {format: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
'native-smoke run  # tar':
  exit: 0
  result:
    verdict: pass
    command: run
    release: null
    file linux-x64: {format: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
'native-smoke run  # gz':
  exit: 0
  result:
    verdict: pass
    command: run
    release: null
    file linux-x64: {format: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
'native-smoke run  # xz':
  exit: 0
  result:
    verdict: pass
    command: run
    release: null
    file linux-x64: {format: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
'native-smoke run  # bz2':
  exit: 0
  result:
    verdict: pass
    command: run
    release: null
    file linux-x64: {format: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
'native-smoke run  # zstd':
  exit: 0
  result:
    verdict: pass
    command: run
    release: null
    file linux-x64: {format: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
'native-smoke run  # one compressed file':
  exit: 0
  result:
    verdict: pass
    command: run
    release: null
    file linux-x64: {format: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
'native-smoke run  # not at the top':
  exit: 1
  result:
    verdict: fail
    command: run
    release: null
    file linux-x64: {asset: fail}
  junit:
    not at the top.linux-x64.file: {asset: failure asset}
'native-smoke run  # no exec bit':
  exit: 1
  result:
    verdict: fail
    command: run
    release: null
    file linux-x64: {exec-bit: fail}
  junit:
    no exec bit.linux-x64.file: {exec-bit: failure exec-bit}
'native-smoke run  # a path that leaves':
  exit: 1
  result:
    verdict: fail
    command: run
    release: null
    file linux-x64: {archive: fail}
  junit:
    a path that leaves.linux-x64.file: {archive: failure archive}
'native-smoke run  # cut short':
  exit: 1
  result:
    verdict: fail
    command: run
    release: null
    file linux-x64: {archive: fail}
  junit:
    cut short.linux-x64.file: {archive: failure archive}
'native-smoke run  # another content':
  exit: 1
  result:
    verdict: fail
    command: run
    release: null
    file linux-x64: {archive: fail}
  junit:
    another content.linux-x64.file: {archive: failure archive}
