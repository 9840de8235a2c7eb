"""An `http` step: one request on a connection to the case's own port. It knows no proxy and no redirect."""

import socket
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, IncompleteRead
from string import punctuation
from urllib.parse import quote

from msgspec.structs import replace

from harness.judge.outcome import Observation
from harness.result import Check
from harness.run.launch import Invocation, Launch
from harness.run.runner import CHUNK, WAIT_SLICE, Workspace, in_thread
from harness.run.server import Background, gave_up
from harness.suite.case import Step
from harness.text import clip


def request(workspace: Workspace, background: Background, step: Step, invocation: Invocation) -> Observation:
    """The invocation's command is the method and the path."""
    launch = workspace.launch(invocation)
    started = time.monotonic()
    deadline = started + launch.timeout
    asked = workspace.placed(Observation(command=launch.command, exit_code=None))
    title = " ".join(launch.command)
    connection: socket.socket | None = None

    def connect() -> bool:  # a server may say that it is ready just before it is
        nonlocal connection
        connection = workspace.connect()
        return connection is not None

    background.wait_until(connect, deadline)
    if connection is None and background.has_lost_one:
        return replace(asked, start_error="the server had ended")
    if connection is None:
        return gave_up(asked, f"for {title}, nothing listened on port {asked.port} within", launch.timeout)
    answer: Future[Observation] = Future()
    with connection:
        connection.settimeout(None)
        in_thread(_exchange, connection, launch, step, asked, answer)
        try:
            while not answer.done() and time.monotonic() < deadline:
                workspace.runner.refuse_if_aborted()
                wait([answer], WAIT_SLICE)
            if not answer.done():
                return gave_up(
                    asked, f"the answer to {title} did not come, or not end, within", launch.timeout
                )
        finally:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)  # which wakes the thread
    return replace(answer.result(), seconds=time.monotonic() - started)


def _exchange(
    connection: socket.socket, launch: Launch, step: Step, asked: Observation, answer: Future[Observation]
) -> None:
    try:
        answer.set_result(_response(connection, launch, step, asked))
    except (HTTPException, OSError, ValueError) as error:
        if isinstance(error, IncompleteRead):
            problem = "is cut off"
        elif isinstance(error, OSError):
            problem = "did not come: the server closed the connection"
        else:
            problem = f"is not HTTP: {clip(repr(str(error)))}"
        failure = Check("crash", "fail", f"the answer to {' '.join(launch.command)} {problem}")
        answer.set_result(replace(asked, failure=failure))
    except Exception as error:
        answer.set_exception(error)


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
    try:
        with suppress(ConnectionError):  # a server may answer before it has read the body
            client.request(method, quote(path, safe=punctuation), launch.stdin or None, headers)
        with client.getresponse() as response:
            body = bytearray()
            while len(body) <= limit and (chunk := response.read(CHUNK)):
                body += chunk
            if response.length and len(body) <= limit:
                raise IncompleteRead(b"")
    finally:
        client.close()
    return replace(
        asked,
        exit_code=0,
        stdout=bytes(body[:limit]),
        flooded="the response" if len(body) > limit else None,
        status=response.status,
        headers={name.lower(): value for name, value in response.getheaders()},
    )
