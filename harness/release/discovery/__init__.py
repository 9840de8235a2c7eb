"""The inventory of a release that no suite describes, from what its files say of themselves."""

import posixpath
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.errors import NoVerdict, SuiteError
from harness.platforms import JVM, Claim, Target, claim_in_name, parse_platform
from harness.progress import Progress
from harness.redaction import without_credentials
from harness.release.artifact import Unpacked
from harness.release.discovery.builds import builds_of, for_any_release, named_apart, tool_in
from harness.release.discovery.gathering import OTHER_SYSTEM, gather, identity_of
from harness.release.inventory import Build, Inventory, beside_builds
from harness.release.source_name import SourceName, parse_source
from harness.release.sources import Release, npm, open_release
from harness.release.sources.program import NOT_OPENED
from harness.result import Check
from harness.suite.model import ReleaseTable
from harness.text import some


def open_target(target: str, tag: str | None, progress: Progress) -> Release:
    source = parse_source(target)
    if not source.name:  # a folder named npm, and not the registry
        source = SourceName("local", target)
    if not source.is_registry and "{" not in target and not Path(target).exists():
        hint = "Name a suite, pypi:NAME, npm:NAME, github:OWNER/REPO, a folder of built files, or one file."
        raise SuiteError(f"there is no suite at {without_credentials(target)}, nor a folder or a file", hint)
    table = ReleaseTable(source=str(source), checksums=False)
    return open_release(table, [], folder=Path(), source=table.source, tag=tag, progress=progress)


def discover(release: Release, platform: str | None = None, *, spares: bool = True) -> Inventory:
    """With `platform`, only the files that may be for it are fetched."""
    try:
        wanted = parse_platform(platform) if platform else None
    except ValueError as error:
        raise SuiteError(str(error)) from None
    found, fetched, failed = gather(release, wanted, spares=spares)
    builds, checks = builds_of(release, fetched, failed, found.passed_over)
    if wanted != JVM and all(build.platform.target == JVM for build in builds):
        builds = []
    source = parse_source(release.source)
    project = source.name.rpartition("/")[2] if source.is_registry else ""
    package = release.launchers[0] if release.launchers else _lone_package(fetched, builds)
    packages = beside_builds(fetched.values(), builds)
    builds = named_apart(builds, project)
    named = []
    for build in _builds_for(wanted, builds) if wanted else builds:
        build = replace(build, checks=build.checks + _unlisted(build, found.checksum_files))
        named.append(for_any_release(build, source.kind, found.tag))
    names = [identity_of(package)[0] if package else "", project, *programs_in(named), Path(source.name).name]
    name, checks = next(filter(None, names), ""), [*found.checks, *checks]
    return replace(found, builds=named, checks=checks, name=name, package=package, packages=packages)


def discover_in(release: Release, platform: str | None = None, *, spares: bool = True) -> Inventory:
    """The same for a suite's release, with nothing taken from the suite."""
    target = str(SourceName("local", str(release.folder))) if release.folder else release.source
    return discover(open_target(target, release.tag, release.progress), platform, spares=spares)


def programs_in(builds: Sequence[Build]) -> dict[str, str]:
    """Each program's path in its asset, by the name that users call it."""
    programs: dict[str, str] = {}
    for build in builds:
        for path in build.programs:
            programs.setdefault(tool_in(posixpath.basename(path).removesuffix(".exe")), path)
    return programs


def unread_programs(found: Inventory) -> list[str]:
    """Assets that users install or run, and that cannot be looked into."""
    return [name for name, why in found.passed_over.items() if why in (NOT_OPENED, OTHER_SYSTEM)]


def has_install_script(found: Inventory) -> bool:
    package = found.package
    return bool(package and package.is_npm and npm.manifest_of(package.root).install_scripts)


def require_builds(found: Inventory, platform: str | None) -> None:
    """Raises a SmokeError if there is neither a file nor a fault to show."""
    is_broken = any(check.blocks for build in found.builds for check in build.checks)
    is_broken |= any(check.blocks for check in found.checks)
    if is_broken or any(build.artifact for build in found.builds):
        return
    title = f"{found.source} {found.tag or ''}".rstrip()
    seen = "".join(f"\n  {line}" for line in passed_over_lines(found))
    if platform:
        hint = "Leave out --platform to see what it has."
        raise SuiteError(f"{title} has no file for {platform}{seen}", hint)
    hint = "Name the folder of built files, or one file: a program, a zip, a tar, a wheel or an npm tarball."
    if has_install_script(found):
        hint = "Its install script may download one. Name that source instead, such as github:OWNER/REPO."
    elif found.package:
        hint = "If a package that it depends on holds the program, name that package."
    error = NoVerdict if parse_source(found.source).is_registry else SuiteError
    raise error(f"{title} has no native file for Linux, macOS or Windows{seen}", hint)


def passed_over_lines(found: Inventory) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in found.passed_over.items():
        by_reason.setdefault(reason, []).append(name)
    return [f"{some(names, 6)}: {reason}" for reason, names in by_reason.items()]


def _builds_for(wanted: Target, builds: list[Build]) -> list[Build]:
    """linux-x64 also means its spares. It means linux-x64-musl only if there is no other."""
    named = [build for build in builds if str(wanted) in (build.platform.name, build.plain_name)]
    if not (named or wanted.suffix):
        claim = Claim("name", "", wanted.os, wanted.arch)
        named = [build for build in builds if claim.could_be(build.platform.target)]
    for build in builds:  # its users will download a file that is named for it, whatever that holds
        claim = claim_in_name(build.asset)
        is_misnamed = claim.arch and claim.could_be(wanted) and not claim.could_be(build.platform.target)
        if is_misnamed and build not in named:
            named.append(build)
    return named


def _unlisted(build: Build, listing: dict[str, list[str]]) -> list[Check]:
    if not build.artifact or (build.is_spare and not build.programs) or build.platform.target == JVM:
        return []
    if listing.get(build.asset) or not any(listing.values()):
        return []
    message = f"no checksum file lists {build.asset}, though others are listed"
    return [Check("checksum", "warn", message, "An installer that verifies it will stop. List it too.")]


def _lone_package(fetched: dict[str, Unpacked], builds: Sequence[Build]) -> Unpacked | None:
    """Any wheel stands for its project. Of npm tarballs with no launcher, only a lone one does."""
    packed = [name for name in fetched if fetched[name].packed]
    native = [build.platform.asset for build in builds if build.artifact and build.artifact.packed]
    packages = [fetched[name] for name in native or packed]
    return packages[0] if len({identity_of(package)[0] for package in packages}) == 1 else None
