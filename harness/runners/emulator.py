"""Runs a Linux binary under qemu-user: for another architecture, or on an older processor."""

import re

from msgspec.structs import replace

from harness.artifact import Artifact
from harness.errors import NoVerdict
from harness.platforms import Target, is_native
from harness.runners import loader
from harness.runners.base import Invocation, Observation
from harness.runners.host import HostRunner
from harness.runners.launch import Launch
from harness.runners.qemu import GUESTS, cpu_option, find_qemu, library_folder
from harness.text import decoded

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

    def run(self, invocation: Invocation) -> Observation:
        indirect = [command for command in invocation.setup if any("{binary}" in word for word in command)]
        for program, *_ in (invocation.command, *indirect):
            if program not in ("{binary}", self._binary):
                raise _cannot_emulate(f"a command starts {program} and not {{binary}}")
        return super().run(invocation)

    def _find_libraries(self, needed: str) -> None:
        if folder := library_folder(self._target, needed):
            self._qemu += ("-L", folder)
        elif is_native(self._target):
            self._start_error = loader.missing_interpreter(self._binary, "this machine")
        else:
            raise self._no_libraries(f"its loader {needed} is not installed")

    def _execute(self, launch: Launch) -> Observation:
        if not launch.is_binary:
            return super()._execute(launch)
        if self._start_error:
            return launch.not_started(self._start_error)
        seen = super()._execute(launch._replace(command=(*self._qemu, *launch.command)))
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
