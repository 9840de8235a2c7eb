"""Files on this machine: a folder of assets, a folder for each tag, or one file."""

import os
import re
from pathlib import Path

from harness.errors import NoVerdict, SuiteError
from harness.files import hash_file
from harness.platforms import claim_in_name
from harness.release.binary.reading import lost_siblings
from harness.release.sources.checksums import MAX_CHECKSUM_FILE_BYTES
from harness.release.sources.source import (
    CHECKSUM,
    LATEST,
    Asset,
    Offer,
    Request,
    Source,
    is_glob,
    matching,
    names_the_release,
    only_asset,
    sort_out,
    without_sidecars,
)
from harness.versions import fill, fill_release, placeholders, stable_tags, version_of

_PLACEHOLDER = r"\{(tag|version|major|minor|patch)\}"
MAX_FOLDER_FILES = 100_000
_NATIVE_START = rb"\x7fELF|[\xce\xcf]\xfa\xed\xfe|\xca\xfe\xba[\xbe\xbf]\0\0\0[\x01-\x1f]|MZ"
_ARCHIVE_NAME = r"(?i)\.(zip|whl|jar|tar|t?gz|t?xz|t?bz2?|t?zstd?)$"


class FileSource(Source):
    """One file, fresh from the build. It stands for whichever platform is asked for."""

    needs_verifying = False
    is_one_file = True

    def open(self, tag: str) -> None:
        self.tag = None if tag == LATEST else tag

    def follows_the_tag(self) -> bool:
        return False

    def find(self, pattern: str) -> Asset:
        path = Path(self.request.source)
        return _local_asset(path, _as_text(path.name))

    def names(self) -> list[str]:
        return [_as_text(Path(self.request.source).name)]

    def offer(self) -> Offer:
        return Offer(self.names(), {})


