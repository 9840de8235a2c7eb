"""Reading compressed data in bounded pieces, to its very end, so that damage anywhere is noticed."""

import bz2
import gzip
import io
import lzma
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from harness.sources.unpacker import CHUNK, Unpacker

COMPRESSIONS = ("gzip", "xz", "bzip2", "zstd")
_MAX_HEADER_BYTES = 4 * CHUNK
_ZSTD_INPUT = 1024  # which can expand to 32 MiB


@contextmanager
def decompressed(file: Path, compression: str | None) -> Iterator[IO[bytes]]:
    readers: dict[str | None, Any] = {
        "gzip": gzip.open,
        "xz": lzma.open,
        "bzip2": bz2.open,
        "zstd": lambda raw: io.BufferedReader(_ZstdReader(raw)),
    }
    with file.open("rb") as raw, readers.get(compression, lambda raw: raw)(raw) as stream:
        yield stream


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

    def drain(self) -> None:
        while self.read(CHUNK):
            pass


class _ZstdReader(io.RawIOBase):
    """zstandard's own reader takes a truncated frame for a whole one."""

    def __init__(self, raw: IO[bytes]) -> None:
        self._pieces = _zstd_pieces(raw)
        self._pending = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._pending = self._pending or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(self._pending))
        buffer[:size], self._pending = self._pending[:size], self._pending[size:]
        return size


def _zstd_pieces(raw: IO[bytes]) -> Iterator[bytes]:
    import zstandard

    decompressor = zstandard.ZstdDecompressor()
    data = raw.read(_ZSTD_INPUT)
    while data:
        frame = decompressor.decompressobj()
        while not frame.eof:
            if not (data := data or raw.read(_ZSTD_INPUT)):
                raise EOFError("the zstd stream ends inside a frame")
            try:
                piece, data = frame.decompress(data), b""
            except zstandard.ZstdError as error:
                raise ValueError(str(error)) from error
            if piece:
                yield piece
        data = frame.unused_data or raw.read(_ZSTD_INPUT)
