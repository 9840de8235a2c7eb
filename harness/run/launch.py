"""What a runner starts: a program, a command for it, and the paths and variables that every run gets."""

import os
import shlex
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from harness.errors import NoVerdict, SuiteError
from harness.file_format import format_of, interpreter_of, start_of
from harness.files import hash_file
from harness.platforms import Target
from harness.release.binary.facts import Facts
from harness.release.binary.reading import file_facts, fits
from harness.suite.case import Confinement, Slowdown
from harness.versions import fill

if TYPE_CHECKING:
    from harness.run.runner import Process

WRONG_FORMAT = "it is in the wrong format for this system and processor (exec format error)"
NOT_EXECUTABLE = "it is not marked executable (permission denied)"
NOT_THERE = "there is no such file"
EMULATION_STRETCH = 10  # for timeouts


class StartError(Exception):
    """The program cannot start, by its own fault. The message says why."""


class MissingProgram(NoVerdict):
    """An image lacks a program that is no part of the release."""


def missing_program(name: str) -> NoVerdict:
    """For one that is no part of the release, such as `java`."""
    return NoVerdict(f"{name} was not found on this machine", f"Install {name}, or put its folder on PATH.")


class Program(Struct, frozen=True, kw_only=True):
    """An unpacked asset, or a package as pip or npm installed it. Runs see a copy, at another path."""

    root: Path
    binary: Path
    sha256: str = ""  # of the binary, where it is known already
    is_installed: bool = False  # for one environment, so it starts the emulator itself where it needs one
    is_graalvm: bool = False
    variables: Mapping[str, str] = {}  # for every run
    first_on_path: tuple[str, ...] = ()  # folders in `root`, ahead of even a case's own PATH
    anchored: tuple[str, ...] = ()  # the files that hold the path of `root`

    def content_at(self, place: str, name: str) -> bytes:
        """What an anchored file must hold in a copy at that place."""
        content = (self.root / name).read_bytes().replace(os.fsencode(self.root), os.fsencode(place))
        first, _, rest = content.partition(b"\n")
        if first.startswith(os.fsencode(f"#!{place}/bin/python")) and (" " in place or len(first) > 127):
            # No kernel reads such a first line. These mean one thing to sh, and nothing to Python.
            python = shlex.quote(os.fsdecode(first[2:]))
            return os.fsencode(f"#!/bin/sh\n'''exec' {python} \"$0\" \"$@\"\n' '''\n") + rest
        return content


def facts_if_runs_on(target: Target, path: Path, sha256: str = "") -> Facts | None:
    """None unless it is Linux code for the target's processor."""
    if format_of(start_of(path)) != "ELF":
        return None
    facts = file_facts(path, sha256 or hash_file(path))
    return facts if fits(facts, "linux", target.arch) else None


def is_on_noexec_mount(path: str) -> bool:
    statvfs = getattr(os, "statvfs", None)
    return bool(statvfs and statvfs(path).f_flag & getattr(os, "ST_NOEXEC", 0))


def missing_interpreter(path: Path, where: str) -> str | None:
    """Explains "no such file or directory" for a file that exists."""
    if interpreter := interpreter_of(path):
        return f"its first line names the interpreter {interpreter!r}, which {where} does not have"
    if not (loader := file_facts(path, hash_file(path)).loader):
        return None
    reason = f"it needs the loader {loader}, which {where} does not have"
    if "ld-musl" in loader:
        return f"{reason}: it is linked against musl, and cannot start on a system without it"
    if "ld-linux" in loader:
        return f"{reason}: it is linked against glibc, and cannot start on a musl system or an empty image"
    return reason


class Link:
    """Joins a server to the thread that talks to it, and that keeps its time."""

    def __init__(self, *, is_background: bool) -> None:
        self.is_background = is_background  # later commands share its network
        self.input: SimpleQueue[bytes] = SimpleQueue()  # b"" closes its stdin
        self.news = threading.Event()  # it has printed something, or ended
        self.process: Process | None = None  # once it has started


class Invocation(Struct, frozen=True, kw_only=True):
    """One command. {binary}, {repo}, {report} and {port} are filled into it, into `env` and into stdin."""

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
    is_alone: bool = False  # no other command runs in its workspace
    link: Link | None = None


