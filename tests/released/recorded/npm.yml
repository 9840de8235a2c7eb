# Recorded from 79d251f.
native-smoke inspect npm:tool --release 0.3.1:
  exit: 0
  result:
    verdict: pass
    command: inspect
    release: 0.3.1
    file linux-x64: {checksum: pass, format: pass, claim: pass}
  junit: {}
'native-smoke inspect npm:tool --release 0.3.2 --against none  # no such processor':
  exit: 1
  result:
    verdict: fail
    command: inspect
    release: 0.3.2
    file linux-x64: {checksum: pass, format: pass, claim: fail}
  junit:
    tool.linux-x64.file: {claim: failure claim}
'native-smoke inspect npm:tool --against none  # a package is not there':
  exit: 1
  result:
    verdict: fail
    command: inspect
    release: 0.3.3
    file linux-x64: {asset: fail}
  junit:
    tool.linux-x64.file: {asset: failure asset}
native-smoke init npm:tool --release 0.3.1:
  exit: 0
  suite:
    release: {source: 'npm:tool', tag: 0.3.1}
    platforms:
      linux-x64:
        asset: '@acme/tool-linux-x64'
        min_glibc: '2.14'
        libraries: []
    install: {command: tool}
  files: {help/case.toml: 1, version/case.toml: 1}
'native-smoke run  # source npm':
  exit: 0
  result:
    verdict: pass
    command: run
    release: 0.3.1
    file linux-x64: {checksum: pass, format: pass}
    case one: {verdict: pass, exits: '0'}
  junit: {}
native-smoke run --from dist --release 0.4.0 --json result.json:
  exit: 0
  installed: [acme-tool-linux-x64-0.4.0.tgz, tool-0.4.0.tgz]
native-smoke gate . result.json --from dist: {exit: 0}
'native-smoke gate . result.json --from dist  # another launcher': {exit: 1}
'native-smoke run  # the command is missing':
  exit: 1
  result:
    verdict: fail
    command: run
    release: 0.3.1
    file linux-x64: {checksum: pass, format: pass, claim: pass}
    run: {install: fail}
  junit:
    install.run: {install: failure install}
