"""The previous release: which one it is, which file replaces each of its own, and what got worse."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import msgspec
from msgspec.structs import replace

from harness.errors import BrokenRelease, NoVerdict, SmokeError, SuiteError
from harness.platforms import JVM, Target, parse_platform
from harness.release.artifact import Unpacked
from harness.release.binary.claims import tagged_floor
from harness.release.binary.facts import floor_of, is_newer, shuts_out_macs, systems
from harness.release.binary.libraries import is_build_path
from harness.release.binary.promises import check_promise, file_settles_cpu, libraries_beyond, promised
from harness.release.binary.reading import base_name, native_files, shipped_names
from harness.release.contents.lost import check_changes
from harness.release.discovery import discover, open_target, require_builds
from harness.release.discovery.builds import tool_in
from harness.release.discovery.gathering import identity_of
from harness.release.inventory import Build, Inventory, NativeFile, native_file, resolve, take_inventory
from harness.release.source_name import SourceName, parse_source
from harness.release.sources import Release, follows_the_tag, pypi
from harness.result import Check, verdict_of
from harness.suite.load import Suite
from harness.suite.selection import Options
from harness.text import format_size, some
from harness.versions import product_of, version_key, version_of

_MOST_GROWTH = 0.25
_ON_PURPOSE = "pass --against none if the change is meant"
Comparison = tuple[list[Check], list[str]]  # the verdicts, and what changed in words


def previous_release(
    suite: Suite | None, release: Release, now: Inventory, against: str | None, platform: str | None
) -> tuple[Inventory | None, Check]:
    """Also says what it is compared with, or why with nothing. Raises NoVerdict if that cannot be had."""
    if against == "none" or (against is None and not _has_releases(suite, release)):
        return None, Check("against", "skipped", "not compared with another release")
    against = against or _previous_tag(release)
    if against is None:
        return None, Check("against", "skipped", "no stable release is older, so it is compared with none")
    is_target = names_a_target(against, suite, release)
    try:
        if is_target:
            previous = discover(open_target(against, None, release.progress), platform, spares=False)
        else:
            previous = _release_at(against, suite, release, now, platform)
    except BrokenRelease as error:
        return None, Check("against", "skipped", f"{against} is itself broken: {error.message}")
    previous = replace(previous, tag=previous.tag or against)
    for check in chain(previous.checks, *(build.checks for build in previous.builds)):
        if check.verdict == "error":
            hint = f"{check.hint} --against none leaves the comparison out.".lstrip()
            raise NoVerdict(f"cannot compare with {previous.tag}: {check.message}", hint)
    if is_target and not previous.builds and not platform:
        require_builds(replace(previous, checks=[]), None)
    if _plain_packages(previous) or any(native_file(build, previous) for build in previous.builds):
        return previous, Check("against", "pass", f"compared with {previous.tag}")
    return previous, Check("against", "skipped", f"{previous.tag} has no usable file to compare with")


def _has_releases(suite: Suite | None, release: Release) -> bool:
    return follows_the_tag(release.source, suite.platforms.values() if suite else ())


def names_a_target(against: str, suite: Suite | None, release: Release | None) -> bool:
    """And not a tag, though a folder may have that name."""
    is_a_version = Path(against).name == against and version_of(against)
    reads_as_tag = is_a_version and release and _has_releases(suite, release)
    return parse_source(against).is_registry or (Path(against).exists() and not reads_as_tag)


def _release_at(
    tag: str, suite: Suite | None, release: Release, now: Inventory, platform: str | None
) -> Inventory:
    """Files that --from names are compared with a release from the suite's own source."""
    if suite and follows_the_tag(suite.table.release.source, suite.platforms.values()):
        earlier = resolve(suite, Options(release=tag), [], release.progress)
    elif follows_the_tag(release.source):
        earlier = release.at(tag)
    elif now.package:
        registry = SourceName("npm" if now.package.is_npm else "pypi", identity_of(now.package)[0])
        earlier = open_target(str(registry), tag, release.progress)
    else:
        hint = "Give --against another folder or file, pypi:NAME, npm:NAME or github:OWNER/REPO."
        raise SuiteError(f"{release.source} has no release {tag}: it is one release", hint)
    if not suite:
        return discover(earlier, platform, spares=False)
    names = {build.platform.name for build in now.builds}
    # A pinned hash is that of the suite's own release.
    platforms = [replace(one, sha256=None) for one in suite.platforms_of(earlier.tag) if one.name in names]
    return replace(take_inventory(suite, earlier, platforms), checks=[])


