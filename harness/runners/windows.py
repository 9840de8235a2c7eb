"""Starts and watches a process on Windows, where pipes cannot be polled and so each gets a thread."""

# ruff: noqa: E402
import sys

assert sys.platform == "win32"  # first, so that a type checker for another system stops here

import os
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

from msgspec.structs import replace

from harness.errors import NoVerdict
from harness.runners.base import Observation
from harness.runners.launch import CHUNK, LINGER, Launch, Output, aborted, missing_program
from harness.runners.layout import Layout
from harness.runners.loader import WRONG_FORMAT
from harness.runners.windows_job import Job, silence_error_dialogs
from harness.runners.windows_status import ended_with

_SYSTEM_VARIABLES = (
    "PATH",
    "PATHEXT",
    "COMSPEC",
    "SYSTEMROOT",
    "SYSTEMDRIVE",
    "WINDIR",
    "PROGRAMDATA",
    "PROGRAMFILES",
    "PROGRAMFILES(X86)",
    "OS",
    "NUMBER_OF_PROCESSORS",
    "PROCESSOR_ARCHITECTURE",
)
_CREATE_SUSPENDED = 0x4
_FORMAT_ERRORS = {11, 191, 192, 193, 216}  # ERROR_BAD_FORMAT, ERROR_BAD_EXE_FORMAT and their kin
_BAD_MANIFEST = 14001
_WAIT_SLICE = 0.05  # seconds; one long wait would be deaf to Ctrl-C and to a flood
_DRAIN = 5  # seconds for the readers once the job is dead


def system_variables(layout: Layout) -> dict[str, str]:
    """Also makes the folders that the variables name."""
    roaming, local = (Path(layout.home, "AppData", name) for name in ("Roaming", "Local"))
    roaming.mkdir(parents=True)
    local.mkdir()
    return {name: os.environ[name] for name in _SYSTEM_VARIABLES if name in os.environ} | {
        "USERPROFILE": layout.home,
        "APPDATA": str(roaming),
        "LOCALAPPDATA": str(local),
        "TEMP": layout.temp,
        "TMP": layout.temp,
    }


class Launcher:
    def __init__(self) -> None:
        self.aborted = False
        self._running: set[Job] = set()
        self._lock = threading.Lock()
        silence_error_dialogs()

    def run(self, launch: Launch) -> Observation:
        if self.aborted:
            raise aborted()
        with closing(Job()) as job:
            try:
                process = _spawn(launch)
            except OSError as error:
                return launch.not_started(_explain(error, launch))
            try:
                with self._lock:
                    job.adopt_and_resume(process.pid)
                    self._running.add(job)
                seen = self._watch(process, job, launch)
            finally:
                with self._lock:
                    self._running.discard(job)
                job.kill()
                process.kill()  # in case it never joined the job
                process.wait()
        if self.aborted:
            raise aborted()
        return seen

    def abort(self) -> None:
        with self._lock:
            self.aborted = True
            for job in self._running:
                job.kill()

    def _watch(self, process: "subprocess.Popen[bytes]", job: Job, launch: Launch) -> Observation:
        started = time.perf_counter()
        output = Output(launch.max_output)
        readers = [
            _in_thread(_read, pipe, name, output, launch.read_delay)
            for pipe, name in ((process.stdout, "stdout"), (process.stderr, "stderr"))
        ]
        if process.stdin:
            _in_thread(_write, process.stdin, launch.stdin)
        deadline = started + launch.read_delay + launch.timeout
        while process.poll() is None and time.perf_counter() < deadline:
            if output.flooded or self.aborted:
                break
            with suppress(subprocess.TimeoutExpired):
                process.wait(_WAIT_SLICE)
        status, seconds = process.poll(), time.perf_counter() - started
        if status is None:
            timed_out = None if output.flooded else launch.timeout
            seen = Observation(command=launch.command, exit_code=None, timed_out=timed_out)
        else:
            seen = ended_with(launch.command, status)
            _join(readers, launch.read_delay + LINGER)
        job.kill()
        _join(readers, _DRAIN)
        return replace(
            seen,
            stdout=output["stdout"],
            stderr=output["stderr"],
            flooded=output.flooded,
            seconds=seconds,
            peak_memory=job.peak_memory(),
        )


def _spawn(launch: Launch) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        launch.command,
        executable=launch.layout.binary if launch.is_binary else _find_program(launch),
        bufsize=0,
        stdin=subprocess.PIPE if launch.stdin else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=launch.layout.repo,
        env=launch.env,
        creationflags=_CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP,
    )


def _find_program(launch: Launch) -> str:
    """Windows itself would search the harness's folder and PATH, not the run's."""
    program = launch.command[0]
    is_bare = Path(program).name == program
    folders = launch.env.get("PATH", "").split(os.pathsep) if is_bare else [launch.layout.repo]
    suffixes = launch.env.get("PATHEXT", ".EXE").split(os.pathsep)
    if Path(program).suffix:
        suffixes.insert(0, "")
    for folder in filter(None, folders):
        for suffix in suffixes:
            candidate = Path(folder.strip('"'), program + suffix)
            with suppress(OSError):  # a folder on PATH that may not be read
                if candidate.is_file():
                    return str(candidate)
    raise missing_program(program)


def _explain(error: OSError, launch: Launch) -> str:
    if launch.is_binary and error.winerror in _FORMAT_ERRORS:
        return WRONG_FORMAT
    if launch.is_binary and error.winerror == _BAD_MANIFEST:
        return "its manifest is wrong, or names a runtime that is not installed (side-by-side error)"
    raise NoVerdict(f"this machine could not start {launch.command[0]}: {error.strerror}") from error


def _in_thread(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _join(threads: list[threading.Thread], seconds: float) -> None:
    deadline = time.perf_counter() + seconds
    for thread in threads:
        thread.join(max(deadline - time.perf_counter(), 0))


def _read(pipe: IO[bytes], name: str, output: Output, delay: float) -> None:
    time.sleep(delay)
    with suppress(OSError), pipe:
        while chunk := pipe.read(CHUNK):
            output.add(name, chunk)


def _write(pipe: IO[bytes], data: bytes) -> None:
    unsent = memoryview(data)
    with suppress(OSError), pipe:  # a program need not read its input
        while unsent:
            unsent = unsent[pipe.write(unsent[:CHUNK]) :]
