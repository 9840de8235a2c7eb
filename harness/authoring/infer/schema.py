"""A JSON Schema from sample reports: strict on which fields there are, lenient on what they hold."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from harness.authoring.infer.shape import ITEM, MEMBER, Route, Shape

_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
_VARIANT_NAME = r"(?:[A-Z][a-z]+)+"
_NOTE = (
    "Inferred by native-smoke init. It requires each field that the samples always had: "
    "take one out of required if a healthy report may lack it."
)


def infer_schema(shape: Shape, may_require: Collection[str] | None = None) -> dict[str, Any]:
    """`may_require` limits the required fields, for a format whose standard makes the rest optional."""
    steps: dict[Route, list[str | int]] = defaultdict(list)
    for route in filter(None, shape):
        steps[route[:-1]].append(route[-1])

    def describe(route: Route) -> dict[str, Any]:
        schema: dict[str, Any] = {}
        if types := _types(route, shape[route]):
            schema["type"] = types[0] if len(types) == 1 else types
        names = [step for step in steps[route] if isinstance(step, str)]
        objects = [value for value in shape[route] if type(value) is dict]
        always = [name for name in names if len(shape[(*route, name)]) == len(objects)]
        required = [name for name in always if may_require is None or name in may_require]
        if required and not (route and all(map(_is_variant, objects))):
            schema["required"] = required
        if names:
            schema["properties"] = {name: describe((*route, name)) for name in names}
        for step, keyword in ((ITEM, "items"), (MEMBER, "additionalProperties")):
            if shape.get((*route, step)):
                schema[keyword] = describe((*route, step))
        return schema

    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "description": _NOTE, **describe(())}


def _types(route: Route, values: list[Any]) -> list[str]:
    types = {_TYPES[type(value)] for value in values if value is not None}
    if not types:  # a null says nothing of what the field holds at other times
        return []
    if route and any(map(_is_variant, values)):
        types |= {"string", "object"}
    may_be_null = None in values or (route and route[-1] != ITEM)
    return [*sorted(types), *["null"] * bool(may_be_null)]


def _is_variant(value: Any) -> bool:
    """`"Plain"` or `{"Range": ...}`: one choice of an enum, whose others have other names and forms."""
    name = next(iter(value)) if type(value) is dict and len(value) == 1 else value
    return type(name) is str and bool(re.fullmatch(_VARIANT_NAME, name))
