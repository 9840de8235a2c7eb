"""From a source to a verified, unpacked and cached `Artifact`."""

import copy
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness.errors import BrokenRelease, SmokeError, SuiteError
from harness.files import hash_file
from harness.platforms import Claim, claims_in_tag
from harness.progress import SILENT, Progress
from harness.redaction import without_credentials
from harness.release.artifact import Artifact, Unpacked
from harness.release.sources import cache
from harness.release.sources.checksums import StatedHash, claims_in, is_listed, verify
from harness.release.sources.program import choose_program, programs_of
from harness.release.sources.source import (
    LATEST,
    Asset,
    Offer,
    Request,
    Source,
    is_glob,
    local_errors,
    matching,
)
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


class Release:
    def __init__(self, origin: Source) -> None:
        self.source: str = origin.label
        self.tag: str | None = origin.tag
        self.folder: Path | None = origin.folder
        self.is_one_file = origin.is_one_file
        self.launchers: list[Unpacked] = []  # those found among a folder's files
        self.progress = origin.request.progress
        self._origin = origin
        self._table = origin.request.table
        self._checksum_files: dict[str, bytes | None] = {}

    def fetch(self, platform: Platform) -> Artifact:
        one_file = self._origin.is_one_file
        # Without `binary`, users run a file that has no archive's extension as it is, and so do we.
        may_be_archive = platform.binary is not None or (one_file and platform.name != "jvm")
        name = "" if one_file else fill_release(platform.asset, self.tag)
        return self.choose(self._obtain(name, platform, may_be_archive), platform)

    def package(self, asset: str, stated: Callable[[str], list[StatedHash]] | None = None) -> Unpacked:
        """Any file of the release, with no program chosen. `stated` replaces the table's checksum file."""
        return self._obtain(asset, None, True, stated)

    def launcher(self) -> Unpacked | None:
        """The package that users install, if the suite's source is npm:NAME."""
        home = self._table.source
        return self.package(home.removeprefix("npm:")) if home.startswith("npm:") else None

    def offer(self) -> Offer:
        with local_errors():
            return self._origin.offer()

    def read(self, name: str) -> bytes | None:
        """A small file, such as the checksums."""
        if name not in self._checksum_files:
            with local_errors():
                self._checksum_files[name] = self._origin.read(name)
        return self._checksum_files[name]

    def at(self, tag: str) -> "Release":
        """Another release of the same source."""
        origin = copy.copy(self._origin)
        with local_errors():
            origin.open(tag)
        return Release(origin)

    def listing(self) -> "Listing":
        return _listing(self._origin)

    def choose(self, unpacked: Unpacked, platform: Platform) -> Artifact:
        """Pick the platform's program, and fail if users could not start it."""
        binary = platform.binary and fill_release(platform.binary, self.tag)
        if self.is_one_file and not unpacked.is_archive:
            binary = None
        return choose_program(unpacked, platform, binary, self._table.source, self._launchers)

    def _launchers(self) -> list[Unpacked]:
        """The packages that users install."""
        with suppress(BrokenRelease):
            if launcher := self.launcher():
                return [launcher]
        return self.launchers

    def _obtain(
        self,
        name: str,
        platform: Platform | None,
        may_be_archive: bool,
        stated: Callable[[str], list[StatedHash]] | None = None,
    ) -> Unpacked:
        with local_errors():
            asset = self._origin.find(name)
            if self._origin.is_one_file:
                hashes = []
            elif stated:
                hashes = [*stated(asset.name), *asset.claims]
            else:
                hashes = self._stated_hashes(asset, platform)
            stored = cache.obtain(asset, hashes, may_be_archive=may_be_archive)
        checked_by = self._origin.checked_by(asset, stored.hashes["sha256"])
        return Unpacked(
            asset=stored.name,
            sha256=stored.hashes["sha256"],
            root=stored.root,
            verified_by=tuple(dict.fromkeys([*checked_by, *(hash.by for hash in hashes)])),
            is_archive=stored.is_archive,
            files=stored.files,
            links=stored.links,
            shut=stored.shut,
            packed=stored.packed,
            claims=tuple(self._claims_of(stored, is_discovered=stated is not None)),
        )

    def _claims_of(self, stored: cache.Contents, *, is_discovered: bool) -> list[Claim]:
        if stored.packed and stored.name.endswith(".whl"):
            return claims_of_wheel(stored.name)
        if stored.packed and (is_discovered or self._table.source.startswith("npm:")):
            from harness.release.sources.npm import claims_of, manifest_of

            return claims_of(manifest_of(stored.root))
        return []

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

    def verify_as_shipped(self, verified: Collection[str]) -> list[Check]:
        """Holds the release's other files to its checksum file. `verified` are the platforms' own.

        A run from a folder does without the checksum file, which is often written last. Users cannot.
        """
        if not self._table.checksums:
            return []
        checks = []
        names = self.asset_names()
        if names is None:
            patterns = [fill_release(pattern, self.tag) for pattern in self._table.also]
            names = [name for name in patterns if not is_glob(name) and self._origin.has(name)]
        with local_errors():
            for file in dict.fromkeys(map(self._checksum_name, verified)):
                if self.read(file) is None:
                    hint = "Write it before the gate, from the final files, or correct `checksums`."
                    checks.append(
                        Check("checksum", "fail", f"{self._origin.title} has no checksum file {file}", hint)
                    )
            for name in names:
                if name not in verified:
                    with recorded_in(checks, "checksum"):
                        self._verify_if_listed(name)
        return checks

    def hash_of(self, name: str, algorithm: str = "sha256") -> str:
        """Of one of the release's files, which is downloaded only if the source states no such hash."""
        import tempfile

        with local_errors():
            asset = self._origin.find(name)
            for claim in asset.claims:
                if claim.algorithm == algorithm:
                    return claim.value
            with tempfile.TemporaryDirectory() as folder:
                return hash_file(asset.save(Path(folder)), algorithm)

    def _verify_if_listed(self, name: str) -> None:
        file = self._checksum_name(name)
        content = self.read(file)
        # A checksum file may list itself, and cannot be right in that.
        if content is None or matching(file, [name]):
            return
        is_its_own = "{asset}" in str(self._table.checksums)
        if not is_listed(name, content, is_its_own=is_its_own):
            return  # a signature, say, is made later
        claims = claims_in(file, content, name)
        verify(name, {claim.algorithm: self.hash_of(name, claim.algorithm) for claim in claims}, claims)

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
        if self._table.checksums:
            patterns += {self._checksum_name(name) for name in names}
        found = names.intersection(patterns)
        for pattern in patterns:
            if is_glob(pattern) or pattern.startswith("./"):
                found.update(matching(pattern, names))
        return found

    def _stated_hashes(self, asset: Asset, platform: Platform | None) -> list[StatedHash]:
        claims = [*self._published_claims(asset.name), *asset.claims]
        if platform and platform.sha256:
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
        content = self.read(file)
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
        return _listing(_choose_source(table, platforms, folder, source, progress))


