"""Refuses a suite that would pass a binary with hollow findings, or one that dies on a second location."""

from collections.abc import Sequence

from harness.errors import SuiteError
from harness.suite.case import Case, ExpectedFinding
from harness.suite.load import Suite
from harness.suite.model import Platform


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
        _require_findings(suite, cases, f"case that runs on {platform.name} {tag or ''}".rstrip())


def tripwire_is_off(suite: Suite) -> bool:
    """The suite says `tripwire = false`, so none of its cases has to expect a finding."""
    return suite.report is not None and not suite.report.tripwire


def meets_tripwire(suite: Suite, cases: Sequence[Case]) -> bool:
    """Whether these cases would be enough with `tripwire = true`."""
    return not _missing(suite, cases)


def _require_findings(suite: Suite, cases: Sequence[Case], which: str) -> None:
    if not tripwire_is_off(suite) and (missing := _missing(suite, cases)):
        raise SuiteError(
            f"{suite.path}: tripwire: no {which} expects {missing} would pass",
            'Add a case with a [[finding]] in two places: at = ["a.py:1", "b.py:2"] or min_locations = 2. '
            "To leave this unchecked, set tripwire = false under [report].",
        )


def _missing(suite: Suite, cases: Sequence[Case]) -> str:
    specs = [suite.report] if suite.report else []
    expected = []
    for case in cases:
        specs += case.reports
        expected += case.findings
    if any(spec.findings for spec in specs) and not expected:
        return "a finding, so a binary that finds nothing"
    lists_locations = any(spec.evidence and spec.evidence.text != "$" for spec in specs)
    if lists_locations and not any(map(_spans_two_lines, expected)):
        return "a finding on two different lines, so a binary that crashes on a second location"
    return ""


def _spans_two_lines(finding: ExpectedFinding) -> bool:
    places = finding.at_least.union(finding.at or ())
    paths = {place.path for place in places}
    lines = {place for place in places if place.line}
    return max(len(paths), len(lines), finding.min_locations or 0) >= 2
