"""Severities that a finding could wrongly have. An invalid one would be caught without any case's help."""

import json
import re
from collections.abc import Iterator
from typing import Any

from harness.query import members
from harness.suite.report import ReportSpec


def other_severities(spec: ReportSpec, severity: Any) -> list[Any]:
    """Likeliest first. The schema may still refuse some of them."""
    if spec.severities:
        numeric = type(severity) is int
        options = [
            int(name) if numeric and re.fullmatch("-?[0-9]+", name) else name for name in spec.severities
        ]
    else:
        texts = spec.schema.texts if spec.schema else []
        named = (value for text in texts for value in _named_values(json.loads(text)))
        options = [*(value for value in named if type(value) is type(severity)), *_neighbours(severity)]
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
