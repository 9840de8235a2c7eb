"""HTTP with bounded retries, and the source that is a plain address.

Redirects are followed here, so a credential reaches one origin only.
"""

import base64
import ipaddress
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, unquote_to_bytes, urljoin, urlsplit

import urllib3
from requests import PreparedRequest, RequestException, Response, Session

from harness import __version__
from harness.errors import BrokenRelease, NoVerdict, SuiteError, root_cause
from harness.interrupts import raise_if_stopped
from harness.progress import Progress
from harness.redaction import without_credentials, without_logins
from harness.release.sources.cache import Asset
from harness.release.sources.checksums import MAX_CHECKSUM_FILE_BYTES
from harness.release.sources.program import is_glob
from harness.release.sources.source import Release, not_found
from harness.text import clip
from harness.versions import fill, fill_release, placeholders

RETRY_PAUSES = (0.25, 1.0, 3.0)
LONGEST_WAIT = 60
TIMEOUTS = (15, 60)  # to connect, and between two bytes
MAX_REDIRECTS = 10
MAX_DOWNLOAD_BYTES = 4 * 1024**3
MAX_PAGE_BYTES = 128 * 1024**2
_CHUNK = 256 * 1024
_NETWORK_ERRORS = (RequestException, urllib3.exceptions.HTTPError, ValueError)

Headers = Mapping[str, str]
T = TypeVar("T")


class NotFound(NoVerdict):
    pass


class _TryAgain(Exception):
    """Its arguments are the reason, and the seconds that the server asks to wait."""


class Client:
    def __init__(self, progress: Progress, login_hint: str) -> None:
        self._progress = progress
        self._login_hint = login_hint
        self._logins: dict[tuple[str, str | None, int], str | None] = {}
        self._secrets: set[str] = set()  # that were sent, and that a server might echo

    def log_in(self, home: str, authorization: str | None) -> None:
        """`authorization` goes to the origin of `home` and nowhere else."""
        if not is_secure(home):
            hint = "Use https. Plain http is accepted on loopback only."
            raise SuiteError(f"{without_credentials(home)} is not a valid https URL", hint)
        parts = urlsplit(home)
        if not authorization and parts.username is not None:
            authorization = basic_login(unquote_to_bytes(f"{parts.username}:{parts.password or ''}"))
        self._logins[_origin(home)] = authorization

    def head(self, url: str) -> Headers | None:
        """None if there is no such file."""
        with suppress(NoVerdict):  # some servers answer GET alone
            return self._request("HEAD", url, {}, lambda response: response.headers)
        with suppress(NotFound):
            return self._request("GET", url, {}, lambda response: {})
        return None

    def read(
        self, url: str, headers: Headers, limit: int = MAX_PAGE_BYTES, size: int = 0
    ) -> tuple[Response, bytes]:
        """The body is cut a little past `limit`. `size` is what it is known to have."""

        def receive(response: Response) -> tuple[Response, bytes]:
            return response, b"".join(_body_of(response, limit, size, decode=True))

        return self._request("GET", url, {"Accept-Encoding": "gzip", **headers}, receive)

    def download(self, url: str, headers: Headers, name: str, folder: Path, size: int = 0) -> Path:
        path = folder / "download"

        def receive(response: Response) -> Path:
            total = size or response.raw.length_remaining
            with path.open("wb") as file, self._progress.task(name, total, in_bytes=True) as advance:
                # The bytes as sent, since a .tar.gz may be labelled as gzip-encoded.
                for chunk in _body_of(response, MAX_DOWNLOAD_BYTES, size, decode=False):
                    advance(file.write(chunk))
                    if max(total or 0, file.tell()) > MAX_DOWNLOAD_BYTES:
                        raise BrokenRelease("asset", f"{name} is larger than 4 GiB", "Check the upload.")
            return path

        return self._request("GET", url, headers, receive)

    def _options_for(self, session: Session, url: str) -> dict[str, Any]:
        """How to connect to one address, if at all."""
        if not is_secure(url):
            message = f"the server points to {without_credentials(url)}, which is not https"
            raise NoVerdict(message, "Serve the release over https.")
        return {"timeout": TIMEOUTS}

    def _authorization_for(self, url: str) -> str | None:
        return self._logins.get(_origin(url))

    def _request(self, method: str, url: str, headers: Headers, receive: Callable[[Response], T]) -> T:
        for pause in (*RETRY_PAUSES, None):
            try:
                with Session() as session, self._follow(session, method, url, headers) as response:
                    self._check(response, url)
                    return receive(response)
            except _TryAgain as error:
                reason, wait = error.args
            except _NETWORK_ERRORS as error:
                # An error may quote the address, and the query of a signed one is a credential.
                reason, wait = self._scrubbed(without_logins(root_cause(error)).partition("?")[0]), 0
            if pause is not None:
                pause = max(pause, wait)
                self._progress.note(f"{urlsplit(url).hostname}: {reason}; trying again in {pause:.2g} s")
                time.sleep(pause)
        message = f"cannot fetch {without_credentials(url)} in {len(RETRY_PAUSES) + 1} tries: {reason}"
        raise NoVerdict(message, "Check the network, the proxy and the server, then run again.")

    def _follow(self, session: Session, method: str, url: str, headers: Headers) -> Response:
        session.headers.update({"User-Agent": f"native-smoke/{__version__}", "Accept-Encoding": "identity"})
        session.headers.update(headers)
        session.auth = self._authorize  # given any auth, requests leaves ~/.netrc alone
        for _ in range(MAX_REDIRECTS):
            options = self._options_for(session, url)
            response = session.request(method, url, stream=True, allow_redirects=False, **options)
            if not response.is_redirect:
                return response
            response.close()
            url = urljoin(url, response.headers["location"])
        raise NoVerdict(f"{without_credentials(url)} redirects without end", "Check the server.")

    def _authorize(self, request: PreparedRequest) -> PreparedRequest:
        if authorization := self._authorization_for(request.url or ""):
            request.headers["Authorization"] = authorization
            self._secrets.add(authorization.split()[-1])
        return request

    def _check(self, response: Response, url: str) -> None:
        status = response.status_code
        if status == 200:
            return
        body = next(response.iter_content(2000), b"")
        wait = _asked_wait(response.headers)
        if status == 429 or (status == 403 and (wait is not None or b"rate limit" in body.lower())):
            if wait is not None and wait <= LONGEST_WAIT:
                raise _TryAgain("the rate limit is reached", wait)
            end = time.gmtime(time.time() + min(wait or LONGEST_WAIT, 10**8))
            until = time.strftime("%Y-%m-%d %H:%M:%S UTC", end)
            hint = "Run again then." + ("" if self._secrets else f" {self._login_hint}")
            raise NoVerdict(f"the rate limit of {urlsplit(url).hostname} is reached until {until}", hint)
        answer = self._scrubbed(f"HTTP {status} {response.reason}")
        if status in (408, 500, 502, 503, 504):
            raise _TryAgain(answer, min(wait or 0, LONGEST_WAIT))
        hint = self._login_hint if status in (401, 403, 404) else "Check the source's address."
        error = NotFound if status in (404, 410) else NoVerdict
        raise error(f"{without_credentials(url)} answers {answer}", hint)

    def _scrubbed(self, text: str) -> str:
        for secret in list(self._secrets):  # another download may add one
            text = text.replace(secret, "***")
        return clip(text)


