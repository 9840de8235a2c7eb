"""The ways in which a real fault corrupts a report."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

from harness.checks.report import Finding, Report, sorted_places
from harness.query import Location, Query, members, path_text, query
from harness.suite.report import ReportSpec

MAX_FIELDS = 200
_INVENTED = "a finding invented"
_LIST_THEM = "other_findings = false  # and list every finding"


class Corruption(NamedTuple):
    name: str
    change: Callable[[Any], None]  # of a copy of the report, in place
    remedy: str  # what to add to a case so that it is caught
    vital: bool = True  # a fault in severity, findings or evidence: some case must catch it


def corruptions(report: Report) -> Iterator[Corruption]:
    spec = report.spec
    findings = [at for at, _ in spec.findings.nodes(report.document)] if spec.findings else []
    if findings and all(findings):
        yield from _of_findings(report, findings)
    if findings:
        yield from _of_severity(report, findings)
        yield from _of_evidence(report, findings)
    yield from _of_fields(report, findings)


def invention(report: Report, finding: Any) -> Corruption | None:
    """Another case's finding, put where this report's own would be."""
    wanted = report.spec.findings
    assert wanted
    for at, holder in query("$" + "".join(wanted.segments[:-1])).nodes(report.document):
        change = partial(_append, at, finding)
        if isinstance(holder, list) and wanted.values(changed(report.document, change)):
            return Corruption(_INVENTED, change, _LIST_THEM)
    return None


def changed(document: Any, change: Callable[[Any], None]) -> Any:
    copy = json.loads(json.dumps(document))
    change(copy)
    return copy


def _of_findings(report: Report, findings: list[Location]) -> Iterator[Corruption]:
    last = _expectation(report, report.findings[-1])
    yield Corruption("hollow findings", partial(_set, findings, lambda _: {}), last)
    yield Corruption("a finding lost", partial(_drop, findings[-1:]), last)
    yield Corruption("every finding lost", partial(_drop, findings), last)
    if isinstance(findings[-1][-1], int):
        yield Corruption(_INVENTED, partial(_repeat, findings[-1]), _LIST_THEM)


def _of_severity(report: Report, findings: list[Location]) -> Iterator[Corruption]:
    places = [at for at in _inside(findings, report, report.spec.severity) if at]

    @cache
    def another(severity: str) -> Any:
        """Severities are keyed by their JSON, since a faulty one may be a list."""
        alike = [at for at in places if json.dumps(_get(report.document, at)) == severity]
        for other in other_severities(report.spec, json.loads(severity)):
            if _schema_allows(report, partial(_set, alike, partial(_constant, other))):
                return other
        return json.loads(severity)

    remedy = _expectation(report, report.findings[0])
    yield Corruption(
        "a severity changed", partial(_set, places, lambda old: another(json.dumps(old))), remedy
    )
    yield Corruption("severity dropped", partial(_drop, places), remedy)
    yield Corruption("severity nulled", partial(_set, places, lambda _: None), remedy)


def _schema_allows(report: Report, change: Callable[[Any], None]) -> bool:
    """Also true where the schema refuses the report as it is: the case then skips that check."""
    schema = report.spec.schema
    try:
        return not (schema and schema.fast.is_valid(report.document)) or schema.fast.is_valid(
            changed(report.document, change)
        )
    except ValueError:  # a lone surrogate, which Rust cannot hold
        return True


def _of_evidence(report: Report, findings: list[Location]) -> Iterator[Corruption]:
    spec = report.spec
    if not spec.evidence:
        return
    remedy = _expectation(report, max(report.findings, key=lambda finding: len(report.places(finding))))
    locations = _inside(findings, report, spec.evidence)
    if spec.evidence.text == "$":
        yield Corruption("evidence lost", partial(_drop, _inside(locations, report, spec.path)), remedy)
    else:
        further = [place for at in findings for place in _inside([at], report, spec.evidence)[1:]]
        yield Corruption("evidence lost", partial(_drop, locations), remedy)
        # Locations that all share a line cannot be told apart by `at`, so that cut is not vital.
        spread = not spec.path or any(len(report.places(finding)) > 1 for finding in report.findings)
        yield Corruption("evidence cut to one place", partial(_drop, further), remedy, spread)
    lines = _inside(locations, report, spec.line)
    yield Corruption("lines off by one", partial(_set, lines, _next_line), remedy, vital=False)


def _of_fields(report: Report, findings: list[Location]) -> Iterator[Corruption]:
    """A serialiser loses a field everywhere at once."""
    fields: dict[str, list[Location]] = {}
    for at in _field_locations(report.document, ()):
        fields.setdefault(path_text(at, any_index=True), []).append(at)
    severities = set(_inside(findings, report, report.spec.severity))
    for path, places in list(fields.items())[:MAX_FIELDS]:
        if places[0] in severities:
            continue
        counted = f"[[expect]]\nquery = {_toml(path)}\ncount = {len(places)}"
        yield Corruption(f"{path} dropped", partial(_drop, places), counted, vital=False)
        if filled := [at for at in places if _get(report.document, at) is not None]:
            remedy = _pinned(filled[0], _get(report.document, filled[0]))
            yield Corruption(f"{path} nulled", partial(_set, filled, lambda _: None), remedy, vital=False)


def _pinned(at: Location, value: Any) -> str:
    if value and isinstance(value, dict | list):
        return f"[[expect]]\nquery = {_toml(path_text((*at, None)))}\ncount = {len(value)}"
    return f"[[expect]]\nquery = {_toml(path_text(at))}\nequals = {_toml(value)}"


def _expectation(report: Report, finding: Finding) -> str:
    lines = ["[[finding]]"]
    lines += [f"severity = {_toml(finding.severity)}"] * (finding.severity is not None)
    lines += [f"at = {_toml(sorted_places(report.places(finding)))}"] * bool(report.spec.path)
    return "\n".join(lines)


def _toml(value: Any) -> str:
    """JSON's strings, numbers and lists of them are also TOML."""
    return json.dumps(value, ensure_ascii=False)


