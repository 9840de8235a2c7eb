"""Tells the `{}` and nulls of a healthy report from those that stand where its substance belongs."""

from collections.abc import Collection, Iterator
from itertools import chain
from typing import Any

from harness.judge.diagnose import explain_hollow
from harness.judge.report import Report
from harness.record.infer.shape import ITEM, MEMBER, Route, Shape, is_named, route_text, shape_of
from harness.record.recording import refusal
from harness.text import brief


def may_be_empty(shape: Shape, own: Shape, has_findings: bool, graalvm: bool | None) -> list[Route]:
    """Where `{}` is legitimate. `shape` is of all samples, and `own` of the run on the fixture."""
    routes = []
    for route, values in shape.items():
        is_map = (*route, MEMBER) in shape  # other input may leave it empty
        is_seen_empty = bool(route) and {} in values
        if is_map or (is_seen_empty and _is_rightly_empty(route, own.get(route, []), has_findings, graalvm)):
            routes.append(route)
    return routes


def _is_rightly_empty(route: Route, values: list[Any], has_findings: bool, graalvm: bool | None) -> bool:
    # A class that cannot be serialised is hollow everywhere, so one that is filled elsewhere is not it.
    is_filled_elsewhere = any(type(value) is dict and value for value in values)
    if route[-1] == ITEM:
        return is_filled_elsewhere and not has_findings
    if is_filled_elsewhere or is_named(route, "maps"):
        return True
    # Only in a GraalVM image can any class come out as {}.
    is_substance = is_named(route, "findings", "severity", "evidence", "place", "substance")
    return not graalvm and not (has_findings and is_substance)


def refuse_hollow(report: Report, graalvm: bool | None, allow_empty: Collection[str]) -> None:
    """No query is guessed from a null, so no later check would notice these."""
    cause = explain_hollow(graalvm)
    for index, finding in enumerate(report.findings):
        if finding.value and not any(_leaves(finding.value)):
            example = f"{report.address(index)}  {brief(finding.value)}"
            raise refusal("populated", f"a finding has no value in any field\n  {example}", cause)
    for what, place in _null_places(report):
        if place not in allow_empty:
            hint = f"{cause}\nIf null is right there, pass --allow-empty {brief(place, 300)}."
            raise refusal("populated", f"{what} is null\n  {place}  in {brief(report.document, 300)}", hint)


def _null_places(report: Report) -> Iterator[tuple[str, str]]:
    """What is null, and the query for it."""
    for route, values in shape_of([report.document]).items():
        is_list = route == (ITEM,) or (route[-1:] == (ITEM,) and is_named(route, "findings"))
        is_other_data = any(value is not None and type(value) is not dict for value in values)
        if is_list and None in values and not is_other_data:
            yield "a finding", route_text(route)
    if findings := report.spec.findings:
        for route, values in shape_of(finding.value for finding in report.findings).items():
            if what := _null_part(route, values, report):
                yield what, findings.text + route_text(route)[1:]


def _null_part(route: Route, values: list[Any], report: Report) -> str | None:
    spec = report.spec
    is_severity = route_text(route) == spec.severity.text if spec.severity else is_named(route, "severity")
    if is_severity and None in values:
        return "a severity"
    if route[-1:] == (ITEM,) and is_named(route, "evidence") and any(map(_is_null, values)):
        return "a location"
    # Some findings may have no place, as long as others show that the tool can name one.
    all_null = bool(values) and all(_is_null(value) and type(value) is not list for value in values)
    if all_null and is_named(route, "evidence", "place") and not spec.evidence:
        return "every location"
    return None


def _is_null(value: Any) -> bool:
    leaves = _leaves(value)
    return None in leaves and not any(leaves)


def _leaves(value: Any) -> list[Any]:
    inside = chain.from_iterable(shape_of([value]).values())
    return [item for item in inside if type(item) not in (dict, list)]
