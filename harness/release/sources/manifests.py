"""What goreleaser and cargo-dist write down of a release: its tag, and which files are published."""

import posixpath
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from harness.errors import BrokenRelease
from harness.text import saved_text
from harness.versions import version_of

GORELEASER, CARGO_DIST = "artifacts.json", "dist-manifest.json"
# goreleaser's other types are its builds, and what it sends to other places than the release.
_PUBLISHED = (
    *("Archive", "Linux Package", "Source", "Checksum", "Signature", "Certificate", "SBOM", "File"),
    *("Makeself Package", "MSI", "DMG", "Wheel", "Source Dist"),
)
_BOOKKEEPING = (GORELEASER, "metadata.json", "config.yaml", "CHANGELOG.md", "digests.txt")

Read = Callable[[str], bytes | None]
Shape = TypeVar("Shape")


class Manifest(NamedTuple):
    name: str  # of its own file
    tag: str | None
    files: dict[str, str]  # each published file's name, and its path in the folder
    hashed: Collection[str] = ()  # those that it put into a checksum file
    checksum_files: Mapping[str, str] = {}  # each with its algorithm, as hashlib names it
    unpublished: Collection[str] = ()


class _Artifact(Struct):
    name: str
    path: str
    type: str
    extra: dict[str, Any] = {}


class _Metadata(Struct):
    tag: str
    version: str


class _App(Struct):
    app_version: str


class _Announcement(Struct):
    announcement_tag: str | None = None
    releases: list[_App] = []
    artifacts: dict[str, dict[str, Any]] = {}


def read_manifest(read: Read) -> Manifest | None:
    if _is_manifest(read, CARGO_DIST, '"dist_version"'):
        return _of_cargo_dist(_decoded(read, CARGO_DIST, _Announcement))
    if _is_manifest(read, "metadata.json", '"previous_tag"') and read(GORELEASER) is not None:
        metadata = _decoded(read, "metadata.json", _Metadata)
        return _of_goreleaser(metadata, _decoded(read, GORELEASER, list[_Artifact]))
    return None


def _is_manifest(read: Read, name: str, key: str) -> bool:
    """Other tools write files of these names too, but no empty ones."""
    text = saved_text(read(name) or b"", errors="replace")
    return key in text or (read(name) is not None and not text.strip())


def _decoded(read: Read, name: str, shape: type[Shape]) -> Shape:
    try:
        return msgspec.json.decode(saved_text(read(name) or b"", errors="replace"), type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BrokenRelease("manifest", f"{name} is damaged: {error}", "Build the release again.") from error


def _of_goreleaser(metadata: _Metadata, artifacts: list[_Artifact]) -> Manifest:
    at_the_top = [artifact.path for artifact in artifacts if artifact.type in ("Metadata", "Checksum")]
    top = posixpath.dirname(at_the_top[0].replace("\\", "/")) if at_the_top else "dist"
    files, hashed = {}, []
    for artifact in artifacts:
        path = artifact.path.replace("\\", "/")
        is_published = artifact.type in _PUBLISHED or artifact.extra.get("Format") == "binary"
        # An extra file may lie anywhere in the checkout.
        if is_published and path.startswith(f"{top}/") and ".." not in path.removeprefix(top).split("/"):
            files[artifact.name] = path.removeprefix(f"{top}/")
            hashed += [artifact.name] if artifact.extra.get("Checksum") else []
    stated = max((str(artifact.extra.get("Checksum", "")) for artifact in artifacts), default="")
    algorithm = stated.rpartition(":")[0].replace("-", "_")
    sums = {artifact.name: algorithm for artifact in artifacts if artifact.type == "Checksum"}
    is_snapshot = version_of(metadata.tag) != metadata.version
    tag = metadata.version if is_snapshot else metadata.tag
    return Manifest(GORELEASER, tag, files, hashed if sums else [], sums, _BOOKKEEPING)


def _of_cargo_dist(stated: _Announcement) -> Manifest:
    app = stated.releases[0] if stated.releases else _App("")
    tag = stated.announcement_tag if version_of(stated.announcement_tag) else app.app_version or None
    names = [name for name, artifact in stated.artifacts.items() if artifact.get("name")]
    hashed = [name for name in names if stated.artifacts[name].get("checksum")]
    # Each is named for its algorithm, as tool.zip.sha512 is.
    files = [str(stated.artifacts[name]["checksum"]) for name in hashed]
    sums = {file: file.rpartition(".")[2].replace("-", "_") for file in files}
    return Manifest(CARGO_DIST, tag, {name: posixpath.basename(name) for name in names}, hashed, sums)
