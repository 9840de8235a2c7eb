"""Whether a Mach-O signature still fits its code. macOS on arm64 kills a program where it does not."""

import hashlib
import struct

_SUPERBLOB = 0xFADE0CC0
_CODE_DIRECTORY = 0xFADE0C02
_HASHES = {1: "sha1", 2: "sha256", 3: "sha256", 4: "sha384"}  # 3 is cut to 20 bytes
_DAMAGED = "its signature is damaged"


def signature_problem(code: bytes, signature: bytes) -> str | None:
    """`code` is all of one architecture's bytes that precede its signature."""
    try:
        magic, _, blobs = struct.unpack_from(">3I", signature)
        if magic != _SUPERBLOB:
            return _DAMAGED
        offsets = {offset for _, offset in struct.iter_unpack(">2I", signature[12 : 12 + 8 * min(blobs, 64)])}
        directories = [at for at in offsets if struct.unpack_from(">I", signature, at)[0] == _CODE_DIRECTORY]
        problems = [_check_directory(memoryview(code), signature[at:]) for at in sorted(directories)]
    except struct.error:
        return _DAMAGED
    return next(filter(None, problems), None) if problems else _DAMAGED


def _check_directory(code: memoryview, directory: bytes) -> str | None:
    hashes_at, _, _, pages, limit, width, kind, _, page_bits = struct.unpack_from(">5I4B", directory, 16)
    page = 1 << page_bits if page_bits else max(limit, 1)
    if kind not in _HASHES or width < 20 or pages != -(-limit // page):
        return _DAMAGED
    if limit != len(code):
        return f"its signature covers {limit:,} bytes of code, and there are {len(code):,}"
    for number in range(pages):
        digest = hashlib.new(_HASHES[kind], code[number * page : (number + 1) * page], usedforsecurity=False)
        stored = hashes_at + number * width
        if digest.digest()[:width] != directory[stored : stored + width]:
            return f"it was changed after signing: the page at byte {number * page:,} does not match its hash"
    return None
