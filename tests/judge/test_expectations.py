import json
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import SuiteError
from harness.judge.matching import fits, largest_matching, pair_findings
from harness.judge.parsing import Parsed
from harness.judge.report import Report
from harness.query import query
from harness.suite.case import ExpectedFinding, Place
from harness.suite.report import ReportSpec
from tests.support.judging import REPO, failed, finding, judged, location

TWICE = finding(
    evidence=[location(), location(line=4, snippet="MODEL")], rule="a", fixable=True, day="2026-05-12"
)


@pytest.mark.parametrize(
    ("keys", "holds"),
    [
        ('severity = "breaking"', True),
        ('severity = "info"', False),
        ('at = ["app.py:4", "./app.py:2"]', True),
        ('at = ["app.py"]', True),
        ('at = ["app.py:2"]', False),
        ('at = ["app.py:2", "app.py:4", "app.py:1"]', False),
        ('at = ["app.py", "other.py"]', False),
        ("at = []", False),
        ('at_least = ["app.py:2"]', True),
        ('at_least = ["app.py:1"]', False),
        ("min_locations = 2", True),
        ("min_locations = 3", False),
        ('where = { rule = "a", "$.evidence[1].line" = 4, day = 2026-05-12 }', True),
        ('where = { "$.evidence[*].line" = 4 }', False),
        ("where = { fixable = 1 }", False),
        ('where = { absent = "a" }', False),
    ],
)
def test_a_finding_is_matched_by_each_key(tmp_path, keys, holds):
    assert failed(judged(tmp_path, [TWICE], f"[[finding]]\n{keys}")) == ["findings"] * (not holds)


def test_a_place_cited_twice_counts_once(tmp_path):
    report = [finding(evidence=[location(), location("./app.py")])]
    assert failed(judged(tmp_path, report, "[[finding]]\nmin_locations = 2")) == ["findings"]


def test_the_findings_are_exactly_those_listed(tmp_path):
    one = '[[finding]]\nseverity = "breaking"\n'
    assert judged(tmp_path, [finding()], "")["findings"].message.startswith("1 unexpected")
    assert judged(tmp_path, [finding()], one * 2)["findings"].message.startswith("1 missing")
    assert failed(judged(tmp_path, [finding()] * 2, one)) == ["findings"]
    assert failed(judged(tmp_path, [finding()] * 2, "other_findings = true\n" + one)) == []
    assert failed(judged(tmp_path, [], "other_findings = true\n" + one)) == ["findings"]


def test_an_unexpected_finding_is_shown_by_the_fields_that_the_case_names(tmp_path):
    """Stored suites quote this line in [known_issue] matches."""
    checks = judged(tmp_path, [finding(rule="a"), finding(rule="b")], '[[finding]]\nwhere = { rule = "a" }')
    assert 'unexpected: breaking rule="b" at app.py:2' in checks["findings"].message


def test_a_loose_expectation_does_not_starve_a_strict_one(tmp_path):
    case = '[[finding]]\nseverity = "breaking"\n[[finding]]\nwhere = { rule = "a" }'
    assert failed(judged(tmp_path, [finding(rule="a"), finding(rule="b")], case)) == []


@given(
    st.lists(st.lists(st.integers(0, 4), unique=True), min_size=1, max_size=4),
    st.lists(st.integers(0, 3), max_size=5),
)
def test_the_matching_is_the_largest_there_is(kinds, picks):
    candidates = [kinds[pick % len(kinds)] for pick in picks]  # equal expectations share one list
    pairs = largest_matching(candidates)
    assert len(set(pairs.values())) == len(pairs)
    assert all(found in candidates[wanted] for wanted, found in pairs.items())
    assert len(pairs) == max(
        sum(map(list.__contains__, candidates, order)) for order in permutations(range(5))
    )


places = st.frozensets(st.builds(Place, st.sampled_from("ab"), st.sampled_from([None, 1, 2])), max_size=2)
rules = st.sampled_from(["x", "y", 1])
wheres = st.lists(st.tuples(st.just(query("$.rule")), rules), max_size=1).map(tuple)


