"""Plain values as TOML 1.0. Whatever a string holds, it stays one string."""

import json
import re
from collections.abc import Mapping
from typing import Any

import tomlkit

from harness.errors import SuiteError
from harness.text import clip

_LINE_WIDTH = 100


def value_text(value: Any) -> str:
    """On one line."""
    if isinstance(value, Mapping):
        pairs = [f"{key_text(key)} = {value_text(child)}" for key, child in value.items()]
        return f"{{ {', '.join(pairs)} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(value_text, value))}]"
    if not isinstance(value, str):
        return str(tomlkit.item(value).as_string())
    if not is_writable(value):
        raise SuiteError(f"{clip(value)!a} is not Unicode text, so TOML cannot hold it", "Rename it.")
    # tomlkit would write ESC as \e, which TOML 1.0 lacks.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def folded_text(value: Any) -> str:
    """A long list has a line for each item."""
    text = value_text(value)
    if isinstance(value, list | tuple) and len(text) > _LINE_WIDTH:
        return "[\n" + "".join(f"    {value_text(child)},\n" for child in value) + "]"
    return text


def key_text(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else value_text(name)


def document_text(table: Mapping[str, Any], prefix: str = "") -> str:
    """Lists of tables become [[key]] sections, at any depth. TOML has no null, so a None is left out."""
    lines, sections = [], []
    for name, value in table.items():
        key = key_text(name)
        if isinstance(value, list | tuple) and value and all(isinstance(row, Mapping) for row in value):
            sections += [f"[[{prefix}{key}]]\n{document_text(row, f'{prefix}{key}.')}" for row in value]
        elif name == "files" and isinstance(value, Mapping) and value:  # too long for an inline table
            sections.insert(0, f"[{prefix}files]\n{document_text(value)}")
        elif value is not None:
            lines.append(f"{key} = {folded_text(value)}\n")
    return "\n".join(filter(None, ["".join(lines), *sections]))


def is_writable(text: str) -> bool:
    return text.isascii() or not re.search("[\ud800-\udfff]", text)
