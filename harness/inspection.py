"""A release with no suite, held to what it claims and to the promises that an earlier release kept."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from harness.artifact import Artifact
from harness.binary import Facts, check_binary
from harness.binary.claims import claimed_floor, is_build_path, provided_libraries
from harness.binary.facts import floor_of, is_newer, shuts_out_macs
from harness.binary.promises import Promiser, check_promise, file_settles_cpu, libraries_beyond
from harness.binary.reading import base_name, files_for, native_files, shipped_names
from harness.description import (
    SCHEMES,
    Build,
    Description,
    builds_named,
    describe_release,
    open_target,
    passed_over_lines,
    require_builds,
    tool_in,
)
from harness.errors import BrokenRelease, NoVerdict, SmokeError, SuiteError
from harness.fetching import with_image_counts
from harness.platforms import JVM, Target
from harness.progress import SILENT, Progress
from harness.result import ArtifactResult, Check, Result, recorded_in, verdict_of
from harness.sources import Release, without_credentials
from harness.sources.pypi import preference
from harness.suite.model import Platform
from harness.text import format_size, some
from harness.versions import version_key, version_of

NONE = "none"
MOST_GROWTH = 0.25
_ON_PURPOSE = "pass --against none if the change is meant"


class _File(NamedTuple):
    """A build that could be read, and is what its name says."""

    build: Build
    artifact: Artifact
    facts: Facts
    release: Description

    @property
    def target(self) -> Target:
        return self.build.platform.target


def inspect_target(
    target: str, tag: str | None, against: str | None, platform: str | None, progress: Progress = SILENT
) -> Result:
    source = without_credentials(target)
    result = Result.begin("inspect", source, "", source)
    checks: list[Check] = []
    with recorded_in(checks, "inspect"):
        release = open_target(target, tag, progress)
        now = describe_release(release, target, platform, progress)
        result = result.changed(suite=now.name, release=now.tag)
        builds = builds_named(now.builds, platform)
        checks += now.checks
        if not platform:  # with one, it may be a platform that was lost
            require_builds(now, None)
        earlier = None
        with recorded_in(checks, "against"):
            earlier = _earlier_release(release, now, target, against, platform, progress, checks)
        forebears: dict[str, list[_File]] = {}
        if earlier:
            succession = _succession(earlier, now)
            checks += _lost_platforms(builds_named(earlier.builds, platform), earlier, now, succession)
            for old in filter(None, (_file(build, earlier) for build in earlier.builds)):
                for heir in succession[old.build.platform.name]:
                    forebears.setdefault(heir.platform.name, []).append(old)
        files = [_judge(build, now, earlier, forebears.get(build.platform.name, [])) for build in builds]
        result = result.changed(artifacts=tuple(files))
        if not any(check.verdict == "fail" for check in checks):
            require_builds(replace(now, builds=builds), platform)
        checks += [Check("passed-over", "skipped", line) for line in passed_over_lines(now.passed_over)]
    return result.plus(*checks)


def _earlier_release(
    release: Release,
    now: Description,
    target: str,
    against: str | None,
    platform: str | None,
    progress: Progress,
    checks: list[Check],
) -> Description | None:
    """Adds to `checks` what it will be compared with, or why with nothing."""
    has_releases = target.startswith(SCHEMES) or "{" in target
    if against == NONE or (against is None and not has_releases):
        checks.append(Check("against", "skipped", "judged by its claims alone"))
        return None
    tag = against or _previous_tag(release)
    if tag is None:
        checks.append(
            Check("against", "skipped", "no stable release is older, so judged by its claims alone")
        )
        return None
    if against and (against.startswith(SCHEMES) or (not has_releases and Path(against).exists())):
        target, other = against, open_target(against, None, progress)
    elif has_releases:
        other = release.at(tag)
    elif now.registry:
        target, other = now.registry, open_target(now.registry, tag, progress)
    else:
        raise SuiteError(
            f"{target} has no release {against}: it is one release",
            "Give --against another folder or file, pypi:NAME, npm:NAME or github:OWNER/REPO.",
        )
    try:
        earlier = describe_release(other, target, platform, progress, spares=False)
    except BrokenRelease as error:
        checks.append(Check("against", "skipped", f"{tag} is itself broken: {error.message}"))
        return None
    earlier = replace(earlier, tag=earlier.tag or against)
    problems = [*earlier.checks, *(check for build in earlier.builds for check in build.checks)]
    if unfetched := [check for check in problems if check.verdict == "error"]:
        raise NoVerdict(
            f"cannot compare with {earlier.tag}: {unfetched[0].message}",
            f"{unfetched[0].hint} --against none judges by the claims alone.".lstrip(),
        )
    usable = [build for build in builds_named(earlier.builds, platform) if _file(build, earlier)]
    if not usable and against and not earlier.builds and not platform:
        require_builds(replace(earlier, checks=[]), None)
    if usable:
        checks.append(Check("against", "pass", f"compared with {earlier.tag}"))
    else:
        checks.append(Check("against", "skipped", f"{earlier.tag} has no usable file to compare with"))
    return earlier


def _previous_tag(release: Release) -> str | None:
    """The newest stable one before it. A repository may release several products, as cli-v1 and lib-v3."""
    if not release.tag or not version_of(release.tag):
        return None
    older = [tag for tag in release.listing().stable if version_key(tag) < version_key(release.tag)]
    own = [tag for tag in older if _product(tag) == _product(release.tag)]
    unnamed = [tag for tag in older if not _product(tag)]
    return next(reversed(own or unnamed), None)


def _product(tag: str) -> str:
    return re.sub(r"[-_/@]?v?[0-9]+(\.[0-9].*)?$", "", tag)


def _file(build: Build, release: Description) -> _File | None:
    if build.artifact is None or build.facts is None or build.platform.target == JVM:
        return None
    if build.artifact.binary_name not in files_for(build.platform.target, native_files(build.artifact)):
        return None
    return _File(build, build.artifact, build.facts, release)


# Platforms


def _needs(build: Build) -> set[Target]:
    """The machines whose users get this file."""
    target = build.platform.target
    libc = "musl" if build.plain_name.endswith("-musl") else ""
    arches = ["x64", "arm64"] if target.arch == "universal" else [target.arch]
    return {Target(target.os, arch, libc) for arch in arches}


def _serves(build: Build) -> set[Target]:
    """Those, and the others that it runs on and would be installed on."""
    served = _needs(build)
    artifact = build.artifact
    if artifact and build.facts and build.facts.static:
        is_tied = any(claim.libc for claim in artifact.claims) and artifact.packed
        if not is_tied:
            served |= {target._replace(suffix=libc) for target in served for libc in ("", "musl")}
    if not (artifact and artifact.asset.endswith(".whl")):
        served |= {target._replace(arch="armv7") for target in served if target.arch == "armv6"}
    return served


def _succession(earlier: Description, now: Description) -> dict[str, list[Build]]:
    """For each earlier platform, the files that its users get now."""
    by_lineage = {_lineage(build): build for build in reversed(now.builds)}
    taken = {_lineage(build) for build in earlier.builds}
    newcomers = {build.platform.name for build in now.builds if _lineage(build) not in taken}
    by_name = {build.platform.name: build for build in now.builds}
    plain = [build for build in now.builds if build.platform.name == build.plain_name]
    succession = {}
    for old in earlier.builds:
        name = old.platform.name
        if _lineage(old) in by_lineage:
            heirs = [by_lineage[_lineage(old)]]
        elif name != old.plain_name:
            heirs = [by_name[name]] if name in newcomers else []
        else:
            heirs = [build for build in plain if _serves(build) & _needs(old)]
            # Another tool of the same release, which was there before, does not take its place.
            heirs = [
                build for build in heirs if build.platform.name in newcomers or _tool(build) == _tool(old)
            ]
            heirs = [build for build in heirs if build.platform.name == name] or heirs
        succession[name] = heirs
    return succession


def _tool(build: Build) -> str:
    return tool_in(base_name(build.artifact.asset if build.artifact else build.platform.asset))


def _lineage(build: Build) -> tuple[str, bool, str]:
    """What stays the same about a file from one release to the next."""
    return (
        build.plain_name,
        build.is_spare,
        re.sub(r"\{version\}|[0-9]+(\.[0-9]+)+", "", build.platform.asset),
    )


def _lost_platforms(
    builds: Sequence[Build], earlier: Description, now: Description, succession: dict[str, list[Build]]
) -> list[Check]:
    if any(check.verdict == "error" for check in now.checks):
        return []  # the file that could not be fetched may be the one
    gone, lesser = set(), []
    for old in builds:
        is_jar = old.platform.target == JVM
        if old.artifact is None or not (is_jar or _file(old, earlier)):
            continue
        heirs = [
            heir
            for heir in succession[old.platform.name]
            if heir.artifact or verdict_of(heir.checks) != "warn"
        ]
        if old.platform.name == old.plain_name and not is_jar and not old.is_spare:
            gone |= _needs(old).difference(*map(_serves, heirs))
        elif not heirs and not old.is_spare and not old.artifact.asset.endswith(".whl"):
            lesser.append(old.artifact.asset)
    checks = []
    if gone:
        message = (
            f"{earlier.tag} had a file for {some(sorted(map(str, gone)), 12)}, and this release has none"
        )
        checks.append(
            Check("platforms", "fail", message, f"Look for a failed build job or upload, or {_ON_PURPOSE}.")
        )
    if lesser:
        message = f"{earlier.tag} had {some(lesser, 8)}, and this release has no such file"
        checks.append(Check("platforms", "warn", message, "Scripts that download it will stop."))
    return checks


# One file


def _judge(
    build: Build, now: Description, earlier: Description | None, forebears: Sequence[_File]
) -> ArtifactResult:
    platform, artifact, facts = build.platform, build.artifact, build.facts
    if artifact is None or facts is None:
        return ArtifactResult(platform=platform.name, asset=platform.asset, checks=tuple(build.checks))
    checks = list(build.checks)
    if not any(check.check == "checksum" for check in checks):
        verified = ", ".join(artifact.verified_by)
        checks.append(Check("checksum", "pass" if verified else "skipped", verified or "not verified"))
    checks += check_binary(Platform(name=platform.name, asset=platform.asset), artifact, facts)
    changes: list[str] = []
    new = _file(build, now)
    if earlier and new and not (build.is_spare and build.platform.name != build.plain_name):
        for old in forebears:
            checks += _compare(old, new)
            changes += _changes(old, new)
        if not forebears:
            changes.append(f"not in {earlier.tag}")
    told = {"claimed_floor": _claimed_floor(new) if new else None, "changes": list(dict.fromkeys(changes))}
    record = ArtifactResult(
        platform=platform.name,
        asset=artifact.asset,
        sha256=artifact.sha256,
        checks=tuple(dict.fromkeys(checks)),
        size=_total_size(new) if new else facts.size,
        facts=msgspec.to_builtins(facts) | told | {"is_spare": build.is_spare},
    )
    return with_image_counts(record, artifact)


def _compare(old: _File, new: _File) -> list[Check]:
    checks = _growth(old, new) + _lost_members(old, new)
    if old.facts.packed or new.facts.packed:
        packer = new.facts.packer or old.facts.packer
        checks.append(
            Check("needs", "skipped" if old.facts.packed else "warn", f"{packer} hides what it needs")
        )
    if old.facts.packed:
        return checks
    by = Promiser(f"{old.release.tag} needed only {{}}", _ON_PURPOSE)
    kept = _promises_kept(old, new)
    for key in ("min_glibc", "min_macos", "min_cpu", "static"):
        if getattr(kept, key) and (check := check_promise(key, kept, new.facts, by)).verdict != "error":
            checks.append(_no_longer_static(check, old, new) if key == "static" else check)
    return checks + _claimed_floor_rise(old, new) + _new_libraries(old, new)


def _shared_arch(old: _File, new: _File) -> str:
    return old.target.arch if new.target.arch == "universal" else new.target.arch


def _promises_kept(old: _File, new: _File) -> Platform:
    """The earlier file's promises that bind this one. A floor that a tag claims replaces them."""
    arch = _shared_arch(old, new)
    kept = replace(old.build.platform, name=f"{new.target.os}-{arch}")
    if kept.min_cpu and not file_settles_cpu(kept.min_cpu, new.facts):
        kept = replace(kept, min_cpu=None)
    if _claimed_floor(new) or any(claim.kind == "wheel" and claim.libc for claim in new.artifact.claims):
        return replace(kept, min_glibc=None, min_macos=None, static=False)
    floor = old.facts.macos_by_architecture.get(arch, kept.min_macos)
    if floor and not shuts_out_macs(arch, floor):
        floor = "11.0"
    return replace(kept, min_macos=floor)


