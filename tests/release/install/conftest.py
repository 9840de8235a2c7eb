import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.run.conftest import docker_host, engine  # noqa: F401


class EmptyRegistry(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(self.server.status)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def registry(monkeypatch, tmp_path):
    """All that pip and npm can reach. It has no package, and is down once its `status` is 403."""
    for name in [name for name in os.environ if name.lower().startswith(("pip_", "npm_config_"))]:
        monkeypatch.delenv(name)
    with ThreadingHTTPServer(("127.0.0.1", 0), EmptyRegistry) as server:
        server.status = 404
        address = f"http://127.0.0.1:{server.server_port}/"
        settings = {
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": address,
            "npm_config_userconfig": os.devnull,
            "npm_config_registry": address,
            "npm_config_cache": str(tmp_path / "npm-cache"),
            "no_proxy": "127.0.0.1",
        }
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()
