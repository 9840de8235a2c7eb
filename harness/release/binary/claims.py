"""What holds with no promise written: the claims of a package's tags and fields, and of a file's name."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from posixpath import basename

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from harness.file_format import NATIVE_FORMAT
from harness.platforms import SYSTEMS, Claim, Target, claim_in_name
from harness.release.artifact import Artifact
from harness.release.binary import reading
from harness.release.binary.facts import Facts, is_newer, kind_of
from harness.release.binary.promises import check_promise
from harness.release.binary.reading import base_name, fits, native_files, shipped_names
from harness.result import Check
from harness.suite.model import Platform
from harness.text import some
from harness.versions import version_key

Files = Mapping[str, Facts]

_WRONG_BUILD = "Check which build job's files went into it."


def check_claims(platform: Platform, artifact: Artifact) -> list[Check]:
    """Judges the claims about this platform, and those that no file in the package fits."""
    files = native_files(artifact)
    served, checks = [], []
    unserved: dict[tuple[str, str], Check] = {}  # a package's name may repeat what its fields say
    for claim in artifact.claims:
        if claim.os not in SYSTEMS or not files:
            continue
        own = {name: facts for name, facts in files.items() if serves(facts, claim)}
        if not own:
            unserved.setdefault((claim.os, claim.arch), _unserved(claim, files))
        elif claim.could_be(platform.target):
            served.append(claim)
            checks += _strays(claim, files, artifact) + _check_tag(claim, own, platform, artifact)
    checks += unserved.values()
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
    arches = ["ppc64", "ppc64le"] if claim.arch == "ppc64" and claim.kind != "wheel" else [claim.arch]
    has_libc = not claim.libc or facts.libc in (None, claim.libc)
    return has_libc and any(fits(facts, claim.os, arch) for arch in arches)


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
    if claim.kind == "system" or (claim.kind == "name" and claim.text != artifact.asset):
        return []
    own = {name for name in files if any(serves(files[name], other) for other in artifact.claims)}

    def role_of(name: str) -> str | None:
        """What a user needs one of, for this platform."""
        if claim.kind == "name":  # as tool.exe is, in tool-1.2-windows.zip
            program = base_name(name).removesuffix(".exe")
            is_the_tool = base_name(artifact.asset).startswith((f"{program}-", f"{program}_", f"{program}."))
            return "tool" if is_the_tool else None
        if reading.is_module(name) and name.endswith(".node") == (claim.kind == "npm"):
            return "addon"
        return "command" if reading.is_wheel_script(name) else None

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
    return bool(differs) and serves(facts, named._replace(os=reading.SYSTEM_OF.get(facts.format, "")))


def tagged_floor(artifact: Artifact, target: Target) -> str | None:
    """The oldest glibc or macOS that a wheel's tags name for the target."""
    floors = [claim.floor for claim in artifact.claims if claim.floor and claim.could_be(target)]
    return None if target.libc == "musl" else min(floors, key=version_key, default=None)


def shares_the_tag(macos: str, floor: str) -> bool:
    """A tag names the major version of macOS 11 and later, and the minor version of macOS 10."""
    parts = 2 if floor.startswith("10.") else 1
    return macos.split(".")[:parts] == floor.split(".")[:parts]


def _check_tag(claim: Claim, files: Files, platform: Platform, artifact: Artifact) -> list[Check]:
    """Each kind of need that a wheel's tag does not provide for is told once, of the first file."""
    shipped = shipped_names(artifact)
    by_hint: dict[str, dict[str, str]] = {}
    for name, facts in files.items() if claim.kind == "wheel" else ():
        for message, hint in _needs_beyond(claim, facts, shipped, platform):
            by_hint.setdefault(hint, {})[name] = message
    checks = []
    for hint, messages in by_hint.items():
        first, *others = messages
        more = f"\n  Likewise: {some(others, 3)}" if others else ""
        checks.append(Check("claim", "fail", f"{basename(first)}: {messages[first]}{more}", hint))
    misplaced = [name for name in files if ".data/purelib/" in name and files[name].is_library]
    if claim.libc and misplaced:
        message = f"it has libraries in purelib, which auditwheel refuses: {some(misplaced, 2)}"
        checks.append(Check("claim", "warn", message, "Build it with Root-Is-Purelib: false."))
    return checks


