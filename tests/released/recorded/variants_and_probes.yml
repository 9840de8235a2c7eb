# Recorded from 79d251f.
native-smoke run --variants:
  exit: 1
  result:
    verdict: fail
    command: run
    release: v1.2.3
    file linux-x64: {format: warn}
    case known: {verdict: pass, exits: '0'}
    case known [two-copies]: {verdict: pass, exits: '0'}
    case known [crlf]: {verdict: known, exits: None, crash: known}
    case one: {verdict: pass, exits: '0'}
    case one [two-copies]: {verdict: pass, exits: '0'}
    case one [crlf]: {verdict: fail, exits: None, crash: fail}
    case own: {verdict: pass, exits: '0'}
    case own [repeat]: {verdict: pass, exits: '0'}
  junit:
    variants.linux-x64.host: {'one [crlf]': failure crash}
'native-smoke sabotage  # it checks the exit code alone': {exit: 1}
native-smoke parity:
  exit: 1
  result:
    verdict: fail
    command: parity
    release: v1.2.3
    file linux-x64: {format: warn}
    case exit: {verdict: fail, exits: '1', exit-code: fail}
    case same: {verdict: pass, exits: '0'}
    case stderr: {verdict: warn, exits: '0', stderr: warn}
    case stdout: {verdict: fail, exits: '0', stdout: fail}
    run: {parity: fail}
  junit:
    reference.linux-x64.host: {exit: failure exit-code, stdout: failure stdout}
    reference.parity: {parity: failure parity}
