"""`coverage`: what the schemas allow and no case has shown. Each gap is an untested serialiser path."""

from collections import deque
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

import jsonschema_rs
from referencing.jsonschema import DRAFT202012

from harness.errors import SuiteError
from harness.judge.step_run import read_report
from harness.probes.replay import Replay
from harness.query import Step, members, path_text, same_value
from harness.result import Check
from harness.suite.load import Suite
from harness.suite.schema import ReportSchema
from harness.text import brief

if TYPE_CHECKING:
    from referencing._core import Resolver

_ANYTHING: dict[str, Any] = {}  # the schema that allows every value
_EVERY_BRANCH = object()  # in place of a value, to list what a schema allows
_UNPOPULATED = "never populated"
_SIZES = ("never empty", "never with one item", "never with two items", "never with more than two items")
_TYPE_NAMES: dict[type, tuple[str, ...]] = {
    type(None): ("null",),
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("number",),
    str: ("string",),
    list: ("array",),
    dict: ("object",),
}


class Subschemas:
    """Validates a value against any piece of a schema, to learn which branch it takes."""

    def __init__(self, schema: ReportSchema) -> None:
        self._schema = schema
        # A document is known by its file and by its $id. The $id comes last and wins, as it does for $ref.
        uris = sorted(schema.registry, key=lambda uri: not uri.startswith("file:"))
        self._addresses = {}
        for uri in uris:
            for address, piece in _pieces(f"{uri}#", schema.registry.contents(uri)):
                self._addresses[id(piece)] = address
        self._validator = cache(self._compile)

    def accepts(self, piece: dict[str, Any], value: Any) -> bool:
        return not piece or _is_valid(self._validator(self._addresses[id(piece)]), value)

    def _compile(self, address: str) -> Any:
        root = self._schema.root
        draft = {"$schema": root["$schema"]} if "$schema" in root else {}
        return jsonschema_rs.validator_for(
            draft | {"$ref": address}, retriever=self._schema.registry.contents, validate_formats=True
        )


def _pattern_matches(pattern: str, text: str) -> bool:
    return _is_valid(_pattern_validator(pattern), text)


@cache
def _pattern_validator(pattern: str) -> Any:
    return jsonschema_rs.validator_for({"pattern": pattern})


def _is_valid(validator: Any, value: Any) -> bool:
    try:
        return bool(validator.is_valid(value))
    except ValueError:  # a lone surrogate, which Rust cannot hold: it then covers nothing
        return False


