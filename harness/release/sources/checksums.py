"""Checksum files, and holding a file to the hashes stated for it."""

import ntpath
import posixpath
import re
import threading
from collections.abc import Callable, Collection
from typing import NamedTuple

from harness.errors import BrokenRelease
from harness.text import saved_text, some

MAX_CHECKSUM_FILE_BYTES = 4 * 1024**2
ALGORITHMS = {64: "sha256", 128: "sha512"}  # by the length in hex digits
UNNAMED = ""
GITHUB_DIGEST = "GitHub's digest"

_HASH = r"(?P<hash>[0-9a-f]{128}|[0-9a-f]{64})"
_COREUTILS = rf"{_HASH}(?:[ \t]+\*?(?P<name>.+))?"
_TAGGED = rf"SHA2?-?(?:256|512) ?\((?P<name>.+)\) ?= ?{_HASH}"  # BSD and OpenSSL
_CHECKSUM_WORD = r"(sha(256|512)(sums?)?|shasums[0-9]*|checksums?)"
_NO_CHECKSUM_FILE = (
    *(".sig", ".asc", ".minisig", ".pem", ".cert", ".bundle", ".sigstore", ".json", ".gpg"),
    *(".b3", ".md5", ".sha1", ".zip", ".gz", ".tgz", ".xz", ".exe"),
)


class ExpectedHash(NamedTuple):
    """A hash that somebody states for a file."""

    by: str  # in words
    algorithm: str
    value: str
    hint: str = ""

    def verify(self, asset: str, actual: str) -> None:
        if actual != self.value:
            message = f"the {self.algorithm} checksum of {asset} differs from {self.by}"
            raise BrokenRelease(
                "checksum", f"{message}\n  stated  {self.value}\n  actual  {actual}", self.hint
            )


def _parse(content: bytes) -> dict[str, set[str]]:
    """Each name's hashes. Other lines, such as comments and a signature, are passed over."""
    listed: dict[str, set[str]] = {}
    for raw in saved_text(content, errors="replace").replace("\r", "\n").split("\n"):
        line = raw.strip(" \t\ufeff").removeprefix("\\")  # which marks a name that has backslashes
        if found := re.fullmatch(_COREUTILS, line, re.I) or re.fullmatch(_TAGGED, line, re.I):
            name = UNNAMED if found["name"] in (None, "-", "stdin") else found["name"].removeprefix("./")
            listed.setdefault(name, set()).add(found["hash"].lower())
    return listed


def hashes_in(file: str, content: bytes, asset: str) -> list[ExpectedHash]:
    """What a checksum file states for the asset. Stating nothing, or two things, is a failure."""
    again = f"Write {file} again from the final files, with sha256sum, and upload it."
    if len(content) > MAX_CHECKSUM_FILE_BYTES:
        raise BrokenRelease("checksum", f"the checksum file {file} is larger than 4 MiB", again)
    listed = _parse(content)
    hashes = _hashes_for(asset, listed)
    if not hashes:
        names = some([name or "a hash with no name" for name in listed], 12) or "no SHA-256 or SHA-512 hash"
        message = f"{asset} is not listed in the checksum file {file}\n  It lists: {names}"
        raise BrokenRelease("checksum", message, again)
    if len(hashes) > len({len(value) for value in hashes}):
        message = f"{file} lists conflicting checksums for {asset}: {some(sorted(hashes), 3)}"
        raise BrokenRelease("checksum", message, again)
    hint = f"Likely cause: the file was rebuilt, signed or replaced after it was hashed. {again}"
    return [ExpectedHash(file, ALGORITHMS[len(value)], value, hint) for value in sorted(hashes)]


def hashes_if_listed(file: str, content: bytes | None, asset: str, *, is_its_own: bool) -> list[ExpectedHash]:
    """A hash with no name counts only in the asset's own checksum file."""
    listed = _parse(content or b"")
    is_listed = _hashes_for(asset, listed) and (is_its_own or list(listed) != [UNNAMED])
    return hashes_in(file, content, asset) if content and is_listed else []


def _hashes_for(asset: str, listed: dict[str, set[str]]) -> set[str]:
    if asset in listed:
        return listed[asset]
    if list(listed) == [UNNAMED]:
        return listed[UNNAMED]
    base = posixpath.basename(asset)
    return {value for name in listed if ntpath.basename(name) == base for value in listed[name]}


class FoundChecksums:
    """With no suite to name one: the checksum files among a release's own, and which assets each lists."""

    def __init__(self, names: Collection[str], read: Callable[[str], bytes | None]) -> None:
        self.files: dict[str, str | None] = {}  # each with its asset, if it is named like tool.zip.sha256
        self.listing: dict[str, list[str]] = {}  # for each asset that was asked about, the files that list it
        self._read = read
        self._one_reader = threading.Lock()
        known = set(names)
        for name in names if len(names) > 1 else ():
            is_for_another_hash = "blake" in name.lower() or "sha3-" in name.lower()
            if is_for_another_hash or name.lower().endswith(_NO_CHECKSUM_FILE):
                continue
            if re.search(rf"(?i){_CHECKSUM_WORD}([-_.][\w.-]*)?$", name):
                asset = re.sub(rf"(?i)[-_.]{_CHECKSUM_WORD}(\.txt)?$", "", name)
                self.files[name] = asset if asset != name and asset in known else None

    def stated_for(self, asset: str) -> list[ExpectedHash]:
        stated, self.listing[asset] = [], []
        for file, owner in self.files.items():
            if owner not in (None, asset) or not asset.startswith(posixpath.dirname(file)):
                continue
            with self._one_reader:
                content = self._read(file)
            if hashes := hashes_if_listed(file, content, asset, is_its_own=owner == asset):
                self.listing[asset].append(file)
                stated += hashes
        return stated
