"""Starts and watches a process on Windows, where pipes cannot be polled and so each gets a thread."""

# ruff: noqa: E402
import sys

assert sys.platform == "win32"  # first, so that a type checker for another system stops here

import ctypes
import os
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from ctypes import wintypes
from pathlib import Path
from typing import IO

from msgspec.structs import replace

from harness.errors import NoVerdict
from harness.judge.observation import Observation
from harness.run.program import NOT_THERE, WRONG_FORMAT
from harness.run.runner import (
    CHUNK,
    LINGER,
    Launch,
    Layout,
    Output,
    aborted,
    missing_program,
    pausing,
    stdout_for,
)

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
    inherited = {name: os.environ[name] for name in _SYSTEM_VARIABLES if name in os.environ}
    return inherited | {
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
                    job.adopt_and_resume(process.pid, other_cores=launch.slowdown.other_cores)
                    self._running.add(job)
                with pausing(launch, job.suspend, job.resume):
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

    def _watch(self, process: "subprocess.Popen[bytes]", job: "Job", launch: Launch) -> Observation:
        started = time.perf_counter()
        output = Output(launch.max_output)
        readers = []
        for name, pipe in (("stdout", process.stdout), ("stderr", process.stderr)):
            if pipe:
                readers.append(_in_thread(_read, pipe, name, output, launch.read_delay))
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
    with stdout_for(launch) as stdout:
        return subprocess.Popen(
            launch.command,
            executable=launch.layout.binary if launch.is_binary else _find_program(launch),
            bufsize=0,
            stdin=subprocess.PIPE if launch.stdin else subprocess.DEVNULL,
            stdout=stdout,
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
    if launch.is_made_by_the_case:
        raise FileNotFoundError(program)
    raise missing_program(program)


def _explain(error: OSError, launch: Launch) -> str:
    is_ours = launch.is_binary or launch.is_made_by_the_case
    if is_ours and isinstance(error, FileNotFoundError):
        return f"{launch.command[0]}: {NOT_THERE}"
    if is_ours and error.winerror in _FORMAT_ERRORS:
        return WRONG_FORMAT
    if is_ours and error.winerror == _BAD_MANIFEST:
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


_EXTENDED_LIMITS = 9
_DIE_ON_UNHANDLED_EXCEPTION = 0x400
_KILL_ON_JOB_CLOSE = 0x2000
_MANAGE_PROCESS = 0x0001 | 0x0100 | 0x0200 | 0x0800  # terminate, set quota, set information, suspend
_NO_ERROR_DIALOGS = 0x0001 | 0x0002 | 0x8000

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = wintypes.HANDLE
_kernel.OpenProcess.restype = wintypes.HANDLE
_ntdll = ctypes.WinDLL("ntdll")


class _BasicLimits(ctypes.Structure):
    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("active_processes", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("scheduling", wintypes.DWORD * 2),
    )


class _ExtendedLimits(ctypes.Structure):
    _fields_ = (
        ("basic", _BasicLimits),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory_limits", ctypes.c_size_t * 2),
        ("peak_process_memory", ctypes.c_size_t),
        ("peak_job_memory", ctypes.c_size_t),
    )


def silence_error_dialogs() -> None:
    """Children inherit this. A missing DLL would otherwise wait for a click."""
    _kernel.SetErrorMode(_kernel.GetErrorMode() | _NO_ERROR_DIALOGS)


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


class Job:
    """A Job Object: it holds a process with all that it starts, and kills them together."""

    def __init__(self) -> None:
        self._handle = wintypes.HANDLE(_checked(_kernel.CreateJobObjectW(None, None)))
        self._first: wintypes.HANDLE | None = None
        limits = _ExtendedLimits()
        limits.basic.flags = _KILL_ON_JOB_CLOSE | _DIE_ON_UNHANDLED_EXCEPTION
        size = ctypes.sizeof(limits)
        _checked(_kernel.SetInformationJobObject(self._handle, _EXTENDED_LIMITS, ctypes.byref(limits), size))

    def adopt_and_resume(self, pid: int, *, other_cores: bool = False) -> None:
        """The process was created suspended, so that no child of it can start outside the job."""
        self._first = wintypes.HANDLE(_checked(_kernel.OpenProcess(_MANAGE_PROCESS, False, pid)))
        _checked(_kernel.AssignProcessToJobObject(self._handle, self._first))
        if other_cores:
            _kernel.SetProcessAffinityMask(self._first, ctypes.c_size_t(1))
        self.resume()

    def suspend(self) -> None:
        """Only the first process."""
        _ntdll.NtSuspendProcess(self._first)

    def resume(self) -> None:
        if status := _ntdll.NtResumeProcess(self._first):
            raise ctypes.WinError(_ntdll.RtlNtStatusToDosError(status))

    def peak_memory(self) -> int | None:
        """The most memory that any one of its processes committed."""
        limits = _ExtendedLimits()
        size = ctypes.sizeof(limits)
        _kernel.QueryInformationJobObject(self._handle, _EXTENDED_LIMITS, ctypes.byref(limits), size, None)
        return int(limits.peak_process_memory) or None

    def kill(self) -> None:
        _kernel.TerminateJobObject(self._handle, 1)

    def close(self) -> None:
        for handle in filter(None, (self._first, self._handle)):
            _kernel.CloseHandle(handle)


_CRASHES = {
    0x40000015: "STATUS_FATAL_APP_EXIT",
    0x80000002: "STATUS_DATATYPE_MISALIGNMENT",
    0x80000003: "STATUS_BREAKPOINT",
    0xC0000005: "STATUS_ACCESS_VIOLATION",
    0xC0000006: "STATUS_IN_PAGE_ERROR",
    0xC0000017: "STATUS_NO_MEMORY",
    0xC000001D: "STATUS_ILLEGAL_INSTRUCTION",
    0xC000008E: "STATUS_FLOAT_DIVIDE_BY_ZERO",
    0xC0000094: "STATUS_INTEGER_DIVIDE_BY_ZERO",
    0xC0000095: "STATUS_INTEGER_OVERFLOW",
    0xC0000096: "STATUS_PRIVILEGED_INSTRUCTION",
    0xC00000FD: "STATUS_STACK_OVERFLOW",
    0xC000013A: "STATUS_CONTROL_C_EXIT",
    0xC0000374: "STATUS_HEAP_CORRUPTION",
    0xC0000409: "STATUS_STACK_BUFFER_OVERRUN",
    0xC0000602: "STATUS_FAIL_FAST_EXCEPTION",
    0xE0434352: "an unhandled .NET exception",
    0xE06D7363: "an unhandled C++ exception",
}
_START_ERRORS = {
    0xC000007B: "it, or a DLL that it needs, is in the wrong format: STATUS_INVALID_IMAGE_FORMAT",
    0xC0000135: "a DLL that it needs was not found: STATUS_DLL_NOT_FOUND",
    0xC0000138: "a DLL lacks a function that it needs: STATUS_ORDINAL_NOT_FOUND",
    0xC0000139: "a DLL lacks a function that it needs: STATUS_ENTRYPOINT_NOT_FOUND",
    0xC0000142: "a DLL that it needs failed to start: STATUS_DLL_INIT_FAILED",
}


def ended_with(command: tuple[str, ...], status: int) -> Observation:
    """What an exit status means: a crash, a start that failed, or an ordinary exit code."""
    code = f"(0x{status:08X})"
    if status in _START_ERRORS:
        return Observation(command=command, exit_code=None, start_error=f"{_START_ERRORS[status]} {code}")
    if status in _CRASHES or status >> 28 == 0xC:
        name = _CRASHES.get(status, "an error status")
        return Observation(command=command, exit_code=None, signal=f"{name} {code}")
    if status >= 2**31:  # a negative exit code, which Windows reports without a sign
        status -= 2**32
    return Observation(command=command, exit_code=status)
