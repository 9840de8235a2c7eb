"""The yardstick: the suite that a project would write without native-smoke.

It is given the easier job. It runs the binary in the fixture itself, and checks neither the citations, the
side effects nor the version.
"""

import json
import subprocess
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator, FormatChecker

HERE = Path.cwd()
ARGUMENTS = (HERE / "arguments.txt").read_text().split()
VALIDATOR = Draft202012Validator(
    json.loads((HERE / "schema.json").read_text()), format_checker=FormatChecker()
)


@pytest.mark.parametrize("repo", sorted(HERE.glob("*/repo")), ids=lambda repo: repo.parent.name)
def test_scan(repo):
    done = subprocess.run([HERE / "dist" / "tool", *ARGUMENTS], cwd=repo, capture_output=True, timeout=30)
    assert done.returncode == 1
    report = json.loads(done.stdout)
    VALIDATOR.validate(report)
    assert len(report) == int(ARGUMENTS[0])
    assert report[0]["severity"] == "breaking"
    assert [(place["path"], place["line"]) for place in report[0]["evidence"]] == [
        ("app.py", 1),
        ("app.py", 2),
    ]
