"""Writes a new case folder, whole or not at all."""

import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.errors import SuiteError
from harness.scaffold.toml_text import document_text
from harness.tree import Tree, write_tree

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
            write_tree(files, draft / "repo")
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
