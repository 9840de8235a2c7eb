"""HTTP with bounded retries, and the source that is a plain address.

Redirects are followed here, so a credential reaches one origin only.
"""

import base64
import io
import ipaddress
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, TypeVar
from urllib.parse import quote, unquote_to_bytes, urljoin, urlsplit

import requests
import urllib3

from harness import __version__
from harness.errors import BrokenRelease, NoVerdict, SuiteError, root_cause
from harness.progress import SILENT, Progress
from harness.redaction import without_credentials
from harness.release.sources.checksums import MAX_CHECKSUM_FILE_BYTES
from harness.release.sources.source import (
    LATEST,
    Asset,
    Request,
    Source,
    is_glob,
    missing_asset,
    names_the_release,
)
from harness.text import clip
from harness.versions import fill, fill_release, placeholders

RETRY_PAUSES = (0.25, 1.0, 3.0)
LONGEST_WAIT = 60
TIMEOUTS = (15, 60)  # to connect, and between two bytes
MAX_REDIRECTS = 10
MAX_DOWNLOAD_BYTES = 4 * 1024**3
_CHUNK = 256 * 1024
_NETWORK_ERRORS = (requests.RequestException, urllib3.exceptions.HTTPError)

T = TypeVar("T")


class Refused(NoVerdict):
    """The server's answer, which asking again would not change."""

    def __init__(self, status: int, message: str, hint: str) -> None:
        super().__init__(message, hint)
        self.status = status


class _TryAgain(Exception):
    def __init__(self, reason: str, wait: float | None = None) -> None:
        super().__init__(reason)
        self.wait = wait


class Client:
    def __init__(
        self,
        home: str,
        authorization: str | None,
        progress: Progress,
        login_hint: str,
        *,
        retries: bool = True,
    ) -> None:
        """`authorization` goes to the origin of `home` and nowhere else."""
        if not is_secure(home):
            raise SuiteError(
                f"{without_credentials(home)} is not a valid https URL",
                "Use https. Plain http is accepted on loopback only.",
            )
        self._home = _origin(home)
        self._authorization = authorization
        self._progress = progress
        self._login_hint = login_hint
        self._pauses = RETRY_PAUSES if retries else ()
        self._headers = {"User-Agent": f"native-smoke/{__version__}", "Accept-Encoding": "identity"}

    def head(self, url: str) -> Mapping[str, str]:
        return self._request("HEAD", url, {}, lambda response: response.headers)

    def probe(self, url: str) -> None:
        """A GET whose body is not read, for servers that refuse HEAD."""
        self._request("GET", url, {}, lambda response: None)

    def read(
        self, url: str, headers: Mapping[str, str], limit: int, size: int | None = None
    ) -> tuple[bytes, str | None]:
        """The body, cut a little past `limit`, and the address of the next page."""

        def receive(response: requests.Response) -> tuple[bytes, str | None]:
            body = io.BytesIO()
            _copy(response, body, limit, size, SILENT, "")
            following = response.links.get("next", {}).get("url")
            return body.getvalue(), following and urljoin(response.url, following)

        return self._request("GET", url, headers, receive)

    def download(
        self, url: str, headers: Mapping[str, str], folder: Path, name: str, size: int | None = None
    ) -> Path:
        path = folder / "download"

        def receive(response: requests.Response) -> None:
            too_large = (size or _length(response) or 0) > MAX_DOWNLOAD_BYTES
            with path.open("wb") as file:
                if too_large or not _copy(response, file, MAX_DOWNLOAD_BYTES, size, self._progress, name):
                    raise BrokenRelease("asset", f"{name} is larger than 4 GiB", "Check what was uploaded.")

        self._request("GET", url, headers, receive)
        return path

    def _request(
        self, method: str, url: str, headers: Mapping[str, str], receive: Callable[[requests.Response], T]
    ) -> T:
        pauses = iter(self._pauses)
        while True:
            wait = None
            try:
                with requests.Session() as session, self._follow(session, method, url, headers) as response:
                    self._check(response, url)
                    return receive(response)
            except _TryAgain as error:
                reason, wait = str(error), error.wait
            except (*_NETWORK_ERRORS, ValueError) as error:
                # An error may quote the address, and the query of a signed one is a credential.
                reason = self._scrubbed(root_cause(error).partition("?")[0])
            if (pause := next(pauses, None)) is None:
                raise NoVerdict(
                    f"cannot fetch {without_credentials(url)} in {len(self._pauses) + 1} tries: {reason}",
                    "Check the network, the proxy and the server, then run again.",
                )
            pause = max(pause, wait or 0)
            self._progress.note(f"{urlsplit(url).hostname}: {reason}; trying again in {pause:.2g} s")
            time.sleep(pause)

    def _follow(
        self, session: requests.Session, method: str, url: str, headers: Mapping[str, str]
    ) -> requests.Response:
        for _ in range(MAX_REDIRECTS):
            if not is_secure(url):
                raise NoVerdict(
                    f"the server points to {without_credentials(url)}, which is not https",
                    "Serve the release over https.",
                )
            response = session.request(
                method,
                url,
                headers={**self._headers, **headers},
                auth=self._authorize,  # given any auth, requests leaves ~/.netrc alone
                timeout=TIMEOUTS,
                stream=True,
                allow_redirects=False,
            )
            if not response.is_redirect:
                return response
            response.close()
            url = urljoin(url, response.headers["location"])
        raise NoVerdict(f"{without_credentials(url)} redirects without end", "Check the server.")

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._authorization and _origin(request.url or "") == self._home:
            request.headers["Authorization"] = self._authorization
        return request

    def _check(self, response: requests.Response, url: str) -> None:
        status = response.status_code
        if status == 200:
            return
        body = next(response.iter_content(2000), b"").decode("utf-8", "replace")
        wait = _asked_wait(response)
        if status == 429 or (status == 403 and (wait is not None or "rate limit" in body.lower())):
            if wait is not None and wait <= LONGEST_WAIT:
                raise _TryAgain("the rate limit is reached", wait)
            until = time.gmtime(time.time() + min(wait or LONGEST_WAIT, 10**8))
            raise NoVerdict(
                f"the rate limit of {urlsplit(url).hostname} is reached until "
                + time.strftime("%Y-%m-%d %H:%M:%S UTC", until),
                "Run again then." + ("" if self._authorization else f" {self._login_hint}"),
            )
        answer = self._scrubbed(f"HTTP {status} {response.reason}")
        if status in (408, 500, 502, 503, 504):
            raise _TryAgain(answer, min(wait or 0, LONGEST_WAIT))
        hint = self._login_hint if status in (401, 403, 404) else "Check the source's address."
        raise Refused(status, f"{without_credentials(url)} answers {answer}", hint)

    def _scrubbed(self, text: str) -> str:
        if self._authorization:
            text = text.replace(self._authorization.split()[-1], "***")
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


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def _length(response: requests.Response) -> int | None:
    stated = response.headers.get("content-length", "")
    return int(stated) if stated.isdecimal() else None