def _no_longer_static(check: Check, old: _File, new: _File) -> Check:
    if check.verdict != "fail":
        return check
    check = replace(check, message=f"{check.message}; {old.release.tag} was static")
    # Only systems that have musl install such a package, so none of its users lacks the loader.
    is_for_musl = any(claim.kind == "npm" and claim.libc == "musl" for claim in new.artifact.claims)
    return replace(check, verdict="warn") if is_for_musl else check


def _claimed_floor(file: _File) -> str | None:
    floors = [claimed_floor(claim) for claim in file.artifact.claims if claim.could_be(file.target)]
    is_musl = file.build.plain_name.endswith("-musl")
    return None if is_musl else min(filter(None, floors), key=version_key, default=None)


def _lowest_claimed_floor(file: _File, arch: str) -> str | None:
    """A release may have two wheels for a platform, and the older systems then get the other."""
    floors: list[str] = []
    for build in file.release.builds:
        if not build.artifact or preference(build.artifact.asset) != preference(file.artifact.asset):
            continue
        if _needs(build) & _needs(file.build):
            own = [claim for claim in build.artifact.claims if claim.could_be(Target(file.target.os, arch))]
            floors += map(claimed_floor, own)
    return min(filter(None, floors), key=version_key, default=None)


def _claimed_floor_rise(old: _File, new: _File) -> list[Check]:
    arch = _shared_arch(old, new)
    before, after = _lowest_claimed_floor(old, arch), _lowest_claimed_floor(new, arch)
    if not (_claimed_floor(new) and before and after and is_newer(after, before)):
        return []
    system = "macOS" if new.target.os == "macos" else "glibc"
    message = f"its tag now asks for {system} {after}, and that of {old.release.tag} asked for {before}"
    return [
        Check("floor", "warn", message, "On older systems pip builds from source, or keeps the old release.")
    ]