def _previous_tag(release: Release) -> str | None:
    """The newest stable one before it. A repository may release several products, as cli-v1 and lib-v3."""
    if not release.tag or not version_of(release.tag):
        return None
    older = [tag for tag in release.listing().stable if version_key(tag) < version_key(release.tag)]
    own = [tag for tag in older if product_of(tag) == product_of(release.tag)]
    unnamed = [tag for tag in older if not product_of(tag)]
    return next(reversed(own or unnamed), None)


def compare_releases(previous: Inventory, now: Inventory) -> tuple[list[Check], dict[str, Comparison]]:
    """The platforms that were lost, and how each platform's file differs from those that it replaces."""
    successors = _successors(previous, now)
    earlier = list(filter(None, (native_file(build, previous) for build in previous.builds)))
    compared = {}
    for new in filter(None, (native_file(build, now) for build in now.builds)):
        if new.build.is_spare and new.build.platform.name != new.build.plain_name:
            continue
        replaced = [old for old in earlier if new.build in successors[old.build.platform.name]]
        checks: list[Check] = []
        changes = [] if replaced else [f"not in {previous.tag}"]
        for old in replaced:
            for compare in (_growth, _lost_contents, _not_rebuilt, _lost_members, _greater_needs):
                checks += compare(old, new)
            changes += _changes(old, new)
        compared[new.build.platform.name] = list(dict.fromkeys(checks)), list(dict.fromkeys(changes))
    # A file that could not be fetched may be the one that seems lost.
    can_tell = now.is_discovered and not any(check.verdict == "error" for check in now.checks)
    lost = _lost_platforms(previous, successors) if can_tell else ()
    return [*lost, *_changed_packages(previous, now)], compared


def _machines_of(build: Build) -> set[Target]:
    """The machines whose users get this file."""
    target = parse_platform(build.plain_name)
    arches = ["x64", "arm64"] if target.arch == "universal" else [target.arch]
    return {target._replace(arch=arch) for arch in arches}


def _machines_served(build: Build) -> set[Target]:
    """Those whose users get this file, and the others that it runs on and would be installed on."""
    served, artifact = _machines_of(build), build.artifact
    is_tied = artifact and artifact.packed and any(claim.libc for claim in artifact.claims)
    if build.facts and build.facts.static and not is_tied:
        served = {target._replace(suffix=libc) for target in served for libc in ("", "musl")}
    if not (artifact and artifact.asset.endswith(".whl")):
        served |= {target._replace(arch="armv7") for target in served if target.arch == "armv6"}
    return served


def _successors(previous: Inventory, now: Inventory) -> dict[str, list[Build]]:
    """For each previous platform, the files that its users get now."""
    by_lineage = {_lineage(build): build for build in reversed(now.builds)}
    taken = set(map(_lineage, previous.builds))
    newcomers = {build.platform.name: build for build in now.builds if _lineage(build) not in taken}
    plain = [build for build in now.builds if build.platform.name == build.plain_name]
    successors = {}
    for old in previous.builds:
        name = old.platform.name
        if _lineage(old) in by_lineage:
            successors[name] = [by_lineage[_lineage(old)]]
        elif name != old.plain_name:
            successors[name] = [newcomers[name]] if name in newcomers else []
        else:
            later = [new for new in plain if _machines_served(new) & _machines_of(old)]
            # Another tool of the same release, which was there before, does not take its place.
            later = [new for new in later if new.platform.name in newcomers or _tool(new) == _tool(old)]
            successors[name] = [new for new in later if new.platform.name == name] or later
    return successors


def _tool(build: Build) -> str:
    return tool_in(base_name(build.asset))


def _lineage(build: Build) -> tuple[str, bool, str]:
    """What stays the same about a file from one release to the next."""
    asset = re.sub(r"\{version\}|[0-9]+(\.[0-9]+)+", "", build.platform.asset)
    return build.plain_name, build.is_spare, asset


def _lost_platforms(previous: Inventory, successors: dict[str, list[Build]]) -> Iterator[Check]:
    gone, lesser = set(), []
    for old in previous.builds:
        is_jar = old.platform.target == JVM
        if old.artifact is None or old.is_spare or not (is_jar or native_file(old, previous)):
            continue
        # One that holds no program, and has not failed for that, replaces nothing.
        later = successors[old.platform.name]
        later = [new for new in later if new.artifact or verdict_of(new.checks) != "warn"]
        if old.platform.name == old.plain_name and not is_jar:
            gone |= _machines_of(old).difference(*map(_machines_served, later))
        elif not later and not old.asset.endswith(".whl"):
            lesser.append(old.asset)
    if names := sorted(map(str, gone)):
        message = f"{previous.tag} had a file for {some(names, 12)}, and this release has none"
        yield Check("platforms", "fail", message, f"Look for a failed build or upload, or {_ON_PURPOSE}.")
    if lesser:
        message = f"{previous.tag} had {some(lesser, 8)}, and this release has no such file"
        yield Check("platforms", "warn", message, "Scripts that download it will stop.")


