"""What a project can add to its least suite."""

import ssl
import threading
from collections.abc import Callable
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme

from testkit.suites import ONE_PLACE


@dataclass(frozen=True)
class SetUp:
    label: str = ""
    promise: str = ""  # goes into the platform's table
    settings: str = ""  # ends smoke.toml
    cases: Callable = lambda: nullcontext({})  # a context that gives files, while what they need is up
    image: str | None = None  # a kind of testkit.images
    pins_baseline: bool = False


def promise(line):
    return SetUp(f"a promise, `{line}`", promise=line)


def case(label, files):
    return SetUp(f"a case {label}", cases=lambda: nullcontext(files))


def container(label, image, options="", files=None):
    settings = f'[environments.users]\nimage = "native-smoke-test/{image}:local"\n{options}'
    return SetUp(f"a container {label}", "", settings, lambda: nullcontext(files or {}), image)


def processor(level):
    return SetUp(f'an environment, `cpu = "{level}"`', settings=f'[environments.users]\ncpu = "{level}"')


def baseline(measure):
    settings = f'[history]\nfail_on = ["{measure}"]'
    return SetUp(f"a baseline, and `{measure}` in `fail_on`", settings=settings, pins_baseline=True)


def second_case(*arguments, files=None, settings=""):
    """The least suite's case again, with more arguments, files or settings."""
    words = ["match", "{repo}", "--today", "2026-09-24", *arguments]
    return {
        "two/case.toml": f"args = {words}\n{settings}\n{ONE_PLACE['one/case.toml']}",
        "two/repo/app.py": ONE_PLACE["one/repo/app.py"],
        **{f"two/repo/{name}": data for name, data in (files or {}).items()},
    }


@contextmanager
def https_case():
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Rules) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield second_case(
                "--rules",
                f"https://127.0.0.1:{server.server_port}/",
                files={"ca.pem": authority.cert_pem.bytes()},
                settings='env = { SSL_CERT_FILE = "ca.pem" }\nvariants = []',
            )
        finally:
            server.shutdown()


class _Rules(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"dall-e-2")

    def log_message(self, *_):
        pass
