"""Finds qemu-user on this machine, and the processor model and C library to give it."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from harness.errors import NoVerdict
from harness.platforms import Target, is_native, this_machine


class _Guest(NamedTuple):
    qemu: str
    triple: str  # names the folder of Debian's cross libc
    debian: str
    elf_machine: int


GUESTS = {
    "x64": _Guest("x86_64", "x86_64-linux-gnu", "amd64", 62),
    "arm64": _Guest("aarch64", "aarch64-linux-gnu", "arm64", 183),
    "armv7": _Guest("arm", "arm-linux-gnueabihf", "armhf", 40),
    "x86": _Guest("i386", "i686-linux-gnu", "i386", 3),
    "riscv64": _Guest("riscv64", "riscv64-linux-gnu", "riscv64", 243),
    "ppc64le": _Guest("ppc64le", "powerpc64le-linux-gnu", "ppc64el", 21),
    "s390x": _Guest("s390x", "s390x-linux-gnu", "s390x", 22),
}
# Models with a level's features and few beyond. qemu emulates no AVX-512, and has no armv8.1-a model.
CPU_MODELS = {
    "x86-64": "qemu64,-pni,-cx16,-lahf-lm",
    "x86-64-v2": "Nehalem",
    "x86-64-v3": "Haswell-noTSX",
    "armv8-a": "cortex-a53",
    "armv8.2-a": "cortex-a76",
}


def find_qemu(target: Target) -> str | None:
    name = f"qemu-{GUESTS[target.arch].qemu}"
    found = shutil.which(name) or shutil.which(f"{name}-static")
    return found and str(Path(found).absolute())


def why_no_qemu(target: Target) -> str | None:
    if this_machine().os != "linux" or target.arch not in GUESTS:
        return f"{target} cannot be emulated on this machine, which is {this_machine()}"
    if not find_qemu(target):
        return f"emulating {target} needs qemu-{GUESTS[target.arch].qemu}, from the package qemu-user"
    return None


def library_folder(target: Target, loader: str | None) -> str | None:
    """The folder that stands in for `/` when the guest looks for its loader and libraries."""
    if loader is None:
        return None
    guest = GUESTS[target.arch]
    chosen = os.environ.get("QEMU_LD_PREFIX")
    if is_native(target):
        return None
    for folder in [chosen] if chosen else [f"/usr/{guest.triple}", "/"]:
        if Path(folder + loader).exists():
            return str(Path(folder).absolute())
    package = f"libc6-{guest.debian}-cross"
    raise NoVerdict(
        f"emulating {target} needs its loader {loader}, which is not in {chosen or 'this machine'}",
        f"Set QEMU_LD_PREFIX to a folder that holds it. For glibc, the package {package} is enough.",
    )
