"""Every check of a case, in the order in which one cause trips them. A new check is a new row."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from harness.judge.expectations import check_errors, check_expect, check_findings, check_forbidden
from harness.judge.outcome import StepRun, check_exit_code
from harness.judge.replies import check_hollow_replies, check_replies, check_status
from harness.judge.report import Report
from harness.judge.report_checks import check_evidence, check_hollow, check_populated, check_schema
from harness.judge.side_effects import check_side_effects
from harness.judge.snapshots import check_output
from harness.result import Check
from harness.suite.load import Suite
from harness.suite.toml_file import in_file, require_known


class Holds(IntEnum):
    """Which runs a check applies to. A variant, for one, changes the case's surroundings or its files."""

    FOR_THE_CASE = 0  # only the case as it is written
    FOR_ITS_FILES = 1  # also the same files in other surroundings
    FOR_ANY_INPUT = 2  # every run of a healthy tool


class Rule(NamedTuple):
    name: str
    judge: Callable[[StepRun], Check | None]
    holds: Holds = Holds.FOR_THE_CASE
    excused_by: tuple[str, ...] = ("crash",)  # a known issue in one of these explains a failure here
    reads_report: bool = False
    of_case: bool = False  # judged once, after the last step
    quiet: bool = False  # listed only where it has something to say, and otherwise returns None
    fatal: bool = False  # when it fails, the tool did not get to the end of its work
    substance: bool = False  # when it fails, the report is not worth comparing with another


def _of_report(check: Callable[[Report], Check]) -> Callable[[StepRun], Check | None]:
    return lambda run: check(run.report) if run.report else None


def _schema(run: StepRun) -> Check | None:
    return check_schema(run.report, run.terse) if run.report else None


def _hollow(run: StepRun) -> Check | None:
    return check_hollow(run.report, run.graalvm) if run.report else None


_ANY, _FILES = Holds.FOR_ANY_INPUT, Holds.FOR_ITS_FILES
_BAD_REPORT = ("crash", "status", "protocol", "errors", "schema", "populated", "evidence")

RULES = (
    Rule("crash", lambda run: run.printed_crash, _ANY, excused_by=(), fatal=True),
    # Not for any input: some tools count their findings in the exit code.
    Rule("exit-code", check_exit_code, _FILES),
    Rule("status", check_status, _ANY, quiet=True, fatal=True),
    Rule("json", lambda run: run.reading.check, _ANY, excused_by=("crash", "status"), fatal=True),
    Rule("errors", check_errors, _FILES, reads_report=True, quiet=True, fatal=True),
    # A hollow report breaks its schema too, but is shown first.
    Rule("populated", _hollow, _ANY, excused_by=(), reads_report=True, quiet=True),
    Rule("populated", check_hollow_replies, _ANY, excused_by=(), quiet=True),
    Rule("protocol", check_replies, _ANY, excused_by=("crash", "populated"), quiet=True, fatal=True),
    Rule("schema", _schema, _ANY, excused_by=("populated",), reads_report=True),
    Rule("populated", _of_report(check_populated), _ANY, excused_by=(), reads_report=True, substance=True),
    Rule("evidence", _of_report(check_evidence), _ANY, excused_by=(), reads_report=True),
    Rule("findings", check_findings, excused_by=_BAD_REPORT, reads_report=True),
    Rule("expect", check_expect, excused_by=(*_BAD_REPORT, "findings"), reads_report=True),
    Rule("output", check_output, excused_by=(*_BAD_REPORT, "json", "findings")),
    Rule("forbid", check_forbidden, excused_by=(*_BAD_REPORT, "exit-code", "json"), quiet=True),
    Rule("side-effects", check_side_effects, of_case=True),
)
RULE_OF = {rule.name: rule for rule in RULES}


def checks_that_hold(at_least: Holds) -> frozenset[str]:
    return frozenset(rule.name for rule in RULES if rule.holds >= at_least)


ALL_CHECKS = checks_that_hold(Holds.FOR_THE_CASE)
UNIVERSAL_CHECKS = checks_that_hold(Holds.FOR_ANY_INPUT)


def require_known_checks(suite: Suite) -> None:
    for case in suite.cases:
        names = {"skip": [*case.table.skip]}
        for step in case.steps:
            names[f"{step.key}skip"] = [*step.table.skip]
        if issue := case.table.known_issue:
            names["known_issue.check"] = [issue.check] if issue.check else []
            names["known_issue.also"] = issue.also
        for key in filter(names.get, names):
            with in_file(case.folder / "case.toml"):
                require_known(key, names[key], RULE_OF, "check")
