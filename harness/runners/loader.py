"""What the kernel needs before it can start a file: an ELF loader, or a script's interpreter."""

import os
import struct
from pathlib import Path
from typing import BinaryIO

WRONG_FORMAT = "it is in the wrong format for this system and processor (exec format error)"
NOT_EXECUTABLE = "it is not marked executable (permission denied)"
_ELF = b"\x7fELF"
_ELF_MACHINES = {"x64": 62, "arm64": 183, "armv7": 40, "x86": 3, "riscv64": 243, "ppc64le": 21, "s390x": 22}
_PT_INTERP = 3
_LONGEST_PATH = 4096


def is_script(program: str | Path) -> bool:
    with Path(program).open("rb") as file:
        return file.read(2) == b"#!"


def is_elf_for(program: str | Path, arch: str) -> bool:
    with Path(program).open("rb") as file:
        header = file.read(20)
    machine = int.from_bytes(header[18:], "big" if header[5:6] == b"\x02" else "little")
    return header.startswith(_ELF) and machine == _ELF_MACHINES.get(arch)


def interpreter_of(program: str | Path) -> str | None:
    """None for a static binary, and for a file that is neither ELF nor a script."""
    with Path(program).open("rb") as file:
        start = file.read(256)
        if start.startswith(b"#!"):
            # Split as the kernel does, for which a carriage return is part of the name.
            line = start[2:].split(b"\n")[0].replace(b"\t", b" ").strip(b" ")
            return os.fsdecode(line.split(b" ")[0])
        try:
            return _elf_interpreter(file, start) if start.startswith(_ELF) else None
        except (struct.error, OSError, OverflowError, ValueError):  # a damaged header
            return None


def _elf_interpreter(file: BinaryIO, header: bytes) -> str | None:
    order = ">" if header[5:6] == b"\x02" else "<"
    wide = header[4:5] == b"\x02"
    table, step, entries = struct.unpack_from(order + ("32xQ14xHH" if wide else "28xI10xHH"), header)
    for index in range(entries):
        file.seek(table + index * step)
        kind, offset, size = struct.unpack_from(order + ("I4xQ16xQ" if wide else "II8xI"), file.read(40))
        if kind == _PT_INTERP:
            file.seek(offset)
            return os.fsdecode(file.read(min(size, _LONGEST_PATH)).split(b"\0")[0])
    return None


def missing_interpreter(program: str | Path, where: str) -> str | None:
    """Explains "no such file or directory" for a file that exists."""
    interpreter = interpreter_of(program)
    if interpreter is None:
        return None
    if is_script(program):
        return f"its first line names the interpreter {interpreter!r}, which {where} does not have"
    reason = f"it needs the loader {interpreter}, which {where} does not have"
    if "ld-musl" in interpreter:
        return f"{reason}: it is linked against musl, and cannot start on a system without it"
    if "ld-linux" in interpreter:
        return f"{reason}: it is linked against glibc, and cannot start on a musl system or an empty image"
    return reason
