# Builds a release, tests each file on its own system, and publishes the very files that passed.
name: Release
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"] # not a moving tag such as v0
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - run: ./build.sh # your build: it puts the release's files into dist/
      - uses: actions/upload-artifact@v7
        with: { name: dist, path: dist, if-no-files-found: error, overwrite: true }
  smoke:
    needs: build
    uses: @WORKFLOW@
    with: { suite: @SUITE@, release: "${{ github.ref_name }}", artifacts: dist* }
  publish:
    needs: smoke
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with: { artifact-ids: "${{ needs.smoke.outputs.gated }}", path: dist }
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
        env: { GH_TOKEN: "${{ github.token }}", GH_REPO: "${{ github.repository }}" }
