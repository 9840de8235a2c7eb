"""A loopback server that behaves as GitHub's releases API, with a second port as its file storage."""

import hashlib
import itertools
import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qs, unquote, urlsplit

EMBEDDED_ASSETS = 30


@dataclass
class Upload:
    id: int
    name: str
    data: bytes
    digest: str | None
    state: str = "uploaded"
    url: str | None = None  # in place of the API's own


@dataclass
class Published:
    id: int
    tag: str
    draft: bool
    prerelease: bool
    uploads: dict[str, Upload] = field(default_factory=dict)


@dataclass
class Seen:
    """A request that the server received."""

    host: str  # "api" or "storage"
    method: str
    path: str
    headers: dict[str, str]  # names in lower case


@dataclass
class Answer:
    status: int = 200
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    cut_at: int | None = None  # hang up after this many bytes of the body
    stall: threading.Event | None = None  # and first wait for this


@dataclass
class _Fault:
    path: str
    times: int
    changes: dict[str, Any]


class ReleaseServer:
    """Put `api_url` into GITHUB_API_URL. `download_url` serves the same files as a URL source."""

    def __init__(
        self, repository: str, *, token: str | None = None, digests: bool = True, page_size: int = 100
    ) -> None:
        self.repository = repository
        self.token = token  # makes the repository private
        self.digests = digests
        self.page_size = page_size
        self.releases: list[Published] = []  # newest first
        self.requests: list[Seen] = []
        self._faults: list[_Fault] = []
        self._ids = itertools.count(1)
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._listeners = [_Listener(self, host) for host in ("api", "storage")]
        self.api_url, self.storage_url = (f"http://127.0.0.1:{each.server_port}" for each in self._listeners)
        self.download_url = self.storage_url + "/download/{tag}/{asset}"
        for listener in self._listeners:
            threading.Thread(target=listener.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        for listener in self._listeners:
            listener.shutdown()
            listener.server_close()

    def publish(
        self,
        tag: str,
        files: Mapping[str, bytes],
        *,
        draft: bool = False,
        prerelease: bool = False,
        checksums: str | None = "checksums.txt",
    ) -> Published:
        """Publishing a tag again replaces its release. Drafts pile up, as they do on GitHub."""
        release = Published(next(self._ids), tag, draft, prerelease)
        self.releases = [release, *(old for old in self.releases if old.tag != tag or draft)]
        for name, data in files.items():
            self.upload(tag, name, data)
        if checksums:
            lines = [f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in files.items()]
            self.upload(tag, checksums, "".join(lines).encode())
        return release

    def upload(self, tag: str, name: str, data: bytes) -> Upload:
        """Add or replace one asset, and leave the checksum file as it is."""
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}" if self.digests else None
        release = next(release for release in self.releases if release.tag == tag)
        release.uploads[name] = Upload(next(self._ids), name, data, digest)
        return release.uploads[name]

    def inject(self, path: str, *, times: int = 1, **changes: Any) -> None:
        """Change fields of the `Answer` to the next requests whose path holds `path`."""
        self._faults.append(_Fault(path, times, changes))

    def downloads(self, name: str) -> int:
        """How often the storage was asked for a file's bytes."""
        fetched = [seen.path for seen in self.requests if (seen.host, seen.method) == ("storage", "GET")]
        return sum(unquote(urlsplit(path).path).endswith(f"/{name}") for path in fetched)

    def answer(self, seen: Seen) -> Answer:
        with self._lock:
            self.requests.append(seen)
            answer = self._api(seen) if seen.host == "api" else self._storage(seen)
            if fault := next((f for f in self._faults if f.times and f.path in seen.path), None):
                fault.times -= 1
                return Answer(**vars(answer) | fault.changes)
            return answer

    def _api(self, seen: Seen) -> Answer:
        sent = seen.headers.get("authorization")
        if self.token and sent and sent != f"Bearer {self.token}":
            return _json({"message": "Bad credentials"}, 401)
        prefix, path = f"/repos/{self.repository}/releases", urlsplit(seen.path).path
        if not path.startswith(prefix) or (self.token and not sent):
            return _not_found()
        visible = [release for release in self.releases if sent or not release.draft]
        published = [release for release in visible if not release.draft]
        match [unquote(part) for part in path.removeprefix(prefix).split("/")[1:]]:
            case []:
                return self._page([self._describe(release) for release in visible], seen)
            case ["latest"]:
                found = [release for release in published if not release.prerelease]
            case ["tags", tag]:
                found = [release for release in published if release.tag == tag]
            case ["assets", number]:
                return self._asset(visible, number, seen)
            case [number, "assets"]:
                uploads = [u for each in visible if str(each.id) == number for u in each.uploads.values()]
                return self._page([self._describe_upload(upload) for upload in uploads], seen)
            case _:
                found = []
        return _json(self._describe(found[0])) if found else _not_found()

    def _asset(self, releases: list[Published], number: str, seen: Seen) -> Answer:
        for upload in (u for release in releases for u in release.uploads.values() if str(u.id) == number):
            if seen.headers.get("accept") != "application/octet-stream":
                return _json(self._describe_upload(upload))
            name = "".join(
                c if c.isascii() and c.isprintable() and c not in " ?#%/" else "_" for c in upload.name
            )
            return Answer(302, headers={"Location": f"{self.storage_url}/blobs/{number}/{name}?sig=signed"})
        return _not_found()

    def _storage(self, seen: Seen) -> Answer:
        area, key, name = [*map(unquote, urlsplit(seen.path).path.split("/")[1:]), "", ""][:3]
        if area == "blobs" and "authorization" in seen.headers:
            return Answer(400, b"Only one auth mechanism allowed")
        for release in self.releases:
            for upload in release.uploads.values():
                if (key == str(upload.id)) if area == "blobs" else (key, name) == (release.tag, upload.name):
                    return Answer(200, upload.data, {"ETag": f'"{upload.id}"'})
        return _not_found()

    def _page(self, items: list[dict[str, Any]], seen: Seen) -> Answer:
        address = urlsplit(seen.path)
        query = {name: int(values[0]) for name, values in parse_qs(address.query).items()}
        size, page = min(query.get("per_page", 30), self.page_size), query.get("page", 1)
        answer = _json(items[(page - 1) * size : page * size])
        if page * size < len(items):
            following = f"{self.api_url}{address.path}?per_page={size}&page={page + 1}"
            answer.headers = {**answer.headers, "Link": f'<{following}>; rel="next"'}
        return answer

    def _describe(self, release: Published) -> dict[str, Any]:
        embedded = list(release.uploads.values())[:EMBEDDED_ASSETS]
        return {
            "id": release.id,
            "tag_name": release.tag,
            "draft": release.draft,
            "prerelease": release.prerelease,
            "assets": [self._describe_upload(upload) for upload in embedded],
        }

    def _describe_upload(self, upload: Upload) -> dict[str, Any]:
        return {
            "id": upload.id,
            "name": upload.name,
            "size": len(upload.data),
            "state": upload.state,
            "digest": upload.digest,
            "url": upload.url or f"{self.api_url}/repos/{self.repository}/releases/assets/{upload.id}",
        }


def _json(value: object, status: int = 200) -> Answer:
    return Answer(status, json.dumps(value).encode(), {"Content-Type": "application/json"})


def _not_found() -> Answer:
    return _json({"message": "Not Found"}, 404)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, owner: ReleaseServer, host: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.owner = owner
        self.host = host


class _Handler(BaseHTTPRequestHandler):
    server: _Listener

    def do_GET(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.owner.answer(Seen(self.server.host, self.command, self.path, headers))
        try:
            self.send_response(answer.status)
            for name, value in {"Content-Length": str(len(answer.body)), **answer.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(answer.body[: answer.cut_at])
        except ConnectionError:
            return  # the client has seen enough
        if answer.stall:
            answer.stall.wait(30)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass
