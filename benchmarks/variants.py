"""The memory of `run --variants` on a large report, beside that of a plain run."""

from benchmarks.timing import NATIVE_SMOKE, Command, run_once
from testkit.suites import RELEASE, script_suite

FINDINGS = 50_000
LIMIT = 3
# A finding on every line of every file, so that each copy makes the report grow.
LINTER = r"""
    printf '['
    for file in *.py; do
        case $file in *[!a-z0-9_.]*) continue;; esac
        LC_ALL=C awk -v file="$file" '/^MODEL/ {
            printf "{\"rule\": \"old-model\", \"severity\": \"warning\", \"file\": \"%s\", ", file
            printf "\"line\": %d, \"message\": \"model %d is retired\", \"text\": \"MODEL\"},\n", NR, NR
        }' "$file"
    done
    echo '{"rule": "summary", "severity": "info", "file": "app_0.py", "line": 1, "text": "M"}]'
"""
SUITE = f"""{RELEASE}
[report]
findings = "$[*]"
severity = "$.severity"
path = "$.file"
line = "$.line"
optional = ["snippet"]
tripwire = false
"""


def rows(scratch):
    for files in (1, 100):
        content = {"smoke.toml": SUITE, "one/case.toml": "other_findings = true"}
        for number in range(files):
            content[f"one/repo/app_{number}.py"] = "MODEL = 'old'\n" * (FINDINGS // files)
        folder = script_suite(scratch / f"variants-{files}", LINTER, content)
        plain = run_once(folder, Command([NATIVE_SMOKE, "run"])).megabytes
        varied = run_once(folder, Command([NATIVE_SMOKE, "run", "--variants"])).megabytes
        work = f"memory, variants of {FINDINGS:,} findings in {files} file{'s' * (files > 1)}"
        yield work, f"{varied:.0f} MB beside a plain run's {plain:.0f} MB", varied / plain, LIMIT
