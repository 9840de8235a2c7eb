"""Writes a new case folder, or revises a `case.toml` and leaves the rest as its author wrote it."""

import codecs
import json
import os
import re
import tempfile
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT

from harness.authoring.expected import finding_table
from harness.authoring.revision import Revision
from harness.authoring.toml_text import document_text, folded_text, value_text
from harness.errors import SuiteError
from harness.text import saved_text
from harness.tree import Tree, as_stored, write_tree

_NAME = r"\w(?:[\w .+@=,-]{0,78}[\w+-])?"
_WINDOWS_DEVICE = r"(?i)(?:con|prn|aux|nul|com[0-9]|lpt[0-9])(?:\..*)?"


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


def refuse_to_overwrite(path: Path) -> None:
    if os.path.lexists(path):
        raise SuiteError(f"{path} exists already, and nothing is overwritten", "Move it away first.")


def check_case_name(name: str) -> None:
    if not re.fullmatch(_NAME, name) or re.fullmatch(_WINDOWS_DEVICE, name):
        raise SuiteError(
            f"{name!r} cannot be a case's name, which is a folder's name on every system",
            "Use up to 80 letters, digits and hyphens, such as two-places.",
        )


_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_FINDING_HEADER = r"[ \t]*\[\[[ \t]*finding[ \t]*\]\]"
_OTHER_HEADER = r"[ \t]*\[\[?[ \t]*(?!finding\b)[a-z_]+[ \t]*[\].]"


def revised_file(path: Path, revision: Revision) -> bytes:
    """The new content, with the old one's byte order mark and line ends."""
    content = path.read_bytes()
    old = saved_text(content)
    text = _edit(old.replace("\r\n", "\n"), revision)
    _verify(old, text, revision, path)
    if "\r\n" in old:
        text = text.replace("\n", "\r\n")
    mark = next((mark for mark in _MARKS if content.startswith(mark)), b"")
    return mark + text.encode(_MARKS.get(mark, "utf-8"))


def _edit(text: str, revision: Revision) -> str:
    document = tomlkit.parse(text)
    if revision.exit_code != revision.case.table.exit_code:
        document["exit_code"] = revision.exit_code
    tables: Any = document.get("finding", tomlkit.aot())
    for index, changes in _changes(revision).items():
        for key, value in changes.items():
            if value is None:
                del tables[index][key]
            else:
                tables[index][key] = tomlkit.value(folded_text(value))
    added = [finding_table(finding) for finding in revision.added]
    if not isinstance(tables, AoT):  # finding = [{ ... }]
        for index in reversed(revision.lost):
            del tables[index]
        for table in added:
            tables.append(tomlkit.value(value_text(table)))
        return tomlkit.dumps(document)
    # Deleting a table would take the comments below it along, which are about the next one.
    doomed = os.urandom(8).hex()
    for index in revision.lost:
        tables[index].clear()
        tables[index].comment(doomed)
    text = _with_findings(tomlkit.dumps(document), added)
    text = re.sub(rf"(?m)^.*{doomed}.*(?:\n+|\Z)", "", text)
    return text.rstrip("\n") + "\n" if revision.lost else text


def _changes(revision: Revision) -> dict[int, dict[str, Any]]:
    """For each changed finding, the keys that differ; None for one that goes."""
    changes = {}
    for index, finding in revision.changed.items():
        old, new = finding_table(revision.case.findings[index]), finding_table(finding)
        changes[index] = {key: new.get(key) for key in old if old[key] != new.get(key)}
    return changes


def _with_findings(text: str, added: list[dict[str, Any]]) -> str:
    """They go below the last finding, above the next table and its comments."""
    if not added:
        return text
    lines = text.rstrip("\n").split("\n")
    last = max((n for n, line in enumerate(lines) if re.match(_FINDING_HEADER, line)), default=len(lines))
    end = next((n for n in range(last, len(lines)) if re.match(_OTHER_HEADER, lines[n])), len(lines))
    while end < len(lines) and lines[end - 1].lstrip().startswith("#"):
        end -= 1
    blocks = ["\n".join(lines[:end]), document_text({"finding": added}), "\n".join(lines[end:])]
    return "\n\n".join(block.rstrip("\n") for block in blocks if block.strip()) + "\n"


def _verify(old: str, new: str, revision: Revision, path: Path) -> None:
    """The new text must say what the old one said, but for the revision."""
    wanted: dict[str, Any] = tomllib.loads(old) | {"exit_code": revision.exit_code}
    changes, lost = _changes(revision), set(revision.lost)
    kept = [
        {key: value for key, value in (table | changes.get(index, {})).items() if value is not None}
        for index, table in enumerate(wanted.get("finding", ()))
        if index not in lost
    ]
    wanted["finding"] = [*kept, *map(finding_table, revision.added)]
    try:
        written = {"exit_code": 0, "finding": []} | tomllib.loads(new)
    except tomllib.TOMLDecodeError:
        written = {}
    if json.dumps(written, sort_keys=True, default=str) != json.dumps(wanted, sort_keys=True, default=str):
        raise SuiteError(
            f"{path} cannot be updated without changing more than its findings",
            "Write each finding as a [[finding]] table, or edit the file by hand.",
        )
