"""Platform names: `OS-ARCH` with an optional suffix, or `jvm`."""

import platform
import sys
from functools import cache
from typing import NamedTuple

SYSTEMS = ("linux", "macos", "windows")
ARCHITECTURES = ("x64", "arm64", "armv7", "x86", "riscv64", "ppc64le", "s390x", "universal")
CPU_LEVELS = {
    "x64": ("x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"),
    "arm64": ("armv8-a", "armv8.1-a", "armv8.2-a"),
}
_ALIASES = {
    "x86_64": "x64",
    "amd64": "x64",
    "aarch64": "arm64",
    "armv7l": "armv7",
    "i386": "x86",
    "i686": "x86",
}


class Target(NamedTuple):
    os: str
    arch: str
    suffix: str = ""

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
    return Target(system, _ALIASES.get(machine, machine))


def is_native(target: Target) -> bool:
    """Whether this machine's own processor and system run the target's binaries."""
    here = this_machine()
    return target.os == here.os and target.arch in (here.arch, "universal")


def cpu_arch(level: str) -> str | None:
    """The architecture that a processor level such as x86-64-v2 belongs to."""
    return next((arch for arch, levels in CPU_LEVELS.items() if level in levels), None)
