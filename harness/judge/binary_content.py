"""What can be compared of binary content that differs from run to run: an archive's members, or a format."""

import hashlib
import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from os.path import commonprefix
from typing import IO

from harness.release.sources.archive import DAMAGE, decompressed
from harness.text import as_text

MAX_UNPACKED = 256 * 1024**2
MAX_MEMBERS = 20_000
_LONGEST_SHOWN = 64 * 1024  # a larger member is listed by its hash
_DEEPEST = 3  # archives within archives
_SAMPLED = 4 * 1024**2  # bytes that are compressed to judge the rest by
_DIGITS = b"0123456789"


def archive_listing(data: bytes) -> str | None:
    """Each member's name and content, without times, owners or order. None unless it is a whole archive."""
    try:
        lines = _Lister().lines(data, "", _DEEPEST)
    except DAMAGE:
        return None
    return None if lines is None else "".join(f"{line}\n" for line in lines)


class _Lister:
    def __init__(self) -> None:
        self._room, self._members = MAX_UNPACKED, 0

    def lines(self, data: bytes, prefix: str, depth: int) -> list[str] | None:
        compression, stream = decompressed(io.BytesIO(data))
        if compression:
            return [f"== {prefix}({compression})", *self._of_member(self._read(stream), prefix, depth)]
        if data[257:262] == b"ustar":
            kind, members = "tar", self._of_tar(data)
        elif data.startswith(b"PK") or zipfile.is_zipfile(io.BytesIO(data)):
            kind, members = "zip", self._of_zip(data)
        else:
            return None
        lines = [f"== {prefix}({kind})"]
        for name, content in sorted(members):
            lines += [f"== {prefix}{name}", *self._of_member(content, f"{prefix}{name}/", depth)]
        return lines

    def _of_member(self, data: bytes, prefix: str, depth: int) -> list[str]:
        text = as_text(data)
        if text is not None and len(data) <= _LONGEST_SHOWN:
            return text.split("\n") if text else []
        inner = self.lines(data, prefix, depth - 1) if text is None and depth else None
        return inner or [f"starts {data[:2].hex()}, sha256 {hashlib.sha256(data).hexdigest()}"]

    def _of_zip(self, data: bytes) -> Iterator[tuple[str, bytes]]:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for member in archive.infolist():
                with archive.open(member) as content:
                    yield _named(member.filename, member.external_attr >> 16), self._read(content)

    def _of_tar(self, data: bytes) -> Iterator[tuple[str, bytes]]:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
            for member in archive:
                content = archive.extractfile(member) if member.isreg() else None
                name = _named(member.name + "/" * member.isdir(), member.mode * member.isreg())
                yield name, self._read(content or io.BytesIO(member.linkname.encode(errors="replace")))

    def _read(self, stream: IO[bytes]) -> bytes:
        data = stream.read(self._room + 1)
        self._room, self._members = self._room - len(data), self._members + 1
        if self._room < 0 or self._members > MAX_MEMBERS:
            raise ValueError("it holds too much")
        return data


def _named(name: str, mode: int) -> str:
    name = name.encode(errors="backslashreplace").decode()
    return f"{name} (executable)" if mode & 0o100 and not name.endswith("/") else name


def outline_of(samples: Sequence[bytes]) -> str:
    """What all samples share, as a snapshot: their size, how well they compress, and their format's marks."""
    words = [f"about {len(samples[0])} bytes", f"{_packed_size(samples[0])} packed"]
    start = _shared_start([sample[:8] for sample in samples])
    end = _shared_start([sample[-8:][::-1] for sample in samples])[::-1]
    # Less than that, or digits, may be the slow part of a clock.
    if len(start) >= 4 and (mark := start[:4].rstrip(_DIGITS)):
        words.append(f"starts {mark.hex()}")
    if len(end) >= 6 and set(end[-4:]).isdisjoint(_DIGITS + b"\0"):
        words.append(f"ends {end[-4:].hex()}")
    return f"{{~{', '.join(words)}}}\n"


def _shared_start(samples: Sequence[bytes]) -> bytes:
    return commonprefix(samples) or b""  # noqa: RUF071 - no paths


def has_outline(data: bytes, outline: re.Match[str]) -> bool:
    if not int(outline["size"]) / 2 < len(data) < int(outline["size"]) * 2:
        return False
    if outline["packed"] and not int(outline["packed"]) / 2 < _packed_size(data) < int(outline["packed"]) * 2:
        return False
    start, end = (bytes.fromhex(outline[name] or "") for name in ("start", "end"))
    return data.startswith(start) and data.endswith(end) and (not outline["packed"] or any(data))


def _packed_size(data: bytes) -> int:
    return len(zlib.compress(data[:_SAMPLED]))
