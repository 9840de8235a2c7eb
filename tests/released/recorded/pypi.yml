# Recorded from 79d251f.
native-smoke inspect pypi:tool:
  exit: 1
  result:
    verdict: fail
    command: inspect
    release: 0.3.2
    file linux-x64: {checksum: pass, format: pass, claim: pass, floor: warn}
    run: {platforms: fail}
  junit:
    tool.inspect: {platforms: failure platforms}
native-smoke inspect pypi:absent: {exit: 3}
native-smoke init pypi:tool --release 0.3.1 --entry tool:
  exit: 0
  suite:
    release: {source: 'pypi:tool', tag: 0.3.1}
    platforms:
      linux-x64:
        asset: manylinux_2_17_x86_64
        min_glibc: '2.17'
        libraries: []
      windows-x64:
        asset: win_amd64
        libraries: []
    install: {command: tool}
  files: {help/case.toml: 1, version/case.toml: 1}
native-smoke run:
  exit: 0
  result:
    verdict: pass
    command: run
    release: 0.3.1
    file linux-x64: {checksum: pass, format: pass, claim: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
  installed: [tool-0.3.1-py3-none-manylinux_2_17_x86_64.whl]
'native-smoke run --from dist --release 0.3.3  # a dependency does not exist':
  exit: 1
  result:
    verdict: fail
    command: run
    release: 0.3.3
    file linux-x64: {format: pass, claim: pass}
    run: {install: fail}
  junit:
    install.run: {install: failure install}
native-smoke inspect dist --against 0.3.1:
  exit: 1
  result:
    verdict: fail
    command: inspect
    release: 0.3.3
    file linux-x64: {format: pass, claim: pass}
    run: {platforms: fail}
  junit:
    tool.inspect: {platforms: failure platforms}
'native-smoke run  # with no [install]':
  exit: 0
  result:
    verdict: pass
    command: run
    release: 0.3.1
    file linux-x64: {checksum: pass, format: pass, claim: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