class Launch(NamedTuple):
    """An invocation, with what follows from the place where it runs."""

    asked: Invocation
    layout: "Layout"
    command: tuple[str, ...]
    env: dict[str, str]
    stdin: bytes
    report: str
    timeout: float

    @property
    def has_input(self) -> bool:
        return bool(self.stdin or self.asked.link)

    def input(self) -> Iterator[bytes]:
        yield self.stdin
        if self.asked.link:
            yield from iter(self.asked.link.input.get, b"")

    @property
    def is_binary(self) -> bool:
        return self.command[0] == self.layout.binary

    @property
    def is_made_by_the_case(self) -> bool:
        """Whether the program lies among the run's own files, as one that the tool has just built does."""
        program, scratch = map(self.layout.with_slashes, (self.command[0], self.layout.scratch))
        is_absolute = program.startswith("/") or (self.layout.windows and program[1:2] == ":")
        return program.startswith(f"{scratch}/") or ("/" in program and not is_absolute)


class Layout:
    """A workspace's paths as the binary sees them. `release` is the place of the program's folder."""

    port: int | None = None  # only a case with a background step has one

    def __init__(
        self, program: Program, release: str, scratch: str, parent_folder: str = "", *, windows: bool = False
    ) -> None:
        self.program, self.release, self.scratch, self.windows = program, release, scratch, windows
        self._slash = slash = "\\" if windows else "/"
        # A parent folder gets a level of its own, so that it may be named `home` or `tmp`.
        self.repo = slash.join([scratch, "in", parent_folder, "repo"] if parent_folder else [scratch, "repo"])
        self.home, self.temp = f"{scratch}{slash}home", f"{scratch}{slash}tmp"
        self.binary = str(program.binary)
        if self.binary.startswith(root := f"{program.root}{os.sep}"):
            self.binary = release + slash + self.binary.removeprefix(root).replace(os.sep, slash)

    def with_slashes(self, path: str) -> str:
        return path.replace(self._slash, "/")

    def placeholders(self, report_name: str) -> dict[str, str]:
        values = {
            "binary": self.binary,
            "repo": self.repo,
            "report": self.scratch + self._slash + report_name,
        }
        return values | {"port": str(self.port)} if self.port else values

    def in_text(self, text: str, report_name: str) -> str:
        """Fills it with slashes, as a backslash would break the JSON around it."""
        paths = self.placeholders(report_name)
        return fill(text, {name: self.with_slashes(path) for name, path in paths.items()})

    def launch(self, asked: Invocation, system: Mapping[str, str], *, emulated: bool) -> Launch:
        """`system` holds the variables that the system needs."""
        paths = self.placeholders(asked.report_name)
        command = tuple(fill(word, paths) for word in asked.command)
        if any("\0" in word for word in command):
            raise SuiteError(f"the command {list(asked.command)} holds a NUL character", "Take it out.")
        stdin = self.in_text(asked.stdin, asked.report_name).encode("utf-8", "surrogateescape")
        env = self._variables(asked, system, paths)
        timeout = asked.timeout * (EMULATION_STRETCH if emulated or asked.page_size else 1)
        return Launch(asked, self, command, env, stdin, paths["report"], timeout + asked.slowdown.seconds)

    def _variables(
        self, asked: Invocation, system: Mapping[str, str], paths: dict[str, str]
    ) -> dict[str, str]:
        variables = {"HOME": self.home, "TMPDIR": self.temp, "LANG": "C.UTF-8", "TZ": "UTC", **system}
        for name, text in self.program.variables.items():
            variables[name] = text.replace(str(self.program.root), self.release)
        for given, value in asked.env.items():
            name = given.upper() if self.windows else given
            if not name or "=" in name or "\0" in name + (value or ""):
                raise SuiteError(f"{given!r} cannot be set in the environment", "Take out any = or NUL.")
            if value is None:
                variables.pop(name, None)
            else:
                variables[name] = fill(value, paths)
        if first := [f"{self.release}{self._slash}{folder}" for folder in self.program.first_on_path]:
            separator = ";" if self.windows else ":"
            variables["PATH"] = separator.join(filter(None, [*first, variables.get("PATH")]))
        return variables
