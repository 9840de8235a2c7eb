# Build, test each file on its own system, gate, and publish the files that were gated.
#
# Copy this to .github/workflows/, then:
#   - replace each OWNER/native-smoke@main with where native-smoke lives, pinned to a commit;
#   - put your own platforms and build command in the build job;
#   - set SUITE to the folder that holds smoke.toml and the noxfile.py that `native-smoke init` wrote.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

env:
  SUITE: smoke
  TAG: ${{ github.ref_name }}

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - { platform: linux-x64, runner: ubuntu-24.04 }
          - { platform: macos-arm64, runner: macos-26 }
          - { platform: windows-x64, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Build the release's files into dist/, under the names that users download
        run: ./build.sh "$PLATFORM" "$TAG"
        env:
          PLATFORM: ${{ matrix.platform }}
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.platform }}
          path: dist
          if-no-files-found: error
          overwrite: true

  matrix:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    outputs:
      rows: ${{ steps.rows.outputs.matrix }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - id: rows
        uses: OWNER/native-smoke@main
        with:
          command: matrix
          suite: ${{ env.SUITE }}
          release: ${{ env.TAG }}

  smoke:
    name: smoke (${{ matrix.platform }}, ${{ matrix.env }})
    needs: [build, matrix]
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.matrix.outputs.rows) }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      # Any Linux row may need it: for an environment's cpu, a foreign architecture, or to prove min_cpu.
      - name: Install qemu-user
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends qemu-user
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      # By its address: a package of the same name in an index may be anyone's.
      - run: python -m pip install nox "git+https://github.com/OWNER/native-smoke@main"
      - name: Run the cases
        working-directory: ${{ env.SUITE }}
        run: >-
          nox -s smoke --
          --from "$GITHUB_WORKSPACE/dist" --release "$TAG" --platform "$PLATFORM" --env "$ENVIRONMENT"
          --json "$GITHUB_WORKSPACE/results/$ROW.json"
        env:
          PLATFORM: ${{ matrix.platform }}
          ENVIRONMENT: ${{ matrix.env }}
          ROW: ${{ strategy.job-index }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: result-${{ strategy.job-index }}
          path: results
          overwrite: true

  gate:
    needs: [build, matrix, smoke]
    # GitHub counts a skipped check as passed, so this job runs whatever became of the others.
    if: always()
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    outputs:
      gated: ${{ steps.gated.outputs.artifact-id }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - uses: actions/download-artifact@v8
        with:
          pattern: result-*
          merge-multiple: true
          path: results
      # If the suite names a checksum file, write it into dist/ here, so that it is gated too.
      - name: Gate
        uses: OWNER/native-smoke@main
        with:
          command: gate
          suite: ${{ env.SUITE }}
          results: results
          from: dist
          release: ${{ env.TAG }}
          html: report.html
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
        uses: actions/upload-artifact@v7
        with:
          name: gated
          path: dist
          if-no-files-found: error
          overwrite: true
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report
          path: report.html
          overwrite: true

  publish:
    needs: gate
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      # An artifact's content never changes under its id. Nothing is built or checked out here.
      - uses: actions/download-artifact@v8
        with:
          artifact-ids: ${{ needs.gate.outputs.gated }}
          path: dist
      - run: gh release create "$TAG" dist/* --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
