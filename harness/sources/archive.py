"""Telling an asset's format, and reading its members."""

import errno
import lzma
import posixpath
import stat
import tarfile
import zipfile
import zlib
from pathlib import Path
from typing import IO, cast

from harness.errors import BrokenRelease, NoVerdict
from harness.sources.contents import Member
from harness.sources.streams import COMPRESSIONS, ForwardReader, decompressed
from harness.sources.unpacker import Unpacker

_MAGIC = {
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"\x1f\x8b": "gzip",
    b"\xfd7zXZ\x00": "xz",
    b"BZh": "bzip2",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x50\x2a\x4d\x18": "zstd",  # a skippable frame, which pzstd writes first
}
_ARCHIVE_ENDINGS = {
    "zip": (".zip", ".whl"),
    "tar": (".tar",),
    "gzip": (".tar.gz", ".tgz"),
    "xz": (".tar.xz", ".txz"),
    "bzip2": (".tar.bz2", ".tbz2", ".tbz"),
    "zstd": (".tar.zst", ".tar.zstd", ".tzst"),
}
_COMPRESSED_ENDINGS: dict[str, tuple[str, ...]] = {
    "gzip": (".gz",),
    "xz": (".xz",),
    "bzip2": (".bz2",),
    "zstd": (".zst",),
}
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError)
_CAUSED_BY_CONTENT = (None, errno.EINVAL, errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG)
_ZIP_MADE_ON_UNIX = (3, 19)
_MAX_LINK_BYTES = 4096
_REPACK = "Pack it again from the built files, and upload it whole."


def unpack(
    file: Path, name: str, root: Path, *, may_be_archive: bool
) -> tuple[bool, dict[str, Member], dict[str, str]]:
    """Fill `root`. Returns whether the asset is an archive, its files and its links."""
    unpacker = Unpacker(root, name)
    try:
        is_archive = _read(file, posixpath.basename(name), unpacker, may_be_archive)
        return is_archive, *unpacker.finish()
    except NotImplementedError as error:
        raise NoVerdict(f"cannot unpack {name}: {error}", "Pack it with deflate, zip's default.") from error
    except (*_DAMAGE, RuntimeError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in _CAUSED_BY_CONTENT:
            raise
        reason = getattr(error, "strerror", None) or error
        raise BrokenRelease("archive", f"{name} is damaged or truncated: {reason}", _REPACK) from error


def _read(file: Path, name: str, unpacker: Unpacker, may_be_archive: bool) -> bool:
    actual = _format_of(file)
    as_archive = _promised(name, _ARCHIVE_ENDINGS)
    promised = as_archive or _promised(name, _COMPRESSED_ENDINGS)
    if promised and actual != promised:
        content = f"{actual} data" if actual else "in no archive format" if file.stat().st_size else "empty"
        raise BrokenRelease(
            "archive",
            f"the extension of {name} promises {promised} data, but the file is {content}",
            "Tools that go by the extension fail on it. Pack it in that format, or rename it.",
        )
    if not promised and (not actual or not may_be_archive or _is_jar(file, name, actual)):
        unpacker.adopt(name, file)
        return False
    if actual == "zip":
        _read_zip(file, unpacker)
        return True
    with decompressed(file, actual) as stream:
        is_tar = bool(as_archive) or _is_tar(stream.read(tarfile.BLOCKSIZE))
    with decompressed(file, actual) as stream:
        if is_tar:
            _read_tar(ForwardReader(stream, unpacker), unpacker, is_compressed=actual in COMPRESSIONS)
        else:
            unpacker.add_file(Path(name).stem, stream, size=None, executable=True)
    return is_tar


def _promised(name: str, endings: dict[str, tuple[str, ...]]) -> str | None:
    return next((kind for kind in endings if name.lower().endswith(endings[kind])), None)


def _format_of(file: Path) -> str | None:
    with file.open("rb") as stream:
        head = stream.read(tarfile.BLOCKSIZE)
    return "tar" if _is_tar(head) else next((_MAGIC[m] for m in _MAGIC if head.startswith(m)), None)


def _is_tar(head: bytes) -> bool:
    if head[257:262] == b"ustar":
        return True
    try:  # the v7 format has no magic, only its header's checksum
        tarfile.TarInfo.frombuf(head, "utf-8", "replace")
    except tarfile.HeaderError:
        return False
    return True


def _is_jar(file: Path, name: str, actual: str) -> bool:
    if name.lower().endswith(".jar"):
        return True
    if actual != "zip":
        return False
    with zipfile.ZipFile(file) as archive:
        return "META-INF/MANIFEST.MF" in archive.namelist()


def _read_zip(file: Path, unpacker: Unpacker) -> None:
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        unpacker.check_limits(sum(member.file_size for member in members), len(members))
        for member in members:
            mode = member.external_attr >> 16 if member.create_system in _ZIP_MADE_ON_UNIX else 0
            name = member.filename.replace("\\", "/")  # as old PowerShell writes them
            if name.endswith("/"):
                unpacker.add_folder(name)
                continue
            with archive.open(member.filename if member.flag_bits & 1 else member) as stream:
                if stat.S_ISLNK(mode):
                    unpacker.add_symlink(name, stream.read(_MAX_LINK_BYTES).decode())
                else:
                    unpacker.add_file(name, stream, member.file_size, bool(mode & stat.S_IXUSR))


def _read_tar(reader: ForwardReader, unpacker: Unpacker, *, is_compressed: bool) -> None:
    with tarfile.open(fileobj=cast(IO[bytes], reader), mode="r:", encoding="utf-8", errors="replace") as tar:
        for member in tar:
            if member.isdir():
                unpacker.add_folder(member.name)
            elif member.issym():
                unpacker.add_symlink(member.name, member.linkname)
            elif member.islnk():
                unpacker.add_hardlink(member.name, member.linkname)
            elif member.isreg() and (stream := tar.extractfile(member)):
                unpacker.add_file(member.name, stream, member.size, bool(member.mode & stat.S_IXUSR))
            else:
                raise unpacker.unsafe(f"holds {member.name!r}, which is a device or a pipe")
    # tarfile takes a cut or garbled header for the end. A compressed stream has an end mark of its own.
    if reader.last_read != bytes(tarfile.BLOCKSIZE) and (reader.last_read or not is_compressed):
        raise EOFError("it ends before the tar's end marker")
    reader.drain()
