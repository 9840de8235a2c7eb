"""A process that keeps running while the harness talks to it: a case's background and `http` steps."""

import errno
import random
import re
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException, IncompleteRead
from string import punctuation
from typing import Self, TypeVar
from urllib.parse import quote

from msgspec.structs import replace

from harness.errors import NoVerdict
from harness.interrupts import uninterrupted
from harness.judge.outcome import Observation, check_signal_exit, last_output
from harness.result import Check
from harness.run.launch import EMULATION_STRETCH, Invocation, Launch, Link
from harness.run.runner import CHUNK, WAIT_SLICE, Workspace, in_thread
from harness.suite.case import Step
from harness.text import clip, decoded, without_colour

IF_SLOW = "If it is only slow, raise timeout."
_POLL = 0.02  # seconds
_SETTLE = 0.1  # seconds after the last step, in which a server that is about to die does so
_GRACE = 5  # seconds between asking it to stop and killing it
# Below those that systems hand out for outgoing connections, one of which could take it meanwhile.
_PORTS = range(20_000, 30_000)
_CLAIM_OFFSET = -10_000

Found = TypeVar("Found")


def in_future(work: Callable[..., Observation], *arguments: object) -> Future[Observation]:
    """Unlike an executor's, its thread does not keep the harness from ending."""
    future: Future[Observation] = Future()

    def run() -> None:
        try:
            future.set_result(work(*arguments))
        except BaseException as error:
            future.set_exception(error)

    in_thread(run)
    return future


class Server:
    """A context manager. Its stdin stays open, and it has no timeout but those of who waits for it."""

    def __init__(self, workspace: Workspace, invocation: Invocation, *, is_background: bool = False) -> None:
        self._workspace, self._link = workspace, Link(is_background=is_background)
        self._invocation = replace(invocation, link=self._link)
        self.timeout = workspace.launch(invocation).timeout
        self.stretch = EMULATION_STRETCH if workspace.runner.emulated else 1

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            with uninterrupted():
                self._ending = in_future(self._workspace.run, self._invocation)
                self._ending.add_done_callback(lambda _: self._link.news.set())
                cleanup.push(self)
            self.wait_until(lambda: self._link.process is not None, float("inf"))
            cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        with uninterrupted():
            while not self.has_ended:
                self._end(politely=False)
                self.wait(_POLL)
        self.close_stdin()

    def _end(self, *, politely: bool) -> None:
        if process := self._link.process:
            self._workspace.runner.end(process, politely=politely)

    @property
    def has_ended(self) -> bool:
        return self._ending.done()

    def printed(self, stream: str, start: int = 0) -> bytes:
        return self._link.process.printed(stream, start) if self._link.process else b""

    def send(self, data: bytes) -> None:
        self._link.input.put(data)

    def close_stdin(self) -> None:
        self._link.input.put(b"")

    def wait_until(self, look: Callable[[], Found], deadline: float) -> Found:
        """What `look` finds, which is nothing if the server ends or the time runs out first."""
        while True:
            self._link.news.clear()
            is_over = self.has_ended or time.monotonic() > deadline
            if (found := look()) or is_over:
                return found
            self._link.news.wait(_POLL)

    def wait(self, seconds: float) -> bool:
        """Whether it ends in that time."""
        return self.wait_until(lambda: self.has_ended, time.monotonic() + seconds)

    def stop(self, exit_code: int = 0) -> Observation:
        """Short of a crash, it may leave as it likes once it is asked to. So it is given `exit_code`."""
        if self.has_ended:
            return self._ending.result()
        self._end(politely=True)
        self.wait(_GRACE * self.stretch)
        self.__exit__()
        seen = self._ending.result()
        if seen.signal not in (None, "SIGTERM", "SIGKILL") or seen.out_of_memory:
            return seen
        return replace(
            seen, exit_code=exit_code, signal=None, timed_out=None, failure=check_signal_exit(seen)
        )


