"""Wheels: what their names say, which one pip takes, and a project's on the user's indexes."""

import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from email.message import Message
from email.parser import HeaderParser
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from packaging.tags import compatible_tags, cpython_tags
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from harness.errors import BrokenRelease, NoVerdict
from harness.files import write_whole
from harness.platforms import Claim, claims_in_tag
from harness.redaction import without_credentials
from harness.release.artifact import Unpacked
from harness.release.sources.cache import Asset, note_named, was_fetched
from harness.release.sources.checksums import ExpectedHash
from harness.release.sources.pip_settings import pips_python, read_settings
from harness.release.sources.program import Offer
from harness.release.sources.source import Release, not_found, require
from harness.text import decoded, some
from harness.versions import numbers_of, stable_tags, version_key, version_of

if TYPE_CHECKING:
    from unearth import Link

    from harness.release.sources.index import Index

_CHECK_THE_INDEX = "Check the name, the version and pip's index. An sdist is never built."
_ALGORITHMS = ("sha256", "sha512", "sha384", "sha224", "sha1", "md5")  # that an index may use, best first


class Wheel(NamedTuple):
    """What a wheel's file name says."""

    project: str
    version: str
    build: tuple[()] | tuple[int, str]
    pythons: list[tuple[str, str]]  # each an interpreter and an ABI
    platforms: list[str]


@lru_cache(maxsize=2**15)  # an index lists thousands, and each is asked about several times
def wheel_named(file: str) -> Wheel | None:
    try:
        project, version, build, tags = parse_wheel_filename(file.rpartition("/")[2])
    except ValueError:
        return None
    pythons = sorted({(tag.interpreter, tag.abi) for tag in tags})
    # manylinux_2_17 before its older name, manylinux2014
    older = ("manylinux1", "manylinux2")
    platforms = sorted({tag.platform for tag in tags}, key=lambda tag: (tag.startswith(older), tag))
    return Wheel(project, str(version), build, pythons, platforms)


def claims_of_wheel(file: str) -> list[Claim]:
    wheel = wheel_named(file)
    claims: dict[Claim, Claim] = {}
    for tag in wheel.platforms if wheel else []:
        for claim in claims_in_tag(tag):
            claims.setdefault(claim._replace(text=""), claim)  # two tags may say the same
    return list(claims.values())


def metadata_of(wheel: Unpacked, file: str = "METADATA") -> Message:
    """The fields of a file in its .dist-info folder. None at all if it lacks that file."""
    path = min(wheel.root.glob(f"*.dist-info/{file}"), default=None)
    return HeaderParser().parsestr(decoded(path.read_bytes()) if path else "")


def dependencies_of(wheel: Unpacked) -> list[str]:
    if not all(metadata_of(wheel, name) for name in ("METADATA", "WHEEL")):
        message = f"{wheel.asset} is damaged: it has no .dist-info folder with METADATA and WHEEL"
        raise BrokenRelease("archive", message, "pip refuses it. Build it again.")
    stated = metadata_of(wheel).get_all("Requires-Dist", [])
    return [re.split(r"[^\w.-]", need.strip())[0] for need in stated if "extra" not in need.partition(";")[2]]


def is_wheel_of(file: str, project: str, version: str | None = None, tag: str | None = None) -> bool:
    wheel = wheel_named(file)
    return (
        wheel is not None
        and wheel.project == canonicalize_name(project)
        and (version is None or is_same_version(wheel.version, version))
        and (tag is None or set(tag.split(".")) <= set(wheel.platforms))
    )


def is_same_version(own: str, asked: str) -> bool:
    """As pip reads it: 1.0-beta is 1.0b0, and 1.0 also means 1.0+cpu."""
    try:
        return Version(own.partition("+")[0]) == Version(asked.partition("+")[0])
    except ValueError:
        return version_key(own) == version_key(asked)


def preference(file: str, python: tuple[int, ...] = sys.version_info[:2]) -> tuple[int, list[int], bool]:
    """Among wheels for one platform: highest for what pip takes on that Python, and then for the newest."""
    wheel = wheel_named(file)
    pythons = wheel.pythons if wheel else [("py3", "none")]
    ranks = _ranks_on(python)
    interpreter, abi = pythons[-1]
    built_for = numbers_of(interpreter) if interpreter.startswith("cp") else []
    return max(ranks.get(pair, 0) for pair in pythons), built_for, not abi.endswith("t")


@cache
def _ranks_on(python: tuple[int, ...]) -> dict[tuple[str, str], int]:
    own = f"cp{python[0]}{python[1]}"
    best_first = [*cpython_tags(python, [own], ["any"]), *compatible_tags(python, own, ["any"])]
    return {(tag.interpreter, tag.abi): rank for rank, tag in enumerate(reversed(best_first), 1)}


def best_of(files: Iterable[str]) -> str:
    """The wheel that pip takes, of those for one platform. In a tie, the one for the fewest others."""
    wheels = {file: wheel for file in sorted(files) if (wheel := wheel_named(file))}
    needs_python = len({tuple(wheel.pythons) for wheel in wheels.values()}) > 1
    python = pips_python() if needs_python else sys.version_info[:2]

    def rank(file: str) -> tuple[object, ...]:
        wheel = wheels[file]
        return Version(wheel.version), preference(file, python), wheel.build, -len(wheel.platforms)

    return max(wheels, key=rank)


def without_other_builds(names: Iterable[str]) -> list[str]:
    """Of wheels that differ only in their Python or their build tag, keeps the one that pip takes."""
    alike: dict[object, list[str]] = {}
    for name in names:
        wheel = wheel_named(name)
        alike.setdefault((wheel.project, wheel.version, *wheel.platforms) if wheel else name, []).append(name)
    return sorted(best_of(group) if len(set(group)) > 1 else group[0] for group in alike.values())


