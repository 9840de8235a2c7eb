"""Refuses a suite that would pass a binary with hollow findings, or one that dies on a second location."""

from collections.abc import Sequence

from msgspec.structs import replace

from harness.errors import SuiteError
from harness.suite.case import Case, ExpectedFinding
from harness.suite.load import Suite
from harness.suite.model import Platform

_WAIVER = "Or waive this with tripwire = false under [report]."


def check_tripwire(suite: Suite) -> None:
    _require_findings(suite, suite.cases, "case")


def check_tripwire_on(suite: Suite, platform: Platform, tag: str | None) -> None:
    """A case guards only the platforms and releases that it runs on."""
    environments = [environment.name for environment in suite.environments_of(platform)]
    cases = []
    for case in suite.cases:
        if any(case.applies_to(platform.name, name, tag) for name in environments):
            cases.append(case)
    if cases:  # otherwise no case runs, which is no verdict
        where = f"{platform.name} {tag}" if tag else platform.name
        _require_findings(suite, cases, f"case that runs on {where}")


def _require_findings(suite: Suite, cases: Sequence[Case], which: str) -> None:
    if is_waived(suite):
        return
    specs = [suite.report] if suite.report else []
    expected = []
    for case in cases:
        specs += case.reports
        expected += case.findings
    if any(spec.findings for spec in specs) and not expected:
        raise SuiteError(
            f"{suite.path}: tripwire: no {which} expects a finding, "
            "so a binary that finds nothing would pass",
            f"Add a case with a [[finding]]. {_WAIVER}",
        )
    lists_locations = any(spec.evidence and spec.evidence.text != "$" for spec in specs)
    if lists_locations and not any(map(spans_two_lines, expected)):
        raise SuiteError(
            f"{suite.path}: tripwire: no {which} expects a finding on two different lines, "
            "so a binary that crashes on a second location would pass",
            f'Add a [[finding]] with at = ["a.py:1", "b.py:2"] or min_locations = 2. {_WAIVER}',
        )


def spans_two_lines(finding: ExpectedFinding) -> bool:
    places = finding.at_least.union(finding.at or ())
    paths = {place.path for place in places}
    lines = {place for place in places if place.line}
    return max(len(paths), len(lines), finding.min_locations or 0) >= 2


def is_waived(suite: Suite) -> bool:
    return suite.report is not None and not suite.report.tripwire


def meets_tripwire(suite: Suite, cases: Sequence[Case]) -> bool:
    """Whether these cases would be enough without a waiver."""
    report = suite.report and replace(suite.report, tripwire=True)
    try:
        check_tripwire(replace(suite, report=report, cases=tuple(cases)))
    except SuiteError:
        return False
    return True
