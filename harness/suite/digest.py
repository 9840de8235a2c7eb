"""Hashes of a suite's content that are the same on every checkout of it."""

import hashlib
import unicodedata
from collections.abc import Iterable

from harness.suite.case import Case
from harness.tree import read_tree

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
        for name, entry in read_tree(case.folder, leave_out=_LITTER).items()
        if entry.kind != "folder"
    }
    parts = [part for name in sorted(files) for part in (name, files[name])]
    return digest([*parts, (case.stdout_text or "").encode()])
