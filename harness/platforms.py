"""Platform names (`OS-ARCH` with an optional suffix, or `jvm`), and what others call the same platforms."""

import platform
import re
import sys
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

SYSTEMS = ("linux", "macos", "windows")
CPU_LEVELS = {
    "x64": ("x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"),
    "arm64": ("armv8-a", "armv8.1-a", "armv8.2-a"),
}
_WORDS_FILE = Path(__file__).with_suffix(".toml")
_WORDS: dict[str, dict[str, str]] = tomllib.loads(_WORDS_FILE.read_text(encoding="utf-8"))
ARCHITECTURES = tuple(_WORDS["architectures"])
_OLD_MANYLINUX = {"manylinux1": "2.5", "manylinux2010": "2.12", "manylinux2014": "2.17"}
_CLAIMED_BY = {
    "wheel": "its tag {}",
    "npm": "its package.json ({})",
    "system": "its architecture ({})",
    "name": "the name {}",
}
_TAG_ENDINGS = {
    "linux": {"x64": "_x86_64", "arm64": "_aarch64"},
    "macos": {"x64": "_x86_64", "arm64": "_arm64"},
    "windows": {"x64": "win_amd64", "arm64": "win_arm64"},
}


class Target(NamedTuple):
    os: str
    arch: str
    suffix: str = ""

    @property
    def libc(self) -> str:
        """On Linux."""
        return "musl" if "musl" in self.suffix else "glibc"

    def __str__(self) -> str:
        return "-".join(part for part in self if part)


JVM = Target("jvm", "")


def parse_platform(name: str) -> Target:
    """Raises ValueError for a name that is no platform."""
    if name == "jvm":
        return JVM
    system, arch, suffix = [*name.split("-", 2), "", ""][:3]
    suffix_is_plain = all(character.isalnum() or character in "-_." for character in suffix)
    if system not in SYSTEMS or arch not in ARCHITECTURES or not suffix_is_plain:
        raise ValueError(
            f"{name!r} is not a platform: write jvm or OS-ARCH, with one of {', '.join(SYSTEMS)} "
            f"and one of {', '.join(ARCHITECTURES)}"
        )
    return Target(system, arch, suffix)


@cache
def this_machine() -> Target:
    system = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
    machine = platform.machine().lower()
    return Target(system, arch_named(machine) or machine)


def is_native(target: Target) -> bool:
    """Whether this machine's own processor and system run the target's binaries."""
    here = this_machine()
    return target.os == here.os and target.arch in (here.arch, "universal")


def cpu_arch(level: str) -> str | None:
    """The architecture that a processor level such as x86-64-v2 belongs to."""
    return next((arch for arch, levels in CPU_LEVELS.items() if level in levels), None)


class Claim(NamedTuple):
    """A platform that a package, or a file's name, says that it serves. What it does not say is empty."""

    kind: Literal["wheel", "npm", "system", "name"]  # system: a .deb or an .rpm
    text: str  # the tag, the fields of package.json, or the name
    os: str  # may be none of SYSTEMS
    arch: str = ""
    libc: str = ""
    floor: str = ""  # the oldest glibc or macOS
    misspelt: str = ""  # what it must say instead, if as it stands pip or npm matches it to no machine

    @property
    def by(self) -> str:
        return _CLAIMED_BY[self.kind].format(self.text)

    @property
    def platform(self) -> str:
        name = str(Target(self.os, self.arch))
        return f"{name} with {self.libc}" if self.libc else name

    @property
    def target(self) -> Target:
        return Target(self.os, self.arch, "musl" if self.libc == "musl" else "")

    def could_be(self, target: Target) -> bool:
        return self.os in ("", target.os) and (not self.arch or same_family(self.arch, target.arch))


def same_family(one: str, other: str) -> bool:
    """Names use these pairs loosely: npm has one word for both kinds of arm, and one for both of ppc64."""
    pair = {one, other}
    if "universal" in pair:
        return pair <= {"universal", "x64", "arm64"}
    return one == other or pair in ({"armv6", "armv7"}, {"ppc64", "ppc64le"})


