"""Files at an address made from a template, such as https://host/{tag}/{asset}."""

import base64
from collections.abc import Iterator, Mapping
from urllib.parse import quote, unquote_to_bytes, urlsplit

from harness.errors import NoVerdict, SuiteError
from harness.sources.checksums import MAX_CHECKSUM_FILE_BYTES
from harness.sources.http import Client, Refused
from harness.sources.source import (
    LATEST,
    Asset,
    Request,
    Source,
    is_glob,
    missing_asset,
    names_the_release,
    without_credentials,
)
from harness.versions import fill, fill_release, placeholders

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
