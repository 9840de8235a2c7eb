"""A JSON Schema from sample reports: what they always had must be there, and what they always filled, filled.

A sample shows few kinds of finding, and another kind may rightly lack a field. So a field is marked
`x-sampled`, which lets a run on other input pass without it, unless no report can do without it.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from harness.authoring.infer.shape import ITEM, MEMBER, Route, Shape

_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
_VARIANT_NAME = r"(?:[A-Z][a-z]+)+"
_NOTE = (
    "Inferred by native-smoke init. Each field that the samples always had is required, and must be filled "
    "if it always was. A field marked x-sampled may be absent, null or empty on other input: "
    "in variants, explore, check-report, and a case with sampled = false under [report]."
)


def infer_schema(
    shape: Shape, findings: Route | None, essential: Collection[Route], may_require: Collection[str] | None
) -> dict[str, Any]:
    """`essential` fields hold on any input. `may_require` is for a standard that makes the rest optional."""
    steps: dict[Route, list[str | int]] = defaultdict(list)
    for route in filter(None, shape):
        steps[route[:-1]].append(route[-1])

    def describe(route: Route) -> dict[str, Any]:
        values = shape[route]
        schema = _type_of(route, values)
        is_field = bool(route) and isinstance(route[-1], str)
        is_in_finding = findings is not None and route[: len(findings)] == findings
        if is_field and all(value != "" for value in values) and str in map(type, values):
            schema["minLength"] = 1
        if is_field and is_in_finding and [] not in values and list in map(type, values):
            schema["minItems"] = 1
        if is_field and route not in essential:
            schema["x-sampled"] = True

        names = [step for step in steps[route] if isinstance(step, str)]
        objects = [value for value in values if type(value) is dict]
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


def _type_of(route: Route, values: list[Any]) -> dict[str, Any]:
    types = {_TYPES[type(value)] for value in values if value is not None}
    if not types:  # a null says nothing of what the field holds at other times
        return {}
    if route and any(_is_variant(value) for value in values):
        types |= {"string", "object"}
    names = sorted(types)
    if None in values:
        names.append("null")
    return {"type": names[0] if len(names) == 1 else names}


def _is_variant(value: Any) -> bool:
    """`"Plain"` or `{"Range": ...}`: one choice of an enum, whose others have other names and forms."""
    name = next(iter(value)) if type(value) is dict and len(value) == 1 else value
    return type(name) is str and bool(re.fullmatch(_VARIANT_NAME, name))
