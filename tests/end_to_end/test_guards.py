"""What a run must refuse, lest it pass for nothing or destroy its own input."""

import json

import pytest

from testkit.command import smoke
from testkit.suites import RELEASE, REPORT, script_suite, write_files
from tests.support.judging import APP, finding, location

CASE = {"one/case.toml": "", "one/repo/app.py": APP}
WITH_SCHEMA = {
    **CASE,
    "smoke.toml": RELEASE + '[report]\nschema = "a.json"',
    "a.json": '{"$ref": "b.json"}',
    "b.json": '{"type": "array"}',
}


@pytest.mark.parametrize(
    ("flag", "name"),
    [
        ("--json", "smoke.toml"),
        ("--junit", "one/case.toml"),
        ("--html", "one/repo/app.py"),
        ("--json", "b.json"),
        ("--json", "dist/tool"),
        ("--json", "link"),
    ],
)
def test_no_output_replaces_a_file_of_the_suite_or_the_release(tmp_path, flag, name):
    (script_suite(tmp_path, "echo []", WITH_SCHEMA) / "link").symlink_to("smoke.toml")
    before = (tmp_path / name).read_bytes()
    smoke("run", flag, name, cwd=tmp_path).expect(2, "would be replaced")
    assert (tmp_path / name).read_bytes() == before


def test_no_output_replaces_another_input_or_output(tmp_path):
    script_suite(tmp_path, "", {**CASE, "smoke.toml": RELEASE + REPORT, "saved.json": "[]", "new/tool": "x"})
    smoke("check-report", ".", "saved.json", "--json", "saved.json", cwd=tmp_path).expect(2, "replaced")
    smoke("inspect", "--from", "new", "--json", "new/tool", cwd=tmp_path).expect(2, "replaced")
    smoke("inspect", "--json", "out", "--junit", "./out", cwd=tmp_path).expect(2, "the same file")


def test_an_earlier_output_may_be_replaced_even_beside_the_release(tmp_path):
    script_suite(tmp_path, "", CASE)
    for _ in range(2):
        smoke("run", "--json", "dist/a", "--junit", "dist/b", "--html", "dist/c", cwd=tmp_path).expect(0)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("a/b/c/d/case.toml", "too deep"),
        ("one/two/case.toml", "too deep"),
        ("two/Case.toml", "no case.toml"),
        ("two/case.toml.txt", "no case.toml"),
        ("case.toml", "a folder of its own"),
    ],
)
def test_a_case_that_would_never_run_is_refused(tmp_path, name, said):
    smoke("run", script_suite(tmp_path, "", {**CASE, name: ""})).expect(2, said)


@pytest.mark.parametrize("name", ["two", "one/after"])
def test_a_dangling_link_is_refused(tmp_path, name):
    (script_suite(tmp_path, "", CASE) / name).symlink_to("gone")
    smoke("run", tmp_path).expect(2, "which is not there")


def test_the_cases_of_fixtures_and_other_suites_are_not_ours(tmp_path):
    others = ["one/repo/x/case.toml", "a/b/smoke.toml", "a/b/c/case.toml", "node_modules/x/y/case.toml"]
    smoke("run", script_suite(tmp_path, "", CASE | dict.fromkeys(others, ""))).expect(0)


FOUND, MISPLACED = json.dumps([finding()]), json.dumps([finding(evidence=[location(line=1)])])


@pytest.mark.parametrize(
    ("script", "issue", "code"),
    [
        (f"echo '{FOUND}'", 'check = "exit-code"', 0),
        ("echo []", 'check = "exit-code"', 1),
        ("", 'check = "exit-code"', 1),
        ("echo []", 'check = "exit-code"\nalso = ["findings"]', 0),
        ("echo 'no parser' >&2; exit 2", 'matches = "no parser"', 0),
        (f"echo '{MISPLACED}'; exit 1", 'check = "evidence"', 0),
        ("echo '[{}]'; exit 1", 'check = "populated"', 0),
        ("echo '[{}]'", 'check = "populated"', 1),
    ],
)
def test_a_known_issue_excuses_only_what_its_cause_explains(tmp_path, script, issue, code):
    case = f'exit_code = 1\n[[finding]]\nat = ["app.py:2"]\n[known_issue]\nreason = "x"\n{issue}'
    script_suite(tmp_path, script, {**CASE, "one/case.toml": case})
    smoke("run", write_files(tmp_path, {"smoke.toml": RELEASE + REPORT + "tripwire = false"})).expect(code)
