"""The names that a suite gives to platforms, assets and commands."""

import posixpath
import re
from collections.abc import Sequence

from msgspec.structs import replace

from harness.platforms import JVM, Target, claim_in_name
from harness.release.artifact import holds_the_same, is_system_package
from harness.release.discovery.gathering import claims_by_name
from harness.release.inventory import Build
from harness.release.source_name import Kind
from harness.release.sources import pypi
from harness.versions import version_key, version_of

_ARCHIVE_ENDING = r"(?i)(\.tar)?\.(zip|whl|tar|t?gz|t?xz|t?bz2?|t?zstd?|exe|appimage|deb|rpm)$"


def asset_stem(asset: str) -> str:
    return re.sub(_ARCHIVE_ENDING, "", asset)


def named_apart(builds: Sequence[Build], project: str) -> list[Build]:
    """The likeliest file for a platform gets its plain name, and each other one a suffix."""
    taken = pypi.without_other_builds(build.platform.asset for build in builds)
    firsts: dict[str, str] = {}
    named: dict[str, Build] = {}
    for build in sorted(builds, key=lambda build: _likelihood(build, project, taken), reverse=True):
        platform = build.platform
        first = firsts.setdefault(platform.name, platform.asset)
        if platform.target == JVM and first != platform.asset:
            continue
        if platform.name in named:
            suffixed = f"{platform.name}-{_difference(platform.asset, first, platform.target)}".rstrip("-")
            name, number = suffixed, 1
            while name in named:
                number += 1
                name = f"{suffixed}-{number}"
            is_spare = build.is_spare or platform.asset not in taken or _is_twin(platform.asset, first)
            is_spare |= any(is_a_copy(build, other) for other in named.values())
            build = replace(build, platform=replace(platform, name=name), is_spare=is_spare)
        named[build.platform.name] = build
    # Linux, macOS and Windows are in the order of the alphabet.
    return [named[name] for name in sorted(named, key=lambda name: (name == str(JVM), name))]


def is_a_copy(build: Build, other: Build) -> bool:
    """It holds the very same program, which needs no installer in order to run."""
    one, two = build.artifact, other.artifact
    if not (one and two) or one.packed or two.packed or build.plain_name != other.plain_name:
        return False
    return holds_the_same(one, two) and holds_the_same(two, one) and bool(build.programs)


def _likelihood(build: Build, project: str, taken: list[str]) -> tuple[object, ...]:
    asset, target = build.platform.asset, build.platform.target
    claims = claims_by_name(asset)
    return (
        not build.is_spare,
        _may_name(asset, target),
        asset in taken,
        not is_system_package(asset),
        pypi.preference(asset),
        [version_key(claim.floor) for claim in claims if claim.floor],  # pip takes the highest that fits
        tool_in(asset_stem(posixpath.basename(asset))) == project,
        not (target.os == "windows" and "gnu" in asset),
        not asset.lower().endswith(".appimage"),
        -len(asset_stem(asset)),
        bool(build.artifact and build.artifact.is_archive),
    )


def _may_name(asset: str, target: Target) -> bool:
    claims = claims_by_name(asset)
    return not claims or any(claim.could_be(target) for claim in claims)


def _is_twin(asset: str, first: str) -> bool:
    """The same build in another archive format, for another Python, or as the musl wheel too."""
    if is_system_package(asset):  # whose program is often stripped, or built apart
        return False
    if asset_stem(asset) == asset_stem(first) or pypi.preference(asset) != pypi.preference(first):
        return True
    return len({claim.libc for claim in claims_by_name(asset)}) > 1


def _difference(asset: str, first: str, target: Target) -> str:
    """The words that tell one file from the first for its platform."""
    if not _may_name(asset, target):
        return "misnamed"
    if is_system_package(asset):
        return asset[-3:].lower()
    wheel, other = pypi.wheel_named(asset), pypi.wheel_named(first)
    if wheel and other and wheel.project == other.project:
        if wheel.pythons != other.pythons:
            interpreter, abi = wheel.pythons[-1]
            return interpreter if abi == "none" else abi
        return next((claim.floor for claim in claims_by_name(asset) if claim.floor), "")
    known = set(re.findall(r"[a-z0-9]+", first.lower()))
    words = [word for word in re.findall(r"[a-z0-9]+", asset.lower()) if word not in known]
    return "-".join(word for word in words if word != "musl" or target.libc == "musl")


def for_any_release(build: Build, kind: Kind, tag: str | None) -> Build:
    """With `asset` and `binary` as a suite writes them, so that they fit the next release too."""
    platform = build.platform
    asset = platform.asset if kind == "npm" else templated(platform.asset, tag)
    if kind == "pypi":
        target = platform.target
        claims = [claim for claim in claims_by_name(platform.asset) if claim.could_be(target)]
        claims.sort(key=lambda claim: (claim.libc != target.libc, target.arch not in claim.text))
        asset = claims[0].text if claims else "any"
    elif asset.endswith(".whl"):  # each runner's pip takes the one for its own Python
        asset = re.sub(r"-cp3\d+-cp3\d+[a-z]*-", "-*-", asset)
    binary = platform.binary and templated(platform.binary, tag)
    return replace(build, platform=replace(platform, asset=asset, binary=binary))


def templated(name: str, tag: str | None) -> str:
    version = version_of(tag)
    if not version or len(version) < 3:  # a lone number is part of too many words
        return name
    spellings = "[-~_.]?".join(map(re.escape, version.split("-")))  # as Linux packages have them
    return re.sub(rf"(?<![0-9]){spellings}(?![0-9])", "{version}", name)


def tool_in(program: str) -> str:
    """tool, of tool-1.2-linux-x64."""
    words = re.split(r"([-_])", program)
    for index in range(2, len(words), 2):
        named = claim_in_name(f"-{words[index]}")
        if named.os or named.arch or re.match(r"v?[0-9]+\.", words[index]):
            return "".join(words[: index - 1])
    return program
