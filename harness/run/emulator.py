"""Runs a Linux binary under qemu-user: for another architecture, or on an older processor."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from harness.errors import NoVerdict
from harness.file_format import interpreter_of
from harness.judge.outcome import Observation
from harness.platforms import Target, is_native, this_machine
from harness.run.launch import (
    NOT_EXECUTABLE,
    WRONG_FORMAT,
    Launch,
    Program,
    StartError,
    facts_if_runs_on,
    missing_interpreter,
)
from harness.run.runner import Unsupported, about
from harness.text import decoded


class Guest(NamedTuple):
    qemu: str
    triple: str  # names the folder of Debian's cross libc
    debian: str


GUESTS = {arch: Guest(*names) for arch, names in about("qemu")["guests"].items()}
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
    if level and level not in about("qemu")["processors"]:
        return f"qemu has no processor that is exactly {level}"
    return None


def qemu_for(target: Target, level: str | None, loader: str | None) -> tuple[str, ...]:
    """The words that go before a program with that loader."""
    qemu = find_qemu(target)
    assert qemu
    words = [qemu]
    if level:
        model = about("qemu")["processors"][level]
        complaints = _complaints(qemu, "-cpu", model)
        lacking = [name.decode() for name in re.findall(_LEVEL_FEATURE_LEFT_OUT, complaints)]
        if lacking or b"unable to find CPU model" in complaints:  # a healthy binary would die
            raise NoVerdict(
                f"{qemu} cannot emulate {level}: it lacks {', '.join(lacking) or model}",
                "Use a newer qemu, or run on a real processor of that level.",
            )
        words += ["-cpu", f"{model},check=off" if level.startswith("x86") else model]
    if loader and (folder := _library_folder(target, loader)):
        words += ["-L", folder]
    return tuple(words)


@cache
def _complaints(qemu: str, *options: str) -> bytes:
    """qemu weighs its options, and complains, before it finds that there is nothing to run."""
    try:
        trial = subprocess.run([qemu, *options, os.devnull], capture_output=True, env={}, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoVerdict(f"{qemu} does not work: {error}", "Install qemu-user again.") from error
    return trial.stderr


def _library_folder(target: Target, loader: str) -> str | None:
    """The folder that holds the guest's loader and libraries, as `/` does on its own machine."""
    folders = (os.environ.get("QEMU_LD_PREFIX"), "/", f"/usr/{GUESTS[target.arch].triple}")
    for root in folders:
        if root and Path(root + loader).exists():
            return str(Path(root).absolute())
    return None


_DEATH_NOTICE = re.compile(rb"qemu: uncaught target signal \d+ \([^)\n]*\) - [^\n]*\n")
_QEMU_FAILED = re.compile(rb"^qemu[-\w]*: (?:QEMU internal|Unable to reserve|Could not open).*", re.MULTILINE)
_LIBRARY_LACKING = re.compile(
    rb"error while loading shared libraries: .*|version `\w+_[\d.]+' not found|\S+: cannot open shared object"
)
# Under -p only the guest's pages are larger, not the host's. These come of that, not of the binary.
_UNFAITHFUL_PAGES = re.compile(rb"Failed to create the main Isolate\. \(code 32\)|failed to map segment.*")


