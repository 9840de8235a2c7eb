"""What `init` is pointed at, as the tables of a suite: the release, its platforms and what is installed."""

import json
import posixpath
import re
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import structs

from harness.ci.matrix import can_run_in_ci
from harness.errors import SuiteError
from harness.platforms import is_native, this_machine
from harness.progress import Progress
from harness.record.project_files import Outline
from harness.record.recording import refuse_failures
from harness.release.binary import check_binary
from harness.release.binary.facts import union
from harness.release.binary.reading import base_name, is_wheel_script, shipped_names
from harness.release.description import (
    SCHEMES,
    Build,
    Description,
    describe,
    open_target,
    passed_over_lines,
    tool_in,
)
from harness.release.description.gathering import is_npm
from harness.release.sources import npm
from harness.suite.model import Platform, PlatformTable
from harness.text import count, nearest, some

_JAR_COMMAND = ["java", "-Dsun.misc.unsafe.memory.access=allow", "-jar", "{binary}"]
_FAULTS_SHOWN = 3


class Target(NamedTuple):
    outline: Outline
    tag: str | None  # None if only the binary can tell
    notes: list[str]
    load_case: dict[str, Any] | None = None  # for a package whose command is the runtime itself
    is_script: bool = False


def read_target(typed: str, tag: str | None, entry: str | None, progress: Progress) -> Target:
    """A release that is named stays named in the suite. Otherwise the suite follows the newest."""
    if typed.startswith(SCHEMES):
        return _described(describe(typed, tag, progress=progress, spares=False), tag, entry)
    if Path(typed).is_dir():
        found = describe(typed, tag, progress=progress, spares=False)
        can_follow = open_target(typed, None, progress).tag is not None
        return _described(found, tag if can_follow else found.tag, entry)
    file = find_binary(typed)
    if file.suffix.lower() == ".jar":
        target = _one_file(file, tag, "jvm", {"command": _JAR_COMMAND})
    elif _is_script(file):
        target = _one_file(file, tag, str(this_machine()), {})._replace(is_script=True)
    else:
        found = describe(str(file), tag, progress=progress)
        target = _described(found, found.tag, entry)
    release = {**target.outline.release, "source": source_of(file)}
    return target._replace(outline=structs.replace(target.outline, release=release))


def find_binary(typed: str) -> Path:
    """A link is not followed: it may point at a newer build tomorrow."""
    if Path(typed).is_file():
        return Path(typed)
    if found := shutil.which(typed):
        return Path(found).absolute()
    raise SuiteError(
        f"{typed!r} is neither a file nor a command on PATH",
        "Build it first, and give its path. Or name a release: pypi:NAME, npm:NAME or github:OWNER/REPO.",
    )


def source_of(binary: Path) -> str:
    """The binary's folder as a `source` for a suite in the current folder."""
    return _folder_text(binary.parent)


def _folder_text(folder: Path) -> str:
    if folder.is_relative_to(Path.cwd()):
        folder = folder.relative_to(Path.cwd())
    text = folder.as_posix()
    reads_as_remote = not folder.is_absolute() and (text == "npm" or ":" in text)
    return f"./{text}" if reads_as_remote else text


