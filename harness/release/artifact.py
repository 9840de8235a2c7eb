"""What a source hands to the later stages."""

import os
import re
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from harness.platforms import Claim

Stamp = tuple[int, int, int, int]
_CODE = (".py", ".pth", ".js", ".cjs", ".mjs", "package.json", ".sh", ".bat", ".cmd", ".ps1")
_LARGEST_CODE = 32 * 1024**2


class UnpackedFile(Struct, array_like=True):
    """A file as recorded when it was unpacked. Later verdicts read this, never file modes."""

    size: int
    executable: bool  # as stored in the archive
    sha256: str = ""
    stamp: Stamp | None = None  # None for a file of a wheel that is only listed, until a run needs it
    is_program: bool = False  # ELF, Mach-O, or a script with an exec bit
    is_native: bool = False  # ELF, Mach-O or PE, by its first bytes


class Unpacked(Struct, frozen=True, kw_only=True):
    """One file of a release, verified and unpacked."""

    asset: str  # the file's name in the release
    sha256: str  # of the asset, as users download it
    root: Path  # a folder in the cache that holds each of `files` that has a stamp
    verified_by: tuple[str, ...] = ()  # in words: "checksums.txt", "GitHub's digest"
    is_archive: bool = False
    files: dict[str, UnpackedFile] = {}
    links: dict[str, str] = {}  # each symbolic link, and the path where it ends
    shut: dict[str, int] = {}  # folders and files that their owner could not open, with their modes
    packed: Path | None = None  # a wheel or an npm tarball as it came, for pip or npm to install
    claims: tuple[Claim, ...] = ()
    dependencies: tuple[str, ...] = ()  # the names of the packages that it asks for

    @property
    def is_wheel(self) -> bool:
        return self.asset.endswith(".whl")

    @property
    def is_npm(self) -> bool:
        return bool(self.packed) and not self.is_wheel

    def member(self, name: str) -> UnpackedFile:
        return self.files[self.links.get(name, name)]

    def as_artifact(self, platform: str, program: str) -> "Artifact":
        binary, sha256 = self.root / program, self.member(program).sha256
        return Artifact(**asdict(self), platform=platform, binary=binary, binary_sha256=sha256)

    def code(self) -> Iterator[tuple[str, bytes]]:
        """Its Python, JavaScript and shell files, each with its content."""
        import zipfile

        with zipfile.ZipFile(self.packed) if self.packed and self.is_wheel else nullcontext() as wheel:
            for name, member in self.files.items():
                is_code = name.endswith(_CODE) or "/bin/" in name or member.is_program
                if not is_code or member.is_native or member.size > _LARGEST_CODE:
                    continue
                if member.stamp:
                    yield name, (self.root / name).read_bytes()
                elif wheel and name in wheel.NameToInfo:
                    yield name, wheel.read(name)

    def mentions(self, pattern: str, endings: tuple[str, ...] = ("",)) -> bool:
        """Whether the regular expression is found in its code, or in that with one of the endings."""
        search = re.compile(pattern.encode()).search
        return any(name.endswith(endings) and search(content) for name, content in self.code())


class Artifact(Unpacked, frozen=True, kw_only=True):
    """One platform's released file, ready to run."""

    platform: str
    binary: Path
    binary_sha256: str
    is_whole: bool = False  # the promises are about all its native files for the platform, not `binary` alone
    beside: frozenset[str] = frozenset()  # the platform's bare files, and those of its other npm packages

    @property
    def binary_name(self) -> str:
        return self.binary.relative_to(self.root).as_posix()


def holds_the_same(copy: Unpacked, original: Artifact) -> bool:
    """A bare file is one of the original's programs. An archive must have all its native files."""
    has = {member.sha256 for member in copy.files.values()}
    natives = {member.sha256 for member in original.files.values() if member.is_native}
    return original.binary_sha256 in has and (not copy.is_archive or natives <= has)


def is_system_package(asset: str) -> bool:
    return asset.lower().endswith((".deb", ".rpm"))


def stamp_of(path: Path | str) -> Stamp:
    """Differs once the file is written to or replaced."""
    status = os.lstat(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode
