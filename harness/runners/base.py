"""What a runner is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Self

from msgspec import Struct

from harness.tree import Tree


class Invocation(Struct, frozen=True, kw_only=True):
    """One command. The runner fills in {binary}, {repo} and {report}.

    It does so in the command, the values of `env` and (as text) in stdin.
    """

    command: tuple[str, ...]
    stdin: str = ""
    env: Mapping[str, str | None] = {}  # over the runner's clean environment; None takes a variable away
    timeout: float = 30  # a runner that emulates stretches it
    max_output: int = 256 * 1024**2  # for each stream, and for the report file
    report_name: str = "report.json"  # the file that {report} names
    slow_reader: bool = False  # let the pipes fill before reading, as a busy consumer would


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
    report_file: bytes | None = None  # None if nothing was written to {report}
    before: Tree = {}  # the copy before the command; whoever takes the snapshots adds these two
    after: Tree = {}
    binary: str = ""  # these three paths are as the binary saw them
    scratch: str = ""  # holds the copy, the home and temp folders and the report file
    repo: str = ""
    windows: bool = False  # paths follow Windows rules
    seconds: float = 0
    peak_memory: int | None = None  # the binary's own, in bytes; None where it cannot be measured


class Workspace(ABC):
    """A fresh copy of some files, with a home of its own, in which commands run one after another."""

    kept: str | None = None  # once closed, and with keep_temp: the folder on this machine

    @abstractmethod
    def run(self, invocation: Invocation) -> Observation: ...

    @abstractmethod
    def snapshot(self) -> Tree | None:
        """The copy as it is now. None if it has outgrown what can be read."""


class Runner(ABC):
    """Runs one artifact in one environment. A context manager; `open` is called from several threads.

    A fault of the binary is an Observation. A fault of the machine (no engine, no emulator, no `java`,
    a missing program of another maker) raises NoVerdict.
    """

    emulated = False

    @abstractmethod
    def open(
        self, files: Tree, parent_folder: str = "", keep_temp: bool = False
    ) -> AbstractContextManager[Workspace]:
        """`parent_folder` is an extra folder between the scratch folder and the copy."""

    @abstractmethod
    def abort(self) -> None:
        """Kill all that is running, and start nothing more. For Ctrl-C."""

    def close(self) -> None:
        self.abort()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
