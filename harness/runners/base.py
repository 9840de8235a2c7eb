"""What a runner is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Self

from msgspec import Struct

from harness.tree import Tree


class Invocation(Struct, frozen=True, kw_only=True):
    """One run in a fresh copy of `files`. The runner fills in {binary}, {repo} and {report}.

    It does so in the command, the setup commands, the values of `env` and (as text) in stdin.
    """

    command: tuple[str, ...]
    setup: tuple[tuple[str, ...], ...] = ()
    files: Tree = {}
    stdin: str = ""
    env: Mapping[str, str | None] = {}  # over the runner's clean environment; None takes a variable away
    timeout: float = 30  # for each command; a runner that emulates stretches it
    max_output: int = 256 * 1024**2  # for each stream, and for the report file
    parent_folder: str = ""  # an extra folder between the scratch folder and the copy
    slow_reader: bool = False  # let the pipes fill before reading, as a busy consumer would
    keep_temp: bool = False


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
    in_setup: bool = False  # this is a setup command that failed, so the case's own command never ran
    report_file: bytes | None = None  # None if nothing was written to {report}
    before: Tree = {}  # the copy after setup
    after: Tree = {}  # the copy at the end
    binary: str = ""  # these three paths are as the binary saw them
    scratch: str = ""  # holds the copy, the home and temp folders and the report file
    repo: str = ""
    windows: bool = False  # paths follow Windows rules
    seconds: float = 0
    peak_memory: int | None = None  # the binary's own, in bytes; None where it cannot be measured
    kept: str | None = None  # with keep_temp, the folder on this machine


class Runner(ABC):
    """Runs one artifact in one environment. A context manager; `run` is called from several threads.

    A fault of the binary is an Observation. A fault of the machine (no engine, no emulator, no `java`,
    a missing setup program) raises NoVerdict.
    """

    emulated = False

    @abstractmethod
    def run(self, invocation: Invocation) -> Observation: ...

    @abstractmethod
    def abort(self) -> None:
        """Kill all that is running, and start nothing more: `run` raises NoVerdict. For Ctrl-C."""

    def close(self) -> None:
        self.abort()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
