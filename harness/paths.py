"""Finds the paths in a command line that lead out of the folder in which it runs."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

DEVICE = r"/(?:dev/(?!shm/)|proc/|sys/)"
_PROGRAM_FOLDERS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin")
_URL = r"\b[A-Za-z][\w+.-]+://[^\s/]\S*"
# What may stand before a path that fills the rest of its word: --out=, key=, -o, @ or sqlite://
_LEAD = re.compile(r"(?:[\w.-]+=)*(?:@|[\w+.:-]+:///?(?=/)|-[A-Za-z]+(?=/|\.\./)|-[A-Za-z](?=[A-Z]:[\\/]))?")
# A path in a list or in a script.
_PIECE = re.compile(rf"""{_URL}|(?<![^\s=,:;@'"<>(])(?:[A-Za-z]:[\\/]|/|\.\.[\\/])[^\s,:;'"<>()]+""")


def split_lead(word: str) -> tuple[str, str]:
    """`--config=a` gives `--config=` and `a`."""
    lead = _LEAD.match(word)
    assert lead
    return lead[0], word[lead.end() :]


def leads_outside(text: str) -> bool:
    """False for a device, for a program of the system, and for `/api/users`, which is no place here."""
    path = Path(text)
    if re.match(DEVICE, text) or "\0" in text or len(text) > 4096:
        return False
    if text.rpartition("/")[0] in _PROGRAM_FOLDERS and path.is_file():
        return False
    if path.anchor:
        return len(path.parts) > 1 and os.path.lexists(Path(*path.parts[:2]))
    return Path(os.path.normpath(text)).parts[:1] == ("..",)


def with_paths(word: str, change: Callable[[str], str]) -> str:
    """The word with `change` applied to its value, or else to each path in it that leads outside."""
    lead, value = split_lead(word)
    after_drive = value[3:] if value[:1].isalpha() and value[1:3] in (":\\", ":/") else value
    is_one_path = not any(character.isspace() or character in ",:;'\"=" for character in after_drive)
    if is_one_path or os.path.lexists(value):
        return lead + change(value)
    return lead + _PIECE.sub(lambda found: change(found[0]) if leads_outside(found[0]) else found[0], value)


def paths_in(words: Iterable[str]) -> list[str]:
    """All that `with_paths` would change, which need not be there."""
    found = []

    def note(path: str) -> str:
        found.append(path)
        return path

    for word in words:
        with_paths(word, note)
    return found


def paths_outside(words: Iterable[str]) -> list[str]:
    return list(filter(leads_outside, paths_in(words)))


def name_below(root: Path, typed: Path) -> str | None:
    # The first keeps a link inside the folder as it is; the second follows a link to the folder.
    for path in (Path(os.path.realpath(typed.parent), typed.name), Path(os.path.realpath(typed))):
        if path.is_relative_to(root) and ".." not in path.parts:
            return path.relative_to(root).as_posix()
    return None
