"""What holds with no promise written: a package's own claims, and no library from the build machine."""

import posixpath
import re
from collections.abc import Mapping

from msgspec.structs import replace

from harness.platforms import SYSTEMS, Claim, claim_in_name
from harness.release.artifact import Artifact
from harness.release.binary.facts import Facts, is_newer, kind_of
from harness.release.binary.promises import Promiser, check_promise, libraries_beyond
from harness.release.binary.reading import (
    FORMATS,
    SYSTEM_OF,
    base_name,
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

# Beyond the C library. From PEP 600 and PEP 656, as auditwheel applies them.
_WHEEL_LIBRARIES = {
    "glibc": """
        libatomic.so.1 libgcc_s.so.1 libstdc++.so.6 libz.so.1 libexpat.so.1 libX11.so.6 libXext.so.6
        libXrender.so.1 libICE.so.6 libSM.so.6 libGL.so.1 libglib-2.0.so.0 libgobject-2.0.so.0
        libgthread-2.0.so.0
    """,
    "musl": "libz.so.1",
}
_DRIVERS = (
    "libcuda.so.1 libnvidia-ml.so.1 libOpenCL.so.1"  # they belong to the machine, and cannot be shipped
)
_NEWEST_GLIBCXX = {  # that every system with at least this glibc has
    "2.5": "3.4.8",
    "2.12": "3.4.13",
    "2.17": "3.4.19",
    "2.24": "3.4.22",
    "2.26": "3.4.24",
    "2.31": "3.4.28",
    "2.34": "3.4.29",
    "2.35": "3.4.30",
    "2.39": "3.4.33",
}
_PYTHON_BRINGS = "python3*.dll vcruntime140.dll vcruntime140_1.dll"  # to an extension module
_NODE_BRINGS = "node.exe libgcc_s.so.1 libstdc++.so.6"
_SYSTEM_FOLDER = r"(/usr)?/lib(32|64|x32)?/|/System/|/Library/Apple/"
_ADDONS = {"npm": r"\.node$", "wheel": r"\.(pyd|(abi3|cpython-[^/]*)\.so)$"}
_WRONG_BUILD = "Check which build job's files went into it."


def check_claims(platform: Platform, artifact: Artifact) -> list[Check]:
    """Judges the claims about this platform, and those that no file in the package makes good."""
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
    names = []
    for claim in artifact.claims:
        if claim.kind == "wheel":
            names += _WHEEL_LIBRARIES.get(claim.libc, "").split()
    if artifact.packed and artifact.asset.endswith(".whl"):
        names += _PYTHON_BRINGS.split() if facts.is_library else ["python3*.dll"]
    elif artifact.packed:
        names += _NODE_BRINGS.split()
    return names


def _unserved(claim: Claim, files: Files) -> Check:
    alike = {name: facts for name, facts in files.items() if facts.format == FORMATS[claim.os]} or files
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
    strays = []
    for name, facts in files.items():
        if facts.problem or name in own or _says_its_platform(name, facts, claim):
            continue
        is_alike = facts.format == FORMATS[claim.os]
        if claim.kind == "name":
            is_needed = _is_the_tool(name, artifact) and not any(_is_the_tool(file, artifact) for file in own)
        elif re.search(_ADDONS[claim.kind], name):  # beside one that fits, another system's is a leftover
            is_needed = is_alike or not any(re.search(_ADDONS[claim.kind], file) for file in own)
        else:
            is_needed = is_wheel_script(name) and not any(map(is_wheel_script, own))
        is_suspect = is_alike and claim.os != "windows"
        if is_needed or (is_suspect and claim.kind != "name"):
            strays.append(_unserved(claim, {name: facts}))
        elif is_suspect:
            strays.append(replace(_unserved(claim, {name: facts}), verdict="warn"))
    return strays[:5]


def _is_the_tool(name: str, archive: Artifact) -> bool:
    """As tool.exe is, in tool-1.2-windows.zip."""
    program = re.escape(base_name(name).removesuffix(".exe"))
    return bool(re.match(f"{program}[-_.]", base_name(archive.asset)))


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
    allowed = [newest for glibc, newest in _NEWEST_GLIBCXX.items() if not is_newer(glibc, claim.floor)]
    is_past_the_table = is_newer(claim.floor, "2.41")
    if not allowed or is_past_the_table or any("libstdc++" in name for name in shipped_names(artifact)):
        return []
    for name, facts in files.items():
        if facts.min_glibcxx and is_newer(facts.min_glibcxx, allowed[-1]):
            message = (
                f"{_short(name)}: it needs GLIBCXX_{facts.min_glibcxx} of libstdc++, "
                f"and {claim.by} stands for systems with {allowed[-1]}"
            )
            return [
                Check("claim", "fail", message, "Link with -static-libstdc++, or give the wheel a newer tag.")
            ]
    return []


def _wheel_libraries(claim: Claim, files: Files, platform: Platform, artifact: Artifact) -> list[Check]:
    if claim.kind != "wheel" or not claim.libc:
        return []
    allowed = [*_WHEEL_LIBRARIES[claim.libc].split(), *_DRIVERS.split(), *(platform.libraries or [])]
    shipped = shipped_names(artifact)
    for name, facts in files.items():
        extra = [need for need in libraries_beyond(allowed, facts) if base_name(need) not in shipped]
        if extra and not _looks_in_another_package(name, facts, artifact):
            message = f"{_short(name)}: it needs {some(extra, 10)}, which {claim.by} does not provide"
            hint = (
                "Bundle it with `auditwheel repair`, link it statically, or list it in a suite's `libraries`."
            )
            return [Check("claim", "fail", message, hint)]
    return []


def _looks_in_another_package(name: str, facts: Facts, artifact: Artifact) -> bool:
    for folder in facts.search_paths:
        place = re.sub(r"^\$\{?ORIGIN\}?", lambda _: posixpath.dirname(name) or ".", folder)
        if place != folder and not (artifact.root / posixpath.normpath(place)).is_dir():
            return True
    return False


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
