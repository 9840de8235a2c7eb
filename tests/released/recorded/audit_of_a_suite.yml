# Recorded from 79d251f.
native-smoke audit .:
  exit: 1
  prints: {RequirementScopeEntry: true}
  result:
    verdict: fail
    command: audit
    release: 20260830.0.0
    file linux-x64: {audit: fail}
    run: {serializer: warn, class-name: warn, charset: warn, protobuf: fail}
  junit:
    closure.linux-x64.file: {audit: failure audit}
    closure.audit: {protobuf: failure protobuf}
'native-smoke audit . --platform linux-x64  # waived': {exit: 0}
