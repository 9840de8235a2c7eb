"""What holds with no promise written: a package's own claims, and no library from the build machine."""

import os
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from harness.file_format import NATIVE_FORMAT
from harness.platforms import SYSTEMS, Claim, claim_in_name
from harness.release.artifact import Artifact
from harness.release.binary.facts import Facts, is_newer, kind_of, matches, systems
from harness.release.binary.promises import Promiser, check_promise, libraries_beyond
from harness.release.binary.reading import (
    SYSTEM_OF,
    base_name,
    expand_origin,
    facts_with_libraries,
    files_for,
    fits,
    is_wheel_script,
    native_files,
    shipped_names,
)
from harness.result import Check
from harness.suite.model import Platform
from harness.text import some

Files = Mapping[str, Facts]

_SYSTEM_FOLDER = r"(/usr)?/lib(32|64|x32)?/|/System/|/Library/Apple/"
_ADDONS = {"npm": ["*.node"], "wheel": ["*.pyd", "*.abi3.so", "*.cpython-*.so"]}
_WRONG_BUILD = "Check which build job's files went into it."


def check_claims(platform: Platform, artifact: Artifact) -> list[Check]:
    """Judges the claims about this platform, and those that no file in the package fits."""
    files = native_files(artifact)
    if not files:
        return []
    served, checks = [], []
    broken: set[tuple[str, str]] = set()
    for claim in artifact.claims:
        if claim.os not in SYSTEMS:
            continue
        own = {name: facts for name, facts in files.items() if serves(facts, claim)}
        is_told = claim.kind == "name" and (claim.os, claim.arch) in broken
        if not own and not is_told:
            broken.add((claim.os, claim.arch))
            checks.append(_unserved(claim, files))
        elif own and claim.could_be(platform.target):
            served.append(claim)
            checks += _strays(claim, files, artifact) + _floor(claim, own, platform, artifact)
            checks += _wheel_libraries(claim, own, platform, artifact)
    stated = [claim for claim in served if claim.kind != "name"]
    if stated and all(claim.misspelt for claim in stated):
        message = f"{stated[0].by} matches no machine, so it is never installed"
        checks.append(Check("claim", "fail", message, f"Write {stated[0].misspelt}."))
    if checks or not served:
        return list(dict.fromkeys(checks))
    packer = next((facts.packer for facts in files.values() if facts.packed), None)
    if packer and any(claim.floor for claim in served):
        return [Check("claim", "skipped", f"{packer} hides whether it needs more than {served[0].by} says")]
    return [Check("claim", "pass", f"is what {served[0].by} says")]


def serves(facts: Facts, claim: Claim) -> bool:
    arches = [claim.arch]
    if claim.arch == "ppc64" and claim.kind != "wheel":
        arches.append("ppc64le")
    has_libc = not claim.libc or facts.libc in (None, claim.libc)
    return has_libc and any(fits(facts, claim.os, arch) for arch in arches)


def provided_libraries(artifact: Artifact, facts: Facts) -> list[str]:
    """Patterns for what the package's tag, or the runtime that it is for, brings beyond the system's own."""
    known, names = systems(), []
    for claim in artifact.claims:
        if claim.kind == "wheel":
            names += known["wheel"]["libraries"].get(claim.libc, [])
    if artifact.packed and artifact.asset.endswith(".whl"):
        names += known["provided"]["to_python_module" if facts.is_library else "to_python_program"]
    elif artifact.packed:
        names += known["provided"]["by_node"]
    return names


def _unserved(claim: Claim, files: Files) -> Check:
    alike = {name: facts for name, facts in files.items() if facts.format == NATIVE_FORMAT[claim.os]} or files
    name = max(alike, key=lambda name: (name == claim.text, alike[name].size))
    facts = alike[name]
    message = f"{claim.by} says {claim.platform}, and {name} is {facts.problem or kind_of(facts)}"
    if facts.libc and not facts.problem:
        message += f" with {facts.libc}"
    if not is_emulated(claim, facts):
        return Check("claim", "fail", message, _WRONG_BUILD)
    if claim.arch == "x64":
        return Check("claim", "pass", f"{message}, which every such Windows runs")
    return Check("claim", "warn", f"{message}, which runs there only by emulation", _WRONG_BUILD)


