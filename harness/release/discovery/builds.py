"""From a fetched file to the platforms that it serves, by its claims and its headers, and their names."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from harness.errors import BrokenRelease
from harness.platforms import (
    ARCHITECTURES,
    JVM,
    SYSTEMS,
    Claim,
    Target,
    claim_in_name,
    loosely_named,
    without_platform,
)
from harness.release.artifact import Unpacked, holds_the_same, is_system_package
from harness.release.binary import Facts, check_format, read_facts, reading
from harness.release.binary.claims import serves
from harness.release.binary.reading import SYSTEM_OF, files_for, is_test_data, is_wheel_script, native_files
from harness.release.discovery.gathering import OTHER_SYSTEM, Failed, Fetched, claims_by_name
from harness.release.inventory import Build
from harness.release.source_name import Kind
from harness.release.sources import Release, pypi
from harness.release.sources.program import programs_of
from harness.result import Check
from harness.suite.model import Platform
from harness.text import some
from harness.versions import version_key, version_of

# Not a man page, such as tool.1.gz.
_INNER_ARCHIVE = r"(?<!\.[0-9])\.(zip|whl|tar|t?gz|t?xz|t?bz2?|t?zstd?|br|7z|deb|rpm|msi|dmg|pkg)$"
_OTHER_CODE = r"\.(wasm|jar|a|lib)$"
_SMALLEST_PACKED_PROGRAM = 100_000
_ARCHIVE_ENDING = r"(?i)(\.tar)?\.(zip|whl|tar|t?gz|t?xz|t?bz2?|t?zstd?|exe|appimage|deb|rpm)$"


def builds_of(
    release: Release, fetched: Fetched, failed: Failed, notes: dict[str, str]
) -> tuple[list[Build], list[Check]]:
    """Also the faults of files whose platform cannot be told. Adds to `notes` what it passes over."""
    builds, checks = [], []
    for name, unpacked in fetched.items():
        builds += _builds_in_file(release, name, unpacked, notes, [*fetched, *failed])
    used = {build.platform.asset for build in builds}
    families = {without_platform(asset_stem(name)) for name in used}
    for name, unpacked in fetched.items():
        if name in used or name in notes or (builds and unpacked in release.launchers):
            continue
        if check := _check_empty(name, unpacked, families):
            failed[name] = check
        else:
            notes[name] = OTHER_SYSTEM if native_files(unpacked) else "no native file"
    builds = [_with_neighbours(build, builds) for build in builds]
    for name, check in failed.items():
        if target := _target_in_name(name):
            builds.append(Build(platform=Platform(name=str(target), asset=name), asset=name, checks=[check]))
        else:
            checks.append(check)
    return builds, checks


def _with_neighbours(build: Build, builds: Sequence[Build]) -> Build:
    if not (build.artifact and build.facts and build.facts.libraries):
        return build
    beside: set[str] = set()
    for other in builds:
        asset = other.artifact
        if asset and (asset.is_npm or not asset.is_archive) and other.plain_name == build.plain_name:
            beside |= reading.shipped_names(asset)
    return replace(build, artifact=replace(build.artifact, beside=frozenset(beside)))


def _target_in_name(name: str) -> Target | None:
    for claim in claims_by_name(name):
        if claim.arch and claim.os in SYSTEMS:
            return claim.target
    return None


def _builds_in_file(
    release: Release, name: str, unpacked: Unpacked, notes: dict[str, str], others: list[str]
) -> list[Build]:
    if not unpacked.is_archive and name.lower().endswith(".jar"):
        return _jar(release, name, unpacked, notes)
    files = native_files(unpacked)
    claims = list(unpacked.claims) if unpacked.packed else _claims_of_file(name, unpacked)
    if not unpacked.is_archive and not _may_be_a_program(name, unpacked, claims):
        notes[name] = "no native file"
        return []
    if unpacked in release.launchers:  # its name is that of the tool
        claims = [claim for claim in claims if claim.kind != "name"]
    if claims and not any(claim.os in SYSTEMS for claim in claims):
        notes[name] = OTHER_SYSTEM
        return []
    if claims:
        claims = [_as_meant(claim, files, others) for claim in claims]
        targets = _claimed_targets(claims, files)
    else:  # it may hold a file for each platform, and each one's path is then its claim
        claims = [claim for claim in map(claim_in_name, files) if claim.os in SYSTEMS and claim.arch]
        claims = [_as_meant(claim, {claim.text: files[claim.text]}, files) for claim in claims]
        targets = _targets_by_header(files)
        targets += filter(None, (_target_in_name(file) for file in files if files[file].problem))
    targets = _macs_joined_or_apart(targets, claims)
    notes |= _not_inspected(unpacked, targets)
    builds = [_build(release, name, replace(unpacked, claims=tuple(claims)), target) for target in targets]
    if name.endswith(".whl") and not unpacked.claims and len(builds) == 1:
        return [replace(builds[0], checks=[*builds[0].checks, _untagged(name, targets[0], files)])]
    return builds


def _as_meant(claim: Claim, files: Mapping[str, Facts], others: Iterable[str]) -> Claim:
    if any(serves(facts, claim) for facts in files.values()) or not (arch := loosely_named(claim, others)):
        return claim
    wide = claim._replace(arch=arch)
    return wide if any(serves(facts, wide) for facts in files.values()) else claim


def _claims_of_file(name: str, unpacked: Unpacked) -> list[Claim]:
    """tool-arm64.zip claims a processor on whichever system it is for. A bare qemu-arm claims nothing."""
    named = claim_in_name(name)
    systems = {target.os for target in _targets_by_header(native_files(unpacked))}
    if unpacked.claims and systems == {"linux"}:  # a .deb or an .rpm
        return [*unpacked.claims, *([named._replace(os="linux")] if named.arch else [])]
    last_word = re.split(r"-|_(?!64)", asset_stem(name))[-1]
    if unpacked.is_archive and not named.os and claim_in_name(last_word).arch and len(systems) == 1:
        return [named._replace(os=systems.pop())]
    return claims_by_name(name)


def _not_inspected(unpacked: Unpacked, targets: Sequence[Target]) -> dict[str, str]:
    """What in an archive is native code, or may hide some, and belongs to none of its platforms."""
    if not unpacked.is_archive:
        return {}
    files = native_files(unpacked)
    used = {file for target in targets for file in files_for(target, files)}
    notes = {}
    for file, member in unpacked.files.items():
        if used and file in files and file not in used:
            notes[file] = "for another platform, inside a package"
        elif member.is_native and is_test_data(file):
            notes[file] = "among tests or examples"
        elif re.search(_INNER_ARCHIVE, file) and member.size > _SMALLEST_PACKED_PROGRAM:
            notes[file] = "an archive inside another, which is not opened"
    return notes


def _untagged(wheel: str, target: Target, files: Mapping[str, Facts]) -> Check:
    """A library may be a mere speed-up, or a helper for one system. A command has to run."""
    hint = "Build it with the tag of its platform."
    if not pypi.wheel_named(wheel):
        return Check("claim", "fail", f"{wheel} is not a wheel's name, so pip refuses it", hint)
    message = f"its tag says any platform, and {some(list(files), 3)} is for {target} alone"
    return Check("claim", "fail" if any(map(is_wheel_script, files)) else "warn", message, hint)


def _may_be_a_program(name: str, bare: Unpacked, claims: Sequence[Claim]) -> bool:
    """An empty tool-linux-x64 is a broken program. An empty tool-linux-x64.provenance is none at all."""
    if any(member.is_native for member in bare.files.values()):
        return True
    ending = re.search(r"\.[a-z][a-z0-9]*$", asset_stem(name).lower())
    named = claim_in_name(ending[0] if ending else "")
    return bool(claims) and (ending is None or bool(named.os or named.arch))


def _claimed_targets(claims: Sequence[Claim], files: Mapping[str, Facts]) -> list[Target]:
    """A package's claim makes a platform even if no file keeps it. A mere name gives way to the header."""
    targets = []
    for claim in _with_the_name_worked_in(claims):
        own = [facts for facts in files.values() if serves(facts, claim)]
        largest = max((facts.size for facts in own), default=0)
        for facts in own:
            is_helper = not claim.arch and facts.size * 4 < largest
            if not is_helper and (target := _target_of(facts, claim)):
                targets.append(target)
        if own or not files or claim.os not in SYSTEMS:
            continue
        by_header = _targets_by_header(files)
        if by_header and (claim.kind == "name" or not claim.arch):
            targets += by_header
        elif claim.arch:
            targets.append(claim.target)
    return targets


def _with_the_name_worked_in(claims: Sequence[Claim]) -> list[Claim]:
    """An npm package's name often says more than its fields: musl, or which arm."""
    stated = [claim for claim in claims if claim.kind != "name"]
    named = next((claim for claim in claims if claim.kind == "name"), None)
    if not stated or named is None:
        return list(claims)
    merged = []
    for claim in stated:
        if named.could_be(Target(claim.os, claim.arch or named.arch)):
            arch = named.arch if named.arch.startswith("armv") else claim.arch or named.arch
            claim = claim._replace(arch=arch, libc=claim.libc or named.libc)
        merged.append(claim)
    return merged


def _targets_by_header(files: Mapping[str, Facts]) -> list[Target]:
    targets = []
    for name, facts in files.items():
        named = claim_in_name(name)
        if named.os in ("", *SYSTEMS) and (target := _target_of(facts, named)):
            targets.append(target)
    return targets


def _target_of(facts: Facts, claim: Claim) -> Target | None:
    """None for a file that is damaged, or for another system or an unknown processor."""
    known = [arch for arch in facts.architectures if arch in ARCHITECTURES]
    if facts.problem or not known:
        return None
    system, arch, is_musl = SYSTEM_OF[facts.format], known[0], facts.libc == "musl"
    if "x64" in known:
        arch = "universal" if "arm64" in known else "x64"
    # A claim settles what a header cannot: that a static file is meant for musl, or for the older arm.
    if serves(facts, claim._replace(os=claim.os or system)):
        arch = claim.arch if claim.arch.startswith("armv") else arch
        is_musl = is_musl or (claim.libc == "musl" and system == "linux")
    return Target(system, arch, "musl" if is_musl else "")


def _macs_joined_or_apart(targets: list[Target], claims: Sequence[Claim]) -> list[Target]:
    """It is macos-universal if all its files are, and it is not meant for one processor alone."""
    universal = Target("macos", "universal")
    macs = {target for target in targets if target.os == "macos"}
    claimed = {claim.arch for claim in claims if claim.os == "macos"}
    is_for_one = claimed in ({"x64"}, {"arm64"})
    if universal in macs and (is_for_one or len(macs) > 1):
        arches = sorted(claimed) if is_for_one else ["x64", "arm64"]
        apart = [Target("macos", arch) for arch in arches]
        targets = [target for target in targets if target != universal] + apart
    return list(dict.fromkeys(targets))


def _build(release: Release, name: str, unpacked: Unpacked, target: Target) -> Build:
    platform = Platform(name=str(target), asset=name)
    programs = programs_of(unpacked, platform, release.source) or list(unpacked.files)
    if unpacked.is_archive and not unpacked.packed:
        platform = replace(platform, binary=programs[0])
    try:
        artifact = replace(release.choose(unpacked, platform), is_whole=True)
    except BrokenRelease as error:
        return Build(platform=platform, asset=name, checks=[Check.from_error(error, "asset")])
    facts = read_facts(artifact)
    own = files_for(target, native_files(unpacked))
    return Build(
        platform=platform,
        asset=artifact.asset,
        artifact=artifact,
        facts=facts,
        programs=[program for program in programs if program in own and not own[program].is_library],
        is_spare=facts.is_library and not unpacked.packed,
    )


def _jar(release: Release, name: str, unpacked: Unpacked, notes: dict[str, str]) -> list[Build]:
    platform = Platform(name=str(JVM), asset=name)
    artifact = release.choose(unpacked, platform)
    facts = read_facts(artifact)
    if not facts.problem and check_format(platform, artifact, facts).verdict != "pass":
        notes[name] = "a jar that cannot be started"
        return []
    return [Build(platform=platform, asset=artifact.asset, artifact=artifact, facts=facts)]


def _check_empty(name: str, unpacked: Unpacked, families: set[tuple[str, ...]]) -> Check | None:
    """Among files that hold programs, one that claims a platform and holds none has lost it."""
    files = native_files(unpacked)
    for file, facts in files.items():
        if facts.problem and not facts.other_system:
            place = f"{file} in {name}" if unpacked.is_archive else name
            hint = "Check the build job that makes it."
            return Check("format", "fail", f"{place} is {facts.problem}", hint)
    claims = unpacked.claims or ([] if unpacked.packed else claims_by_name(name))
    has_siblings = bool(unpacked.packed) or without_platform(asset_stem(name)) in families
    if files or not (families and claims and (has_siblings or claims[0].arch)):
        return None
    message = f"{claims[0].by} says {claims[0].platform}, and it holds no native file"
    if unpacked.is_archive:
        message += f"\n  It holds: {some(sorted(unpacked.files), 8)}"
    if any(re.search(f"{_INNER_ARCHIVE}|{_OTHER_CODE}", file) for file in unpacked.files):
        return Check("claim", "warn", message, "If the program is packed inside, unpack it and inspect that.")
    return Check("claim", "fail" if has_siblings else "warn", message, "Check the step that packs it.")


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
