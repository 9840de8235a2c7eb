"""Runs a Linux binary under qemu-user: for another architecture, or on an older processor."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from harness.artifact import Artifact
from harness.errors import NoVerdict
from harness.platforms import Target, is_native, this_machine
from harness.runners import loader
from harness.runners.base import Observation
from harness.runners.host import HostRunner
from harness.runners.launch import Launch
from harness.text import decoded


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


_DEATH_NOTICE = re.compile(rb"qemu: uncaught target signal \d+ \([^)\n]*\) - [^\n]*\n")
_QEMU_FAILED = re.compile(rb"^qemu[-\w]*: (?:QEMU internal|Unable to reserve|Could not open).*", re.MULTILINE)
_LIBRARY_LACKING = re.compile(rb"error while loading shared libraries: .*|version `\w+_[\d.]+' not found")


class EmulatorRunner(HostRunner):
    def __init__(self, artifact: Artifact, target: Target, level: str | None) -> None:
        super().__init__(artifact, emulated=True)
        self._target = target
        self._start_error: str | None = None
        qemu = find_qemu(target)
        assert qemu
        self._qemu = (qemu, *(cpu_option(qemu, level) if level else ()))
        if loader.is_script(self._binary):
            raise _cannot_emulate(f"{artifact.binary.name} is a script")
        if not loader.is_elf_for(self._binary, target.arch):
            self._start_error = loader.WRONG_FORMAT
        elif not artifact.binary.stat().st_mode & 0o111:
            self._start_error = loader.NOT_EXECUTABLE
        elif needed := loader.interpreter_of(self._binary):
            self._find_libraries(needed)

    def _find_libraries(self, needed: str) -> None:
        if folder := library_folder(self._target, needed):
            self._qemu += ("-L", folder)
        elif is_native(self._target):
            self._start_error = loader.missing_interpreter(self._binary, "this machine")
        else:
            raise self._no_libraries(f"its loader {needed} is not installed")

    def execute(self, launch: Launch) -> Observation:
        if not launch.is_binary:
            if any(self._binary in word for word in (*launch.command, *launch.env.values())):
                raise _cannot_emulate(f"a command starts {launch.command[0]} and not {{binary}}")
            return super().execute(launch)
        if self._start_error:
            return launch.not_started(self._start_error)
        seen = super().execute(launch._replace(command=(*self._qemu, *launch.command)))
        if seen.exit_code != 0:
            self._blame_the_machine(seen.stderr)
        stderr = _DEATH_NOTICE.sub(b"", seen.stderr) if seen.signal else seen.stderr
        return replace(seen, command=launch.command, stderr=stderr, peak_memory=None)

    def _blame_the_machine(self, stderr: bytes) -> None:
        if failure := _QEMU_FAILED.search(stderr):
            raise NoVerdict(f"the emulator failed: {decoded(failure[0])}", "Run on real hardware.")
        if not is_native(self._target) and (lack := _LIBRARY_LACKING.search(stderr.partition(b"\n")[0])):
            raise self._no_libraries(decoded(lack[0]))

    def _no_libraries(self, reason: str) -> NoVerdict:
        return NoVerdict(
            f"this machine lacks the libraries to emulate {self._target}: {reason}",
            f"Install libstdc++6-{GUESTS[self._target.arch].debian}-cross, which brings glibc and libgcc, "
            "or set QEMU_LD_PREFIX to a folder that holds all that the binary needs.",
        )


def _cannot_emulate(reason: str) -> NoVerdict:
    return NoVerdict(
        f"{reason}, so it would run outside the emulator",
        "qemu-user runs one ELF program. Make {binary} that program, or leave the case out of this run.",
    )
