# A reusable workflow: one job for each platform and environment of a suite, then the gate.
# docs/pipelines.md shows how to call it.
name: native-smoke

on:
  workflow_call:
    inputs:
      suite:
        description: A smoke.toml in the calling repository, or its folder.
        type: string
        default: .
      release:
        description: The release's tag, or latest.
        type: string
        required: true
      artifacts:
        description: >-
          A name or pattern of this run's artifacts, which hold the release's files.
          Left out, the files come from the suite's source.
        type: string
        default: ""
      args:
        description: Further arguments for `run`, such as --variants.
        type: string
        default: ""
      java-version:
        description: The Java that runs the jvm platform.
        type: string
        default: "25"
      name:
        description: Begins the names of the artifacts that it writes. Two calls in one run need two names.
        type: string
        default: smoke
    outputs:
      gated:
        description: With `artifacts`, the id of one artifact that holds the very files that passed the gate.
        value: ${{ jobs.gate.outputs.gated }}

permissions:
  contents: read

env:
  FILES: ${{ inputs.artifacts && 'native-smoke-files' || '(unset)' }}

jobs:
  matrix:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    outputs:
      rows: ${{ steps.rows.outputs.matrix }}
    steps:
      - &check-out-suite
        uses: actions/checkout@v6
        with:
          persist-credentials: false
      # The Action, at the commit that the caller named. The detour through JSON is for actionlint,
      # which does not know these two properties.
      - &check-out-action
        uses: actions/checkout@v6
        with:
          repository: ${{ fromJSON(toJSON(job)).workflow_repository }}
          ref: ${{ fromJSON(toJSON(job)).workflow_sha }}
          path: .native-smoke
          sparse-checkout: |
            action
            harness
          persist-credentials: false
      - id: rows
        uses: ./.native-smoke
        with:
          command: matrix
          suite: ${{ inputs.suite }}
          release: ${{ inputs.release }}
          args: --apt

  run:
    name: run (${{ matrix.platform }}, ${{ matrix.env }})
    needs: matrix
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.matrix.outputs.rows) }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - *check-out-suite
      - *check-out-action
      - &download-files
        if: inputs.artifacts
        uses: actions/download-artifact@v8
        with:
          pattern: ${{ inputs.artifacts }}
          merge-multiple: true
          path: ${{ env.FILES }}
      - name: Install what this row needs
        if: matrix.apt
        shell: bash
        run: |
          sudo apt-get update
          xargs sudo apt-get install --yes --no-install-recommends <<< "$PACKAGES"
        env:
          PACKAGES: ${{ matrix.apt }}
      - if: matrix.platform == 'jvm'
        uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: ${{ inputs.java-version }}
      - name: Run the cases
        uses: ./.native-smoke
        with:
          suite: ${{ inputs.suite }}
          release: ${{ inputs.release }}
          from: ${{ env.FILES }}
          platform: ${{ matrix.platform }}
          env: ${{ matrix.env }}
          args: ${{ inputs.args }}
          json: native-smoke-results/${{ strategy.job-index }}.json
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: ${{ inputs.name }}-result-${{ strategy.job-index }}
          path: native-smoke-results
          overwrite: true

  gate:
    needs: [matrix, run]
    # GitHub counts a skipped check as passed, so this job runs whatever became of the others.
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    outputs:
      gated: ${{ steps.gated.outputs.artifact-id }}
    steps:
      - *check-out-suite
      - *check-out-action
      - *download-files
      - uses: actions/download-artifact@v8
        with:
          pattern: ${{ inputs.name }}-result-*
          merge-multiple: true
          path: native-smoke-results
      - name: Gate
        uses: ./.native-smoke
        with:
          command: gate
          suite: ${{ inputs.suite }}
          release: ${{ inputs.release }}
          from: ${{ env.FILES }}
          results: native-smoke-results
          html: native-smoke-report.html
      - name: Require every earlier job to have succeeded
        if: always()
        run: |
          echo "Earlier jobs: $OUTCOMES"
          for outcome in $OUTCOMES; do
            [ "$outcome" = success ] || exit 1
          done
        env:
          OUTCOMES: ${{ join(needs.*.result, ' ') }}
      - id: gated
        name: Keep the files that passed
        if: inputs.artifacts
        uses: actions/upload-artifact@v7
        with:
          name: ${{ inputs.name }}-gated
          path: ${{ env.FILES }}
          if-no-files-found: error
          overwrite: true
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: ${{ inputs.name }}-report
          path: native-smoke-report.html
          overwrite: true