def _next_line(line: Any) -> Any:
    return line + 1 if type(line) is int else line


def _inside(holders: list[Location], report: Report, query: Query | None) -> list[Location]:
    return [
        (*at, *inner)
        for at in holders
        for inner, _ in (query.nodes(_get(report.document, at)) if query else ())
    ]


def _field_locations(value: Any, at: Location) -> Iterator[Location]:
    for key, child in members(value):
        if isinstance(key, str):
            yield (*at, key)
        yield from _field_locations(child, (*at, key))


def _get(document: Any, at: Location) -> Any:
    for step in at:
        document = document[step]
    return document


def _set(places: list[Location], new_value: Callable[[Any], Any], document: Any) -> None:
    for at in reversed(places):
        holder = _get(document, at[:-1])
        holder[at[-1]] = new_value(holder[at[-1]])


def _drop(places: list[Location], document: Any) -> None:
    for at in reversed(dict.fromkeys(places)):  # from the end, so that earlier indexes stay true
        del _get(document, at[:-1])[at[-1]]


def _constant(value: Any, _: Any) -> Any:
    return value


def _append(at: Location, value: Any, document: Any) -> None:
    _get(document, at).append(value)


def _repeat(at: Location, document: Any) -> None:
    _get(document, at[:-1]).insert(at[-1], _get(document, at))


def other_severities(spec: ReportSpec, severity: Any) -> list[Any]:
    """Likeliest first. The schema may still refuse some of them."""
    if spec.severities:
        numeric = type(severity) is int
        options = [
            int(name) if numeric and re.fullmatch("-?[0-9]+", name) else name for name in spec.severities
        ]
    else:
        texts = spec.schema.texts if spec.schema else []
        named = (value for text in texts for value in _named_values(json.loads(text)))
        options = [*(value for value in named if type(value) is type(severity)), *_neighbours(severity)]
    return [option for option in dict.fromkeys(options) if str(option) != str(severity)]


def _neighbours(severity: Any) -> list[Any]:
    if type(severity) in (int, float):
        return [severity + 1, severity - 1]
    return [f"{severity}0", *(f"{str(severity)[:-1]}{digit}" for digit in "123")]  # P1 for P0


def _named_values(schema: Any) -> Iterator[Any]:
    for key, child in members(schema):
        if key == "enum" and isinstance(child, list):
            yield from (value for value in child if not isinstance(value, dict | list))
        elif key == "const" and not isinstance(child, dict | list):
            yield child
        elif key == "pattern" and isinstance(child, str):
            yield from re.findall(r"\w+", child)
        else:
            yield from _named_values(child)
