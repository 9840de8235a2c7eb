"""`status` and `protocol`: a server gave the kind of answer that was due, and no hollow one."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from types import GenericAlias
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from harness.judge.json_diff import leaves
from harness.judge.outcome import Observation, Reply, StepRun
from harness.judge.report import and_more
from harness.judge.report_checks import hollow_hint
from harness.query import path_text, query
from harness.result import Check
from harness.suite.servers import protocols
from harness.text import brief, clip, count, decoded, first_lines

PULL, PUBLISH = "textDocument/diagnostic", "textDocument/publishDiagnostics"

Text = Annotated[str, Meta(min_length=1)]


class _Content(Struct):
    type: Text
    text: str | None = None

    def __post_init__(self) -> None:
        if self.type == "text" and self.text is None:
            raise ValueError("Object missing required field `text`")


# What the specifications require of the replies that a release lives by. As there, ? marks an optional field.
_POSITION = {"line": int, "character": int}
_RANGE = {"start": _POSITION, "end": _POSITION}
_DIAGNOSTIC = {
    "range": _RANGE,
    "message": Text | dict[str, Any],
    "severity?": Annotated[int, Meta(ge=1, le=4)],
    "relatedInformation?": [{"location": {"uri": Text, "range": _RANGE}}],
}
_GREETING = {"capabilities": Annotated[dict[str, Any], Meta(min_length=1)]}  # or it offers nothing
_FAILURE = {"code": int, "message": str}
_SHAPES = {
    ("lsp", "initialize"): _GREETING,
    ("lsp", PULL): {"items": [_DIAGNOSTIC]},
    ("lsp", PUBLISH): {"uri": Text, "diagnostics": [_DIAGNOSTIC]},
    ("mcp", "initialize"): {**_GREETING, "protocolVersion": Text, "serverInfo": {"name": Text}},
    ("mcp", "server/discover"): _GREETING,
    ("mcp", "tools/list"): {"tools": [{"name": Text, "inputSchema": {"type": Text}}]},
    ("mcp", "tools/call"): {"content": [_Content]},
}


@cache
def _type_of_reply(protocol: str, method: str, is_failure: bool) -> Any:
    return _type_of(_FAILURE if is_failure else _SHAPES.get((protocol, method), Any))


def _type_of(shape: Any) -> Any:
    if isinstance(shape, list):
        return GenericAlias(list, _type_of(shape[0]))
    if not isinstance(shape, dict):
        return shape
    required = [(key, _type_of(shape[key])) for key in shape if not key.endswith("?")]
    optional = [(key[:-1], _type_of(shape[key]) | None, None) for key in shape if key.endswith("?")]
    return msgspec.defstruct("Object", [*required, *optional])


def check_status(run: StepRun) -> Check | None:
    table, seen = run.step.table, run.seen
    if not table.http:
        return None
    if seen.status == table.status:
        return Check("status", "pass", str(seen.status))
    message = f"{table.http} got the status {seen.status}, not {table.status}"
    hint = f"If {seen.status} is right, set status = {seen.status} in case.toml."
    if target := seen.headers.get("location"):
        hint = f"It leads to {clip(target)}, and no redirect is followed. {hint}"
    return Check("status", "fail", message + first_lines(decoded(seen.stdout)), hint)


def check_replies(run: StepRun) -> Check | None:
    table = run.step.table
    if not table.protocol:
        return None
    for reply in run.seen.replies:
        is_error_due = reply.request is not None and table.request[reply.request].error
        if reply.is_error != is_error_due:
            problem = f"{_title(reply)} is {'an' if reply.is_error else 'no'} error"
            can_be_due = reply.is_error and reply.request is not None
            hint = "If that is right, set error = true in that [[request]]." if can_be_due else ""
            return Check("protocol", "fail", f"{problem}\n  {brief(reply.value, 400)}", hint)
        is_failure = reply.is_error and not query("$.isError").first(reply.value)
        try:
            msgspec.convert(reply.value, _type_of_reply(table.protocol, reply.method, is_failure))
        except msgspec.ValidationError as error:
            message = f"{_title(reply)} is not as {table.protocol.upper()} has it: {error}"
            return Check("protocol", "fail", f"{message}\n  {brief(reply.value, 300)}")
    lists = [reply.value for reply in run.seen.replies if reply.method == "tools/list" and not reply.is_error]
    if lists and not query("$[*].tools[*]").values(lists):
        return Check("protocol", "warn", "its list of tools is empty")
    return Check("protocol", "pass", count(len(run.seen.replies), "reply", "replies"))


def _title(reply: Reply) -> str:
    number = "" if reply.request is None else f" (request {reply.request + 1})"
    about = f" for {reply.path}" if reply.path else ""
    if reply.method == PUBLISH:
        return f"its {reply.method}{about}"
    return f"the reply to {reply.method}{about}{number}"


def check_hollow_replies(run: StepRun) -> Check | None:
    """For what the report does not show: the handshake, unasked diagnostics, and JSON in a tool's text."""
    protocol, spec = run.step.table.protocol, run.step.report
    if not protocol:
        return None
    queries = spec.allow_empty if spec else [query(text) for text in protocols()[protocol].allow_empty]
    for reply in run.seen.replies:
        document = [None] * (reply.request or 0) + [reply.value]  # each at its place in the report
        allowed = {at for allow in queries for at, _ in allow.nodes(document)}
        if places := [at for at in _empty_objects(document, reply.method) if at not in allowed]:
            message = f"{_title(reply)} holds empty objects\n  {path_text(places[0])}{and_more(len(places))}"
            return Check("populated", "fail", message, hollow_hint(run.graalvm or None, places[0]))
    return None


def _empty_objects(document: list[Any], method: str) -> Iterator[tuple[str | int, ...]]:
    """Those in a list. JSON in a tool's text is a report, so there any counts."""
    for at, value in leaves(document):
        if value == {} and len(at) > 1 and isinstance(at[-1], int):
            yield at
        elif method == "tools/call" and at[1::2] == ("content", "text") and isinstance(value, str):
            with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
                if any(inner == {} for _, inner in leaves([msgspec.json.decode(value)])):
                    yield at


def offers_of(seen: Observation) -> set[str]:
    """What the handshake showed: capabilities, tools, and the files in which it found something."""
    offers = set()
    for reply in seen.replies:
        for at, value in query("$.capabilities.*").nodes(reply.value) if reply.request is None else ():
            if value not in (None, False) and (value or at[-1] != "experimental"):
                offers.add(f"the capability {at[-1]}")
        if reply.request is None and reply.method == "tools/list":
            offers.update(f"the tool {name}" for name in query("$.tools[*].name").values(reply.value))
        if reply.path and reply.method == PULL and query("$.items[*]").values(reply.value):
            offers.add(f"the diagnostics for {reply.path}")
    return offers
