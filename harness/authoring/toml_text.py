"""Plain values as TOML text. Whatever a string holds, it stays one string."""

import re
from collections.abc import Mapping
from typing import Any

import tomlkit

from harness.errors import SuiteError

LINE_WIDTH = 100


def value_text(value: Any) -> str:
    """The value on one line."""
    if isinstance(value, str):
        return _string(value)
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{_key(key)} = {value_text(item)}" for key, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(value_text, value))}]"
    return str(tomlkit.item(value).as_string())


def folded_text(value: Any) -> str:
    """The same, but a long list has a line for each item."""
    text = value_text(value)
    if len(text) <= LINE_WIDTH or not isinstance(value, list | tuple):
        return text
    return "[\n" + "".join(f"  {value_text(item)},\n" for item in value) + "]"


def pair_text(key: str, value: Any) -> str:
    return f"{_key(key)} = {folded_text(value)}\n"


def document_text(table: Mapping[str, Any]) -> str:
    """Lists of tables become [[key]] sections. TOML has no null, so a None is left out."""
    sections = {key: value for key, value in table.items() if _is_list_of_tables(value)}
    blocks = [_pairs({key: value for key, value in table.items() if key not in sections})]
    blocks += [f"[[{_key(key)}]]\n{_pairs(row)}" for key, rows in sections.items() for row in rows]
    return "\n".join(filter(None, blocks))


def is_writable(text: str) -> bool:
    return text.isascii() or not re.search("[\ud800-\udfff]", text)


def _pairs(table: Mapping[str, Any]) -> str:
    return "".join(pair_text(key, value) for key, value in table.items() if value is not None)


def _is_list_of_tables(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(isinstance(row, Mapping) for row in value)


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _string(key)


def _string(text: str) -> str:
    if not is_writable(text):
        raise SuiteError(f"{text!a} is not Unicode text, so TOML cannot hold it", "Rename it.")
    # tomlkit writes ESC as \e, which TOML 1.0 lacks.
    quoted = tomlkit.string(text).as_string()
    return re.sub(r"\\.", lambda escape: r"\u001b" if escape[0] == r"\e" else escape[0], quoted)
