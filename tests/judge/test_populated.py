import pytest

from testkit.suites import REPORT, SCHEMA
from tests.support.judging import failed, finding, judged, location


def test_hollow_findings_are_named_before_the_schema(tmp_path):
    checks = judged(tmp_path, [{}] * 4, report=REPORT + f'schema = "{SCHEMA}"')
    assert failed(checks) == ["populated", "schema"]
    assert checks["populated"].message == "all 4 findings are empty objects\n  $[0]  {}   (and 3 more)"
    assert "reachability-metadata.json" in checks["populated"].hint


@pytest.mark.parametrize(
    ("bad", "problem", "relaxed_by"),
    [
        ({"evidence": [location()]}, "without a severity", "severity"),
        (finding(None), "without a severity", "severity"),
        (finding("  "), "without a severity", "severity"),
        (finding("BREAKING"), "with an unknown severity", None),
        (finding(True), "with an unknown severity", None),
        (finding(evidence=[]), "without a location", "location"),
        (finding(evidence=[None]), "without a location", "location"),
        (finding(evidence=[location(path="")]), "without a path", "location"),
        (finding(evidence=[location(), location(line=None)]), "without a line number", "line"),
        (finding(evidence=[location(line=True)]), "without a line number", None),
        (finding(evidence=[location(snippet=" ")]), "without a snippet", "snippet"),
        (None, "not given as an object", None),
    ],
)
def test_a_finding_must_be_populated(tmp_path, bad, problem, relaxed_by):
    checks = judged(tmp_path, [finding(), bad])
    assert failed(checks) == ["populated"]
    assert f"{problem}\n  $[1]" in checks["populated"].message
    everything = '["severity", "location", "line", "snippet"]'
    optional = f'["{relaxed_by}"]' if relaxed_by else everything
    relaxed = judged(tmp_path, [bad], report=f"{REPORT}optional = {optional}")
    assert failed(relaxed) == ([] if relaxed_by else ["populated"])
    if relaxed_by:
        assert f'"{relaxed_by}" to optional' in checks["populated"].hint


def test_thousands_with_one_fault_give_one_message(tmp_path):
    message = judged(tmp_path, [finding(None)] * 4000)["populated"].message
    assert message.startswith("4,000 findings without a severity")
    assert message.count("\n") == 1


def test_an_empty_object_fails_anywhere_but_where_allowed(tmp_path):
    report = [finding(extras={})]
    assert 'allow_empty = ["$[*].extras"]' in judged(tmp_path, report)["populated"].hint
    assert failed(judged(tmp_path, report, report=REPORT + 'allow_empty = ["$..extras"]')) == []
    assert failed(judged(tmp_path, [{}], report=REPORT + 'allow_empty = ["$..*"]')) == ["populated"]
    assert failed(judged(tmp_path, {"a": [{}]}, report="[report]")) == ["populated"]


@pytest.mark.parametrize(
    ("query", "report", "is_absent"),
    [
        ("$.results[*]", {"results": []}, False),
        ("$.results[*]", {"findings": []}, True),
        ("$.results[*]", {"results": None}, True),
        ("$.results[*]", [], True),
        ("$[*]", None, True),
        ("$[?@.level == 'error']", {"error": "boom"}, True),
        ("$[?@.level == 'error']", [{"level": "info"}], False),
        ("$.files[*].issues[*]", {"files": []}, False),
        ("$.files[*].issues[*]", {"files": [{"issues": []}, {"name": "a"}]}, True),
        ("$.files.*[*]", {"files": {"a.py": []}}, False),
        ("$..issues[*]", {"a": {"issues": []}}, False),
        ("$..issues[*]", {"a": 1}, True),
        ("$.runs[*].results[*]", {"runs": []}, True),
    ],
)
def test_no_findings_must_mean_an_empty_list(tmp_path, query, report, is_absent):
    checks = judged(tmp_path, report, case="", report=f'[report]\nfindings = "{query}"')
    assert failed(checks) == ["populated"] * is_absent


def test_an_optional_list_may_be_absent(tmp_path):
    table = '[report]\nfindings = "$.results[*]"\noptional = ["findings"]'
    assert failed(judged(tmp_path, {"results": None}, report=table)) == []
    assert failed(judged(tmp_path, {"results": "oops"}, report=table)) == ["populated"]


def test_a_location_falls_back_on_its_finding(tmp_path):
    report = [{"severity": "info", "path": "app.py", "evidence": [{"line": 2, "snippet": "MODEL"}]}]
    assert judged(tmp_path, report)["evidence"].verdict == "pass"


def test_null_in_a_list_of_locations_is_a_lost_location(tmp_path):
    report = [finding(evidence=[location(), None])]
    assert "with null for a location" in judged(tmp_path, report)["populated"].message
    assert failed(judged(tmp_path, report, report=REPORT + 'optional = ["location"]')) == []


@pytest.mark.parametrize(
    ("findings", "report", "verdict"),
    [
        ("$['errors','warnings'][*]", {"warnings": []}, "fail"),
        ("$['errors','warnings'][*]", {"errors": [], "warnings": []}, "pass"),
        ("$['a,b'][*]", {"a,b": []}, "pass"),
        ("$.found[0:]", {"found": []}, "pass"),
        ("$.found[0:]", {"found": None}, "fail"),
    ],
)
def test_every_list_that_the_query_names_must_be_there(tmp_path, findings, report, verdict):
    checks = judged(tmp_path, report, report=f'[report]\nfindings = "{findings}"')
    assert checks["populated"].verdict == verdict
