import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.history.bisection import narrow
from testkit.command import smoke, smoke_json
from testkit.suites import RELEASE, write_files
from tests.release.sources.helpers import member, tar_of

GOOD, BAD = "#!/bin/sh\nexit 0\n", "#!/bin/sh\nexit 9\n"
ENDS = ("--good", "v1.1", "--bad", "v1.12")


@pytest.fixture
def suite(tmp_path):
    """v1.1 to v1.12, broken from v1.10 on."""
    files = {f"releases/v1.{minor}/tool": GOOD if minor < 10 else BAD for minor in range(1, 13)}
    files |= {"releases/v1.10-rc.1/tool": BAD, "one/case.toml": ""}
    return write_files(tmp_path, {**files, "smoke.toml": RELEASE.replace('"dist"', '"releases/{tag}"')})


def test_it_goes_by_version_skips_prereleases_and_ignores_known_issues(suite):
    write_files(suite, {"one/case.toml": '[known_issue]\nreason = "r"\ncheck = "exit-code"\n'})
    done = smoke_json("bisect", suite, *ENDS).expect(0)
    assert done.stdout.splitlines()[-1] == "first bad release: v1.10"
    assert done.result["release"] == "v1.10"
    assert "left out 1 tag (pre-release, or no version): v1.10-rc.1" in done.text
    assert done.text.count("v1.10-rc.1") == 1


def test_it_says_which_tags_it_left_out(suite):
    write_files(suite, {"releases/nightly/tool": BAD, "releases/v2.0-rc.1/tool": BAD})
    smoke("bisect", suite, *ENDS).expect(0, "left out 2 tags", ": nightly, v1.10-rc.1\n")


@pytest.mark.parametrize("form", ["s3sync-v1.{}.0", "2026-01-0{}"])
def test_prefixed_and_dated_tags_are_searched(suite, form):
    write_files(suite, {f"other/{form.format(n)}/tool": GOOD if n < 3 else BAD for n in range(1, 6)})
    ends = ("--good", form.format(1).removeprefix("s3sync-"), "--bad", form.format(5))
    done = smoke("bisect", suite, "--from", suite / "other/{tag}", *ends)
    done.expect(0, f"first bad release: {form.format(3)}")


@pytest.mark.parametrize(
    ("check", "archive"),
    [
        ("exec-bit", tar_of(member("tool", GOOD.encode(), 0o644))),
        ("archive", b"no tar"),
        ("asset", tar_of(member("renamed", GOOD.encode()))),
    ],
    ids=range(3),
)
def test_it_finds_a_fault_in_the_packing(suite, check, archive):
    valid = tar_of(member("tool", GOOD.encode()))
    files = {f"releases/v1.{minor}/t.tar": valid if minor < 4 else archive for minor in range(1, 13)}
    toml = (suite / "smoke.toml").read_text().replace('asset = "tool"', 'asset = "t.tar"\nbinary = "tool"')
    write_files(suite, {**files, "smoke.toml": toml})
    smoke("bisect", suite, *ENDS).expect(0, f"v1.4  bad  {check}", "first bad release: v1.4")


def test_a_report_that_cannot_be_written_is_exit_3(suite):
    done = smoke("bisect", suite, *ENDS, "--json", suite / "smoke.toml/result.json")
    done.expect(3, "cannot write the result", "first bad release: v1.10")


def test_a_release_that_cannot_be_downloaded_is_skipped(suite):
    (suite / "releases/v1.7/tool").unlink()
    smoke("bisect", suite, *ENDS).expect(0, "v1.7  skipped  cannot be downloaded", "first bad release: v1.10")
    (suite / "releases/v1.9/tool").unlink()
    done = smoke("bisect", suite, *ENDS).expect(3, "leaves a range", "one of: v1.9, v1.10")
    assert "first bad release:" not in done.text


def test_a_release_in_which_no_case_ran_is_not_good(suite):
    write_files(suite, {"one/case.toml": 'releases = "!=1.10"', "other/case.toml": ""})
    smoke("bisect", suite, *ENDS, "--case", "one").expect(3, "no case ran", "one of: v1.10, v1.11")


@pytest.mark.parametrize(
    ("good", "bad", "code", "words"),
    [
        ("v1.10", "latest", 2, "--good v1.10 fails"),
        ("1.1", "1.9", 2, "--bad v1.9 passes"),
        ("v1.12", "v1.1", 2, "not older"),
        ("v1.0", "v1.12", 3, "--good v1.0 could not be tested"),
    ],
)
def test_wrong_ends(suite, good, bad, code, words):
    smoke("bisect", suite, "--good", good, "--bad", bad).expect(code, words)


@given(st.integers(1, 60), st.integers(1, 60), st.sets(st.integers(1, 120)))
def test_the_range_holds_the_answer_and_is_as_narrow_as_can_be(goods, bads, skipped):
    tested = []

    def test(tag):
        tested.append(tag)
        return "skipped" if tag in skipped else "good" if tag < goods else "bad"

    low, high = narrow(range(goods + bads), test)
    assert low < goods <= high
    assert set(range(low + 1, high)) <= skipped
    assert len(tested) == len(set(tested))
    assert len(set(tested) - skipped) <= (goods + bads).bit_length() + len(skipped)
