"""A release, whatever its source, and how npm and pip are called."""

import copy
import os
import re
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from harness.batch import is_batch_file, through_cmd
from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.files import hash_file
from harness.progress import Progress
from harness.redaction import without_credentials, without_logins
from harness.release.artifact import Artifact, Unpacked
from harness.release.source_name import parse_source
from harness.release.sources.cache import Asset, in_full, obtain
from harness.release.sources.checksums import ExpectedHash, FoundChecksums, hashes_if_listed, hashes_in
from harness.release.sources.manifests import Manifest
from harness.release.sources.program import Offer, choose_program, is_glob, matching
from harness.result import Check, recorded_in
from harness.suite.model import Platform, ReleaseTable
from harness.text import decoded, first_lines, some
from harness.versions import fill, fill_release, placeholders, stable_tags, version_key, version_of

LATEST = "latest"
TOOL_TIMEOUT = 900
Reply = subprocess.CompletedProcess[str]
_SIDECARS = (".sha256", ".sha512", ".sha256sum", ".sha512sum", ".sha1", ".md5", ".sig", ".asc", ".minisig")
_LINUX_PACKAGE = r"\.(deb|rpm|apk|pkg\.tar\.\w+)$"
# npm and pip both take a word with such an ending for a local file.
_PACKAGE_ENDINGS = (".tgz", ".tar", ".gz", ".zip", ".whl")


class Listing(NamedTuple):
    """A source's published tags, oldest first."""

    stable: list[str]
    left_out: list[str]  # pre-releases, and tags without a version


