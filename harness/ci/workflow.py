"""The GitHub workflow that `init --workflow` writes. It calls .github/workflows/smoke.yml."""

import json
import re
from importlib import metadata

from harness.errors import SuiteError
from harness.suite.load import Suite

FILE_NAME = "native-smoke.yml"
NO_ADDRESS = "OWNER/native-smoke"

_BEFORE_PUBLISHING = """\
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
"""
_AFTER_PUBLISHING = """\
# Tests the published release on each of its systems: the newest every week, and any on request.
# To test a release before it is published, give your release workflow a job like this one,
# with `artifacts` naming those that hold the built files.
name: Smoke
on:
  schedule:
    - cron: "23 5 * * 1"
  workflow_dispatch:
    inputs:
      release:
        description: The release's tag
        default: latest
permissions:
  contents: read
jobs:
  smoke:
    uses: @WORKFLOW@
    with:
      suite: @SUITE@
      release: ${{ inputs.release || 'latest' }}
"""


def workflow_text(suite: Suite, suite_path: str) -> str:
    """`suite_path` leads from the repository's root to the suite."""
    if "${{" in suite_path:
        raise SuiteError(f"GitHub would read {suite_path} as an expression", "Give the suite another folder.")
    repository, ref = _own_address()
    values = {
        "WORKFLOW": f"{repository}/.github/workflows/smoke.yml@{ref}",
        "SUITE": json.dumps(suite_path, ensure_ascii=False),
    }
    is_published = re.match(r"(?:github|pypi|npm):|npm$", suite.table.release.source)
    template = _AFTER_PUBLISHING if is_published else _BEFORE_PUBLISHING
    return re.sub(r"@([A-Z]+)@", lambda found: values[found[1]], template)


def _own_address() -> tuple[str, str]:
    """The repository and commit that this copy was installed from, by the installer's record (PEP 610)."""
    try:
        record = json.loads(metadata.distribution("native-smoke").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        record = {}
    found = re.fullmatch(
        r"\w+://(?:[^/]*@)?github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?", record.get("url", "")
    )
    if found and "vcs_info" in record:
        return found[1], record["vcs_info"]["commit_id"]
    return NO_ADDRESS, "main"
