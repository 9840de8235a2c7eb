"""A `protocol` step: the harness as the client of a language server or an MCP server, on stdin and stdout."""

import json
import posixpath
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

import msgspec
from msgspec.structs import replace

from harness import __version__
from harness.judge.json_diff import map_text
from harness.judge.outcome import Observation, Reply
from harness.judge.parsing import Malformed, parse_report
from harness.judge.replies import PUBLISH, PULL
from harness.judge.side_effects import is_versioning
from harness.result import Check
from harness.run.launch import Invocation
from harness.run.runner import Workspace
from harness.run.server import Server, ended_early, gave_up
from harness.suite.case import Step
from harness.suite.servers import protocols
from harness.text import as_text, brief, clip, decoded
from harness.tree import Tree

_CLIENT = {"name": "native-smoke", "version": __version__}
_METHOD_NOT_FOUND, _INTERNAL_ERROR = -32601, -32603
_TRY_AGAIN = (-32801, -32802)  # LSP's ContentModified and ServerCancelled
_LAST_WITH_HANDSHAKE, _STATELESS = "2025-11-25", "2026-07-28"  # revisions of MCP
_HEADER = re.compile(rb"(?i)content-(?:length: *(\d{1,12}) *|type:.*)\r\n|\r\n")
_LARGEST_OPENED = 1024**2  # bytes
_MOST_DIAGNOSED = 20  # files, whether or not the case asks about them
# In seconds. Nothing says whether a server will publish diagnostics, or whether it ends with its stdin.
_FIRST_PUBLISH, _NEXT_PUBLISH, _EXIT = 2, 0.3, 2
_STRAY_HINT = "Likely cause: a banner or a log shares stdout with the protocol.\nFix: send it to stderr."


class _Broken(Exception):
    """The server broke the protocol, so that the talk cannot go on."""

    def __init__(self, problem: str, hint: str = "") -> None:
        self.check = Check("protocol", "fail", problem, hint)


class _Unanswered(Exception):
    """The server ended, or the time ran out. Its text is what was awaited."""


def converse(workspace: Workspace, invocation: Invocation, step: Step, files: Tree) -> Observation:
    """Its stdout is the list of the results, or all that the server printed if the talk broke off."""
    with Server(workspace, invocation) as server:
        kind = _LanguageClient if step.table.protocol == "lsp" else _McpClient
        client = kind(server, workspace, invocation, step)
        try:
            results = client.talk(files)
            seen = client.hang_up()
            client.read_on()
            if client.unread:
                raise client.stray(client.unread)
            text = json.dumps(results, ensure_ascii=False, indent=2) + "\n"
            seen = replace(seen, stdout=text.encode(errors="backslashreplace"))
        except _Broken as broken:
            seen = replace(client.hang_up(), failure=broken.check)
        except _Unanswered as awaited:
            if server.has_ended:
                seen = ended_early(server.stop(), f"before {awaited}")
            else:
                seen = gave_up(server.stop(), f"{awaited} did not come within", server.timeout)
    return replace(seen, stderr=seen.stderr + client.log, replies=tuple(client.replies))


