"""Starts a container and watches it to its end. The engine's log would corrupt bytes, so this attaches."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from docker import APIClient
from docker.utils.socket import STDOUT, frames_iter
from msgspec.structs import replace

from harness.runners.base import Observation
from harness.runners.container.engine import ENGINE_ERRORS
from harness.runners.launch import Launch, Output

# Linux's numbers, whatever system the harness is on. The init process exits with 128 more.
_SIGNALS = {
    1: "SIGHUP",
    2: "SIGINT",
    3: "SIGQUIT",
    4: "SIGILL",
    5: "SIGTRAP",
    6: "SIGABRT",
    7: "SIGBUS",
    8: "SIGFPE",
    9: "SIGKILL",
    10: "SIGUSR1",
    11: "SIGSEGV",
    12: "SIGUSR2",
    13: "SIGPIPE",
    14: "SIGALRM",
    15: "SIGTERM",
    24: "SIGXCPU",
    25: "SIGXFSZ",
    31: "SIGSYS",
}
_WATCH_SLICE = 0.05  # seconds


class ContainerProcess:
    def __init__(self, api: APIClient, container: str, launch: Launch, aborted: threading.Event) -> None:
        self._api = api
        self._container = container
        self._launch = launch
        self._aborted = aborted
        self._output = Output(launch.max_output)
        self._ended = threading.Event()
        self._killed = False

    def run(self) -> Observation:
        with ExitStack() as stack:
            streams = stack.enter_context(self._attached(stdout=1, stderr=1))
            feed = stack.enter_context(ExitStack())
            stdin = feed.enter_context(self._attached(stdin=1)) if self._launch.stdin else None
            self._api.start(self._container)
            started = time.perf_counter()
            if stdin:
                threading.Thread(target=self._send, args=(stdin, feed.pop_all()), daemon=True).start()
            watchdog = threading.Thread(target=self._kill_when_due, args=(started,), daemon=True)
            watchdog.start()
            stack.callback(watchdog.join)
            stack.callback(self._ended.set)
            time.sleep(self._launch.read_delay)
            for stream, chunk in frames_iter(streams, tty=False):  # type: ignore[no-untyped-call]
                self._output.add("stdout" if stream == STDOUT else "stderr", chunk)
            seconds = time.perf_counter() - started
            status = self._api.wait(self._container)["StatusCode"]
        return replace(
            self._ending(status),
            stdout=self._output["stdout"],
            stderr=self._output["stderr"],
            flooded=self._output.flooded,
            seconds=seconds,
        )

    def _ending(self, status: int) -> Observation:
        command, signal = self._launch.command, _SIGNALS.get(status - 128)
        if self._killed and signal == "SIGKILL":
            timed_out = None if self._output.flooded else self._launch.timeout
            return Observation(command=command, exit_code=None, timed_out=timed_out)
        out_of_memory = False
        if status != 0:
            found = self._api.inspect_container(self._container)
            # The engine's flag can come late, or never.
            killed_under_limit = signal == "SIGKILL" and found["HostConfig"]["Memory"]
            out_of_memory = bool(found["State"]["OOMKilled"] or killed_under_limit)
        exit_code = None if signal else status
        return Observation(command=command, exit_code=exit_code, signal=signal, out_of_memory=out_of_memory)

    def _kill_when_due(self, started: float) -> None:
        deadline = started + self._launch.read_delay + self._launch.timeout
        while not self._ended.wait(_WATCH_SLICE):
            if self._aborted.is_set() or self._output.flooded or time.perf_counter() > deadline:
                with suppress(*ENGINE_ERRORS):  # it may just have ended
                    self._api.kill(self._container)
                    self._killed = True

    def _send(self, stdin: Any, hang_up: ExitStack) -> None:
        with hang_up, suppress(*ENGINE_ERRORS):  # a program need not read its input
            connection = getattr(stdin, "_sock", stdin)  # the SDK wraps a plain socket in a read-only file
            connection.settimeout(None)
            connection.sendall(self._launch.stdin)

    @contextmanager
    def _attached(self, **streams: int) -> Iterator[Any]:
        connection: Any = self._api.attach_socket(self._container, params={"stream": 1, **streams})
        try:
            yield connection
        finally:
            # The SDK hangs the response on the socket, and only the response can close it for good.
            getattr(connection, "_response", connection).close()
