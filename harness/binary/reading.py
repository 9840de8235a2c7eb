"""One file's facts: from the cache, or from the reader for its format."""

import mmap
import re
import warnings
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from harness.binary.facts import FACTS_VERSION, Damaged, Facts, Format
from harness.files import cache_folder, write_whole

_MAGIC: dict[Format, bytes] = {
    "ELF": rb"\x7fELF",
    # A Java class begins like a universal file, but has its version, 45 or more, in the count's place.
    "Mach-O": rb"[\xce\xcf]\xfa\xed\xfe|\xca\xfe\xba[\xbe\xbf]\0\0\0[\x01-\x1f]",
    "PE": rb"MZ",
    "zip": rb"PK\x03\x04",
    "script": rb"#!",
}
_MISTAKES = {
    "empty": rb"\Z",
    "an HTML or XML page": rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml)",
    "a Git LFS pointer": rb"version https://git-lfs",
    "a static library, not a program": rb"!<arch>\n",
}
_PYINSTALLER_COOKIE = rb"(?s)MEI\x0c\x0b\x0a\x0b\x0e.{16}(lib)?[Pp]ython"


def file_facts(path: Path, sha256: str) -> Facts:
    entry = cache_folder() / "facts" / f"{sha256}-{FACTS_VERSION}.json"
    with suppress(OSError, ValueError):
        return msgspec.json.decode(entry.read_bytes(), type=Facts)
    facts = replace(_read(path), size=path.stat().st_size)
    with suppress(OSError):
        write_whole(entry, msgspec.json.encode(facts))
    return facts


def _read(path: Path) -> Facts:
    with path.open("rb") as file:
        start = file.read(512)
        kind: Format = next((kind for kind, magic in _MAGIC.items() if re.match(magic, start)), "other")
        if kind in ("script", "other"):
            mistake = next((what for what, magic in _MISTAKES.items() if re.match(magic, start)), None)
            return Facts(format=kind, problem=mistake)
        try:
            if kind == "zip":
                return _read_zip(path)
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return _read_native(kind, path, data)
        except Damaged as damage:
            return Facts(format=kind, problem=str(damage))
        except UnicodeDecodeError:
            return Facts(format=kind, problem="damaged: a name in its header is not text")


def _read_zip(path: Path) -> Facts:
    import zipfile

    if not zipfile.is_zipfile(path):
        raise Damaged("a zip file that is cut short")
    return Facts(format="zip")


def _read_native(kind: Format, path: Path, data: mmap.mmap) -> Facts:
    import lief

    from harness.binary.elf import read_elf
    from harness.binary.macho import read_macho
    from harness.binary.pe import read_pe

    lief.logging.disable()
    # lief warns of each number that it has no name for.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        facts = {"ELF": read_elf, "Mach-O": read_macho, "PE": read_pe}[kind](path, data)
    packer = facts.packer or ("PyInstaller" if re.search(_PYINSTALLER_COOKIE, data) else None)
    return replace(facts, packer=packer, packed=packer is not None)
