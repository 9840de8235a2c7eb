"""The ways in which a real fault corrupts a report. Each is a set of edits to the report's text."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice, repeat
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from harness.judge.parsing import parse_report
from harness.judge.report import Finding, Report, sorted_places
from harness.judge.report_checks import check_schema
from harness.query import Location, Node, Query, path_text, query
from harness.record.infer.shape import ITEM, route_text, shape_of

MAX_FIELDS = 200
MAX_PLACES_SHOWN = 20
INVENTED = "a finding invented"
_LIST_THEM = "other_findings = false  # and list every finding"
_SHIFT = str.maketrans(
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789",
    "bcdefghijklmnopqrstuvwxyzaBCDEFGHIJKLMNOPQRSTUVWXYZA1234567891",
)
_DECODER = json.JSONDecoder()
_GAP = re.compile(r"[ \t\r\n,:]*")

DROP, TWICE = object(), object()
Edits = dict[Location, Any]  # the new value at each place, or DROP, or TWICE. A place may be a new one


class Corruption(NamedTuple):
    name: str
    edits: Edits
    remedy: str  # what to add to a case so that it is caught
    vital: bool = True  # a fault in severity, findings or evidence: some case must catch it


class ReportText:
    """An edit leaves every other byte as it was, so that no case catches a fault by the layout alone."""

    def __init__(self, report: Report, data: bytes) -> None:
        self.report, self._text = report, data.decode()
        self._split = cache(_split)

    def edited(self, edits: Edits) -> bytes:
        if self.report.spec.format == "jsonl":
            return self._edited(f"[{self._text}]", edits, "\n")[1:-1].encode()
        before, value, after = self._text.partition(self._text.strip())
        return (before + self._edited(value, edits) + after).encode()

    def read(self, edits: Edits) -> Report:
        spec = self.report.spec
        return Report(spec, parse_report(self.edited(edits), spec.format), self.report.repo)

    def _edited(self, text: str, edits: Edits, separator: str = ",") -> str:
        if not edits:
            return text
        if () in edits:
            return json.dumps(edits[()])
        below: defaultdict[str | int, Edits] = defaultdict(dict)
        for at, value in edits.items():
            below[at[0]][at[1:]] = value
        gaps, members, closing = self._split(text)
        parts = []
        for step, (key, value) in members.items():
            inner = below.pop(step, {})
            if inner.get(()) is TWICE:
                parts += [value, value]
            elif inner.get(()) is not DROP:
                parts.append(key + self._edited(value, inner))
        for step, inner in below.items():
            key = f"{json.dumps(step)}:" if isinstance(step, str) else ""
            parts.append(key + json.dumps(inner[()]))
        if not parts:
            return text[0] + text[-1]
        spacing = chain(gaps or [""], repeat(gaps[-1] if len(gaps) > 1 else separator))
        return text[0] + "".join(next(spacing) + part for part in parts) + closing


def _split(text: str) -> tuple[list[str], dict[str | int, tuple[str, str]], str]:
    """An object or a list as text: what precedes each member, their keys and values, and what closes it."""
    gaps, end = [], 1
    members: dict[str | int, tuple[str, str]] = {}
    while text[start := _after_gap(text, end)] not in "]}":
        gaps.append(text[end:start])
        step, value_start = len(members), start
        if text[0] == "{":
            step, key_end = _DECODER.raw_decode(text, start)
            value_start = _after_gap(text, key_end)
        end = _DECODER.raw_decode(text, value_start)[1]
        members[step] = text[start:value_start], text[value_start:end]
    return gaps, members, text[end:]


def _after_gap(text: str, start: int) -> int:
    gap = _GAP.match(text, start)
    return gap.end() if gap else start


def of_findings(text: ReportText) -> Iterator[Corruption]:
    report = text.report
    findings = _inside([((), report.document)], report.spec.findings)
    if not findings:
        return
    places = [at for at, _ in findings]
    if all(places):  # a report that is itself the finding cannot lose it
        remedy = _expectation(report, report.findings[-1])
        yield Corruption("hollow findings", {at: {} for at in places}, remedy)
        yield Corruption("a finding lost", _dropped(findings[-1:]), remedy)
        yield Corruption("every finding lost", _dropped(findings), remedy)
        if isinstance(places[-1][-1], int):
            yield Corruption(INVENTED, {places[-1]: TWICE}, _LIST_THEM)
    yield from _of_severity(text, findings)
    if report.spec.evidence:
        yield from _of_evidence(report, findings, report.spec.evidence)


def _of_severity(text: ReportText, findings: list[Node]) -> Iterator[Corruption]:
    report = text.report
    severities = _inside(findings, report.spec.severity)
    alike = defaultdict(list)  # by their JSON, since a faulty severity may be a list
    for at, severity in severities:
        alike[json.dumps(severity)].append(at)
    # Where the schema refuses the report as it is, the case skips that check.
    is_bound = check_schema(report, terse=True).verdict == "pass"
    changed: Edits = {}
    for severity, places in alike.items():
        for other in _other_severities(report, json.loads(severity)):
            edits = dict.fromkeys(places, other)
            if not is_bound or not check_schema(text.read(edits), terse=True).blocks:
                changed |= edits
                break
    if report.spec.is_sarif and not severities:  # a result may leave its level to its rule
        for (at, _), finding in zip(findings, report.findings, strict=True):
            changed[*at, "level"] = "note" if finding.severity == "error" else "error"
    remedy = _expectation(report, report.findings[0])
    yield Corruption("a severity changed", changed, remedy)
    yield Corruption("severity dropped", _dropped(severities), remedy)
    yield Corruption("severity nulled", {at: None for at, _ in severities}, remedy)


def _other_severities(report: Report, severity: Any) -> list[Any]:
    """Likeliest first. The schema may still refuse some of them."""
    spec, is_number = report.spec, type(severity) in (int, float)
    options: list[Any] = []
    for name in spec.severities:
        options.append(int(name) if type(severity) is int and name.removeprefix("-").isdecimal() else name)
    if not options:
        named = _named_values(spec.schema.texts if spec.schema else [])
        options = [value for value in named if type(value) is type(severity)]
        if is_number:
            options += [severity + 1, severity - 1]
        else:
            options += [f"{severity}0", *(f"{str(severity)[:-1]}{digit}" for digit in "123")]  # P1 for P0
    return [option for option in options if str(option) != str(severity)]


def _named_values(schemas: list[str]) -> Iterator[Any]:
    for route, values in shape_of(map(json.loads, schemas)).items():
        if route[-2:] == ("enum", ITEM) or route[-1:] == ("const",):
            yield from values
        elif route[-1:] == ("pattern",):
            yield from re.findall(r"\w+", str(values))


def _of_evidence(report: Report, findings: list[Node], evidence: Query) -> Iterator[Corruption]:
    spec = report.spec
    widest = max(report.findings, key=lambda finding: len(report.places(finding)))
    remedy = _expectation(report, widest)
    locations = _inside(findings, evidence)
    if evidence.text == "$":
        parents = _inside([((), report.document)], spec.parent)
        paths = _inside(locations, spec.path) or _inside(parents, spec.path)
        yield Corruption("evidence lost", _dropped(paths), remedy)
    else:
        further = []
        for finding in findings:
            further += _inside([finding], evidence)[1:]
        yield Corruption("evidence lost", _dropped(locations), remedy)
        # Locations that all share a line cannot be told apart by `at`, so that cut is not vital.
        is_spread = not spec.path or len(report.places(widest)) > 1
        yield Corruption("evidence cut to one place", _dropped(further), remedy, is_spread)
    shifted = {at: line + 1 for at, line in _inside(locations, spec.line) if type(line) is int}
    yield Corruption("lines off by one", shifted, remedy, vital=False)


def of_fields(report: Report, scratch: str) -> Iterator[Corruption]:
    """A serialiser loses a field everywhere at once. `scratch` is a path that no two runs share."""
    root: list[Node] = [((), report.document)]
    severities = {at for at, _ in _inside(_inside(root, report.spec.findings), report.spec.severity)}
    volatile = {at for wanted in report.spec.volatile for at, _ in _inside(root, wanted)}
    paths = [route_text(route) for route in shape_of([report.document]) if route and route[-1] != ITEM]
    for path in islice(paths, MAX_FIELDS):
        fields = _inside(root, query(path))
        if any(at in severities for at, _ in fields):
            continue
        example, value = next((field for field in fields if field[1] is not None), ((), None))
        if any(example[:length] in volatile for length in range(len(example) + 1)):
            continue
        yield Corruption(f"{path} dropped", _dropped(fields), _expect(path, "count", len(fields)), False)
        if example:
            nulled = {at: None for at, _ in fields}
            yield Corruption(f"{path} nulled", nulled, _pinned(example, value, scratch), False)


def invention(text: ReportText, finding: Any) -> Corruption | None:
    """Another case's finding, put where this report's own would be."""
    wanted = text.report.spec.findings
    assert wanted
    for at, holder in query("$" + "".join(wanted.segments[:-1])).nodes(text.report.document):
        if isinstance(holder, list) and text.read(edits := {(*at, len(holder)): finding}).findings:
            return Corruption(INVENTED, edits, _LIST_THEM)
    return None


def other_words(text: str) -> str:
    return text.translate(_SHIFT)


def other_values(document: Any) -> Edits:
    """Every text and number, and no key or type."""
    edits: Edits = {}
    for at, value in query("$..*").nodes(document):
        if type(value) in (int, float):
            edits[at] = value + 1
        elif type(value) is str and other_words(value) != value:
            edits[at] = other_words(value)
    return edits


def _inside(holders: list[Node], wanted: Query | None) -> list[Node]:
    found: list[Node] = []
    for at, holder in holders:
        if wanted:
            found += [((*at, *inner), value) for inner, value in wanted.nodes(holder)]
    return found


def _dropped(nodes: list[Node]) -> Edits:
    return {at: DROP for at, _ in nodes if at}


def _pinned(at: Location, value: Any, scratch: str) -> str:
    if value and isinstance(value, dict | list):
        return _expect(path_text((*at, None)), "count", len(value))
    if isinstance(value, str) and PureWindowsPath(scratch).name in value:  # it takes either separator
        return "# It names the scratch folder, so give it a type in the schema."
    return _expect(path_text(at), "equals", value)


def _expect(path: str, key: str, value: Any) -> str:
    return f"[[expect]]\nquery = {_toml(path)}\n{key} = {_toml(value)}"


def _expectation(report: Report, finding: Finding) -> str:
    lines = ["[[finding]]"]
    if finding.severity is not None:
        lines.append(f"severity = {_toml(finding.severity)}")
    places = sorted_places(report.places(finding))
    if len(places) > MAX_PLACES_SHOWN:
        lines += [f"at_least = {_toml(places[:2])}", f"min_locations = {len(places)}"]
    elif report.spec.path:
        lines.append(f"at = {_toml(places)}")
    return "\n".join(lines)


def _toml(value: Any) -> str:
    """JSON's strings, numbers and lists of them are also TOML."""
    return json.dumps(value, ensure_ascii=False)
