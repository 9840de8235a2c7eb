# Recorded from 4f6a034.
native-smoke check-report . report.json --repo breaking/repo:
  exit: 0
  prints: {1 finding: true}
  result:
    verdict: pass
    command: check-report
    release: null
    run: {schema: pass, populated: pass, evidence: pass, findings: pass}
  junit: {}
native-smoke check-report . report.json --fail-on warning:
  exit: 1
  result:
    verdict: fail
    command: check-report
    release: null
    run: {schema: pass, populated: pass, evidence: skipped, findings: fail}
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
