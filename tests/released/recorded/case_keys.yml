# Recorded from 4f6a034.
native-smoke run --case 'k-*':
  exit: 1
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case k-after: {verdict: fail, exits: '0'}
    case k-exit-code: {verdict: fail, exits: '1', exit-code: 'fail: it exited 1, not 0'}
    case k-expect: {verdict: fail, exits: '1', expect: 'fail: $[0].severity is "breaking", not "info"'}
    case k-known: {verdict: known, exits: '1', findings: 'known: 1 unexpected; the report has 1 finding'}
    case k-known-but-other: {verdict: fail, exits: '1', findings: 'fail: 1 unexpected; the report has 1 finding'}
    case k-known-but-passes: {verdict: fail, exits: '1', known-issue: 'fail: the case passes, but is marked as a
        known issue: r'}
    case k-later: {verdict: skipped, exits: ''}
    case k-may-write: {verdict: pass, exits: '1'}
    case k-other-line: {verdict: fail, exits: '1', findings: 'fail: 1 missing and 1 unexpected; the report has 1
        finding'}
    case k-setup: {verdict: pass, exits: '1'}
    case k-setup-fails: {verdict: error, exits: '1', crash: 'error: in the setup command false, it exited 1'}
    case k-skip: {verdict: pass, exits: '1'}
    case k-stdout-file: {verdict: fail, exits: '0'}
    case k-stdout-matches: {verdict: fail, exits: '0', output: 'fail: stdout does not match ''9[.]9'''}
    case k-writes: {verdict: fail, exits: '1', side-effects: 'fail: the binary changed the copy: out.json (added)'}
  junit:
    released.linux-x64.host: {k-after: failure side-effects, k-exit-code: failure exit-code, k-expect: failure expect,
      k-known-but-other: failure findings, k-known-but-passes: failure known-issue, k-other-line: failure findings,
      k-setup-fails: error crash, k-stdout-file: failure output, k-stdout-matches: failure output, k-writes: failure
        side-effects}
native-smoke run --case k-known:
  exit: 0
  result:
    verdict: warn
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case k-known: {verdict: known, exits: '1', findings: 'known: 1 unexpected; the report has 1 finding'}
  junit: {}
native-smoke run --case k-later:
  exit: 3
  result:
    verdict: error
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case k-later: {verdict: skipped, exits: ''}
    run: {run: error}
  junit:
    released.run: {run: error run}
native-smoke run --case clean --keep-temp --json kept.json: {exit: 0, names the kept folder: true}
