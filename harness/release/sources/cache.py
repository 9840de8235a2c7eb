"""The cache of unpacked assets.

An entry is named after the asset's hash, and appears in one rename, so reading needs no lock.
A note ties a source's identity of an asset to its entry.
"""

import hashlib
import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from harness.errors import NoVerdict
from harness.files import cache_folder, hash_file, rename, write_whole
from harness.release.artifact import Stamp, UnpackedFile, stamp_of
from harness.release.sources.checksums import ALGORITHMS, ExpectedHash, verify

_FORMAT = "2"
_RECORD = "contents.json"
_PACKED = "packed"  # the folder that keeps a package as it came


class Asset(NamedTuple):
    """A file of a release that has been found, and not yet fetched."""

    name: str | None  # None for a package, whose file's name is known once it is saved
    save: Callable[[Path], Path]  # puts it into an empty folder, and returns the file
    identity: str | None  # changes whenever the bytes do; None if the source offers no such thing
    hashes: tuple[ExpectedHash, ...] = ()  # those that the source itself states


class Contents(Struct, kw_only=True):
    key: str  # its folder in the cache
    name: str
    hashes: dict[str, str]  # of the asset, by algorithm
    is_archive: bool
    files: dict[str, UnpackedFile]
    links: dict[str, str]  # each symbolic link, and the path where it ends
    paths: set[str]  # all that `root` held, folders too, as the file system spells it
    shut: dict[str, int]
    packed_stamp: Stamp | None  # of a wheel or an npm tarball, which is kept for installing

    @property
    def packed(self) -> Path | None:
        return (
            _entry_folder(self.key) / _PACKED / posixpath.basename(self.name) if self.packed_stamp else None
        )

    @property
    def root(self) -> Path:
        return _entry_folder(self.key) / "files"


def _entry_folder(key: str) -> Path:
    return cache_folder() / "releases" / key


def _paths_in(root: Path) -> set[str]:
    """Folders too. Links are not followed."""
    paths: set[str] = set()
    for parent, folders, files in os.walk(root):
        prefix = f"{Path(parent).relative_to(root).as_posix()}/".removeprefix("./")
        paths.update(prefix + name for name in folders + files)
    return paths


def _sweep(root: Path, shipped: set[str]) -> bool:
    """Removes what was added to an entry. False if something shipped is gone."""
    if root.is_symlink():
        return False
    for neighbour in root.parent.iterdir():
        # Another run may be writing the record, under a longer name.
        if neighbour.name not in (root.name, _PACKED) and _RECORD not in neighbour.name:
            _remove(neighbour)
    present = _paths_in(root)
    for name in sorted(present - shipped):
        _remove(root / name)
    return shipped <= present


def _remove(path: Path) -> None:
    import shutil

    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def obtain(asset: Asset, expected: Sequence[ExpectedHash], *, may_be_archive: bool) -> Contents:
    """The asset, unpacked. Nothing is unpacked before it is held to every expected hash."""
    note = _key(asset.identity or "", asset.name or "", str(may_be_archive))
    if asset.identity and (stored := _recall(note, expected)):
        return stored
    try:
        with _workspace(note) as work:
            if asset.identity and (stored := _recall(note, expected)):  # another run held the lock
                return stored
            file = asset.save(work)
            name = asset.name or file.name
            hashes = {algorithm: hash_file(file, algorithm) for algorithm in ALGORITHMS.values()}
            verify(name, hashes, expected)
            stored = _store(file, name, hashes, may_be_archive)
            if asset.identity:
                write_whole(_note_file(note), stored.key.encode())
            return stored
    except OSError as error:  # which says nothing about the release
        place = f" ({error.filename})" if error.filename else ""
        raise NoVerdict(
            f"cannot read the release or store it in the cache: {error.strerror or error}{place}",
            f"Check the permissions and the free space. NATIVE_SMOKE_CACHE moves it from {cache_folder()}.",
        ) from error


def is_remembered(fact: str) -> bool:
    return _note_file(_key(fact)).is_file()


