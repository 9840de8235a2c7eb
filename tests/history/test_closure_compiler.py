import pytest

from testkit.command import CLOSURE, smoke, smoke_json
from testkit.suites import HERE

pytestmark = [pytest.mark.registry, pytest.mark.skipif(HERE != "linux-x64", reason="bisected on linux-x64")]
LAST_GOOD, FIRST_BAD = "20260126.0.0", "20260211.0.0"


def test_the_release_that_brought_the_conformance_crash():
    done = smoke("bisect", CLOSURE, "--good", LAST_GOOD, "--bad", FIRST_BAD, "--case", "conformance").expect(
        0
    )
    assert done.stdout.splitlines()[-1] == f"first bad release: {FIRST_BAD}"


@pytest.mark.parametrize(("release", "verdict"), [(LAST_GOOD, "pass"), (FIRST_BAD, "known")])
def test_the_known_issue_starts_there(release, verdict):
    done = smoke_json("run", CLOSURE, "--release", release, "--case", "conformance")
    assert done.verdicts() == {"conformance": verdict}
