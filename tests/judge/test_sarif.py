import json

import pytest

from testkit.command import smoke
from testkit.suites import RELEASE, write_files
from tests.support.judging import APP, REPO, failed, judged

PRESET = '[report]\npreset = "sarif"\n'
RULES = [{"id": "A", "defaultConfiguration": {"level": "error"}}, {"id": "B", "defaultConfiguration": {}}]
PLUGIN = {"name": "plugin", "rules": [{"id": "A", "defaultConfiguration": {"level": "note"}}]}


def place(artifact=None, region=None):
    physical = {"artifactLocation": artifact or {"uri": "app.py"}, "region": region or {"startLine": 2}}
    return {"physicalLocation": physical}


def log(result=None, **run):
    result = {"message": {"text": "old"}, "locations": [place()]} | (result or {})
    tool = {"driver": {"name": "tool", "rules": RULES}, "extensions": [PLUGIN]}
    return {"version": "2.1.0", "runs": [{"tool": tool, "results": [result]} | run]}


def failures(folder, report, expected):
    return failed(judged(folder, report, f"[[finding]]\n{expected}", PRESET))


OVERRIDE = {"descriptor": {"index": 0}, "configuration": {"level": "note"}}


@pytest.mark.parametrize(
    ("report", "level"),
    [
        (log(), "warning"),
        (log({"ruleId": "A"}), "error"),
        (log({"ruleId": "A/variant"}), "error"),
        (log({"ruleId": "A", "level": "note"}), "note"),
        (log({"ruleId": "B"}), "warning"),
        (log({"ruleIndex": 0}), "error"),
        (log({"ruleIndex": -1, "ruleId": "B"}), "warning"),
        (log({"rule": {"id": "A", "toolComponent": {"index": 0}}}), "note"),
        (log({"ruleId": "A", "rule": {"toolComponent": {"name": "plugin"}}}), "note"),
        (log({"ruleId": "A", "kind": "review"}), "none"),
        (log({"ruleId": "A"}, invocations=[{"ruleConfigurationOverrides": [OVERRIDE]}]), "note"),
    ],
)
def test_a_result_without_a_level_has_the_standards_default(tmp_path, report, level):
    assert failures(tmp_path, report, f'severity = "{level}"') == []


BASES = {"ROOT": {"uri": f"file://{REPO}/"}, "SRC": {"uri": "src/", "uriBaseId": "ROOT"}, "HERE": {}}


@pytest.mark.parametrize(
    ("report", "at"),
    [
        (log({"locations": [place({"uri": "app.py", "uriBaseId": "%SRCROOT%"})]}), '"app.py:2"'),
        (
            log({"locations": [place({"uri": "../app.py", "uriBaseId": "SRC"})]}, originalUriBaseIds=BASES),
            '"app.py:2"',
        ),
        (
            log({"locations": [place({"index": 0})]}, artifacts=[{"location": {"uri": "app.py"}}]),
            '"app.py:2"',
        ),
        (log({"locations": [{"physicalLocation": {"artifactLocation": {"uri": "app.py"}}}]}), '"app.py"'),
        (log({"locations": [place(region={"charOffset": 3})]}), '"app.py"'),
        (log({"relatedLocations": [{"id": 1, "message": {"text": "see"}}]}), '"app.py:2"'),
        (log({"partialFingerprints": {}, "properties": {"cwe": {}}}), '"app.py:2"'),
        (log({"locations": [{"logicalLocations": [{"name": "main"}]}]}), ""),
        (log({"locations": []}), ""),
    ],
)
def test_every_valid_way_to_give_a_place(tmp_path, report, at):
    assert failures(tmp_path, report, f"at = [{at}]") == []


@pytest.mark.parametrize(
    ("report", "check"),
    [
        (log({"level": None}), "populated"),
        (log({"message": {}}), "populated"),
        (log({"locations": [{}]}), "populated"),
        (log({"locations": [None]}), "populated"),
        (log({"locations": [{"physicalLocation": None}]}), "populated"),
        (log({"locations": [place({"index": 3})]}), "populated"),
        (
            log({"locations": [place({"uri": "app.py", "uriBaseId": "SRC"})]}, originalUriBaseIds=BASES),
            "evidence",
        ),
        (log(invocations=[{"executionSuccessful": False}]), "errors"),
        (log(invocations=[{"toolExecutionNotifications": [{"level": "error"}]}]), "errors"),
        (log(results=None), "populated"),
        ({"runs": []}, "populated"),
    ],
)
def test_what_the_standard_does_not_allow_still_fails(tmp_path, report, check):
    assert failed(judged(tmp_path, report, report=PRESET)) == [check]


def check_report(folder, report, *arguments):
    write_files(folder, {"smoke.toml": RELEASE + PRESET, "log.sarif": json.dumps(report), "src/app.py": APP})
    return smoke("check-report", ".", "log.sarif", "--fail-on", "warning", *arguments, cwd=folder)


@pytest.mark.parametrize(
    ("result", "code"),
    [
        ({"suppressions": [{"kind": "inSource"}]}, 0),
        ({"baselineState": "absent"}, 0),
        ({"suppressions": [{"kind": "external", "status": "rejected"}]}, 1),
        ({"suppressions": []}, 1),
    ],
)
def test_a_suppressed_result_does_not_count(tmp_path, result, code):
    check_report(tmp_path, log(result)).expect(code)


def test_a_failed_scan_with_some_results_has_no_verdict(tmp_path):
    report = log({"level": "note"}, invocations=[{"executionSuccessful": False}])
    check_report(tmp_path, report).expect(3, "executionSuccessful")


def test_a_saved_log_may_come_from_another_checkout(tmp_path):
    report = log({"locations": [place({"uri": "app.py", "uriBaseId": "ROOT"})]}, originalUriBaseIds=BASES)
    check_report(tmp_path, report, "--repo", "src").expect(1, "1 true citation")


def test_what_a_case_allows_to_be_empty_adds_to_the_suites_preset(tmp_path):
    report = {"runs": [{"properties": {}, "extra": {}, "results": []}]}
    suite = '[report]\npreset = "sarif"'
    assert failed(judged(tmp_path, report, "", suite)) == ["populated"]
    assert failed(judged(tmp_path, report, '[report]\nallow_empty = ["$..extra"]', suite)) == []
