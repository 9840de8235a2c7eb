"""Releases on GitHub or GitHub Enterprise Server, through the REST API."""

import os
import re
from contextlib import suppress
from functools import partial
from typing import TypeVar
from urllib.parse import quote, urljoin

import msgspec
from msgspec import Struct

from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.redaction import without_credentials
from harness.release.source_name import TOKENS
from harness.release.sources.cache import Asset
from harness.release.sources.checksums import ALGORITHMS, GITHUB_DIGEST, MAX_CHECKSUM_FILE_BYTES, ExpectedHash
from harness.release.sources.http import Client, NotFound
from harness.release.sources.manifests import read_manifest
from harness.release.sources.program import Offer, matching, offer_by_name
from harness.release.sources.source import Release, not_found
from harness.text import some

DEFAULT_API = "https://api.github.com"
MAX_LISTED = 1000  # GitHub lists no more releases than that, and takes no more assets for one
_DEFAULT_PAGE_SIZE = 30
_JSON = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_BYTES = _JSON | {"Accept": "application/octet-stream"}
_LOGIN_HINT = (
    "Set GH_TOKEN or GITHUB_TOKEN to a valid token. A private repository needs `contents: read`, "
    "and a draft `contents: write`."
)
_ALTERED = "The bytes served are not those that were uploaded. Check any proxy, then upload the file again."

T = TypeVar("T")


class _Upload(Struct):
    name: str
    url: str
    id: int | None = None
    size: int | None = None
    state: str = "uploaded"
    digest: str | None = None
    updated_at: str | None = None


class _Published(Struct):
    tag_name: str
    id: int | None = None
    draft: bool = False
    prerelease: bool = False
    assets: list[_Upload] = []


class GitHubRelease(Release):
    needs_verifying = True

    def _set_up(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*/(?!\.\.?$)[\w.-]+", self.name, re.ASCII):
            raise SuiteError(f"{self.source!r} is not a source", "Write github:OWNER/REPO.")
        api = os.environ.get("GITHUB_API_URL", "").strip().rstrip("/") or DEFAULT_API
        self._releases = f"{api}/repos/{self.name}/releases"
        self._client = Client(self.progress, _LOGIN_HINT)
        self._client.log_in(api, _authorization())

    def _open(self) -> None:
        route = f"tags/{quote(self.tag, safe='', errors='replace')}" if self.tag else "latest"
        try:
            release, _ = self._get(f"{self._releases}/{route}", _Published)
        except NotFound:
            release = self._draft()
        self.tag, uploads = release.tag_name, release.assets
        if len(uploads) >= _DEFAULT_PAGE_SIZE:  # GitHub does not promise that a long embedded list is whole
            with suppress(NotFound):  # a server without that route has no other list
                uploads = self._pages(f"{self._releases}/{release.id}/assets", list[_Upload])
        self._uploads = {upload.name: upload for upload in uploads}

    def tags(self) -> list[str]:
        releases = self._all_releases()
        if len(releases) == MAX_LISTED:
            self.progress.note(f"GitHub lists only the newest {MAX_LISTED:,} releases of {self.source}")
        published = [release for release in releases if not release.draft]
        self.prereleases = {release.tag_name for release in published if release.prerelease}
        return [release.tag_name for release in published]

    def asset_names(self) -> list[str]:
        return sorted(self._uploads)

    def offer(self) -> Offer:
        self.manifest = read_manifest(self.read)
        return offer_by_name(self.asset_names())

    def has(self, pattern: str) -> bool:
        return any(self._uploads[name].state == "uploaded" for name in matching(pattern, self._uploads))

    def find(self, pattern: str) -> Asset:
        matches = self._without_sidecars(pattern, matching(pattern, self._uploads))
        upload = self._finished(self._only(pattern, matches), "asset")
        # A file uploaded again gets a new id. Its name, address and size may all stay.
        is_identified = upload.id is not None or upload.digest or upload.updated_at
        save = partial(self._client.download, upload.url, _BYTES, upload.name, size=upload.size or 0)
        algorithm, _, value = (upload.digest or "").lower().partition(":")
        digest = ExpectedHash(GITHUB_DIGEST, algorithm, value, _ALTERED)
        hashes = (digest,) if algorithm in ALGORITHMS.values() else ()
        return Asset(upload.name, save, repr(upload) if is_identified else None, hashes)

    def _read(self, name: str) -> bytes | None:
        if not (matches := matching(name, self._uploads)):
            return None
        upload = self._finished(self._only(name, matches), "checksum")
        return self._client.read(upload.url, _BYTES, MAX_CHECKSUM_FILE_BYTES, upload.size or 0)[1]

    def _finished(self, name: str, check: str) -> _Upload:
        upload = self._uploads[name]
        if upload.state != "uploaded":
            message = f"the upload of {name} to {self.title} never finished: its state is {upload.state!r}"
            raise BrokenRelease(check, message, "Delete the asset and upload it again.")
        return upload

    def _draft(self) -> _Published:
        """The route for a tag serves published releases only."""
        releases = self._all_releases()
        drafts = [release for release in releases if release.tag_name == self.tag]
        if len(drafts) > 1:
            hint = "Delete all but the one that will be published."
            raise NoVerdict(f"{self.source} has {len(drafts)} drafts with the tag {self.tag}", hint)
        if drafts:
            return drafts[0]
        known = some([release.tag_name for release in releases]) or "none"
        problem = f"{self.source} has no release {self.tag or 'that is published'}\n  It has: {known}"
        raise not_found(problem, f"Name another with --release. {_LOGIN_HINT}")

    def _all_releases(self) -> list[_Published]:
        with suppress(NotFound):
            return self._pages(self._releases, list[_Published])
        raise not_found(f"{self.source} does not exist, or is private", f"Check its name. {_LOGIN_HINT}")

    def _pages(self, url: str, shape: type[list[T]]) -> list[T]:
        page, following = self._get(f"{url}?per_page=100", shape)
        items = list(page)
        while page and following and len(items) < MAX_LISTED:
            page, following = self._get(following, shape)
            items += page
        return items

    def _get(self, url: str, shape: type[T]) -> tuple[T, str | None]:
        """Also the address of the next page."""
        response, body = self._client.read(url, _JSON)
        following = response.links.get("next", {}).get("url")
        try:
            return msgspec.json.decode(body, type=shape), following and urljoin(response.url, following)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            message = f"{without_credentials(url)} does not answer as GitHub's API does: {error}"
            raise NoVerdict(message, "Check GITHUB_API_URL and the proxy.") from error


def _authorization() -> str | None:
    for name in TOKENS:
        if token := os.environ.get(name, "").strip():
            if not (token.isascii() and token.isprintable()) or " " in token:
                raise SuiteError(f"{name} holds characters that no token has", "Set it to the token alone.")
            return f"Bearer {token}"
    return None