def _pieces(address: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield address, value
    for key, child in members(value):
        step = quote(str(key).replace("~", "~0").replace("/", "~1"), safe="~$")
        yield from _pieces(f"{address}/{step}", child)


class Part(NamedTuple):
    """A piece of a schema, and the means to follow a $ref in it."""

    schema: dict[str, Any]
    resolver: "Resolver[Any]"

    def inner(self, schema: Any) -> "Part":
        if not isinstance(schema, dict):
            return Part(_ANYTHING, self.resolver)
        if isinstance(schema.get("$id"), str):  # it changes what a relative $ref means
            return Part(schema, self.resolver.in_subresource(DRAFT202012.create_resource(schema)))
        return Part(schema, self.resolver)


class Point(NamedTuple):
    """One thing that a schema allows."""

    at: tuple[Step, ...]
    gap: str  # how it reads if no run shows it


# A slot is the schema of one place in a report; its parts are the schemas that apply there through $ref,
# allOf and branches. Points are kept by slot, so that a recursive schema has a finite number of them.
Key = tuple[int, int, str, str]


class SchemaPoints:
    def __init__(self, schema: ReportSchema) -> None:
        self._accepts = Subschemas(schema).accepts
        resolved = schema.registry.resolver().lookup(schema.base)
        contents = resolved.contents if isinstance(resolved.contents, dict) else _ANYTHING
        self._root = Part(contents, resolved.resolver)
        self.points = dict(self._list_points())
        self._shown: set[Key] = set()

    def observe(self, document: Any) -> None:
        self._visit(self._root, document)

    def gaps(self) -> list[Point]:
        return [point for key, point in self.points.items() if key not in self._shown]

    def _list_points(self) -> Iterator[tuple[Key, Point]]:
        queue: deque[tuple[Part, tuple[Step, ...]]] = deque([(self._root, ())])
        listed = {id(self._root.schema)}
        while queue:
            slot, at = queue.popleft()
            for part, branch in self._parts(slot, _EVERY_BRANCH):
                for name, gap in _allowed(part.schema, branch):
                    place = (*at, name) if name else at
                    yield (id(slot.schema), id(part.schema), name, gap), Point(place, gap)
                for child_step, child in _child_schemas(part.schema):
                    if isinstance(child, dict) and id(child) not in listed:
                        listed.add(id(child))
                        queue.append((part.inner(child), (*at, child_step)))

    def _visit(self, slot: Part, value: Any) -> None:
        for part, branch in self._parts(slot, value):
            for name, gap in _shown(part.schema, branch, value):
                self._shown.add((id(slot.schema), id(part.schema), name, gap))
            for child, item in _child_values(part.schema, value):
                self._visit(part.inner(child), item)

    def _parts(self, slot: Part, value: Any) -> Iterator[tuple[Part, str]]:
        """Each with its name if it is a branch. Given a value, only the branches that it takes."""
        stack, met = [(slot, "")], set()
        while stack:
            part, branch = stack.pop()
            if id(part.schema) in met:
                continue
            met.add(id(part.schema))
            yield part, branch
            schema = part.schema
            if isinstance(schema.get("$ref"), str):
                resolved = part.resolver.lookup(schema["$ref"])
                stack.append((Part(_ANYTHING, resolved.resolver).inner(resolved.contents), ""))
            stack += [(part.inner(child), "") for child in schema.get("allOf", ())]
            for keyword in ("anyOf", "oneOf"):
                for index, child in reversed(list(enumerate(schema.get(keyword, ())))):
                    if value is _EVERY_BRANCH or self._accepts(part.inner(child).schema, value):
                        stack.append((part.inner(child), _branch_name(child, f"{keyword}[{index}]")))
            for keyword, condition in (("else", False), ("then", True)):
                if keyword not in schema or "if" not in schema:
                    continue
                test = part.inner(schema["if"]).schema
                if value is _EVERY_BRANCH or self._accepts(test, value) == condition:
                    stack.append((part.inner(schema[keyword]), _branch_name(schema[keyword], keyword)))


def _branch_name(schema: Any, position: str) -> str:
    if not isinstance(schema, dict):
        return ""
    label = schema.get("title") or str(schema.get("$ref", "")).rpartition("/")[2] or schema.get("type")
    return f"{position} ({label})" if label else position


def _allowed(schema: dict[str, Any], branch: str) -> Iterator[tuple[str, str]]:
    """A property's name or "", and the gap."""
    if branch:
        yield "", f"never takes the branch {branch}"
    if len(schema.get("enum", ())) > 1:
        for option in schema["enum"]:
            yield "", f"never {brief(option, 200)}"
    types = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type")]
    if len(types) > 1:
        for name in types:
            yield "", f"never of type {name}"
    for name, child in schema.get("properties", {}).items():
        if child is not False and not _only_null(child):
            yield name, _UNPOPULATED
    if "array" in types or "items" in schema:
        for size in _allowed_sizes(schema):
            yield "", _SIZES[size]


def _allowed_sizes(schema: dict[str, Any]) -> range:
    """Of an array. 3 stands for any size above 2."""
    fewest = schema.get("minItems", 0)
    if "contains" in schema:
        fewest = max(fewest, schema.get("minContains", 1))
    most = schema.get("maxItems", 3)
    if schema.get("items") is False:
        most = len(schema.get("prefixItems", ()))
    return range(min(int(fewest), 3), min(int(most), 3) + 1)


def _shown(schema: dict[str, Any], branch: str, value: Any) -> Iterator[tuple[str, str]]:
    """The gaps that this value closes, as `_allowed` names them."""
    yield "", f"never takes the branch {branch}"
    for option in schema.get("enum", ()):
        if same_value(option, value):
            yield "", f"never {brief(option, 200)}"
    for name in _TYPE_NAMES[type(value)]:
        yield "", f"never of type {name}"
    if isinstance(value, dict):
        for name, child in value.items():
            if child not in (None, "", [], {}):
                yield name, _UNPOPULATED
    if isinstance(value, list):
        yield "", _SIZES[min(len(value), 3)]


def _only_null(schema: Any) -> bool:
    return isinstance(schema, dict) and (
        schema.get("type") in ("null", ["null"])
        or schema.get("const", 0) is None
        or schema.get("enum") == [None]
    )


def _positional(schema: dict[str, Any]) -> tuple[list[Any], Any]:
    """The schemas of an array's first items, and that of the rest, in either draft's spelling."""
    if isinstance(schema.get("items"), list):
        return schema["items"], schema.get("additionalItems")
    return schema.get("prefixItems", []), schema.get("items")


def _child_schemas(schema: dict[str, Any]) -> Iterator[tuple[Step, Any]]:
    first, rest = _positional(schema)
    yield from schema.get("properties", {}).items()
    yield from enumerate(first)
    for child in (rest, *schema.get("patternProperties", {}).values(), schema.get("additionalProperties")):
        yield None, child


def _child_values(schema: dict[str, Any], value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, list):
        first, rest = _positional(schema)
        yield from zip(first, value, strict=False)
        yield from ((rest, item) for item in value[len(first) :] if rest)
    elif isinstance(value, dict):
        for name, item in value.items():
            for child in _property_schemas(schema, name):
                if child:
                    yield child, item


def _property_schemas(schema: dict[str, Any], name: str) -> list[Any]:
    patterns = schema.get("patternProperties", {})
    found = [child for pattern, child in patterns.items() if _pattern_matches(pattern, name)]
    if name in schema.get("properties", ()):
        found.append(schema["properties"][name])
    return found or [schema.get("additionalProperties")]


class Coverage:
    def __init__(self, suite: Suite, minimum: float | None) -> None:
        specs = [suite.report]
        for case in suite.cases:
            specs += case.reports
        schemas = dict.fromkeys(spec.schema for spec in specs if spec and spec.schema)
        if not schemas:
            raise SuiteError(f"{suite.path}: report.schema: coverage needs a schema to measure against")
        self._points = {schema: SchemaPoints(schema) for schema in schemas}
        self._minimum = minimum

    def measure(self, replay: Replay) -> list[Check]:
        reports = 0
        for case, observations in replay:
            for step, seen in zip(case.steps, observations, strict=True):
                schema = step.report.schema if step.report and "schema" not in step.skip else None
                if schema and (report := read_report(step.report, seen).report):
                    self._points[schema].observe(report.document)
                    reports += 1
        if not reports:
            hint = "Add or select a case whose report is held to the schema."
            return [Check("coverage", "error", "no passing case has a report to measure", hint)]
        gaps = {schema.path: points.gaps() for schema, points in self._points.items()}
        total = sum(len(points.points) for points in self._points.values())
        if not total:
            return [
                Check("coverage", "error", "the schema names no property, enum, branch or array to measure")
            ]
        checks = []
        for path, found in gaps.items():
            if found:
                checks.append(Check("gaps", "warn", "\n  ".join([f"in {path.name}", *_describe_gaps(found)])))
        shown = total - sum(map(len, gaps.values()))
        percent = 1000 * shown // total / 10  # rounded down, so that 100 means no gap
        message = f"{percent:g}%: the cases show {shown:,} of the {total:,} things allowed"
        if self._minimum is not None and 100 * shown < self._minimum * total:
            hint = "Add cases that close the gaps, or narrow the schema to what the tool can print."
            return [*checks, Check("coverage", "fail", f"{message}; --min is {self._minimum:g}%", hint)]
        return [*checks, Check("coverage", "pass", message)]


def _describe_gaps(gaps: list[Point]) -> list[str]:
    """A line a path. What lies under a property that was never populated goes without saying."""
    empty = {gap.at for gap in gaps if gap.gap == _UNPOPULATED}
    by_path: dict[str, list[str]] = {}
    for gap in gaps:
        places = [gap.at[:length] for length in range(len(gap.at))]
        if gap.gap != _UNPOPULATED:
            places.append(gap.at)
        if empty.isdisjoint(places):
            by_path.setdefault(path_text(gap.at), []).append(gap.gap)
    return [f"{path}  {'; '.join(dict.fromkeys(found))}" for path, found in sorted(by_path.items())]
