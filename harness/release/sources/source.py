"""What every source provides, and what npm and PyPI share."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.progress import Progress
from harness.redaction import without_credentials, without_logins
from harness.release.source_name import parse_source
from harness.release.sources import cache
from harness.release.sources.cache import Asset
from harness.suite.model import Platform, ReleaseTable
from harness.text import decoded, first_lines, some
from harness.versions import fill, placeholders, version_of

LATEST = "latest"
TOOL_TIMEOUT = 900
_SIDECARS = (".sha256", ".sha512", ".sha256sum", ".sha512sum", ".sha1", ".md5", ".sig", ".asc", ".minisig")
# npm and pip both take a word with such an ending for a local file.
PACKAGE_ENDINGS = (".tgz", ".tar", ".gz", ".zip", ".whl")


class SourceOptions(NamedTuple):
    source: str  # the table's, or the one that overrides it
    table: ReleaseTable
    platforms: Sequence[Platform]  # those that may be fetched, best first
    progress: Progress


class Offer(NamedTuple):
    """The files of a release that may hold native code, before any is fetched."""

    names: list[str]  # each as `find` takes it
    passed_over: dict[str, str]  # the others, and why


class Source(ABC):
    needs_verifying = True  # a download that nothing vouches for is refused
    is_one_file = False
    folder: Path | None = None  # where the files lie on this machine
    tag: str | None = None
    prereleases: Collection[str] = ()  # those of `tags` that it marks so, whatever their names say

    def __init__(self, options: SourceOptions) -> None:
        self.name = parse_source(options.source).name
        self.table, self.platforms, self.progress = options.table, options.platforms, options.progress
        self.label = without_credentials(options.source)

    @abstractmethod
    def open(self, tag: str) -> None:
        """Settle on one release, and set `self.tag`."""

    @abstractmethod
    def find(self, pattern: str) -> Asset:
        """The asset that a platform's `asset` stands for."""

    @abstractmethod
    def has(self, pattern: str) -> bool:
        """Whether the release has such a file, for `also`."""

    def checked_by(self, asset: Asset, sha256: str) -> tuple[str, ...]:
        """In words, what `save` verified these bytes with."""
        return ()

    def tags(self) -> list[str]:
        raise SuiteError(
            f"the releases of {self.label} cannot be listed",
            "Use github:OWNER/REPO, npm, pypi:NAME, or a folder with {tag}, such as releases/{tag}.",
        )

    def names(self) -> list[str] | None:
        """Every file of the release, if the source can list them."""
        return None

    def offer(self) -> Offer:
        raise SuiteError(
            f"the files of {self.label} cannot be listed",
            "Name pypi:NAME, npm:NAME, github:OWNER/REPO, a folder or one file.",
        )

    def read(self, name: str) -> bytes | None:
        """A small file such as the checksums; None if the release has none of that name."""
        raise SuiteError(f"{self.label} has no checksum files", "Remove `checksums` from [release].")

    @property
    def title(self) -> str:
        return f"{self.label} {self.tag}" if self.tag else self.label

    def refuse_glob(self, pattern: str) -> None:
        if is_glob(pattern):
            raise NoVerdict(f"cannot look for {pattern}: {self.label} lists no files", "Remove `also`.")

    def without_sidecars(self, pattern: str, matches: list[str]) -> list[str]:
        """A glob for a program does not mean the checksum files and signatures that share its name."""
        if not is_glob(pattern):
            return matches
        sums = matching(fill(self.table.checksums or "", placeholders(self.tag) | {"asset": "?*"}), matches)
        return [name for name in matches if name not in sums and not name.lower().endswith(_SIDECARS)]

    def only(self, pattern: str, matches: list[str]) -> str:
        if len(matches) == 1:
            return matches[0]
        if not matches:
            raise self.missing(pattern, self.names())
        raise BrokenRelease(
            "asset",
            f"{len(matches)} assets of {self.title} match {pattern}: {some(matches, 12)}",
            "Remove the surplus files from the release, or narrow `asset`.",
        )

    def missing(self, pattern: str, present: list[str] | None) -> BrokenRelease:
        listing = "" if present is None else f"\n  It has: {some(sorted(present), 12) or 'no files'}"
        return BrokenRelease(
            "asset",
            f"{self.title} has no asset {pattern}{listing}",
            "Publish the missing file, or correct `asset`. If this release never had the platform, "
            "say so with `releases`.",
        )


def is_glob(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")


def matching(pattern: str, names: Collection[str]) -> list[str]:
    pattern = pattern.removeprefix("./")
    if pattern in names:
        return [pattern]
    return sorted(name for name in names if fnmatchcase(name, pattern))


class PackageSource(Source):
    """A published version never changes, so one that is cached is served without asking again."""

    needs_verifying = False
    version_form: str
    version = ""

    @abstractmethod
    def latest(self) -> str: ...

    @abstractmethod
    def download(self, asset: str, folder: Path) -> Path: ...

    @abstractmethod
    def identity(self, asset: str) -> str:
        """The package, its version, and whatever decides which registry answers. Refuses a wrong `asset`."""

    def open(self, tag: str) -> None:
        self.tag = self.latest() if tag == LATEST else tag
        self.version = version_of(self.tag) or self.tag
        require(self.version, self.version_form, f"an exact version on {self.label}", "1.2.3")

    def find(self, pattern: str) -> Asset:
        return Asset(None, lambda folder: self.download(pattern, folder), self.identity(pattern))

    def has(self, pattern: str) -> bool:
        import tempfile

        self.refuse_glob(pattern)
        try:
            fact = f"exists {self.identity(pattern)}"
            if not cache.is_remembered(fact):
                with tempfile.TemporaryDirectory() as folder:
                    self.download(pattern, Path(folder))
                cache.remember(fact)
        except BrokenRelease as error:
            if error.check == "asset":
                return False
            raise
        return True


def require(word: str, form: str, meaning: str, example: str) -> None:
    """Refuse what npm or pip could read as an option, a path or a range."""
    if not re.fullmatch(form, word, re.ASCII) or word.lower().endswith(PACKAGE_ENDINGS):
        raise SuiteError(f"{word!r} is not {meaning}", f"Write one such as {example}.")


class Reply(NamedTuple):
    ok: bool
    stdout: str
    stderr: str


def run_tool(command: list[str], defaults: Mapping[str, str], forced: Mapping[str, str] = {}) -> Reply:
    """`defaults` are variables that the user's own settings override. `forced` override the user's."""
    import subprocess

    own = {name.lower() for name in os.environ}
    env = {name: value for name, value in defaults.items() if name.lower() not in own} | dict(os.environ)
    env |= forced
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env=env, timeout=TOOL_TIMEOUT
        )
    except subprocess.TimeoutExpired as error:
        message = f"{command[0]} did not finish in {TOOL_TIMEOUT} seconds"
        raise NoVerdict(message, "Check the network, then run again.") from error
    except OSError as error:
        raise NoVerdict(f"cannot start {command[0]}: {error.strerror}", "Install it again.") from error
    return Reply(done.returncode == 0, decoded(done.stdout), decoded(done.stderr))


def tool_failed(tool: str, doing: str, output: str) -> NoVerdict:
    quoted = first_lines(without_logins(output))
    return NoVerdict(
        f"{tool} could not {doing}{quoted}",
        f"Check the network, the free space, and {tool}'s registry settings and login.",
    )
