# Recorded from 79d251f.
native-smoke history --history past: {exit: 3}
native-smoke baseline --history past:
  exit: 0
  result:
    verdict: pass
    command: baseline
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking: {verdict: pass, exits: 1 1 1}
    case clean: {verdict: pass, exits: 0 0 0}
    case three-places: {verdict: pass, exits: 1 1 1}
  junit: {}
native-smoke run --history past --case breaking:
  exit: 0
  files: {past/released_linux-x64_host_dc83b8720f.TIME.baseline.HASH.json: 1, past/released_linux-x64_host_dc83b8720f.TIME.run.HASH.json: 1}
native-smoke history --history past --html past.html:
  exit: 0
  prints: {v0.3.1: true, breaking: true}
  files: {past.html: 1}
native-smoke canary --history past: {exit: 0}
native-smoke canary --history past (again): {exit: 0, pin: v0.3.1}
native-smoke canary --history past (again) (again): {exit: 0, pin: v0.3.3}
'native-smoke canary --history past  # hollow': {exit: 1}
native-smoke bisect --good v0.3.1 --bad latest:
  exit: 0
  prints: {'first bad release: v0.3.4': true}
  result:
    verdict: fail
    command: run
    release: v0.3.4
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking: {verdict: fail, exits: '1', populated: fail, schema: fail, findings: fail, expect: fail}
    case clean: {verdict: pass, exits: '0'}
    case three-places: {verdict: fail, exits: '1', populated: fail, schema: fail, findings: fail, expect: fail}
  junit:
    released.linux-x64.host: {breaking: failure populated, three-places: failure populated}
native-smoke bisect --good v0.3.1 --bad v0.3.3 --case clean --runs 2: {exit: 2}
native-smoke bisect --good v0.3.4 --bad v0.3.1: {exit: 2}
native-smoke history --history past --last 1 --case clean --platform linux-x64 --env host: {exit: 0}
native-smoke canary --history past --from past.html: {exit: 2}
native-smoke baseline --history red --release v0.3.4:
  exit: 1
  files: {}