def remember(fact: str) -> None:
    write_whole(_note_file(_key(fact)), b"")


def _recall(note: str, expected: Sequence[ExpectedHash]) -> Contents | None:
    try:
        stored = _load(_note_file(note).read_text("ascii"))
    except (OSError, ValueError):
        return None
    # A mismatch is judged on fresh bytes, so a warm cache gives the verdict of a cold one.
    agrees = stored and all(stored.hashes.get(one.algorithm) == one.value for one in expected)
    return stored if agrees else None


def _load(key: str) -> Contents | None:
    """The entry, unless it is absent or was altered. Only a file whose stamp moved is hashed again."""
    record = _entry_folder(key) / _RECORD
    try:
        stored = msgspec.json.decode(record.read_bytes(), type=Contents)
        root = stored.root
        if not _sweep(root, stored.paths):
            return None
        moved = False
        if stored.packed and stamp_of(stored.packed) != stored.packed_stamp:
            if hash_file(stored.packed) != stored.hashes["sha256"]:
                return None
            stored.packed_stamp, moved = stamp_of(stored.packed), True
        for name, member in stored.files.items():
            stamp = stamp_of(f"{root}/{name}")
            if stamp == member.stamp:
                continue
            if stamp[-1] != member.stamp[-1] or hash_file(root / name) != member.sha256:
                return None
            member.stamp, moved = stamp, True
        if os.name != "nt" and any(
            os.path.realpath(root / link) != os.path.realpath(root / end)
            for link, end in stored.links.items()
        ):
            return None
    except (OSError, ValueError, msgspec.DecodeError):
        return None
    if moved:
        with suppress(OSError):  # a read-only cache still serves
            write_whole(record, msgspec.json.encode(stored))
    return stored


def _store(file: Path, name: str, hashes: dict[str, str], may_be_archive: bool) -> Contents:
    from harness.release.sources.archive import unpack

    key = _key(hashes["sha256"], name, str(may_be_archive))
    with _workspace(key) as work:
        if stored := _load(key):
            return stored
        fresh = work / "new"
        is_archive, files, links, shut = unpack(file, name, fresh / "files", may_be_archive=may_be_archive)
        packed_stamp = None
        if name.endswith(".whl") or _is_npm_tarball(name, files):
            (fresh / _PACKED).mkdir()
            packed_stamp = stamp_of(rename(file, fresh / _PACKED / posixpath.basename(name)))
        stored = Contents(
            key=key,
            name=name,
            hashes=hashes,
            is_archive=is_archive,
            files=files,
            links=links,
            paths=_paths_in(fresh / "files"),
            shut=shut,
            packed_stamp=packed_stamp,
        )
        (fresh / _RECORD).write_bytes(msgspec.json.encode(stored))
        entry = _entry_folder(key)
        if entry.exists():
            rename(entry, work / "damaged")
        rename(fresh, entry)
        return stored


def _is_npm_tarball(name: str, files: Collection[str]) -> bool:
    """`npm pack` calls the one folder in it package. Other packers may call it anything."""
    tops = {file.partition("/")[0] for file in files}
    if not name.endswith(".tgz") or len(tops) != 1 or f"{min(tops)}/package.json" not in files:
        return False
    return tops == {"package"} or bool(re.search(r"-[0-9]+\.[0-9]+\.[0-9]+(-[\w.]+)?\.tgz$", name))


@contextmanager
def _workspace(key: str) -> Iterator[Path]:
    """An empty folder, held under a lock that dies with its process. It clears what a killed run left."""
    import shutil

    from filelock import FileLock

    work = cache_folder() / "releases" / "work" / key
    work.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(work.with_suffix(".lock")):
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        try:
            yield work
        finally:
            shutil.rmtree(work, ignore_errors=True)


def _note_file(key: str) -> Path:
    return cache_folder() / "releases" / "notes" / key


def _key(*parts: str) -> str:
    return hashlib.sha256(ascii((_FORMAT, *parts)).encode()).hexdigest()[:32]
