"""What every source provides, and what the two that go through a package manager share."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.progress import Progress
from harness.redaction import without_credentials, without_logins
from harness.release.sources.checksums import StatedHash
from harness.suite.model import Platform, ReleaseTable
from harness.text import decoded, first_lines, some
from harness.versions import fill, placeholders, version_of

LATEST = "latest"
CHECKSUM = "a checksum or a signature"
_SIDECARS = (".sha256", ".sha512", ".sha256sum", ".sha512sum", ".sha1", ".md5", ".sig", ".asc", ".minisig")
_NO_PROGRAM = {
    CHECKSUM: (
        r"\.(sha[0-9]+(sum)?|md5|b3|sig|asc|minisig|pem|cert|crt|pub|sigstore|bundle|att)$"
        r"|(^|[-_./])(sha[0-9]*sums?|checksums?)([-_.]|$)"
    ),
    "no native file": r"\.(txt|md|jsonl?|ya?ml|toml|xml|html|pdf|spdx|sbom|[dh]|wasm|zsync|sh|ps1|rb|js)$",
    "a format that is not opened": (
        r"\.(deb|rpm|apk|msi|msix|dmg|pkg|snap|nupkg|7z|rar|lz4?|lzma|br|pkg\.tar\.\w+)$"
    ),
    "debug symbols": r"\.(pdb|dwp|debug|dsym)(\.|/|$)|[-_.](dsym|pdb|debuginfo|dbgsym|symbols)[-_.]",
    "source code": r"[-_.](src|sources?|vendor(ed)?)(-[0-9.]+)?\.(tar|tgz|zip|jar)",
    "a static library or an object file": r"\.(a|lib|rlib|rmeta|o|obj)$",
}


class Request(NamedTuple):
    source: str  # the table's, or the one that overrides it
    table: ReleaseTable
    platforms: Sequence[Platform]
    progress: Progress


class Asset(NamedTuple):
    """A file of a release that has been found, and not yet fetched."""

    name: str
    save: Callable[[Path], Path]  # puts it into an empty folder, and returns the file
    identity: str | None  # changes whenever the bytes do; None if the source offers no such thing
    claims: tuple[StatedHash, ...] = ()  # hashes that the source itself states
    is_named_on_saving: bool = False  # a package manager names its own file


class Offer(NamedTuple):
    """The files of a release that may hold native code, before any is fetched."""

    names: list[str]  # each as `find` takes it
    passed_over: dict[str, str]  # the others, and why


class Source(ABC):
    needs_verifying = True  # a download that nothing vouches for is refused
    checksums_may_be_absent = False
    is_one_file = False
    folder: Path | None = None  # where the files lie on this machine
    tag: str | None = None

    def __init__(self, request: Request) -> None:
        self.request = request
        self.label = without_credentials(request.source)

    @abstractmethod
    def open(self, tag: str) -> None:
        """Settle on one release, and set `self.tag`."""

    @abstractmethod
    def find(self, pattern: str) -> Asset:
        """The asset that a platform's `asset` stands for."""

    def checked_by(self, asset: Asset, sha256: str) -> tuple[str, ...]:
        """In words, what `save` had a package manager verify these bytes with."""
        return ()

    def follows_the_tag(self) -> bool:
        """False if it serves the same files whichever release is asked for."""
        return True

    def marks_as_prerelease(self, tag: str) -> bool:
        """For one of `tags`, whatever its name says."""
        return False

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

    def has(self, pattern: str) -> bool:
        names = self.names()
        if names is None:
            raise NoVerdict(f"cannot look for {pattern}: {self.label} lists no files", "Remove `also`.")
        return bool(matching(pattern, names))

    def read(self, name: str) -> bytes | None:
        """A small file such as the checksums; None if the release has none of that name."""
        raise SuiteError(f"{self.label} has no checksum files", "Remove `checksums` from [release].")

    @property
    def title(self) -> str:
        return f"{self.label} {self.tag}" if self.tag else self.label


def sort_out(names: Iterable[str]) -> Offer:
    """By their names alone: what may be a program or an archive of one, and what cannot."""
    offer = Offer([], {})
    for name in names:
        reason = next((why for why, form in _NO_PROGRAM.items() if re.search(form, name, re.I)), None)
        if reason:
            offer.passed_over[name] = reason
        else:
            offer.names.append(name)
    return offer


