"""Plain values as TOML, written by tomlkit. Whatever a string holds, it stays one string."""

import re
from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.items import Item, SingleKey

from harness.errors import SuiteError
from harness.text import clip

LINE_WIDTH = 100


def item(value: Any, *, fold: bool = True) -> Item:
    """A table is inline. With `fold`, a long list has a line for each item."""
    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        for key, child in value.items():
            table.append(key, item(child, fold=False))
        return tomlkit.value(f"{{ {table.as_string()[1:-1]} }}") if value else table
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(item(child, fold=False) for child in value)
        return array.multiline(fold and len(array.as_string()) > LINE_WIDTH)
    single: Item = tomlkit.item(value)
    return single


def value_text(value: Any) -> str:
    return text_of(item(value, fold=False))


def folded_text(value: Any) -> str:
    return text_of(item(value))


def key_of(name: str) -> SingleKey:
    return SingleKey(name, original=text_of(SingleKey(name)))


def document_text(table: Mapping[str, Any], prefix: str = "") -> str:
    """Lists of tables become [[key]] sections, at any depth. TOML has no null, so a None is left out."""
    lines, sections = [], []
    for name, value in table.items():
        key = key_of(name).as_string()
        if _is_list_of_tables(value):
            sections += [f"[[{prefix}{key}]]\n{document_text(row, f'{prefix}{key}.')}" for row in value]
        elif name == "files" and isinstance(value, Mapping):
            if value:  # it may be long, and an inline table has one line
                sections.insert(0, f"[{prefix}files]\n{document_text(value)}")
        elif value is not None:
            lines.append(f"{key} = {folded_text(value)}\n")
    return "\n".join(filter(None, ["".join(lines), *sections]))


def text_of(part: Item | SingleKey | tomlkit.TOMLDocument) -> str:
    text = part.as_string()
    for line in text.split("\n"):
        if not is_writable(line):
            raise SuiteError(f"{clip(line)!a} is not Unicode text, so TOML cannot hold it", "Rename it.")
    # tomlkit writes ESC as \e, which TOML 1.0 lacks.
    return re.sub(r"\\.", lambda escape: r"\u001b" if escape[0] == r"\e" else escape[0], text)


def is_writable(text: str) -> bool:
    return text.isascii() or not re.search("[\ud800-\udfff]", text)


def _is_list_of_tables(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(isinstance(row, Mapping) for row in value)
