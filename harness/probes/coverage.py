"""`coverage`: what the schemas allow and no case has shown. Each gap is an untested serialiser path."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

import jsonschema_rs
from referencing.jsonschema import DRAFT202012

from harness.errors import SuiteError
from harness.judge.step_run import read_report
from harness.probes.replay import Replay
from harness.query import Step, members, path_text, same_value
from harness.record.infer.shape import JSON_TYPES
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


def _addresses(address: str, value: Any) -> Iterator[tuple[int, str]]:
    """The $ref for each object in a document, by the object's identity."""
    if isinstance(value, dict):
        yield id(value), address
    for key, child in members(value):
        step = quote(str(key).replace("~", "~0").replace("/", "~1"), safe="~$")
        yield from _addresses(f"{address}/{step}", child)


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
    is_shown_by: Callable[[Any], bool]


class SchemaPoints:
    """A slot is the schema of one place in a report, and its parts are the schemas that apply there.

    Points are kept by slot and part, so that a recursive schema has a finite number of them.
    """

    def __init__(self, schema: ReportSchema) -> None:
        self._schema = schema
        self._validator = cache(self._compile)
        self._addresses: dict[int, str] = {}
        # A document is known by its file and by its $id. The $id comes last and wins, as it does for $ref.
        for uri in sorted(schema.registry, key=lambda uri: not uri.startswith("file:")):
            self._addresses.update(_addresses(f"{uri}#", schema.registry.contents(uri)))
        resolved = schema.registry.resolver().lookup(schema.base)
        contents = resolved.contents if isinstance(resolved.contents, dict) else _ANYTHING
        self._root = Part(contents, resolved.resolver)
        self._unshown = self._list_points()
        self.total = len(self.gaps())

    def gaps(self) -> list[Point]:
        return [point for points in self._unshown.values() for point in points]

    def observe(self, value: Any, slot: Part | None = None) -> None:
        slot = slot or self._root
        for part, _ in self._parts(slot, value):
            if points := self._unshown.get((id(slot.schema), id(part.schema))):
                points[:] = [point for point in points if not point.is_shown_by(value)]
            for key, item in members(value):
                for child in filter(None, self._schemas_at(part.schema, key)):
                    self.observe(item, part.inner(child))

    def _list_points(self) -> dict[tuple[int, int], list[Point]]:
        points = {}
        slots: list[tuple[Part, tuple[Step, ...]]] = [(self._root, ())]
        listed = {id(self._root.schema)}
        for slot, at in slots:
            for part, branch in self._parts(slot, _EVERY_BRANCH):
                points[id(slot.schema), id(part.schema)] = list(_points_of(part.schema, branch, at))
                for step, child in _child_schemas(part.schema):
                    if isinstance(child, dict) and id(child) not in listed:
                        listed.add(id(child))
                        slots.append((part.inner(child), (*at, step)))
        return points

    def _schemas_at(self, schema: dict[str, Any], key: str | int) -> list[Any]:
        """Those of one item or property."""
        if isinstance(key, int):
            first, rest = _positional(schema)
            return first[key : key + 1] or [rest]
        patterns = schema.get("patternProperties", {})
        found = [child for pattern, child in patterns.items() if self._is_valid("pattern", pattern, key)]
        if key in schema.get("properties", ()):
            found.append(schema["properties"][key])
        return found or [schema.get("additionalProperties")]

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
                    if value is _EVERY_BRANCH or self._accepts(child, value):
                        stack.append((part.inner(child), _branch_name(child, f"{keyword}[{index}]")))
            for keyword in ("else", "then"):
                if keyword not in schema:  # a schema with one of them and no `if` does not load
                    continue
                if value is _EVERY_BRANCH or self._accepts(schema["if"], value) == (keyword == "then"):
                    stack.append((part.inner(schema[keyword]), _branch_name(schema[keyword], keyword)))

    def _accepts(self, piece: Any, value: Any) -> bool:
        return piece if isinstance(piece, bool) else self._is_valid("$ref", self._addresses[id(piece)], value)

    def _is_valid(self, keyword: str, argument: str, value: Any) -> bool:
        validator = self._validator(keyword, argument)
        try:
            return bool(validator.is_valid(value))
        except ValueError:  # a lone surrogate, which Rust cannot hold: it then covers nothing
            return False

    def _compile(self, keyword: str, argument: str) -> Any:
        root = self._schema.root
        draft = {"$schema": root["$schema"]} if "$schema" in root else {}
        return jsonschema_rs.validator_for(
            draft | {keyword: argument}, retriever=self._schema.registry.contents, validate_formats=True
        )


def _branch_name(schema: Any, position: str) -> str:
    if not isinstance(schema, dict):
        return ""
    label = schema.get("title") or str(schema.get("$ref", "")).rpartition("/")[2] or schema.get("type")
    return f"{position} ({label})" if label else position


def _points_of(schema: dict[str, Any], branch: str, at: tuple[Step, ...]) -> Iterator[Point]:
    if branch:
        yield Point(at, f"never takes the branch {branch}", lambda value: True)
    if len(schema.get("enum", ())) > 1:
        for option in schema["enum"]:
            yield Point(at, f"never {brief(option, 200)}", partial(same_value, option))
    types = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type")]
    if len(types) > 1:
        for name in types:
            yield Point(at, f"never of type {name}", partial(_has_type, name))
    for name, child in schema.get("properties", {}).items():
        if child is not False and not _only_null(child):
            yield Point((*at, name), _UNPOPULATED, partial(_populates, name))
    if "array" in types or "items" in schema:
        for size in _allowed_sizes(schema):
            yield Point(at, _SIZES[size], partial(_has_size, size))


def _has_type(name: Any, value: Any) -> bool:
    return name == JSON_TYPES[type(value)] or (name == "integer" and type(value) is int)


def _populates(name: str, value: Any) -> bool:
    return isinstance(value, dict) and value.get(name) not in (None, "", [], {})


def _has_size(size: int, value: Any) -> bool:
    return isinstance(value, list) and min(len(value), 3) == size


def _allowed_sizes(schema: dict[str, Any]) -> range:
    """Of an array. 3 stands for any size above 2."""
    fewest = schema.get("minItems", 0)
    if "contains" in schema:
        fewest = max(fewest, schema.get("minContains", 1))
    most = schema.get("maxItems", 3)
    if schema.get("items") is False:
        most = len(schema.get("prefixItems", ()))
    return range(min(int(fewest), 3), min(int(most), 3) + 1)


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
        total = sum(points.total for points in self._points.values())
        if not total:
            message = "the schema names no property, enum, branch or array to measure"
            return [Check("coverage", "error", message)]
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
