"""Checksum files, and holding a file to the hashes stated for it."""

import hashlib
import ntpath
import posixpath
import re
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from harness.errors import BrokenRelease
from harness.file_format import is_native_code, mistake_in
from harness.result import Check
from harness.text import saved_text, some

MAX_CHECKSUM_FILE_BYTES = 4 * 1024**2
ALGORITHMS = {64: "sha256", 128: "sha512"}  # by the length in hex digits
UNNAMED = ""
GITHUB_DIGEST = "GitHub's digest"

_HASH = r"(?P<hash>[0-9a-f]{32,128})"
_COREUTILS = rf"{_HASH}(?:[ \t]+\*?(?P<name>.+))?"
_TAGGED = rf"SHA2?-?(?:256|512) ?\((?P<name>.+)\) ?= ?{_HASH}"  # BSD and OpenSSL
_ANY_SHA2 = r"[0-9a-fA-F]{64}|[\w+/]{43}="  # in hex or in base64
_ANY_HASH = rf"(?m){_ANY_SHA2}|\b([0-9a-fA-F]{{32}}|[0-9a-fA-F]{{40}}|[0-9a-f]{{56}})\s|^[0-9a-f]{{8}}  \S"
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
            message += f"\n  stated  {self.value}\n  actual  {actual}"
            raise BrokenRelease("checksum", message, self.hint)


def _by_length(algorithm: str) -> dict[int, str]:
    """A line does not say its algorithm. It is SHA-256 or SHA-512, unless a manifest names another."""
    if algorithm not in hashlib.algorithms_guaranteed:
        return {} if algorithm else ALGORITHMS
    return {hashlib.new(algorithm).digest_size * 2: algorithm}


@lru_cache(maxsize=16)  # each of a release's files is looked up in it
def _parse(content: bytes, algorithm: str = "") -> dict[str, set[str]]:
    """Each name's hashes. Other lines, such as comments and a signature, are passed over."""
    lengths = _by_length(algorithm)
    listed: dict[str, set[str]] = {}
    for raw in saved_text(content, errors="replace").replace("\r", "\n").split("\n"):
        line = raw.strip(" \t\ufeff").removeprefix("\\")  # which marks a name that has backslashes
        found = re.fullmatch(_COREUTILS, line, re.I) or re.fullmatch(_TAGGED, line, re.I)
        if found and len(found["hash"]) in lengths:
            name = UNNAMED if found["name"] in (None, "-", "stdin") else found["name"].removeprefix("./")
            listed.setdefault(name, set()).add(found["hash"].lower())
    return listed


def hashes_in(file: str, content: bytes, asset: str, algorithm: str = "") -> list[ExpectedHash]:
    """What a checksum file states for the asset. Stating nothing, or two things, is a failure."""
    again = _again(file)
    if len(content) > MAX_CHECKSUM_FILE_BYTES:
        raise BrokenRelease("checksum", f"the checksum file {file} is larger than 4 MiB", again)
    listed = _parse(content, algorithm)
    hashes = _hashes_for(asset, listed)
    if not hashes:
        names = some([name or "a hash with no name" for name in listed], 12) or "no SHA-256 or SHA-512 hash"
        message = f"{asset} is not listed in the checksum file {file}\n  It lists: {names}"
        raise BrokenRelease("checksum", message, again)
    if len(hashes) > len({len(value) for value in hashes}):
        message = f"{file} lists conflicting checksums for {asset}: {some(sorted(hashes), 3)}"
        raise BrokenRelease("checksum", message, again)
    hint = f"Likely cause: the file was rebuilt, signed or replaced after it was hashed. {again}"
    return [ExpectedHash(file, _by_length(algorithm)[len(value)], value, hint) for value in sorted(hashes)]


def hashes_if_listed(
    file: str, content: bytes | None, asset: str, algorithm: str, is_its_own: bool
) -> list[ExpectedHash]:
    """A hash with no name counts only in the asset's own checksum file."""
    listed = _parse(content or b"", algorithm)
    is_listed = _hashes_for(asset, listed) and (is_its_own or list(listed) != [UNNAMED])
    return hashes_in(file, content, asset, algorithm) if content and is_listed else []


def _hashes_for(asset: str, listed: dict[str, set[str]]) -> set[str]:
    if asset in listed:
        return listed[asset]
    if list(listed) == [UNNAMED]:
        return listed[UNNAMED]
    base = posixpath.basename(asset)
    return {value for name in listed if ntpath.basename(name) == base for value in listed[name]}


