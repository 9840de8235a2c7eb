# Recorded from 79d251f.
native-smoke inspect old --html page.html:
  exit: 0
  result:
    verdict: pass
    command: inspect
    release: null
    file linux-x64: {format: pass, claim: pass}
    file macos-arm64: {format: pass, claim: pass, signature: pass}
    file windows-x64: {format: pass, claim: pass}
  junit: {}
  files: {page.html: 1}
native-smoke inspect old/tool-darwin-arm64:
  exit: 0
  result:
    verdict: pass
    command: inspect
    release: null
    file macos-arm64: {format: pass, claim: pass, signature: pass}
  junit: {}
native-smoke inspect glibc --against old:
  exit: 1
  result:
    verdict: fail
    command: inspect
    release: null
    file linux-x64: {format: pass, claim: pass, libraries: pass, min_glibc: fail}
    file macos-arm64: {format: pass, claim: pass, signature: pass, min_macos: pass, libraries: pass}
    file windows-x64: {format: pass, claim: pass, libraries: pass}
  junit:
    tool.linux-x64.file: {min_glibc: failure min_glibc}
native-smoke inspect library --against old:
  exit: 1
  result:
    verdict: fail
    command: inspect
    release: null
    file linux-x64: {format: pass, claim: pass, min_glibc: pass, libraries: fail}
    file macos-arm64: {format: pass, claim: pass, signature: pass, min_macos: pass, libraries: pass}
    file windows-x64: {format: pass, claim: pass, libraries: pass}
  junit:
    tool.linux-x64.file: {libraries: failure libraries}
native-smoke inspect larger --against old:
  exit: 0
  result:
    verdict: warn
    command: inspect
    release: null
    file linux-x64: {format: pass, claim: pass, min_glibc: pass, libraries: pass, size: warn}
    file macos-arm64: {format: pass, claim: pass, signature: pass, min_macos: pass, libraries: pass}
    file windows-x64: {format: pass, claim: pass, libraries: pass}
  junit: {}
native-smoke inspect lost --against old:
  exit: 1
  result:
    verdict: fail
    command: inspect
    release: null
    file linux-x64: {claim: fail}
    file macos-arm64: {format: pass, claim: pass, signature: pass, min_macos: pass, libraries: pass}
    file windows-x64: {format: pass, claim: pass, libraries: pass}
  junit:
    tool.linux-x64.file: {claim: failure claim}
native-smoke inspect misnamed --against old:
  exit: 1
  result:
    verdict: fail
    command: inspect
    release: null
    file macos-arm64: {format: pass, claim: pass, signature: pass, min_macos: pass, libraries: pass}
    file macos-arm64-misnamed: {format: pass, signature: pass, claim: fail}
    file windows-x64: {format: pass, claim: pass, libraries: pass}
    run: {platforms: fail}
  junit:
    tool.macos-arm64-misnamed.file: {claim: failure claim}
    tool.inspect: {platforms: failure platforms}
native-smoke inspect gone --against old:
  exit: 1
  result:
    verdict: fail
    command: inspect
    release: null
    file linux-x64: {format: pass, claim: pass, min_glibc: pass, libraries: pass}
    file windows-x64: {format: pass, claim: pass, libraries: pass}
    run: {platforms: fail}
  junit:
    tool.inspect: {platforms: failure platforms}
native-smoke inspect glibc:
  exit: 0
  result:
    verdict: pass
    command: inspect
    release: null
    file linux-x64: {format: pass, claim: pass}
    file macos-arm64: {format: pass, claim: pass, signature: pass}
    file windows-x64: {format: pass, claim: pass}
  junit: {}
native-smoke inspect text: {exit: 2}
native-smoke inspect wheels:
  exit: 1
  result:
    verdict: fail
    command: inspect
    release: '1.0'
    file linux-x64: {format: pass, claim: fail}
    file macos-arm64: {format: pass, signature: pass, claim: fail}
  junit:
    tool.linux-x64.file: {claim: failure claim}
    tool.macos-arm64.file: {claim: failure claim}
native-smoke inspect wheels --release 0.9:
  exit: 0
  result:
    verdict: pass
    command: inspect
    release: '0.9'
    file linux-x64: {format: pass, claim: pass}
  junit: {}
native-smoke inspect github:example/specimen:
  exit: 1
  result:
    verdict: fail
    command: inspect
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, claim: pass, libraries: pass, min_glibc: fail}
    file macos-arm64: {checksum: pass, format: pass, claim: pass, signature: pass, min_macos: pass, libraries: pass, stale: warn}
    file windows-x64: {checksum: pass, format: pass, claim: pass, libraries: pass, stale: warn}
  junit:
    specimen.linux-x64.file: {min_glibc: failure min_glibc}
native-smoke inspect github:example/specimen --against none:
  exit: 0
  result:
    verdict: pass
    command: inspect
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, claim: pass}
    file macos-arm64: {checksum: pass, format: pass, claim: pass, signature: pass}
    file windows-x64: {checksum: pass, format: pass, claim: pass}
  junit: {}
native-smoke inspect github:example/specimen --against v0.3.0:
  exit: 1
  result:
    verdict: fail
    command: inspect
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, claim: pass, libraries: pass, min_glibc: fail}
    file macos-arm64: {checksum: pass, format: pass, claim: pass, signature: pass, min_macos: pass, libraries: pass, stale: warn}
    file windows-x64: {checksum: pass, format: pass, claim: pass, libraries: pass, stale: warn}
  junit:
    specimen.linux-x64.file: {min_glibc: failure min_glibc}
native-smoke inspect github:example/specimen --against v7:
  exit: 3
  result:
    verdict: error
    command: inspect
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, claim: pass}
    file macos-arm64: {checksum: pass, format: pass, claim: pass, signature: pass}
    file windows-x64: {checksum: pass, format: pass, claim: pass}
    run: {against: error}
  junit:
    specimen.inspect: {against: error against}
native-smoke inspect github:example/specimen --release v0.3.0:
  exit: 0
  result:
    verdict: pass
    command: inspect
    release: v0.3.0
    file linux-x64: {checksum: pass, format: pass, claim: pass}
    file macos-arm64: {checksum: pass, format: pass, claim: pass, signature: pass}
    file windows-x64: {checksum: pass, format: pass, claim: pass}
  junit: {}
'native-smoke inspect github:example/specimen --release v0.3.0  # another checksum':
  exit: 1
  result:
    verdict: fail
    command: inspect
    release: v0.3.0
    file linux-x64: {checksum: pass, format: pass, claim: pass}
    file macos-arm64: {checksum: fail}
    file windows-x64: {checksum: pass, format: pass, claim: pass}
  junit:
    specimen.macos-arm64.file: {checksum: failure checksum}
