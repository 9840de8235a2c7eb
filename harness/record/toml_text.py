"""Plain values as TOML, written by tomlkit. Whatever a string holds, it stays one string."""

import re
from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.items import Item, Table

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


def document_text(table: Mapping[str, Any]) -> str:
    """Lists of tables become [[key]] sections, at any depth. TOML has no null, so a None is left out."""
    document = tomlkit.document()
    _fill(document, table)
    return text_of(document).lstrip("\n")


def text_of(part: Item | tomlkit.TOMLDocument) -> str:
    text = part.as_string()
    for line in text.split("\n"):
        if not is_writable(line):
            raise SuiteError(f"{clip(line)!a} is not Unicode text, so TOML cannot hold it", "Rename it.")
    # tomlkit writes ESC as \e, which TOML 1.0 lacks.
    return re.sub(r"\\.", lambda escape: r"\u001b" if escape[0] == r"\e" else escape[0], text)


def is_writable(text: str) -> bool:
    return text.isascii() or not re.search("[\ud800-\udfff]", text)


def _fill(section: Table | tomlkit.TOMLDocument, table: Mapping[str, Any]) -> None:
    nested = [key for key, value in table.items() if _is_list_of_tables(value)]
    for key, value in table.items():
        if value is not None and key not in (*nested, "files"):
            section.append(key, item(value))
    if table.get("files"):  # it may be long, and an inline table has one line
        section["files"] = table["files"]
    for key in nested:
        rows = []
        for row in table[key]:
            rows.append(tomlkit.table())
            _fill(rows[-1], row)
            rows[-1].trivia.indent = "\n"
        section.append(key, tomlkit.items.AoT(rows, parsed=True))


def _is_list_of_tables(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(isinstance(row, Mapping) for row in value)
