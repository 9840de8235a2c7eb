"""What an asset held, as recorded when it was unpacked. Later verdicts read this, never file modes."""

import os
from pathlib import Path

from msgspec import Struct

from harness.files import cache_folder

Stamp = tuple[int, int, int, int]


class Member(Struct):
    sha256: str
    executable: bool  # as stored in the archive
    is_program: bool  # by its first bytes
    stamp: Stamp


class Contents(Struct, kw_only=True):
    key: str  # its folder in the cache
    name: str
    hashes: dict[str, str]  # of the asset, by algorithm
    is_archive: bool
    files: dict[str, Member]
    links: dict[str, str]  # each symbolic link, and the path where it ends
    paths: set[str]  # all that `root` held, folders too, as the file system spells it

    @property
    def root(self) -> Path:
        return entry_folder(self.key) / "files"


def entry_folder(key: str) -> Path:
    return cache_folder() / "releases" / key


def stamp_of(path: Path | str) -> Stamp:
    """Differs once the file is written to or replaced."""
    status = os.lstat(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode
