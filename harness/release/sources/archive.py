"""The formats of an asset: telling which it has, and reading it to its very end."""

import bz2
import errno
import gzip
import lzma
import posixpath
import stat
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, cast

from msgspec.structs import replace

from harness.errors import BrokenRelease, NoVerdict
from harness.file_format import format_of
from harness.release.artifact import Unpacked, is_system_package
from harness.release.sources.cache import Asset
from harness.release.sources.unpacker import CHUNK, Unpacker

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
