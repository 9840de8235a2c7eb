"""Spoils the answers of a real server: spoiler.py KIND FAULT PORT COMMAND..."""

import http.client
import http.server
import json
import socket
import subprocess
import sys
import time
from contextlib import suppress

KIND, FAULT, PORT, *COMMAND = sys.argv[1:]


def hollowed(value):
    if isinstance(value, list):
        return [{} if isinstance(item, dict) else item for item in value]
    return {key: hollowed(child) for key, child in value.items()} if isinstance(value, dict) else value


def messages(stream):
    while line := stream.readline():
        if KIND == "mcp":
            yield json.loads(line)
        elif line.lower().startswith(b"content-length"):
            while stream.readline().strip():
                pass
            yield json.loads(stream.read(int(line.split(b":")[1])))


def on_stdio():
    with subprocess.Popen(COMMAND, stdout=subprocess.PIPE) as server:
        for message in messages(server.stdout):
            is_after_greeting = "capabilities" not in (message.get("result") or {})
            if FAULT == "error" and "result" in message and is_after_greeting:
                message = {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32603, "message": "no"}}
            body = json.dumps(
                hollowed(message) if FAULT == "hollow" and is_after_greeting else message
            ).encode()
            framed = body + b"\n" if KIND == "mcp" else b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
            if FAULT != "mute":
                sys.stdout.buffer.write(framed)
                sys.stdout.flush()
    return server.returncode


class Forwarder(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if FAULT == "mute":
            time.sleep(3600)
        while True:
            with suppress(ConnectionRefusedError):
                real = http.client.HTTPConnection("127.0.0.1", self.server.real_port)
                real.request("GET", self.path)
                break
            time.sleep(0.05)
        body = real.getresponse().read()
        self.send_response(500 if FAULT == "error" else 200)
        self.end_headers()
        self.wfile.write(json.dumps(hollowed(json.loads(body))).encode() if FAULT == "hollow" else body)


def on_a_port():
    front = http.server.HTTPServer(("127.0.0.1", int(PORT)), Forwarder)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        front.real_port = spare.getsockname()[1]
    with subprocess.Popen([word.replace(PORT, str(front.real_port)) for word in COMMAND]):
        front.serve_forever()


if __name__ == "__main__":
    if "--version" in COMMAND:
        sys.exit(subprocess.call(COMMAND))
    if FAULT == "banner":
        print("Server started", flush=True)
    sys.exit(on_a_port() if KIND == "http" else on_stdio())