def claim_in_name(name: str) -> Claim:
    """What a name such as tool-x86_64-unknown-linux-musl.tar.gz says."""
    arch, system, place = arch_named(name), "", -1
    for meaning, spellings in _WORDS["systems"].items():  # the last counts: wasm-pack-linux, linux-android
        for found in _word_pattern(spellings).finditer(name):
            is_the_tools_name = not arch and found.start() == 0 and name[found.end() :][:1] in ("-", "_")
            if found.start() > place and not is_the_tools_name:
                system, place = meaning, found.start()
    if system in ("windows", "macos") and _word_pattern("arm").search(name) and arch == "armv7":
        arch = ""  # there, people write arm for arm64 too
    libc = _first_named("libcs", name) if system in ("linux", "") else ""
    return Claim("name", name, system, arch, libc)


def loosely_named(claim: Claim, others: Iterable[str]) -> str:
    """The 64-bit processor that a name such as linux-arm may mean, unless one of the others names that."""
    wide = _first_named("loose", claim.text) if claim.kind == "name" else ""
    if wide and any(claim_in_name(other)[2:4] == (claim.os, wide) for other in others):
        return ""
    return wide


def without_platform(name: str) -> tuple[str, ...]:
    """The words that one tool's files share, whichever platform each is for."""
    for kind in ("architectures", "systems", "libcs", "vendors"):
        name = _word_pattern("|".join(_WORDS[kind].values())).sub("", name)
    return tuple(re.findall(r"[a-z]+", name.lower()))


def arch_named(name: str) -> str:
    return _first_named("architectures", name)


def _first_named(kind: str, name: str) -> str:
    for meaning, spellings in _WORDS[kind].items():
        if _word_pattern(spellings).search(name):
            return meaning
    return ""


@cache
def _word_pattern(spellings: str) -> re.Pattern[str]:
    return re.compile(rf"(?i)(?<![a-z0-9])({spellings})(?![a-z0-9])")


def claims_in_tag(tag: str) -> list[Claim]:
    """What one platform tag of a wheel says. `any` says nothing."""
    if tag == "any":
        return []
    named = claim_in_name(tag)
    family, major, minor = [*tag.split("_"), "", ""][:3]
    has_floor = family in ("manylinux", "macosx") and major.isdecimal() and minor.isdecimal()
    floor = f"{major}.{minor}" if has_floor else _OLD_MANYLINUX.get(family, "")
    arch = "x86" if tag == "win32" else named.arch
    claim = Claim("wheel", tag, named.os or tag, arch, named.libc, floor)
    ending = _TAG_ENDINGS.get(claim.os, {}).get(arch, "")
    if not tag.endswith(ending):
        claim = claim._replace(misspelt=f"a tag that ends in {ending}")
    if claim.os == "macos":
        return _on_each_mac(claim)
    return [claim._replace(os=tag) if claim.os in SYSTEMS and not arch else claim]


def _on_each_mac(claim: Claim) -> list[Claim]:
    arches = ["x64", "arm64"] if claim.text.endswith("_universal2") else [claim.arch]
    major, minor = map(int, (claim.floor or "0.0").split("."))
    if (major > 10 and minor) or (major == 10 and claim.arch == "arm64"):
        claim = claim._replace(misspelt=claim.misspelt or f"macosx_{max(major, 11)}_0")
    claims = []
    for arch in arches:
        # No arm64 Mac is older than 11, and 10.16 is another name for 11.
        is_11 = (arch == "arm64" and 0 < major < 11) or claim.floor == "10.16"
        arch = "x64" if arch in ("", "universal") else arch  # intel, fat64 and the like
        claims.append(claim._replace(arch=arch, floor="11.0" if is_11 else claim.floor))
    return claims
