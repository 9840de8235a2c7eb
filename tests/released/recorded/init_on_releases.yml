# Recorded from 79d251f.
native-smoke init dist:
  exit: 0
  suite:
    release: {source: dist, tag: 0.3.1}
    platforms:
      linux-x64:
        asset: tool-linux-amd64
        min_glibc: '2.14'
        libraries: []
      macos-arm64:
        asset: tool-darwin-arm64
        min_macos: '13.0'
        libraries: []
    install: null
  files: {help/case.toml: 1, version/case.toml: 1}
native-smoke run: {exit: 0}
'native-smoke inspect  # it needs more':
  exit: 1
  result:
    verdict: fail
    command: inspect
    release: 0.3.1
    file linux-x64: {format: pass, libraries: pass, min_glibc: fail}
    file macos-arm64: {format: pass, signature: pass, min_macos: pass, libraries: pass}
  junit:
    tool.linux-x64.file: {min_glibc: failure min_glibc}
native-smoke init github:example/specimen --release v0.3.1 --workflow:
  exit: 0
  suite:
    release: {source: 'github:example/specimen', tag: v0.3.1, checksums: checksums.txt}
    platforms:
      linux-x64:
        asset: tool-linux-amd64
        min_glibc: '2.14'
        libraries: []
      macos-arm64:
        asset: tool-darwin-arm64
        min_macos: '13.0'
        libraries: []
    install: null
  files: {help/case.toml: 1, version/case.toml: 1, .github/workflows/native-smoke.yml: 1}
'native-smoke run  # GitHub': {exit: 0}
native-smoke accept --release v0.3.2:
  exit: 0
  suite:
    release: {source: 'github:example/specimen', tag: v0.3.2, checksums: checksums.txt}
    platforms:
      linux-x64:
        asset: tool-linux-amd64
        min_glibc: '2.14'
        libraries: []
      macos-arm64:
        asset: tool-darwin-arm64
        min_macos: '13.0'
        libraries: []
    install: null
  files: {help/case.toml: 1, version/case.toml: 1}
