"""A small server with faults to choose from: `serve PORT`, `lsp` or `mcp`. FAULT names the fault."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

FAULT = os.environ.get("FAULT", "")  # a build has its own in place of the ""
PANIC = "thread 'main' panicked at src/main.rs:7:5:\nindex out of bounds"
HELP = """Usage: tool <COMMAND>

Commands:
  check  Check the files
  lsp    Run the language server
  mcp    Start the MCP server
  about  Describe the MCP server

Options:
  --quiet  Say less
"""
RANGE = {"start": {"line": 0, "character": 0}, "end": {"line": 0, "character": 1}}


def log(text):
    print(text, file=sys.stderr, flush=True)


def respond(connection, body, status="200 OK", extra="", length=None):
    head = f"HTTP/1.1 {status}\r\nContent-Length: {length or len(body)}\r\n{extra}\r\n"
    connection.sendall(head.encode() + body.encode())


def answer(connection, port):
    stream = connection.makefile("rb")
    if not (line := stream.readline().decode()):
        return
    headers = dict(row.decode().lower().strip().split(": ", 1) for row in iter(stream.readline, b"\r\n"))
    body = stream.read(int(headers.get("content-length", 0))).decode()
    log(f"got {line.strip()}")
    as_json = "Content-Type: application/json\r\n"
    if FAULT == "dies":
        os.kill(os.getpid(), signal.SIGSEGV)
    elif FAULT == "stalls":
        time.sleep(600)
    elif FAULT in ("drips", "floods"):
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            connection.sendall(b"x" * (1 if FAULT == "drips" else 65536))
            time.sleep(0.01 * (FAULT == "drips"))
    elif FAULT == "junk":
        connection.sendall(b"hello\r\n")
    elif FAULT == "cut":
        respond(connection, "ok", length=99)
    elif FAULT == "empty":
        respond(connection, "", extra=as_json)
    elif FAULT == "error":
        respond(connection, "ok, but no", "500 Oops")
    elif FAULT == "redirects":
        respond(connection, "", "302 Found", f"Location: {os.environ['ELSEWHERE']}\r\n")
    elif FAULT != "hangs-up":
        items = {"hollow": [{}, {}], "changed": [{"ok": 2}]}.get(FAULT, [{"ok": 1}])
        echo = {
            "line": line.strip(),
            "body": body,
            "type": headers.get("content-type"),
            "key": headers.get("x-key"),
        }
        respond(
            connection,
            json.dumps({"items": items, "at": f"127.0.0.1:{port}", "tags": {}, **echo}),
            extra=as_json,
        )
    if FAULT == "panics":
        log(PANIC)


def serve(port):
    log("starting")
    if FAULT == "leaves":
        return
    if FAULT == "never-ready":
        time.sleep(600)
    while FAULT == "floods-its-log":
        log("x" * 65536)
    if FAULT == "aborts-at-the-end":
        signal.signal(signal.SIGTERM, lambda *_: os.abort())
    if FAULT == "complains-at-the-end":
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
    with socket.create_server(("127.0.0.1", port)) as listener:
        log(f"listening on {port}")
        while True:
            with listener.accept()[0] as connection, suppress(ConnectionError):
                answer(connection, port)


def read(kind):
    line = sys.stdin.buffer.readline()
    if line and kind == "lsp":
        sys.stdin.buffer.readline()
        line = sys.stdin.buffer.read(int(line.split(b":")[1]))
    return json.loads(line) if line else None


def write(kind, **message):
    text = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False)
    size = len(text if FAULT == "counts-characters" else text.encode())
    sys.stdout.buffer.write(
        (f"{text}\n" if kind == "mcp" else f"Content-Length: {size}\r\n\r\n{text}").encode()
    )
    sys.stdout.flush()


def diagnostics():
    if FAULT.endswith("hollow"):
        return [{}]
    return [{"range": None if FAULT == "nulls" else RANGE, "message": "é is odd", "severity": 2}]


def result_of(kind, method, params, opened):
    tools = [{"name": name, "inputSchema": {"type": "object", "properties": {}}} for name in ("scan", "fix")]
    if method in ("initialize", "server/discover"):
        offers = {"tools": {}} if kind == "mcp" else {"textDocumentSync": 1, "hoverProvider": FAULT != "lost"}
        offers |= {"diagnosticProvider": {}} if kind == "lsp" and "pushes" not in FAULT else {}
        offers = {} if FAULT == "offers-nothing" else offers
        return {"protocolVersion": "2025-11-25", "serverInfo": {"name": "tool"}, "capabilities": offers}
    if method == "tools/list":
        tools = [] if FAULT == "no-tools" else tools
        if "cursor" in params:
            return {"tools": {"hollow": [{}], "nulls": [{"name": None}], "lost": []}.get(FAULT, tools[1:])}
        return {"tools": tools[:1], "nextCursor": "2"}
    if method == "tools/call":
        texts = {"hollow-text": '{"finding": {}}', "panic-text": PANIC, "no-text": None}
        text = texts.get(FAULT, json.dumps(params["arguments"]))
        return {"content": [{"type": "text", "text": text}], "isError": FAULT == "tool-error"}
    if method == "textDocument/diagnostic":
        return None if FAULT == "declines-all" else {"kind": "full", "items": diagnostics()}
    return {"ping": {}, "shutdown": None, "opened": opened}[method]


def talk(kind):
    log("starting")
    if FAULT == "banner":
        print("Server: ready", flush=True)
    opened, is_busy = [], FAULT == "busy"
    while message := read(kind):
        method, params = message["method"], message.get("params", {})
        if FAULT == "dies":
            sys.exit(0)
        while FAULT == "floods":
            write(kind, method="$/noise", params={"text": "x" * 65536})
        if method == "textDocument/didOpen":
            opened.append(params["textDocument"])
            if "pushes" in FAULT:
                for found in ([], diagnostics()):
                    published = {"uri": params["textDocument"]["uri"], "diagnostics": found}
                    write(kind, method="textDocument/publishDiagnostics", params=published)
        if "id" not in message or FAULT == "mute":
            continue
        if FAULT == "asks" and method != "initialize":
            for own in ("workspace/configuration", "roots/list", "no/such"):
                write(kind, id=message["id"], method=own, params={"items": [{}, {}]})
                log(f"{own}: {json.dumps(read(kind))}")
        if FAULT == "logs-a-panic":
            write(kind, method="window/logMessage", params={"type": 1, "message": PANIC})
        is_refused = FAULT == "stateless" and "io.modelcontextprotocol/protocolVersion" not in params.get(
            "_meta", {}
        )
        if method == "no/such" or is_refused or (FAULT == "error" and method != "initialize"):
            write(kind, id=message["id"], error={"code": -32603, "message": "no"})
        elif FAULT.startswith("-") and params.get("textDocument", {}).get("uri", "").endswith(".md"):
            write(kind, id=message["id"], error={"code": int(FAULT), "message": "not this file"})
        elif is_busy and method != "initialize":
            is_busy = False
            write(kind, id=message["id"], error={"code": -32801, "message": "later"})
        else:
            write(
                kind, id=message["id"] + (FAULT == "wrong-id"), result=result_of(kind, method, params, opened)
            )
    if FAULT == "farewell":
        print("bye", end="")
    if FAULT == "lingers":
        time.sleep(600)
    sys.exit(4 if FAULT == "exits-badly" else 0)


if __name__ == "__main__":
    command, *rest = sys.argv[1:] or ["--help"]
    if pids := os.environ.get("PIDS"):
        child = subprocess.Popen(["sleep", "600"], start_new_session=True, stdout=subprocess.DEVNULL)
        with open(f"{pids}.new", "w") as file:  # noqa: PTH123 - pathlib is slow to import
            file.write(f"{os.getpid()} {child.pid}")
        os.rename(f"{pids}.new", pids)  # noqa: PTH104
    if "--help" in (command, *rest):
        print(HELP)
    elif command == "serve":
        serve(int(rest[0]))
    elif command in ("lsp", "mcp"):
        talk(command)
    elif command == "get":
        with socket.create_connection(("127.0.0.1", int(rest[0]))) as client:
            client.sendall(b"GET /client HTTP/1.1\r\n\r\n")
            print(client.makefile().read())
    elif command in ("check", "about"):
        print("all is well")
    else:
        sys.exit(f"error: unknown command {command}")
