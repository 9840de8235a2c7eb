"""Refuses a first report with nulls where its substance belongs.

No query is guessed from a null, so no later check would notice them.
"""

from collections.abc import Collection, Iterator
from typing import Any

from harness.authoring.infer.findings import LIKELY_NAMES
from harness.authoring.infer.locations import EVIDENCE_NAMES
from harness.authoring.infer.shape import ITEM, Route, last_name, route_text, shape_of
from harness.authoring.record import refusal
from harness.checks.report import Report
from harness.diagnose import explain_hollow
from harness.text import brief

_SEVERITY_NAMES = {"severity", "level"}
_PLACE_NAMES = {*EVIDENCE_NAMES, "location", "path", "file", "filename", "filepath"}


def refuse_hollow(report: Report, graalvm: bool, allow_empty: Collection[str]) -> None:
    for index, finding in enumerate(report.findings):
        if finding.value and not any(_leaves(finding.value)):
            message = (
                f"a finding has no value in any field\n  {report.address(index)}  {brief(finding.value)}"
            )
            raise refusal("populated", message, explain_hollow(graalvm))
    for what, place in _null_places(report):
        if place not in allow_empty:
            hint = (
                f"{explain_hollow(graalvm)}\nIf null is right there, pass --allow-empty {brief(place, 300)}."
            )
            raise refusal("populated", f"{what} is null\n  {place}  in {brief(report.document, 300)}", hint)


def _null_places(report: Report) -> Iterator[tuple[str, str]]:
    """What is null, and the query for it."""
    for route, values in shape_of([report.document]).items():
        is_list = route == (ITEM,) or (route[-1:] == (ITEM,) and last_name(route) in LIKELY_NAMES)
        if is_list and None in values:
            yield "a finding", route_text(route)
    if findings := report.spec.findings:
        for route, values in shape_of(finding.value for finding in report.findings).items():
            if what := _null_part(route, values, report):
                yield what, findings.text + route_text(route)[1:]


def _null_part(route: Route, values: list[Any], report: Report) -> str | None:
    spec, name = report.spec, last_name(route)
    is_severity = route_text(route) == spec.severity.text if spec.severity else name in _SEVERITY_NAMES
    if is_severity and None in values:
        return "a severity"
    if route[-1:] == (ITEM,) and name in EVIDENCE_NAMES and any(map(_is_null, values)):
        return "a location"
    # Some findings may have no place, as long as others show that the tool can name one.
    if (
        not spec.path
        and name in _PLACE_NAMES
        and values
        and all(_is_null(v) and type(v) is not list for v in values)
    ):
        return "every location"
    return None


def _is_null(value: Any) -> bool:
    leaves = _leaves(value)
    return None in leaves and not any(leaves)


def _leaves(value: Any) -> list[Any]:
    inside = (item for values in shape_of([value]).values() for item in values)
    return [item for item in inside if type(item) not in (dict, list)]
