"""What a runner saw of one command."""

from collections.abc import Mapping

from msgspec import Struct

from harness.text import decoded
from harness.tree import Tree


class Observation(Struct, frozen=True, kw_only=True):
    """Everything that the checks may know of a run."""

    command: tuple[str, ...]  # placeholders filled in, without any emulator
    exit_code: int | None  # None unless it exited by itself
    stdout: bytes = b""
    stderr: bytes = b""
    signal: str | None = None  # what killed it: "SIGSEGV", "STATUS_ACCESS_VIOLATION (0xC0000005)"
    start_error: str | None = None  # why it did not start, in words for the user
    timed_out: float | None = None  # the limit that it overran, in seconds
    flooded: str | None = None  # "stdout", "stderr", "the report file" or "the copy": past its limit
    out_of_memory: bool = False
    short_of_space: str | None = None  # the folder of the run, if its disk was nearly full afterwards
    report_file: bytes | None = None  # None if nothing was written to {report}
    before: Tree = {}  # the copy before the command; whoever takes the snapshots adds these two
    after: Tree = {}
    modes: Mapping[str, int] = {}  # the permission bits of what is in `after`; none on Windows
    binary: str = ""  # these four paths are as the binary saw them
    release: str = ""  # holds the binary, and all that was shipped or installed with it
    scratch: str = ""  # holds the copy, the home and temp folders and the report file
    repo: str = ""
    windows: bool = False  # paths follow Windows rules
    seconds: float = 0
    peak_memory: int | None = None  # the binary's own, in bytes; None where it cannot be measured


def end_of_stderr(seen: Observation) -> str:
    """A cause is printed last, and searching a flood for it would be slow."""
    return decoded(seen.stderr[-1_000_000:])
