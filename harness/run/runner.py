"""What a runner is given and gives back, and the paths, variables and limits that all runners share."""

import os
import posixpath
import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import NamedTuple, Self

from msgspec import Struct
from msgspec.structs import replace

from harness.errors import NoVerdict, SuiteError
from harness.judge.observation import Observation
from harness.run.program import Program
from harness.suite.restraints import Confinement, Slowdown
from harness.tree import FOLDER, Tree
from harness.versions import fill

SLOW_READER_DELAY = 0.2  # seconds before the first read
LINGER = 0.5  # seconds for which a child may still write after the program has ended
EMULATION_STRETCH = 10  # for timeouts
CHUNK = 64 * 1024


class MissingProgram(NoVerdict):
    """The machine or the image lacks a program that is no part of the release, such as `java`."""


class Unsupported(NoVerdict):
    """This runner cannot give a run the surroundings that it asks for."""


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
    closed_stdout: bool = False  # a pipe whose reader has gone before the start
    page_size: int | None = None  # in bytes; only an emulated linux-arm64 has a choice
    confinement: Confinement | None = None  # a runner applies as much of these two as it can
    slowdown: Slowdown = Slowdown()


class Workspace(ABC):
    """A fresh copy of some files, with a home of its own, in which commands run one after another."""

    kept: str | None = None  # once closed, and with keep_temp: the folder on this machine
    modes: Mapping[str, int] = {}  # of the latest snapshot

    @abstractmethod
    def run(self, invocation: Invocation) -> Observation: ...

    @abstractmethod
    def snapshot(self) -> Tree | None:
        """The copy as it is now. None if it has outgrown what can be read."""


class Runner(ABC):
    """Runs one program in one environment. A context manager; `open` is called from several threads.

    A fault of the binary is an Observation. A fault of the machine (no engine, no emulator, no `java`)
    raises NoVerdict.
    """

    emulated = False

    @property
    def can_confine(self) -> bool:
        """Whether a confined run is kept from other files, processes and the network alike."""
        return True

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


class Layout(NamedTuple):
    """Paths as the binary sees them."""

    binary: str
    release: str
    scratch: str
    repo: str
    home: str
    temp: str
    report: str
    windows: bool
    first_on_path: tuple[str, ...]

    @classmethod
    def under(
        cls, scratch: str, release: str, program: Program, parent_folder: str = "", *, windows: bool = False
    ) -> "Layout":
        """`release` is where the run sees the program's folder."""
        slash = "\\" if windows else "/"
        # A parent folder gets a level of its own, so that it may be named `home` or `tmp`.
        above = [scratch, "in", parent_folder] if parent_folder else [scratch]
        repo = slash.join([*above, "repo"])
        home, temp, report = (f"{scratch}{slash}{name}" for name in ("home", "tmp", "report.json"))
        binary = str(program.binary)
        if binary.startswith(root := f"{program.root}{os.sep}"):
            binary = release + slash + binary.removeprefix(root).replace(os.sep, slash)
        first_on_path = tuple(f"{release}{slash}{folder}" for folder in program.first_on_path)
        return cls(binary, release, scratch, repo, home, temp, report, windows, first_on_path)

    def with_report(self, name: str) -> "Layout":
        slash = "\\" if self.windows else "/"
        return self._replace(report=f"{self.scratch}{slash}{name}")

    @property
    def placeholders(self) -> dict[str, str]:
        return {"binary": self.binary, "repo": self.repo, "report": self.report}

    def command(self, template: Sequence[str]) -> tuple[str, ...]:
        values = self.placeholders
        command = tuple(fill(word, values) for word in template)
        if any("\0" in word for word in command):
            raise SuiteError(f"the command {list(template)} holds a NUL character", "Take it out.")
        return command

    def stdin(self, invocation: Invocation) -> bytes:
        values = self.placeholders
        if self.windows:  # a backslash would break the JSON around it
            values = {name: path.replace("\\", "/") for name, path in values.items()}
        return fill(invocation.stdin, values).encode("utf-8", "surrogateescape")

    def variables(self, system: Mapping[str, str], invocation: Invocation) -> dict[str, str]:
        """The clean environment, with what the system needs and then the invocation's own on top."""
        variables = {
            "HOME": self.home,
            "TMPDIR": self.temp,
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            **system,
        }
        for given, value in invocation.env.items():
            name = given.upper() if self.windows else given
            if not name or "=" in name or "\0" in name + (value or ""):
                raise SuiteError(f"{given!r} cannot be set in the environment", "Take out any = or NUL.")
            if value is None:
                variables.pop(name, None)
            else:
                variables[name] = fill(value, self.placeholders)
        if self.first_on_path:
            separator = ";" if self.windows else ":"
            variables["PATH"] = separator.join(filter(None, [*self.first_on_path, variables.get("PATH")]))
        return variables


