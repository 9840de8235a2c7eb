"""What kind of program a file is, by its first bytes."""

import os
import re
from pathlib import Path
from typing import Literal

Format = Literal["ELF", "Mach-O", "PE", "zip", "script"]

NATIVE_FORMAT: dict[str, Format] = {"linux": "ELF", "macos": "Mach-O", "windows": "PE"}
_MAGIC: dict[Format, bytes] = {
    "ELF": rb"\x7fELF",
    # A Java class begins like a universal file, but has its version, 45 or more, in the count's place.
    "Mach-O": rb"[\xce\xcf]\xfa\xed\xfe|\xca\xfe\xba[\xbe\xbf]\0\0\0[\x01-\x1f]",
    "PE": rb"MZ",
    "zip": rb"PK\x03\x04",
    "script": rb"#!",
}


def format_of(start: bytes) -> Format | None:
    for name, magic in _MAGIC.items():
        if re.match(magic, start):
            return name
    return None


def is_native_code(start: bytes) -> bool:
    return format_of(start) in NATIVE_FORMAT.values()


def start_of(path: Path, size: int = 256) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.read(size)


def interpreter_of(path: Path) -> str | None:
    """None unless it is a script. As for the kernel, a carriage return is part of the name."""
    start = start_of(path)
    if format_of(start) != "script":
        return None
    line = start[2:].split(b"\n")[0].replace(b"\t", b" ").strip(b" ")
    return os.fsdecode(line.split(b" ")[0])
