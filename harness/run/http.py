"""An `http` step: one request on a connection to the case's own port. It knows no proxy and no redirect."""

import socket
import time
from concurrent.futures import wait
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, IncompleteRead
from string import punctuation
from urllib.parse import quote

from msgspec.structs import replace

from harness.judge.outcome import Observation
from harness.result import Check
from harness.run.launch import Invocation, Launch
from harness.run.runner import CHUNK, WAIT_SLICE, Workspace
from harness.run.server import Background, gave_up, in_future
from harness.suite.case import Step
from harness.text import clip


def request(workspace: Workspace, background: Background, step: Step, invocation: Invocation) -> Observation:
    """The invocation's command is the method and the path."""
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
