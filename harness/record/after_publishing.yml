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
