"""From a source to a verified, unpacked and cached `Artifact`."""

import copy
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.files import hash_file
from harness.platforms import Claim, claims_in_tag
from harness.progress import SILENT, Progress
from harness.redaction import without_credentials
from harness.release.artifact import Artifact, Unpacked
from harness.release.source_name import parse_source
from harness.release.sources import cache
from harness.release.sources.checksums import ExpectedHash, hashes_in, is_listed, verify
from harness.release.sources.program import choose_program, programs_of
from harness.release.sources.source import LATEST, Offer, Source, SourceOptions, is_glob, matching
from harness.result import Check, recorded_in
from harness.suite.model import Platform, ReleaseTable
from harness.text import some
from harness.versions import fill, fill_release, stable_tags, version_key

__all__ = [
    "PACKING_CHECKS",
    "Listing",
    "Release",
    "claims_of_wheel",
    "follows_the_tag",
    "list_releases",
    "open_release",
    "programs_of",
]

# A file that fails one of these was published and arrived whole, so the fault lies in how it was packed.
PACKING_CHECKS = ("exec-bit", "archive")


class Listing(NamedTuple):
    """A source's published tags, oldest first."""

    stable: list[str]
    left_out: list[str]  # pre-releases, and tags without a version


class Release:
    def __init__(self, origin: Source, tag: str) -> None:
        origin.open(tag)
        self.source: str = origin.label
        self.tag: str | None = origin.tag
        self.folder: Path | None = origin.folder
        self.is_one_file = origin.is_one_file
        self.launchers: list[Unpacked] = []  # those found among a folder's files
        self.progress = origin.progress
        self._origin = origin
        self._table = origin.table
        self._home = parse_source(origin.table.source)  # the suite's own, whatever --from says
        self._checksum_files: dict[str, bytes | None] = {}

    def at(self, tag: str) -> "Release":
        """Another release of the same source."""
        return Release(copy.copy(self._origin), tag)

    def listing(self) -> Listing:
        return _listing(self._origin)

    def offer(self) -> Offer:
        return self._origin.offer()

    def asset_names(self) -> list[str] | None:
        """Every shipped file; None where the source cannot list them."""
        return self._origin.names()

    def read(self, name: str) -> bytes | None:
        """A small file, such as the checksums."""
        if name not in self._checksum_files:
            self._checksum_files[name] = self._origin.read(name)
        return self._checksum_files[name]

    def fetch(self, platform: Platform) -> Artifact:
        # Without `binary`, users run a file that has no archive's extension as it is, and so do we.
        may_be_archive = platform.binary is not None or (self.is_one_file and platform.name != "jvm")
        asset = self._origin.find("" if self.is_one_file else fill_release(platform.asset, self.tag))
        return self.choose(self._unpack(asset, self._expected(asset, platform), may_be_archive), platform)

    def package(self, name: str, stated: Callable[[str], list[ExpectedHash]] | None = None) -> Unpacked:
        """Any file of the release, with no program chosen. `stated` replaces the table's checksum file."""
        asset = self._origin.find(name)
        if not stated:
            return self._unpack(asset, self._expected(asset, None), True)
        return self._unpack(asset, [*stated(asset.name or name), *asset.hashes], True, is_discovered=True)

    def launcher(self) -> Unpacked | None:
        """The package that users install, if the suite's source is npm:NAME."""
        return self.package(self._home.name) if self._home.kind == "npm" and self._home.name else None

    def choose(self, unpacked: Unpacked, platform: Platform) -> Artifact:
        """Pick the platform's program, and fail if users could not start it."""
        binary = platform.binary and fill_release(platform.binary, self.tag)
        if self.is_one_file and not unpacked.is_archive:
            binary = None
        return choose_program(unpacked, platform, binary, self._table.source, self._launchers)

    def check_also(self) -> Check | None:
        """Whether the further assets that the suite names exist; None if it names none."""
        if not (patterns := self._also()):
            return None
        try:
            missing = [pattern for pattern in patterns if not self._origin.has(pattern)]
        except (BrokenRelease, NoVerdict) as error:
            return Check.from_error(error, "also")
        if missing:
            message = f"{self._origin.title} has no asset {some(missing, 12)}"
            return Check("also", "fail", message, "Publish what is missing, or take it out of `also`.")
        return Check("also", "pass", f"found {some(patterns)}")

    def verify_as_shipped(self, verified: Collection[str]) -> list[Check]:
        """Holds the release's other files to its checksum file. `verified` are the platforms' own.

        A run from a folder does without the checksum file, which is often written last. Users cannot.
        """
        if not self._table.checksums:
            return []
        checks = []
        for file in dict.fromkeys(map(self._checksum_name, verified)):
            if self.read(file) is None:
                message = f"{self._origin.title} has no checksum file {file}"
                hint = "Write it before the gate, from the final files, or correct `checksums`."
                checks.append(Check("checksum", "fail", message, hint))
        names = self.asset_names()
        if names is None:
            names = [name for name in self._also() if not is_glob(name) and self._origin.has(name)]
        for name in names:
            if name not in verified:
                with recorded_in(checks, "checksum"):
                    self._verify_if_listed(name)
        return checks

    def hash_of(self, name: str, algorithm: str = "sha256") -> str:
        """Of one of the release's files, which is downloaded only if the source states no such hash."""
        import tempfile

        asset = self._origin.find(name)
        for stated in asset.hashes:
            if stated.algorithm == algorithm:
                return stated.value
        with tempfile.TemporaryDirectory() as folder:
            return hash_file(asset.save(Path(folder)), algorithm)

    def support_files(self) -> set[str]:
        """Those of `asset_names` that are checksum files or match `also`."""
        names = set(self.asset_names() or ())
        patterns = self._also()
        if self._table.checksums:
            patterns += {self._checksum_name(name) for name in names}
        found = names.intersection(patterns)
        for pattern in patterns:
            if is_glob(pattern) or pattern.startswith("./"):
                found.update(matching(pattern, names))
        return found

    def _also(self) -> list[str]:
        return [fill_release(pattern, self.tag) for pattern in self._table.also]

    def _launchers(self) -> list[Unpacked]:
        """The packages that users install."""
        with suppress(BrokenRelease):
            if launcher := self.launcher():
                return [launcher]
        return self.launchers

    def _unpack(
        self,
        asset: cache.Asset,
        expected: list[ExpectedHash],
        may_be_archive: bool,
        is_discovered: bool = False,
    ) -> Unpacked:
        stored = cache.obtain(asset, expected, may_be_archive=may_be_archive)
        checked_by = self._origin.checked_by(asset, stored.hashes["sha256"])
        claims: list[Claim] = []
        if stored.packed and stored.name.endswith(".whl"):
            claims = claims_of_wheel(stored.name)
        elif stored.packed and (is_discovered or (self._home.kind == "npm" and self._home.name)):
            from harness.release.sources.npm import claims_of, manifest_of

            claims = claims_of(manifest_of(stored.root))
        return Unpacked(
            asset=stored.name,
            sha256=stored.hashes["sha256"],
            root=stored.root,
            verified_by=tuple(dict.fromkeys([*checked_by, *(one.by for one in expected)])),
            is_archive=stored.is_archive,
            files=stored.files,
            links=stored.links,
            shut=stored.shut,
            packed=stored.packed,
            claims=tuple(claims),
        )

    def _expected(self, asset: cache.Asset, platform: Platform | None) -> list[ExpectedHash]:
        expected = [*self._published_hashes(asset.name or ""), *asset.hashes]
        if platform and platform.sha256 and not self.is_one_file:
            hint = f"If these are the bytes you mean to test, update `sha256` in [platforms.{platform.name}]."
            expected.append(ExpectedHash("the suite's sha256", "sha256", platform.sha256.lower(), hint))
        if not expected and self._origin.needs_verifying and self._table.checksums is not False:
            raise SuiteError(
                f"nothing verifies {asset.name} from {self._origin.title}",
                "Name the release's checksum file in `checksums`, pin the file with `sha256`, "
                "or accept it unverified with `checksums = false`.",
            )
        return expected

    def _published_hashes(self, asset: str) -> list[ExpectedHash]:
        if not self._table.checksums:
            return []
        file = self._checksum_name(asset)
        content = self.read(file)
        if content is not None:
            return hashes_in(file, content, asset)
        if self.folder:  # where it is often written last
            return []
        present = self.asset_names()
        listing = f"\n  It has: {some(present, 12)}" if present else ""
        message = f"{self._origin.title} has no checksum file {file}{listing}"
        raise BrokenRelease("checksum", message, "Publish it, or correct `checksums`.")

    def _verify_if_listed(self, name: str) -> None:
        file = self._checksum_name(name)
        content = self.read(file)
        # A checksum file may list itself, and cannot be right in that.
        if content is None or matching(file, [name]):
            return
        if not is_listed(name, content, is_its_own="{asset}" in str(self._table.checksums)):
            return  # a signature, say, is made later
        expected = hashes_in(file, content, name)
        verify(name, {one.algorithm: self.hash_of(name, one.algorithm) for one in expected}, expected)

    def _checksum_name(self, asset: str) -> str:
        template = fill_release(self._table.checksums or "", self.tag)
        return fill(template, {"asset": asset}).removeprefix("./")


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
    return Release(_choose_source(table, platforms, folder, source, progress), tag or table.tag or LATEST)


