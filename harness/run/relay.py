"""Reaches a port inside a container that has no network, through relay.c and the engine's own connection."""

import base64
import socket
import tomllib
from contextlib import ExitStack, closing, suppress
from functools import cache
from pathlib import Path
from typing import Any

from docker import APIClient
from docker.errors import APIError
from docker.utils.socket import frames_iter

from harness.errors import NoVerdict
from harness.run.runner import CHUNK, Unsupported, in_thread
from harness.text import clip, decoded


@cache
def program_for(architecture: str) -> bytes:
    programs = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    if architecture not in programs:
        raise Unsupported(f"a server in a container cannot be reached on {architecture}", "Use --env host.")
    return base64.b64decode(programs[architecture])


def connect(api: APIClient, container: str, program: str, port: int) -> socket.socket | None:
    """None if nothing accepts there, or the container has ended."""
    with ExitStack() as cleanup:
        try:
            stream: Any = api.exec_start(api.exec_create(container, [program], stdin=True)["Id"], socket=True)
        except APIError as error:
            _require_ended(api, container, str(error.explanation))
            return None
        cleanup.enter_context(closing(getattr(stream, "_response", stream)))
        engine = getattr(stream, "_sock", stream)
        engine.sendall(port.to_bytes(2))
        chunks = (chunk for _, chunk in frames_iter(stream, tty=False))  # type: ignore[no-untyped-call]
        greeting = next(chunks, b"")
        if not greeting.startswith(b"+"):
            if greeting:  # the engine's own words
                _require_ended(api, container, decoded(greeting))
            return None
        ours, theirs = socket.socketpair()
        hang_up = cleanup.pop_all()

    def receive() -> None:
        with suppress(OSError, ValueError):
            theirs.sendall(greeting[1:])
            for chunk in chunks:
                theirs.sendall(chunk)
        with suppress(OSError):
            theirs.shutdown(socket.SHUT_WR)

    def send() -> None:
        with theirs, hang_up:
            with suppress(OSError):
                while chunk := theirs.recv(CHUNK):
                    engine.sendall(chunk)
            with suppress(OSError, NotImplementedError):
                engine.shutdown(socket.SHUT_RDWR)  # which ends the relay, and wakes the other thread
            receiver.join(1)

    receiver = in_thread(receive)
    in_thread(send)
    return ours


def _require_ended(api: APIClient, container: str, problem: str) -> None:
    """The relay's failure is the machine's, unless the server ended under it."""
    with suppress(OSError):  # which a timeout is too
        api.wait(container, timeout=2)
        return
    raise NoVerdict(f"the relay into the container does not run: {clip(problem, 300)}")
