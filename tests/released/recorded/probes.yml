# Recorded from 79d251f.
native-smoke sabotage --case '*-places' --case clean --case breaking:
  exit: 0
  result:
    verdict: pass
    command: sabotage
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking: {verdict: pass, exits: '1'}
    case clean: {verdict: pass, exits: '0'}
    case three-places: {verdict: pass, exits: '1'}
    case two-places: {verdict: pass, exits: '1'}
  junit: {}
native-smoke coverage:
  exit: 0
  result:
    verdict: warn
    command: coverage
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
    run: {gaps: warn}
  junit: {}
native-smoke coverage --min 100 --case clean:
  exit: 1
  result:
    verdict: fail
    command: coverage
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case clean: {verdict: pass, exits: '0'}
    run: {gaps: warn, coverage: fail}
  junit:
    released.coverage: {coverage: failure coverage}
native-smoke parity --release v0.3.3 --against v0.3.1 --case '*-places':
  exit: 0
  result:
    verdict: pass
    command: parity
    release: v0.3.3
    file linux-x64: {checksum: pass, format: pass, max_size: pass}
    case three-places: {verdict: pass, exits: '1'}
    case two-places: {verdict: pass, exits: '1'}
  junit: {}
native-smoke parity --release v0.3.2 --against v0.3.1 --case breaking --case clean:
  exit: 1
  prints: {column: true}
  result:
    verdict: fail
    command: parity
    release: v0.3.2
    file linux-x64: {checksum: pass, format: pass, max_size: pass}
    case breaking: {verdict: fail, exits: '1', parity: fail}
    case clean: {verdict: pass, exits: '0'}
    run: {}
  junit:
    released.linux-x64.host: {breaking: failure parity}
    released.parity: {parity: failure parity}
native-smoke parity --release v0.3.3 --against v0.3.1 --repo warning/repo:
  exit: 0
  result:
    verdict: pass
    command: parity
    release: v0.3.3
    file linux-x64: {checksum: pass, format: pass, max_size: pass}
    case repo: {verdict: pass, exits: '0'}
  junit: {}
native-smoke sabotage --release v0.3.2 --case breaking:
  exit: 1
  result:
    verdict: fail
    command: sabotage
    release: v0.3.2
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking: {verdict: fail, exits: '1', schema: fail}
  junit:
    released.linux-x64.host: {breaking: failure schema}
