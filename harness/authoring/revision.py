"""How a case's expectations must change to fit a run: as little as possible."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

from msgspec.structs import replace

from harness.authoring.expected import expectation_of, naming_fields, places_of
from harness.checks.expectations import describe_expected
from harness.checks.matching import fits, pair_findings
from harness.checks.report import Finding, Report, is_blank
from harness.runners.base import Observation
from harness.suite.case import Case, ExpectedFinding, Place


class Revision(NamedTuple):
    case: Case
    exit_code: int
    changed: dict[int, ExpectedFinding]  # by index in the case, like `lost`
    lost: list[int]
    added: list[ExpectedFinding]

    @property
    def is_empty(self) -> bool:
        return self.exit_code == self.case.table.exit_code and not (self.changed or self.lost or self.added)

    @property
    def revised_case(self) -> Case:
        lost = set(self.lost)
        kept = [self.changed.get(i, old) for i, old in enumerate(self.case.findings) if i not in lost]
        return self.case.with_steps(findings=(*kept, *self.added))

    @property
    def shrunk(self) -> int:
        """How many findings are in fewer places than they were."""
        return sum(_extent(new) < _extent(self.case.findings[i]) for i, new in self.changed.items())

    def describe(self) -> list[str]:
        old, before = self.case.findings, self.case.table.exit_code
        lines = [f"exit code {before} -> {self.exit_code}"] * (self.exit_code != before)
        lines += [f"LOST  {describe_expected(old[index])}" for index in self.lost]
        for index, new in self.changed.items():
            lines += [f"was   {describe_expected(old[index])}", f"now   {describe_expected(new)}"]
        return lines + [f"new   {describe_expected(new)}" for new in self.added]


def revise(case: Case, seen: Observation, report: Report | None, others: Sequence[Case]) -> Revision:
    """`others` lend their choice of `where` fields to a case that has none."""
    keeps_code = "exit-code" in case.table.skip or seen.exit_code is None
    exit_code = case.table.exit_code if keeps_code else seen.exit_code or 0
    if report is None or not report.spec.findings or "findings" in case.table.skip:
        return Revision(case, exit_code, {}, [], [])
    waiting, spare = dict(enumerate(case.findings)), report.findings
    changed = {}
    # What still holds is paired first; then the same finding elsewhere, or with another severity, or both.
    for moved, regraded in ((False, False), (False, True), (True, False), (True, True)):
        indexes, rest = list(waiting), copy(report)
        rest.findings = spare
        pairs = pair_findings([_loosened(waiting[index], moved, regraded) for index in indexes], rest)
        for position, match in pairs.items():
            old = waiting.pop(indexes[position])
            if (new := _fitted(old, spare[match], report)) != old:
                changed[indexes[position]] = new
        paired = set(pairs.values())
        spare = [finding for index, finding in enumerate(spare) if index not in paired]
    added = []
    if spare and not case.table.other_findings:
        fields = naming_fields([report], [case] if any(f.where for f in case.findings) else others)
        added = [expectation_of(finding, report, fields, seen) for finding in spare]
    return Revision(case, exit_code, dict(sorted(changed.items())), list(waiting), added)


def _loosened(old: ExpectedFinding, moved: bool, regraded: bool) -> ExpectedFinding:
    if moved and regraded and not old.where:  # nothing would be left to know it by
        return old
    loose = replace(old, at=None, min_locations=None) if moved else old
    return replace(loose, severity=None) if regraded else loose


def _fitted(old: ExpectedFinding, finding: Finding, report: Report) -> ExpectedFinding:
    """It gains no key, and a file given without lines stays so."""
    new, places = old, places_of(finding, report)
    if old.severity is not None:
        new = replace(new, severity=None if is_blank(finding.severity) else str(finding.severity))
    if old.at is not None and not fits(ExpectedFinding(None, (), old.at, None), finding, report):
        whole_files = {place.path for place in old.at if place.line is None}
        new = replace(new, at=frozenset(Place(p.path, None) if p.path in whole_files else p for p in places))
    if old.min_locations and len(places) < old.min_locations:
        new = replace(new, min_locations=len(places) or None)
    return new


def _extent(expected: ExpectedFinding) -> int:
    return max(len(expected.at or ()), expected.min_locations or 0)
