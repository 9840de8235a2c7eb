"""Finds qemu-user on this machine, and the processor model and C library to give it."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from harness.errors import NoVerdict
from harness.platforms import Target, this_machine


class Guest(NamedTuple):
    qemu: str
    triple: str  # names the folder of Debian's cross libc
    debian: str


GUESTS = {
    "x64": Guest("x86_64", "x86_64-linux-gnu", "amd64"),
    "arm64": Guest("aarch64", "aarch64-linux-gnu", "arm64"),
    "armv7": Guest("arm", "arm-linux-gnueabihf", "armhf"),
    "x86": Guest("i386", "i686-linux-gnu", "i386"),
    "riscv64": Guest("riscv64", "riscv64-linux-gnu", "riscv64"),
    "ppc64le": Guest("ppc64le", "powerpc64le-linux-gnu", "ppc64el"),
    "s390x": Guest("s390x", "s390x-linux-gnu", "s390x"),
}
# The oldest model that has each level. qemu has none for armv8.1-a.
_CPU_MODELS = {
    "x86-64": "qemu64,-pni,-cx16,-lahf-lm",
    "x86-64-v2": "Nehalem",
    "x86-64-v3": "Haswell-noTSX",
    "x86-64-v4": "Skylake-Server",
    "armv8-a": "cortex-a53",
    "armv8.2-a": "cortex-a76",
}
# qemu leaves out what it cannot emulate, with a warning. Only these features define a level.
_LEVEL_FEATURE_LEFT_OUT = rb"support requested feature: \S*\b(avx|avx2|fma|f16c|avx512(?:f|bw|cd|dq|vl)) "


def find_qemu(target: Target) -> str | None:
    name = f"qemu-{GUESTS[target.arch].qemu}"
    found = shutil.which(name) or shutil.which(f"{name}-static")
    return found and str(Path(found).absolute())


def why_no_qemu(target: Target, level: str | None) -> str | None:
    if this_machine().os != "linux" or target.arch not in GUESTS:
        return f"{target} cannot be emulated on this machine, which is {this_machine()}"
    if not find_qemu(target):
        return f"emulating {target} needs qemu-{GUESTS[target.arch].qemu}, from the package qemu-user"
    if level and level not in _CPU_MODELS:
        return f"qemu has no processor that is exactly {level}"
    return None


def cpu_option(qemu: str, level: str) -> tuple[str, str]:
    """Raises NoVerdict if this qemu would emulate less than the level: a healthy binary would die."""
    model = _CPU_MODELS[level]
    try:
        # It builds the processor, and complains, before it finds that there is nothing to run.
        trial = subprocess.run([qemu, "-cpu", model, os.devnull], capture_output=True, env={}, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoVerdict(f"{qemu} does not work: {error}", "Install qemu-user again.") from error
    lacking = [name.decode() for name in re.findall(_LEVEL_FEATURE_LEFT_OUT, trial.stderr)]
    if lacking or b"unable to find CPU model" in trial.stderr:
        raise NoVerdict(
            f"{qemu} cannot emulate {level}: it lacks {', '.join(lacking) or model}",
            "Use a newer qemu, or run on a real processor of that level.",
        )
    return "-cpu", f"{model},check=off" if level.startswith("x86") else model


def library_folder(target: Target, loader: str) -> str | None:
    """The folder that holds the guest's loader and libraries, as `/` does on its own machine."""
    folders = (os.environ.get("QEMU_LD_PREFIX"), "/", f"/usr/{GUESTS[target.arch].triple}")
    return next(
        (str(Path(root).absolute()) for root in folders if root and Path(root + loader).exists()), None
    )
