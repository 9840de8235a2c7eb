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
    verdict, message = sys.argv[sys.argv.index("--release") + 1].split(".")
    check = {"check": "floor", "verdict": verdict, "message": message, "hint": "newer"}
    with open(sys.argv[sys.argv.index("--json") + 1], "w") as result:
        json.dump({"checks": [check], "artifacts": [], "cases": []}, result)
    sys.exit({"fail": 1, "error": 3}.get(verdict, 0))
"""


class Listed(Trial):
    def is_out_of_reach(self, release):
        return release.endswith(".gap")


@pytest.mark.parametrize(
    ("broken", "fixed", "answer", "ending"),
    [
        ("fail.newer", "pass.same", "caught", "green"),
        ("fail.newer", "fail.other", "caught", "**red**"),
        ("fail.newer", "fail.newer", "**missed**: red, but not for this", "**red**"),
        ("fail.other", "pass.same", "**missed**: red, but not for this", "green"),
        ("warn.newer", "pass.same", "**missed**: only warns", "green"),
        ("pass.newer", "pass.same", "**missed**", "green"),
        ("error.newer", "error.other", "**missed**: no verdict", "no verdict"),
        ("fail.gap", "error.gap", "not run", "not run"),
    ],
)
def test_only_a_failure_with_the_sign_is_a_catch(tmp_path, broken, fixed, answer, ending):
    harness = [sys.executable, write_files(tmp_path, {"harness.py": HARNESS}) / "harness.py"]
    result = score(Listed(Defect(Tool("npm:tool"), broken, fixed, "", "", "newer"), harness, tmp_path))
    assert (result.answer, result.fixed) == (answer, ending)


@pytest.mark.registry
@pytest.mark.parametrize(("release", "is_lacking"), [("1.16.0", False), ("1.16.77", True)])
def test_the_ordinary_client_says_what_the_index_lacks(tmp_path, release, is_lacking):
    trial = Trial(Defect(Tool("pypi:six"), release, release, "", "", ""), [], tmp_path)
    assert trial.is_out_of_reach(release) == is_lacking
