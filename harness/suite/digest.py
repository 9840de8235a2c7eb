"""Hashes of a suite's content that are the same on every checkout of it."""

import hashlib
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from harness.suite.case import Case
from harness.tree import Entry, read_tree

_LITTER = ("__pycache__", ".DS_Store", "Thumbs.db")


def digest(parts: Iterable[bytes]) -> str:
    """CRLF counts as LF, since git may convert either way."""
    total = hashlib.sha256()
    for part in parts:
        plain = part.replace(b"\r\n", b"\n")
        total.update(b"%d:" % len(plain))
        total.update(plain)
    return total.hexdigest()


def case_digest(case: Case) -> str:
    """Empty folders, modes and whether a file is a link are left out: not every checkout keeps them."""
    files = {
        unicodedata.normalize("NFC", name).encode(errors="surrogateescape"): entry.data
        for name, entry in _content(case.folder).items()
        if entry.kind != "folder"
    }
    parts = [part for name in sorted(files) for part in (name, files[name])]
    return digest([*parts, (case.stdout_text or "").encode()])


def _content(folder: Path) -> dict[str, Entry]:
    """A run follows a link that is case.toml, repo or after, so the hash does too."""
    tree = read_tree(folder, leave_out=_LITTER)
    for name in ("case.toml", "repo", "after"):
        if name in tree and tree[name].kind == "link":
            if (folder / name).is_dir():
                del tree[name]
                tree |= {f"{name}/{path}": entry for path, entry in read_tree(folder / name, _LITTER).items()}
            elif (folder / name).is_file():
                tree[name] = Entry((folder / name).read_bytes())
    return tree
