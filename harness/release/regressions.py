"""One file against the earlier one whose place it takes."""

import re

import msgspec
from msgspec.structs import replace

from harness.errors import SmokeError
from harness.platforms import Target
from harness.release.binary.claims import claimed_floor, is_build_path, provided_libraries
from harness.release.binary.facts import floor_of, is_newer, shuts_out_macs
from harness.release.binary.promises import Promiser, check_promise, file_settles_cpu, libraries_beyond
from harness.release.binary.reading import base_name, shipped_names
from harness.release.discovery.gathering import identity_of
from harness.release.discovery.naming import tool_in
from harness.release.inventory import Build, NativeFile
from harness.release.sources.pypi import preference
from harness.result import Check
from harness.suite.model import Platform
from harness.text import format_size, some
from harness.versions import version_key, version_of

MOST_GROWTH = 0.25
ON_PURPOSE = "pass --against none if the change is meant"


def machines_of(build: Build) -> set[Target]:
    """The machines whose users get this file."""
    target = build.platform.target
    libc = "musl" if build.plain_name.endswith("-musl") else ""
    arches = ["x64", "arm64"] if target.arch == "universal" else [target.arch]
    return {Target(target.os, arch, libc) for arch in arches}


def regressions_since(old: NativeFile, new: NativeFile) -> list[Check]:
    checks = _growth(old, new) + _lost_programs(old, new) + _not_rebuilt(old, new) + _lost_members(old, new)
    if old.facts.packed:
        return [*checks, Check("needs", "skipped", f"{old.facts.packer} hides what it needs")]
    if new.facts.packed:
        checks.append(Check("needs", "warn", f"{new.facts.packer} hides what it needs"))
    by = Promiser(f"{old.release.tag} needed only {{}}", ON_PURPOSE)
    kept = _promises_kept(old, new)
    for key in ("min_glibc", "min_macos", "min_cpu", "static"):
        if not getattr(kept, key):
            continue
        check = check_promise(key, kept, new.facts, by)
        if key == "static":
            check = _no_longer_static(check, old, new)
        if check.verdict != "error":
            checks.append(check)
    return checks + _claimed_floor_rise(old, new) + _new_libraries(old, new)


def _shared_arch(old: NativeFile, new: NativeFile) -> str:
    return old.target.arch if new.target.arch == "universal" else new.target.arch


def _promises_kept(old: NativeFile, new: NativeFile) -> Platform:
    """The earlier file's promises that bind this one. A floor that a tag claims replaces them."""
    arch = _shared_arch(old, new)
    kept = replace(old.build.kept_promises, name=f"{new.target.os}-{arch}")
    if kept.min_cpu and not file_settles_cpu(kept.min_cpu, new.facts):
        kept = replace(kept, min_cpu=None)
    if new.tagged_floor or any(claim.kind == "wheel" and claim.libc for claim in new.artifact.claims):
        return replace(kept, min_glibc=None, min_macos=None, static=False)
    floor = old.facts.macos_by_architecture.get(arch, kept.min_macos)
    if floor and not shuts_out_macs(arch, floor):
        floor = "11.0"
    return replace(kept, min_macos=floor)


def _no_longer_static(check: Check, old: NativeFile, new: NativeFile) -> Check:
    if check.verdict != "fail":
        return check
    check = replace(check, message=f"{check.message}; {old.release.tag} was static")
    # Only systems that have musl install such a package, so none of its users lacks the loader.
    is_for_musl = any(claim.kind == "npm" and claim.libc == "musl" for claim in new.artifact.claims)
    return replace(check, verdict="warn") if is_for_musl else check


def _lowest_claimed_floor(file: NativeFile, arch: str) -> str | None:
    """A release may have two wheels for a platform, and the older systems then get the other."""
    floors: list[str] = []
    for build in file.release.builds:
        if not build.artifact or preference(build.artifact.asset) != preference(file.artifact.asset):
            continue
        if machines_of(build) & machines_of(file.build):
            own = [claim for claim in build.artifact.claims if claim.could_be(Target(file.target.os, arch))]
            floors += map(claimed_floor, own)
    return min(filter(None, floors), key=version_key, default=None)


