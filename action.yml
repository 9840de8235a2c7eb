name: native-smoke
description: Run a release's binaries on fixtures, judge their reports, and gate the release on the results.
branding:
  icon: shield
  color: green

inputs:
  command:
    description: run, inspect, explore, audit, matrix or gate.
    default: run
  suite:
    description: A smoke.toml, or its folder. inspect also takes a package or built files, and audit a jar.
    default: .
  # These two refuse an empty value, so that an unset variable cannot make a job test other bytes.
  release:
    description: A tag, or latest. Left out, the suite's tag is used.
    default: (unset)
  from:
    description: A folder, a file or any other source. Left out, the suite's source is used.
    default: (unset)
  platform:
    description: A platform of the suite. Left out, run takes the first that fits the runner.
  env:
    description: An environment of the suite, or all. Left out, host is used.
  results:
    description: For gate, the result files or folders of them, one a line.
  json:
    description: Where to write the result.
  junit:
    description: Where to write a JUnit report.
  html:
    description: Where to write the HTML page.
  token:
    description: >-
      For downloads from GitHub. The tested binary never sees it. A draft needs contents write.
      Left out, the job's GH_TOKEN or GITHUB_TOKEN is used, or else github.token.
    default: ${{ github.token }}
  args:
    description: Further arguments, split at spaces. Quotes group words, and nothing is expanded.

outputs:
  exit-code:
    description: 0 passed, 1 the release is broken, 2 the suite or the call is wrong, 3 no verdict.
    value: ${{ steps.smoke.outputs.exit-code }}
  verdict:
    description: pass (exit 0), fail (exit 1) or error.
    value: ${{ steps.smoke.outputs.verdict }}
  matrix:
    description: From the matrix command, JSON for a job's strategy.matrix.
    value: ${{ steps.smoke.outputs.matrix }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11 - 3.13"
        update-environment: false # the job keeps its own Python

    - id: smoke
      shell: bash
      # In a container job the tool cache lies elsewhere than this Python was built for,
      # so it finds libpython only through the variable that update-environment would have set.
      run: |
        libraries="${SMOKE_PYTHON%/bin/*}/lib"
        if [ -d "$libraries" ]; then
          export LD_LIBRARY_PATH="$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        fi
        "$SMOKE_PYTHON" -I "$GITHUB_ACTION_PATH/action/main.py"
      env:
        SMOKE_PYTHON: ${{ steps.python.outputs.python-path }}
        SMOKE_COMMAND: ${{ inputs.command }}
        SMOKE_SUITE: ${{ inputs.suite }}
        SMOKE_RELEASE: ${{ inputs.release }}
        SMOKE_FROM: ${{ inputs.from }}
        SMOKE_PLATFORM: ${{ inputs.platform }}
        SMOKE_ENV: ${{ inputs.env }}
        SMOKE_RESULTS: ${{ inputs.results }}
        SMOKE_JSON: ${{ inputs.json }}
        SMOKE_JUNIT: ${{ inputs.junit }}
        SMOKE_HTML: ${{ inputs.html }}
        SMOKE_TOKEN: ${{ inputs.token }}
        SMOKE_DEFAULT_TOKEN: ${{ github.token }}
        SMOKE_ARGS: ${{ inputs.args }}
        MSYS2_ENV_CONV_EXCL: SMOKE_ # bash on Windows would rewrite values that look like paths
