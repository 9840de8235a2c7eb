"""Finds a query that can never match by its report's schema, on which `count = 0` would check nothing."""

from collections.abc import Iterator
from typing import Any

from harness.query import Query, same_value
from harness.suite.schema import ReportSchema
from harness.text import brief

_ALIKE = 0.8  # of two names, for one to be the other misspelt
_OPAQUE = {
    "$dynamicRef",
    "$recursiveRef",
    "patternProperties",
    "prefixItems",
    "dependentSchemas",
    "dependencies",
}

Place = list[tuple[Any, Any]]  # schemas of which a value meets one at least, each with its resolver


class _Dead(Exception):
    """Its text says why nothing can match."""


class _Unknown(Exception):
    """The schema does not say."""


def why_dead(wanted: Query, schema: ReportSchema) -> str | None:
    resolved = schema.registry.resolver().lookup(schema.base)
    try:
        _follow(wanted.parsed(), [(resolved.contents, resolved.resolver)])
    except _Dead as reason:
        return str(reason)
    except _Unknown:
        pass
    return None


def _follow(path: Any, place: Place) -> Place:
    from jsonpath.segments import JSONPathRecursiveDescentSegment
    from jsonpath.selectors import Filter, NameSelector

    for segment in path.segments:
        if isinstance(segment, JSONPathRecursiveDescentSegment):
            place = _with_descendants(place)
        found: Place = []
        for selector in segment.selectors:
            children = _children(place, selector.name if isinstance(selector, NameSelector) else None)
            if isinstance(selector, Filter):
                _test(selector.expression.expression, children)
            found += children
        place = found
    return place


def _test(expression: Any, place: Place) -> None:
    """Raises _Dead if a part of the filter that must hold, or may, cannot."""
    from jsonpath.filter import InfixExpression, RelativeFilterQuery

    if isinstance(expression, RelativeFilterQuery):
        _follow(expression.path, place)
    elif isinstance(expression, InfixExpression):
        sides = expression.left, expression.right
        for side, other in (sides, sides[::-1]):
            if (
                expression.operator == "=="
                and isinstance(side, RelativeFilterQuery)
                and hasattr(other, "value")
            ):
                _require_value(_follow(side.path, place), other.value)
            elif expression.operator != "!=":
                _test(side, place)


def _require_value(place: Place, value: Any) -> None:
    allowed = []
    for schema, _ in _branches(place):
        if "enum" not in schema and "const" not in schema:
            return
        allowed += schema.get("enum", [schema.get("const")])
    if not any(same_value(value, one) for one in allowed):
        raise _Dead(f"it allows only {brief(allowed)} where the query asks for {brief(value)}")


def _branches(place: Place) -> Iterator[tuple[dict[str, Any], Any]]:
    """Each schema that says something of a value there. Taking all as choices errs on the safe side."""
    pending, met = list(place), set()
    for schema, resolver in pending:
        if schema is False or id(schema) in met:
            continue
        met.add(id(schema))
        if not isinstance(schema, dict) or _OPAQUE & schema.keys():
            raise _Unknown
        inner = [one for key in ("allOf", "anyOf", "oneOf") for one in schema.get(key, ())]
        inner += [schema[key] for key in ("then", "else") if key in schema]
        pending += [(one, resolver) for one in inner]
        if "$ref" in schema:
            try:
                resolved = resolver.lookup(schema["$ref"])
            except Exception as error:  # it is relative to an inner $id
                raise _Unknown from error
            pending.append((resolved.contents, resolved.resolver))
        if schema.keys() & {"properties", "items", "enum", "const"} or not (inner or "$ref" in schema):
            yield schema, resolver


def _children(place: Place, name: str | None) -> Place:
    """The schemas of the member of that name, or of all members and items."""
    from difflib import get_close_matches

    children: Place = []
    known: set[str] = set()
    is_open = False
    for schema, resolver in _branches(place):
        types = schema.get("type", ["object", "array"])
        others = schema.get("additionalProperties", schema.get("unevaluatedProperties"))
        if "object" in types:
            fields = schema.get("properties", {})
            known.update(fields)
            children += [(child, resolver) for key, child in fields.items() if name in (None, key)]
            if name not in fields and others is not False:
                children += [(others, resolver)] if others else []
                is_open |= not others
        if "array" in types and name is None and ("type" in schema or "properties" not in schema):
            children.append((schema.get("items", True), resolver))
    if children and not (is_open and name is None):
        return children
    if name and (close := get_close_matches(name, known, 1, _ALIKE)):
        raise _Dead(f"it has no {name!r} there, but {close[0]!r}")
    if is_open:
        raise _Unknown
    raise _Dead(f"it allows no {name!r} there" if name else "it allows no list or object there")


def _with_descendants(place: Place) -> Place:
    found, met = list(place), set()
    for one in found:
        if id(one[0]) not in met:
            met.add(id(one[0]))
            for schema, resolver in _branches([one]):
                inner = [
                    *schema.get("properties", {}).values(),
                    schema.get("items"),
                    schema.get("additionalProperties"),
                ]
                found += [(child, resolver) for child in inner if isinstance(child, dict)]
    return found
