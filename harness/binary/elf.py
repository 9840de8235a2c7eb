"""Facts of a Linux file."""

import re
from mmap import mmap
from pathlib import Path
from typing import Literal

from lief import ELF

from harness.binary.facts import Damaged, Facts, add_graalvm, as_text, require_length
from harness.versions import version_key

_ARCHITECTURES = {
    ("X86_64", "CLASS64", "LSB"): "x64",
    ("AARCH64", "CLASS64", "LSB"): "arm64",
    ("ARM", "CLASS32", "LSB"): "armv7",
    ("I386", "CLASS32", "LSB"): "x86",
    ("RISCV", "CLASS64", "LSB"): "riscv64",
    ("PPC64", "CLASS64", "LSB"): "ppc64le",
    ("S390", "CLASS64", "MSB"): "s390x",
}
_OTHER_SYSTEMS = {2: "NetBSD", 6: "Solaris", 9: "FreeBSD", 12: "OpenBSD"}  # by the header's OS ABI byte
_GLIBC = (
    r"lib(c|m)\.so\.6|lib(dl|resolv)\.so\.2|libpthread\.so\.0|lib(rt|util|anl|nsl|mvec|BrokenLocale)\.so\.1"
    r"|ld-linux[\w-]*\.so\.\d|ld64\.so\.\d"
)
_MUSL = r"libc\.so|(ld-|libc\.)musl-[\w-]+\.so\.1"
_WEAK = 2  # VER_FLG_WEAK: the loader only warns when this version is absent
_ISA_LEVELS = {"V2": "x86-64-v2", "V3": "x86-64-v3", "V4": "x86-64-v4"}


def read_elf(path: Path, data: mmap) -> Facts:
    elf = _parse(path, len(data))
    entries = list(elf.dynamic_entries)
    needed = [as_text(entry.name) for entry in entries if isinstance(entry, ELF.DynamicEntryLibrary)]
    runpath = [entry.runpath for entry in entries if isinstance(entry, ELF.DynamicEntryRunPath)]
    rpath = [entry.rpath for entry in entries if isinstance(entry, ELF.DynamicEntryRpath)]
    loader = as_text(elf.interpreter) or None
    own = [name for name in needed if re.fullmatch(f"{_GLIBC}|{_MUSL}", name)]
    symbols = _glibc_symbols(elf)
    heap = elf.get_section(".svm_heap")
    is_upx = not elf.header.numberof_sections and b"UPX!" in data[:4096]
    facts = Facts(
        format="ELF",
        architectures=[_architecture(elf.header)],
        problem=_problem(elf, data),
        is_library=_is_library(elf, needed),
        packer="UPX" if is_upx else None,
        libraries=[name for name in needed if name not in own],
        system_libraries=own,
        search_paths=[folder for paths in runpath or rpath for folder in as_text(paths).split(":")],
        passes_on_search_paths=not runpath,
        static=None if is_upx else not (loader or needed),
        loader=loader,
        libc=_libc([*own, (loader or "").rpartition("/")[2]]),
        min_glibc=max(symbols, key=version_key, default=None),
        glibc_symbols=symbols,
        isa_level=_isa_level(elf),
        heap_alignment=heap.alignment if heap else None,
    )
    return add_graalvm(facts, data, 0, len(data), has_heap=heap is not None)


def _parse(path: Path, size: int) -> ELF.Binary:
    config = ELF.ParserConfig()
    config.parse_symtab_symbols = config.parse_overlay = False
    elf = ELF.parse(path, config)
    if elf is None:
        raise Damaged("a damaged ELF file")
    header = elf.header
    ends = [segment.file_offset + segment.physical_size for segment in elf.segments if segment.physical_size]
    ends.append(header.program_header_offset + header.numberof_segments * header.program_header_size)
    ends.append(header.section_header_offset + header.numberof_sections * header.section_header_size)
    require_length(max(ends), size)
    return elf


def _architecture(header: ELF.Header) -> str:
    parts = (header.machine_type, header.identity_class, header.identity_data)
    machine, width, order = (getattr(part, "name", str(part)) for part in parts)
    width = width.replace("ELF", "CLASS")
    unusual = f"{machine} ({width.removeprefix('CLASS')}-bit, {order})"
    return _ARCHITECTURES.get((machine, width, order), unusual)


def _problem(elf: ELF.Binary, data: mmap) -> str | None:
    if elf.header.file_type not in (ELF.Header.FILE_TYPE.EXEC, ELF.Header.FILE_TYPE.DYN):
        return "an object file or a core dump, not a program"
    if not any(segment.type == ELF.Segment.TYPE.LOAD and segment.physical_size for segment in elf.segments):
        return "an ELF file with nothing to load"
    text = elf.get_section(".text")
    if text and text.type == ELF.Section.TYPE.NOBITS:
        return "a file of debug symbols, not a program"
    if data[7] in _OTHER_SYSTEMS:
        return f"built for {_OTHER_SYSTEMS[data[7]]}"
    return None


def _is_library(elf: ELF.Binary, needed: list[str]) -> bool:
    """A static-pie program has a library's file type and no loader, but it has an entry and no needs."""
    if elf.header.file_type != ELF.Header.FILE_TYPE.DYN or elf.has_interpreter:
        return False
    return bool(needed) or not elf.header.entrypoint or elf.has(ELF.DynamicEntry.TAG.SONAME)


def _libc(names: list[str]) -> Literal["glibc", "musl"] | None:
    if any(re.fullmatch(_GLIBC, name) for name in names):
        return "glibc"
    return "musl" if any(re.fullmatch(_MUSL, name) for name in names) else None


def _glibc_symbols(elf: ELF.Binary) -> dict[str, list[str]]:
    by_tag: dict[str, list[str]] = {
        as_text(need.name): []
        for library in elf.symbols_version_requirement
        for need in library.get_auxiliary_symbols()
        if not need.flags & _WEAK
    }
    for symbol in elf.dynamic_symbols:
        if (version := symbol.symbol_version) and (need := version.symbol_version_auxiliary):
            by_tag.get(as_text(need.name), []).append(as_text(symbol.name))
    symbols = {
        tag.removeprefix("GLIBC_"): sorted(names)
        for tag, names in by_tag.items()
        if re.fullmatch(r"GLIBC_[0-9]+(\.[0-9]+)+", tag)
    }
    if "GLIBC_ABI_DT_RELR" in by_tag:
        symbols.setdefault("2.36", []).append("GLIBC_ABI_DT_RELR")
    return symbols


def _isa_level(elf: ELF.Binary) -> str | None:
    levels = [
        _ISA_LEVELS[isa.name]
        for note in elf.notes
        if isinstance(note, ELF.NoteGnuProperty)
        for item in note.properties
        if isinstance(item, ELF.X86ISA)
        for flag, isa in item.values
        if flag == ELF.X86ISA.FLAG.NEEDED and isa.name in _ISA_LEVELS
    ]
    return max(levels, default=None)