def _listing(origin: Source) -> Listing:
    with local_errors():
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
        from harness.release.sources.github import GitHubSource

        return GitHubSource(request)
    if text == "npm" or text.startswith("npm:"):
        from harness.release.sources.npm import NpmSource

        return NpmSource(request)
    if text.startswith("pypi:"):
        from harness.release.sources.pypi import PypiSource

        return PypiSource(request)
    if text.lower().startswith(("https://", "http://")):
        from harness.release.sources.http import UrlSource

        return UrlSource(request)

    from harness.release.sources.folder import FileSource, FolderSource

    base = folder if override is None else Path()
    has_scheme = re.match(r"[A-Za-z][A-Za-z0-9+]+:", text)  # a drive has one letter
    if not text or "\0" in text or (has_scheme and not (base / text).exists()):
        raise SuiteError(
            f"{without_credentials(text)!r} is not a source",
            "Write github:OWNER/REPO, npm:NAME, pypi:NAME, an https URL with {asset}, or a folder.",
        )
    if override is not None and Path(text).is_file():
        return FileSource(request)
    return FolderSource(request, base)


def claims_of_wheel(file: str) -> list[Claim]:
    from harness.release.sources.pypi import wheel_named

    wheel = wheel_named(file)
    claims: dict[Claim, Claim] = {}
    for tag in wheel.platforms if wheel else []:
        for claim in claims_in_tag(tag):
            claims.setdefault(claim._replace(text=""), claim)  # two tags may say the same
    return list(claims.values())
