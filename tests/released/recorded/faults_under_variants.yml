# Recorded from 79d251f.
'native-smoke run --case breaking --variants  # non-ascii-path':
  exit: 1
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking: {verdict: pass, exits: '1'}
    case breaking [non-ascii-path]: {verdict: fail, exits: '1', crash: fail, json: fail}
  junit:
    released.linux-x64.host: {'breaking [non-ascii-path]': failure crash}
'native-smoke run --case breaking --variants  # needs-home':
  exit: 1
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking: {verdict: pass, exits: '1'}
    case breaking [no-home]: {verdict: fail, exits: None, crash: fail}
  junit:
    released.linux-x64.host: {'breaking [no-home]': failure crash}
'native-smoke run --case breaking --variants  # cut-at-64k':
  exit: 1
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking: {verdict: pass, exits: '1'}
    case breaking [large-report]: {verdict: fail, exits: '1', json: fail}
  junit:
    released.linux-x64.host: {'breaking [large-report]': failure json}
native-smoke run --case breaking --save-variants:
  exit: 1
  files: {breaking-no-home/case.toml: 1, breaking/case.toml: 1}
native-smoke run --case 'breaking?*':
  exit: 1
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking-no-home: {verdict: fail, exits: None, crash: fail}
  junit:
    released.linux-x64.host: {breaking-no-home: failure crash}