def gave_up(seen: Observation, problem: str, seconds: float, hint: str = IF_SLOW) -> Observation:
    return replace(seen, timed_out=seconds, failure=Check("crash", "fail", f"{problem} {seconds:g} s", hint))


def ended_early(seen: Observation, when: str, hint: str = "") -> Observation:
    how = f"died of {seen.signal}" if seen.signal else f"exited {seen.exit_code}"
    return replace(seen, failure=Check("crash", "fail", f"it {how} {when}", hint))


@contextmanager
def free_port() -> Iterator[int]:
    """The server must bind it, so other runs are kept off by holding a UDP port that goes with it."""
    for port in random.SystemRandom().sample(_PORTS, 200):
        with socket.socket(type=socket.SOCK_DGRAM) as claim:
            try:
                claim.bind(("127.0.0.1", port + _CLAIM_OFFSET))
            except OSError:
                continue
            if _is_free(port):
                yield port
                return
    raise NoVerdict(f"this machine has no free port on loopback from {_PORTS.start} to {_PORTS.stop - 1}")


def _is_free(port: int) -> bool:
    for address in ("127.0.0.1", "0.0.0.0", "::1", "::"):
        try:
            with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as trial:
                trial.bind((address, port))
        except OSError as error:
            if ":" not in address or error.errno == errno.EADDRINUSE:  # it need not have IPv6
                return False
    return True


class Background(ExitStack):
    """The background steps of one run of a case. Closing it kills them."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._servers: dict[int, Server] = {}  # by the index of the step

    @property
    def has_lost_one(self) -> bool:
        return any(server.has_ended for server in self._servers.values())

    def start(self, step: Step, invocation: Invocation) -> Observation:
        """Returns once it is ready. What it did is known only from `stop`."""
        server = self.enter_context(Server(self._workspace, invocation, is_background=True))
        pattern, port = step.table.ready, self._workspace.layout.port
        is_ready = _has_printed(server, pattern.replace("{port}", str(port))) if pattern else self._accepts
        if server.wait_until(lambda: not server.has_ended and is_ready(), time.monotonic() + server.timeout):
            self._servers[(step.number or 1) - 1] = server
            return Observation(command=(), exit_code=0)
        if server.has_ended:
            hint = "A background step must stay in the foreground until the case ends."
            seen = server.stop()
            return ended_early(seen, "before it was ready", "" if seen.exit_code != 0 else hint)
        problem = f"it did not print {pattern!r}" if pattern else f"it did not listen on port {port}"
        hint = IF_SLOW if pattern else f"It must listen on 127.0.0.1 or ::1. {IF_SLOW}"
        return gave_up(server.stop(), f"it never got ready: {problem} within", server.timeout, hint)

    def _accepts(self) -> bool:
        if connection := self._workspace.connect():
            connection.close()
        return connection is not None

    def beside(self, run: Callable[[], Observation]) -> Observation:
        """A container cannot join the network of a server that has died. That is not the engine's fault."""
        try:
            return run()
        except (NoVerdict, OSError):
            if not any(server.wait(10 * _SETTLE) for server in self._servers.values()):
                raise
        return Observation(command=(), exit_code=None, start_error="the server had ended")

    def connect(self, deadline: float) -> socket.socket | None:
        """A server may say that it is ready just before it is."""
        return next(iter(self._servers.values())).wait_until(self._workspace.connect, deadline)

    def stop(self, steps: Sequence[Step], observations: Sequence[Observation]) -> list[Observation]:
        """The observations, with those of the servers filled in."""
        found, last = list(observations), steps[len(observations) - 1]
        for server in list(self._servers.values())[:1]:
            # A request can fail well before the end of the server that died of it is known.
            server.wait(_SETTLE * server.stretch * (10 if found[-1].failure else 1))
        is_lost = {index: server.has_ended for index, server in self._servers.items()}
        has_hung = bool(found[-1].timed_out or found[-1].flooded)
        log = ""
        for index, server in reversed(self._servers.items()):
            seen = server.stop()
            if is_lost[index]:
                step = f", at step {last.number}" if last is not steps[index] else ""
                seen = ended_early(seen, f"before the case ended{step}")
            # A server may die of a request that was given up. A client may wait for one that has died.
            is_cut_short = has_hung and bool(last.table.http or not is_lost[index])
            files = found[index].before
            found[index] = replace(seen, before=files, after=files, is_cut_short=is_cut_short)
            log += last_output(seen)
        return [replace(seen, server_log=log) for seen in found]


