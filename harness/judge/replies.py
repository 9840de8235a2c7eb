"""`status` and `protocol`: a server gave the kind of answer that was due, and no hollow one."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from harness.judge.diagnose import explain_hollow
from harness.judge.json_diff import leaves
from harness.judge.outcome import Observation, Reply, StepRun
from harness.judge.report import and_more
from harness.query import path_text, query
from harness.result import Check
from harness.suite.servers import protocols
from harness.text import brief, clip, count, decoded, first_lines

PULL, PUBLISH = "textDocument/diagnostic", "textDocument/publishDiagnostics"

# What the specifications require of the replies that a release lives by.
Text = Annotated[str, Meta(min_length=1)]


class _Position(Struct):
    line: int
    character: int


class _Range(Struct):
    start: _Position
    end: _Position


class _Location(Struct):
    uri: Text
    range: _Range


class _Related(Struct):
    location: _Location


class _Diagnostic(Struct, rename="camel"):
    range: _Range
    message: Text | dict[str, Any]
    severity: Annotated[int, Meta(ge=1, le=4)] | None = None
    related_information: list[_Related] | None = None


class _Pulled(Struct):
    items: list[_Diagnostic]


class _Published(Struct):
    uri: Text
    diagnostics: list[_Diagnostic]


class _Greeting(Struct):
    capabilities: Annotated[dict[str, Any], Meta(min_length=1)]  # or it offers nothing


class _Named(Struct):
    name: Text


class _Typed(Struct):
    type: Text


class _McpGreeting(_Greeting, rename="camel"):
    protocol_version: Text
    server_info: _Named


class _Tool(_Named, rename="camel"):
    input_schema: _Typed


class _Tools(Struct):
    tools: list[_Tool]


class _Content(_Typed):
    text: str | None = None

    def __post_init__(self) -> None:
        if self.type == "text" and self.text is None:
            raise ValueError("Object missing required field `text`")


class _ToolResult(Struct):
    content: list[_Content]


class _Failure(Struct):
    code: int
    message: str


_SHAPES: dict[str | None, dict[str, Any]] = {
    "lsp": {"initialize": _Greeting, PULL: _Pulled, PUBLISH: _Published},
    "mcp": {
        "initialize": _McpGreeting,
        "server/discover": _Greeting,
        "tools/list": _Tools,
        "tools/call": _ToolResult,
    },
}


def check_status(run: StepRun) -> Check | None:
    table, seen = run.step.table, run.seen
    if not table.http:
        return None
    if seen.status == table.status:
        return Check("status", "pass", str(seen.status))
    message = (
        f"{table.http} got the status {seen.status}, not {table.status}{first_lines(decoded(seen.stdout))}"
    )
    hint = f"If {seen.status} is right, set status = {seen.status} in case.toml."
    if target := seen.headers.get("location"):
        hint = f"It leads to {clip(target)}, and no redirect is followed. {hint}"
    return Check("status", "fail", message, hint)


def check_replies(run: StepRun) -> Check | None:
    table = run.step.table
    if not table.protocol:
        return None
    for reply in run.seen.replies:
        is_error_due = reply.request is not None and table.request[reply.request].error
        if reply.is_error and not is_error_due:
            hint = "" if reply.request is None else "If that is right, set error = true in that [[request]]."
            return Check(
                "protocol", "fail", f"{_title(reply)} is an error\n  {brief(reply.value, 400)}", hint
            )
        if is_error_due and not reply.is_error:
            return Check("protocol", "fail", f"{_title(reply)} is no error\n  {brief(reply.value, 400)}")
        shape = _SHAPES[table.protocol].get(reply.method, Any)
        if reply.is_error and not query("$.isError").first(reply.value):
            shape = _Failure
        try:
            msgspec.convert(reply.value, shape)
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
    return (
        f"its {reply.method}{about}"
        if reply.method == PUBLISH
        else f"the reply to {reply.method}{about}{number}"
    )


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
            example = f"{path_text(places[0])}{and_more(len(places))}"
            message = f"{_title(reply)} holds empty objects\n  {example}"
            setting = f"allow_empty = [{brief(path_text(places[0], any_index=True), 300)}]"
            cause = explain_hollow(run.graalvm or None)
            hint = f"{cause}\nIf {{}} is right there, set {setting} under [report]."
            return Check("populated", "fail", message, hint)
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
