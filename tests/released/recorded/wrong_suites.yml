# Recorded from 79d251f.
'native-smoke run  # no case expects a finding': {exit: 2}
'native-smoke run  # no case expects two places': {exit: 2}
'native-smoke run  # a malformed query': {exit: 2}
'native-smoke run  # an unknown platform': {exit: 2}
'native-smoke run  # a step''s key at the top': {exit: 2}
'native-smoke run  # a case in a deeper folder': {exit: 2}
'native-smoke run  # a repo with no case': {exit: 2}
'native-smoke run  # an unknown keyword': {exit: 2}
'native-smoke run  # then without if': {exit: 2}
'native-smoke run  # a filter with no version': {exit: 2}
'native-smoke run  # name, cases, a BOM and CRLF':
  exit: 0
  result:
    verdict: warn
    command: run
    release: v1.2.3
    file linux-x64: {format: warn}
    case one: {verdict: pass, exits: '0'}
  junit: {}
  suite: other