def _greater_needs(old: NativeFile, new: NativeFile) -> Iterator[Check]:
    """What the earlier file needed is a promise that binds this one, except where a tag says otherwise."""
    if old.facts.packed:
        yield Check("needs", "skipped", f"{old.facts.packer} hides what it needs")
        return
    if new.facts.packed:
        yield Check("needs", "warn", f"{new.facts.packer} hides what it needs")
    shared = Target(new.target.os, old.target.arch if new.target.arch == "universal" else new.target.arch)
    kept = replace(old.build.kept_promises, name=str(shared), libraries=None)
    if macos := old.facts.macos_by_architecture.get(shared.arch, kept.min_macos):
        kept = replace(kept, min_macos=macos if shuts_out_macs(shared.arch, macos) else "11.0")
    if kept.min_cpu and not file_settles_cpu(kept.min_cpu, new.facts):
        kept = replace(kept, min_cpu=None)
    libcs = {(claim.kind, claim.libc) for claim in new.artifact.claims}
    is_linux_wheel = ("wheel", "glibc") in libcs or ("wheel", "musl") in libcs
    if new.tagged_floor or is_linux_wheel:
        kept = replace(kept, min_glibc=None, min_macos=None, static=False)
    for key in promised(kept):
        check = check_promise(key, kept, new.facts, f"{old.release.tag} needed only {{}}", _ON_PURPOSE)
        if key == "static" and check.verdict == "fail":
            # Only systems that have musl install a package for it, so none of its users lacks the loader.
            message = f"{check.message}; {old.release.tag} was static"
            yield Check(key, "warn" if ("npm", "musl") in libcs else "fail", message, check.hint)
        elif check.verdict != "error":
            yield check
    before, after = _lowest_tagged_floor(old, shared), _lowest_tagged_floor(new, shared)
    if new.tagged_floor and before and after and is_newer(after, before):
        system = "macOS" if shared.os == "macos" else "glibc"
        message = f"its tag now asks for {system} {after}, and that of {old.release.tag} asked for {before}"
        hint = "On older systems pip builds from source, or keeps the old one."
        yield Check("floor", "warn", message, hint)
    if not is_linux_wheel:  # whose tag says which it may need
        yield _new_libraries(old, new)


def _lowest_tagged_floor(file: NativeFile, target: Target) -> str | None:
    """A release may have two wheels for a platform, and the older systems then get the other."""
    floors = []
    for build in file.release.builds:
        is_for_same_python = pypi.preference(build.asset) == pypi.preference(file.build.asset)
        if build.artifact and is_for_same_python and _machines_of(build) & _machines_of(file.build):
            floors.append(tagged_floor(build.artifact, target))
    return min(filter(None, floors), key=version_key, default=None)


def _new_libraries(old: NativeFile, new: NativeFile) -> Check:
    allowed = [*(old.build.kept_promises.libraries or []), *map(base_name, old.facts.libraries)]
    if new.artifact.is_npm:
        allowed += systems()["provided"]["by_node"]
    elif new.artifact.packed:
        allowed += systems()["provided"]["to_python_module" if new.facts.is_library else "to_python_program"]
    had = {_unversioned(name) for name in old.facts.libraries}
    in_release: set[str] = set()
    for build in new.release.builds:
        if build.artifact and build.plain_name == new.build.plain_name:
            in_release |= shipped_names(build.artifact)
    extra = []
    for name in libraries_beyond(allowed, new.facts):
        may_find_it = new.facts.is_library or _unversioned(name) in had
        if not (may_find_it and base_name(name) in in_release) and not is_build_path(name):
            extra.append(name)
    if not extra:
        return Check("libraries", "pass", f"needs no library that {old.release.tag} did not")
    message = f"it needs {some(extra, 10)}, which {old.release.tag} did not, and which users may not have"
    return Check("libraries", "fail", message, f"Link it statically, ship it, or {_ON_PURPOSE}.")


def _unversioned(library: str) -> str:
    return re.sub(r"[-.][0-9][0-9.]*", "", base_name(library))


