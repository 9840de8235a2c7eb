"""Whether a value fits a piece of a schema, asked of jsonschema-rs: Python reads fewer patterns."""

from collections.abc import Iterator
from functools import cache
from typing import Any
from urllib.parse import quote

import jsonschema_rs

from harness.query import members
from harness.suite.schema import ReportSchema


class Subschemas:
    def __init__(self, schema: ReportSchema) -> None:
        self._schema = schema
        # A document is known by its file and by its $id. The $id comes last and wins, as it does for $ref.
        uris = sorted(schema.registry, key=lambda uri: not uri.startswith("file:"))
        self._addresses = {
            id(piece): address
            for uri in uris
            for address, piece in _pieces(f"{uri}#", schema.registry.contents(uri))
        }
        self._validator = cache(self._compile)

    def accepts(self, piece: dict[str, Any], value: Any) -> bool:
        return not piece or _is_valid(self._validator(self._addresses[id(piece)]), value)

    def _compile(self, address: str) -> Any:
        root = self._schema.root
        draft = {"$schema": root["$schema"]} if "$schema" in root else {}
        return jsonschema_rs.validator_for(
            draft | {"$ref": address}, retriever=self._schema.registry.contents, validate_formats=True
        )


def pattern_matches(pattern: str, text: str) -> bool:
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
