"""Suites of a given size."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.timing import NATIVE_SMOKE, Command
from testkit.suites import RELEASE, REPORT, SCHEMA, write_files

HERE = Path(__file__).parent
JOBS = os.cpu_count()
RUN = Command([NATIVE_SMOKE, "run", "--jobs", str(JOBS)])
CASE = """
exit_code = 1
other_findings = {others}

[[finding]]
severity = "breaking"
where = {{ contract = "openai:model:m0" }}
at = ["app.py:1", "app.py:2"]

[[expect]]
query = "$[*]"
count = {findings}
"""


class Work(NamedTuple):
    cases: int
    findings: int = 1
    milliseconds: int = 0


@cache
def build_emitter(folder):
    binary = folder / "emit"
    subprocess.run(
        [sys.executable, "-m", "ziglang", "cc", "-O2", "-s", HERE / "emit.c", "-o", binary], check=True
    )
    return binary


def write_suite(parent, work):
    """With every check on: version, strict schema, citations, expectations and side effects."""
    folder = parent / "-".join(map(str, work))
    if folder.exists():
        return folder
    run = f'[version]\n[run]\nargs = ["{work.findings}", "{work.milliseconds}"]\n'
    files = {
        "smoke.toml": RELEASE.replace("v0.3.1", "v1.0.0") + run + REPORT + 'schema = "schema.json"',
        "schema.json": Path(SCHEMA).read_bytes(),
        "arguments.txt": f"{work.findings} {work.milliseconds}",
        "test_by_hand.py": (HERE / "by_hand.py").read_bytes(),
        "pytest.ini": "",
        "runs.txt": "".join(f"{work.findings} {work.milliseconds}\n" for _ in range(work.cases)),
    }
    for number in range(work.cases):
        files[f"case-{number}/case.toml"] = CASE.format(
            others=str(work.findings > 1).lower(), findings=work.findings
        )
        files[f"case-{number}/repo/app.py"] = "MODEL = 'old'\n" * 2
    (write_files(folder, files) / "dist").mkdir()
    shutil.copy(build_emitter(parent), folder / "dist" / "tool")
    return folder
