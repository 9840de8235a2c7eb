import os
import ssl
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import trustme

from harness.release.sources import http
from specimen.release_server import ReleaseServer


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """A cold cache, an empty working folder, no token, and retries without a pause."""
    monkeypatch.setenv("NATIVE_SMOKE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("GH_TOKEN", raising=False)
    monkeypatch.delenv("GITHUB_TOKEN", raising=False)
    monkeypatch.setattr(http, "RETRY_PAUSES", (0, 0, 0))
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    return tmp_path / "cache"


@pytest.fixture
def server(monkeypatch):
    with ReleaseServer("acme/tool") as server:
        monkeypatch.setenv("GITHUB_API_URL", server.api_url)
        yield server


class _Files(SimpleHTTPRequestHandler):
    def guess_type(self, path):
        return self.server.page_type if path.endswith("index.html") else super().guess_type(path)

    def send_head(self):
        self.server.logins.append(self.headers["Authorization"])
        if self.server.login not in (None, self.headers["Authorization"]):
            return self.send_error(401)
        if self.server.is_down:
            return self.send_error(403)
        if self.path.startswith("http://"):
            self.path = urlsplit(self.path).path
        elif self.server.is_proxy_only:
            self.server.refused.append(self.path)
            return self.send_error(403)
        del self.headers["If-Modified-Since"]
        return super().send_head()

    def log_message(self, *arguments):
        pass


@contextmanager
def _serving(folder, tls=None):
    folder.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=folder)) as site:
        if tls:
            site.socket = tls.wrap_socket(site.socket, server_side=True)
        site.folder, site.url = folder, f"{'https' if tls else 'http'}://127.0.0.1:{site.server_port}"
        site.page_type, site.is_down, site.is_proxy_only, site.refused = "text/html", False, False, []
        site.login, site.logins = None, []  # the Authorization header that it demands, and those it got
        threading.Thread(target=site.serve_forever, args=(0.005,), daemon=True).start()
        yield site
        site.shutdown()


@pytest.fixture
def site(tmp_path):
    """A plain web server for the files in `site.folder`."""
    with _serving(tmp_path / "site") as site:
        yield site


@pytest.fixture
def other_site(tmp_path):
    with _serving(tmp_path / "other-site") as site:
        yield site


@pytest.fixture
def tls_site(tmp_path):
    """Its certificate is from `tls_site.authority`, which nothing trusts."""
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    with _serving(tmp_path / "tls-site", tls) as site:
        site.authority, site.tls = authority, tls
        yield site


@pytest.fixture
def registries(site, monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.lower().startswith(("pip_", "npm_config_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"{site.url}/simple")
    monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
    monkeypatch.setenv("npm_config_registry", site.url)
    monkeypatch.setenv("npm_config_userconfig", str(tmp_path / "npmrc"))
    monkeypatch.setenv("npm_config_cache", str(tmp_path / "npm"))
    monkeypatch.setenv("npm_config_fetch_retries", "0")
    return site
