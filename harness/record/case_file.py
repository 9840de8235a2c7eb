"""Writes a new case folder, or revises a `case.toml` and leaves the rest as its author wrote it."""

import codecs
import json
import os
import re
import tempfile
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT, InlineTable

from harness.errors import SuiteError
from harness.record.expectations import Revision, finding_table
from harness.record.sample_folder import ignored_by_git
from harness.record.toml_text import document_text, folded_text, text_of, value_text
from harness.suite.case import Step
from harness.text import saved_text, some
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


def check_case_name(name: str) -> None:
    if not re.fullmatch(_NAME, name) or re.fullmatch(_WINDOWS_DEVICE, name):
        raise SuiteError(
            f"{name!r} cannot be a case's name, which is a folder's name on every system",
            "Use up to 80 letters, digits and hyphens, such as two-places.",
        )


_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def snapshot_bytes(text: str, like: Path | None = None) -> bytes:
    """Reading takes one byte order mark away, so output that begins with one needs two."""
    if like:
        return saved_like(like.read_bytes(), text)
    return codecs.BOM_UTF8 * text.startswith("\ufeff") + text.encode()


def saved_like(old: bytes, text: str) -> bytes:
    """With the old file's byte order mark and line ends."""
    if "\r\n" in saved_text(old):
        text = text.replace("\n", "\r\n")
    mark = next((mark for mark in _MARKS if old.startswith(mark)), b"")
    return mark + text.encode(_MARKS[mark]) if mark else snapshot_bytes(text)


def revised_file(
    path: Path, revisions: Sequence[Revision], may_write: Sequence[str], facts: dict[str, str] | None = None
) -> bytes:
    """`revisions` has one for each step. `facts` take the place of [files]."""
    content = path.read_bytes()
    old = saved_text(content)
    text = old.replace("\r\n", "\n")
    for revision in revisions:
        if not revision.is_empty:
            text = _edit(text, revision)
    if may_write:
        document = tomlkit.parse(text)
        document.setdefault("may_write", tomlkit.array()).extend(may_write)
        text = tomlkit.dumps(document)
    _verify(old, text, revisions, may_write, path)
    if facts is not None:
        document = tomlkit.parse(text)
        table = document.setdefault("files", tomlkit.table())
        for name in table.keys() - facts.keys():
            del table[name]
        table.update({name: fact for name, fact in facts.items() if table.get(name) != fact})
        text = text_of(document)
    return saved_like(content, text)


def _table_of(step: Step, document: Any) -> Any:
    return document["step"][step.number - 1] if step.number else document


def _edit(text: str, revision: Revision) -> str:
    document = tomlkit.parse(text)
    own = _table_of(revision.step, document)
    if revision.exit_code != revision.step.table.exit_code:
        own["exit_code"] = revision.exit_code
    if isinstance(own, InlineTable) and revision.added:
        own.setdefault("finding", tomlkit.array())
    tables: Any = own.get("finding", tomlkit.aot())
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
    text = _with_findings(tomlkit.dumps(document), added, revision.step.number)
    text = re.sub(rf"(?m)^.*{doomed}.*(?:\n+|\Z)", "", text)
    return text.rstrip("\n") + "\n" if revision.lost else text


def _changes(revision: Revision) -> dict[int, dict[str, Any]]:
    """For each changed finding, the keys that differ; None for one that goes."""
    changes = {}
    for index, finding in revision.changed.items():
        old, new = finding_table(revision.step.findings[index]), finding_table(finding)
        changes[index] = {key: new.get(key) for key in old if old[key] != new.get(key)}
    return changes


def _with_findings(text: str, added: list[dict[str, Any]], step: int | None) -> str:
    """They go below the last finding of the case or step, above the next table and its comments."""
    if not added:
        return text
    lines = text.rstrip("\n").split("\n")
    headers = {}
    for number, line in enumerate(lines):
        if found := re.fullmatch(r"\s*\[\[?([\w. ]+)\]\]?\s*(?:#.*)?", line):
            headers[number] = found[1].replace(" ", "")
    name, start, stop = "finding", 0, len(lines)
    if step:
        starts = [number for number, header in headers.items() if header == "step"]
        starts += [len(lines)] * (step + 1)  # an inline step has no header
        name, start, stop = "step.finding", starts[step - 1], starts[step]
    own = [number for number, header in headers.items() if start <= number < stop and header.startswith(name)]
    last = max(own, default=start if step else stop)
    end = next((number for number in headers if number > last), len(lines))
    while end < len(lines) and lines[end - 1].lstrip().startswith("#"):
        end -= 1
    tables = re.sub(r"(?m)^\[\[finding\]\]$", f"[[{name}]]", document_text({"finding": added}))
    blocks = ["\n".join(lines[:end]), tables, "\n".join(lines[end:])]
    return "\n\n".join(block.rstrip("\n") for block in blocks if block.strip()) + "\n"


def _verify(old: str, new: str, revisions: Sequence[Revision], may_write: Sequence[str], path: Path) -> None:
    """The new text must say what the old one said, but for the revisions."""
    wanted = tomllib.loads(old)
    if may_write:
        wanted["may_write"] = [*wanted.get("may_write", ()), *may_write]
    for revision in revisions:
        own, changes, lost = _table_of(revision.step, wanted), _changes(revision), set(revision.lost)
        kept = []
        for index, table in enumerate(own.get("finding", ())):
            if index not in lost:
                changed = table | changes.get(index, {})
                kept.append({key: value for key, value in changed.items() if value is not None})
        own |= {"exit_code": revision.exit_code, "finding": [*kept, *map(finding_table, revision.added)]}
    try:
        written = tomllib.loads(new)
        for revision in revisions:
            own = _table_of(revision.step, written)
            own |= {"exit_code": 0, "finding": []} | own
    except (tomllib.TOMLDecodeError, LookupError):
        written = {}
    if json.dumps(written, sort_keys=True, default=str) != json.dumps(wanted, sort_keys=True, default=str):
        raise SuiteError(
            f"{path} cannot be updated without changing more than its findings",
            "Write each finding as a [[finding]] table, or edit the file by hand.",
        )
