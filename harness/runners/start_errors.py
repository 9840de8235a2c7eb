"""Why a program did not start on Linux or macOS, and whose fault that is."""

import errno
import os
import sys
from pathlib import Path

from harness.errors import NoVerdict
from harness.runners.launch import Launch, missing_program
from harness.runners.loader import NOT_EXECUTABLE, WRONG_FORMAT, missing_interpreter

assert sys.platform != "win32"

_MACHINE_FAULTS = {errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ETXTBSY, errno.E2BIG}


def explain_start_error(error: OSError, launch: Launch) -> str:
    """The binary's fault in words. Raises NoVerdict where the machine is at fault."""
    program = launch.command[0]
    if error.filename == launch.layout.repo:
        return f"a setup command left the copy unusable: {error.strerror}"
    if not launch.is_binary and error.errno == errno.ENOENT:
        raise missing_program(program) from error
    if not launch.is_binary or error.errno in _MACHINE_FAULTS:
        raise NoVerdict(f"this machine could not start {program}: {error.strerror}") from error
    if not Path(program).exists():
        raise NoVerdict(f"{program} vanished during the run", "Run again.") from error
    if error.errno == errno.ENOENT and (reason := missing_interpreter(program, "this machine")):
        return reason
    if error.errno == errno.ENOEXEC:
        return WRONG_FORMAT
    if error.errno == errno.EACCES and _is_on_noexec_mount(program):
        raise NoVerdict(
            f"{program} is on a file system that is mounted noexec",
            "Set NATIVE_SMOKE_CACHE to a folder from which programs may run.",
        ) from error
    if error.errno == errno.EACCES and not os.access(program, os.X_OK):
        return NOT_EXECUTABLE
    return f"the system refused to start it: {error.strerror}"


def _is_on_noexec_mount(path: str) -> bool:
    return bool(os.statvfs(path).f_flag & getattr(os, "ST_NOEXEC", 0))
