"""The scoreboard can say no. `nox -s escapes` runs all of it."""

from dataclasses import replace

import pytest

from tests.escapes import board
from tests.escapes.kinds import KINDS, c
from tests.escapes.trial import score
from tests.support.suites import HERE

pytestmark = pytest.mark.skipif(HERE != "linux-x64", reason="the scoreboard runs on Linux x64")
HOLLOW = KINDS[0]


def test_a_planted_defect_is_caught():
    result = score(HOLLOW)
    assert not result.problems
    assert board.caught([result])


def test_a_release_without_the_defect_is_missed_and_a_red_twin_is_a_problem():
    result = score(replace(HOLLOW, broken=c(), healthy=HOLLOW.broken))
    assert "**missed**" in board.row(result)
    assert "the healthy twin is red" in result.problems[0]


def test_a_red_for_another_reason_is_not_caught():
    result = score(replace(HOLLOW, broken=c("segfault")))
    assert not board.caught([result])
    assert "red without saying" in result.problems[0]


def test_an_imitated_defect_is_counted_apart():
    totals = board.totals([score(replace(HOLLOW, imitated=True))])
    assert "0 of 1 are caught" in totals
    assert "not counted: 1" in totals
