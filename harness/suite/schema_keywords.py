"""The keywords of each JSON Schema draft. A validator ignores all others, which would hide a misspelling."""

from collections.abc import Iterator
from typing import Any

_ANNOTATIONS = """$schema $comment title description default examples deprecated readOnly writeOnly
    definitions $defs contentEncoding contentMediaType contentSchema
    example discriminator markdownDescription enumDescriptions deprecationMessage tsType"""
_ALWAYS = """$ref type enum format multipleOf maximum minimum exclusiveMaximum exclusiveMinimum maxLength
    minLength pattern items maxItems minItems uniqueItems maxProperties minProperties required properties
    patternProperties additionalProperties allOf anyOf oneOf not"""
_SINCE_6 = "$id const contains propertyNames"
_SINCE_7 = f"{_SINCE_6} if then else"
_SINCE_2019 = f"""{_SINCE_7} $anchor $vocabulary dependentRequired dependentSchemas maxContains minContains
    unevaluatedItems unevaluatedProperties"""
_ONLY_2019 = "additionalItems $recursiveRef $recursiveAnchor"

DEFAULT_DRAFT = "json-schema.org/draft/2020-12/schema"
KEYWORDS = {
    draft: frozenset(f"{_ANNOTATIONS} {_ALWAYS} {own}".split())
    for draft, own in {
        "json-schema.org/draft-04/schema": "id additionalItems dependencies",
        "json-schema.org/draft-06/schema": f"{_SINCE_6} additionalItems dependencies",
        "json-schema.org/draft-07/schema": f"{_SINCE_7} additionalItems dependencies",
        "json-schema.org/draft/2019-09/schema": f"{_SINCE_2019} {_ONLY_2019}",
        DEFAULT_DRAFT: f"{_SINCE_2019} prefixItems $dynamicRef $dynamicAnchor",
    }.items()
}

_HOLD_SCHEMAS_BY_NAME = {
    "properties",
    "patternProperties",
    "definitions",
    "$defs",
    "dependencies",
    "dependentSchemas",
}
_HOLD_SCHEMAS = {
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "not",
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "if", "then", "else"),
}


def draft_of(uri: str) -> str:
    return uri.removeprefix("https://").removeprefix("http://").removesuffix("#")


def ignored_keyword(schema: dict[str, Any], draft: str) -> str | None:
    """Says which keyword a validator would pass over, because of what stands beside it."""
    if "if" not in schema and (branches := schema.keys() & {"then", "else"}):
        return f"{min(branches)!r} without 'if'"
    if "$ref" in schema and "$anchor" not in KEYWORDS[draft]:  # drafts 4 to 7
        # Generators often repeat the target's type beside a $ref.
        harmless = {*_ANNOTATIONS.split(), "$ref", "$id", "id", "type"}
        if beside := (schema.keys() & KEYWORDS[draft]) - harmless:
            return f"{min(beside)!r} beside '$ref' in {draft}"
    return None


def subschemas(schema: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The schemas directly inside one, each with its relative pointer."""
    for keyword, value in schema.items():
        children: list[tuple[str, Any]] = []
        if keyword in _HOLD_SCHEMAS_BY_NAME and isinstance(value, dict):
            children = [(f"{keyword}/{name}", child) for name, child in value.items()]
        elif keyword in _HOLD_SCHEMAS and isinstance(value, list):
            children = [(f"{keyword}/{index}", child) for index, child in enumerate(value)]
        elif keyword in _HOLD_SCHEMAS:
            children = [(keyword, value)]
        yield from ((pointer, child) for pointer, child in children if isinstance(child, dict))