def _is_script(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(2) == b"#!" or file.suffix.lower() in (".bat", ".cmd")


def _one_file(file: Path, tag: str | None, platform: str, keys: dict[str, Any]) -> Target:
    """For a file with no header to read promises from."""
    release = {"source": "", "tag": tag} if tag else {"source": ""}
    outline = Outline(name=file.stem, release=release, platforms={platform: {"asset": file.name, **keys}})
    return Target(outline, tag, [])


def _described(found: Description, named_tag: str | None, entry: str | None) -> Target:
    builds = [build for build in found.builds if not build.is_spare]
    if not any(build.artifact for build in builds):
        checks = list(found.checks)
        for build in builds:
            checks += build.checks
        refuse_failures(checks, {check.check for check in checks})
        raise SuiteError(
            f"{found.release.source} holds libraries, and no program to run",
            "To check its files without a suite: native-smoke inspect TARGET",
        )
    command = _choose_command(found, builds, entry)
    notes = []
    if others := [other for other in found.commands if other != command and entry is None]:
        notes.append(f"It tests the command {command}. --entry chooses another: {some(others)}.")

    install = None
    if found.package and command in (*found.commands, _runtime_of(builds)):
        install = {"command": command}
        if not found.release.source.startswith(("npm:", "pypi:")) and _runtime_of(builds) == "node":
            install["package"] = found.package
    else:
        builds = _builds_of(command, builds, is_chosen=entry is not None)
    platforms = {}
    for build in builds:
        platform = _with_own_libraries_of_any_version(build, builds)
        if not _can_be_run(build, command if install else None) or _is_companion(build, builds):
            platform = structs.replace(platform, inspect_only=True)
        platforms[platform.name] = _keys_of(platform)

    outline = Outline(
        name=found.name,
        release=_release_keys(found, named_tag),
        platforms=platforms,
        install=install,
        has_install_script=found.has_install_script,
    )
    notes = _platform_notes(found, builds, platforms) + notes
    if install and command not in found.commands:
        return Target(outline, found.tag, notes, _load_case(found, builds, command))
    return Target(outline, found.tag, notes)


def _release_keys(found: Description, named_tag: str | None) -> dict[str, Any]:
    source = found.release.source
    keys: dict[str, Any] = {"source": source if source.startswith(SCHEMES) else _folder_text(Path(source))}
    if named_tag and named_tag != "latest":
        keys["tag"] = found.tag or named_tag
    if found.release.checksums is not None:
        keys["checksums"] = found.release.checksums
    return keys


def _choose_command(found: Description, builds: list[Build], entry: str | None) -> str:
    """Of a package that installs no command, a program in it. Failing that, its runtime."""
    known = list(found.commands) or union(list(_programs_of(build)) for build in builds)
    if found.package:
        known.append(_runtime_of(builds))
    if entry is None:
        return known[0] if known else found.name
    if entry not in known:
        raise SuiteError(f"--entry {entry!r}: {found.name} has only {some(known, 20)}", nearest(entry, known))
    return entry


def _runtime_of(builds: list[Build]) -> str:
    has_wheel = any(build.artifact and build.artifact.asset.endswith(".whl") for build in builds)
    return "python" if has_wheel else "node"


def _programs_of(build: Build) -> dict[str, str]:
    """Each program's path, by its name."""
    programs: dict[str, str] = {}
    for path in build.programs:
        programs.setdefault(tool_in(posixpath.basename(path).removesuffix(".exe")), path)
    return programs


def _builds_of(command: str, builds: list[Build], *, is_chosen: bool) -> list[Build]:
    """A release may hold several programs, in one archive or in a file each."""
    chosen: dict[str, Build] = {}
    for build in builds:
        names = _programs_of(build)
        platform = build.platform
        if names and command not in names and (is_chosen or platform.name != build.plain_name):
            continue
        if command in names and names[command] != build.programs[0]:
            platform = structs.replace(platform, binary=posixpath.basename(names[command]))
        if is_chosen and build.plain_name not in chosen:
            platform = structs.replace(platform, name=build.plain_name)
        chosen[platform.name] = structs.replace(build, platform=platform)
    return list(chosen.values())


def _can_be_run(build: Build, installed_command: str | None) -> bool:
    """An emulator runs a program, with glibc. A runner's Node or Python is built for glibc too."""
    target, facts = build.platform.target, build.facts
    is_musl = "musl" in target.suffix
    is_emulated = target.os == "linux" and target.arch not in ("x64", "arm64")
    if is_emulated and facts and (facts.is_library or (is_musl and not facts.static)):
        return False
    files = build.artifact.files if build.artifact else {}
    scripts = [posixpath.basename(name) for name in files if is_wheel_script(name)]
    if is_musl and installed_command and installed_command not in scripts:
        return False
    return can_run_in_ci(target) or is_native(target)


def _with_own_libraries_of_any_version(build: Build, builds: list[Build]) -> Platform:
    """A library that another file of the release brings moves on with each release."""
    shipped: set[str] = set()
    for other in builds:
        if other.artifact and other.plain_name == build.plain_name:
            shipped |= shipped_names(other.artifact)
    if not build.platform.libraries:
        return build.platform
    libraries = []
    for name in build.platform.libraries:
        if base_name(name) in shipped:
            name = re.sub(r"(\.[0-9]+)+", ".*", name)
        libraries.append(name)
    return structs.replace(build.platform, libraries=libraries)


def _is_companion(build: Build, builds: list[Build]) -> bool:
    """An npm package that another platform's package depends on is run along with that one."""
    name = _manifest_of(build).name
    for other in builds:
        manifest = _manifest_of(other)
        is_for_one_system = len(manifest.os) == 1  # which a launcher is not
        if is_for_one_system and name in manifest.dependencies | manifest.optional_dependencies:
            return True
    return False


def _manifest_of(build: Build) -> npm.Manifest:
    if build.artifact and is_npm(build.artifact):
        return npm.manifest_of(build.artifact.root)
    return npm.Manifest()


def _keys_of(platform: Platform) -> dict[str, Any]:
    defaults = structs.asdict(PlatformTable(asset=""))
    keys = {key: getattr(platform, key) for key in defaults if getattr(platform, key) != defaults[key]}
    if platform.name == "jvm":
        keys["command"] = _JAR_COMMAND
    return keys


def _platform_notes(found: Description, builds: list[Build], platforms: dict[str, Any]) -> list[str]:
    title = f"{found.name} {found.tag or ''}".strip()
    notes = [f"{title} has {count(len(platforms), 'platform')}: {', '.join(platforms)}."]
    if inspected := [name for name, keys in platforms.items() if keys.get("inspect_only")]:
        notes.append(f"No CI runner can run these, so they are only inspected: {', '.join(inspected)}.")
    notes += [f"Passed over: {line}." for line in passed_over_lines(found.passed_over)]
    faults = [check.message for check in found.checks]
    for build in builds:
        checks = list(build.checks)
        if build.artifact and build.facts:
            checks += check_binary(build.platform, build.artifact, build.facts)
        faults += [f"{build.platform.name}: {check.message}" for check in checks if check.blocks][:1]
    if faults:
        notes.append(f"WARNING: this release has {count(len(faults), 'fault')}, and `inspect` says more:")
        notes += [f"  {fault.splitlines()[0]}" for fault in faults[:_FAULTS_SHOWN]]
    if found.has_install_script:
        notes.append("Its install script is not run. If it needs that, set scripts = true under [install].")
    return notes


def _load_case(found: Description, builds: list[Build], runtime: str) -> dict[str, Any]:
    """A case in which the runtime loads the addon or the extension module."""
    if runtime == "node":
        # Only require seeks the package where it was installed, and only import loads every kind of module.
        url = f"require('url').pathToFileURL(require.resolve({json.dumps(found.package)}))"
        args = ["-e", f"import({url}).then(() => console.log('loaded'))"]
    else:
        path = next(build.artifact.binary_name for build in builds if build.artifact)
        names = [part.partition(".")[0] for part in path.rpartition(".data/platlib/")[2].split("/")]
        if not path.endswith((".so", ".pyd")) or names[-1].startswith("lib"):  # loaded through ctypes
            names = names[:1]
        module = ".".join(names)
        args = ["-c", f"__import__({module!r}); print('loaded')"]
    return {"description": "The native part loads", "args": args, "stdout_matches": "^loaded$"}
