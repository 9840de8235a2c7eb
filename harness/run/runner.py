"""What every runner does alike: it lends workspaces, watches their processes, and can be aborted."""

import math
import os
import posixpath
import socket
import subprocess
import threading
import time
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, Self

from msgspec.structs import replace

from harness.errors import NoVerdict
from harness.judge.outcome import Observation
from harness.platforms import Target
from harness.run.launch import Invocation, Launch, Layout, Program, StartError
from harness.tree import FOLDER, Tree

SLOW_READER_DELAY = 0.2  # seconds before the first read
LINGER = 0.5  # seconds for which a child may still write after the program has ended
WAIT_SLICE = 0.05  # seconds; one long wait would be deaf to Ctrl-C and to a flood
CHUNK = 64 * 1024


class Process(ABC):
    """One command and all that it starts. If none of its three ways to end gets set, it was killed."""

    exit_code: int | None = None
    signal: str | None = None
    start_error: str | None = None
    flooded: str | None = None
    out_of_memory = False
    peak_memory: int | None = None
    seconds = 0.0

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.started = time.perf_counter()
        self.read_delay = SLOW_READER_DELAY if launch.asked.slow_reader else 0
        self.deadline = math.inf if launch.asked.link else self.read_delay + launch.timeout
        self._output = {"stdout": bytearray(), "stderr": bytearray()}

    @abstractmethod
    def start(self, cleanup: ExitStack) -> None:
        """Once `cleanup` is closed, nothing of it is running."""

    @abstractmethod
    def watch(self) -> None:
        """Returns when it has ended, overrun its time or flooded a stream."""

    @abstractmethod
    def kill(self) -> None:
        """May be called from any thread."""

    def ask_to_stop(self) -> None:
        """May be called from any thread. Windows has no way to ask that every program understands."""
        self.kill()

    def printed(self, stream: str, start: int = 0) -> bytes:
        """So far."""
        return bytes(self._output[stream][start:])

    def elapsed(self) -> float:
        return time.perf_counter() - self.started

    def receive(self, stream: str, chunk: bytes) -> None:
        room = self.launch.asked.max_output - len(self._output[stream])
        self._output[stream] += chunk[:room]
        if len(chunk) > room:
            self.flooded = self.flooded or stream
        if link := self.launch.asked.link:
            link.news.set()

    def observation(self) -> Observation:
        has_ended = self.exit_code is not None or self.signal or self.start_error
        return Observation(
            command=self.launch.command,
            exit_code=self.exit_code,
            stdout=bytes(self._output["stdout"]),
            stderr=bytes(self._output["stderr"]),
            signal=self.signal,
            start_error=self.start_error,
            timed_out=None if has_ended or self.flooded else self.launch.timeout,
            flooded=self.flooded,
            out_of_memory=self.out_of_memory,
            seconds=self.seconds,
            peak_memory=self.peak_memory,
        )

    @contextmanager
    def pausing(self, stop: Callable[[], object], resume: Callable[[], object]) -> Iterator[None]:
        """Makes the pauses that were asked for while the block runs."""
        if not (pauses := self.launch.asked.slowdown.pauses):
            yield
            return
        over = threading.Event()

        def pause() -> None:
            with suppress(OSError):  # it has ended
                for running, still in pauses:
                    resume()
                    if over.wait(running):
                        return
                    stop()
                    over.wait(still)
                resume()
                # SIGCONT can miss a child that is being forked. On Windows, one resume too many would wake
                # a thread that the program itself has suspended.
                while os.name != "nt" and not over.wait(WAIT_SLICE):
                    resume()

        with suppress(OSError):
            stop()  # or a quick program would be gone before the thread is up
        thread = in_thread(pause)
        try:
            yield
        finally:
            over.set()
            thread.join()


def popen(launch: Launch, **options: Any) -> "subprocess.Popen[bytes]":
    with ExitStack() as cleanup:
        stdout = subprocess.PIPE
        if launch.asked.closed_stdout:
            reader, stdout = os.pipe()
            os.close(reader)
            cleanup.callback(os.close, stdout)
        started = subprocess.Popen(
            bufsize=0,
            stdin=subprocess.PIPE if launch.has_input else subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.PIPE,
            cwd=launch.layout.repo,
            **{"args": launch.command, "env": launch.env, **options},
        )
    if started.stdin:
        in_thread(_feed, started.stdin, launch.input())
        started.stdin = None  # the thread closes it
    return started


