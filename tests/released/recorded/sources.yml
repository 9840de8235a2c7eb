# Recorded from 79d251f.
'native-smoke run  # BSD style':
  exit: 0
  result:
    verdict: pass
    command: run
    release: null
    file linux-x64: {checksum: pass, format: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
'native-smoke run  # a bare hash':
  exit: 0
  result:
    verdict: pass
    command: run
    release: null
    file linux-x64: {checksum: pass, format: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
'native-smoke run  # not listed':
  exit: 1
  result:
    verdict: fail
    command: run
    release: null
    file linux-x64: {checksum: fail}
  junit:
    not listed.linux-x64.file: {checksum: failure checksum}
'native-smoke run  # pinned':
  exit: 0
  result:
    verdict: pass
    command: run
    release: null
    file linux-x64: {checksum: pass, format: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
'native-smoke run  # pinned to other bytes':
  exit: 1
  result:
    verdict: fail
    command: run
    release: null
    file linux-x64: {checksum: fail}
  junit:
    pinned to other bytes.linux-x64.file: {checksum: failure checksum}
'native-smoke run  # also':
  exit: 0
  result:
    verdict: pass
    command: run
    release: null
    file linux-x64: {format: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
'native-smoke run  # also is missing':
  exit: 1
  result:
    verdict: fail
    command: run
    release: null
    file linux-x64: {format: pass}
    case one: {verdict: pass, exits: '0'}
    run: {also: fail}
  junit:
    also is missing.run: {also: failure also}
'native-smoke run  # two match':
  exit: 1
  result:
    verdict: fail
    command: run
    release: null
    file linux-x64: {asset: fail}
  junit:
    two match.linux-x64.file: {asset: failure asset}
'native-smoke run  # the latest folder':
  exit: 0
  result:
    verdict: pass
    command: run
    release: v0.10.0
    file linux-x64: {format: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
native-smoke run --release v1.0.0-rc.1:
  exit: 0
  result:
    verdict: pass
    command: run
    release: v1.0.0-rc.1
    file linux-x64: {format: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
native-smoke run --release v7:
  exit: 3
  result: {verdict: error, command: run, release: null}
  junit: {}
native-smoke run --from 'any name':
  exit: 0
  result:
    verdict: pass
    command: run
    release: null
    file linux-x64: {format: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
'native-smoke run  # a URL':
  exit: 0
  result:
    verdict: pass
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
'native-smoke run --release latest  # a URL': {exit: 2}
'native-smoke run --release v7  # a URL': {exit: 3}
'native-smoke run  # nothing verifies it': {exit: 2}
'native-smoke run  # checksums = false':
  exit: 0
  result:
    verdict: pass
    command: run
    release: v0.3.1
    file linux-x64: {format: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
'native-smoke run  # GitHub''s latest, by its digest':
  exit: 0
  result:
    verdict: pass
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
'native-smoke run --release v0.5.0  # a draft': {exit: 3}
'native-smoke run  # private': {exit: 3}
'native-smoke run --release v0.5.0  # with GH_TOKEN': {exit: 0}
'native-smoke run --release v0.5.0  # with GITHUB_TOKEN': {exit: 0}
