# goreleaser uploads a draft. Each file is tested on its own system, and only then is the draft published.
# What goreleaser pushes elsewhere, such as images or a Homebrew tap, does not wait for the gate.
name: Release
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"] # not a moving tag such as v0
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with: { fetch-depth: 0, persist-credentials: false }
      - uses: actions/setup-go@v6
        with: { go-version: stable, cache: false }
      - uses: goreleaser/goreleaser-action@v6
        with: { version: "~> v2", args: release --clean --draft }
        env: { GITHUB_TOKEN: "${{ github.token }}" }
      - uses: actions/upload-artifact@v7
        with: { name: dist, path: @DIST@, if-no-files-found: error, overwrite: true }
  smoke:
    needs: build
    uses: @WORKFLOW@
    with: { suite: @SUITE@, release: "${{ github.ref_name }}", artifacts: dist }
  publish:
    needs: smoke
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - run: gh release edit "$GITHUB_REF_NAME" --draft=false
        env: { GH_TOKEN: "${{ github.token }}", GH_REPO: "${{ github.repository }}" }