class FolderSource(Source):
    needs_verifying = False
    checksums_may_be_absent = True

    def __init__(self, request: Request, base: Path) -> None:
        super().__init__(request)
        self._base = self._folder = base
        self._is_templated = bool(re.search(_PLACEHOLDER, request.source))

    def open(self, tag: str) -> None:
        if tag != LATEST:
            self.tag = tag
        else:
            self.tag = self._latest() if self._is_templated else None
        self._folder = self._base / fill_release(self.request.source, self.tag)
        self.folder = self._folder
        if self._folder.is_file():
            raise SuiteError(
                f"the source {self._folder} is a file", "Name its folder, or pass the file with --from."
            )
        if not self._folder.is_dir():
            raise NoVerdict(
                f"release not found: there is no folder or file {self._folder}",
                "Build or download the release first, or correct the path or the tag.",
            )

    def follows_the_tag(self) -> bool:
        return names_the_release(self.request)

    def tags(self) -> list[str]:
        if not re.search(r"\{(tag|version)\}", self.request.source):
            return super().tags()
        parts = Path(self.request.source).parts
        first = next(index for index, part in enumerate(parts) if re.search(_PLACEHOLDER, part))
        top, template = self._base.joinpath(*parts[:first]), "/".join(parts[first:])
        if not top.is_dir():
            raise NoVerdict(f"release not found: there is no folder {top}", "Correct the source's path.")
        wanted = "tag" if "{tag}" in template else "version"
        pieces = re.split(_PLACEHOLDER, template)  # text and placeholders by turns
        shape = "([^/]+)".join(map(re.escape, pieces[::2]))
        tags = []
        for folder in top.glob("/".join("*" for _ in parts[first:])):
            relative = folder.relative_to(top).as_posix()
            if folder.is_dir() and (found := re.fullmatch(shape, relative)):
                tag = found[pieces[1::2].index(wanted) + 1]
                if fill(template, placeholders(tag)) == relative:
                    tags.append(tag)
        return tags

    def find(self, pattern: str) -> Asset:
        matches = without_sidecars(pattern, self._matches(pattern), self)
        name = only_asset(pattern, matches or self._packages(pattern), self)
        return _local_asset(self._folder / name, _as_text(name))

    def has(self, pattern: str) -> bool:
        return bool(self._matches(pattern) or self._packages(pattern))

    def names(self) -> list[str]:
        found = []
        for parent, folders, files in os.walk(self._folder):
            folders[:] = [name for name in folders if not name.startswith(".")]
            relative = Path(parent).relative_to(self._folder)
            found += [_as_text((relative / name).as_posix()) for name in files if not name.startswith(".")]
            if len(found) > MAX_FOLDER_FILES:
                raise SuiteError(
                    f"{self._folder} holds over {MAX_FOLDER_FILES:,} files",
                    "Name a folder that holds the release alone.",
                )
        return sorted(found)

    def offer(self) -> Offer:
        """A build folder holds much else, so only what begins like a program or an archive is taken."""
        offer = sort_out(self.names())
        # A program may be named like a checksum file.
        doubtful = [name for name, reason in offer.passed_over.items() if reason == CHECKSUM]
        natives = [name for name in offer.names + doubtful if _begins_as_native(self._folder / name)]
        taken = {*natives, *lost_siblings(offer.names, natives)}
        wanted = []
        for name in sorted(taken.union(offer.names)):
            path = self._folder / name
            if path.is_symlink() and path.resolve().is_relative_to(self._folder.resolve()):
                offer.passed_over[name] = "a link"
            elif path.is_file() and (name in taken or _is_named_as_code(path.name)):
                wanted.append(name)
                offer.passed_over.pop(name, None)
            else:
                offer.passed_over[name] = "no native file"
        return Offer(wanted, offer.passed_over)

    def read(self, name: str) -> bytes | None:
        if not (matches := self._matches(name)):
            return None
        with (self._folder / only_asset(name, matches, self)).open("rb") as file:
            return file.read(MAX_CHECKSUM_FILE_BYTES + 1)

    def _matches(self, pattern: str) -> list[str]:
        pattern = pattern.removeprefix("./")
        if (self._folder / pattern).is_file():
            return [pattern]
        if not is_glob(pattern):
            return []
        names = self.names() if "/" in pattern else self._top_files()
        return matching(pattern, names)

    def _top_files(self) -> list[str]:
        return [path.name for path in self._folder.iterdir() if path.is_file()]

    def _packages(self, pattern: str) -> list[str]:
        """In a suite for npm or PyPI, `asset` is no file name: seek what the packing tools write."""
        home = self.request.table.source
        if home != "npm" and not home.startswith(("npm:", "pypi:")):
            return []
        from harness.release.sources import npm, pypi

        version = version_of(self.tag)
        if home.startswith("npm"):
            return sorted(name for name in self._top_files() if npm.is_tarball_of(name, pattern, version))
        project = home.removeprefix("pypi:")
        wheels = [name for name in self._top_files() if pypi.is_wheel_of(name, project, version, pattern)]
        versions = {wheel.version for wheel in filter(None, map(pypi.wheel_named, wheels))}
        # Which of several versions is meant, only --release can say.
        return [pypi.best_of(wheels)] if len(versions) == 1 else sorted(wheels)

    def _latest(self) -> str:
        stable = stable_tags(self.tags())
        if not stable:
            raise NoVerdict(
                f"release not found: no folder {self.label} holds a version that is no pre-release",
                "Name the release with --release.",
            )
        return stable[-1]


def _is_named_as_code(name: str) -> bool:
    """A file that is named for a platform is taken whatever it holds, so that an empty one is noticed."""
    claim = claim_in_name(name)
    return bool(re.search(_ARCHIVE_NAME, name) or (claim.os and claim.arch) or name.endswith(".exe"))


def _begins_as_native(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.match(_NATIVE_START, file.read(8)))


def _local_asset(path: Path, name: str) -> Asset:
    content = hash_file(path)

    def save(folder: Path) -> Path:
        import shutil

        copy = shutil.copyfile(path, folder / "copy")
        if hash_file(copy) != content:
            raise NoVerdict(f"{path} changed while it was read", "Let the build finish, then run again.")
        return copy

    return Asset(name, save, f"content {content}")


def _as_text(name: str) -> str:
    return os.fsencode(name).decode("utf-8", "replace")
