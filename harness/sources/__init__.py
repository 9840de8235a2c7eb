"""From a source to a verified, unpacked and cached `Artifact`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from harness.artifact import Artifact
from harness.errors import BrokenRelease, SmokeError, SuiteError
from harness.progress import SILENT, Progress
from harness.result import Check
from harness.sources.cache import Contents, Member
from harness.sources.checksums import StatedHash, claims_in
from harness.sources.source import (
    LATEST,
    Asset,
    Request,
    Source,
    is_glob,
    local_errors,
    matching,
    without_credentials,
)
from harness.suite.model import Platform, ReleaseTable
from harness.text import count, some
from harness.versions import fill, fill_release, stable_tags, version_key

__all__ = ["Listing", "Release", "follows_the_tag", "list_releases", "open_release", "without_credentials"]


class Release:
    def __init__(self, origin: Source) -> None:
        self.source: str = origin.label
        self.tag: str | None = origin.tag
        self._origin = origin
        self._table = origin.request.table
        self._checksum_files: dict[str, bytes | None] = {}

    def fetch(self, platform: Platform) -> Artifact:
        one_file = self._origin.is_one_file
        # Without `binary`, users run a file that has no archive's extension as it is, and so do we.
        may_be_archive = platform.binary is not None or (one_file and platform.name != "jvm")
        with local_errors():
            asset = self._origin.find("" if one_file else fill_release(platform.asset, self.tag))
            claims = [] if one_file else self._claims(asset, platform)
            stored = cache.obtain(asset, claims, may_be_archive=may_be_archive)
        is_the_binary = one_file and not stored.is_archive
        pattern = fill_release(platform.binary, self.tag) if platform.binary and not is_the_binary else None
        name, member = choose_program(stored, pattern, platform)
        checked_by = self._origin.checked_by(asset, stored.hashes["sha256"])
        return Artifact(
            platform=platform.name,
            asset=stored.name,
            sha256=stored.hashes["sha256"],
            root=stored.root,
            binary=stored.root / name,
            binary_sha256=member.sha256,
            verified_by=tuple(dict.fromkeys([*checked_by, *(claim.by for claim in claims)])),
        )

    def check_also(self) -> Check | None:
        """Whether the further assets that the suite names exist; None if it names none."""
        if not self._table.also or self._origin.is_one_file:
            return None
        patterns = [fill_release(pattern, self.tag) for pattern in self._table.also]
        try:
            with local_errors():
                missing = [pattern for pattern in patterns if not self._origin.has(pattern)]
        except SuiteError:
            raise
        except SmokeError as error:
            return Check.from_error(error, "also")
        if missing:
            message = f"{self._origin.title} has no asset {some(missing, 12)}"
            return Check("also", "fail", message, "Publish what is missing, or take it out of `also`.")
        return Check("also", "pass", f"found {some(patterns)}")

    def asset_names(self) -> list[str] | None:
        """Every shipped file; None where the source cannot list them."""
        with local_errors():
            return self._origin.names()

    def support_files(self) -> set[str]:
        """Those of `asset_names` that are checksum files or match `also`."""
        if self._origin.is_one_file:
            return set()
        names = set(self.asset_names() or ())
        patterns = [fill_release(pattern, self.tag) for pattern in self._table.also]
        found = {name for pattern in patterns for name in matching(pattern, names)}
        if self._table.checksums:
            for pattern in {self._checksum_name(name) for name in names}:
                found.update(matching(pattern, names) if is_glob(pattern) else names & {pattern})
        return found

    def _claims(self, asset: Asset, platform: Platform) -> list[StatedHash]:
        claims = [*self._published_claims(asset.name), *asset.claims]
        if platform.sha256:
            hint = f"If these are the bytes you mean to test, update `sha256` in [platforms.{platform.name}]."
            claims.append(StatedHash("the suite's sha256", "sha256", platform.sha256.lower(), hint))
        if not claims and self._origin.needs_verifying and self._table.checksums is not False:
            raise SuiteError(
                f"nothing verifies {asset.name} from {self._origin.title}",
                "Name the release's checksum file in `checksums`, pin the file with `sha256`, "
                "or accept it unverified with `checksums = false`.",
            )
        return claims

    def _published_claims(self, asset: str) -> list[StatedHash]:
        if not self._table.checksums:
            return []
        file = self._checksum_name(asset)
        if file not in self._checksum_files:
            self._checksum_files[file] = self._origin.read(file)
        content = self._checksum_files[file]
        if content is not None:
            return claims_in(file, content, asset)
        if self._origin.checksums_may_be_absent:
            return []
        present = self._origin.names()
        raise BrokenRelease(
            "checksum",
            f"{self._origin.title} has no checksum file {file}"
            + (f"\n  It has: {some(present, 12)}" if present else ""),
            "Publish it, or correct `checksums`.",
        )

    def _checksum_name(self, asset: str) -> str:
        template = fill_release(self._table.checksums or "", self.tag)
        return fill(template, {"asset": asset}).removeprefix("./")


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
        from harness.sources.http import UrlSource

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


def choose_program(stored: Contents, pattern: str | None, platform: Platform) -> tuple[str, Member]:
    linked = {link: stored.files[end] for link, end in stored.links.items() if end in stored.files}
    members = stored.files | linked
    name = _obvious(stored, platform) if pattern is None else _named(stored, pattern, members)
    if platform.target.os in ("linux", "macos") and not members[name].executable:
        raise BrokenRelease(
            "exec-bit",
            f"{name} is stored in {stored.name} without its exec bit, so users get 'Permission denied'",
            "Likely cause: it passed through actions/upload-artifact, or was packed on Windows. "
            "Run chmod +x on it just before packing.",
        )
    return name, members[name]


def _named(stored: Contents, pattern: str, members: dict[str, Member]) -> str:
    matches = matching(pattern, members)
    if len(matches) == 1:
        return matches[0]
    namesakes = [name for name in members if name.rpartition("/")[2] == pattern]
    if not matches and len(namesakes) == 1:
        return namesakes[0]
    if matches:
        problem = f"{len(matches)} files in {stored.name} match {pattern}: {some(matches, 12)}"
    elif stored.is_archive:
        programs_first = sorted(members, key=lambda name: (not members[name].is_program, name))
        problem = f"{stored.name} holds no {pattern}\n  It holds: {some(programs_first, 12)}"
    else:
        problem = f"{stored.name} is no archive, so it holds no {pattern}"
    raise BrokenRelease("asset", problem, "Correct the archive's layout, or `binary` in the suite.")


def _obvious(stored: Contents, platform: Platform) -> str:
    names = sorted(stored.files)
    if len(names) == 1:
        return names[0]
    if suffix := {"jvm": ".jar", "windows": ".exe"}.get(platform.target.os):
        programs = [name for name in names if name.lower().endswith(suffix)]
    else:
        library = re.compile(r"\.(so(\.[0-9]+)*|dylib|node)$")
        programs = [name for name in names if stored.files[name].is_program and not library.search(name)]
    if len(programs) == 1:
        return programs[0]
    raise SuiteError(
        f"{stored.name} holds {count(len(names), 'file')}, and which is the program is not obvious: "
        f"{some(programs or names, 12)}",
        f"Name it with `binary` in [platforms.{platform.name}].",
    )
