# Recorded from 79d251f.
native-smoke --help:
  exit: 0
  prints: {run: true, inspect: true, init: true, add: true, accept: true, matrix: true, gate: true, check-report: true, parity: true, coverage: true, sabotage: true, baseline: true, history: true, bisect: true,
    canary: true, explore: true, audit: true}
native-smoke run --help:
  exit: 0
  flags: {--release: true, --from: true, --platform: true, --env: true, --case: true, --jobs: true, --runs: true, --keep-temp: true, --variants: true, --save-variants: true, --history: true, --json: true,
    --junit: true, --html: true, --help: true}
native-smoke inspect --help:
  exit: 0
  flags: {--release: true, --from: true, --platform: true, --against: true, --json: true, --junit: true, --html: true, --help: true}
native-smoke init --help:
  exit: 0
  flags: {--release: true, --entry: true, --repo: true, --workflow: true, --timeout: true, --allow-empty: true, --no-report: true, --help: true}
native-smoke add --help:
  exit: 0
  flags: {--repo: true, --release: true, --from: true, --platform: true, --help: true}
native-smoke accept --help:
  exit: 0
  flags: {--release: true, --from: true, --platform: true, --case: true, --dry-run: true, --help: true}
native-smoke matrix --help:
  exit: 0
  flags: {--release: true, --from: true, --apt: true, --help: true}
native-smoke gate --help:
  exit: 0
  flags: {--from: true, --release: true, --json: true, --junit: true, --html: true, --help: true}
native-smoke check-report --help:
  exit: 0
  flags: {--repo: true, --fail-on: true, --json: true, --junit: true, --html: true, --help: true}
native-smoke parity --help:
  exit: 0
  flags: {--release: true, --from: true, --platform: true, --env: true, --case: true, --jobs: true, --against: true, --repo: true, --json: true, --junit: true, --html: true, --help: true}
native-smoke coverage --help:
  exit: 0
  flags: {--release: true, --from: true, --platform: true, --env: true, --case: true, --jobs: true, --min: true, --json: true, --junit: true, --html: true, --help: true}
native-smoke sabotage --help:
  exit: 0
  flags: {--release: true, --from: true, --platform: true, --env: true, --case: true, --jobs: true, --json: true, --junit: true, --html: true, --help: true}
native-smoke baseline --help:
  exit: 0
  flags: {--history: true, --release: true, --from: true, --platform: true, --env: true, --jobs: true, --runs: true, --json: true, --junit: true, --html: true, --help: true}
native-smoke history --help:
  exit: 0
  flags: {--history: true, --platform: true, --env: true, --case: true, --last: true, --html: true, --help: true}
native-smoke bisect --help:
  exit: 0
  flags: {--good: true, --bad: true, --from: true, --platform: true, --env: true, --case: true, --jobs: true, --runs: true, --json: true, --junit: true, --html: true, --help: true}
native-smoke canary --help:
  exit: 0
  flags: {--history: true, --release: true, --from: true, --platform: true, --env: true, --case: true, --jobs: true, --runs: true, --json: true, --junit: true, --html: true, --help: true}
native-smoke explore --help:
  exit: 0
  flags: {--release: true, --from: true, --platform: true, --env: true, --case: true, --jobs: true, --keep-temp: true, --option: true, --budget: true, --variants: true, --dry-run: true, --save: true, --json: true,
    --junit: true, --html: true, --help: true}
native-smoke audit --help:
  exit: 0
  flags: {--metadata: true, --save: true, --package: true, --graalvm: true, --release: true, --from: true, --platform: true, --json: true, --junit: true, --html: true, --help: true}
