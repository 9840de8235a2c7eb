"""A server on loopback that notes each line that it is sent. A confined run cannot write to a log file."""

import socketserver
import threading
from contextlib import contextmanager

# `tell HOST:PORT WORDS` in a shell script. It returns once the line is noted.
TELL = r"""tell() { bash -c 'exec 3<>/dev/tcp/${0%:*}/${0#*:} && echo "$1" >&3 && read -r _ <&3' "$@"; }"""


@contextmanager
def listening():
    """Yields its address, and the lines so far."""
    lines = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            lines.append(self.rfile.readline().decode().strip())
            self.wfile.write(b"noted\n")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}", lines
        finally:
            server.shutdown()