def _claimed_floor_rise(old: NativeFile, new: NativeFile) -> list[Check]:
    arch = _shared_arch(old, new)
    before, after = _lowest_claimed_floor(old, arch), _lowest_claimed_floor(new, arch)
    if not (new.tagged_floor and before and after and is_newer(after, before)):
        return []
    system = "macOS" if new.target.os == "macos" else "glibc"
    message = f"its tag now asks for {system} {after}, and that of {old.release.tag} asked for {before}"
    return [
        Check("floor", "warn", message, "On older systems pip builds from source, or keeps the old release.")
    ]


def _new_libraries(old: NativeFile, new: NativeFile) -> list[Check]:
    if any(claim.kind == "wheel" and claim.libc for claim in new.artifact.claims):
        return []  # its tag says which it may need
    allowed = [*(old.build.kept_promises.libraries or []), *provided_libraries(new.artifact, new.facts)]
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
    return [Check("libraries", "fail", message, f"Link it statically, ship it, or {ON_PURPOSE}.")]


def _unversioned(library: str) -> str:
    return re.sub(r"[-.][0-9][0-9.]*", "", base_name(library))


def _lost_programs(old: NativeFile, new: NativeFile) -> list[Check]:
    """A package may keep a helper, and so still look whole. A new file may be the old one, renamed."""
    if not (old.artifact.is_archive and new.artifact.is_archive):
        return []
    had, has = _native_names(old), _native_names(new)
    lost = [path for path in old.build.programs if _plain_name(path) not in has]
    if not lost:
        return []
    message = f"{old.release.tag} held {some(lost)}, and this release does not"
    is_certain = lost[0] == old.build.programs[0] and has <= had
    hint = f"Check the step that packs it, or {ON_PURPOSE}."
    return [Check("programs", "fail" if is_certain else "warn", message, hint)]


def _native_names(file: NativeFile) -> set[str]:
    return {_plain_name(path) for path in file.members}


def _plain_name(path: str) -> str:
    return tool_in(_unversioned(path).removesuffix(".exe"))


def _not_rebuilt(old: NativeFile, new: NativeFile) -> list[Check]:
    """A package with versions of its own, such as a library's, need not change with each release."""
    before, now = version_of(old.release.tag), version_of(new.release.tag)
    if old.artifact.sha256 != new.artifact.sha256 or not before or not now or before == now:
        return []
    if old.artifact.packed and identity_of(old.artifact)[1] != before:
        return []
    message = f"it is byte for byte the file of {old.release.tag}, so its users get none of the changes"
    hint = "Look for a launcher that names the old version, or an upload of the last build."
    return [Check("stale", "warn", message, hint)]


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
    hint = (
        "If the program still reflects on them, their metadata was lost. See: native-smoke audit JAR BINARY"
    )
    return [Check("reflection", "warn", message, hint)]


def _growth(old: NativeFile, new: NativeFile) -> list[Check]:
    if (old.target.arch == "universal") != (
        new.target.arch == "universal"
    ) or old.facts.packer != new.facts.packer:
        return []
    sizes = [("it", old.size, new.size)]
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


def changes_between(old: NativeFile, new: NativeFile) -> list[str]:
    changes = []
    if old.build.platform.name != new.build.platform.name:
        changes.append(f"was {old.build.platform.name}")
    before, after = (floor_of(msgspec.to_builtins(file.facts)) for file in (old, new))
    if before != after:
        changes.append(f"was {before}")
    if old.tagged_floor and old.tagged_floor != new.tagged_floor:
        changes.append(f"tag was {old.tagged_floor}")
    had = {base_name(name): name for name in old.facts.libraries}
    has = {base_name(name): name for name in new.facts.libraries}
    changes += [f"+{name}" for key, name in has.items() if key not in had]
    changes += [f"-{name}" for key, name in had.items() if key not in has]
    growth = new.size / old.size - 1
    if abs(growth) >= 0.01:
        changes.append(f"size {growth:+.0%}")
    return changes
