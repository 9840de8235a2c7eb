# Recorded from 79d251f.
pytest smoke.toml -k 'places or later or known':
  exit: 1
  prints: {instantiate the array class: true}
  tests:
    smoke.toml::known: {crash: SUBPASSED, exit-code: SUBXFAIL, json: SUBPASSED, schema: SUBPASSED, populated: SUBPASSED, evidence: SUBSKIPPED, findings: SUBPASSED, expect: SUBSKIPPED, output: SUBSKIPPED,
      side-effects: SUBPASSED, outcome: XFAIL}
    smoke.toml::later: {outcome: SKIPPED}
    smoke.toml::three-places: {crash: SUBFAILED, exit-code: SUBPASSED, json: SUBFAILED, schema: SUBSKIPPED, populated: SUBSKIPPED, evidence: SUBSKIPPED, findings: SUBSKIPPED, expect: SUBSKIPPED, output: SUBSKIPPED,
      side-effects: SUBPASSED, outcome: FAILED}
    smoke.toml::two-places: {crash: SUBFAILED, exit-code: SUBPASSED, json: SUBFAILED, schema: SUBSKIPPED, populated: SUBSKIPPED, evidence: SUBSKIPPED, findings: SUBSKIPPED, expect: SUBSKIPPED, output: SUBSKIPPED,
      side-effects: SUBPASSED, outcome: FAILED}
pytest smoke.toml -k breaking --smoke-from=tool --smoke-release=v0.3.1 --smoke-platform=linux-x64 --smoke-env=host:
  exit: 0
  tests:
    smoke.toml::breaking: {crash: SUBPASSED, exit-code: SUBPASSED, json: SUBPASSED, schema: SUBPASSED, populated: SUBPASSED, evidence: SUBPASSED, findings: SUBPASSED, expect: SUBPASSED, output: SUBSKIPPED,
      side-effects: SUBPASSED, outcome: PASSED}
