# Recorded from 79d251f.
native-smoke run --env old --case one:
  exit: 0
  result:
    verdict: pass
    command: run
    release: v1.2.3
    file linux-x64: {format: pass, min_cpu: pass}
    case one in old: {verdict: pass, exits: '0', emulated: true}
  junit: {}
native-smoke run --env new: {exit: 3}
native-smoke run --platform linux-arm64 --case one:
  exit: 0
  result:
    verdict: pass
    command: run
    release: v1.2.3
    file linux-arm64: {format: pass}
    case one: {verdict: pass, exits: '0', emulated: true}
  junit: {}
