"""What watching a command is on every system: its output, its limits, its pauses and how it ended."""

import os
import subprocess
import threading
import time
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from harness.judge.observation import Observation
from harness.run.launch import Launch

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
        self.deadline = self.read_delay + launch.timeout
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

    def elapsed(self) -> float:
        return time.perf_counter() - self.started

    def receive(self, stream: str, chunk: bytes) -> None:
        room = self.launch.asked.max_output - len(self._output[stream])
        self._output[stream] += chunk[:room]
        if len(chunk) > room:
            self.flooded = self.flooded or stream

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
                    if over.wait(still):
                        break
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
        return subprocess.Popen(
            launch.command,
            bufsize=0,
            stdin=subprocess.PIPE if launch.stdin else subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.PIPE,
            cwd=launch.layout.repo,
            env=launch.env,
            **options,
        )


def in_thread(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


@cache
def about(system: str) -> Any:
    """Its table in systems.toml."""
    return tomllib.loads(Path(__file__).with_name("systems.toml").read_text("utf-8"))[system]
