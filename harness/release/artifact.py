"""What a source hands to the later stages."""

import os
from pathlib import Path

from msgspec import Struct

from harness.platforms import Claim

Stamp = tuple[int, int, int, int]


class UnpackedFile(Struct):
    """A file as recorded when it was unpacked. Later verdicts read this, never file modes."""

    sha256: str
    executable: bool  # as stored in the archive
    is_program: bool  # ELF, Mach-O, or a script with an exec bit
    stamp: Stamp
    is_native: bool = False  # ELF, Mach-O or PE, by its first bytes


class Unpacked(Struct, frozen=True, kw_only=True):
    """One file of a release, verified and unpacked."""

    asset: str  # the file's name in the release
    sha256: str  # of the asset, as users download it
    root: Path  # a folder in the cache that holds all that it held
    verified_by: tuple[str, ...] = ()  # in words: "checksums.txt", "GitHub's digest"
    is_archive: bool = False
    files: dict[str, UnpackedFile] = {}
    links: dict[str, str] = {}  # each symbolic link, and the path where it ends
    shut: dict[str, int] = {}  # folders and files that their owner could not open, with their modes
    packed: Path | None = None  # a wheel or an npm tarball as it came, for pip or npm to install
    claims: tuple[Claim, ...] = ()


class Artifact(Unpacked, frozen=True, kw_only=True):
    """One platform's released file, ready to run."""

    platform: str
    binary: Path
    binary_sha256: str
    is_whole: bool = False  # the promises are about all its native files for the platform, not `binary` alone

    @property
    def binary_name(self) -> str:
        return self.binary.relative_to(self.root).as_posix()


def stamp_of(path: Path | str) -> Stamp:
    """Differs once the file is written to or replaced."""
    status = os.lstat(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode
