"""Reported findings to the expectations that describe them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from harness.authoring.infer.findings import guess_rule
from harness.authoring.infer.shape import fields_of, route_text
from harness.authoring.toml_text import is_writable
from harness.checks.report import Finding, Report, is_blank, sorted_places
from harness.query import Query, path_text, query
from harness.runners.base import Observation
from harness.suite.case import Case, ExpectedFinding, Place


def naming_fields(reports: Sequence[Report], like: Sequence[Case] = ()) -> list[Query]:
    """The `where` fields: those that the cases in `like` use most, or else a stable rule id."""
    spec = reports[0].spec
    findings = [finding.value for finding in reports[0].findings]
    tallies = [
        {route: Counter(values) for route, values in fields_of(f.value for f in report.findings).items()}
        for report in reports
    ]
    unstable = {
        route_text(route) for route in tallies[0] if any(t.get(route) != tallies[0][route] for t in tallies)
    }
    habits = Counter(tuple(field for field, _ in f.where) for case in like for f in case.findings if f.where)
    for fields, _ in habits.most_common():
        if all(f.text not in unstable and any(f.values(value) for value in findings) for f in fields):
            return list(fields)
    taken = {field.text for field in (spec.severity, spec.path, spec.line, spec.snippet) if field}
    rule = guess_rule(findings, taken | unstable)
    return [query(route_text(rule))] if rule else []


def expectation_of(
    finding: Finding, report: Report, fields: Sequence[Query], seen: Observation
) -> ExpectedFinding:
    where = [(field, field.values(finding.value)) for field in fields]
    return ExpectedFinding(
        severity=None if is_blank(finding.severity) else str(finding.severity),
        where=tuple((field, values[0]) for field, values in where if _is_repeatable(values, seen)),
        at=places_of(finding, report) if report.spec.path else None,
        min_locations=None,
    )


def places_of(finding: Finding, report: Report) -> frozenset[Place]:
    return frozenset(
        Place(place.path, place.line if place.line and place.line > 0 else None)
        for place in report.places(finding)
        if place.path
    )


def finding_table(expected: ExpectedFinding) -> dict[str, Any]:
    """As `[[finding]]` holds it."""
    table = {
        "severity": expected.severity,
        "where": {_field_name(field): value for field, value in expected.where} or None,
        "at": None if expected.at is None else sorted_places(expected.at),
        "min_locations": expected.min_locations,
    }
    return {key: value for key, value in table.items() if value is not None}


def _field_name(field: Query) -> str:
    name = field.text.removeprefix("$.")
    return name if path_text((name,)) == field.text else field.text


def _is_repeatable(values: list[Any], seen: Observation) -> bool:
    if not values or type(values[0]) not in (str, int, float, bool) or values.count(values[0]) < len(values):
        return False
    text = str(values[0])
    return is_writable(text) and seen.scratch.replace("\\", "/") not in text.replace("\\", "/")