def _copy(
    response: requests.Response,
    target: IO[bytes],
    limit: int,
    size: int | None,
    progress: Progress,
    name: str,
) -> bool:
    """Copy the bytes as sent, since a .tar.gz may be labelled as gzip-encoded. False past the limit."""
    expected = size if size is not None else _length(response)
    received = 0
    with progress.task(name, expected, in_bytes=True) as advance:
        for chunk in response.raw.stream(_CHUNK, decode_content=False):
            target.write(chunk)
            advance(len(chunk))
            if (received := received + len(chunk)) > limit:
                return False
    if received < (expected or 0):
        raise _TryAgain(f"the download ended after {received:,} of {expected:,} bytes")
    return True


def _asked_wait(response: requests.Response) -> float | None:
    headers = response.headers
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(0.0, float(headers["x-ratelimit-reset"]) - time.time())
    return None


_ABSENT = (404, 410)
_LOGIN_HINT = "Check the address. A login goes into it: https://USER:PASSWORD@host/{tag}/{asset}."


class UrlSource(Source):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if "{asset}" not in request.source:
            raise SuiteError(
                f"the source {self.label} has no {{asset}}", "Write it as https://host/{tag}/{asset}."
            )

    def open(self, tag: str) -> None:
        self.tag = None if tag == LATEST else tag
        fill_release(self.label, self.tag)  # refuses a template that needs a tag when none is known
        home = self._address("")
        self._client = Client(home, _basic_login(home), self.request.progress, _LOGIN_HINT)

    def follows_the_tag(self) -> bool:
        return names_the_release(self.request)

    def find(self, pattern: str) -> Asset:
        if is_glob(pattern):
            raise SuiteError(
                f"the glob {pattern} cannot be matched: a URL lists no files", "Write the file's exact name."
            )
        address = self._address(pattern)
        headers = self._look(pattern)
        if headers is None:
            if any(self._look(name) is not None for name in self._witnesses(pattern)):
                raise missing_asset(pattern, self, None)
            raise NoVerdict(
                f"release not found: {without_credentials(address)} does not exist, "
                "nor does another file of the release",
                "Check the address and the tag.",
            )
        # Last-Modified counts whole seconds, so only a strong ETag shows that the bytes are the same.
        etag = headers.get("etag", "")
        identity = ascii((address, etag, headers.get("content-length"))) if etag.startswith('"') else None
        return Asset(pattern, lambda folder: self._client.download(address, {}, folder, pattern), identity)

    def has(self, pattern: str) -> bool:
        return super().has(pattern) if is_glob(pattern) else self._look(pattern) is not None

    def read(self, name: str) -> bytes | None:
        try:
            return self._client.read(self._address(name), {}, MAX_CHECKSUM_FILE_BYTES)[0]
        except Refused as error:
            if error.status in _ABSENT:
                return None
            raise

    def _look(self, name: str) -> Mapping[str, str] | None:
        """The file's headers, or None if it is not there."""
        try:
            return self._client.head(self._address(name))
        except Refused:
            pass  # some servers answer GET alone
        try:
            self._client.probe(self._address(name))
        except Refused as error:
            if error.status in _ABSENT:
                return None
            raise
        return {}

    def _witnesses(self, asset: str) -> Iterator[str]:
        """Other files that would show that the release exists."""
        checksums = self.request.table.checksums
        others = [platform.asset for platform in self.request.platforms]
        for template in [checksums, *others] if checksums else others:
            name = fill(template, placeholders(self.tag) | {"asset": asset})
            if name != asset and not is_glob(name):
                yield name

    def _address(self, name: str) -> str:
        values = placeholders(self.tag) | {"asset": name}
        return fill(
            self.request.source, {key: quote(value, errors="replace") for key, value in values.items()}
        )


def _basic_login(url: str) -> str | None:
    try:
        parts = urlsplit(url)
    except ValueError:
        return None  # the client refuses this address
    if parts.username is None:
        return None
    login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
    return f"Basic {base64.b64encode(login).decode()}"