class PypiRelease(Release):
    """A published version never changes, so one that is cached is served without asking again."""

    def _set_up(self) -> None:
        require(self.name, r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", "a PyPI project's name", "pypi:tool")
        self._settings = read_settings()
        self._links: dict[str, Link] = {}  # every wheel of every version by its name, once they are listed
        self._failures: list[NoVerdict] = []

    def tags(self) -> list[str]:
        """The versions that have a wheel for the first platform."""
        if not self.platforms:
            return self._versions()
        _require_tag(self.platforms[0].asset)
        return self._versions(self.platforms[0].asset) + self._versions("any")

    def _open(self) -> None:
        if not self.tag:
            # A newest version that forgot this platform's wheel must fail, not give way to an older one.
            if not (stable := stable_tags(self._versions())):
                raise not_found(f"{self.source} has no stable version", "Name a pre-release with --release.")
            self.tag = stable[-1]
        self.version = version_of(self.tag) or self.tag
        require(self.version, r"[0-9][0-9A-Za-z.!+_-]*", f"an exact version on {self.source}", "1.2.3")

    def offer(self) -> Offer:
        self._list(whole=True)
        self._remember_wheels()
        alike: dict[str, list[str]] = {}
        for name in self._wheels():
            alike.setdefault("-".join(name.split("-")[-3:]), []).append(name)  # by their tags
        names = sorted(best_of(self._usable(builds)) for builds in alike.values())
        others = set(self._wheels()).difference(names)
        return Offer(names, dict.fromkeys(sorted(others), "pip takes another build"))

    def find(self, pattern: str) -> Asset:
        if wheel_named(pattern):
            return self._asset(pattern)
        _require_tag(pattern)
        listing = note_named(self._identity(""))
        if not self._links and listing.is_file():  # what the index last listed will do for a cached wheel
            tagged = self._tagged(listing.read_text("utf-8").split(), pattern)
            if tagged and was_fetched(asset := self._asset(best_of(tagged))):
                return asset
        self._remember_wheels()
        if tagged := self._tagged(self._wheels(), pattern):
            return self._asset(best_of(self._usable(tagged)))
        self._list(whole=True)  # an index that is down may have it
        raise self._missing(f"for {pattern}", self._wheels())

    def _asset(self, name: str) -> Asset:
        def link() -> "Link":
            if name not in self._wheels():
                raise self._missing(name, self._wheels())
            return self._links[name]

        def save(folder: Path) -> Path:
            return self._index.save(link(), name, folder)

        # If the index has been asked anyway, a cached wheel that it has replaced is not served.
        stated = _expected_hashes(link()) if self._links else ()
        return Asset(name, save, self._identity(name), stated, lambda: _expected_hashes(link()))

    def _identity(self, asset: str) -> str:
        """The wheel, and whatever decides which index answers."""
        settings = self._settings
        places = [settings.index_url, *settings.extra_index_url, *settings.find_links]
        # A login may change every hour. A query may choose the build.
        places = [without_credentials(place) + place.partition("?")[2] for place in places]
        # Unlike an index, a local folder of wheels can get new bytes under an old version.
        local = []
        for place in settings.find_links:
            for wheel in sorted(Path(place.removeprefix("file://")).expanduser().glob("*.whl")):
                if is_wheel_of(wheel.name, self.name):
                    local.append((wheel.name, wheel.stat().st_size, wheel.stat().st_mtime_ns))
        return ascii((self.source, asset, self.version, settings.no_index, places, local))

    @cached_property
    def _index(self) -> "Index":
        from harness.release.sources.index import Index

        return Index(self._settings, self.progress)

    def _list(self, *, whole: bool) -> None:
        """Like pip, it finds one wheel though an index is down. A list of versions must be `whole`."""
        if not self._links:
            with self.progress.task(f"Listing {self.name}"):
                links, self._failures = self._index.wheels_of(canonicalize_name(self.name))
            self._links = {name: link for name, link in links.items() if is_wheel_of(name, self.name)}
        if self._failures and (whole or not self._links):
            raise self._failures[0]
        if not self._links:
            raise not_found(f"the index has no wheel of {self.name}", _CHECK_THE_INDEX)

    def _versions(self, tag: str | None = None) -> list[str]:
        """Those that have a wheel, with that platform tag, which is not yanked."""
        self._list(whole=True)
        names = [name for name in self._tagged(self._links, tag) if not self._links[name].is_yanked]
        return sorted({wheel.version for wheel in map(wheel_named, names) if wheel}, key=version_key)

    def _wheels(self) -> list[str]:
        """The release's. 1.0 also means 1.0+cpu, and 1.0+cpu means no other."""
        self._list(whole=False)
        local = self.version.partition("+")[2].lower()
        names = [name for name in self._links if is_wheel_of(name, self.name, self.version)]
        names = [name for name in names if not local or f"+{local}-" in name.lower()]
        if not names:
            known = some(self._versions()[::-1])
            raise not_found(f"the index has no wheel of {self.title}\n  It has: {known}", _CHECK_THE_INDEX)
        return sorted(names)

    def _remember_wheels(self) -> None:
        usable = self._usable(self._wheels())
        with suppress(OSError):  # fetching will say what is wrong with the cache
            write_whole(note_named(self._identity("")), "\n".join(usable).encode())

    def _tagged(self, names: Iterable[str], tag: str | None) -> list[str]:
        return [name for name in names if is_wheel_of(name, self.name, tag=tag)]

    def _usable(self, names: list[str]) -> list[str]:
        return [name for name in names if not self._links[name].is_yanked] or names


def _require_tag(asset: str) -> None:
    require(asset, r"[a-z]\w*(\.[a-z]\w*)*", "a wheel's platform tag", "manylinux_2_28_x86_64")


def _expected_hashes(link: "Link") -> tuple[ExpectedHash, ...]:
    """The best one that the index states, if it states any."""
    stated = link.hash_option or {}
    hint = "If a mirror serves it, clear the mirror's copy. Otherwise publish a new version."
    for algorithm in _ALGORITHMS:
        if algorithm in stated:
            return (ExpectedHash("the index's hash", algorithm, stated[algorithm][0].lower(), hint),)
    return ()
