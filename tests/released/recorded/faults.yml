# Recorded from 4f6a034.
'native-smoke run --case two-places --case breaking  # multi-location-crash':
  exit: 1
  prints: {instantiate the array class: true, 'Evidence[]"}': true}
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking: {verdict: pass, exits: '1'}
    case two-places: {verdict: fail, exits: '1', crash: 'fail: it printed an error on stderr and exited 1', json: 'fail:
        stdout is empty, and stderr has'}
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
    case three-places: {verdict: fail, exits: '1', crash: 'fail: it printed an error on stderr and exited 1', json: 'fail:
        stdout is empty, and stderr has'}
    case two-places: {verdict: pass, exits: '1'}
  junit:
    released.linux-x64.host: {three-places: failure crash}
'native-smoke run --case breaking --case warning  # crash-exits-1':
  exit: 1
  prints: {a check of the exit code alone would pass: true}
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking: {verdict: fail, exits: '1', json: 'fail: stdout is empty, and stderr has'}
    case warning: {verdict: pass, exits: '0'}
  junit:
    released.linux-x64.host: {breaking: failure json}
'native-smoke run --case breaking  # wrong-version':
  exit: 1
  prints: {does not say that it is 0.3.1: true}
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
  prints: {Resource File System is not present: true, Likely cause: true}
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case clean: {verdict: fail, exits: '1', crash: 'fail: it printed an error on stderr and exited 1', exit-code: 'fail:
        it exited 1, not 0', json: 'fail: stdout is empty, and stderr has'}
  junit:
    released.linux-x64.host: {clean: failure crash}
'native-smoke run --case clean  # log-on-stdout':
  exit: 1
  prints: {text before the report: true}
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case clean: {verdict: fail, exits: '0', json: 'fail: stdout has text before the report: ''[main] INFO First
        run: writing default settings'''}
  junit:
    released.linux-x64.host: {clean: failure json}
'native-smoke run --case breaking --case clean --case report-file  # drops-column':
  exit: 1
  prints: {'''column'' is a required property': true}
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking: {verdict: fail, exits: '1', schema: 'fail: the report does not match findings.schema.json'}
    case clean: {verdict: pass, exits: '0'}
    case report-file: {verdict: fail, exits: '1', schema: 'fail: the report does not match findings.schema.json'}
  junit:
    released.linux-x64.host: {breaking: failure schema, report-file: failure schema}
'native-smoke run --case clean --case validate  # segfault':
  exit: 1
  prints: {died of SIGSEGV: true, --case clean --keep-temp: true}
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case clean: {verdict: fail, exits: None, crash: 'fail: it died of SIGSEGV'}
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
    file linux-x64: {checksum: pass, format: pass, max_size: fail, version: pass}
    case clean: {verdict: pass, exits: '0'}
  junit:
    released.linux-x64.file: {max_size: failure max_size}
'native-smoke run --case breaking --runs 2  # flaky':
  exit: 1
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking: {verdict: flaky, exits: 1 3, exit-code: 'fail: it exited 3, not 1', json: 'fail: stdout is empty,
        and stderr has', flaky: 'flaky: it passed 1 of 2 runs'}
  junit:
    released.linux-x64.host: {breaking: failure exit-code}
'native-smoke run --case clean  # hang':
  exit: 1
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case clean: {verdict: fail, exits: None, crash: 'fail: it timed out after <time>'}
  junit:
    released.linux-x64.host: {clean: failure crash}