def is_secure(url: str) -> bool:
    try:
        scheme, host, _ = _origin(url)
        if not host or "\\" in urlsplit(url).netloc:  # parsers disagree on where such a host ends
            return False
        if scheme == "http":
            return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
    return scheme == "https"


def basic_login(login: bytes) -> str:
    """The Authorization header for USER:PASSWORD."""
    return f"Basic {base64.b64encode(login).decode()}"


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def _body_of(response: Response, limit: int, size: int, *, decode: bool) -> Iterator[bytes]:
    """It ends a little past the limit. urllib3 notices one that is shorter than its Content-Length."""
    received = 0
    for chunk in response.raw.stream(_CHUNK, decode_content=decode):
        raise_if_stopped()
        yield chunk
        if (received := received + len(chunk)) > limit:
            return
    if received < size:
        raise _TryAgain(f"the download ended after {received:,} of {size:,} bytes", 0)


def _asked_wait(headers: Headers) -> float | None:
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(0.0, float(headers["x-ratelimit-reset"]) - time.time())
    return None


class UrlRelease(Release):
    needs_verifying = True

    def _open(self) -> None:
        if "{asset}" not in self.name:
            hint = "Write it as https://host/{tag}/{asset}."
            raise SuiteError(f"the source {self.source} has no {{asset}}", hint)
        fill_release(self.source, self.tag)  # refuses a template that needs a tag when none is known
        hint = "Check the address. A login goes into it: https://USER:PASSWORD@host/{tag}/{asset}."
        self._client = Client(self.progress, hint)
        self._client.log_in(self._address(""), None)

    def find(self, pattern: str) -> Asset:
        if is_glob(pattern):
            raise SuiteError(f"{self.source} lists no files to match {pattern} with", "Write the exact name.")
        address = self._address(pattern)
        if (headers := self._client.head(address)) is None:
            if self._has_other_file(pattern):
                raise self._missing(pattern, None)
            raise not_found(f"neither {without_credentials(address)} nor another file of the release exists")
        # Last-Modified counts whole seconds, so only a strong ETag shows that the bytes are the same.
        etag = headers.get("etag", "")
        identity = ascii((address, etag, headers.get("content-length"))) if etag.startswith('"') else None
        return Asset(pattern, partial(self._client.download, address, {}, pattern), identity)

    def has(self, pattern: str) -> bool:
        self._refuse_glob(pattern)
        return self._client.head(self._address(pattern)) is not None

    def _read(self, name: str) -> bytes | None:
        with suppress(NotFound):
            return self._client.read(self._address(name), {}, MAX_CHECKSUM_FILE_BYTES)[1]
        return None

    def _has_other_file(self, asset: str) -> bool:
        """Which would show that the release exists."""
        for template in [self.table.checksums, *(platform.asset for platform in self.platforms)]:
            name = fill(template or asset, placeholders(self.tag) | {"asset": asset})
            if name != asset and not is_glob(name) and self.has(name):
                return True
        return False

    def _address(self, name: str) -> str:
        values = placeholders(self.tag) | {"asset": name}
        return fill(self.name, {key: quote(value, errors="replace") for key, value in values.items()})
