"""Files on this machine: a folder of assets, a folder for each tag, or one file."""

import os
import re
from pathlib import Path

from harness.errors import NoVerdict, SuiteError
from harness.files import hash_file
from harness.release.source_name import parse_source
from harness.release.sources.cache import Asset
from harness.release.sources.checksums import MAX_CHECKSUM_FILE_BYTES
from harness.release.sources.program import offer_in_folder
from harness.release.sources.source import LATEST, Offer, Source, SourceOptions, is_glob, matching
from harness.versions import PLACEHOLDERS, fill, fill_release, placeholders, stable_tags, version_of

MAX_FOLDER_FILES = 100_000
_PLACEHOLDER = re.compile(rf"\{{({'|'.join(PLACEHOLDERS)})\}}")


class FileSource(Source):
    """One file, fresh from the build. It stands for whichever platform is asked for."""

    needs_verifying = False
    is_one_file = True

    def open(self, tag: str) -> None:
        self.tag = None if tag == LATEST else tag

    def find(self, pattern: str) -> Asset:
        return _local_asset(Path(self.name), Path(self.name).name)

    def has(self, pattern: str) -> bool:
        return bool(matching(pattern, self.names()))

    def names(self) -> list[str]:
        return [_as_text(Path(self.name).name)]

    def offer(self) -> Offer:
        return Offer(self.names(), {})


class FolderSource(Source):
    needs_verifying = False
    folder: Path

    def __init__(self, options: SourceOptions, base: Path) -> None:
        super().__init__(options)
        self._base = base

    def open(self, tag: str) -> None:
        self.tag = None if tag == LATEST else tag
        if not self.tag and _PLACEHOLDER.search(self.name):
            self.tag = self._latest()
        self.folder = self._base / fill_release(self.name, self.tag)
        if self.folder.is_file():
            hint = "Name its folder, or pass the file with --from."
            raise SuiteError(f"the source {self.folder} is a file", hint)
        if not self.folder.is_dir():
            raise NoVerdict(
                f"release not found: there is no folder or file {self.folder}",
                "Build or download the release first, or correct the path or the tag.",
            )

    def tags(self) -> list[str]:
        wanted = "tag" if "{tag}" in self.name else "version"
        if f"{{{wanted}}}" not in self.name:
            return super().tags()
        parts = Path(self.name).parts
        first = next(index for index, part in enumerate(parts) if _PLACEHOLDER.search(part))
        top, template = self._base.joinpath(*parts[:first]), "/".join(parts[first:])
        if not top.is_dir():
            raise NoVerdict(f"release not found: there is no folder {top}", "Correct the source's path.")
        pieces = _PLACEHOLDER.split(template)  # text and placeholders by turns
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
        matches = self.without_sidecars(pattern, self._matches(pattern))
        name = self.only(pattern, matches or self._packages(pattern))
        return _local_asset(self.folder / name, name)

    def has(self, pattern: str) -> bool:
        return bool(self._matches(pattern) or self._packages(pattern))

    def names(self) -> list[str]:
        found = []
        for parent, folders, files in os.walk(self.folder):
            folders[:] = [name for name in folders if not name.startswith(".")]
            relative = Path(parent).relative_to(self.folder)
            found += [_as_text((relative / name).as_posix()) for name in files if not name.startswith(".")]
            if len(found) > MAX_FOLDER_FILES:
                hint = "Name a folder that holds the release alone."
                raise SuiteError(f"{self.folder} holds over {MAX_FOLDER_FILES:,} files", hint)
        return sorted(found)

    def offer(self) -> Offer:
        return offer_in_folder(self.folder, self.names())

    def read(self, name: str) -> bytes | None:
        if not (matches := self._matches(name)):
            return None
        with (self.folder / self.only(name, matches)).open("rb") as file:
            return file.read(MAX_CHECKSUM_FILE_BYTES + 1)

    def _matches(self, pattern: str) -> list[str]:
        pattern = pattern.removeprefix("./")
        if (self.folder / pattern).is_file():
            return [pattern]
        if not is_glob(pattern):
            return []
        return matching(pattern, self.names() if "/" in pattern else self._top_files())

    def _top_files(self) -> list[str]:
        return sorted(path.name for path in self.folder.iterdir() if path.is_file())

    def _packages(self, pattern: str) -> list[str]:
        """In a suite for npm or PyPI, `asset` is no file name: seek what the packing tools write."""
        home = parse_source(self.table.source)
        if not home.is_package:
            return []
        from harness.release.sources import npm, pypi

        version = version_of(self.tag)
        if home.kind == "npm":
            return [name for name in self._top_files() if npm.is_tarball_of(name, pattern, version)]
        wheels = [name for name in self._top_files() if pypi.is_wheel_of(name, home.name, version, pattern)]
        versions = {wheel.version for wheel in map(pypi.wheel_named, wheels) if wheel}
        # Which of several versions is meant, only --release can say.
        return [pypi.best_of(wheels)] if len(versions) == 1 else wheels

    def _latest(self) -> str:
        if stable := stable_tags(self.tags()):
            return stable[-1]
        raise NoVerdict(
            f"release not found: no folder {self.label} holds a version that is no pre-release",
            "Name the release with --release.",
        )


def _local_asset(path: Path, name: str) -> Asset:
    content = hash_file(path)

    def save(folder: Path) -> Path:
        import shutil

        copy = shutil.copyfile(path, folder / "copy")
        if hash_file(copy) != content:
            raise NoVerdict(f"{path} changed while it was read", "Let the build finish, then run again.")
        return copy

    return Asset(_as_text(name), save, f"content {content}")


def _as_text(name: str) -> str:
    return os.fsencode(name).decode("utf-8", "replace")
