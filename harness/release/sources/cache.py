"""The cache of unpacked assets.

An entry is named after the asset's hash, and appears in one rename, so reading needs no lock.
A note ties a source's identity of an asset to its entry.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from harness.errors import NoVerdict
from harness.files import cache_folder, hash_file, rename, write_whole
from harness.release.artifact import Artifact, Stamp, Unpacked, stamp_of
from harness.release.sources.checksums import ExpectedHash

_FORMAT = "4"
_RECORD = "contents.json"

Package = TypeVar("Package", bound=Unpacked)


class Asset(NamedTuple):
    """A file of a release that has been found, and not yet fetched."""

    name: str  # empty for a package, whose file's name is known once it is saved
    save: Callable[[Path], Path]  # puts it into an empty folder, and returns the file
    identity: str | None  # changes whenever the bytes do; None if the source offers no such thing
    hashes: tuple[ExpectedHash, ...] = ()
    late_hashes: Callable[[], tuple[ExpectedHash, ...]] = tuple  # asked for only if it must be fetched
    checked_by: tuple[str, ...] = ()  # in words, what `save` itself verifies it with
    may_be_archive: bool = True  # even without an archive's extension
    in_full: bool = False  # of a wheel, only what the checks open is unpacked otherwise

    def held_to(self, stated: list[ExpectedHash]) -> "Asset":
        return self._replace(hashes=(*stated, *self.hashes))


class _Note(Struct):
    key: str  # of the entry
    hashes: dict[str, str]  # of the asset, by algorithm
    checked_by: list[str]


class _Record(Struct):
    unpacked: Unpacked  # with paths that are relative to the entry
    paths: set[str]  # all that the entry held, folders too, as the file system spells it
    files: dict[str, tuple[Stamp, str]]  # each with its hash


def obtain(asset: Asset) -> Unpacked:
    """Nothing is unpacked before it is held to every expected hash."""
    if unpacked := _recall(asset):
        return unpacked
    try:
        with _workspace(_note_for(asset).name) as work:
            return _recall(asset) or _fetch(asset, work)  # another run may have held the lock
    except OSError as error:  # which says nothing about the release
        place = f" ({error.filename})" if error.filename else ""
        raise NoVerdict(
            f"cannot read the release or store it in the cache: {error.strerror or error}{place}",
            f"Check the permissions and the free space. NATIVE_SMOKE_CACHE moves it from {cache_folder()}.",
        ) from error


def in_full(unpacked: Package) -> Package:
    """With every file on disk, for a run straight from a wheel."""
    packed = unpacked.packed
    if packed is None or all(member.stamp for member in unpacked.files.values()):
        return unpacked
    name, identity = unpacked.asset, f"content {unpacked.sha256}"
    full = obtain(
        Asset(name, lambda folder: shutil.copyfile(packed, folder / "copy"), identity, in_full=True)
    )
    if isinstance(unpacked, Artifact):
        unpacked = replace(unpacked, binary=full.root / unpacked.binary_name)
    return replace(unpacked, root=full.root, files=full.files)


def was_fetched(asset: Asset) -> bool:
    return _note_for(asset).is_file()


def _recall(asset: Asset) -> Unpacked | None:
    try:
        note = msgspec.json.decode(_note_for(asset).read_bytes(), type=_Note)
    except (OSError, msgspec.DecodeError):
        return None
    # A mismatch is judged on fresh bytes, so a warm cache gives the verdict of a cold one.
    agrees = all(note.hashes.get(expected.algorithm) == expected.value for expected in asset.hashes)
    unpacked = _load(note.key) if agrees else None
    return unpacked and _as_verified(unpacked, asset, note)


def _fetch(asset: Asset, work: Path) -> Unpacked:
    from harness.release.sources.archive import is_unnamed_archive

    file = asset.save(work)
    name, late = asset.name or file.name, asset.late_hashes()
    algorithms = {"sha256", *(expected.algorithm for expected in asset.hashes + late)}
    hashes = {algorithm: hash_file(file, algorithm) for algorithm in algorithms}
    for expected in asset.hashes + late:
        expected.verify(name, hashes[expected.algorithm])
    # Any other file is unpacked in one way alone, and so is fetched once.
    ways = [asset.may_be_archive] if is_unnamed_archive(file, name) else [False, True]
    key = _key(hashes["sha256"], name, ways, asset.in_full)
    with _workspace(key) as fresh:
        unpacked = _load(key) or _store(file, asset._replace(name=name), hashes["sha256"], key, fresh)
    note = _Note(key, hashes, [expected.by for expected in late])
    for way in ways if asset.identity else ():
        write_whole(_note_for(asset._replace(may_be_archive=way)), msgspec.json.encode(note))
    return _as_verified(unpacked, asset, note)


def _as_verified(unpacked: Unpacked, asset: Asset, note: _Note) -> Unpacked:
    means = [*asset.checked_by, *note.checked_by, *(expected.by for expected in asset.hashes)]
    return replace(unpacked, verified_by=tuple(dict.fromkeys(means)))


def _load(key: str) -> Unpacked | None:
    """The entry, less what was added to it. None if it is absent or was altered."""
    entry = _releases() / key
    try:
        content = (entry / _RECORD).read_bytes()
        record = msgspec.json.decode(content, type=_Record, dec_hook=lambda _, path: entry / path)
        present = _paths_in(entry)
        for name in sorted(present - record.paths):
            if (entry / name).is_dir() and not (entry / name).is_symlink():
                shutil.rmtree(entry / name)
            else:
                (entry / name).unlink(missing_ok=True)
        return record.unpacked if record.paths <= present and _is_intact(entry, record) else None
    except (OSError, ValueError, msgspec.DecodeError):
        return None


def _is_intact(entry: Path, record: _Record) -> bool:
    """Only a file whose stamp moved is hashed again."""
    for name, (stamp, sha256) in record.files.items():
        now = stamp_of(f"{entry}/{name}")
        if now != stamp and (now[-1] != stamp[-1] or hash_file(entry / name) != sha256):
            return False
    root, links = record.unpacked.root, record.unpacked.links
    return os.name == "nt" or all(
        os.path.realpath(root / link) == os.path.realpath(root / end) for link, end in links.items()
    )


def _store(file: Path, asset: Asset, sha256: str, key: str, work: Path) -> Unpacked:
    from harness.release.sources.archive import unpack

    fresh, entry = work / "new", _releases() / key
    unpacked = unpack(file, asset, sha256, fresh / "files")
    files = {f"files/{name}": (one.stamp, one.sha256) for name, one in unpacked.files.items() if one.stamp}
    packed = None
    if asset.name.endswith(".whl") or _is_npm_tarball(asset.name, unpacked.files):
        packed = Path(Path(asset.name).name)  # kept as it came, for installing
        files[packed.name] = stamp_of(rename(file, fresh / packed)), sha256
    relative = replace(unpacked, root=Path("files"), packed=packed)
    record = _Record(relative, _paths_in(fresh) | {_RECORD}, files)
    (fresh / _RECORD).write_bytes(msgspec.json.encode(record, enc_hook=str))
    if entry.exists():
        rename(entry, work / "damaged")
    rename(fresh, entry)
    return replace(unpacked, root=entry / "files", packed=packed and entry / packed)


def _is_npm_tarball(name: str, files: Collection[str]) -> bool:
    """`npm pack` calls the one folder in it package. Other packers may call it anything."""
    tops = {file.partition("/")[0] for file in files}
    if not name.endswith(".tgz") or len(tops) != 1 or f"{min(tops)}/package.json" not in files:
        return False
    return tops == {"package"} or bool(re.search(r"-[0-9]+\.[0-9]+\.[0-9]+(-[\w.]+)?\.tgz$", name))


def _paths_in(root: Path) -> set[str]:
    """Folders too. Links are not followed."""
    paths: set[str] = set()
    for parent, folders, files in os.walk(root):
        prefix = f"{Path(parent).relative_to(root).as_posix()}/".removeprefix("./")
        paths.update(prefix + name for name in folders + files)
    return paths


@contextmanager
def _workspace(key: str) -> Iterator[Path]:
    """An empty folder, held under a lock that dies with its process. It clears what a killed run left."""
    from filelock import FileLock

    work = _releases() / "work" / key
    work.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(work.with_suffix(".lock")):
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        try:
            yield work
        finally:
            shutil.rmtree(work, ignore_errors=True)


def note_named(*identity: object) -> Path:
    """Where a source may keep what else it has learned of a release."""
    return _releases() / "notes" / _key(*identity)


def _releases() -> Path:
    return cache_folder() / "releases"


def _note_for(asset: Asset) -> Path:
    return note_named(asset.identity, asset.name, asset.may_be_archive, asset.in_full)


def _key(*parts: object) -> str:
    return hashlib.sha256(ascii((_FORMAT, *parts)).encode()).hexdigest()[:32]
