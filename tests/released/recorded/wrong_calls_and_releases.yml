# Recorded from 4f6a034.
'native-smoke run  # no such release':
  exit: 3
  result:
    verdict: error
    command: run
    release: null
    run: {run: error}
  junit:
    released.run: {run: error run}
native-smoke run --case absent: {exit: 2, result: null}
native-smoke run --release '': {exit: 2, result: null}
native-smoke run --platform absent: {exit: 2, result: null}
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
    file linux-x64: {checksum: skipped, format: fail, max_size: pass}
  junit:
    released.linux-x64.file: {format: failure format}
'native-smoke run  # an unknown key':
  exit: 2
  prints: {exit_cod: true}
  result: null
