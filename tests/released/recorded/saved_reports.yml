# Recorded from 79d251f.
native-smoke check-report . report.json --repo breaking/repo:
  exit: 0
  result: {verdict: pass, command: check-report, release: null}
  junit: {}
native-smoke check-report . report.json --fail-on warning:
  exit: 1
  result:
    verdict: fail
    command: check-report
    release: null
    run: {findings: fail}
  junit:
    released.check-report: {findings: failure findings}
native-smoke check-report . report.json --repo clean/repo:
  exit: 3
  result:
    verdict: error
    command: check-report
    release: null
    run: {evidence: error}
  junit:
    released.check-report: {evidence: error evidence}
native-smoke check-report . hollow.json:
  exit: 3
  result:
    verdict: error
    command: check-report
    release: null
    run: {populated: error}
  junit:
    released.check-report: {populated: error populated}
native-smoke check-report . - --fail-on breaking: {exit: 3}
'native-smoke check-report . - --fail-on breaking  # none': {exit: 0}
native-smoke check-report . powershell.json: {exit: 0}
