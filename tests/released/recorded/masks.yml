# Recorded from 79d251f.
native-smoke run:
  exit: 1
  result:
    verdict: fail
    command: run
    release: v1.2.3
    file linux-x64: {format: warn}
    case bad-about: {verdict: fail, exits: '0', output: fail}
    case bad-after: {verdict: fail, exits: '0', side-effects: fail}
    case bad-any: {verdict: fail, exits: '0', output: fail}
    case bad-any-order: {verdict: fail, exits: '0', output: fail}
    case bad-any-order-lines: {verdict: fail, exits: '0', output: fail}
    case bad-colour-and-crlf: {verdict: fail, exits: '0', output: fail}
    case bad-date: {verdict: fail, exits: '0', output: fail}
    case bad-duration: {verdict: fail, exits: '0', output: fail}
    case bad-hex: {verdict: fail, exits: '0', output: fail}
    case bad-id: {verdict: fail, exits: '0', output: fail}
    case bad-lines: {verdict: fail, exits: '0', output: fail}
    case bad-number: {verdict: fail, exits: '0', output: fail}
    case bad-padding: {verdict: fail, exits: '0', output: fail}
    case bad-plain: {verdict: fail, exits: '0', output: fail}
    case bad-repo: {verdict: fail, exits: '0', output: fail}
    case bad-sha256: {verdict: fail, exits: '0', output: fail}
    case bad-size: {verdict: fail, exits: '0', output: fail}
    case bad-spaces: {verdict: fail, exits: '0', output: fail}
    case bad-stderr: {verdict: fail, exits: '0', output: fail}
    case bad-text: {verdict: fail, exits: '0', output: fail}
    case bad-time: {verdict: fail, exits: '0', output: fail}
    case bad-version: {verdict: fail, exits: '0', output: fail}
    case bad-year: {verdict: fail, exits: '0', output: fail}
    case ok-about: {verdict: pass, exits: '0'}
    case ok-after: {verdict: pass, exits: '0'}
    case ok-any: {verdict: pass, exits: '0'}
    case ok-any-order: {verdict: pass, exits: '0'}
    case ok-any-order-lines: {verdict: pass, exits: '0'}
    case ok-binary: {verdict: pass, exits: '0'}
    case ok-colour-and-crlf: {verdict: pass, exits: '0'}
    case ok-date: {verdict: pass, exits: '0'}
    case ok-duration: {verdict: pass, exits: '0'}
    case ok-hex: {verdict: pass, exits: '0'}
    case ok-id: {verdict: pass, exits: '0'}
    case ok-lines: {verdict: pass, exits: '0'}
    case ok-number: {verdict: pass, exits: '0'}
    case ok-padding: {verdict: pass, exits: '0'}
    case ok-plain: {verdict: pass, exits: '0'}
    case ok-progress: {verdict: pass, exits: '0'}
    case ok-release: {verdict: pass, exits: '0'}
    case ok-repo: {verdict: pass, exits: '0'}
    case ok-scratch: {verdict: pass, exits: '0'}
    case ok-sha256: {verdict: pass, exits: '0'}
    case ok-size: {verdict: pass, exits: '0'}
    case ok-spaces: {verdict: pass, exits: '0'}
    case ok-text: {verdict: pass, exits: '0'}
    case ok-time: {verdict: pass, exits: '0'}
    case ok-version: {verdict: pass, exits: '0'}
    case ok-year: {verdict: pass, exits: '0'}
  junit:
    text.linux-x64.host: {bad-about: failure output, bad-after: failure side-effects, bad-any: failure output, bad-any-order: failure output, bad-any-order-lines: failure output, bad-colour-and-crlf: failure
        output, bad-date: failure output, bad-duration: failure output, bad-hex: failure output, bad-id: failure output, bad-lines: failure output, bad-number: failure output, bad-padding: failure output,
      bad-plain: failure output, bad-repo: failure output, bad-sha256: failure output, bad-size: failure output, bad-spaces: failure output, bad-stderr: failure output, bad-text: failure output, bad-time: failure
        output, bad-version: failure output, bad-year: failure output}
native-smoke run (again):
  exit: 1
  result:
    verdict: fail
    command: run
    release: v1.2.3
    file linux-x64: {format: warn}
    case bad-key: {verdict: fail, exits: '0', output: fail}
    case bad-list: {verdict: fail, exits: '0', output: fail}
    case bad-number: {verdict: fail, exits: '0', output: fail}
    case ok: {verdict: pass, exits: '0'}
  junit:
    json.linux-x64.host: {bad-key: failure output, bad-list: failure output, bad-number: failure output}
