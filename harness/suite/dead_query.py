"""Finds a query that can never match by its report's schema, on which `count = 0` would check nothing."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from jsonpath.filter import InfixExpression, RelativeFilterQuery
from jsonpath.segments import JSONPathRecursiveDescentSegment
from jsonpath.selectors import Filter, NameSelector

from harness.query import compile_query, same_value
from harness.suite.schema import ReportSchema
from harness.text import brief

_ALIKE = 0.8  # of two names, for one to be the other misspelt
_OPAQUE = (
    "$dynamicRef",
    "$recursiveRef",
    "patternProperties",
    "prefixItems",
    "dependentSchemas",
    "dependencies",
)

Choices = list[Any]  # schemas of which a value meets one at least


class _Stop(Exception):
    """Its text says why nothing can match. It has none where the schema does not say."""


def refuse_dead_query(text: str, schema: ReportSchema) -> None:
    try:
        _follow(schema, compile_query(text), [schema.root])
    except _Stop as stop:
        if why := str(stop):
            problem = f"by {schema.path.name}, this can never match: {why}"
            raise ValueError(f"{problem}. So count = 0 would check nothing") from None


def _follow(schema: ReportSchema, path: Any, choices: Choices) -> Choices:
    for segment in path.segments:
        parts = list(_parts(schema, choices, descend=isinstance(segment, JSONPathRecursiveDescentSegment)))
        choices = []
        for selector in segment.selectors:
            children = _children(parts, selector.name if isinstance(selector, NameSelector) else None)
            if isinstance(selector, Filter):
                _test(schema, selector.expression.expression, children)
            choices += children
    return choices


def _test(schema: ReportSchema, expression: Any, choices: Choices) -> None:
    """Stops if a part of the filter that must hold, or may, cannot."""
    if isinstance(expression, RelativeFilterQuery):
        _follow(schema, expression.path, choices)
    elif isinstance(expression, InfixExpression) and expression.operator != "!=":
        sides: tuple[Any, Any] = expression.left, expression.right
        for side, other in (sides, sides[::-1]):
            is_equation = expression.operator == "==" and isinstance(side, RelativeFilterQuery)
            if is_equation and hasattr(other, "value"):
                _require_value(schema, _follow(schema, side.path, choices), other.value)
            else:
                _test(schema, side, choices)


def _require_value(schema: ReportSchema, choices: Choices, value: Any) -> None:
    allowed = []
    for part in _parts(schema, choices):
        if "enum" not in part and "const" not in part:
            return
        allowed += part.get("enum", [part.get("const")])
    if not any(same_value(value, one) for one in allowed):
        raise _Stop(f"it allows only {brief(allowed)} where the query asks for {brief(value)}")


def _parts(schema: ReportSchema, choices: Choices, descend: bool = False) -> Iterator[dict[str, Any]]:
    """Each that says something of a value there, or below. Taking all as choices errs on the safe side."""
    pending, met = list(choices), set()
    for part in pending:
        if part is False or id(part) in met:
            continue
        met.add(id(part))
        if not isinstance(part, dict) or part.keys() & _OPAQUE:
            raise _Stop
        branches = [*part.get("allOf", ()), *part.get("anyOf", ()), *part.get("oneOf", ())]
        branches += [part[key] for key in ("then", "else") if key in part]
        if "$ref" in part:
            branches.append(schema.referenced_by(part))
        pending += branches
        if descend:
            below = [*part.get("properties", {}).values(), *map(part.get, ("items", "additionalProperties"))]
            pending += [child for child in below if isinstance(child, dict)]
        if part.keys() & {"properties", "items", "enum", "const"} or not branches:
            yield part


def _children(parts: list[dict[str, Any]], name: str | None) -> Choices:
    """The schemas of the member of that name, or of all members and items."""
    children: Choices = []
    known: set[str] = set()
    is_open = False
    for part in parts:
        types = part.get("type", ["object", "array"])
        others = part.get("additionalProperties", part.get("unevaluatedProperties"))
        if "object" in types:
            fields = part.get("properties", {})
            known.update(fields)
            children += [child for key, child in fields.items() if name in (None, key)]
            if name not in fields and others is not False:
                children += [others] if others else []
                is_open |= not others
        if "array" in types and name is None and ("type" in part or "properties" not in part):
            children.append(part.get("items", True))
    if children and not (is_open and name is None):
        return children
    if name and (close := get_close_matches(name, known, 1, _ALIKE)):
        raise _Stop(f"it has no {name!r} there, but {close[0]!r}")
    if is_open:
        raise _Stop
    raise _Stop(f"it allows no {name!r} there" if name else "it allows no list or object there")