def _needs_beyond(
    claim: Claim, facts: Facts, shipped: set[str], platform: Platform
) -> Iterator[tuple[str, str]]:
    floor = claim.floor
    if floor and not shares_the_tag(facts.macos_by_architecture.get(claim.arch, ""), floor):
        tagged = Platform(name=f"{claim.os}-{claim.arch}", asset="", min_glibc=floor, min_macos=floor)
        key = "min_macos" if claim.os == "macos" else "min_glibc"
        check = check_promise(key, tagged, facts, f"{claim.by} says {{}}", "give the wheel a newer tag")
        if check.verdict == "fail":
            yield check.message, check.hint
    if not (policy := policy_of(claim)):
        return
    needs = []
    for library, versions in facts.symbol_versions.items():
        if library.lower() not in shipped and not library.startswith("ld"):  # the loader comes with its glibc
            needs += [version for version in versions if not _allows_version(policy, claim, version)]
    direct = facts.libraries + facts.system_libraries
    ruled_out = {"PyFPE_jbuf"}.union(*(policy.blacklist.get(library, ()) for library in direct))
    needs += [symbol for symbol in facts.unportable_symbols if symbol in ruled_out]
    if claim.libc == "glibc":
        libraries = [name for name in facts.system_libraries if not name.startswith("ld")]
        needs += [name for name in libraries if name not in policy.lib_whitelist]
    if needs:
        hint = "Build it in that tag's manylinux image, link that library statically, or give it a newer tag."
        yield f"it needs {some(needs, 6)}, which {claim.by} does not provide", hint
    if (facts.isa_level or "") > (platform.min_cpu or ""):
        hint = "Build with -march=x86-64, or promise that level in a suite's `min_cpu`."
        yield f"its ISA note asks for {facts.isa_level}, and {claim.by} stands for any x86-64", hint


def check_damage(platform: Platform, artifact: Artifact) -> list[Check]:
    """The package's other native files must be whole too."""
    checks = []
    for name, facts in native_files(artifact).items():
        is_own = claim_in_name(name).could_be(platform.target)
        if facts.problem and not facts.other_system and is_own and name != artifact.binary_name:
            checks.append(Check("format", "fail", f"{name} is {facts.problem}", _WRONG_BUILD))
    return checks[:5]


class Policy(Struct):
    """What auditwheel says that every system of a Linux tag has."""

    name: str  # manylinux_2_17
    symbol_versions: dict[str, dict[str, list[str]]]  # by processor, then by the word before the version
    lib_whitelist: list[str]
    blacklist: dict[str, list[str]]  # symbols that not every build of a library exports

    @property
    def floor(self) -> str:
        return self.name.partition("_")[2].replace("_", ".")


@cache
def _policies(family: str) -> list[Policy]:
    """Oldest first. Importing auditwheel's own reader would take longer than the check."""
    package = find_spec("auditwheel")
    assert package
    file = Path(str(package.origin)).with_name("policy") / f"{family}-policy.json"
    stated = msgspec.json.decode(file.read_bytes(), type=list[Policy])
    policies = [policy for policy in stated if policy.name != "linux"]
    return sorted(policies, key=lambda policy: version_key(policy.floor))


def policy_of(claim: Claim) -> Policy | None:
    """A tag between two policies is held to the older."""
    if claim.kind != "wheel" or not claim.libc:
        return None
    if claim.libc == "musl":
        return _policies("musllinux")[-1]
    policies = _policies("manylinux")
    return next((one for one in reversed(policies) if not is_newer(one.floor, claim.floor)), policies[0])


def _allows_version(policy: Policy, claim: Claim, needed: str) -> bool:
    """Whether every system of the tag has a symbol version such as CXXABI_1.3.9."""
    word, _, version = needed.partition("_")
    machine = next((name for name in policy.symbol_versions if claim.text.endswith(f"_{name}")), "")
    known = policy.symbol_versions.get(machine, {}).get(word)
    is_past_the_data = policy is _policies("manylinux")[-1] and is_newer(claim.floor, policy.floor)
    if version[:1].isdigit() and (word == "GLIBC" or is_past_the_data):  # the tag itself names its glibc
        return True
    return known is None or version in known


@cache
def unportable_symbols() -> set[str]:
    symbols = {"PyFPE_jbuf"}  # only a Python built with --with-fpectl has it
    for policy in _policies("manylinux") + _policies("musllinux"):
        symbols.update(*policy.blacklist.values())
    return symbols
