"""A target as the tables of a suite: the release, its platforms and what is installed."""

import posixpath
import re
import shutil
from pathlib import Path

from msgspec.structs import asdict, replace

from harness.ci.matrix import hosted_runner
from harness.errors import SuiteError
from harness.file_format import format_of, start_of
from harness.platforms import is_native, this_machine
from harness.progress import Progress
from harness.record.case_file import Keys
from harness.record.draft import Draft, FirstCall
from harness.record.recording import refuse_failures
from harness.release import discovery
from harness.release.artifact import is_system_package
from harness.release.binary.reading import base_name, is_wheel_script, shipped_names
from harness.release.discovery.naming import for_any_release, is_a_copy, templated
from harness.release.entry_points import commands_of, loading_args, runtime_of
from harness.release.inventory import Build, Inventory
from harness.release.requirements import check_beside, check_build
from harness.release.source_name import SourceName, parse_source
from harness.release.sources import npm
from harness.release.sources.checksums import GITHUB_DIGEST
from harness.release.sources.source import LATEST
from harness.suite.model import Platform, PlatformTable
from harness.text import count, nearest, some

_JAR_COMMAND = ["java", "-Dsun.misc.unsafe.memory.access=allow", "-jar", "{binary}"]
_COMMON_PLATFORMS = ("linux-x64", "macos-arm64", "windows-x64")


def find_target(typed: str) -> str:
    """It may be a command on PATH. A link is not followed: it may point at a newer build tomorrow."""
    if parse_source(typed).is_registry or "{" in typed or Path(typed).exists():
        return typed
    if found := shutil.which(typed):
        return str(Path(found).absolute())
    raise SuiteError(
        f"{typed!r} is neither a file nor a command on PATH",
        "Build it first, and give its path. Or name a release: pypi:NAME, npm:NAME or github:OWNER/REPO.",
    )


def draft_as_it_is(call: FirstCall) -> Draft | None:
    """For a jar or a script, which has no header to read a platform and promises from."""
    file = Path(call.target)
    if parse_source(call.target).is_registry or not file.is_file():
        return None
    if file.suffix.lower() == ".jar":
        platforms = {"jvm": {"asset": file.name, "command": _JAR_COMMAND}}
    elif format_of(start_of(file)) == "script" or file.suffix.lower() in (".bat", ".cmd"):
        platforms = {str(this_machine()): {"asset": file.name}}
    else:
        return None
    release = {"source": _source_text(call.target)} | ({"tag": call.release} if call.release else {})
    return Draft(call, file.stem, call.release, release, platforms)


def read_target(call: FirstCall, progress: Progress) -> Draft:
    """A release that is named stays named in the suite. Otherwise the suite follows the newest."""
    if draft := draft_as_it_is(call):
        return draft
    found = discovery.discover(discovery.open_target(call.target, call.release, progress), spares=False)
    require_program(found, None)
    can_follow = parse_source(call.target).is_registry or "{" in call.target or found.has_manifest
    return draft_of(found, call, is_pinned=call.release not in (None, LATEST) or not can_follow)


def require_program(found: Inventory, platform: str | None) -> None:
    if not is_plain_package(found):
        discovery.require_builds(found, platform)


def is_plain_package(found: Inventory) -> bool:
    """It installs a command, and has no native file of its own, nor a script that would fetch one."""
    package = found.package
    if found.builds or found.checks or package is None or discovery.has_install_script(found):
        return False
    has_parts = package.is_npm and npm.platform_packages(npm.manifest_of(package.root)).names
    return bool(commands_of(package)) and not has_parts


def draft_of(found: Inventory, call: FirstCall, *, is_pinned: bool = True) -> Draft:
    builds = _builds_to_list(found)
    package, entry = found.package, call.entry
    commands = commands_of(package) if package else list(discovery.programs_in(builds))
    commands.sort(key=lambda command: command != found.name.rpartition("/")[2])
    command = _choose_command(found, commands or list(discovery.programs_in(builds)), entry)
    notes = []
    if others := [other for other in commands if other != command and entry is None]:
        notes.append(f"It tests the command {command}. --entry chooses another: {some(others)}.")

    install = load_case = None
    if package and command in (*commands, runtime_of(package)):
        install = {"command": command}
        if package.is_npm and not parse_source(found.source).is_package:
            install["package"] = found.name
        if command not in commands:
            args = loading_args(package, next(build.artifact for build in builds if build.artifact))
            load_case = {"description": "The native part loads", "args": args, "stdout_matches": "^loaded$"}
    else:
        builds = _builds_of(command, builds, is_chosen=entry is not None)
    platforms = _platforms_of(found, builds, command if install else None)

    release: Keys = {"source": _source_text(found.source)}
    if is_pinned and found.tag:
        release["tag"] = found.tag
    release |= _checksums_key(found)
    if not parse_source(found.source).is_package and (unread := discovery.unread_programs(found)):
        release["also"] = [templated(name, found.tag) for name in sorted(unread)]
    draft = Draft(call, found.name, found.tag, release, platforms, install, load_case)
    draft.has_install_script, draft.is_plain = discovery.has_install_script(found), is_plain_package(found)
    draft.notes = _platform_notes(found, builds, platforms) + notes
    return draft


def _builds_to_list(found: Inventory) -> list[Build]:
    if found.package and is_plain_package(found):  # one file serves every platform
        source = parse_source(found.source)
        asset = source.name if source.kind == "npm" else found.package.asset
        builds = []
        for name in dict.fromkeys([*_COMMON_PLATFORMS, str(this_machine())]):
            build = Build(platform=Platform(name=name, asset=asset), asset=asset)
            builds.append(for_any_release(build, source.kind, found.tag))
        return builds
    builds = [build for build in found.builds if not build.is_spare]
    if any(build.artifact for build in builds):
        return builds
    for checks in (found.checks, *(build.checks for build in builds)):
        refuse_failures(checks)
    raise SuiteError(
        f"{found.source} holds libraries, and no program to run",
        "To check its files without a suite: native-smoke inspect TARGET",
    )


def _source_text(target: str) -> str:
    """As a suite in the current folder names it. One file's source is its folder."""
    if parse_source(target).is_registry:
        return target
    folder = Path(target).parent if Path(target).is_file() else Path(target)
    if folder.is_relative_to(Path.cwd()):
        folder = folder.relative_to(Path.cwd())
    return str(SourceName("local", folder.as_posix()))


def _checksums_key(found: Inventory) -> Keys:
    """A suite can name one checksum file, or one for each asset. It must list every platform's file."""
    artifacts = [build.artifact for build in found.builds if build.artifact and not build.is_spare]
    forms = []
    for artifact in artifacts:
        files = found.checksum_files.get(artifact.asset, [])
        forms.append({templated(file.replace(artifact.asset, "{asset}"), found.tag) for file in files})
    if forms and (common := set.intersection(*forms)):
        return {"checksums": min(common)}
    has_digests = all(GITHUB_DIGEST in artifact.verified_by for artifact in artifacts)
    return {"checksums": False} if parse_source(found.source).kind == "github" and not has_digests else {}


def _choose_command(found: Inventory, commands: list[str], entry: str | None) -> str:
    """Of a package that installs no command, a program in it. Failing that, its runtime."""
    known = [*commands, runtime_of(found.package)] if found.package else commands
    if entry is None:
        return known[0] if known else found.name
    if entry not in known:
        raise SuiteError(f"--entry {entry!r}: {found.name} has only {some(known, 20)}", nearest(entry, known))
    return entry


