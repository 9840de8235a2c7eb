"""A `.deb` or an `.rpm`: its files, the processor that it is for, and the packages that it needs."""

import io
import re
import struct
import tarfile
import tempfile
from email.parser import BytesHeaderParser
from pathlib import Path
from typing import IO

import arpy
import rpmfile
from msgspec.structs import replace
from rpmfile.errors import RPMError

from harness.platforms import Claim, arch_named
from harness.release.artifact import Unpacked
from harness.release.sources.archive import CHUNK, Unpacker, decompressed, read_tar

_SPELLINGS = {"deb": {"x86_64": "amd64", "aarch64": "arm64"}, "rpm": {"amd64": "x86_64", "arm64": "aarch64"}}
_MALFORMED = (arpy.ArchiveFormatError, RPMError, struct.error, AssertionError, LookupError, TypeError)


def unpack_system_package(file: Path, name: str, sha256: str, unpacker: Unpacker) -> Unpacked:
    """Raises one of DAMAGE if it is not whole."""
    kind = name[-3:].lower()
    with file.open("rb") as raw:
        try:
            architecture, needs = (_read_deb if kind == "deb" else _read_rpm)(raw, unpacker)
        except _MALFORMED as error:
            raise ValueError(f"it is no whole {name[-4:]} package") from error
    arch, misspelt = arch_named(architecture), _SPELLINGS[kind].get(architecture, "")
    claims = (Claim("system", architecture, "linux", arch, misspelt=misspelt),) if arch else ()
    return replace(unpacker.finish(sha256), is_archive=True, claims=claims, dependencies=tuple(needs))


def _read_deb(raw: IO[bytes], unpacker: Unpacker) -> tuple[str, list[str]]:
    if raw.read(8) != b"!<arch>\n":  # arpy would follow a thin archive to other files
        raise ValueError("it does not begin as a .deb does")
    raw.seek(0)
    archive = arpy.Archive(fileobj=raw)
    archive.read_all_headers()
    parts = {name.partition(b".tar")[0]: part for name, part in archive.archived_files.items()}
    control = b""
    with tarfile.open(fileobj=decompressed(parts[b"control"])[1], mode="r|") as tar:
        for member in tar:
            unpacker.check_limits(member.offset_data + member.size, 0)
            if member.name.removeprefix("./") == "control" and (stream := tar.extractfile(member)):
                control = stream.read(CHUNK)
    fields = BytesHeaderParser().parsebytes(control)
    if not all(key in fields for key in ("Package", "Version", "Architecture")):
        raise ValueError("its control file lacks Package, Version or Architecture")
    read_tar(parts[b"data"], unpacker)
    needs = ",".join(str(fields.get(key, "")) for key in ("Pre-Depends", "Depends", "Recommends"))
    return str(fields["Architecture"]), re.findall(r"(?:^|[,|])\s*([\w.+-]+)", needs)


class _Rpm(rpmfile.RPMFile):  # type: ignore[misc]
    data_file: IO[bytes] = io.BytesIO()  # its own would need another zstd, and hold all of it in memory


def _read_rpm(raw: IO[bytes], unpacker: Unpacker) -> tuple[str, list[str]]:
    rpm = _Rpm(fileobj=raw)
    with tempfile.TemporaryFile() as payload:
        stream = decompressed(raw, rpm.data_offset)[1]
        while chunk := stream.read(CHUNK):
            unpacker.check_limits(payload.write(chunk) + payload.tell(), 0)
        payload.seek(max(payload.tell() - 1024, 0))
        if b"TRAILER!!!" not in payload.read():
            raise EOFError("it ends before its list of files does")
        payload.seek(0)
        if payload.read(6) != b"070701":
            raise NotImplementedError("its files are not in the cpio format of rpm 4")
        payload.seek(0)
        rpm.data_file = payload
        for member in rpm.getmembers():
            name, content = member.name.lstrip("/"), rpm.extractfile(member)
            if member.issymlink:
                unpacker.add_symlink(name, content.read(CHUNK).decode())
            else:
                unpacker.add_file(name, content, member.size, member.mode)
    required = rpm.headers.get("requirename") or []
    names = [name.decode() for name in ([required] if isinstance(required, bytes) else required)]
    return rpm.headers["arch"].decode(), [name for name in names if not name.startswith(("rpmlib(", "/"))]
