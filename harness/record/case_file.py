"""Writes a new case folder, and plain values as TOML 1.0. Whatever a string holds, it stays one string."""

import codecs
import json
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from harness.errors import SuiteError
from harness.text import clip, saved_text
from harness.tree import Entry, Tree, as_stored, write_tree

Keys = dict[str, Any]  # of a TOML table
_LINE_WIDTH = 100
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def write_case(
    folder: Path, table: Mapping[str, Any], files: Tree, *, heading: str = "", beside: Tree | None = None
) -> None:
    """Write case.toml and repo/. `heading` opens case.toml; `beside` holds further files."""
    refuse_to_overwrite(folder)
    content = {**(beside or {}), "case.toml": Entry((heading + document_text(table)).encode())}
    content |= {f"repo/{path}": entry for path, entry in as_stored(files).items()}
    folder.parent.mkdir(parents=True, exist_ok=True)
    # One level down, so that a suite loaded meanwhile does not take it for a case.
    with tempfile.TemporaryDirectory(prefix=".new-case-", dir=folder.parent) as holder:
        write_tree(content, Path(holder, "case"))
        Path(holder, "case").rename(folder)


def refuse_to_overwrite(path: Path) -> None:
    if os.path.lexists(path):
        raise SuiteError(f"{path} exists already, and nothing is overwritten", "Move it away first.")


def saved_like(old: bytes, text: str) -> bytes:
    """With the old file's byte order mark and line ends."""
    if "\r\n" in saved_text(old):
        text = text.replace("\n", "\r\n")
    for mark, encoding in _MARKS.items():
        if old.startswith(mark):
            return mark + text.encode(encoding)
    # Reading takes one byte order mark away, so output that begins with one needs two.
    return codecs.BOM_UTF8 * text.startswith("\ufeff") + text.encode()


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
