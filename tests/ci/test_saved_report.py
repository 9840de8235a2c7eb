import json

import pytest

from testkit.command import smoke
from testkit.suites import RELEASE, REPORT, write_files
from tests.support.judging import APP, finding, location

MIXED = json.dumps(
    [finding("warning", note="é"), finding("warning"), finding("info")], ensure_ascii=False, indent=2
)


def check_report(folder, content, *arguments, table=REPORT):
    write_files(folder, {"smoke.toml": RELEASE + table, "report.json": content, "src/app.py": APP})
    return smoke("check-report", ".", "report.json", *arguments, cwd=folder)


@pytest.mark.parametrize(("threshold", "code"), [("info", 1), ("warning", 1), ("breaking", 0)])
def test_findings_are_counted_and_held_to_the_threshold(tmp_path, threshold, code):
    check_report(tmp_path, MIXED, "--fail-on", threshold).expect(code, "0 breaking, 2 warning, 1 info")


def test_a_clean_report_passes(tmp_path):
    check_report(tmp_path, "[]", "--fail-on", "info").expect(0, "0 findings")


@pytest.mark.parametrize(
    "content",
    [
        "[{},{},{},{}]",
        "",
        "[",
        "{}",
        '{"error": "boom"}',
        "null",
        b"\xff[]",
        json.dumps([finding(), finding(None)]),
    ],
)
def test_a_report_that_cannot_be_trusted_has_no_verdict(tmp_path, content):
    done = check_report(tmp_path, content, "--fail-on", "breaking").expect(3, "cannot be trusted")
    assert "0 breaking" not in done.text


def test_a_report_that_was_never_written_has_no_verdict(tmp_path):
    smoke("check-report", write_files(tmp_path, {"smoke.toml": RELEASE + REPORT}), "absent.json").expect(
        3, "absent.json"
    )


def test_a_finding_without_a_severity_is_not_below_the_threshold(tmp_path):
    table = REPORT + 'optional = ["severity"]'
    check_report(tmp_path, json.dumps([finding(None)]), "--fail-on", "info", table=table).expect(
        3, "cannot rank"
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_powershells_files_and_standard_input(tmp_path, encoding):
    saved = (MIXED.replace("\n", "\r\n") + "\r\n").encode(encoding)
    check_report(tmp_path, saved).expect(0, "2 warning")
    smoke("check-report", tmp_path, "-", stdin=saved).expect(0, "2 warning")


def test_citations_are_checked_with_a_repo(tmp_path):
    true = json.dumps([finding(evidence=[location(), location(str(tmp_path / "src/app.py"))])])
    check_report(tmp_path, true, "--repo", "src").expect(0, "2 true citations")
    for cited in (location(line=1), location("../smoke.toml", 2, "release")):
        false = json.dumps([finding(evidence=[cited])])
        check_report(tmp_path, false).expect(0, "needs --repo")
        check_report(tmp_path, false, "--repo", "src").expect(3, "evidence")


@pytest.mark.parametrize(
    ("table", "threshold"), [("", "info"), ('[report]\nfindings = "$[*]"', "info"), (REPORT, "high")]
)
def test_a_threshold_that_cannot_be_applied_is_exit_2(tmp_path, table, threshold):
    check_report(tmp_path, "[]", "--fail-on", threshold, table=table).expect(2)


def test_a_report_past_the_limit_is_refused(tmp_path):
    check_report(tmp_path, MIXED, table='[run]\nmax_output = "100 B"\n' + REPORT).expect(
        3, "larger than 100 B"
    )


@pytest.mark.parametrize(("errors", "code"), [([], 0), ([None], 0), (["cannot read a.py"], 3)])
def test_a_report_that_lists_errors_has_no_verdict(tmp_path, errors, code):
    table = '[report]\nfindings = "$.found[*]"\nerrors = "$.errors[*]"'
    check_report(tmp_path, json.dumps({"found": [], "errors": errors}), table=table).expect(code)


def test_a_misspelt_errors_query_gives_no_verdict(tmp_path):
    table = '[report]\nfindings = "$.found[*]"\nerrors = "$.erors[*]"'
    failed_scan = json.dumps({"found": [], "errors": ["cannot read a.py"]})
    check_report(tmp_path, failed_scan, table=table).expect(3, "Did you mean $.errors?")
    check_report(tmp_path, '{"found": []}', table=table).expect(0, "the report has no $.erors")


def test_a_negative_line_needs_no_repo_to_be_wrong(tmp_path):
    check_report(tmp_path, json.dumps([finding(evidence=[location(line=-1)])])).expect(3, "negative line")


def test_no_json_lines_at_all_pass_with_a_warning(tmp_path):
    check_report(tmp_path, "", table=REPORT + 'format = "jsonl"').expect(0, "WARN", "the report is empty")
