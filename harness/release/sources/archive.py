"""Unpacks an asset: tells which format it has, and reads it to its very end."""

import bz2
import errno
import gzip
import hashlib
import lzma
import os
import posixpath
import shutil
import stat
import sys
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, cast

from msgspec.structs import replace

from harness.errors import BrokenRelease, NoVerdict
from harness.file_format import format_of, is_native_code
from harness.files import hash_file, rename
from harness.interrupts import raise_if_stopped
from harness.release.artifact import Unpacked, UnpackedFile, is_system_package, stamp_of
from harness.release.binary.reading import is_named_as_native
from harness.release.sources.cache import Asset

MAX_UNPACKED_BYTES = 4 * 1024**3
MAX_MEMBERS = 100_000
MAX_DEPTH = 100
MAX_LINK_HOPS = 40
CHUNK = 1024**2

_ZEROS = bytes(CHUNK)
_FOLDER_ACCESS = stat.S_IRUSR | stat.S_IXUSR
if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


# Each compression's first bytes, and its reader. pzstd writes a skippable frame first.
_COMPRESSIONS: dict[str, tuple[tuple[bytes, ...], Callable[[IO[bytes]], Any]]] = {
    "gzip": ((b"\x1f\x8b",), gzip.open),
    "xz": ((b"\xfd7zXZ\x00",), lzma.open),
    "bzip2": ((b"BZh",), bz2.open),
    "zstd": ((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"), zstd.open),
}
# What reading a cut or damaged archive raises.
DAMAGE = (
    *(OSError, EOFError, ValueError, RuntimeError),
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstd.ZstdError),
)
_MAX_HEADER_BYTES = 4 * CHUNK


class Unpacker:
    """Writes an archive's members into one folder, which none of them can leave, and records each.

    Symbolic links are made last, so nothing is ever written through one.
    With `in_part`, a member that no check opens is read to its end and listed, but not written.
    """

    def __init__(self, root: Path, asset: str, *, in_part: bool = False) -> None:
        root.mkdir(parents=True)
        self._root = root
        self._asset = asset
        self._in_part = in_part
        self._files: dict[str, UnpackedFile] = {}
        self._links: dict[str, str] = {}
        self._shut: dict[str, int] = {}
        self._size = 0
        self._members = 0

    def unsafe(self, problem: str) -> BrokenRelease:
        hint = "Pack only plain files, folders and links, with paths that stay inside the archive."
        return BrokenRelease("archive", f"the archive {self._asset} {problem}", hint)

    def check_limits(self, size: int, members: int) -> None:
        if size > MAX_UNPACKED_BYTES or members > MAX_MEMBERS:
            message = f"the archive {self._asset} unpacks past 4 GiB, or has over {MAX_MEMBERS:,} members"
            raise BrokenRelease("archive", message, "Check what the packing step took in.")

    def adopt(self, name: str, file: Path) -> None:
        """Take over a bare file. A download has no mode, so it gets its exec bit here."""
        name = self._admit(name)
        self._seal(name, hash_file(rename(file, self._place(name))), executable=True)

    def add_folder(self, name: str, mode: int | None) -> None:
        """`mode` is None where the archive stores none."""
        name = self._admit(name)
        if not self._in_part:
            self._place(name).mkdir(exist_ok=True)
        self._note_access(f"{name or '.'}/", mode, _FOLDER_ACCESS)

    def add_file(self, name: str, stream: IO[bytes], size: int | None, mode: int | None) -> None:
        name = self._admit(name)
        self._note_access(name, mode, stat.S_IRUSR)
        self.check_limits(self._size + (size or 0), 0)
        executable, start = bool((mode or 0) & stat.S_IXUSR), self._size
        chunk = self._next_chunk(stream)
        # The checks open a wheel's metadata, its native files, and what may be a damaged one.
        may_be_native = (
            "." not in posixpath.basename(name) or is_native_code(chunk) or is_named_as_native(name)
        )
        if self._in_part and not may_be_native and ".dist-info/" not in name:
            while chunk:
                chunk = self._next_chunk(stream)
            self._files[name] = UnpackedFile(self._size - start, executable)
            return
        digest = hashlib.sha256()
        with self._place(name).open("wb") as file:
            while chunk:
                digest.update(chunk)
                if chunk == _ZEROS:  # a hole keeps a bomb of zeros off the disk
                    file.seek(CHUNK, os.SEEK_CUR)
                else:
                    file.write(chunk)
                chunk = self._next_chunk(stream)
            file.truncate()
        self._seal(name, digest.hexdigest(), executable=executable)

    def _next_chunk(self, stream: IO[bytes]) -> bytes:
        raise_if_stopped()
        chunk = stream.read(CHUNK)
        self._size += len(chunk)
        self.check_limits(self._size, 0)
        return chunk

    def _note_access(self, name: str, mode: int | None, needed: int) -> None:
        self._shut.pop(name, None)  # the last entry of a name wins
        if mode is not None and mode & needed != needed:
            self._shut[name] = stat.S_IMODE(mode)

    def add_hardlink(self, name: str, target: str) -> None:
        target = self._inside(target)
        if target not in self._files:
            raise self.unsafe(f"links {name!r} to {target!r}, which is no file in it")
        if self._inside(name) != target:
            with (self._root / target).open("rb") as stream:
                self.add_file(name, stream, None, 0o755 if self._files[target].executable else 0o644)

    def add_symlink(self, name: str, target: str) -> None:
        name = self._admit(name)
        if target.startswith("/") and is_system_package(self._asset):  # which is installed at the root
            target = posixpath.relpath(target, posixpath.dirname(f"/{name}"))
        self._links[name] = target

    def finish(self, sha256: str) -> Unpacked:
        ends = {link: self._follow(link) for link in self._links}
        root, files = self._root, self._files
        if not files:
            raise BrokenRelease("archive", f"{self._asset} holds no files", "Check the packing step.")
        places = {link: self._place(link) for link in self._links}  # all folders, before any link
        for link, target in self._links.items():
            path = places[link]
            if link in files or os.path.lexists(path):
                raise self.unsafe(f"stores {link!r} as a link and writes to it or through it")
            if os.name != "nt":
                path.symlink_to(target)
            elif ends[link] in files and files[ends[link]].stamp:  # on Windows a link takes a privilege
                self._size += files[ends[link]].size
                self.check_limits(self._size, 0)
                shutil.copyfile(root / ends[link], path)
        return Unpacked(asset=self._asset, sha256=sha256, root=root, files=files, links=ends, shut=self._shut)

    def _admit(self, name: str) -> str:
        self._members += 1
        self.check_limits(0, self._members)
        return self._inside(name)

    def _place(self, name: str) -> Path:
        path = self._root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _inside(self, name: str) -> str:
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if _is_absolute(name) or _is_absolute("/".join(parts)) or ".." in name.replace("\\", "/").split("/"):
            raise self.unsafe(f"escapes its folder with the path {name!r}")
        if len(parts) > MAX_DEPTH:
            raise self.unsafe(f"nests folders more than {MAX_DEPTH} deep")
        if os.name == "nt" and ":" in name:
            raise self.unsafe(f"holds {name!r}, which Windows cannot store")
        return "/".join(parts)

    def _follow(self, link: str) -> str:
        """Where a link ends, walked as the kernel would: a chain of harmless links can lead outside."""
        reached: list[str] = []
        ahead = link.split("/")[::-1]
        hops = 0
        escape = f"escapes its folder with the link {link!r} to {self._links[link]!r}"
        while ahead:
            part = ahead.pop()
            if part == "..":
                if not reached:
                    raise self.unsafe(escape)
                reached.pop()
            elif (target := self._links.get("/".join([*reached, part]))) is not None:
                if _is_absolute(target):
                    raise self.unsafe(escape)
                if (hops := hops + 1) > MAX_LINK_HOPS or not 0 < len(target) <= 4096:
                    raise self.unsafe(f"holds the link {link!r}, which leads nowhere")
                ahead += target.split("/")[::-1]
            elif part not in ("", "."):
                reached.append(part)
        return "/".join(reached)

    def _seal(self, name: str, sha256: str, *, executable: bool) -> None:
        path = self._root / name
        with path.open("rb") as file:
            head = file.read(64)
            file.seek(int.from_bytes(head[60:], "little"))
            is_pe = format_of(head) == "PE" and file.read(4) == b"PE\0\0"
        is_unix = format_of(head) in ("ELF", "Mach-O")
        path.chmod(0o755 if executable else 0o644)
        earlier = time.time() - 10  # so that a write within the same clock tick still moves the stamp
        os.utime(path, (earlier, earlier))
        is_program = is_unix or (executable and format_of(head) == "script")
        stamp = stamp_of(path)
        self._files[name] = UnpackedFile(stamp[0], executable, sha256, stamp, is_program, is_unix or is_pe)


def _is_absolute(path: str) -> bool:
    """On any system."""
    return path.startswith(("/", "\\")) or (path[:1].isalpha() and path[1:2] == ":")


def decompressed(raw: IO[bytes], start: int = 0) -> tuple[str | None, IO[bytes]]:
    """The stream's compression, by its first bytes, and its content. With none, that is `raw` itself."""
    raw.seek(start)
    head = raw.read(8)
    raw.seek(start)
    for compression, (magic, reader) in _COMPRESSIONS.items():
        if head.startswith(magic):
            return compression, reader(raw)
    return None, raw


class ForwardReader:
    """A stream as tarfile wants it, which refuses headers and padding of absurd size."""

    def __init__(self, stream: IO[bytes], unpacker: Unpacker) -> None:
        self._stream = stream
        self._unpacker = unpacker
        self._position = 0
        self.last_read = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _MAX_HEADER_BYTES:
            raise ValueError("a header states an impossible size")
        self.last_read = self._stream.read(size)
        self._position += len(self.last_read)
        self._unpacker.check_limits(self._position, 0)
        return self.last_read

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True

    def seek(self, position: int) -> int:
        if position < self._position:
            raise ValueError("a header points backwards")
        while self._position < position and self.read(min(CHUNK, position - self._position)):
            pass
        return self._position


_ENDINGS = {
    "tar": (".tar",),
    "zip": (".zip", ".whl"),
    "gzip": (".gz", ".tgz"),
    "xz": (".xz", ".txz"),
    "bzip2": (".bz2", ".tbz2", ".tbz"),
    "zstd": (".zst", ".tar.zstd", ".tzst"),
}
_TARS = (".tgz", ".txz", ".tbz2", ".tbz", ".tzst")
_CAUSED_BY_CONTENT = (None, errno.EINVAL, errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG)
_EMPTY_ZIP = b"PK\x05\x06"
_ZIP_MADE_ON_UNIX = (3, 19)
_MAX_LINK_BYTES = 4096
_REPACK = "Pack it again from the built files, and upload it whole."


def unpack(file: Path, asset: Asset, sha256: str, root: Path) -> Unpacked:
    name = asset.name
    unpacker = Unpacker(root, name, in_part=name.endswith(".whl") and not asset.in_full)
    try:
        if is_system_package(name):
            from harness.release.sources.system_packages import unpack_system_package

            return unpack_system_package(file, name, sha256, unpacker)
        is_archive = _read(file, posixpath.basename(name), unpacker, asset.may_be_archive)
        return replace(unpacker.finish(sha256), is_archive=is_archive)
    except NotImplementedError as error:
        raise NoVerdict(f"cannot unpack {name}: {error}", "Pack it with deflate, zip's default.") from error
    except DAMAGE as error:
        if isinstance(error, OSError) and error.errno not in _CAUSED_BY_CONTENT:
            raise
        reason = getattr(error, "strerror", None) or error
        raise BrokenRelease("archive", f"{name} is damaged or truncated: {reason}", _REPACK) from error


def _read(file: Path, name: str, unpacker: Unpacker, may_be_archive: bool) -> bool:
    actual = _format_of(file)
    promised = _promised_by(name)
    if promised and actual != promised:
        content = f"{actual} data" if actual else "empty, or in no archive format"
        message = f"the extension of {name} promises {promised} data, but the file is {content}"
        raise BrokenRelease("archive", message, "Pack it in that format, or rename it.")
    is_bare = not promised and (not actual or not may_be_archive or name.lower().endswith(".jar"))
    if actual == "zip" and not promised and not is_bare:  # a jar may have any name
        with zipfile.ZipFile(file) as archive:
            is_bare = "META-INF/MANIFEST.MF" in archive.namelist()
    if is_bare:
        unpacker.adopt(name, file)
        return False
    if actual == "zip":
        _read_zip(file, unpacker)
        return True
    with file.open("rb") as raw:
        path = Path(name.lower())
        is_tar = actual == "tar" or path.suffix in _TARS or path.stem.endswith(".tar")
        is_tar = is_tar or _is_tar(decompressed(raw)[1].read(tarfile.BLOCKSIZE))
        if is_tar:
            read_tar(raw, unpacker)
        else:
            unpacker.add_file(Path(name).stem, decompressed(raw)[1], size=None, mode=0o755)
    return is_tar


def is_unnamed_archive(file: Path, name: str) -> bool:
    return not _promised_by(name) and _format_of(file) is not None


def _promised_by(name: str) -> str | None:
    return next((kind for kind in _ENDINGS if name.lower().endswith(_ENDINGS[kind])), None)


def _format_of(file: Path) -> str | None:
    with file.open("rb") as raw:
        head = raw.read(tarfile.BLOCKSIZE)
        if _is_tar(head):
            return "tar"
        if format_of(head) == "zip" or head.startswith(_EMPTY_ZIP):
            return "zip"
        return decompressed(raw)[0]


def _is_tar(head: bytes) -> bool:
    try:  # the v7 format has no magic, only its header's checksum
        tarfile.TarInfo.frombuf(head, "utf-8", "replace")
    except tarfile.HeaderError:
        return False
    return True


def _read_zip(file: Path, unpacker: Unpacker) -> None:
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        unpacker.check_limits(sum(member.file_size for member in members), len(members))
        for member in members:
            mode = member.external_attr >> 16 if member.create_system in _ZIP_MADE_ON_UNIX else 0
            name = member.filename.replace("\\", "/")  # as old PowerShell writes them
            if name.endswith("/"):
                unpacker.add_folder(name, stat.S_IMODE(mode) or None)
                continue
            with archive.open(member.filename if member.flag_bits & 1 else member) as stream:
                if stat.S_ISLNK(mode):
                    unpacker.add_symlink(name, stream.read(_MAX_LINK_BYTES).decode())
                else:
                    unpacker.add_file(name, stream, member.file_size, stat.S_IMODE(mode) or None)


def read_tar(raw: IO[bytes], unpacker: Unpacker) -> None:
    raw.seek(0)
    is_compressed = not _is_tar(raw.read(tarfile.BLOCKSIZE))  # a member's name may begin like bzip2
    raw.seek(0)
    reader = ForwardReader(decompressed(raw)[1] if is_compressed else raw, unpacker)
    with tarfile.open(fileobj=cast(IO[bytes], reader), mode="r:", encoding="utf-8", errors="replace") as tar:
        for member in tar:
            if member.isdir():
                unpacker.add_folder(member.name, member.mode)
            elif member.issym():
                unpacker.add_symlink(member.name, member.linkname)
            elif member.islnk():
                unpacker.add_hardlink(member.name, member.linkname)
            elif member.isreg() and (stream := tar.extractfile(member)):
                unpacker.add_file(member.name, stream, member.size, member.mode)
            else:
                raise unpacker.unsafe(f"holds {member.name!r}, which is a device or a pipe")
    # tarfile takes a cut or garbled header for the end. A compressed stream has an end mark of its own.
    if reader.last_read != bytes(tarfile.BLOCKSIZE) and (reader.last_read or not is_compressed):
        raise EOFError("it ends before the tar's end marker")
    reader.seek(sys.maxsize)  # a compression's checksum is at the very end