def _builds_of(command: str, builds: list[Build], *, is_chosen: bool) -> list[Build]:
    """A release may hold several programs, in one archive or in a file each."""
    chosen: dict[str, Build] = {}
    for build in builds:
        names = discovery.programs_in([build])
        platform = build.platform
        if names and command not in names and (is_chosen or platform.name != build.plain_name):
            continue
        if command in names and names[command] != build.programs[0]:
            platform = replace(platform, binary=posixpath.basename(names[command]))
        if is_chosen and build.plain_name not in chosen:
            platform = replace(platform, name=build.plain_name)
        chosen[platform.name] = replace(build, platform=platform)
    return list(chosen.values())


def _platforms_of(found: Inventory, builds: list[Build], installed_command: str | None) -> dict[str, Keys]:
    companions: set[str] = set()  # npm packages that a platform's depends on. They are run along with it
    for manifest in map(_manifest_of, builds):
        if len(manifest.os) == 1:  # which a launcher's is not
            companions.update(manifest.dependencies, manifest.optional_dependencies)
    platforms, defaults = {}, asdict(PlatformTable(asset=""))
    for build in builds:
        values = asdict(_promises_of(build, builds))
        if not _can_be_run(build, installed_command) or _manifest_of(build).name in companions:
            values["inspect_only"] = True
        copies = [one.platform.asset for one in found.builds if one.is_spare and is_a_copy(one, build)]
        values["copies"] = sorted(copies)
        keys = {key: values[key] for key in defaults if values[key] != defaults[key]}
        if values["name"] == "jvm":
            keys["command"] = _JAR_COMMAND
        platforms[values["name"]] = keys
    return platforms


def _can_be_run(build: Build, installed_command: str | None) -> bool:
    """An emulator runs a program, with glibc. A runner's Node or Python is built for glibc too."""
    target, facts = build.platform.target, build.facts
    is_musl = target.libc == "musl"
    is_emulated = target.os == "linux" and target.arch not in ("x64", "arm64")
    if is_emulated and facts and (facts.is_library or (is_musl and not facts.static)):
        return False
    is_relocatable = not facts or not facts.shipped_libraries or "ORIGIN" in "".join(facts.search_paths)
    if is_system_package(build.asset) and not is_relocatable:
        return False
    files = build.artifact.files if build.artifact else {}
    scripts = [posixpath.basename(name) for name in files if is_wheel_script(name)]
    if is_musl and installed_command and installed_command not in scripts:
        return False
    return bool(hosted_runner(target)) or is_native(target)


def _promises_of(build: Build, builds: list[Build]) -> Platform:
    """A library that another file of the release brings may have any version in the next one."""
    platform, shipped = build.kept_promises, set()
    for other in builds:
        if other.artifact and other.plain_name == build.plain_name:
            shipped |= shipped_names(other.artifact)
    libraries = []
    for name in platform.libraries or ():
        libraries.append(re.sub(r"(\.[0-9]+)+", ".*", name) if base_name(name) in shipped else name)
    return replace(platform, libraries=libraries) if libraries else platform


def _manifest_of(build: Build) -> npm.Manifest:
    artifact = build.artifact
    return npm.manifest_of(artifact.root) if artifact and artifact.is_npm else npm.Manifest()


def _platform_notes(found: Inventory, builds: list[Build], platforms: Keys) -> list[str]:
    title = f"{found.name} {found.tag or ''}".strip()
    names = [f"{name} (not run)" if "inspect_only" in keys else name for name, keys in platforms.items()]
    notes = [f"{title} has {count(len(platforms), 'platform')}: {', '.join(names)}."]
    notes += [f"Passed over: {line}." for line in discovery.passed_over_lines(found)]
    faults = [check for check in check_beside(found) if check.blocks]
    for build in builds:
        faults += [check for check in check_build(build).checks if check.blocks]
    if faults:
        notes.append(f"WARNING: `inspect` finds faults, such as: {faults[0].message.splitlines()[0]}")
    if discovery.has_install_script(found):
        notes.append("Its install script is not run. If it needs that, set scripts = true under [install].")
    return notes