def is_glob(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")


def matching(pattern: str, names: Collection[str]) -> list[str]:
    pattern = pattern.removeprefix("./")
    if pattern in names:
        return [pattern]
    return sorted(name for name in names if fnmatchcase(name, pattern))


def without_sidecars(pattern: str, matches: list[str], source: Source) -> list[str]:
    """A glob for a program does not mean the checksum files and signatures that share its name."""
    if not is_glob(pattern):
        return matches
    template = source.request.table.checksums or ""
    checksum_files = matching(fill(template, placeholders(source.tag) | {"asset": "?*"}), matches)
    return [name for name in matches if name not in checksum_files and not name.lower().endswith(_SIDECARS)]


def names_the_release(request: Request) -> bool:
    """Whether the source's template, or else every asset's, differs from one release to the next."""
    has_tag = re.compile(r"\{(tag|version)\}").search
    return bool(has_tag(request.source)) or all(has_tag(platform.asset) for platform in request.platforms)


def only_asset(pattern: str, matches: list[str], source: Source) -> str:
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise BrokenRelease(
            "asset",
            f"{len(matches)} assets of {source.title} match {pattern}: {some(matches, 12)}",
            "Remove the surplus files from the release, or narrow `asset`.",
        )
    raise missing_asset(pattern, source, source.names())


def missing_asset(pattern: str, source: Source, present: list[str] | None) -> BrokenRelease:
    listing = "" if present is None else f"\n  It has: {some(sorted(present), 12) or 'no files'}"
    return BrokenRelease(
        "asset",
        f"{source.title} has no asset {pattern}{listing}",
        "Publish the missing file, or correct `asset`. If this release never had the platform, "
        "say so with `releases`.",
    )


@contextmanager
def local_errors() -> Iterator[None]:
    """A file that cannot be read or written here says nothing about the release."""
    try:
        yield
    except OSError as error:
        from harness.files import cache_folder

        place = f" ({error.filename})" if error.filename else ""
        raise NoVerdict(
            f"cannot read the release or store it in the cache: {error.strerror or error}{place}",
            f"Check the permissions and the free space. NATIVE_SMOKE_CACHE moves the cache "
            f"from {cache_folder()}.",
        ) from error


TOOL_TIMEOUT = 900
# npm and pip both take a word with such an ending for a local file.
_FILE_ENDING = r"(?i)\.(tgz|tar|gz|bz2|xz|lz|lzma|tbz|txz|tlz|zip|whl)$"


class Reply(NamedTuple):
    ok: bool
    stdout: str
    stderr: str


class PackageSource(Source):
    """A published version never changes, so one that is cached is served without asking again."""

    needs_verifying = False
    version_form: str
    version = ""

    @abstractmethod
    def latest(self) -> str: ...

    @abstractmethod
    def check_asset(self, asset: str) -> None:
        """Refuse what the tool could read as an option, a path or a range."""

    @abstractmethod
    def download(self, asset: str, folder: Path) -> Path: ...

    @abstractmethod
    def configuration(self) -> object:
        """Whatever in the environment decides which registry answers."""

    def exact(self, asset: str) -> str:
        """The package and the version that an asset of this release stands for."""
        return f"{asset} {self.version}"

    def open(self, tag: str) -> None:
        self.tag = self.latest() if tag == LATEST else tag
        self.version = version_of(self.tag) or self.tag
        require(self.version, self.version_form, f"an exact version on {self.label}", "1.2.3")

    def find(self, pattern: str) -> Asset:
        self.check_asset(pattern)

        def save(folder: Path) -> Path:
            with self.request.progress.task(f"{pattern} {self.version}"):
                return self.download(pattern, folder)

        return Asset(pattern, save, self._identity(pattern), is_named_on_saving=True)

    def has(self, pattern: str) -> bool:
        import tempfile

        from harness.release.sources import cache

        if is_glob(pattern):
            return super().has(pattern)
        try:
            fact = f"exists {self._identity(pattern)}"
            if not cache.is_remembered(fact):
                with tempfile.TemporaryDirectory() as folder:
                    self.find(pattern).save(Path(folder))
                cache.remember(fact)
        except BrokenRelease as error:
            if error.check == "asset":
                return False
            raise
        return True

    def _identity(self, asset: str) -> str:
        return ascii((self.label, self.exact(asset), self.configuration()))


def require(word: str, form: str, meaning: str, example: str) -> None:
    if not re.fullmatch(form, word, re.ASCII) or re.search(_FILE_ENDING, word):
        raise SuiteError(f"{word!r} is not {meaning}", f"Write one such as {example}.")


def variables(wanted: Callable[[str], object]) -> list[tuple[str, str]]:
    return sorted((name.lower(), value) for name, value in os.environ.items() if wanted(name.lower()))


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
