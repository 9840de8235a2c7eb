# Recorded from 79d251f.
native-smoke run --case 'k-*':
  exit: 1
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case k-after: {verdict: fail, exits: '0', side-effects: fail}
    case k-exit-code: {verdict: fail, exits: '1', exit-code: fail}
    case k-expect: {verdict: fail, exits: '1', expect: fail}
    case k-known: {verdict: known, exits: '1', findings: known}
    case k-known-but-other: {verdict: fail, exits: '1', findings: fail}
    case k-known-but-passes: {verdict: fail, exits: '1', known-issue: fail}
    case k-later: {verdict: skipped, exits: ''}
    case k-may-write: {verdict: pass, exits: '1'}
    case k-other-line: {verdict: fail, exits: '1', findings: fail}
    case k-setup: {verdict: pass, exits: '1'}
    case k-setup-fails: {verdict: error, exits: '1', crash: error}
    case k-skip: {verdict: pass, exits: '1'}
    case k-stdout-file: {verdict: fail, exits: '0', output: fail}
    case k-stdout-matches: {verdict: fail, exits: '0', output: fail}
    case k-writes: {verdict: fail, exits: '1', side-effects: fail}
  junit:
    released.linux-x64.host: {k-after: failure side-effects, k-exit-code: failure exit-code, k-expect: failure expect, k-known-but-other: failure findings, k-known-but-passes: failure known-issue, k-other-line: failure
        findings, k-setup-fails: error crash, k-stdout-file: failure output, k-stdout-matches: failure output, k-writes: failure side-effects}
native-smoke run --case k-known:
  exit: 0
  result:
    verdict: warn
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case k-known: {verdict: known, exits: '1', findings: known}
  junit: {}
native-smoke run --case k-later:
  exit: 3
  result:
    verdict: error
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case k-later: {verdict: skipped, exits: ''}
  junit: {}
native-smoke run --case clean --keep-temp --json kept.json: {exit: 0, names the kept folder: true}
