"""From a source to a verified, unpacked and cached `Artifact`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from harness.errors import SuiteError
from harness.progress import SILENT, Progress
from harness.sources.release import Release
from harness.sources.source import LATEST, Request, Source, local_errors, without_credentials
from harness.suite.model import Platform, ReleaseTable
from harness.versions import stable_tags, version_key

__all__ = ["Listing", "Release", "follows_the_tag", "list_releases", "open_release", "without_credentials"]


class Listing(NamedTuple):
    """A source's published tags, oldest first."""

    stable: list[str]
    left_out: list[str]  # pre-releases, and tags without a version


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
    with local_errors():
        origin = _choose_source(table, platforms, folder, source, progress)
        origin.open(tag or table.tag or LATEST)
    return Release(origin)


def list_releases(
    table: ReleaseTable,
    platforms: Sequence[Platform],
    *,
    folder: Path,
    source: str | None = None,
    progress: Progress = SILENT,
) -> Listing:
    with local_errors():
        origin = _choose_source(table, platforms, folder, source, progress)
        tags = set(origin.tags())
    stable = stable_tags(tag for tag in tags if not origin.marks_as_prerelease(tag))
    return Listing(stable, sorted(tags.difference(stable), key=lambda tag: (version_key(tag), tag)))


def follows_the_tag(
    table: ReleaseTable, platforms: Sequence[Platform], *, folder: Path, source: str | None = None
) -> bool:
    """False if the source serves the same files whichever release is asked for."""
    with local_errors():
        return _choose_source(table, platforms, folder, source, SILENT).follows_the_tag()


def _choose_source(
    table: ReleaseTable, platforms: Sequence[Platform], folder: Path, override: str | None, progress: Progress
) -> Source:
    text = table.source if override is None else override
    request = Request(text, table, platforms, progress)
    if text.startswith("github:"):
        from harness.sources.github import GitHubSource

        return GitHubSource(request)
    if text == "npm":
        from harness.sources.npm import NpmSource

        return NpmSource(request)
    if text.startswith("pypi:"):
        from harness.sources.pypi import PypiSource

        return PypiSource(request)
    if text.lower().startswith(("https://", "http://")):
        from harness.sources.url import UrlSource

        return UrlSource(request)

    from harness.sources.folder import FileSource, FolderSource

    base = folder if override is None else Path()
    has_scheme = re.match(r"[A-Za-z][A-Za-z0-9+]+:", text)  # a drive has one letter
    if not text or "\0" in text or (has_scheme and not (base / text).exists()):
        raise SuiteError(
            f"{without_credentials(text)!r} is not a source",
            "Write github:OWNER/REPO, npm, pypi:NAME, an https URL with {asset}, or a folder.",
        )
    if override is not None and Path(text).is_file():
        return FileSource(request)
    return FolderSource(request, base)
