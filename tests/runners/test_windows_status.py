import pytest

from harness.runners.windows_status import ended_with


@pytest.mark.parametrize(
    ("status", "exit_code", "signal"),
    [
        (0, 0, None),
        (300, 300, None),
        (0xFFFFFFFF, -1, None),
        (0xC0000005, None, "STATUS_ACCESS_VIOLATION (0xC0000005)"),
        (0xC0001234, None, "an error status (0xC0001234)"),
    ],
)
def test_a_status_is_an_exit_code_or_a_crash(status, exit_code, signal):
    seen = ended_with(("tool",), status)
    assert (seen.exit_code, seen.signal, seen.start_error) == (exit_code, signal, None)


def test_a_missing_dll_is_a_failed_start():
    seen = ended_with(("tool",), 0xC0000135)
    assert "DLL that it needs was not found" in seen.start_error
    assert (seen.exit_code, seen.signal) == (None, None)
