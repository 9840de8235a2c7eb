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
# What is often uploaded in a program's place. Each completes "the file is …".
_MISTAKES = {
    "empty": rb"\Z",
    "an HTML or XML page": rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml)",
    "a Git LFS pointer": rb"version https://git-lfs",
    "a static library, not a program": rb"!<arch>\n",
}


def format_of(start: bytes) -> Format | None:
    for name, magic in _MAGIC.items():
        if re.match(magic, start):
            return name
    return None


def is_native_code(start: bytes) -> bool:
    return format_of(start) in NATIVE_FORMAT.values()


def is_universal(start: bytes) -> bool:
    """A Mach-O file that begins with a table of its architectures."""
    return start.startswith(b"\xca\xfe\xba")


def mistake_in(start: bytes) -> str | None:
    return next((what for what, magic in _MISTAKES.items() if re.match(magic, start)), None)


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