class Release(ABC):
    """Each kind of source has a subclass. A new one can only list tags, and `at` settles on one of them."""

    needs_verifying = False  # a download that nothing vouches for is refused
    is_one_file = False
    folder: Path | None = None  # where the files lie on this machine
    manifest: Manifest | None = None
    tag: str | None = None
    prereleases: Collection[str] = ()  # those of `tags` that it marks so, whatever their names say
    launchers: list[Unpacked]  # those found among a folder's files
    read: Callable[[str], bytes | None]  # `_read`, once for each file

    def __init__(
        self, source: str, base: Path, table: ReleaseTable, platforms: Sequence[Platform], progress: Progress
    ) -> None:
        self.source, self.name = without_credentials(source), parse_source(source).name
        self.base = base  # what a folder is relative to
        self.table, self.platforms, self.progress = table, platforms, progress
        self.home = parse_source(table.source)  # the suite's own, whatever --from says
        self._set_up()

    def _set_up(self) -> None:  # noqa: B027 - not every source needs it
        """Refuse a malformed name, and get ready to ask the source."""

    def _open(self) -> None:  # noqa: B027
        """Settle on the release of `tag`. If that is None, on the latest."""

    @abstractmethod
    def find(self, pattern: str) -> Asset:
        """The file that a platform's `asset` stands for."""

    def has(self, pattern: str) -> bool:
        """Whether the release has such a file, for `also`. Of a package, only fetching it can tell."""
        self._refuse_glob(pattern)
        try:
            obtain(self.find(pattern))
        except BrokenRelease as error:
            if error.check == "asset":
                return False
            raise
        return True

    def asset_names(self) -> list[str] | None:
        """Every shipped file; None where the source cannot list them."""
        return None

    def tags(self) -> list[str]:
        hint = "Use github:OWNER/REPO, npm, pypi:NAME, or a folder with {tag}, such as releases/{tag}."
        raise SuiteError(f"the releases of {self.source} cannot be listed", hint)

    def offer(self) -> Offer:
        hint = "Name pypi:NAME, npm:NAME, github:OWNER/REPO, a folder or one file."
        raise SuiteError(f"the files of {self.source} cannot be listed", hint)

    def _read(self, name: str) -> bytes | None:
        """A small file such as the checksums; None if the release has none of that name."""
        raise SuiteError(f"{self.source} has no checksum files", "Remove `checksums` from [release].")

    @property
    def title(self) -> str:
        return f"{self.source} {self.tag}" if self.tag else self.source

    def at(self, tag: str) -> "Release":
        """That release of the same source."""
        release = copy.copy(self)
        release.tag = None if tag == LATEST else tag
        release.launchers, release.read = [], cache(release._read)
        release._open()
        return release

    def listing(self) -> Listing:
        tags = set(self.tags())
        stable = stable_tags(tags.difference(self.prereleases))
        return Listing(stable, sorted(tags.difference(stable), key=lambda tag: (version_key(tag), tag)))

    def filled(self, asset: str) -> str:
        """Packages spell 1.0-rc.1 as 1.0~rc.1, 1.0_rc.1 or 1.0rc1."""
        version = version_of(self.tag)
        if version and asset.endswith(".whl"):
            from packaging.version import Version

            with suppress(ValueError):
                asset = asset.replace("{version}", str(Version(version)))
        if version and re.search(_LINUX_PACKAGE, asset) and parse_source(self.source).kind != "url":
            asset = asset.replace("{version}", version.replace("-", "*"))
        return fill_release(asset, self.tag)

    def fetch(self, platform: Platform) -> Artifact:
        asset = self.find("" if self.is_one_file else self.filled(platform.asset))
        # Without `binary`, users run a file that has no archive's extension as it is, and so do we.
        if asset.name and platform.binary is None and (not self.is_one_file or platform.name == "jvm"):
            asset = asset._replace(may_be_archive=False)
        if platform.sha256 and not self.is_one_file:
            hint = f"If these are the bytes you mean to test, update `sha256` in [platforms.{platform.name}]."
            pin = ExpectedHash("the suite's sha256", "sha256", platform.sha256.lower(), hint)
            asset = asset._replace(hashes=(*asset.hashes, pin))
        return self.choose(self._unpack(asset), platform)

    def package(self, name: str, stated: Callable[[str], list[ExpectedHash]] | None = None) -> Unpacked:
        """Any file of the release, with no program chosen. `stated` replaces the table's checksum file."""
        asset = self.find(name)
        if not stated:
            return self._unpack(asset)
        return _described(obtain(asset.held_to(stated(asset.name or name))))

    def launcher(self) -> Unpacked | None:
        """The package that users install, if the suite's source is npm:NAME."""
        return self.package(self.home.name) if self.home.kind == "npm" and self.home.name else None

    def choose(self, unpacked: Unpacked, platform: Platform) -> Artifact:
        """Pick the platform's program, and fail if users could not start it."""
        binary = platform.binary and fill_release(platform.binary, self.tag)
        filled = replace(platform, binary=None if self.is_one_file and not unpacked.is_archive else binary)
        artifact = choose_program(unpacked, filled, self.table.source, self.installed_by_users)
        return artifact if artifact.binary_sha256 else self.choose(in_full(unpacked), platform)

    def check_also(self) -> Check | None:
        """Whether the further assets that the suite names exist; None if it names none."""
        patterns = self._also()
        if missing := [pattern for pattern in patterns if not self.has(pattern)]:
            message = f"{self.title} has no asset {some(missing, 12)}"
            return Check("also", "fail", message, "Publish what is missing, or take it out of `also`.")
        return Check("also", "pass", f"found {some(patterns)}") if patterns else None

    def verify_as_shipped(self, verified: Collection[str]) -> list[Check]:
        """Holds the release's other files to its checksum file. `verified` are the platforms' own.

        A run from a folder does without the checksum file, which is often written last. Users cannot.
        """
        if not self.table.checksums:
            return []
        checks = []
        for file in dict.fromkeys(map(self._checksum_name, verified)):
            if self.read(file) is None:
                checks.append(Check.from_error(self._no_checksum_file(file), "checksum"))
        is_its_own = "{asset}" in self.table.checksums
        for name in self.asset_names() or [one for one in self._also() if not is_glob(one) and self.has(one)]:
            file = self._checksum_name(name)
            if name in verified or matching(file, [name]):  # one that lists itself cannot be right in that
                continue
            with recorded_in(checks, "checksum"):
                algorithm = self._algorithms.get(file, "")
                for expected in hashes_if_listed(file, self.read(file), name, algorithm, is_its_own):
                    expected.verify(name, self.hash_of(name, expected.algorithm))
        return checks

    def found_checksums(self) -> FoundChecksums:
        return FoundChecksums(self.asset_names() or [], self.read, self._algorithms)

    @property
    def _algorithms(self) -> Mapping[str, str]:
        return self.manifest.checksum_files if self.manifest else {}

    def hash_of(self, name: str, algorithm: str = "sha256") -> str:
        """Of one of the release's files, which is downloaded only if the source states no such hash."""
        asset = self.find(name)
        for stated in asset.hashes:
            if stated.algorithm == algorithm:
                return stated.value
        with tempfile.TemporaryDirectory() as folder:
            return hash_file(asset.save(Path(folder)), algorithm)

    def support_files(self) -> set[str]:
        """Those of `asset_names` that are checksum files or match `also`."""
        names = set(self.asset_names() or ())
        patterns = {*self._also(), *map(self._checksum_name, names)}
        found = names & patterns
        for pattern in filter(is_glob, patterns):
            found.update(matching(pattern, names))
        return found

    def _also(self) -> list[str]:
        return [self.filled(pattern).removeprefix("./") for pattern in self.table.also]

    def installed_by_users(self) -> list[Unpacked]:
        with suppress(BrokenRelease):
            if launcher := self.launcher():
                return [launcher]
        return self.launchers

    def _unpack(self, asset: Asset) -> Unpacked:
        """Verified as the suite says."""
        if self.table.checksums:
            file = self._checksum_name(asset.name)
            if (content := self.read(file)) is not None:
                asset = asset.held_to(hashes_in(file, content, asset.name, self._algorithms.get(file, "")))
            elif not self.folder:  # where it is often written last
                raise self._no_checksum_file(file)
            elif stated := self.found_checksums().stated_for(asset.name):
                asset = asset.held_to(stated)
            else:
                self.progress.note(f"{asset.name} is not verified: {self.source} has no {file} yet")
        if not asset.hashes and self.needs_verifying and self.table.checksums is not False:
            raise SuiteError(
                f"nothing verifies {asset.name} from {self.title}",
                "Name the release's checksum file in `checksums`, pin the file with `sha256`, "
                "or accept it unverified with `checksums = false`.",
            )
        return _described(obtain(asset), with_claims=self.home.kind == "npm" and bool(self.home.name))

    def _checksum_name(self, asset: str) -> str:
        template = fill_release(self.table.checksums or "", self.tag)
        return fill(template, {"asset": asset}).removeprefix("./")

    def _no_checksum_file(self, file: str) -> BrokenRelease:
        message = f"{self.title} has no checksum file {file}{_listed(self.asset_names())}"
        return BrokenRelease("checksum", message, "Write it from the final files, or correct `checksums`.")

    def _without_sidecars(self, pattern: str, matches: list[str]) -> list[str]:
        """A glob for a program does not mean the checksum files and signatures that share its name."""
        if not is_glob(pattern):
            return matches
        sums = matching(fill(self.table.checksums or "", placeholders(self.tag) | {"asset": "?*"}), matches)
        return [name for name in matches if name not in sums and not name.lower().endswith(_SIDECARS)]

    def _only(self, pattern: str, matches: list[str]) -> str:
        if not matches:
            raise self._missing(pattern, self.asset_names())
        if len(matches) > 1 and all(name.endswith(".whl") for name in matches):
            from harness.release.sources.pypi import without_other_builds

            matches = without_other_builds(matches)
        if len(matches) > 1:
            message = f"{len(matches)} assets of {self.title} match {pattern}: {some(matches, 12)}"
            raise BrokenRelease("asset", message, "Remove the surplus files, or narrow `asset`.")
        return matches[0]

    def _missing(self, pattern: str, present: list[str] | None) -> BrokenRelease:
        hint = "Publish it, or correct `asset`. If this release never had it, say so with `releases`."
        return BrokenRelease("asset", f"{self.title} has no asset {pattern}{_listed(present)}", hint)

    def _refuse_glob(self, pattern: str) -> None:
        if is_glob(pattern):
            raise NoVerdict(f"cannot look for {pattern}: {self.source} lists no files", "Remove `also`.")


