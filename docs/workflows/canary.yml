# Tries the newest release every day, and opens a pull request that moves the pin after its second green.
# Copy it to .github/workflows/, replace OWNER and `smoke` (the suite's folder), and allow Actions to
# create pull requests in the repository's settings.
name: canary

on:
  schedule:
    - cron: "23 5 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: canary

env:
  SUITE: smoke

jobs:
  # This job runs the downloaded binary, so its token can only read.
  try:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
    outputs:
      moved: ${{ steps.pin.outputs.moved }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install qemu-user, which proves min_cpu
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends qemu-user
      - name: Set up Java, for a suite whose only platform is the jar
        uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "25"
      - run: python -m pip install "git+https://github.com/OWNER/native-smoke@main"

      # A changed suite, such as one with a moved pin, gets a new history and a new baseline.
      - id: history
        uses: actions/cache/restore@v5
        with:
          path: .smoke-history
          key: canary-${{ hashFiles(format('{0}/**', env.SUITE)) }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: canary-${{ hashFiles(format('{0}/**', env.SUITE)) }}-
      - if: steps.history.outputs.cache-matched-key == ''
        run: native-smoke baseline "$SUITE" --history .smoke-history
        env:
          GH_TOKEN: ${{ github.token }}
      - id: canary
        run: native-smoke canary "$SUITE" --history .smoke-history
        env:
          GH_TOKEN: ${{ github.token }}
      # A red result must be kept too: it resets the count.
      - if: always() && steps.canary.outcome != 'skipped'
        uses: actions/cache/save@v5
        with:
          path: .smoke-history
          key: ${{ steps.history.outputs.cache-primary-key }}

      - id: pin
        run: git diff --quiet -- "$SUITE/smoke.toml" || echo "moved=true" >> "$GITHUB_OUTPUT"
      - if: steps.pin.outputs.moved == 'true'
        uses: actions/upload-artifact@v7
        with:
          name: pin
          path: ${{ env.SUITE }}/smoke.toml

  propose:
    needs: try
    if: needs.try.outputs.moved == 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          name: pin
          path: ${{ runner.temp }}/pin
      - name: Open or update the pull request
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: canary/move-pin
          TITLE: Move the smoke suite to the newest release
        run: |
          cp "$RUNNER_TEMP/pin/smoke.toml" "$SUITE/smoke.toml"
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git switch --create "$BRANCH"
          git commit --message "$TITLE" -- "$SUITE/smoke.toml"
          gh auth setup-git
          git push --force origin "$BRANCH"
          open=$(gh pr list --head "$BRANCH" --json number --jq length)
          if [ "$open" = 0 ]; then
            gh pr create --head "$BRANCH" --title "$TITLE" --body "The same bytes were green twice in a row."
          fi
