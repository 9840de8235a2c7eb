"""Starts and watches a process on Windows, where pipes cannot be polled and so each gets a thread."""

# ruff: noqa: E402
import sys

assert sys.platform == "win32"  # first, so that a type checker for another system stops here

import ctypes
import os
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from ctypes import wintypes
from pathlib import Path
from typing import IO, Any

from harness.batch import is_batch_file, through_cmd
from harness.errors import NoVerdict
from harness.interrupts import uninterrupted
from harness.run.launch import NOT_THERE, WRONG_FORMAT, Launch, Layout, StartError, missing_program
from harness.run.runner import CHUNK, LINGER, WAIT_SLICE, Process, about, in_thread, popen

_CREATE_SUSPENDED = 0x4
_START_ERRORS = dict.fromkeys((11, 191, 192, 193, 216), WRONG_FORMAT)  # ERROR_BAD_EXE_FORMAT and the like
_START_ERRORS[14001] = "its manifest is wrong, or names a runtime that is not installed (side-by-side error)"
_DRAIN = 5  # seconds for the readers once the job is dead
_EXTENDED_LIMITS = 9
_DIE_ON_UNHANDLED_EXCEPTION, _KILL_ON_JOB_CLOSE = 0x400, 0x2000
_MANAGE_PROCESS = 0x0001 | 0x0100 | 0x0200 | 0x0800  # terminate, set quota, set information, suspend
_NO_ERROR_DIALOGS = 0x0001 | 0x0002 | 0x8000

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE
_ntdll = ctypes.WinDLL("ntdll")


class _ExtendedLimits(ctypes.Structure):
    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("active_processes", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("scheduling", wintypes.DWORD * 2),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory_limits", ctypes.c_size_t * 2),
        ("peak_process_memory", ctypes.c_size_t),
        ("peak_job_memory", ctypes.c_size_t),
    )


def system_variables(layout: Layout) -> dict[str, str]:
    """Also makes the folders that the variables name."""
    roaming, local = (Path(layout.home, "AppData", name) for name in ("Roaming", "Local"))
    roaming.mkdir(parents=True)
    local.mkdir()
    inherited = {name: os.environ[name] for name in about("windows")["variables"] if name in os.environ}
    homes = {"USERPROFILE": layout.home, "APPDATA": str(roaming), "LOCALAPPDATA": str(local)}
    return inherited | homes | {"TEMP": layout.temp, "TMP": layout.temp}


def silence_crashes() -> None:
    """Children inherit this. A missing DLL would otherwise wait for a click."""
    _kernel.SetErrorMode(_kernel.GetErrorMode() | _NO_ERROR_DIALOGS)


class HostProcess(Process):
    """A Job Object holds the process with all that it starts, and kills them together."""

    def start(self, cleanup: ExitStack) -> None:
        launch = self.launch
        self._job = _handle(_kernel.CreateJobObjectW(None, None), cleanup)
        limits = _ExtendedLimits(flags=_KILL_ON_JOB_CLOSE | _DIE_ON_UNHANDLED_EXCEPTION)
        size = ctypes.sizeof(limits)
        _checked(_kernel.SetInformationJobObject(self._job, _EXTENDED_LIMITS, ctypes.byref(limits), size))
        self._readers: list[threading.Thread] = []
        # Suspended, so that no child of it can start outside the job.
        flags = _CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP
        try:
            with uninterrupted():
                self._popen = popen(launch, creationflags=flags, **_how_to_start(launch))
                cleanup.callback(self._finish)
        except OSError as error:
            raise _why_not_started(error, launch) from error
        self._first = _handle(_kernel.OpenProcess(_MANAGE_PROCESS, False, self._popen.pid), cleanup)
        _checked(_kernel.AssignProcessToJobObject(self._job, self._first))
        if launch.asked.slowdown.other_cores:
            _kernel.SetProcessAffinityMask(self._first, ctypes.c_size_t(1))
        self._resume()

    def watch(self) -> None:
        with self.pausing(lambda: _ntdll.NtSuspendProcess(self._first), self._resume):
            self.started = time.perf_counter()
            for stream, pipe in (("stdout", self._popen.stdout), ("stderr", self._popen.stderr)):
                if pipe:
                    self._readers.append(in_thread(self._read, pipe, stream))
            while self._popen.poll() is None and self.elapsed() < self.deadline and not self.flooded:
                with suppress(subprocess.TimeoutExpired):
                    self._popen.wait(WAIT_SLICE)
            status, self.seconds = self._popen.poll(), self.elapsed()
        if status is not None:
            self._note_ending(status)
            self._join_readers(self.read_delay + LINGER)

    def kill(self) -> None:
        _kernel.TerminateJobObject(self._job, 1)

    def _finish(self) -> None:
        self.kill()
        self._popen.kill()  # in case it never joined the job
        self._popen.wait()
        self._join_readers(_DRAIN)
        limits, size = _ExtendedLimits(), ctypes.sizeof(_ExtendedLimits)
        _kernel.QueryInformationJobObject(self._job, _EXTENDED_LIMITS, ctypes.byref(limits), size, None)
        self.peak_memory = int(limits.peak_process_memory) or None  # of any one of its processes

    def _resume(self) -> None:
        if status := _ntdll.NtResumeProcess(self._first):
            raise ctypes.WinError(_ntdll.RtlNtStatusToDosError(status))

    def _note_ending(self, status: int) -> None:
        code, known = f"0x{status:08X}", about("windows")
        if code in known["start_errors"]:
            self.start_error = f"{known['start_errors'][code]} ({code})"
        elif code in known["crashes"] or code.startswith("0xC"):
            self.signal = f"{known['crashes'].get(code, 'an error status')} ({code})"
        else:
            self.exit_code = ctypes.c_int32(status).value  # Windows reports a negative one without its sign

    def _join_readers(self, seconds: float) -> None:
        deadline = self.elapsed() + seconds
        for thread in self._readers:
            thread.join(max(deadline - self.elapsed(), 0))

    def _read(self, pipe: IO[bytes], stream: str) -> None:
        time.sleep(self.read_delay)
        with suppress(OSError), pipe:
            while chunk := pipe.read(CHUNK):
                self.receive(stream, chunk)


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


def _handle(result: int | None, cleanup: ExitStack) -> wintypes.HANDLE:
    handle = wintypes.HANDLE(_checked(result))
    cleanup.callback(_kernel.CloseHandle, handle)
    return handle


def _how_to_start(launch: Launch) -> dict[str, Any]:
    program = _find_program(launch)
    if not is_batch_file(program):
        return {"executable": program}
    line, variables = through_cmd([program, *launch.command[1:]])
    return {"args": line, "env": {**launch.env, **variables}}


def _find_program(launch: Launch) -> str:
    """Windows itself would search the harness's folder and PATH, not the run's."""
    program = launch.command[0]
    if launch.is_binary:
        return program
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
    raise StartError(f"{program}: {NOT_THERE}") if launch.is_made_by_the_case else missing_program(program)


def _why_not_started(error: OSError, launch: Launch) -> StartError | NoVerdict:
    reason = _START_ERRORS.get(error.winerror)
    if isinstance(error, FileNotFoundError):
        reason = f"{launch.command[0]}: {NOT_THERE}"
    if reason and (launch.is_binary or launch.is_made_by_the_case):
        return StartError(reason)
    return NoVerdict(f"this machine could not start {launch.command[0]}: {error.strerror}")
