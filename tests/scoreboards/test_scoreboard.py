"""The scoreboard can say no. `nox -s escapes` runs all of it."""

from dataclasses import replace

import pytest

from scoreboards.escapes import board
from scoreboards.escapes.kinds import KINDS
from scoreboards.escapes.trial import score
from testkit.suites import HERE

pytestmark = pytest.mark.skipif(HERE != "linux-x64", reason="the scoreboard runs on Linux x64")
BAD_SIGNATURE = KINDS[17]  # it is only inspected, which is quick


def test_a_planted_defect_is_caught_and_an_imitated_one_is_counted_apart():
    result = score(BAD_SIGNATURE)
    assert not result.problems
    assert "1 of 1 are caught" in board.totals([result])
    assert "0 of 1 are caught" in board.totals([replace(result, kind=replace(result.kind, imitated=True))])


def test_a_red_twin_and_a_red_for_another_reason_are_problems():
    result = score(replace(BAD_SIGNATURE, healthy=BAD_SIGNATURE.broken, sign="something else"))
    assert "**missed**" in board.row(result)
    assert "the healthy twin is red" in result.problems[0]
    assert "red without saying" in result.problems[1]
