# Recorded from 79d251f.
native-smoke run:
  exit: 1
  result:
    verdict: fail
    command: run
    release: v1.2.3
    file linux-x64: {format: warn}
    case bad-at: {verdict: fail, exits: '0', findings: fail}
    case bad-count: {verdict: fail, exits: '0', expect: fail}
    case bad-crash-flood: {verdict: fail, exits: None, crash: fail}
    case bad-crash-signal: {verdict: fail, exits: None, crash: fail}
    case bad-crash-trace: {verdict: fail, exits: '0', crash: fail}
    case bad-equals-nothing: {verdict: fail, exits: '0', expect: fail}
    case bad-errors: {verdict: fail, exits: '0', errors: fail}
    case bad-errors-renamed: {verdict: fail, exits: '0', errors: fail}
    case bad-evidence-file: {verdict: fail, exits: '0', evidence: fail}
    case bad-evidence-line: {verdict: fail, exits: '0', evidence: fail}
    case bad-evidence-snippet: {verdict: fail, exits: '0', evidence: fail}
    case bad-json-after: {verdict: fail, exits: '0', json: fail}
    case bad-json-cut: {verdict: fail, exits: '0', json: fail}
    case bad-json-deep: {verdict: fail, exits: '0', json: fail}
    case bad-json-empty: {verdict: fail, exits: '0', json: fail}
    case bad-json-nan: {verdict: fail, exits: '0', json: fail}
    case bad-json-repeated-key: {verdict: fail, exits: '0', json: fail}
    case bad-min-locations: {verdict: fail, exits: '0', findings: fail}
    case bad-populated-empty: {verdict: fail, exits: '0', populated: fail}
    case bad-populated-no-list: {verdict: fail, exits: '0', populated: fail}
    case bad-populated-no-location: {verdict: fail, exits: '0', populated: fail}
    case bad-populated-severity: {verdict: fail, exits: '0', populated: fail}
    case bad-populated-snippet: {verdict: fail, exits: '0', populated: fail}
    case bad-sampled: {verdict: fail, exits: '0', schema: fail}
    case bad-schema-format: {verdict: fail, exits: '0', schema: fail}
    case bad-where: {verdict: fail, exits: '0', findings: fail}
    case ok: {verdict: pass, exits: '0'}
    case ok-allow-empty: {verdict: pass, exits: '0'}
    case ok-at-least: {verdict: pass, exits: '0'}
    case ok-at-no-line: {verdict: pass, exits: '0'}
    case ok-crash-in-report: {verdict: pass, exits: '0'}
    case ok-crash-skipped: {verdict: pass, exits: '0'}
    case ok-errors: {verdict: pass, exits: '0'}
    case ok-evidence-absolute: {verdict: pass, exits: '0'}
    case ok-evidence-url: {verdict: pass, exits: '0'}
    case ok-first-line: {verdict: pass, exits: '0'}
    case ok-from-stderr: {verdict: pass, exits: '0'}
    case ok-optional-location: {verdict: pass, exits: '0'}
    case ok-ordinary-stderr: {verdict: pass, exits: '0'}
    case ok-other-findings: {verdict: pass, exits: '0'}
    case ok-sampled: {verdict: pass, exits: '0'}
    case ok-snippet-context: {verdict: pass, exits: '0'}
    case ok-unset-snippet: {verdict: pass, exits: '0'}
    case ok-where: {verdict: pass, exits: '0'}
    case warn-errors-absent: {verdict: warn, exits: '0', errors: warn}
  junit:
    report.linux-x64.host: {bad-at: failure findings, bad-count: failure expect, bad-crash-flood: failure crash, bad-crash-signal: failure crash, bad-crash-trace: failure crash, bad-equals-nothing: failure
        expect, bad-errors: failure errors, bad-errors-renamed: failure errors, bad-evidence-file: failure evidence, bad-evidence-line: failure evidence, bad-evidence-snippet: failure evidence, bad-json-after: failure
        json, bad-json-cut: failure json, bad-json-deep: failure json, bad-json-empty: failure json, bad-json-nan: failure json, bad-json-repeated-key: failure json, bad-min-locations: failure findings,
      bad-populated-empty: failure populated, bad-populated-no-list: failure populated, bad-populated-no-location: failure populated, bad-populated-severity: failure populated, bad-populated-snippet: failure
        populated, bad-sampled: failure schema, bad-schema-format: failure schema, bad-where: failure findings}
native-smoke run (again):
  exit: 1
  result:
    verdict: fail
    command: run
    release: v1.2.3
    file linux-x64: {format: warn}
    case bad-sarif-failed: {verdict: fail, exits: '0', errors: fail}
    case bad-sarif-no-run: {verdict: fail, exits: '0', populated: fail}
    case ok-jsonl: {verdict: pass, exits: '0'}
    case ok-parent: {verdict: pass, exits: '0'}
    case ok-path-is-key: {verdict: pass, exits: '0'}
    case ok-sarif: {verdict: pass, exits: '0'}
  junit:
    shapes.linux-x64.host: {bad-sarif-failed: failure errors, bad-sarif-no-run: failure populated}
