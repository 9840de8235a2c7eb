"""Files on this machine: a folder of assets, a folder for each tag, or one file."""

import os
import re
import shutil
from pathlib import Path

from harness.errors import NoVerdict, SuiteError
from harness.files import hash_file
from harness.release.sources.cache import Asset
from harness.release.sources.checksums import MAX_CHECKSUM_FILE_BYTES
from harness.release.sources.manifests import read_manifest
from harness.release.sources.program import Offer, is_glob, matching, offer_in_folder
from harness.release.sources.source import Release, not_found
from harness.versions import PLACEHOLDERS, fill, fill_release, placeholders, version_key, version_of

MAX_FOLDER_FILES = 100_000
_PLACEHOLDER = re.compile(rf"\{{({'|'.join(PLACEHOLDERS)})\}}")
_BUILD_IT = "Build or download the release first, correct the path, or name the release with --release."


class FileRelease(Release):
    """One file, fresh from the build. It stands for whichever platform is asked for."""

    is_one_file = True

    def find(self, pattern: str) -> Asset:
        return _local_asset(Path(self.name), Path(self.name).name)

    def asset_names(self) -> list[str]:
        return [_as_text(Path(self.name).name)]

    def offer(self) -> Offer:
        return Offer(self.asset_names(), {})


class FolderRelease(Release):
    folder: Path

    def _open(self) -> None:
        if not self.tag and _PLACEHOLDER.search(self.name):
            if not (stable := self.listing().stable):
                raise not_found(f"no folder {self.source} holds a version that is no pre-release", _BUILD_IT)
            self.tag = stable[-1]
        self.folder = self.base / fill_release(self.name, self.tag)
        if self.folder.is_file():
            hint = "Name its folder, or pass the file with --from."
            raise SuiteError(f"the source {self.folder} is a file", hint)
        if not self.folder.is_dir():
            raise not_found(f"there is no folder or file {self.folder}", _BUILD_IT)
        self.manifest = None  # so that it is read as any other file
        self.manifest = read_manifest(self._read)
        self.tag = self.tag or self._own_tag()

    def or_later(self) -> Release:
        """A suite names the release that it was recorded on, and the next build takes its place."""
        own = None if _PLACEHOLDER.search(self.name) else self._own_tag()
        if not (own and self.tag and version_key(own) > version_key(self.tag)):
            return self
        self.progress.note(f"{self.source} holds {own}, and no longer the suite's {self.tag}")
        return self.at(own)

    def _own_tag(self) -> str | None:
        """By its manifest, or else by the one version that the names of the platforms' files have."""
        if self.manifest:
            return self.manifest.tag
        versions: set[str] = set()
        for name in self._top_files():
            versions.update(filter(None, (self._version_in(name, one.asset) for one in self.platforms)))
        if len(versions) != 1:
            return None
        pinned = version_of(self.tag)
        return self.tag.replace(pinned, min(versions)) if self.tag and pinned else min(versions)

    def _version_in(self, name: str, asset: str) -> str | None:
        if self.home.kind == "pypi":
            from harness.release.sources.pypi import is_wheel_of

            return name.split("-")[1] if is_wheel_of(name, self.home.name) else None
        if self.home.kind == "npm":
            asset = asset.removeprefix("@").replace("/", "-") + "-{version}.tgz"
        shape = re.escape(asset).replace(r"\*", ".*").replace(r"\{version\}", "([0-9][^/]*?)")
        found = re.fullmatch(shape, name)
        return found[1] if found and found.groups() else None

    def tags(self) -> list[str]:
        wanted = "tag" if "{tag}" in self.name else "version"
        if f"{{{wanted}}}" not in self.name:
            return super().tags()
        parts = Path(self.name).parts
        first = next(index for index, part in enumerate(parts) if _PLACEHOLDER.search(part))
        top, template = self.base.joinpath(*parts[:first]), "/".join(parts[first:])
        if not top.is_dir():
            raise not_found(f"there is no folder {top}", _BUILD_IT)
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
        matches = self._without_sidecars(pattern, self._matches(pattern))
        name = self._only(pattern, matches or self._packages(pattern))
        return _local_asset(self._path_of(name), name)

    def has(self, pattern: str) -> bool:
        return bool(self._matches(pattern) or self._packages(pattern))

    def asset_names(self) -> list[str]:
        """Beside a manifest, the subfolders hold builds, which are never published."""
        if not self.manifest:
            return self._all_files()
        names = {*map(_as_text, self._top_files()), *self.manifest.files} - set(self.manifest.unpublished)
        return sorted(name for name in names if self._path_of(name).is_file() and not name.startswith("."))

    def _path_of(self, name: str) -> Path:
        """goreleaser publishes a bare program from its build folder, under another name."""
        if self.manifest and name in self.manifest.files and not (self.folder / name).is_file():
            return self.folder / self.manifest.files[name]
        return self.folder / name

    def _all_files(self) -> list[str]:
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
        return offer_in_folder(self.folder, {name: self._path_of(name) for name in self.asset_names()})

    def _read(self, name: str) -> bytes | None:
        if not (matches := self._matches(name)):
            return None
        with self._path_of(self._only(name, matches)).open("rb") as file:
            return file.read(MAX_CHECKSUM_FILE_BYTES + 1)

    def _matches(self, pattern: str) -> list[str]:
        pattern = pattern.removeprefix("./")
        if self._path_of(pattern).is_file():
            return [pattern]
        if not is_glob(pattern):
            return []
        if "/" in pattern:
            return matching(pattern, self._all_files())
        return matching(pattern, self.asset_names() if self.manifest else self._top_files())

    def _top_files(self) -> list[str]:
        return sorted(path.name for path in self.folder.iterdir() if path.is_file())

    def _packages(self, pattern: str) -> list[str]:
        """In a suite for npm or PyPI, `asset` is no file name: seek what the packing tools write."""
        if not self.home.is_package:
            return []
        from harness.release.sources import npm, pypi

        version, files = version_of(self.tag), self._top_files()
        if self.home.kind == "npm":
            return [name for name in files if npm.is_tarball_of(name, pattern, version)]
        wheels = [name for name in files if pypi.is_wheel_of(name, self.home.name, version, pattern)]
        versions = {wheel.version for wheel in map(pypi.wheel_named, wheels) if wheel}
        # Which of several versions is meant, only --release can say.
        return [pypi.best_of(wheels)] if len(versions) == 1 else wheels


def _local_asset(path: Path, name: str) -> Asset:
    content = hash_file(path)

    def save(folder: Path) -> Path:
        copy = shutil.copyfile(path, folder / "copy")
        if hash_file(copy) != content:
            raise NoVerdict(f"{path} changed while it was read", "Let the build finish, then run again.")
        return copy

    return Asset(_as_text(name), save, f"content {content}")


def _as_text(name: str) -> str:
    return os.fsencode(name).decode("utf-8", "replace")