def is_emulated(claim: Claim, facts: Facts) -> bool:
    """Windows runs Intel programs anywhere. A Mac may have Rosetta, which a package for both may count on."""
    if facts.is_library:
        return False
    if claim.os == "windows":
        return fits(facts, "windows", "x86") or (claim.arch == "arm64" and fits(facts, "windows", "x64"))
    is_for_both = claim.kind == "npm" and "x64" in claim.text
    return claim.os == "macos" and is_for_both and fits(facts, "macos", "x64")


def _strays(claim: Claim, files: Files, artifact: Artifact) -> list[Check]:
    """A file for another platform is fine if its path says so, as with a debugger's helpers."""
    if claim.kind == "name" and claim.text != artifact.asset:
        return []
    own: set[str] = set()
    for other in artifact.claims:
        own |= {name for name, facts in files.items() if serves(facts, other)}

    def role_of(name: str) -> str | None:
        """What a user needs one of, for this platform."""
        if claim.kind == "name":  # as tool.exe is, in tool-1.2-windows.zip
            program = base_name(name).removesuffix(".exe")
            is_the_tool = base_name(artifact.asset).startswith((f"{program}-", f"{program}_", f"{program}."))
            return "tool" if is_the_tool else None
        if matches(_short(name), _ADDONS[claim.kind]):
            return "addon"
        return "command" if is_wheel_script(name) else None

    filled = {None, *map(role_of, own)}
    strays = []
    for name, facts in files.items():
        if facts.problem or name in own or _says_its_platform(name, facts, claim):
            continue
        is_alike, role = facts.format == NATIVE_FORMAT[claim.os], role_of(name)
        is_needed = role not in filled or (role == "addon" and is_alike)  # another system's is a leftover
        is_suspect = is_alike and claim.os != "windows"
        if is_needed or (is_suspect and claim.kind != "name"):
            strays.append(_unserved(claim, {name: facts}))
        elif is_suspect:
            strays.append(replace(_unserved(claim, {name: facts}), verdict="warn"))
    return strays[:5]


def _says_its_platform(name: str, facts: Facts, claim: Claim) -> bool:
    named = claim_in_name(name.partition("/")[2] or name)
    differs = named.arch or named.libc or named.os not in ("", claim.os)
    return bool(differs) and serves(facts, named._replace(os=SYSTEM_OF.get(facts.format, "")))


def claimed_floor(claim: Claim) -> str:
    """No arm64 Mac is older than 11, and 10.16 is another name for 11."""
    if claim.os == "macos" and claim.floor and (claim.arch == "arm64" or claim.floor == "10.16"):
        return claim.floor if is_newer(claim.floor, "11.0") else "11.0"
    return claim.floor


def shares_the_tag(macos: str, floor: str) -> bool:
    """A tag names the major version of macOS 11 and later, and the minor version of macOS 10."""
    parts = 2 if floor.startswith("10.") else 1
    return macos.split(".")[:parts] == floor.split(".")[:parts]


def _floor(claim: Claim, files: Files, platform: Platform, artifact: Artifact) -> list[Check]:
    if not (floor := claimed_floor(claim)):
        return []
    by = Promiser(f"{claim.by} says {{}}", "give the wheel the tag that it can keep")
    target = Platform(name=f"{claim.os}-{claim.arch}", asset=platform.asset, min_glibc=floor, min_macos=floor)
    key = "min_macos" if claim.os == "macos" else "min_glibc"
    failed = {}
    for name, facts in files.items():
        if shares_the_tag(facts.macos_by_architecture.get(claim.arch, ""), floor):
            continue
        check = check_promise(key, target, facts, by)
        if check.verdict == "fail":
            failed[name] = check
    if not failed:
        return _glibcxx(claim, files, artifact) if claim.libc == "glibc" else []
    first, *others = failed
    message = f"{_short(first)}: {failed[first].message}"
    if others:
        message += f"\n  So do: {some(others, 3)}"
    return [Check("claim", "fail", message, failed[first].hint)]


