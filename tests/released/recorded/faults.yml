# Recorded from 79d251f.
'native-smoke run --case two-places --case breaking  # multi-location-crash':
  exit: 1
  prints: {instantiate the array class: true, 'Evidence[]"}': true}
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking: {verdict: pass, exits: '1'}
    case two-places: {verdict: fail, exits: '1', crash: fail, json: fail}
  junit:
    released.linux-x64.host: {two-places: failure crash}
'native-smoke run --case *-places  # three-location-crash':
  exit: 1
  prints: {instantiate the array class: true}
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case three-places: {verdict: fail, exits: '1', crash: fail, json: fail}
    case two-places: {verdict: pass, exits: '1'}
  junit:
    released.linux-x64.host: {three-places: failure crash}
'native-smoke run --case breaking --case warning  # crash-exits-1':
  exit: 1
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking: {verdict: fail, exits: '1', json: fail}
    case warning: {verdict: pass, exits: '0'}
  junit:
    released.linux-x64.host: {breaking: failure json}
'native-smoke run --case breaking  # wrong-version':
  exit: 1
  prints: {0.3.1: true}
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: fail}
    case breaking: {verdict: pass, exits: '1'}
  junit:
    released.linux-x64.file: {version: failure version}
'native-smoke run --case clean  # checkout-only':
  exit: 1
  prints: {Resource File System is not present: true}
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case clean: {verdict: fail, exits: '1', crash: fail, exit-code: fail, json: fail}
  junit:
    released.linux-x64.host: {clean: failure crash}
'native-smoke run --case clean  # log-on-stdout':
  exit: 1
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case clean: {verdict: fail, exits: '0', json: fail}
  junit:
    released.linux-x64.host: {clean: failure json}
'native-smoke run --case breaking --case clean --case report-file  # drops-column':
  exit: 1
  prints: {column: true}
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking: {verdict: fail, exits: '1', schema: fail}
    case clean: {verdict: pass, exits: '0'}
    case report-file: {verdict: fail, exits: '1', schema: fail}
  junit:
    released.linux-x64.host: {breaking: failure schema, report-file: failure schema}
'native-smoke run --case clean --case validate  # segfault':
  exit: 1
  prints: {SIGSEGV: true, --case clean --keep-temp: true}
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case clean: {verdict: fail, exits: None, crash: fail}
    case validate: {verdict: pass, exits: '0'}
  junit:
    released.linux-x64.host: {clean: failure crash}
'native-smoke run --case clean  # large':
  exit: 1
  prints: {max_size: true}
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, version: pass, max_size: fail}
    case clean: {verdict: pass, exits: '0'}
  junit:
    released.linux-x64.file: {max_size: failure max_size}
'native-smoke run --case two-places  # the manual''s known issue':
  exit: 0
  result:
    verdict: warn
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case two-places: {verdict: known, exits: '1', crash: known, json: known}
  junit: {}
'native-smoke run --case breaking --runs 2  # flaky':
  exit: 1
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking: {verdict: flaky, exits: 1 3, exit-code: fail, json: fail, flaky: flaky}
  junit:
    released.linux-x64.host: {breaking: failure exit-code}
'native-smoke run --case breaking --runs 2  # allow_flaky':
  exit: 0
  result:
    verdict: warn
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking: {verdict: flaky, exits: 1 3, exit-code: fail, json: fail, flaky: flaky}
  junit: {}
'native-smoke run --case clean  # hang':
  exit: 1
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case clean: {verdict: fail, exits: None, crash: fail}
  junit:
    released.linux-x64.host: {clean: failure crash}