class FoundChecksums:
    """With no suite to name one: the checksum files among a release's own, and which assets each lists."""

    def __init__(
        self, names: Collection[str], read: Callable[[str], bytes | None], listed: Mapping[str, str]
    ) -> None:
        self.files: dict[str, str | None] = {}  # each with its asset, if it is named like tool.zip.sha256
        self.listing: dict[str, list[str]] = {}  # for each asset that was asked about, the files that list it
        self._read = read
        self._one_reader = threading.Lock()
        self._listed = listed  # by a manifest, whatever their names, each with its algorithm
        self._names = set(names)
        for name in names if len(names) > 1 else ():
            is_for_another_hash = "blake" in name.lower() or "sha3-" in name.lower()
            if name not in listed and (is_for_another_hash or name.lower().endswith(_NO_CHECKSUM_FILE)):
                continue
            if name in listed or re.search(rf"(?i){_CHECKSUM_WORD}([-_.][\w.-]*)?$", name):
                asset = re.sub(rf"(?i)[-_.]{_CHECKSUM_WORD}(\.txt)?$", "", name)
                asset = asset.removesuffix(f".{listed.get(name)}".replace("_", "-"))
                self.files[name] = asset if asset != name and asset in self._names else None

    def stated_for(self, asset: str) -> list[ExpectedHash]:
        stated, self.listing[asset] = [], []
        for file, owner in self.files.items():
            if owner not in (None, asset) or not asset.startswith(posixpath.dirname(file)):
                continue
            with self._one_reader:
                content = self._read(file)
            if hashes := hashes_if_listed(file, content, asset, self._listed.get(file, ""), owner == asset):
                self.listing[asset].append(file)
                stated += hashes
        return stated

    def faults(self, inner: Collection[str], hashes: Collection[str]) -> Iterator[Check]:
        """Of the checksum files themselves. One may also list what the assets hold: `inner` and `hashes`."""
        shipped = set(map(posixpath.basename, self._names))
        for file in self.files:
            # Not a script such as extract-checksum.sh, nor a program that is named so.
            is_one = file in self._listed or re.search(rf"(?i){_CHECKSUM_WORD}(\.txt|\.sums?)?$", file)
            if not is_one or is_native_code(content := self._read(file) or b""):
                continue
            listed = _parse(content, self._listed.get(file, ""))
            absent = []
            for name, values in listed.items():
                is_known = ntpath.basename(name) in shipped or ntpath.basename(name) in inner
                if name != UNNAMED and not is_known and values.isdisjoint(hashes):
                    absent.append(name)
            problem = _damage_of(file, content, shipped)
            if absent and len(absent) == len(listed):
                problem = problem or f"lists none of the release's files, but {some(absent)}"
            if problem:
                yield Check("checksum", "fail", f"the checksum file {file} {problem}", _again(file))
            elif not listed and not any(self.listing.values()):
                message = f"{file} holds hashes of a kind that is not read, so no file was verified"
                yield Check("checksum", "warn", message, "Write SHA-256 lines, as sha256sum does.")
            elif absent and not self._listed:  # a manifest knows better what is missing
                message = f"{file} lists {some(absent, 6)}, which the release lacks"
                yield Check("checksum", "warn", message, "Look for a failed build or upload.")

    def lists(self, asset: str) -> bool:
        """With any kind of hash."""
        is_named = re.compile(rf"(?<![\w.-]){re.escape(asset)}(?![\w.-])").search
        for file, owner in self.files.items():
            text = "" if owner else saved_text(self._read(file) or b"", errors="replace")
            if owner == asset or is_named(text):
                return True
        return False


def _damage_of(file: str, content: bytes, shipped: set[str]) -> str | None:
    text = saved_text(content, errors="replace")
    if not text.strip() or mistake_in(content):
        return f"is {mistake_in(content) or 'empty'}"
    is_for_sha2 = re.search(r"(?i)sha(256|512)", posixpath.basename(file))
    if not re.search(_ANY_SHA2 if is_for_sha2 else _ANY_HASH, text):
        return "holds no whole hash"
    last = text.strip().splitlines()[-1].split()
    if re.match(r"\S{32,} +\S", text) and len(last) == 1 and re.fullmatch("[0-9a-fA-F]+", last[0]):
        return "is cut short, in the middle of a line"
    name = ntpath.basename(last[-1].lstrip("*"))
    is_open = len(last) == 2 and not text[-1].isspace() and name not in shipped
    if is_open and any(other.startswith(name) for other in shipped - {file}):
        return "is cut short, in the middle of a name"
    return None


def _again(file: str) -> str:
    return f"Write {file} again from the final files, with sha256sum, and upload it."