class _Client:
    """JSON-RPC, with one request under way at a time."""

    frame: bytes  # a message as it is sent

    def __init__(self, server: Server, workspace: Workspace, invocation: Invocation, step: Step) -> None:
        assert step.table.protocol
        self.server, self.step, self.protocol = server, step, protocols()[step.table.protocol]
        self.answers = dict(self.protocol.answers)  # to the server's own requests
        self.replies: list[Reply] = []
        self.log = bytearray()  # the errors that it logs through the protocol
        self._layout, self._report_name = workspace.layout, invocation.report_name
        self.root = "file:///" + quote(self._layout.with_slashes(self._layout.repo).lstrip("/"), safe="/:")
        self.deadline = time.monotonic() + server.timeout
        self.unread = bytearray()
        self._read = self._last_id = 0
        self._awaited: int | None = None
        self._answer: dict[str, Any] = {}

    def talk(self, files: Tree) -> list[Any]:
        greeting = self.shake_hands(files)
        if greeting.is_error:
            raise _Broken(f"it answers {greeting.method} with an error: {brief(greeting.value, 300)}")
        results = []
        for index, request in enumerate(self.step.table.request):
            params = map_text(msgspec.to_builtins(request.params), self._filled)
            reply = greeting if request.method == "initialize" else self.ask(request.method, params)
            self.replies.append(reply._replace(request=index))
            results.append(reply.value)
        self.finish()
        return results

    def shake_hands(self, files: Tree) -> Reply:
        raise NotImplementedError

    def finish(self) -> None:
        """What follows the case's requests."""

    def bodies(self) -> Iterator[bytes]:
        """Takes the whole messages out of what is unread."""
        raise NotImplementedError

    def hang_up(self) -> Observation:
        self.server.close_stdin()
        self.server.wait(_EXIT * self.server.stretch)
        return self.server.stop(self.step.table.exit_code)

    def _filled(self, text: str) -> str:
        if text.startswith("file://{repo}"):
            return self.root + quote(text.removeprefix("file://{repo}"), safe="/%")
        return self._layout.in_text(text, self._report_name)

    def send(self, **message: Any) -> None:
        if message.get("params", ()) is None:
            del message["params"]
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.server.send(self.frame % {b"length": len(body), b"body": body})

    def ask(self, method: str, params: Any = None) -> Reply:
        if re.fullmatch(self.protocol.notifications, method):
            self.send(method=method, params=params)
            return Reply(method, None)
        self._awaited = self._last_id = self._last_id + 1
        self.send(id=self._awaited, method=method, params=params)
        if not self.wait_until(lambda: self._awaited is None, self.deadline):
            raise _Unanswered(f"the answer to {method}")
        error = self._answer.get("error")
        if error is not None:
            return Reply(method, error, is_error=True)
        if "result" not in self._answer and method != "shutdown":
            raise _Broken(f"its answer to {method} has no result and no error: {brief(self._answer)}")
        return Reply(method, self._answer.get("result"))

    def keep(self, reply: Reply) -> Reply:
        self.replies.append(reply)
        return reply

    def wait_until(self, is_done: Callable[[], bool], deadline: float) -> bool:
        def read() -> bool:
            self.read_on()
            return is_done()

        return self.server.wait_until(read, deadline)

    def stray(self, data: bytes | bytearray, problem: str = "") -> _Broken:
        name, line = str(self.step.table.protocol).upper(), decoded(bytes(data[:1000])).strip("\r\n")
        message = f"stdout holds something that is not {name}: {clip(line.partition(chr(10))[0])!r}"
        return _Broken(f"{message}\n  It {problem}" if problem else message, "" if problem else _STRAY_HINT)

    def read_on(self) -> None:
        data = self.server.printed("stdout", self._read)
        self._read += len(data)
        self.unread += data
        for body in self.bodies() if data else ():
            try:
                message = parse_report(body, "json").document
            except Malformed as fault:
                raise self.stray(body, fault.problem if body.startswith(b"{") else "") from None
            if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
                raise self.stray(body)
            self._take(message)

    def _take(self, message: dict[str, Any]) -> None:
        method, params = message.get("method"), message.get("params")
        params = params if isinstance(params, dict) else {}
        if isinstance(method, str) and "id" in message:
            self.send(id=message["id"], **self._answer_to(method, params))
        elif isinstance(method, str):
            self.notice(method, params)
        elif self._awaited is not None and message.get("id") == self._awaited:
            self._awaited, self._answer = None, message
        else:
            raise _Broken(f"it sent an answer that fits no request: {brief(message, 300)}")

    def _answer_to(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        if method == "workspace/configuration" and isinstance(params.get("items"), list):
            return {"result": [None] * len(params["items"])}
        if method in self.answers or re.fullmatch(self.protocol.null_answers, method):
            return {"result": self.answers.get(method)}
        return {"error": {"code": _METHOD_NOT_FOUND, "message": "Method not found"}}

    def notice(self, method: str, params: dict[str, Any]) -> None:
        is_lsp_error = method in ("window/logMessage", "window/showMessage") and params.get("type") == 1
        is_mcp_error = params.get("level") in ("error", "critical", "alert", "emergency")
        if is_lsp_error or is_mcp_error:
            self.log += f"{params.get('message', params.get('data'))}\n".encode(errors="replace")


def _member(value: Any, name: str) -> Any:
    """A reply may have any shape. That is for the checks to say."""
    return value.get(name) if isinstance(value, dict) else None


class _McpClient(_Client):
    frame = b"%(body)b\n"
    _meta: dict[str, Any] = {}  # what each request to a stateless server carries
    _searched = 0

    def shake_hands(self, files: Tree) -> Reply:
        self.answers["roots/list"] = {"roots": [{"uri": self.root}]}
        hello = {"protocolVersion": _LAST_WITH_HANDSHAKE, "capabilities": {}, "clientInfo": _CLIENT}
        greeting = self.ask("initialize", hello)
        if greeting.is_error:  # as from one that speaks only the stateless revision
            hello = {"protocolVersion": _STATELESS, "clientCapabilities": {}, "clientInfo": _CLIENT}
            self._meta = {f"io.modelcontextprotocol/{name}": value for name, value in hello.items()}
            with suppress(_Unanswered):
                discovered = self.ask("server/discover")
                greeting = greeting if discovered.is_error else discovered
        else:
            self.send(method="notifications/initialized")
        if _member(_member(self.keep(greeting).value, "capabilities"), "tools") is not None:
            page = self.keep(self.ask("tools/list"))
            while cursor := _member(page.value, "nextCursor"):
                if time.monotonic() > self.deadline:
                    raise _Unanswered("the last page of tools/list")
                page = self.keep(self.ask("tools/list", {"cursor": cursor}))
        return greeting

    def ask(self, method: str, params: Any = None) -> Reply:
        if self._meta and not isinstance(params, list):
            params = {**(params or {}), "_meta": self._meta | (_member(params, "_meta") or {})}
        reply = super().ask(method, params)
        return reply._replace(is_error=reply.is_error or _member(reply.value, "isError") is True)

    def bodies(self) -> Iterator[bytes]:
        while (end := self.unread.find(b"\n", self._searched)) >= 0:
            body, self._searched = bytes(self.unread[:end]), 0
            del self.unread[: end + 1]
            yield body
        self._searched = len(self.unread)


class _LanguageClient(_Client):
    frame = b"Content-Length: %(length)d\r\n\r\n%(body)b"
    _length: int | None = None  # of the next body, once a header has given it
    _is_in_body = False

    def shake_hands(self, files: Tree) -> Reply:
        folders = self.answers["workspace/workspaceFolders"] = [{"uri": self.root, "name": "repo"}]
        self._opened: list[str] = []
        self._unpublished: set[str] = set()  # the opened files of which it has said nothing
        self._found: dict[str, Reply] = {}  # the first that has a diagnostic
        self._quiet_at = 0.0
        hello = {"processId": None, "clientInfo": _CLIENT, "capabilities": self.protocol.capabilities}
        greeting = self.ask("initialize", hello | {"rootUri": self.root, "workspaceFolders": folders})
        self._offers = _member(self.keep(greeting).value, "capabilities")
        if greeting.is_error:
            return greeting
        self.send(method="initialized", params={})
        for path, entry in sorted(files.items()):
            is_plain = entry.kind == "file" and len(entry.data) <= _LARGEST_OPENED and not is_versioning(path)
            if is_plain and (text := as_text(entry.data)) is not None:
                self._opened.append(path)
                self._unpublished.add(path)
                kind = posixpath.basename(path).rpartition(".")[2].lower()
                document = {"uri": self._uri(path), "languageId": self.protocol.languages.get(kind, kind)}
                opened = document | {"version": 1, "text": text.removeprefix("\ufeff")}
                self.send(method="textDocument/didOpen", params={"textDocument": opened})
        self._quiet_at = time.monotonic() + _FIRST_PUBLISH * self.server.stretch
        return greeting

    def _uri(self, path: str) -> str:
        return f"{self.root}/{quote(path, errors='surrogateescape')}"

    def _path(self, uri: Any) -> str:
        """Servers differ in what they escape, and in the case of a drive's letter."""
        path, root = unquote(str(uri)), unquote(self.root) + "/"
        return path[len(root) :] if path.lower().startswith(root.lower()) else path

    def ask(self, method: str, params: Any = None) -> Reply:
        if method == PUBLISH:
            path = self._path(_member(params, "uri"))
            if not self.wait_until(lambda: path in self._found, self.deadline):
                raise _Unanswered(f"a diagnostic for {path}")
            return self._found.pop(path)
        while True:
            reply = super().ask(method, params)
            is_busy = reply.is_error and _member(reply.value, "code") in _TRY_AGAIN
            if not is_busy or time.monotonic() >= self.deadline:
                return reply
            self.server.wait(0.1)

    def finish(self) -> None:
        """Diagnostics are checked even if the case asks for none."""
        if _member(self._offers, "diagnosticProvider") not in (None, False):
            paths = self._opened[:_MOST_DIAGNOSED]
            pulled = [self.ask(PULL, {"textDocument": {"uri": self._uri(path)}}) for path in paths]
            # It may decline a file in another language. It may not decline all, nor fail on one.
            has_answered = any(reply.value is not None and not reply.is_error for reply in pulled)
            for path, reply in zip(paths, pulled, strict=True):
                is_declined = reply.is_error and _member(reply.value, "code") != _INTERNAL_ERROR
                if not (has_answered and (is_declined or reply.value is None)):
                    self.keep(reply._replace(path=path))
        elif _member(self._offers, "textDocumentSync"):
            self.wait_until(lambda: time.monotonic() > self._quiet_at or not self._unpublished, self.deadline)
        try:
            self.keep(self.ask("shutdown"))
        except _Unanswered:
            if not self.server.has_ended:  # some leave at once, and are judged by how
                raise
        self.send(method="exit")

    def notice(self, method: str, params: dict[str, Any]) -> None:
        if method != PUBLISH:
            super().notice(method, params)
            return
        path = self._path(params.get("uri"))
        self._unpublished.discard(path)
        reply = self.keep(Reply(method, params, path=path))
        if params.get("diagnostics"):
            self._found.setdefault(path, reply)
            self._quiet_at = time.monotonic() + _NEXT_PUBLISH * self.server.stretch

    def bodies(self) -> Iterator[bytes]:
        while True:
            if self._is_in_body and self._length is not None:
                if len(self.unread) < self._length:
                    return
                body = bytes(self.unread[: self._length])
                del self.unread[: self._length]
                self._is_in_body, self._length = False, None
                yield body
            elif header := _HEADER.match(bytes(self.unread[:200])):
                self._length = int(header[1]) if header[1] else self._length
                self._is_in_body = header[0] == b"\r\n"
                if self._is_in_body and self._length is None:
                    raise self.stray(self.unread)
                del self.unread[: header.end()]
            elif b"\n" in self.unread[:200] or len(self.unread) >= 200:
                raise self.stray(self.unread)
            else:
                return
