"""Wheels on a Python index. Your own pip lists them and can fetch them, and nothing is built."""

import os
import re
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import Struct

from harness.errors import BrokenRelease, NoVerdict
from harness.files import hash_file, rename
from harness.release.sources import cache
from harness.release.sources.checksums import StatedHash, verify
from harness.release.sources.source import (
    Asset,
    Offer,
    PackageSource,
    Reply,
    Request,
    missing_asset,
    require,
    run_tool,
    tool_failed,
    variables,
)
from harness.text import some
from harness.versions import stable_tags, version_key

_INDEX_VARIABLES = (
    "pip_index_url",
    "pip_extra_index_url",
    "pip_find_links",
    "pip_no_index",
    "pip_config_file",
)
_NOTHING_FITS = "No matching distribution"
_HASH_MATCHES = r"against 1 hashes \([1-9][0-9]* matches"
UNREACHABLE = r"Could not fetch URL \S+ (?!404)(.*)"
_LINK = r"(\w+://\S+/([\w.!+%-]+\.whl))(?:#sha256=(\w+)|#\S*)?(?: \(from (\S+)\))?(?=[\s,]|$)"
_PAGE_TYPES = {"Accept": "application/vnd.pypi.simple.v1+json, text/html;q=0.1"}
_MAX_PAGE_BYTES = 128 * 1024**2
_INDEX_HASH = "the index's hash"
_MIRROR_HINT = "If a mirror serves it, clear the mirror's copy. Otherwise publish a new version."


class Wheel(NamedTuple):
    """What a wheel's file name says."""

    project: str
    version: str
    pythons: list[tuple[str, str]]  # each an interpreter and an ABI
    platforms: list[str]


@lru_cache(maxsize=2**15)  # an index lists thousands, and each is asked about several times
def wheel_named(file: str) -> Wheel | None:
    from packaging.utils import InvalidWheelFilename, parse_wheel_filename

    try:
        project, version, _, tags = parse_wheel_filename(file.rpartition("/")[2])
    except (InvalidWheelFilename, ValueError):
        return None
    pythons = sorted({(tag.interpreter, tag.abi) for tag in tags})
    # manylinux_2_17 before its older name, manylinux2014
    platforms = sorted(
        {tag.platform for tag in tags}, key=lambda tag: (bool(re.match(r"manylinux\d", tag)), tag)
    )
    return Wheel(project, str(version), pythons, platforms)


class _Link(Struct):
    url: str
    page: str
    sha256: str
    is_yanked: bool = False
    is_open: bool = False  # its index answers without pip's login, proxy and certificates

    @property
    def stated(self) -> tuple[StatedHash, ...]:
        return (StatedHash(_INDEX_HASH, "sha256", self.sha256.lower(), _MIRROR_HINT),) if self.sha256 else ()


class _PageFile(Struct):
    filename: str
    hashes: dict[str, str] = {}
    yanked: bool | str = False


class _Page(Struct):
    files: list[_PageFile]


