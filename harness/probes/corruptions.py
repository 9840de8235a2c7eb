"""The ways in which a real fault corrupts a report, and the corrupted report as text."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple

from harness.judge.report import Finding, Report, sorted_places
from harness.query import Location, Query, Step, members, path_text, query, same_value
from harness.suite.report import ReportSpec

MAX_FIELDS = 200
MAX_PLACES_SHOWN = 20
INVENTED = "a finding invented"
_LIST_THEM = "other_findings = false  # and list every finding"
_SHIFT = str.maketrans(
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789",
    "bcdefghijklmnopqrstuvwxyzaBCDEFGHIJKLMNOPQRSTUVWXYZA1234567891",
)

Change = Callable[[Any], None]  # of a copy of the report, in place
Route = tuple[Step, ...]  # None stands for every item of a list


class Corruption(NamedTuple):
    name: str
    change: Change
    remedy: str  # what to add to a case so that it is caught
    vital: bool = True  # a fault in severity, findings or evidence: some case must catch it


def of_findings(report: Report) -> Iterator[Corruption]:
    spec = report.spec
    findings = _findings(report)
    if findings and all(findings):
        last = _expectation(report, report.findings[-1])
        yield Corruption("hollow findings", partial(_set, findings, lambda _: {}), last)
        yield Corruption("a finding lost", partial(_drop, findings[-1:]), last)
        yield Corruption("every finding lost", partial(_drop, findings), last)
        if isinstance(findings[-1][-1], int):
            yield Corruption(INVENTED, partial(_repeat, findings[-1]), _LIST_THEM)
    if findings:
        yield from _of_severity(report, findings)
    if findings and spec.evidence:
        yield from _of_evidence(report, findings, spec.evidence)


def of_fields(report: Report, scratch: str) -> Iterator[Corruption]:
    """A serialiser loses a field everywhere at once. `scratch` is a path that no two runs share."""
    document = report.document
    routes: dict[Route, None] = {}
    _collect_routes(document, (), routes)
    severities = {_route(at) for at in _inside(_findings(report), report, report.spec.severity)}
    volatile: set[Location] = set()
    for wanted in report.spec.volatile:
        volatile |= {at for at, _ in wanted.nodes(document)}
    for route in islice(routes, MAX_FIELDS):
        if route in severities:
            continue
        path, total, field = path_text(route), 0, str(route[-1])
        example: Location | None = None
        for at, holder in _holders(document, route):
            total += 1
            if example is None and holder[field] is not None:
                example = (*at, field)
        if example and any(example[:length] in volatile for length in range(len(example) + 1)):
            continue
        counted = f"[[expect]]\nquery = {_toml(path)}\ncount = {total}"
        yield Corruption(f"{path} dropped", partial(_drop_field, route), counted, vital=False)
        if example:
            remedy = _pinned(example, _get(document, example), scratch)
            yield Corruption(f"{path} nulled", partial(_null_field, route), remedy, vital=False)


def invention(report: Report, finding: Any) -> Corruption | None:
    """Another case's finding, put where this report's own would be."""
    wanted = report.spec.findings
    assert wanted
    for at, holder in query("$" + "".join(wanted.segments[:-1])).nodes(report.document):
        change = partial(_append, at, finding)
        if isinstance(holder, list) and wanted.values(_changed(report.document, change)):
            return Corruption(INVENTED, change, _LIST_THEM)
    return None


def other_words(text: str) -> str:
    return text.translate(_SHIFT)


def change_values(value: Any) -> None:
    """Every text and number, and no key or type."""
    for key, child in members(value):
        if isinstance(child, str):
            value[key] = other_words(child)
        elif type(child) in (int, float):
            value[key] = child + 1
        else:
            change_values(child)


def _changed(document: Any, change: Change) -> Any:
    copy = json.loads(json.dumps(document))
    change(copy)
    return copy


def _findings(report: Report) -> list[Location]:
    wanted = report.spec.findings
    return [at for at, _ in wanted.nodes(report.document)] if wanted else []


def _of_severity(report: Report, findings: list[Location]) -> Iterator[Corruption]:
    places = [at for at in _inside(findings, report, report.spec.severity) if at]

    @cache
    def another(severity: str) -> Any:
        """Severities are keyed by their JSON, since a faulty one may be a list."""
        alike = [at for at in places if json.dumps(_get(report.document, at)) == severity]
        for other in _other_severities(report.spec, json.loads(severity)):
            if _schema_allows(report, partial(_set, alike, partial(_constant, other))):
                return other
        return json.loads(severity)

    remedy = _expectation(report, report.findings[0])
    change = partial(_set, places, lambda old: another(json.dumps(old)))
    if report.spec.is_sarif and not places:
        change = partial(_state_levels, report, findings)
    yield Corruption("a severity changed", change, remedy)
    yield Corruption("severity dropped", partial(_drop, places), remedy)
    yield Corruption("severity nulled", partial(_set, places, lambda _: None), remedy)


def _state_levels(report: Report, findings: list[Location], document: Any) -> None:
    """A SARIF result may leave its level to its rule."""
    for at, finding in zip(findings, report.findings, strict=True):
        _get(document, at)["level"] = "note" if finding.severity == "error" else "error"


def _schema_allows(report: Report, change: Callable[[Any], None]) -> bool:
    """Also true where the schema refuses the report as it is: the case then skips that check."""
    schema = report.spec.schema
    try:
        return not (schema and schema.fast.is_valid(report.document)) or schema.fast.is_valid(
            _changed(report.document, change)
        )
    except ValueError:  # a lone surrogate, which Rust cannot hold
        return True


def _of_evidence(report: Report, findings: list[Location], evidence: Query) -> Iterator[Corruption]:
    spec = report.spec
    remedy = _expectation(report, max(report.findings, key=lambda finding: len(report.places(finding))))
    locations = _inside(findings, report, evidence)
    if evidence.text == "$":
        parents = [at for at, _ in spec.parent.nodes(report.document)] if spec.parent else []
        paths = _inside(locations, report, spec.path) or _inside(parents, report, spec.path)
        yield Corruption("evidence lost", partial(_drop, paths), remedy)
    else:
        further = []
        for at in findings:
            further += _inside([at], report, evidence)[1:]
        yield Corruption("evidence lost", partial(_drop, locations), remedy)
        # Locations that all share a line cannot be told apart by `at`, so that cut is not vital.
        spread = not spec.path or any(len(report.places(finding)) > 1 for finding in report.findings)
        yield Corruption("evidence cut to one place", partial(_drop, further), remedy, spread)
    lines = _inside(locations, report, spec.line)
    yield Corruption("lines off by one", partial(_set, lines, _next_line), remedy, vital=False)


def _collect_routes(value: Any, route: Route, routes: dict[Route, None]) -> None:
    if isinstance(value, dict):
        for key, child in value.items():
            routes[(*route, key)] = None
            if isinstance(child, dict | list):
                _collect_routes(child, (*route, key), routes)
    elif isinstance(value, list):
        for child in value:
            _collect_routes(child, (*route, None), routes)


def _route(at: Location) -> Route:
    return tuple(step if isinstance(step, str) else None for step in at)


def _holders(value: Any, route: Route, at: Location = ()) -> Iterator[tuple[Location, Any]]:
    """The objects that have the field at the end of the route."""
    step = route[0]
    if step is None and isinstance(value, list):
        for index, child in enumerate(value):
            yield from _holders(child, route[1:], (*at, index))
    elif step is not None and isinstance(value, dict) and step in value:
        if len(route) == 1:
            yield at, value
        else:
            yield from _holders(value[step], route[1:], (*at, step))


def _drop_field(route: Route, document: Any) -> None:
    for _, holder in _holders(document, route):
        del holder[route[-1]]


def _null_field(route: Route, document: Any) -> None:
    for _, holder in _holders(document, route):
        holder[route[-1]] = None


def _pinned(at: Location, value: Any, scratch: str) -> str:
    if value and isinstance(value, dict | list):
        return f"[[expect]]\nquery = {_toml(path_text((*at, None)))}\ncount = {len(value)}"
    if isinstance(value, str) and re.split(r"[\\/]", scratch)[-1] in value:
        return "# It names the scratch folder, so give it a type in the schema."
    return f"[[expect]]\nquery = {_toml(path_text(at))}\nequals = {_toml(value)}"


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


def _next_line(line: Any) -> Any:
    return line + 1 if type(line) is int else line


def _inside(holders: list[Location], report: Report, query: Query | None) -> list[Location]:
    if query is None:
        return []
    places = []
    for at in holders:
        places += [(*at, *inner) for inner, _ in query.nodes(_get(report.document, at))]
    return places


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


def _other_severities(spec: ReportSpec, severity: Any) -> list[Any]:
    """Likeliest first. The schema may still refuse some of them."""
    options: list[Any] = []
    if spec.severities:
        for name in spec.severities:
            is_number = type(severity) is int and re.fullmatch("-?[0-9]+", name)
            options.append(int(name) if is_number else name)
    else:
        for text in spec.schema.texts if spec.schema else ():
            options += [value for value in _named_values(json.loads(text)) if type(value) is type(severity)]
        options += _neighbours(severity)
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


class Printer:
    """Prints a report with a change. `keep_layout` is slow, and leaves all else as the tool wrote it."""

    def __init__(self, report: Report, data: bytes, keep_layout: bool) -> None:
        self._report, self._data, self._keep_layout = report, data, keep_layout
        self._compact = json.dumps(report.document, separators=(",", ":"))

    def changed(self, change: Change) -> bytes | None:
        """None if the change changes nothing."""
        document = json.loads(self._compact)
        change(document)
        compact = json.dumps(document, separators=(",", ":"))
        if compact == self._compact:
            return None
        if self._keep_layout:
            return rewrite(
                self._data.decode(), self._report.spec.format, self._report.document, document
            ).encode()
        if self._report.spec.format == "jsonl":
            return "".join(f"{json.dumps(item)}\n" for item in document).encode()
        return compact.encode()


_DECODER = json.JSONDecoder()
_GAP = re.compile(r"[ \t\r\n,]*")
_KEY = re.compile(r'"(?:[^"\\]|\\.)*"\s*:\s*')


class Member(NamedTuple):
    gap: str  # after the bracket or the member before
    key: str  # with its colon; empty in a list
    text: str


def rewrite(text: str, report_format: str, old: Any, new: Any) -> str:
    """`text` is how the tool wrote `old`."""
    if report_format == "jsonl":
        lines = [line for line in text.split("\n") if line.strip()]
        if same_value(old, new):
            return text
        return "".join(f"{line}\n" for line in _items(lines, old, new))
    return _padded(text, old, new)


def _padded(text: str, old: Any, new: Any) -> str:
    before, value, after = text.partition(text.strip())
    return before + _value(value, old, new) + after


def _value(text: str, old: Any, new: Any) -> str:
    if same_value(old, new):
        return text
    if type(old) is not type(new) or not isinstance(old, dict | list) or not old or not new:
        return json.dumps(new)
    members = list(_members(text, len(old)))
    if isinstance(old, list):
        parts = list(_items([member.text for member in members], old, new))
    else:
        known = dict(zip(old, members, strict=True))
        parts = []
        for key, item in new.items():
            if key in known:
                parts.append(known[key].key + _value(known[key].text, old[key], item))
            else:
                parts.append(json.dumps({key: item})[1:-1])
    gaps = [member.gap for member in members]
    gaps += [gaps[-1] if len(gaps) > 1 else f",{gaps[0]}"] * (len(parts) - len(gaps))
    closing = text[len(text[:-1].rstrip()) :]
    return text[0] + "".join(gap + part for gap, part in zip(gaps, parts, strict=False)) + closing


def _items(texts: list[str], old: list[Any], new: list[Any]) -> Iterator[str]:
    """Where items came or went, the others have moved, and are found by their value."""
    moved = dict(zip(map(json.dumps, old), texts, strict=True)) if len(old) != len(new) else {}
    for index, item in enumerate(new):
        if moved and (text := moved.get(json.dumps(item))):
            yield text
        else:
            yield _padded(texts[index], old[index], item) if index < len(old) else json.dumps(item)


def _members(text: str, total: int) -> Iterator[Member]:
    end = 1
    for _ in range(total):
        gap = _matched(_GAP, text, end)
        key = _matched(_KEY, text, end + len(gap))
        start = end + len(gap) + len(key)
        end = _DECODER.raw_decode(text, start)[1]
        yield Member(gap, key, text[start:end])


def _matched(pattern: re.Pattern[str], text: str, start: int) -> str:
    found = pattern.match(text, start)
    return found[0] if found else ""