def _glibcxx(claim: Claim, files: Files, artifact: Artifact) -> list[Check]:
    allowed = ""
    for glibc, glibcxx in systems()["wheel"]["glibcxx"].items():
        if not is_newer(glibc, claim.floor):
            allowed = glibcxx
    if not allowed or any("libstdc++" in name for name in shipped_names(artifact)):
        return []
    for name, facts in files.items():
        if facts.min_glibcxx and is_newer(facts.min_glibcxx, allowed):
            needs = f"{_short(name)}: it needs GLIBCXX_{facts.min_glibcxx} of libstdc++"
            message = f"{needs}, and {claim.by} stands for systems with {allowed}"
            hint = "Link with -static-libstdc++, or give the wheel a newer tag."
            return [Check("claim", "fail", message, hint)]
    return []


def _wheel_libraries(claim: Claim, files: Files, platform: Platform, artifact: Artifact) -> list[Check]:
    if claim.kind != "wheel" or not claim.libc:
        return []
    allowed = systems()["wheel"]["libraries"][claim.libc] + systems()["provided"]["drivers"]
    allowed += platform.libraries or []
    shipped = shipped_names(artifact)
    for name, facts in files.items():
        extra = [need for need in libraries_beyond(allowed, facts) if base_name(need) not in shipped]
        path = artifact.root / name
        folders = filter(None, (expand_origin(folder, path, path) for folder in facts.search_paths))
        # A folder that the wheel lacks is another package's, which may have the library.
        if extra and all(Path(os.path.normpath(folder)).is_dir() for folder in folders):
            message = f"{_short(name)}: it needs {some(extra, 10)}, which {claim.by} does not provide"
            fix = "Bundle it with `auditwheel repair`, link it statically"
            return [Check("claim", "fail", message, f"{fix}, or list it in a suite's `libraries`.")]
    return []


def check_build_paths(platform: Platform, artifact: Artifact, main: Facts) -> list[Check]:
    """A path in `libraries` says that users do have the library there."""
    files = files_for(platform.target, native_files(artifact)) if artifact.is_archive else {}
    paths = [pattern for pattern in platform.libraries or [] if "/" in pattern]
    shipped = shipped_names(artifact)
    checks = []
    for name, own in ({artifact.binary_name: main} | files).items():
        facts = facts_with_libraries(artifact, name, own)
        needs = [*facts.libraries, facts.loader or ""]
        places = list(filter(None, (_build_path(need, facts, shipped) for need in needs)))
        if places := libraries_beyond(paths, replace(facts, libraries=places)):
            message = f"{_short(name)} needs {some(places, 10)}, by a path of the machine that built it"
            hint = (
                "Link it statically, or ship it and find it through $ORIGIN or @loader_path. "
                "If users do have it there, put the whole path in a suite's `libraries`."
            )
            checks.append(Check("build-path", "fail", message, hint))
    return checks[:5]


def is_build_path(need: str) -> bool:
    is_relocatable = need.startswith(("@", "$ORIGIN", "${ORIGIN}"))
    return "/" in need and not is_relocatable and not re.match(_SYSTEM_FOLDER, posixpath.normpath(need))


def _build_path(need: str, facts: Facts, shipped: set[str]) -> str | None:
    if facts.is_library and base_name(need) in shipped and not need.startswith("/"):
        return None
    if is_build_path(need):
        return need
    folders = [folder for folder in facts.search_paths if is_build_path(f"{folder}/") and folder]
    # A stale rpath is harmless if the system has the library. It has none that is unversioned or shipped.
    is_private = "/" not in need and (need.endswith(".so") or base_name(need) in shipped)
    if folders and (is_private or need.startswith("@rpath/")):
        return f"{folders[0].rstrip('/')}/{need.removeprefix('@rpath/')}"
    return None


def check_damage(platform: Platform, artifact: Artifact) -> list[Check]:
    """The package's other native files must be whole too."""
    checks = []
    for name, facts in native_files(artifact).items():
        is_own = claim_in_name(name).could_be(platform.target)
        if facts.problem and not facts.other_system and is_own and name != artifact.binary_name:
            checks.append(Check("format", "fail", f"{name} is {facts.problem}", _WRONG_BUILD))
    return checks[:5]


def _short(name: str) -> str:
    return name.rpartition("/")[2]
