# Recorded from 79d251f.
native-smoke run:
  exit: 1
  result:
    verdict: fail
    command: run
    release: v1.2.3
    file linux-x64: {format: warn}
    case bad-known-also: {verdict: fail, exits: '1', exit-code: known, side-effects: fail}
    case bad-known-environments: {verdict: fail, exits: '1', exit-code: fail}
    case bad-known-matches: {verdict: fail, exits: '0', crash: fail}
    case bad-known-platforms: {verdict: fail, exits: '1', exit-code: fail}
    case bad-known-releases: {verdict: fail, exits: '1', exit-code: fail}
    case bad-removes: {verdict: fail, exits: '0', side-effects: fail}
    case bad-setup: {verdict: fail, exits: '1', crash: fail}
    case bad-stderr-matches: {verdict: fail, exits: '0', output: fail}
    case bad-steps: {verdict: fail, exits: '4', step 2 exit-code: fail}
    case known-also: {verdict: known, exits: '1', exit-code: known, output: known}
    case known-matches: {verdict: known, exits: '101', crash: known, exit-code: known}
    case ok-closed-stdout: {verdict: pass, exits: '0'}
    case ok-env: {verdict: pass, exits: '0'}
    case ok-fresh: {verdict: pass, exits: '0'}
    case ok-may-write: {verdict: pass, exits: '0'}
    case ok-parent-folder: {verdict: pass, exits: '0'}
    case ok-placeholders: {verdict: pass, exits: '0'}
    case ok-setup: {verdict: pass, exits: '0'}
    case ok-slow-reader: {verdict: pass, exits: '0'}
    case ok-stderr-matches: {verdict: pass, exits: '0'}
    case ok-stdin: {verdict: pass, exits: '0'}
    case ok-steps: {verdict: pass, exits: '0'}
    case ok-unset-env: {verdict: pass, exits: '0'}
    case skipped-environment: {verdict: skipped, exits: ''}
    case skipped-platform: {verdict: skipped, exits: ''}
  junit:
    keys.linux-x64.host: {bad-known-also: failure side-effects, bad-known-environments: failure exit-code, bad-known-matches: failure crash, bad-known-platforms: failure exit-code, bad-known-releases: failure
        exit-code, bad-removes: failure side-effects, bad-setup: failure crash, bad-stderr-matches: failure output, bad-steps: failure exit-code}
'native-smoke run --env box --case ok-fresh  # no engine': {exit: 3}