def _new_libraries(old: _File, new: _File) -> list[Check]:
    if any(claim.kind == "wheel" and claim.libc for claim in new.artifact.claims):
        return []  # its tag says which it may need
    allowed = [*(old.build.platform.libraries or []), *provided_libraries(new.artifact, new.facts)]
    allowed += map(base_name, old.facts.libraries)
    had = {_unversioned(name) for name in old.facts.libraries}
    in_release: set[str] = set()
    for build in new.release.builds:
        if build.artifact and build.plain_name == new.build.plain_name:
            in_release |= shipped_names(build.artifact)
    extra = []
    for name in libraries_beyond(allowed, new.facts):
        is_found_as_before = base_name(name) in in_release and (
            new.facts.is_library or _unversioned(name) in had
        )
        if not is_found_as_before and not is_build_path(name):
            extra.append(name)
    if not extra:
        return [Check("libraries", "pass", f"needs no library that {old.release.tag} did not")]
    message = f"it needs {some(extra, 10)}, which {old.release.tag} did not, and which users may not have"
    return [Check("libraries", "fail", message, f"Link it statically, ship it, or {_ON_PURPOSE}.")]


def _unversioned(library: str) -> str:
    return re.sub(r"[-.][0-9][0-9.]*", "", base_name(library))


def _lost_members(old: _File, new: _File) -> list[Check]:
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
    hint = (
        "If the program still reflects on them, their metadata was lost. See: native-smoke audit JAR BINARY"
    )
    return [Check("reflection", "warn", message, hint)]