def _feed(pipe: IO[bytes], chunks: Iterable[bytes]) -> None:
    with suppress(OSError), pipe:  # a program need not read its input
        for chunk in chunks:
            unsent = memoryview(chunk)
            while unsent:
                unsent = unsent[pipe.write(unsent[:CHUNK]) :]


def in_thread(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


@cache
def about(system: str) -> Any:
    """Its table in systems.toml."""
    return tomllib.loads(Path(__file__).with_name("systems.toml").read_text("utf-8"))[system]


class Unsupported(NoVerdict):
    """This runner cannot give a run the surroundings that it asks for."""


class Workspace(ABC):
    """A fresh copy of some files, with a home of its own, in which commands run one after another."""

    kept: str | None = None  # once closed, and with keep_temp: the folder on this machine
    modes: dict[str, int] = {}  # of the latest snapshot, which replaces it
    layout: Layout
    runner: "Runner"
    system_variables: Mapping[str, str] = {}

    def launch(self, invocation: Invocation) -> Launch:
        return self.layout.launch(invocation, self.system_variables, emulated=self.runner.emulated)

    def run(self, invocation: Invocation) -> Observation:
        launch, limit = self.launch(invocation), invocation.max_output
        try:
            seen = self.execute(launch)
        except StartError as error:
            seen = Observation(command=launch.command, exit_code=None, start_error=str(error))
        report = self.read_file(launch.report, limit + 1)
        return replace(
            self.placed(seen),
            command=launch.command,  # without what a runner added to it
            flooded=seen.flooded or ("the report file" if report and len(report) > limit else None),
            report_file=report and report[:limit],
        )

    def placed(self, seen: Observation) -> Observation:
        layout = self.layout
        return replace(
            seen,
            binary=layout.binary,
            release=layout.release,
            scratch=layout.scratch,
            repo=layout.repo,
            port=layout.port,
            windows=layout.windows,
        )

    @abstractmethod
    def connect(self) -> socket.socket | None:
        """To its own port on the loopback that its commands see. None if nothing accepts there."""

    @abstractmethod
    def execute(self, launch: Launch) -> Observation: ...

    @abstractmethod
    def read_file(self, path: str, most: int) -> bytes | None:
        """None unless it is a plain file: a pipe would block."""

    @abstractmethod
    def snapshot(self) -> Tree | None:
        """The copy as it is now. Empty if it is gone, None if it has outgrown what can be read."""


class Runner(ABC):
    """Runs one program in one environment. A context manager; `open` is called from several threads.

    A fault of the binary is an Observation. A fault of the machine (no engine, no emulator, no `java`)
    raises NoVerdict.
    """

    emulated = False

    def __init__(self, program: Program, target: Target) -> None:
        self.program, self.target = program, target
        self.is_aborted = False
        self._running: set[Process] = set()
        self._lock = threading.Lock()

    @property
    def can_confine(self) -> bool:
        """Whether a confined run is kept from other files, processes and the network alike."""
        return True

    @abstractmethod
    def open(
        self, files: Tree, parent_folder: str = "", keep_temp: bool = False
    ) -> AbstractContextManager[Workspace]:
        """`parent_folder` is an extra folder between the scratch folder and the copy."""

    def supervise(self, process: Process) -> Observation:
        self.refuse_if_aborted()
        with ExitStack() as cleanup:
            process.start(cleanup)
            try:
                with self._lock:
                    self._running.add(process)
                self.refuse_if_aborted()
                if link := process.launch.asked.link:
                    link.process = process
                process.watch()
            finally:
                with self._lock:
                    self._running.discard(process)
        self.refuse_if_aborted()
        return process.observation()

    def end(self, process: Process, *, politely: bool) -> None:
        with self._lock:
            if process in self._running:  # or its id may be another's by now
                end = process.ask_to_stop if politely else process.kill
                end()

    def abort(self) -> None:
        """Kill all that is running, and start nothing more. For Ctrl-C."""
        with self._lock:
            self.is_aborted = True
            for process in self._running:
                process.kill()

    def refuse_if_aborted(self) -> None:
        if self.is_aborted:
            raise NoVerdict("the run was interrupted")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.abort()


def with_folders(files: Tree) -> Tree:
    """The tree as it is once written: with the folders that it implies, and nothing special."""
    whole = {name: entry for name, entry in files.items() if entry.kind != "special"}
    for name in list(whole):
        while (name := posixpath.dirname(name)) and name not in whole:
            whole[name] = FOLDER
    return dict(sorted(whole.items()))
