# Recorded from 79d251f.
native-smoke matrix:
  exit: 0
  matrix:
    include:
    - {platform: linux-x64, env: host, runner: ubuntu-24.04}
native-smoke matrix --apt:
  exit: 0
  matrix:
    include:
    - {platform: linux-x64, env: host, runner: ubuntu-24.04, apt: ''}
native-smoke inspect:
  exit: 0
  result:
    verdict: pass
    command: inspect
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass}
  junit: {}
native-smoke run --json whole.json: {exit: 0}
native-smoke run --case clean --json part.json: {exit: 0}
native-smoke gate . whole.json --release v0.3.1:
  exit: 0
  result:
    verdict: pass
    command: gate
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking: {verdict: pass, exits: '1'}
    case clean: {verdict: pass, exits: '0'}
    case missing-path: {verdict: pass, exits: '3'}
    case report-file: {verdict: pass, exits: '1'}
    case three-places: {verdict: pass, exits: '1'}
    case two-places: {verdict: pass, exits: '1'}
    case validate: {verdict: pass, exits: '0'}
    case warning: {verdict: pass, exits: '0'}
  junit: {}
native-smoke gate . part.json --release v0.3.1:
  exit: 3
  result:
    verdict: error
    command: gate
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case clean: {verdict: pass, exits: '0'}
    case breaking: {verdict: error, exits: '', result: error}
    case missing-path: {verdict: error, exits: '', result: error}
    case report-file: {verdict: error, exits: '', result: error}
    case three-places: {verdict: error, exits: '', result: error}
    case two-places: {verdict: error, exits: '', result: error}
    case validate: {verdict: error, exits: '', result: error}
    case warning: {verdict: error, exits: '', result: error}
    run: {result: error}
  junit:
    released.linux-x64.host: {breaking: error result, missing-path: error result, report-file: error result, three-places: error result, two-places: error result, validate: error result, warning: error
        result}
    released.gate: {result: error result}
'native-smoke gate . whole.json --release v0.3.1  # other bytes':
  exit: 1
  result:
    verdict: fail
    command: gate
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass, bytes: fail}
    case breaking: {verdict: pass, exits: '1'}
    case clean: {verdict: pass, exits: '0'}
    case missing-path: {verdict: pass, exits: '3'}
    case report-file: {verdict: pass, exits: '1'}
    case three-places: {verdict: pass, exits: '1'}
    case two-places: {verdict: pass, exits: '1'}
    case validate: {verdict: pass, exits: '0'}
    case warning: {verdict: pass, exits: '0'}
  junit:
    released.linux-x64.file: {bytes: failure bytes}
native-smoke run --case breaking:
  exit: 1
  prints: {'::error ': true}
  the summary names the case: true
