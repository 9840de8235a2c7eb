import json
from textwrap import dedent

import pytest

from tests.specimen.build import build
from tests.support.command import DOCSWATCHER, smoke, smoke_json
from tests.support.suites import ONE_PLACE, RELEASE, REPORT, RUN, script_suite, specimen_suite

TWO_PLACES = {"one/repo/b.py": 'MODEL = "dall-e-2"\n'}
EXACT = 'exit_code = 1\n[[finding]]\nseverity = "breaking"\nat = ["app.py:1", "b.py:1"]\n'


def survivors(done, verdict):
    checks = [c for c in done.result["checks"] if c["check"] == "survivor" and c["verdict"] == verdict]
    return {
        check["message"].rpartition(", in ")[0]: dedent(check["hint"].partition("\n")[2]) for check in checks
    }


def printing(folder, report, case, table="", **files):
    """A suite whose tool prints `report` where there is an a.py, and no finding elsewhere."""
    queries = REPORT.replace('snippet = "$.snippet"', "tripwire = false")
    queries = queries if not table else queries.replace("severities =", "# ") + table
    files |= {"smoke.toml": RELEASE + queries, "one/case.toml": case, "one/repo/a.py": "a\nb\n"}
    return script_suite(folder, f"[ -e a.py ] && echo '{report}' || echo '[]'", files)


def spaced(severity="breaking"):
    """In the layout of Java's Jackson."""
    finding = {"id": "X1", "severity": severity, "evidence": [{"path": "a.py", "line": n} for n in (1, 2)]}
    return json.dumps([finding], separators=(", ", " : "))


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


def test_a_case_that_depends_on_the_layout_catches_only_what_it_would_really_catch(tmp_path):
    loose = printing(tmp_path, spaced(), """other_findings = true\nstdout_matches = '"id" : "X1"'""")
    found = survivors(smoke_json("sabotage", loose).expect(1), "fail")
    assert set(found) == {"a severity changed", "evidence cut to one place", "a finding invented"}
    case = 'other_findings = true\nstdout_file = "out"'
    exact = printing(tmp_path, spaced(), case, **{"one/out": spaced() + "\n"})
    assert "survivor" not in smoke("sabotage", exact).expect(0).text


@pytest.mark.parametrize(
    ("severity", "allowed", "code"),
    [
        ("breaking", {"enum": ["breaking", "info"]}, 1),
        ("breaking", {"pattern": "^(breaking|info)$"}, 1),
        ("P0", {"pattern": "^P[0-4]$"}, 1),
        (3, {"type": "integer", "maximum": 3}, 1),
        ("breaking", {"const": "breaking"}, 0),
    ],
)
def test_a_severity_is_changed_to_one_that_the_schema_accepts(tmp_path, severity, allowed, code):
    schema = {"s.json": json.dumps({"items": {"properties": {"id": {"enum": ["X1"]}, "severity": allowed}}})}
    case = '[[finding]]\nat = ["a.py:1", "a.py:2"]'
    folder = printing(tmp_path, spaced(severity), case, 'schema = "s.json"', **schema)
    assert (
        list(survivors(smoke_json("sabotage", folder).expect(code), "fail")) == ["a severity changed"] * code
    )


def test_without_a_finding_to_corrupt_there_is_no_verdict(tmp_path):
    smoke("sabotage", printing(tmp_path, "[]", "")).expect(3, "no passing case has a finding")


@pytest.mark.parametrize(("clean", "left"), [("", []), ("other_findings = true", ["a finding invented"])])
def test_a_clean_case_is_tried_with_the_finding_of_another(tmp_path, clean, left):
    case = "other_findings = true\n[[finding]]\nseverity = 'breaking'\nat = ['a.py:1', 'a.py:2']"
    folder = printing(tmp_path, spaced(), case, **{"clean/case.toml": clean})
    assert list(survivors(smoke_json("sabotage", folder).expect(len(left)), "fail")) == left


def test_a_red_run_is_not_sabotaged(tmp_path):
    smoke("sabotage", specimen_suite(tmp_path, "hollow-findings")).expect(1, "needs a green run")
