from textwrap import dedent

import pytest

from tests.specimen.build import build
from tests.support.command import DOCSWATCHER, smoke, smoke_json
from tests.support.suites import ONE_PLACE, RELEASE, RUN, script_suite, specimen_suite

TWO_PLACES = {"one/repo/b.py": 'MODEL = "dall-e-2"\n'}
EXACT = 'exit_code = 1\n[[finding]]\nseverity = "breaking"\nat = ["app.py:1", "b.py:1"]\n'


def survivors(done, verdict):
    checks = [c for c in done.result["checks"] if c["check"] == "survivor" and c["verdict"] == verdict]
    return {
        check["message"].rpartition(", in ")[0]: dedent(check["hint"].partition("\n")[2]) for check in checks
    }


def test_the_bundled_suite_catches_every_vital_fault():
    done = smoke("sabotage", DOCSWATCHER, "--from", build()).expect(0, "faults caught")
    assert "does nothing" not in done.text


def test_a_suite_that_checks_only_exit_codes_fails(tmp_path):
    files = {
        "smoke.toml": RELEASE + RUN,
        "one/case.toml": "exit_code = 1",
        "clean/case.toml": "",
        **TWO_PLACES,
    }
    done = smoke_json("sabotage", specimen_suite(tmp_path, files=files))
    done.expect(1, "with a binary that does nothing: clean", 'findings = "$[*]"')
    assert survivors(done, "fail").keys() >= {
        "hollow findings",
        "a severity changed",
        "evidence cut to one place",
    }
    assert "a wrong exit code" not in survivors(done, "fail")


@pytest.mark.parametrize(
    ("case", "survivor"),
    [
        (EXACT.replace('severity = "breaking"', ""), "a severity changed"),
        (EXACT.partition("at =")[0], "evidence cut to one place"),
        ("other_findings = true\n" + EXACT, "a finding invented"),
        ('skip = { exit-code = "x" }\n' + EXACT, "a wrong exit code"),
    ],
)
def test_each_gap_in_a_case_lets_its_own_fault_through(tmp_path, case, survivor):
    done = smoke_json(
        "sabotage", specimen_suite(tmp_path, files={"one/case.toml": case, **TWO_PLACES})
    ).expect(1)
    assert list(survivors(done, "fail")) == [survivor]


def test_the_suggested_lines_catch_the_survivors(tmp_path):
    folder = specimen_suite(tmp_path)
    remedies = survivors(smoke_json("sabotage", folder).expect(0), "warn")
    assert "$[*].evidence[*].column dropped" in remedies
    (folder / "one/case.toml").write_text("\n".join([ONE_PLACE["one/case.toml"], *remedies.values()]))
    assert "survivor" not in smoke("sabotage", folder).expect(0).text


def test_a_sabotage_that_changed_nothing_is_not_counted(tmp_path):
    text = smoke("sabotage", specimen_suite(tmp_path)).expect(0, "$[*].fixPr dropped").text
    assert "$[*].fixPr nulled" not in text
    assert "cut to one place" not in text


def test_plain_text_must_be_checked_too(tmp_path):
    smoke("sabotage", script_suite(tmp_path, "echo 3 problems", {"one/case.toml": ""})).expect(
        1, "an empty stream"
    )
    smoke(
        "sabotage", script_suite(tmp_path, "echo 3 problems", {"one/case.toml": 'stdout_matches = "3"'})
    ).expect(0)


def test_a_red_run_is_not_sabotaged(tmp_path):
    smoke("sabotage", specimen_suite(tmp_path, "hollow-findings")).expect(1, "needs a green run")
