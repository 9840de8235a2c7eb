"""Every expected failure, with its exit code. A message says what happened, then what to do."""

import os

from harness.redaction import without_logins


class SmokeError(Exception):
    exit_code = 3

    def __init__(self, message: str, hint: str = "") -> None:
        self.message = without_logins(message)
        super().__init__(self.message)
        self.hint = hint


class BrokenRelease(SmokeError):
    """The release itself is at fault. `check` names the failed check in the result."""

    exit_code = 1

    def __init__(self, check: str, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.check = check


class SuiteError(SmokeError):
    """The suite or the call is wrong."""

    exit_code = 2


class NoVerdict(SmokeError):
    """This machine or the network kept a check from running."""

    exit_code = 3


def root_cause(error: BaseException) -> str:
    """What went wrong at the bottom of a chain of exceptions."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def as_smoke_error(error: Exception) -> SmokeError:
    if isinstance(error, SmokeError):
        return error
    if isinstance(error, OSError):
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return NoVerdict(message)
    if os.environ.get("NATIVE_SMOKE_DEBUG"):
        raise error
    return NoVerdict(
        f"a bug in native-smoke: {type(error).__name__}: {error}",
        "Please report it, with the traceback that NATIVE_SMOKE_DEBUG=1 shows.",
    )