class Emulator:
    def __init__(self, program: Program, target: Target, level: str | None) -> None:
        self._program, self._target, self._level = program, target, level
        self.qemu = qemu_for(target, level, None)[0]
        if program.is_installed:
            return
        if interpreter_of(program.binary) is not None:
            raise _cannot_emulate(f"{program.binary.name} is a script")
        with suppress(StartError):  # each run reports that. A fault of the machine is reported at once
            self._words_before(program.binary, program.sha256)

    def run(self, launch: Launch, start: Callable[[Launch], Observation]) -> Observation:
        program, path = self._program, Path(launch.layout.repo, launch.command[0])
        words: tuple[str, ...] = ()
        if launch.is_binary and not program.is_installed:
            words = self._words_before(program.binary, program.sha256)
        elif launch.is_made_by_the_case and path.is_file() and facts_if_runs_on(self._target, path):
            words = self._words_before(path)
        elif not program.is_installed:
            if any(launch.layout.binary in word for word in (*launch.command, *launch.env.values())):
                raise _cannot_emulate(f"a command starts {launch.command[0]} and not {{binary}}")
            return start(launch)  # a program of this machine, such as git
        if size := launch.asked.page_size:
            launch = launch._replace(env=launch.env | {"QEMU_PAGESIZE": str(size)})
        seen = start(launch._replace(command=(*words, *launch.command)))
        if seen.exit_code != 0:
            self._blame_the_machine(seen.stderr, size)
        stderr = _DEATH_NOTICE.sub(b"", seen.stderr) if seen.signal else seen.stderr
        return replace(seen, stderr=stderr, peak_memory=None)

    def _words_before(self, path: Path, sha256: str = "") -> tuple[str, ...]:
        facts = facts_if_runs_on(self._target, path, sha256)
        if not facts:
            raise StartError(WRONG_FORMAT)
        if not path.stat().st_mode & 0o111:
            raise StartError(NOT_EXECUTABLE)
        if facts.loader and not _library_folder(self._target, facts.loader):
            if is_native(self._target):
                raise StartError(missing_interpreter(path, "this machine"))
            raise self._no_libraries(f"its loader {facts.loader} is not installed")
        return qemu_for(self._target, self._level, facts.loader)

    def _blame_the_machine(self, stderr: bytes, page_size: int | None) -> None:
        failure = _QEMU_FAILED.search(stderr)
        if page_size and (failure := failure or _UNFAITHFUL_PAGES.search(stderr)):
            raise Unsupported(
                f"the emulator cannot run it with pages of {page_size} bytes: {decoded(failure[0])}",
                "Run on hardware that has such pages.",
            )
        if failure and b"Could not open" in failure[0]:
            raise self._no_libraries(decoded(failure[0]))
        if failure:
            raise NoVerdict(f"the emulator failed: {decoded(failure[0])}", "Run on real hardware.")
        if is_native(self._target):
            return
        # The loader speaks first, but a launcher quotes it, and a runtime has its own words for an addon.
        said = stderr if self._program.is_installed else stderr.partition(b"\n")[0]
        if lack := _LIBRARY_LACKING.search(said):
            raise self._no_libraries(decoded(lack[0]))

    def _no_libraries(self, reason: str) -> NoVerdict:
        return NoVerdict(
            f"this machine lacks the libraries to emulate {self._target}: {reason}",
            f"Install libstdc++6-{GUESTS[self._target.arch].debian}-cross, which brings glibc and libgcc, "
            "or set QEMU_LD_PREFIX to a folder that holds all that the binary needs.",
        )


def emulator_for_pages(program: Program, target: Target, size: int, usual: Emulator | None) -> Emulator:
    """`usual` is None for a binary that otherwise runs without one."""
    if target[:2] != ("linux", "arm64"):
        hint = 'Limit the case with platforms = ["linux-arm64"].'
        raise Unsupported(f"only linux-arm64 has a choice of page sizes, and this is {target}", hint)
    if program.is_installed and not usual:
        raise Unsupported("an installed command gets another page size only where it is emulated anyway")
    if reason := why_no_qemu(target, None):
        raise Unsupported(reason)
    try:
        emulator = usual or Emulator(program, target, None)
    except NoVerdict as error:
        raise Unsupported(error.message, error.hint) from error
    said = _complaints(emulator.qemu, "-p", str(size)).lower()
    if b"page size" in said or b"unknown option" in said:
        raise Unsupported(
            f"{emulator.qemu} cannot change the page size", "qemu 9 lost that. Use qemu 7 or 8."
        )
    return emulator


def _cannot_emulate(reason: str) -> NoVerdict:
    return NoVerdict(
        f"{reason}, so it would run outside the emulator",
        "qemu-user runs one ELF program. Make {binary} that program, or leave the case out of this run.",
    )
