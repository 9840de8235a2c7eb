"""Writes a new case folder, or revises a `case.toml` and leaves the rest as its author wrote it."""

import codecs
import json
import os
import re
import tempfile
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT, InlineTable, SingleKey

from harness.errors import SuiteError
from harness.record.expectations import Revision, finding_table
from harness.record.inputs import ignored_by_git
from harness.record.toml_text import document_text, folded_text, key_text, value_text
from harness.text import saved_text, some
from harness.tree import Tree, as_stored, write_tree

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def write_case(
    folder: Path, table: Mapping[str, Any], files: Tree, *, heading: str = "", beside: Tree | None = None
) -> None:
    """Write case.toml and repo/. `heading` opens case.toml; `beside` holds further files."""
    refuse_to_overwrite(folder)
    text = heading + document_text(table)
    folder.parent.mkdir(parents=True, exist_ok=True)
    # One level down, so that a suite loaded meanwhile does not take it for a case.
    with tempfile.TemporaryDirectory(prefix=".new-case-", dir=folder.parent) as holder:
        draft = Path(holder, "case")
        write_tree(beside or {}, draft)
        (draft / "case.toml").write_bytes(text.encode())
        if files:
            write_tree(as_stored(files), draft / "repo")
        draft.rename(folder)


def hidden_from_git(folders: Iterable[Path]) -> list[str]:
    """A warning for each case of which `git add` would leave files out. It would then fail in a clone."""
    warnings = []
    for folder in folders:
        if names := ignored_by_git(folder):
            advice = "A clone needs them: if they hold no secret, add an exception to .gitignore."
            warnings.append(f"WARNING: git ignores {some(names)} in {folder}. {advice}")
    return warnings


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


def revised_file(
    path: Path, revisions: Sequence[Revision], may_write: list[str], facts: dict[str, str]
) -> bytes:
    """`revisions` has one for each step. `may_write` is added to, and `facts` take the place of [files]."""
    content = path.read_bytes()
    document = tomlkit.parse(saved_text(content).replace("\r\n", "\n"))
    for pattern in may_write:
        patterns = document.setdefault("may_write", tomlkit.array())
        if pattern not in patterns:
            patterns.append(tomlkit.value(value_text(pattern)))
    if facts or "files" in document:
        table = document.setdefault("files", tomlkit.table())
        update_table(table, dict.fromkeys(table) | facts)
    text = _verified(tomlkit.dumps(document), document, path)
    for revision in revisions:
        if not revision.is_empty:
            document = tomlkit.parse(text)
            text = _verified(_edit(document, revision), document, path)
    return saved_like(content, text)


def update_table(table: Any, values: Mapping[str, Any]) -> None:
    """Of a tomlkit document. A key whose value is None goes."""
    for name, value in values.items():
        if value is None:
            del table[name]
        elif table.get(name) != value:
            key = name if name in table else SingleKey(name, original=key_text(name))
            table[key] = tomlkit.value(folded_text(value))


def _edit(document: Any, revision: Revision) -> str:
    """Revises the document, and returns its text with each comment above the table that it was about."""
    step = revision.step
    own = document["step"][step.number - 1] if step.number else document
    if revision.exit_code != step.table.exit_code:
        own["exit_code"] = revision.exit_code
    if revision.added:
        own.setdefault("finding", tomlkit.array() if isinstance(own, InlineTable) else tomlkit.aot())
    tables = own.get("finding", [])
    for index, finding in revision.changed.items():
        old, new = finding_table(step.findings[index]), finding_table(finding)
        update_table(tables[index], {key: new.get(key) for key in old if old[key] != new.get(key)})
    added = [finding_table(finding) for finding in revision.added]
    text = None
    if isinstance(tables, AoT):
        text = _with_tables(document, tables, revision.lost, added, "step." if step.number else "")
    for index in reversed(revision.lost):
        del tables[index]
    for table in added:
        tables.append(table if isinstance(tables, AoT) else tomlkit.value(value_text(table)))
    return tomlkit.dumps(document) if text is None else text


def _with_tables(
    document: Any, tables: AoT, lost: list[int], added: list[dict[str, Any]], prefix: str
) -> str:
    """To tomlkit the comments above a table are the end of the one before, so this edits marked lines."""
    gone, new = os.urandom(8).hex(), os.urandom(8).hex()
    for index in lost:
        tables[index].clear()
        tables[index].comment(gone)
    if added:
        tables.append(tomlkit.table().comment(new))
    text = tomlkit.dumps(document)
    if added:
        del tables[-1]
        above, _, below = text.partition(new)
        lines = above.rpartition("\n")[0].rstrip("\n").split("\n")
        end = len(lines)
        while below.strip() and end and lines[end - 1].lstrip().startswith("#"):
            end -= 1
        blocks = [
            "\n".join(lines[:end]),
            document_text({"finding": added}, prefix),
            "\n".join(lines[end:]) + below,
        ]
        text = "\n\n".join(block.strip("\n") for block in blocks if block.strip()) + "\n"
    text = re.sub(rf"(?m)^.*{gone}.*(?:\n+|\Z)", "", text)
    return text.rstrip("\n") + "\n" if lost else text


def _verified(text: str, document: tomlkit.TOMLDocument, path: Path) -> str:
    """The text must say what the document holds."""
    with suppress(tomllib.TOMLDecodeError):
        if _meaning(tomllib.loads(text)) == _meaning(document.unwrap()):
            return text
    raise SuiteError(
        f"{path} cannot be updated without changing more than its findings",
        "Write each finding as a [[finding]] table, or edit the file by hand.",
    )


def _meaning(table: dict[str, Any]) -> str:
    """As JSON, in which nan equals itself."""
    for own in (table, *table.get("step", ())):
        own.setdefault("finding", [])
    return json.dumps(table, sort_keys=True, default=str)
