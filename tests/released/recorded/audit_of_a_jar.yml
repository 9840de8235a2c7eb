# Recorded from 79d251f.
native-smoke audit app.jar:
  exit: 1
  prints: {dev.app.Main$Finding: true}
  result:
    verdict: fail
    command: audit
    release: null
    file jvm: {audit: fail}
    run: {array: warn, charset: warn, serializer: fail, options: fail}
  junit:
    app.jar.jvm.file: {audit: failure audit}
    app.jar.audit: {serializer: failure serializer, serializer (2): failure serializer, options: failure options}
native-smoke audit classes --package dev.app:
  exit: 1
  result:
    verdict: fail
    command: audit
    release: null
    file jvm: {audit: fail}
    run: {array: warn, charset: warn, serializer: fail, options: fail}
  junit:
    classes.jvm.file: {audit: failure audit}
    classes.audit: {serializer: failure serializer, serializer (2): failure serializer, options: failure options}
native-smoke audit app.jar --save new --graalvm 25:
  exit: 1
  files: {new/reachability-metadata.json: 1}
native-smoke audit app.jar --metadata new --graalvm 25: {exit: 0}
native-smoke audit app.jar --save old --graalvm 21:
  exit: 1
  files: {old/reflect-config.json: 1}
native-smoke audit app.jar --metadata old --graalvm 21: {exit: 0}
native-smoke audit app.jar --metadata malformed: {exit: 2}
native-smoke audit empty.jar: {exit: 2}
native-smoke audit cut.jar: {exit: 3}
native-smoke audit app.jar tool: {exit: 3}