def _has_printed(server: Server, pattern: str) -> Callable[[], bool]:
    searched = {"stdout": 0, "stderr": 0}

    def search() -> bool:
        for stream, size in searched.items():
            start = max(size - CHUNK, 0)  # a match may begin in what was searched before
            data = server.printed(stream, start)
            searched[stream] = start + len(data)
            text = without_colour(decoded(data)).replace("\r\n", "\n")
            if searched[stream] > size and re.search(pattern, text, re.MULTILINE):
                return True
        return False

    return search


def request(workspace: Workspace, background: Background, step: Step, invocation: Invocation) -> Observation:
    """An `http` step, which knows no proxy and no redirect. The command is the method and the path."""
    launch = workspace.launch(invocation)
    started = time.monotonic()
    deadline = started + launch.timeout
    asked = workspace.placed(Observation(command=launch.command, exit_code=None))
    title = " ".join(launch.command)
    connection = background.connect(deadline)
    if connection is None and background.has_lost_one:
        return replace(asked, start_error="the server had ended")
    if connection is None:
        return gave_up(asked, f"for {title}, nothing listened on port {asked.port} within", launch.timeout)
    with connection:
        connection.settimeout(None)
        answer = in_future(_response, connection, launch, step, asked)
        try:
            while not answer.done():
                if time.monotonic() >= deadline:
                    problem = f"the answer to {title} did not come, or not end, within"
                    return gave_up(asked, problem, launch.timeout)
                workspace.runner.refuse_if_aborted()
                wait([answer], WAIT_SLICE)
            seen = answer.result()
        except IncompleteRead:
            seen = _failed(asked, "is cut off")
        except OSError:
            seen = _failed(asked, "did not come: the server closed the connection")
        except (HTTPException, ValueError) as error:
            seen = _failed(asked, f"is not HTTP: {clip(repr(str(error)))}")
        finally:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)  # which wakes the thread
    return replace(seen, seconds=time.monotonic() - started)


def _failed(asked: Observation, problem: str) -> Observation:
    message = f"the answer to {' '.join(asked.command)} {problem}"
    return replace(asked, failure=Check("crash", "fail", message))


def _response(connection: socket.socket, launch: Launch, step: Step, asked: Observation) -> Observation:
    method, path = launch.command
    layout, limit = launch.layout, launch.asked.max_output
    headers = {}
    for name, value in step.table.headers.items():
        headers[name] = layout.in_text(value, launch.asked.report_name).encode()
    if launch.stdin.lstrip().startswith((b"{", b"[")) and "content-type" not in map(str.lower, headers):
        headers["Content-Type"] = b"application/json"
    client = HTTPConnection("127.0.0.1", layout.port)
    client.sock, client.auto_open = connection.dup(), 0
    with closing(client):
        with suppress(ConnectionError):  # a server may answer before it has read the body
            client.request(method, quote(path, safe=punctuation), launch.stdin or None, headers)
        with client.getresponse() as response:
            body = bytearray()
            while len(body) <= limit and (chunk := response.read(CHUNK)):
                body += chunk
            if response.length and len(body) <= limit:
                raise IncompleteRead(b"")
    return replace(
        asked,
        exit_code=0,
        stdout=bytes(body[:limit]),
        flooded="the response" if len(body) > limit else None,
        status=response.status,
        headers={name.lower(): value for name, value in response.getheaders()},
    )
