# Recorded from 79d251f.
native-smoke inspect:
  exit: 1
  result:
    verdict: fail
    command: inspect
    release: null
    file linux-x64-kept: {format: pass, min_glibc: pass, libraries: pass, max_size: pass}
    file linux-x64-glibc: {format: pass, min_glibc: fail}
    file linux-x64-dynamic: {format: pass, static: fail}
    file linux-x64-big: {format: pass, max_size: fail}
    file linux-x64-library: {format: pass, libraries: fail}
    file linux-x64-listed: {format: pass, libraries: pass}
    file linux-x64-path: {format: pass, build-path: fail}
    file linux-x64-cut: {format: fail}
    file linux-x64-script: {format: warn, min_glibc: error}
    file linux-x64-musl: {format: fail}
    file linux-arm64: {format: fail}
    file macos-arm64: {format: pass, signature: pass, min_macos: pass}
    file macos-arm64-old: {format: pass, signature: pass, min_macos: fail}
    file macos-arm64-changed: {format: pass, signature: fail}
    file macos-universal: {signature: pass, format: fail}
    file windows-x64: {format: pass, libraries: pass}
    file jvm: {format: fail}
  junit:
    promises.linux-x64-glibc.file: {min_glibc: failure min_glibc}
    promises.linux-x64-dynamic.file: {static: failure static}
    promises.linux-x64-big.file: {max_size: failure max_size}
    promises.linux-x64-library.file: {libraries: failure libraries}
    promises.linux-x64-path.file: {build-path: failure build-path}
    promises.linux-x64-cut.file: {format: failure format}
    promises.linux-x64-script.file: {min_glibc: error min_glibc}
    promises.linux-x64-musl.file: {format: failure format}
    promises.linux-arm64.file: {format: failure format}
    promises.macos-arm64-old.file: {min_macos: failure min_macos}
    promises.macos-arm64-changed.file: {signature: failure signature}
    promises.macos-universal.file: {format: failure format}
    promises.jvm.file: {format: failure format}
native-smoke inspect . --platform linux-x64-kept:
  exit: 0
  result:
    verdict: pass
    command: inspect
    release: null
    file linux-x64-kept: {format: pass, min_glibc: pass, libraries: pass, max_size: pass}
  junit: {}
native-smoke inspect . --platform linux-x64-script:
  exit: 3
  result:
    verdict: error
    command: inspect
    release: null
    file linux-x64-script: {format: warn, min_glibc: error}
  junit:
    promises.linux-x64-script.file: {min_glibc: error min_glibc}
native-smoke run --platform macos-arm64: {exit: 3}
