"""Suites of a given size, and the commands that are timed on them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tests.support.suites import RELEASE, REPORT, SCHEMA, write_files

HERE = Path(__file__).parent
JOBS = os.cpu_count()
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


def build_emitter(folder):
    binary = folder / "emit"
    subprocess.run(
        [sys.executable, "-m", "ziglang", "cc", "-O2", "-s", HERE / "emit.c", "-o", binary], check=True
    )
    return binary


def write_suite(parent, emitter, work):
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
    shutil.copy(emitter, folder / "dist" / "tool")
    return folder


# Each with the exit code of a run that went right. xargs gives 123 because the binary exits 1.
COMMANDS = {
    "native-smoke": ([Path(sys.executable).with_name("native-smoke"), "run", "--jobs", str(JOBS)], 0),
    "pytest": ([sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "test_by_hand.py"], 0),
    "xargs": (["sh", "-c", f"exec xargs -P {JOBS} -n 2 dist/tool < runs.txt"], 123),
}
