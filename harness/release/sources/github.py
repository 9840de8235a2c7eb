"""Releases on GitHub or GitHub Enterprise Server, through the REST API."""

import os
import re
from collections.abc import Iterator
from typing import TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct

from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.redaction import without_credentials
from harness.release.sources.cache import Asset
from harness.release.sources.checksums import ALGORITHMS, GITHUB_DIGEST, MAX_CHECKSUM_FILE_BYTES, ExpectedHash
from harness.release.sources.http import Client, NotFound, Refused
from harness.release.sources.program import offer_by_name
from harness.release.sources.source import LATEST, Offer, Source, SourceOptions, matching
from harness.text import some

DEFAULT_API = "https://api.github.com"
MAX_PAGES = 100
MAX_LISTED = 1000  # GitHub answers 422 for a page past that many releases
_DEFAULT_PAGE_SIZE = 30
_JSON = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_BYTES = _JSON | {"Accept": "application/octet-stream"}
_LOGIN_HINT = (
    "Set GH_TOKEN or GITHUB_TOKEN to a valid token. A private repository needs `contents: read`, "
    "and a draft `contents: write`."
)

T = TypeVar("T")


class _Upload(Struct):
    name: str
    url: str
    id: int | None = None
    size: int | None = None
    state: str = "uploaded"
    digest: str | None = None
    updated_at: str | None = None


class _Release(Struct):
    tag_name: str
    id: int | None = None
    draft: bool = False
    prerelease: bool = False
    assets: list[_Upload] = []


class GitHubSource(Source):
    def __init__(self, options: SourceOptions) -> None:
        super().__init__(options)
        if not re.fullmatch(r"\w[\w.-]*/(?!\.\.?$)[\w.-]+", self.name, re.ASCII):
            raise SuiteError(f"{self.label!r} is not a source", "Write github:OWNER/REPO.")
        api = os.environ.get("GITHUB_API_URL", "").strip().rstrip("/") or DEFAULT_API
        self._releases = f"{api}/repos/{self.name}/releases"
        self._client = Client(self.progress, _LOGIN_HINT)
        self._client.log_in(api, _authorization())
        self._uploads: dict[str, _Upload] = {}

    def open(self, tag: str) -> None:
        route = "latest" if tag == LATEST else f"tags/{quote(tag, safe='', errors='replace')}"
        try:
            release, _ = self._get(f"{self._releases}/{route}", _Release)
        except NotFound:
            release = self._draft(tag)
        self.tag = release.tag_name
        self._uploads = {upload.name: upload for upload in self._uploads_of(release)}

    def tags(self) -> list[str]:
        releases = self._all_releases()
        if len(releases) == MAX_LISTED:
            self.progress.note(f"GitHub lists only the newest {MAX_LISTED:,} releases of {self.label}")
        published = [release for release in releases if not release.draft]
        self.prereleases = {release.tag_name for release in published if release.prerelease}
        return [release.tag_name for release in published]

    def names(self) -> list[str]:
        return sorted(self._uploads)

    def offer(self) -> Offer:
        return offer_by_name(self.names())

    def has(self, pattern: str) -> bool:
        return any(self._uploads[name].state == "uploaded" for name in matching(pattern, self._uploads))

    def find(self, pattern: str) -> Asset:
        matches = self.without_sidecars(pattern, matching(pattern, self._uploads))
        upload = self._finished(self.only(pattern, matches), "asset")
        # A file uploaded again gets a new id. Its name, address and size may all stay.
        is_identified = upload.id is not None or upload.digest or upload.updated_at
        return Asset(
            upload.name,
            lambda folder: self._client.download(upload.url, _BYTES, folder, upload.name, upload.size or 0),
            identity=repr(upload) if is_identified else None,
            hashes=_digest(upload),
        )

    def read(self, name: str) -> bytes | None:
        if not (matches := matching(name, self._uploads)):
            return None
        upload = self._finished(self.only(name, matches), "checksum")
        return self._client.read(upload.url, _BYTES, MAX_CHECKSUM_FILE_BYTES, upload.size or 0).body

    def _uploads_of(self, release: _Release) -> list[_Upload]:
        """GitHub does not promise that a long embedded list is whole."""
        if len(release.assets) < _DEFAULT_PAGE_SIZE:
            return release.assets
        try:
            return list(self._pages(f"{self._releases}/{release.id}/assets", list[_Upload]))
        except NotFound:
            return release.assets  # a server without that route has no other list

    def _finished(self, name: str, check: str) -> _Upload:
        upload = self._uploads[name]
        if upload.state != "uploaded":
            raise BrokenRelease(
                check,
                f"the upload of {upload.name} to {self.title} never finished: its state is {upload.state!r}",
                "Delete the asset and upload it again.",
            )
        return upload

    def _draft(self, tag: str) -> _Release:
        """The route for a tag serves published releases only."""
        releases = self._all_releases()
        drafts = [release for release in releases if release.tag_name == tag and tag != LATEST]
        if len(drafts) == 1:
            return drafts[0]
        if drafts:
            raise NoVerdict(
                f"{self.label} has {len(drafts)} drafts with the tag {tag}",
                "Delete all but the one that will be published.",
            )
        wanted = "published release" if tag == LATEST else f"release {tag}"
        known = some([release.tag_name for release in releases]) or "none"
        raise NoVerdict(
            f"release not found: {self.label} has no {wanted}\n  It has: {known}",
            "Name another with --release. To see a draft, GH_TOKEN or GITHUB_TOKEN needs `contents: write`.",
        )

    def _all_releases(self) -> list[_Release]:
        releases: list[_Release] = []
        try:
            for release in self._pages(self._releases, list[_Release]):
                releases.append(release)  # those before an error are kept
        except NotFound as error:
            message = f"release not found: {self.label} does not exist, or is private"
            raise NoVerdict(message, f"Check its name. {_LOGIN_HINT}") from error
        except Refused as error:
            if error.status != 422 or len(releases) < MAX_LISTED:
                raise
        return releases

    def _pages(self, url: str, shape: type[list[T]]) -> Iterator[T]:
        address = f"{url}?per_page=100"
        for _ in range(MAX_PAGES):
            page, following = self._get(address, shape)
            yield from page
            if not following:
                return
            address = following
        raise NoVerdict(f"{without_credentials(url)} has over {MAX_PAGES} pages", "Check GITHUB_API_URL.")

    def _get(self, url: str, shape: type[T]) -> tuple[T, str | None]:
        page = self._client.read(url, _JSON)
        try:
            return msgspec.json.decode(page.body, type=shape), page.following
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            raise NoVerdict(
                f"{without_credentials(url)} does not answer as GitHub's API does: {error}",
                "Check GITHUB_API_URL and the proxy.",
            ) from error


def _authorization() -> str | None:
    for name in ("GH_TOKEN", "GITHUB_TOKEN"):
        if token := os.environ.get(name, "").strip():
            if not (token.isascii() and token.isprintable()) or " " in token:
                raise SuiteError(f"{name} holds characters that no token has", "Set it to the token alone.")
            return f"Bearer {token}"
    return None


def _digest(upload: _Upload) -> tuple[ExpectedHash, ...]:
    algorithm, _, value = (upload.digest or "").lower().partition(":")
    if algorithm not in ALGORITHMS.values():
        return ()
    hint = "The bytes served are not those that were uploaded. Check any proxy, then upload the file again."
    return (ExpectedHash(GITHUB_DIGEST, algorithm, value, hint),)