@given(
    st.builds(ExpectedFinding, st.none(), wheres, st.none() | places, st.none()),
    st.lists(st.tuples(rules, places), max_size=4),
)
def test_the_index_hides_no_finding_that_fits(wanted, reported):
    spec = ReportSpec(
        findings=query("$[*]"), evidence=query("$.at[*]"), path=query("$[0]"), line=query("$[1]")
    )
    report = Report(spec, Parsed([{"rule": rule, "at": list(map(list, at))} for rule, at in reported], False))
    assert len(pair_findings([wanted] * 4, report)) == sum(
        fits(wanted, one, report) for one in report.findings
    )


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ('query = "$[0].rule"\nequals = "a"', None),
        ('query = "$[*].evidence[*]"\ncount = 2', None),
        ('query = "$[0].absent"\ncount = 0', None),
        ('query = "$[*].evidence[*].line"\nequals = 2', "is 4, not 2"),
        ('query = "$[0].absent"\nequals = 1', "matches nothing"),
        ('query = "$[0].fixable"\nequals = 1', "is true, not 1"),
        ('query = "$[*]"\ncount = 2', "has 1 match, not 2"),
    ],
)
def test_expect(tmp_path, keys, problem):
    checks = judged(tmp_path, [TWICE], f"other_findings = true\n[[expect]]\n{keys}")
    assert checks["expect"].verdict == ("fail" if problem else "pass")
    if problem:
        assert problem in checks["expect"].message


def test_output_patterns(tmp_path):
    case = 'report = false\nstdout_matches = "^ok$"\nstderr_matches = "ready"'
    assert failed(judged(tmp_path, b"first\r\nok\r\n", case, stderr=b"ready")) == []
    assert "stderr does not match" in judged(tmp_path, b"ok", case)["output"].message
    assert "stdout does not match" in judged(tmp_path, b"not ok", case, stderr=b"ready")["output"].message


def test_the_exact_output_but_for_line_ends_and_the_copys_path(tmp_path):
    suite = {
        "case": 'report = false\nstdout_file = "out.txt"',
        "files": {"one/out.txt": b"\xef\xbb\xbfin {repo}\r\nok\r\n"},
    }
    assert failed(judged(tmp_path, f"in {REPO}\nok\n".encode(), **suite)) == []
    assert "2 - ok\n     + ko" in judged(tmp_path, f"in {REPO}\nko\n".encode(), **suite)["output"].message
    assert failed(judged(tmp_path, f"in {REPO}\nok".encode(), **suite)) == ["output"]


FINDINGS_SCHEMA = {
    "type": "object",
    "properties": {"found": {"type": "array", "items": {"$ref": "#/$defs/finding"}}},
    "$defs": {
        "finding": {
            "type": "object",
            "additionalProperties": False,
            "properties": {"severity": {"enum": ["low", "high"]}, "file": {"type": "string"}},
        }
    },
}


def with_none_of(folder, query):
    case = f'[[expect]]\nquery = "{query}"\ncount = 0'
    files = {"s.json": json.dumps(FINDINGS_SCHEMA)}
    return judged(folder, {"found": []}, case, '[report]\nschema = "s.json"', files)["expect"]


@pytest.mark.parametrize(
    "query",
    [
        "$.fuond[*]",
        "$.found.severity",
        "$.found[*].fix",
        "$.found[*].file[*]",
        "$.found[?@.severty == 'high']",
        "$.found[?@.severity == 'error']",
        "$.found[?@.file && @.level > 1]",
        "$..sevrity",
    ],
)
def test_a_count_of_none_needs_a_query_that_could_match(tmp_path, query):
    with pytest.raises(SuiteError, match="can never match"):
        with_none_of(tmp_path, query)


@pytest.mark.parametrize(
    "query",
    [
        "$.found[*]",
        "$.debug",
        "$.found[?@.severity == 'high']",
        "$.found[?!@.file]",
        "$..file",
        "$.*[0].file",
    ],
)
def test_a_count_of_none_passes_where_the_schema_allows_a_match(tmp_path, query):
    assert with_none_of(tmp_path, query).verdict == "pass"
