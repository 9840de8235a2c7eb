"""Against a stand-in for an engine with containerd's image store, where one name has every architecture."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from harness.errors import NoVerdict
from specimen.build import TARGETS, build
from tests.run.running import runner_for


class Engine(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        platform = parse_qs(url.query).get("platform", [""])[0]
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = 200, {}
        if url.path.endswith("/version"):
            answer = {"ApiVersion": self.server.api_version, "Arch": "amd64"}
        elif url.path.endswith("/info"):
            answer = {"OSType": "linux", "DriverStatus": [["driver-type", "io.containerd.snapshotter.v1"]]}
        elif url.path.endswith("/images/debian:12/json"):
            is_understood = platform and self.server.api_version >= "1.49"
            architecture = json.loads(platform)["architecture"] if is_understood else "amd64"
            answer = {"Id": "sha256:index", "Architecture": architecture}
        elif url.path.endswith("/containers/create"):
            status, answer = 500, {"message": f"asked to create {platform or 'linux/amd64'}"}
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_DELETE = do_GET

    def log_message(self, *arguments):
        pass


@pytest.mark.parametrize("api_version", ["1.45", "1.49"])
def test_the_container_is_of_the_binarys_architecture(api_version, monkeypatch):
    for name in ("DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"):
        monkeypatch.delenv(name, raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Engine) as server:
        server.api_version = api_version
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            with pytest.raises(NoVerdict, match="asked to create linux/arm64"):
                runner_for(build(target=TARGETS["linux-arm64"]), "linux-arm64", image="debian:12")
        finally:
            server.shutdown()
