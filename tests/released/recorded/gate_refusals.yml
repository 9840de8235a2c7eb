# Recorded from 79d251f.
native-smoke run --from dist --release v0.3.1 --case '[a-m]*' --json split/0.json: {exit: 0}
native-smoke run --from dist --release v0.3.1 --case '[n-z]*' --json split/1.json: {exit: 0}
'native-smoke gate . split --from dist --release v0.3.1  # results add up': {exit: 0}
'native-smoke gate . split --from dist   # the tag that they agree on': {exit: 0}
'native-smoke gate . split/0.json --from dist --release v0.3.1  # some cases only': {exit: 3}
'native-smoke gate . split --from dist --release v0.3.0  # another tag': {exit: 3}
native-smoke gate . split damaged.json --from dist --release v0.3.1: {exit: 3}
native-smoke gate . split --from dist/tool --release v0.3.1: {exit: 3}
native-smoke coverage --from dist --release v0.3.1 --json coverage.json: {exit: 0}
'native-smoke gate . coverage.json --from dist --release v0.3.1  # no result of run': {exit: 3}
native-smoke run --from dist --release v0.3.1 --case breaking --json red.json: {exit: 1}
'native-smoke gate . split --from dist --release v0.3.1  # other bytes': {exit: 1}
native-smoke gate . split red.json --from dist --release v0.3.1: {exit: 1}
'native-smoke gate . split --from dist --release v0.3.1  # another hash is listed': {exit: 1}
'native-smoke gate . split --from dist --release v0.3.1  # no checksum file': {exit: 1}
'native-smoke gate . split --from dist --release v0.3.1  # the suite has changed': {exit: 3}
'native-smoke matrix  # a row has no result':
  exit: 0
  matrix:
    include:
    - {platform: linux-x64, env: host, runner: mine}
    - {platform: linux-x64, env: old, runner: mine}
    - {platform: linux-arm64, env: host, runner: ubuntu-24.04-arm}
'native-smoke run --json one.json  # a row has no result': {exit: 0}
'native-smoke gate . one.json --from dist   # a row has no result': {exit: 3}
'native-smoke matrix  # inspect_only':
  exit: 0
  matrix:
    include:
    - {platform: linux-x64, env: host, runner: mine}
'native-smoke run --json one.json  # inspect_only': {exit: 0}
'native-smoke gate . one.json --from dist   # inspect_only': {exit: 0}
'native-smoke matrix  # a broken promise':
  exit: 0
  matrix:
    include:
    - {platform: linux-x64, env: host, runner: mine}
'native-smoke run --json one.json  # a broken promise': {exit: 0}
'native-smoke gate . one.json --from dist   # a broken promise': {exit: 1}
'native-smoke matrix  # no runner': {exit: 2}