def _listed(present: list[str] | None) -> str:
    return "" if present is None else f"\n  It has: {some(sorted(present), 12) or 'no files'}"


def not_found(problem: str, hint: str = "Check the source's name, the release and your login.") -> NoVerdict:
    return NoVerdict(f"release not found: {problem}", hint)


def _described(package: Unpacked, *, with_claims: bool = True) -> Unpacked:
    """With what its metadata says. A suite that names npm packages one by one is not held to their claims."""
    if package.is_wheel:
        from harness.release.sources.pypi import claims_of_wheel, dependencies_of

        claims, needs = claims_of_wheel(package.asset), dependencies_of(package)
    elif package.is_npm:
        from harness.release.sources.npm import claims_of, manifest_of

        manifest = manifest_of(package.root)
        claims = claims_of(manifest) if with_claims else []
        needs = [*manifest.dependencies, *manifest.optional_dependencies, *manifest.peer_dependencies]
    else:
        return package
    return replace(package, claims=tuple(claims), dependencies=tuple(needs))


def is_plain(word: str, form: str) -> bool:
    """False for what npm or pip could read as an option, a path or anything else than `form`."""
    return bool(re.fullmatch(form, word, re.ASCII)) and not word.lower().endswith(_PACKAGE_ENDINGS)


def require(word: str, form: str, meaning: str, example: str) -> None:
    if not is_plain(word, form):
        raise SuiteError(f"{word!r} is not {meaning}", f"Write one such as {example}.")


def run_tool(
    command: list[str], defaults: Mapping[str, str], forced: Mapping[str, str] = {}, cwd: Path | None = None
) -> Reply:
    """`defaults` are variables that the user's own settings override. `forced` override the user's."""
    own = {name.lower() for name in os.environ}
    env = {name: value for name, value in defaults.items() if name.lower() not in own} | dict(os.environ)
    line, variables = through_cmd(command) if is_batch_file(command[0]) else (command, {})
    env |= {**forced, **variables}
    try:
        done = subprocess.run(
            line, stdin=subprocess.DEVNULL, capture_output=True, cwd=cwd, env=env, timeout=TOOL_TIMEOUT
        )
    except subprocess.TimeoutExpired as error:
        message = f"{command[0]} did not finish in {TOOL_TIMEOUT} seconds"
        raise NoVerdict(message, "Check the network, then run again.") from error
    except OSError as error:
        raise NoVerdict(f"cannot start {command[0]}: {error.strerror}", "Install it again.") from error
    return Reply(command, done.returncode, decoded(done.stdout), decoded(done.stderr))


def tool_failed(tool: str, doing: str, output: str) -> NoVerdict:
    hint = f"Check the network, the free space, and {tool}'s registry settings and login."
    return NoVerdict(f"{tool} could not {doing}{first_lines(without_logins(output))}", hint)