def _lost_contents(old: NativeFile, new: NativeFile) -> Iterator[Check]:
    """A package may keep a helper, and so still look whole. A new file may be the old one, renamed."""
    had, has = set(map(_program_name, old.members)), set(map(_program_name, new.members))
    lost = [path for path in old.build.programs if _program_name(path) not in has]
    if lost and old.artifact.is_archive and new.artifact.is_archive:
        message = f"{old.release.tag} held {some(lost)}, and this release does not"
        is_certain = lost[0] == old.build.programs[0] and has <= had
        hint = f"Check the step that packs it, or {_ON_PURPOSE}."
        yield Check("programs", "fail" if is_certain else "warn", message, hint)
    # A lost program has a check of its own, and another platform's file was never of use.
    told = {*old.build.programs, *native_files(old.artifact).keys() - old.members.keys()}
    yield from check_changes(old.artifact, new.artifact, old.release.tag, told)


def _changed_packages(previous: Inventory, now: Inventory) -> Iterator[Check]:
    """Of those that hold no native file, such as a launcher."""
    earlier = {identity_of(old)[0]: old for old in _plain_packages(previous)}
    for new in _plain_packages(now):
        if old := earlier.pop(identity_of(new)[0], None):
            yield from check_changes(old, new, previous.tag, ())


def _plain_packages(release: Inventory) -> list[Unpacked]:
    plain = [build.artifact for build in release.builds if build.artifact and build.is_plain_package]
    return [one for one in [*release.packages, *plain] if not (one.claims or native_files(one))]


def _program_name(path: str) -> str:
    return tool_in(_unversioned(path).removesuffix(".exe"))


def _not_rebuilt(old: NativeFile, new: NativeFile) -> Iterator[Check]:
    """A package with versions of its own, such as a library's, need not change with each release."""
    before, now = version_of(old.release.tag), version_of(new.release.tag)
    is_same = old.artifact.sha256 == new.artifact.sha256 and before and now and before != now
    if is_same and (not old.artifact.packed or identity_of(old.artifact)[1] == before):
        message = f"it is byte for byte the file of {old.release.tag}, so its users get none of the changes"
        hint = "Look for a launcher that names the old version, or an upload of the last build."
        yield Check("stale", "warn", message, hint)


def _lost_members(old: NativeFile, new: NativeFile) -> list[Check]:
    if not (old.facts.graalvm and new.facts.graalvm):
        return []
    from harness.graalvm.image import summary_of

    try:
        before, after = (summary_of(file.artifact.binary, file.artifact.binary_sha256) for file in (old, new))
    except SmokeError as error:
        return [Check("reflection", "skipped", error.message)]
    if not (lost := after.lost_since(before)):
        return [Check("reflection", "pass", "no class has lost its registered members")]
    message = f"these classes had registered members in {old.release.tag}, and now have none: {some(lost, 8)}"
    hint = "If it still reflects on them, their metadata was lost. See: native-smoke audit JAR BINARY"
    return [Check("reflection", "warn", message, hint)]


def _growth(old: NativeFile, new: NativeFile) -> list[Check]:
    is_alike = (old.target.arch == "universal") == (new.target.arch == "universal")
    if not is_alike or old.facts.packer != new.facts.packer:
        return []
    sizes, tag = [("it", old.size, new.size)], old.release.tag
    if old.artifact.binary.name == new.artifact.binary.name:
        sizes.append((new.artifact.binary.name, old.facts.size, new.facts.size))
    for what, before, after in sizes:
        if after > before * (1 + _MOST_GROWTH):
            message = f"{what} grew by {after / before - 1:.0%} since {tag}, to {format_size(after)}"
            return [Check("size", "warn", message, "Look for debug symbols or newly bundled data.")]
    return [Check("size", "pass", f"{format_size(new.size)}, and {format_size(old.size)} before")]


def _changes(old: NativeFile, new: NativeFile) -> Iterator[str]:
    if old.build.platform.name != new.build.platform.name:
        yield f"was {old.build.platform.name}"
    before, after = (floor_of(msgspec.to_builtins(file.facts)) for file in (old, new))
    if before != after:
        yield f"was {before}"
    if old.tagged_floor and old.tagged_floor != new.tagged_floor:
        yield f"tag was {old.tagged_floor}"
    had, has = ({base_name(name): name for name in file.facts.libraries} for file in (old, new))
    yield from (f"+{name}" for key, name in has.items() if key not in had)
    yield from (f"-{name}" for key, name in had.items() if key not in has)
    if abs(growth := new.size / old.size - 1) >= 0.01:
        yield f"size {growth:+.0%}"