def _total_size(file: _File) -> int:
    return sum(facts.size for facts in files_for(file.target, native_files(file.artifact)).values())


def _growth(old: _File, new: _File) -> list[Check]:
    if (old.target.arch == "universal") != (
        new.target.arch == "universal"
    ) or old.facts.packer != new.facts.packer:
        return []
    sizes = [("it", _total_size(old), _total_size(new))]
    if old.artifact.binary.name == new.artifact.binary.name:
        sizes.append((new.artifact.binary.name, old.facts.size, new.facts.size))
    for what, before, after in sizes:
        if after > before * (1 + MOST_GROWTH):
            message = (
                f"{what} grew by {after / before - 1:.0%} since {old.release.tag}, "
                f"from {format_size(before)} to {format_size(after)}"
            )
            return [Check("size", "warn", message, "Look for debug symbols or newly bundled data.")]
    return [Check("size", "pass", f"{format_size(sizes[0][2])}, and {format_size(sizes[0][1])} before")]


def _changes(old: _File, new: _File) -> list[str]:
    changes = []
    if old.build.platform.name != new.build.platform.name:
        changes.append(f"was {old.build.platform.name}")
    before, after = (floor_of(msgspec.to_builtins(file.facts)) for file in (old, new))
    if before != after:
        changes.append(f"was {before}")
    if _claimed_floor(old) and _claimed_floor(old) != _claimed_floor(new):
        changes.append(f"tag was {_claimed_floor(old)}")
    had, has = ({base_name(name): name for name in file.facts.libraries} for file in (old, new))
    changes += [f"+{name}" for key, name in has.items() if key not in had]
    changes += [f"-{name}" for key, name in had.items() if key not in has]
    growth = _total_size(new) / _total_size(old) - 1
    if abs(growth) >= 0.01:
        changes.append(f"size {growth:+.0%}")
    return changes
