"""What counts as a catch on a published release. `nox -s published` scores the real ones."""

import sys

import pytest

from scoreboards.escapes.published import Defect, Tool
from scoreboards.escapes.published_board import score
from scoreboards.escapes.published_trial import Trial
from testkit.suites import write_files

# Gives the one check that the release is named for, as VERDICT.MESSAGE.
HARNESS = """
    import json, sys
    if sys.argv[1] == "inspect":
        verdict, message = sys.argv[sys.argv.index("--release") + 1].split(".")
        check = {"check": "floor", "verdict": verdict, "message": message, "hint": "newer"}
        with open(sys.argv[sys.argv.index("--json") + 1], "w") as result:
            json.dump({"checks": [check], "artifacts": [], "cases": []}, result)
        sys.exit({"fail": 1, "error": 3}.get(verdict, 0))
"""


@pytest.mark.parametrize(
    ("broken", "twin", "answer", "not_green"),
    [
        ("fail.newer", "pass.same", "caught by `inspect`", {}),
        ("fail.newer", "fail.other", "caught by `inspect`", {"inspect": 1}),
        ("fail.newer", "fail.newer", "**missed**: `inspect` is red, but not for this", {"inspect": 1}),
        ("fail.other", "pass.same", "**missed**: `inspect` is red, but not for this", {}),
        ("warn.newer", "pass.same", "**missed**: `inspect` only warns", {}),
        ("error.newer", "error.other", "**missed**", {"inspect": 3}),
    ],
)
def test_only_a_failure_with_the_sign_is_a_catch(tmp_path, broken, twin, answer, not_green):
    harness = [sys.executable, write_files(tmp_path, {"harness.py": HARNESS}) / "harness.py"]
    defect = Defect(Tool("npm:tool"), "1", broken, twin, "", "", "newer", "macos-arm64")
    result = score(Trial(defect, harness, tmp_path))
    assert (result.answer, result.twin) == (answer, not_green)
