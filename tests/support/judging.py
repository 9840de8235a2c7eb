"""Judges made-up output against a real suite on disk, with no process."""

import json

from harness.judge.attempt import judge
from harness.judge.outcome import Observation
from harness.pipeline import read_suite
from testkit.suites import RELEASE, REPORT, write_files

APP = 'import os\nMODEL = "old"\n\nprint(MODEL)\n'
REPO = "/scratch/repo"


def location(path="app.py", line=2, snippet='MODEL = "old"'):
    return {"path": path, "line": line, "snippet": snippet}


def finding(severity="breaking", evidence=None, **fields):
    return {"severity": severity, "evidence": [location()] if evidence is None else evidence, **fields}


def judged(folder, stdout, case="other_findings = true", report=REPORT, files=None, **seen):
    """The checks by name. `stdout` is bytes, or a value to print as JSON."""
    suite = {"smoke.toml": RELEASE + report, "one/case.toml": case, "one/repo/app.py": APP, **(files or {})}
    (loaded,) = read_suite(write_files(folder, suite)).cases
    tree = loaded.files()
    defaults = {"command": ("tool",), "exit_code": 0, "before": tree, "after": tree, "repo": REPO}
    data = stdout if isinstance(stdout, bytes) else json.dumps(stdout).encode()
    return {
        check.check: check for check in judge(loaded, [Observation(stdout=data, **defaults | seen)]).checks
    }


def failed(checks):
    return [name for name, check in checks.items() if check.verdict == "fail"]
