# Recorded from 79d251f.
'native-smoke run  # no such release':
  exit: 3
  result: {verdict: error, command: run, release: null}
  junit: {}
native-smoke run --case absent: {exit: 2, result: null}
native-smoke run --release '': {exit: 2, result: null}
native-smoke run --from '': {exit: 2, result: null}
native-smoke run --platform '': {exit: 2, result: null}
native-smoke run --platform absent: {exit: 2, result: null}
native-smoke run --json smoke.toml: {exit: 2}
native-smoke run --case clean --json smoke.toml/result.json: {exit: 3}
native-smoke absent: {exit: 2}
native-smoke run --env absent: {exit: 2, result: null}
'native-smoke run  # another checksum':
  exit: 1
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: fail}
  junit:
    released.linux-x64.file: {checksum: failure checksum}
'native-smoke run  # no asset':
  exit: 1
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {asset: fail}
  junit:
    released.linux-x64.file: {asset: failure asset}
native-smoke run --from page --case clean:
  exit: 1
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {max_size: pass, format: fail}
  junit:
    released.linux-x64.file: {format: failure format}
'native-smoke run  # an unknown key':
  exit: 2
  prints: {exit_cod: true}
  result: null