def list_releases(
    table: ReleaseTable,
    platforms: Sequence[Platform],
    *,
    folder: Path,
    source: str | None = None,
    progress: Progress = SILENT,
) -> Listing:
    return _listing(_choose_source(table, platforms, folder, source, progress))


def _listing(origin: Source) -> Listing:
    tags = set(origin.tags())
    stable = stable_tags(tags.difference(origin.prereleases))
    return Listing(stable, sorted(tags.difference(stable), key=lambda tag: (version_key(tag), tag)))


def follows_the_tag(
    table: ReleaseTable, platforms: Sequence[Platform], *, folder: Path, source: str | None = None
) -> bool:
    """False if the source serves the same files whichever release is asked for."""

    def has_tag(template: str) -> bool:
        return "{tag}" in template or "{version}" in template

    if parse_source(source or table.source).is_registry:
        return True
    origin = _choose_source(table, platforms, folder, source, SILENT)
    return not origin.is_one_file and (has_tag(origin.name) or all(has_tag(one.asset) for one in platforms))


def _choose_source(
    table: ReleaseTable, platforms: Sequence[Platform], folder: Path, override: str | None, progress: Progress
) -> Source:
    text = table.source if override is None else override
    options = SourceOptions(text, table, platforms, progress)
    kind = parse_source(text).kind
    if kind == "github":
        from harness.release.sources.github import GitHubSource

        return GitHubSource(options)
    if kind == "npm":
        from harness.release.sources.npm import NpmSource

        return NpmSource(options)
    if kind == "pypi":
        from harness.release.sources.pypi import PypiSource

        return PypiSource(options)
    if kind == "url":
        from harness.release.sources.http import UrlSource

        return UrlSource(options)

    from harness.release.sources.folder import FileSource, FolderSource

    base = folder if override is None else Path()
    has_scheme = re.match(r"[A-Za-z][A-Za-z0-9+]+:", text)  # a drive has one letter
    if not text or "\0" in text or (has_scheme and not (base / text).exists()):
        raise SuiteError(
            f"{without_credentials(text)!r} is not a source",
            "Write github:OWNER/REPO, npm:NAME, pypi:NAME, an https URL with {asset}, or a folder.",
        )
    if override is not None and Path(text).is_file():  # which nothing else of the release comes with
        return FileSource(options._replace(table=replace(table, checksums=False, also=[])))
    return FolderSource(options, base)


def claims_of_wheel(file: str) -> list[Claim]:
    from harness.release.sources.pypi import wheel_named

    wheel = wheel_named(file)
    claims: dict[Claim, Claim] = {}
    for tag in wheel.platforms if wheel else []:
        for claim in claims_in_tag(tag):
            claims.setdefault(claim._replace(text=""), claim)  # two tags may say the same
    return list(claims.values())