class PypiSource(PackageSource):
    version_form = r"[0-9][0-9A-Za-z.!+_-]*"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._project = request.source.removeprefix("pypi:")
        require(self._project, r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", "a PyPI project's name", "pypi:tool")
        self._links: dict[str, _Link] = {}

    def offer(self) -> Offer:
        names = [name for name in self._wheels() if is_wheel_of(name, self._project, self.version)]
        if not names:
            newest = some(sorted(self.tags(), key=version_key, reverse=True))
            raise self._not_found(
                f"no wheel of {self._project}=={self.version}\n  It has wheels of: {newest}"
            )
        return Offer(sorted(names), {})

    def find(self, pattern: str) -> Asset:
        """Also takes a wheel's name from `offer`. Starting pip for each of a dozen wheels would be slow."""
        link = self._links.get(pattern)
        if link is None:
            return super().find(pattern)

        def save(folder: Path) -> Path:
            return self._download_named(pattern, folder, pattern)

        return Asset(pattern, save, self._identity(pattern), link.stated)

    def check_asset(self, asset: str) -> None:
        require(asset, r"[a-z]\w*(\.[a-z]\w*)*", "a wheel's platform tag", "manylinux_2_28_x86_64")

    def checked_by(self, asset: Asset, sha256: str) -> tuple[str, ...]:
        return (_INDEX_HASH,) if cache.is_remembered(self._hash_fact(asset.name, sha256)) else ()

    def configuration(self) -> object:
        # Unlike an index, a local folder of wheels can get new bytes under an old version.
        local = []
        for link in os.environ.get("PIP_FIND_LINKS", "").split():
            for wheel in sorted(Path(link.removeprefix("file://")).glob("*.whl")):
                if is_wheel_of(wheel.name, self._project):
                    local.append((wheel.name, wheel.stat().st_size, wheel.stat().st_mtime_ns))
        return variables(_INDEX_VARIABLES.__contains__), local

    def tags(self) -> list[str]:
        if self.request.platforms:
            return self._versions()[0]
        wheels = [wheel_named(name) for name, link in self._wheels().items() if not link.is_yanked]
        return list({wheel.version for wheel in wheels if wheel})

    def latest(self) -> str:
        # A newest version that forgot this platform's wheel must fail, not give way to an older one.
        own, others = self._versions() if self.request.platforms else (self.tags(), [])
        stable = stable_tags(own + others)
        if not stable:
            raise NoVerdict(
                f"release not found: the index has no wheel of a stable version of {self._project}",
                "Name a pre-release with --release.",
            )
        return stable[-1]

    def download(self, asset: str, folder: Path) -> Path:
        wheel, present = self._try_download(asset, folder, _for_platform(asset))
        # pip settles for an older platform tag or for `any`, and takes no wheel for another Python.
        tagged = [name for name in present if is_wheel_of(name, self._project, tag=asset)]
        best = best_of(tagged) if tagged else None
        if wheel and (not best or preference(best) != preference(wheel.name) or len(best) >= len(wheel.name)):
            return wheel
        if best:
            return self._download_named(best, folder, asset, fallback=wheel)
        if present:
            raise missing_asset(f"for {asset}", self, present)
        raise self._not_found(f"no wheel of {self._project}=={self.version}")

    def _download_named(self, name: str, folder: Path, asset: str, fallback: Path | None = None) -> Path:
        from harness.release.sources.http import Client

        link = self._wheels().get(name)
        if link and link.is_open and link.stated:
            with suppress(NoVerdict):
                file = Client(link.url, None, self.request.progress, "").download(link.url, {}, folder, name)
                verify(name, {"sha256": hash_file(file)}, link.stated)
                cache.remember(self._hash_fact(asset, link.sha256.lower()))
                return rename(file, folder / name)
        named = wheel_named(name)
        assert named
        interpreter, abi = named.pythons[-1]
        options = [
            *_for_platform(".".join(named.platforms)),
            f"--abi={abi}",
            f"--implementation={interpreter[:2]}",
        ]
        if re.fullmatch(r"[a-z]{2}[0-9]{2,3}", interpreter):
            options.append(f"--python-version={interpreter[2:]}")
        wheel, _ = self._try_download(asset, folder, options, name)
        wheel = wheel or fallback
        if wheel is None:
            raise NoVerdict(
                f"pip passes over {name}", "Download that wheel, and name the file or its folder."
            )
        return wheel

    def _try_download(
        self, asset: str, folder: Path, options: list[str], name: str | None = None
    ) -> tuple[Path | None, list[str]]:
        """The wheel, if pip chose a right one, and the names of all that this version has."""
        import tempfile

        spec = f"{self._project}=={self.version}"
        folder = Path(tempfile.mkdtemp(dir=folder))
        reply, log = self._pip(["download", "--no-deps", f"--dest={folder}", *options], spec)
        wheels = list(folder.glob("*.whl"))
        seen = {*_wheels_in(log), *(wheel.name for wheel in wheels)}
        present = sorted(file for file in seen if is_wheel_of(file, self._project, self.version))
        for wheel in wheels if reply.ok else []:
            if wheel.name == name or (not name and is_wheel_of(wheel.name, self._project, tag=asset)):
                sha256 = hash_file(wheel)
                if self._index_states(sha256, wheel, options, log):
                    cache.remember(self._hash_fact(asset, sha256))
                return wheel, present
        if "DO NOT MATCH THE HASHES" in reply.stderr:
            raise BrokenRelease(
                "checksum",
                f"the {asset} wheel of {spec} differs from the index's checksum",
                _MIRROR_HINT,
            )
        if re.search(r"Wheel '.*' located at .* is invalid", reply.stderr):
            raise BrokenRelease("archive", f"the {asset} wheel of {spec} is damaged", "Build it again.")
        if not reply.ok:
            _raise_unless_absent(reply, log, f"fetch {spec}")
        return None, present

    def _index_states(self, sha256: str, wheel: Path, options: list[str], log: str) -> bool:
        """pip checks a hash only if the index states one, and does not say whether it did."""
        if re.search(rf"/{re.escape(wheel.name)}#(md5|sha[0-9]+)=", unquote(log)):
            return True
        # A JSON index has no hash in its links. Given one, pip logs how many files the index lists with it.
        pinned = wheel.with_name("pinned.txt")
        pinned.write_text(f"{self._project}=={self.version} --hash=sha256:{sha256}\n", "ascii")
        verb = ["download", "--no-deps", f"--dest={wheel.parent}", f"--requirement={pinned}"]
        return bool(re.search(_HASH_MATCHES, self._pip([*verb, *options])[1]))

    def _hash_fact(self, asset: str, sha256: str) -> str:
        return f"hashed {self._identity(asset)} {sha256}"

    def _versions(self) -> tuple[list[str], list[str]]:
        """Those with a wheel for the first platform, and those with a wheel for another."""
        asset = self.request.platforms[0].asset
        self.check_asset(asset)
        reply, log = self._pip(["index", "versions", *_for_platform(asset)], self._project)
        if not reply.ok:
            _raise_unless_absent(reply, log, f"list the versions of {self._project}")
        listed = re.search(r"^Available versions: (.*)", reply.stdout, re.MULTILINE)
        unfit = "\n".join(line for line in log.splitlines() if "none of the wheel's tags" in line)
        wheels = [wheel_named(name) for name in _wheels_in(unfit) if is_wheel_of(name, self._project)]
        others = [wheel.version for wheel in wheels if wheel]
        if not listed and not others:
            raise self._not_found(f"no wheel of {self._project}")
        return listed[1].strip().split(", ") if listed else [], others

    def _wheels(self) -> dict[str, _Link]:
        """Every wheel of every version, by its name. pip's log has them all, whether they fit or not."""
        if self._links:
            return self._links
        with self.request.progress.task(f"Listing {self._project}"):
            reply, log = self._pip(["index", "versions"], self._project)
        if not reply.ok or re.search(UNREACHABLE, log):
            _raise_unless_absent(reply, log, f"list the versions of {self._project}")
        for url, name, sha256, page in re.findall(_LINK, log):
            if is_wheel_of(unquote(name), self._project):
                self._links.setdefault(unquote(name), _Link(url, page, sha256))
        if not self._links:
            raise NoVerdict(
                f"release not found: the index has no wheel of {self._project}",
                "Check the name and pip's index. A project with sdists alone ships no native file.",
            )
        self._read_pages()
        return self._links

    def _read_pages(self) -> None:
        """A JSON index states hashes and yanked files on its page, which pip's log leaves out."""
        from harness.release.sources.http import Client, is_secure

        pages = {link.page for link in self._links.values() if is_secure(link.page)}
        settings = run_tool([*pip_command(), "config", "list"], {}).stdout if pages else ""
        if re.search(r"(?m)^[^=]*\.(proxy|client-cert)=", settings):
            return
        for page in pages:
            if urlsplit(page).username is not None:
                continue
            try:
                client = Client(page, None, self.request.progress, "", retries=False)
                body, _ = client.read(page, _PAGE_TYPES, _MAX_PAGE_BYTES)
            except NoVerdict:
                continue  # pip can reach it, so pip will fetch from it
            stated = {}
            with suppress(msgspec.DecodeError, ValueError):  # in HTML the hashes are in the links
                stated = {file.filename: file for file in msgspec.json.decode(body, type=_Page).files}
            for name, link in self._links.items():
                if link.page == page:
                    link.is_open = is_secure(link.url)
                    if file := stated.get(name):
                        link.sha256, link.is_yanked = file.hashes.get("sha256", ""), bool(file.yanked)

    def _pip(self, verb: list[str], *subjects: str) -> tuple[Reply, str]:
        """Also returns pip's log, which names the files that it passed over and the pages that failed."""
        import tempfile

        options = ["--only-binary=:all:", "--ignore-requires-python", "--no-input", "--no-color"]
        options += ["--disable-pip-version-check"]
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "pip.log")
            log.touch()
            command = [*pip_command(), *verb, *options, f"--log={log}", "--", *subjects]
            # Both rules are about installing, and nothing is installed.
            reply = run_tool(
                command, {"PIP_RETRIES": "3"}, {"PIP_REQUIRE_VIRTUALENV": "0", "PIP_REQUIRE_HASHES": "0"}
            )
            return reply, log.read_text("utf-8", "replace")

    def _not_found(self, what: str) -> NoVerdict:
        return NoVerdict(
            f"release not found: the index has {what}", "Check the name, the version and pip's index."
        )


