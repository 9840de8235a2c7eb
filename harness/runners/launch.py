"""One command to start, and the rules for watching it that every runner shares."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from harness.errors import NoVerdict
from harness.runners.base import Invocation, Observation
from harness.runners.layout import Layout

SLOW_READER_DELAY = 0.2  # seconds before the first read
LINGER = 0.5  # seconds for which a child may still write after the program has ended
EMULATION_STRETCH = 10  # for timeouts
CHUNK = 64 * 1024


class Launch(NamedTuple):
    command: tuple[str, ...]
    layout: Layout
    env: dict[str, str]
    timeout: float
    max_output: int
    stdin: bytes = b""
    slow_reader: bool = False

    @classmethod
    def of(
        cls, invocation: Invocation, layout: Layout, system: Mapping[str, str], emulated: bool
    ) -> "Launch":
        layout = layout.with_report(invocation.report_name)
        return cls(
            layout.command(invocation.command),
            layout,
            layout.variables(system, invocation),
            invocation.timeout * (EMULATION_STRETCH if emulated else 1),
            invocation.max_output,
            layout.stdin(invocation),
            invocation.slow_reader,
        )

    @property
    def is_binary(self) -> bool:
        return self.command[0] == self.layout.binary

    @property
    def read_delay(self) -> float:
        return SLOW_READER_DELAY if self.slow_reader else 0

    def not_started(self, reason: str) -> Observation:
        return Observation(command=self.command, exit_code=None, start_error=reason)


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


def missing_program(program: str) -> NoVerdict:
    return NoVerdict(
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
        scratch=layout.scratch,
        repo=layout.repo,
        windows=layout.windows,
    )
