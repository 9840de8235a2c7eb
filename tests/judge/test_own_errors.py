import pytest

from tests.support.judging import failed, judged

ERRORS = '[report]\nerrors = "$.errors[*]"'


@pytest.mark.parametrize(
    ("errors", "failures"), [("out of memory", ["errors"]), (2, ["errors"]), (0, []), (None, []), ([], [])]
)
def test_an_error_counts_where_it_stands_in_place_of_the_list(tmp_path, errors, failures):
    assert failed(judged(tmp_path, {"errors": errors}, "", ERRORS)) == failures


def test_a_skipped_expectation_allows_no_error(tmp_path):
    case, report = '[[expect]]\nquery = "$.errors[*]"\nequals = "no key"', {"errors": ["no key"]}
    assert failed(judged(tmp_path, report, case, ERRORS)) == []
    assert failed(judged(tmp_path, report, f'skip = {{ expect = "unstable" }}\n{case}', ERRORS)) == ["errors"]


@pytest.mark.parametrize(
    ("errors", "case", "failures"),
    [
        ([], "", []),
        ([{"file": "a"}], "", ["errors"]),
        ([{"file": "a"}], "errors = 1", []),
        ([], "errors = 1", ["errors"]),
        ([{"file": "a"}], '[[expect]]\nquery = "$.errors[0].file"\nequals = "a"', []),
        ([{"file": "a"}, {"file": "b"}], '[[expect]]\nquery = "$.errors[0].file"\nequals = "a"', ["errors"]),
    ],
)
def test_a_tools_own_errors_fail_unless_the_case_expects_them(tmp_path, errors, case, failures):
    assert failed(judged(tmp_path, {"errors": errors}, case, ERRORS)) == failures


@pytest.mark.parametrize(
    ("query", "report", "meant"),
    [
        ("$.erors[*]", {"errors": ["no key"]}, "$.errors"),
        ("$.error[*]", {"errors": []}, "$.errors"),
        ("$.errors[*]", {"Errors": None}, "$.Errors"),
        ("$.errors[*]", {"scan": {"errors": []}}, "$.scan.errors"),
        ("$.scan.errors[*]", {"errors": []}, "$.errors"),
        ("$.sacn.errors[*]", {"scan": {"errors": []}}, "$.scan.errors"),
        ("$[*].erors[*]", [{"errors": []}], "$[*].errors"),
        ("$..erors[?@.fatal]", {"errors": []}, "$.errors"),
    ],
)
def test_a_query_that_misses_the_list_fails_and_names_it(tmp_path, query, report, meant):
    check = judged(tmp_path, report, "", f'[report]\nerrors = "{query}"')["errors"]
    assert check.verdict == "fail"
    assert f"Did you mean {meant}?" in check.hint


@pytest.mark.parametrize(
    ("query", "report", "verdict"),
    [
        ("$.errors[*]", {"issues": [{"errors": ["in a finding"]}]}, "warn"),
        ("$.errors[*]", {"totals": {"errors": 3}, "errorCount": "0"}, "warn"),
        ("$[*].errors[*]", [], "pass"),
        ("$[*].errors[*]", [{"file": "a"}, {"errors": []}], "pass"),
        ("$.errors[?@.fatal]", {"errors": [{"text": "slow"}]}, "pass"),
    ],
)
def test_a_list_that_is_only_left_out_does_not_fail(tmp_path, query, report, verdict):
    assert judged(tmp_path, report, "", f'[report]\nerrors = "{query}"')["errors"].verdict == verdict


def test_an_optional_list_may_be_left_out_and_still_counts(tmp_path):
    table = ERRORS + '\noptional = ["errors"]'
    assert judged(tmp_path, {"error": ""}, "", table)["errors"].verdict == "pass"
    assert judged(tmp_path, {"errors": ["no key"]}, "", table)["errors"].verdict == "fail"


def test_an_expected_error_is_missed_where_the_list_is_left_out(tmp_path):
    assert failed(judged(tmp_path, {"issues": []}, "errors = 1", ERRORS)) == ["errors"]