def is_wheel_of(file: str, project: str, version: str | None = None, tag: str | None = None) -> bool:
    from packaging.utils import canonicalize_name

    wheel = wheel_named(file)
    return (
        wheel is not None
        and wheel.project == canonicalize_name(project)
        and (version is None or version_key(wheel.version) == version_key(version))
        and (tag is None or set(tag.split(".")) <= set(wheel.platforms))
    )


def preference(file: str) -> tuple[bool, list[int], bool]:
    """Among wheels for one platform: highest for the Python that runs here, and then for the newest."""
    wheel = wheel_named(file)
    if wheel is None:
        return True, [], True
    interpreter, abi = wheel.pythons[-1]
    minor = [int(digits) for digits in re.findall(r"cp3([0-9]+)", interpreter)]
    is_for_any = abi == "none" or (abi == "abi3" and minor <= [sys.version_info.minor])
    return is_for_any or abi == f"cp3{sys.version_info.minor}", minor, not abi.endswith("t")


def best_of(wheels: list[str]) -> str:
    """Of those with one tag: for this Python, and then not for other platforms too."""
    return max(sorted(wheels), key=lambda name: (preference(name), -len(name)))


def _for_platform(asset: str) -> list[str]:
    return [f"--platform={tag}" for tag in asset.split(".")]


def _wheels_in(log: str) -> list[str]:
    return [unquote(name) for name in re.findall(r"/([\w.!+%-]+\.whl)\b", log)]


def _raise_unless_absent(reply: Reply, log: str, doing: str) -> None:
    """pip ends with the same words for a missing wheel and for an index that is down."""
    if unreachable := re.search(UNREACHABLE, log):
        raise tool_failed("pip", doing, unreachable[1])
    if _NOTHING_FITS not in reply.stderr:
        raise tool_failed("pip", doing, "\n".join(reply.stderr.strip().splitlines()[-3:]))


def pip_command() -> list[str]:
    import importlib.util
    import shutil

    if pip := shutil.which("pip") or shutil.which("pip3"):
        return [pip]
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    raise NoVerdict("pip is not on the PATH", "Install pip, or pass the wheel with --from.")
