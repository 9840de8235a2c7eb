"""A Windows Job Object: it holds a process with all that it starts, and kills them together."""

import ctypes
import sys
from ctypes import wintypes

assert sys.platform == "win32"

_EXTENDED_LIMITS = 9
_DIE_ON_UNHANDLED_EXCEPTION = 0x400
_KILL_ON_JOB_CLOSE = 0x2000
_TERMINATE_SET_QUOTA_AND_RESUME = 0x0001 | 0x0100 | 0x0800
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
    def __init__(self) -> None:
        self._handle = wintypes.HANDLE(_checked(_kernel.CreateJobObjectW(None, None)))
        limits = _ExtendedLimits()
        limits.basic.flags = _KILL_ON_JOB_CLOSE | _DIE_ON_UNHANDLED_EXCEPTION
        size = ctypes.sizeof(limits)
        _checked(_kernel.SetInformationJobObject(self._handle, _EXTENDED_LIMITS, ctypes.byref(limits), size))

    def adopt_and_resume(self, pid: int) -> None:
        """The process was created suspended, so that no child of it can start outside the job."""
        process = wintypes.HANDLE(_checked(_kernel.OpenProcess(_TERMINATE_SET_QUOTA_AND_RESUME, False, pid)))
        try:
            _checked(_kernel.AssignProcessToJobObject(self._handle, process))
            if status := _ntdll.NtResumeProcess(process):
                raise ctypes.WinError(_ntdll.RtlNtStatusToDosError(status))
        finally:
            _kernel.CloseHandle(process)

    def peak_memory(self) -> int | None:
        """The most memory that any one of its processes committed."""
        limits = _ExtendedLimits()
        size = ctypes.sizeof(limits)
        _kernel.QueryInformationJobObject(self._handle, _EXTENDED_LIMITS, ctypes.byref(limits), size, None)
        return int(limits.peak_process_memory) or None

    def kill(self) -> None:
        _kernel.TerminateJobObject(self._handle, 1)

    def close(self) -> None:
        _kernel.CloseHandle(self._handle)
