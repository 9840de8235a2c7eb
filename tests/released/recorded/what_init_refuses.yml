# Recorded from 79d251f.
'native-smoke init dist/tool --repo s  -- a.txt  # a crash': {exit: 1, wrote a suite: false}
'native-smoke init dist/tool --repo s  -- a.txt  # a launcher''s crash': {exit: 1, wrote a suite: false}
'native-smoke init dist/tool --repo s  -- a.txt  # giving up': {exit: 1, wrote a suite: false}
'native-smoke init dist/tool --repo s  -- a.txt  # doing nothing': {exit: 2, wrote a suite: false}
'native-smoke init dist/tool --repo s  -- a.txt  # hollow findings': {exit: 1, wrote a suite: false}
'native-smoke init dist/tool --repo s --timeout 0.3 -- a.txt  # a hang': {exit: 2, wrote a suite: false}
'native-smoke init dist/tool --repo s --no-report -- a.txt  # text that looks like JSON': {exit: 0, wrote a suite: true, stdin: null}
'native-smoke run  # text that looks like JSON': {exit: 0}
'native-smoke init dist/tool --repo s --allow-empty ''$..extras'' -- a.txt  # an allowed {}': {exit: 0, wrote a suite: true, stdin: null}
'native-smoke run  # an allowed {}': {exit: 0}
'native-smoke init dist/tool --repo s  -- a.txt  # piped text': {exit: 0, wrote a suite: true, stdin: text}
'native-smoke run  # piped text': {exit: 0}
