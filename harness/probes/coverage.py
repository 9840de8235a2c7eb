"""`coverage`: what the schemas allow and no case has shown. Each gap is an untested serialiser path."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple
from urllib.parse import quote

import jsonschema_rs

from harness.errors import SuiteError
from harness.judge.outcome import Observation, read_report
from harness.query import Step, members, path_text, same_value
from harness.record.infer.shape import JSON_TYPES
from harness.result import Check
from harness.suite.case import Case
from harness.suite.load import Suite
from harness.suite.schema import ReportSchema
from harness.text import brief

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


class Allowed(NamedTuple):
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
        self._unshown: dict[tuple[int, int], list[Allowed]] = {}
        slots: list[tuple[Any, tuple[Step, ...]]] = [(schema.root, ())]
        listed = {id(schema.root)}
        for slot, at in slots:
            for part, branch in self._parts(slot, _EVERY_BRANCH):
                self._unshown[id(slot), id(part)] = list(_points_of(part, branch, at))
                for step, child in _child_schemas(part):
                    if id(child) not in listed:
                        listed.add(id(child))
                        slots.append((child, (*at, step)))
        self.total = len(self.gaps())

    def gaps(self) -> list[Allowed]:
        return [point for points in self._unshown.values() for point in points]

    def observe(self, value: Any, slot: Any) -> None:
        for part, _ in self._parts(slot, value):
            if points := self._unshown.get((id(slot), id(part))):
                points[:] = [point for point in points if not point.is_shown_by(value)]
            for key, item in members(value):
                for child in filter(None, self._schemas_at(part, key)):
                    self.observe(item, child)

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

    def _parts(self, slot: Any, value: Any) -> Iterator[tuple[dict[str, Any], str]]:
        """Each with its name if it is a branch. Given a value, only the branches that it takes."""
        parts, met = [(slot, "")], set()
        for part, branch in parts:
            if not isinstance(part, dict) or id(part) in met:
                continue
            met.add(id(part))
            yield part, branch
            if "$ref" in part:
                parts.append((self._schema.referenced_by(part), ""))
            parts += [(child, "") for child in part.get("allOf", ())]
            for keyword in ("anyOf", "oneOf"):
                for index, child in enumerate(part.get(keyword, ())):
                    if value is _EVERY_BRANCH or self._accepts(child, value):
                        parts.append((child, f"{keyword}[{index}]"))
            for keyword in sorted(part.keys() & {"then", "else"}):  # with no `if`, the schema does not load
                if value is _EVERY_BRANCH or self._accepts(part["if"], value) == (keyword == "then"):
                    parts.append((part[keyword], keyword))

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


def _points_of(schema: dict[str, Any], branch: str, at: tuple[Step, ...]) -> Iterator[Allowed]:
    if branch:
        label = schema.get("title") or schema.get("$ref", "").rpartition("/")[2] or schema.get("type")
        branch += f" ({label})" if label else ""
        yield Allowed(at, f"never takes the branch {branch}", lambda value: True)
    if len(schema.get("enum", ())) > 1:
        for option in schema["enum"]:
            yield Allowed(at, f"never {brief(option, 200)}", partial(same_value, option))
    types = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type")]
    if len(types) > 1:
        for name in types:
            yield Allowed(at, f"never of type {name}", partial(_has_type, name))
    for name, child in schema.get("properties", {}).items():
        if _may_be_populated(child):
            yield Allowed((*at, name), _UNPOPULATED, partial(_populates, name))
    if "array" in types or "items" in schema:
        for size in _allowed_sizes(schema):
            yield Allowed(at, _SIZES[size], partial(_has_size, size))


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


def _may_be_populated(schema: Any) -> bool:
    if isinstance(schema, bool):
        return schema
    allowed = [schema["const"]] if "const" in schema else schema.get("enum")
    return allowed != [None] and schema.get("type") not in ("null", ["null"])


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
    def __init__(self, suite: Suite, minimum: float) -> None:
        schemas = dict.fromkeys(spec.schema for spec in suite.reports if spec.schema)
        if not schemas:
            raise SuiteError(f"{suite.path}: report.schema: coverage needs a schema to measure against")
        self._points = {schema: SchemaPoints(schema) for schema in schemas}
        self._minimum = minimum

    def measure(self, green: Sequence[tuple[Case, Sequence[Observation]]]) -> list[Check]:
        reports = 0
        for case, observations in green:
            for step, seen in zip(case.steps, observations, strict=True):
                schema = step.report.schema if step.report and "schema" not in step.skip else None
                if schema and (report := read_report(step.report, seen).report):
                    self._points[schema].observe(report.document, schema.root)
                    reports += 1
        shown = total = sum(points.total for points in self._points.values())
        if not (reports and total):
            message = "no passing case has a report whose schema names a property, enum, branch or array"
            return [Check("coverage", "error", message, "Add or select such a case.")]
        checks = []
        for schema, points in self._points.items():
            if gaps := points.gaps():
                shown -= len(gaps)
                lines = [f"in {schema.path.name}", *_describe_gaps(gaps)]
                checks.append(Check("gaps", "warn", "\n  ".join(lines)))
        percent = 1000 * shown // total / 10  # rounded down, so that 100 means no gap
        message = f"{percent:g}%: the cases show {shown:,} of the {total:,} things allowed"
        if 100 * shown < self._minimum * total:
            hint = "Add cases that close the gaps, or narrow the schema to what the tool can print."
            return [*checks, Check("coverage", "fail", f"{message}; --min is {self._minimum:g}%", hint)]
        return [*checks, Check("coverage", "pass", message)]


def _describe_gaps(gaps: list[Allowed]) -> list[str]:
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