def with_folders(files: Tree) -> Tree:
    """The tree as it is once written: with the folders that it implies, and nothing special."""
    whole = {name: entry for name, entry in files.items() if entry.kind != "special"}
    for name in list(whole):
        while (name := posixpath.dirname(name)) and name not in whole:
            whole[name] = FOLDER
    return dict(sorted(whole.items()))


class Launch(NamedTuple):
    """An invocation with its placeholders filled in."""

    command: tuple[str, ...]
    layout: Layout
    env: dict[str, str]
    timeout: float
    max_output: int
    stdin: bytes = b""
    slow_reader: bool = False
    closed_stdout: bool = False
    page_size: int | None = None
    confinement: Confinement | None = None
    slowdown: Slowdown = Slowdown()

    @classmethod
    def of(
        cls, invocation: Invocation, layout: Layout, system: Mapping[str, str], emulated: bool
    ) -> "Launch":
        layout = layout.with_report(invocation.report_name)
        timeout = invocation.timeout
        if emulated or invocation.page_size:
            timeout *= EMULATION_STRETCH
        return cls(
            layout.command(invocation.command),
            layout,
            layout.variables(system, invocation),
            timeout + invocation.slowdown.seconds,
            invocation.max_output,
            layout.stdin(invocation),
            invocation.slow_reader,
            invocation.closed_stdout,
            invocation.page_size,
            invocation.confinement,
            invocation.slowdown,
        )

    @property
    def is_binary(self) -> bool:
        return self.command[0] == self.layout.binary

    @property
    def is_made_by_the_case(self) -> bool:
        """Whether the program lies among the run's own files, as one that the tool has just built does."""
        program, scratch = self.command[0], self.layout.scratch
        if self.layout.windows:
            program, scratch = program.replace("\\", "/"), scratch.replace("\\", "/")
        is_absolute = program.startswith("/") or (self.layout.windows and program[1:2] == ":")
        return program.startswith(f"{scratch}/") or ("/" in program and not is_absolute)

    @property
    def read_delay(self) -> float:
        return SLOW_READER_DELAY if self.slow_reader else 0

    def not_started(self, reason: str) -> Observation:
        return Observation(command=self.command, exit_code=None, start_error=reason)


@contextmanager
def stdout_for(launch: Launch) -> Iterator[int]:
    """What Popen is to be given."""
    if not launch.closed_stdout:
        yield subprocess.PIPE
        return
    reader, writer = os.pipe()
    os.close(reader)
    try:
        yield writer
    finally:
        os.close(writer)


@contextmanager
def pausing(launch: Launch, stop: Callable[[], object], resume: Callable[[], object]) -> Iterator[None]:
    """Makes the launch's pauses while the block runs."""
    if not launch.slowdown.pauses:
        yield
        return
    over = threading.Event()

    def pause() -> None:
        with suppress(OSError):  # it has ended
            for running, still in launch.slowdown.pauses:
                resume()
                if over.wait(running):
                    return
                stop()
                if over.wait(still):
                    break
            resume()

    with suppress(OSError):
        stop()  # or a quick program would be gone before the thread is up
    thread = threading.Thread(target=pause, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


class Output:
    """Both streams' bytes, each up to a limit."""

    def __init__(self, limit: int) -> None:
        self._chunks: dict[str, list[bytes]] = {"stdout": [], "stderr": []}
        self._room = {"stdout": limit, "stderr": limit}
        self.flooded: str | None = None

    def add(self, stream: str, chunk: bytes) -> None:
        room = self._room[stream]
        if len(chunk) > room:
            chunk = chunk[:room]
            self.flooded = self.flooded or stream
        self._room[stream] -= len(chunk)
        if chunk:
            self._chunks[stream].append(chunk)

    def __getitem__(self, stream: str) -> bytes:
        return b"".join(self._chunks[stream])


def aborted() -> NoVerdict:
    return NoVerdict("the run was interrupted")


def missing_program(program: str) -> MissingProgram:
    return MissingProgram(
        f"{program} was not found on this machine", f"Install {program}, or put its folder on PATH."
    )


def completed(seen: Observation, launch: Launch, report: bytes | None) -> Observation:
    """With the report file, and the paths as the binary saw them."""
    flooded, layout = seen.flooded, launch.layout
    if report is not None and len(report) > launch.max_output:
        flooded, report = flooded or "the report file", report[: launch.max_output]
    return replace(
        seen,
        flooded=flooded,
        report_file=report,
        binary=layout.binary,
        release=layout.release,
        scratch=layout.scratch,
        repo=layout.repo,
        windows=layout.windows,
    )
