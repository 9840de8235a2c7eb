"""From a source to a verified, unpacked and cached `Artifact`."""

import os
import re
from collections.abc import Collection, Sequence
from importlib import import_module
from pathlib import Path

from msgspec.structs import replace

from harness.errors import SuiteError
from harness.progress import SILENT, Progress
from harness.redaction import without_credentials
from harness.release.source_name import parse_source
from harness.release.sources.folder import FileRelease, FolderRelease
from harness.release.sources.source import LATEST, Listing, Release
from harness.suite.model import Platform, ReleaseTable

__all__ = ["Listing", "Release"]

# A file that fails one of these was published and arrived whole, so the fault lies in how it was packed.
PACKING_CHECKS = ("exec-bit", "archive")
# Each remote kind's module and class. Only the one in use is imported, as their libraries are slow to load.
_REMOTE = {
    "github": ("github", "GitHubRelease"),
    "npm": ("npm", "NpmRelease"),
    "pypi": ("pypi", "PypiRelease"),
    "url": ("http", "UrlRelease"),
}


def open_release(
    table: ReleaseTable,
    platforms: Sequence[Platform],
    *,
    folder: Path,
    source: str | None = None,
    tag: str | None = None,
    progress: Progress = SILENT,
) -> Release:
    """`source` and `tag` override the table's. `platforms` are those that may be fetched, best first."""
    release = _unopened(table, platforms, folder, source, progress).at(tag or table.tag or LATEST)
    return release.or_later() if isinstance(release, FolderRelease) and not tag else release


def list_releases(
    table: ReleaseTable,
    platforms: Sequence[Platform],
    *,
    folder: Path,
    source: str | None = None,
    progress: Progress = SILENT,
) -> Listing:
    return _unopened(table, platforms, folder, source, progress).listing()


def follows_the_tag(source: str, platforms: Collection[Platform] = ()) -> bool:
    """False if the source serves the same files whichever release is asked for."""
    if parse_source(source).is_registry:
        return True
    paths = [f"{source}/{platform.asset}" for platform in platforms] or [source]
    return not os.path.isfile(source) and all("{tag}" in path or "{version}" in path for path in paths)  # noqa: PTH113 - never raises


def _unopened(
    table: ReleaseTable, platforms: Sequence[Platform], folder: Path, override: str | None, progress: Progress
) -> Release:
    text, base = (table.source, folder) if override is None else (override, Path())
    if (kind := parse_source(text).kind) in _REMOTE:
        module, name = _REMOTE[kind]
        remote: type[Release] = getattr(import_module(f"{__name__}.{module}"), name)
        return remote(text, base, table, platforms, progress)
    has_scheme = re.match(r"[A-Za-z][A-Za-z0-9+]+:", text)  # a drive has one letter
    if not text or "\0" in text or (has_scheme and not (base / text).exists()):
        hint = "Write github:OWNER/REPO, npm:NAME, pypi:NAME, an https URL with {asset}, or a folder."
        raise SuiteError(f"{without_credentials(text)!r} is not a source", hint)
    if override is not None and Path(text).is_file():  # which nothing else of the release comes with
        return FileRelease(text, base, replace(table, checksums=False, also=[]), platforms, progress)
    return FolderRelease(text, base, table, platforms, progress)
