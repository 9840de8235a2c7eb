"""What a Windows exit status means: a crash, a start that failed, or an ordinary exit code."""

from harness.runners.base import Observation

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
    code = f"(0x{status:08X})"
    if status in _START_ERRORS:
        return Observation(command=command, exit_code=None, start_error=f"{_START_ERRORS[status]} {code}")
    if status in _CRASHES or status >> 28 == 0xC:
        name = _CRASHES.get(status, "an error status")
        return Observation(command=command, exit_code=None, signal=f"{name} {code}")
    return Observation(command=command, exit_code=status - 2**32 if status >= 2**31 else status)
