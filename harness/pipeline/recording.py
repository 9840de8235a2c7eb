"""Whatever goes wrong during a command ends up in its result, so that exits 1 and 3 leave a file too."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from harness.errors import NoVerdict, SmokeError, SuiteError
from harness.pipeline.selection import Options
from harness.result import Check, Result
from harness.sources import without_credentials
from harness.suite.load import Suite


@contextmanager
def recording(command: str, suite: Suite, options: Options) -> Iterator[Result]:
    """Yields a result to fill in, and settles it. Only SuiteError and Ctrl-C get out."""
    source = without_credentials(options.source or suite.table.release.source)
    result = Result.begin(command, suite.name, suite.sha256, source)
    with recorded_in(result.checks, command):
        yield result
    result.settle()


@contextmanager
def recorded_in(checks: list[Check], name: str) -> Iterator[None]:
    try:
        yield
    except SuiteError:
        raise
    except Exception as error:
        checks.append(Check.from_error(as_smoke_error(error), name))


def as_smoke_error(error: Exception) -> SmokeError:
    if isinstance(error, SmokeError):
        return error
    if isinstance(error, OSError):
        return NoVerdict(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    if os.environ.get("NATIVE_SMOKE_DEBUG"):
        raise error
    return NoVerdict(
        f"a bug in native-smoke: {type(error).__name__}: {error}",
        "Please report it, with the traceback that NATIVE_SMOKE_DEBUG=1 shows.",
    )
