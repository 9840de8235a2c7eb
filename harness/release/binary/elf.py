"""Facts of a Linux file."""

import re
from mmap import mmap
from pathlib import Path
from typing import Literal

from lief import ELF

from harness.release.binary.facts import (
    Damaged,
    Facts,
    add_graalvm,
    as_text,
    matches,
    require_length,
    systems,
)
from harness.versions import version_key

_KNOWN = systems()["elf"]
_FIRST_ARMV7 = 10  # among the values of Tag_CPU_arch
_WEAK = 2  # VER_FLG_WEAK: the loader only warns when this version is absent
_ISA_LEVELS = {"V2": "x86-64-v2", "V3": "x86-64-v3", "V4": "x86-64-v4"}


def read_elf(path: Path, data: mmap) -> Facts:
    elf = _parse(path, len(data))
    entries = list(elf.dynamic_entries)
    needed = [as_text(entry.name) for entry in entries if isinstance(entry, ELF.DynamicEntryLibrary)]
    runpath = [entry.runpath for entry in entries if isinstance(entry, ELF.DynamicEntryRunPath)]
    rpath = [entry.rpath for entry in entries if isinstance(entry, ELF.DynamicEntryRpath)]
    loader = as_text(elf.interpreter) or None
    own = [name for name in needed if _libc_of([name])]
    versions = _needed_versions(elf)
    symbols = _numbered("GLIBC", versions)
    if "GLIBC_ABI_DT_RELR" in versions:
        symbols.setdefault("2.36", []).append("GLIBC_ABI_DT_RELR")
    marks = {loader, *needed, *(as_text(section.name) for section in elf.sections)}
    marks.add(f"OS ABI {int.from_bytes(data[7:8])}")
    other_system = next((name for name, its in _KNOWN["other_systems"].items() if marks & set(its)), None)
    why_inert = _why_inert(elf)
    heap = elf.get_section(".svm_heap")
    is_upx = not elf.header.numberof_sections and b"UPX!" in data[:4096]
    facts = Facts(
        format="ELF",
        architectures=[_architecture(elf)],
        problem=why_inert or _problem(elf, other_system),
        is_inert=bool(why_inert),
        other_system=other_system,
        is_library=_is_library(elf, needed),
        packer="UPX" if is_upx else None,
        libraries=[name for name in needed if name not in own],
        system_libraries=own,
        search_paths=[folder for paths in runpath or rpath for folder in as_text(paths).split(":")],
        passes_on_search_paths=not runpath,
        static=None if is_upx else not (loader or needed),
        loader=loader,
        libc=_libc_of([*own, (loader or "").rpartition("/")[2]]),
        min_glibc=max(symbols, key=version_key, default=None),
        glibc_symbols=symbols,
        min_glibcxx=max(_numbered("GLIBCXX", versions), key=version_key, default=None),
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


def _architecture(elf: ELF.Binary) -> str:
    # Tag_CPU_arch (6) comes first among Arm's attributes, after the processor's name (4, 5) at most.
    if section := elf.get_section(".ARM.attributes"):
        found = re.match(rb"(?s)A.{4}aeabi\0\x01.{4}(?:[C\x04\x05][^\0]*\0)*\x06(.)", bytes(section.content))
        if found and found[1][0] < _FIRST_ARMV7:
            return "armv6"
    parts = (elf.header.machine_type, elf.header.identity_class, elf.header.identity_data)
    machine, width, order = (getattr(part, "name", str(part)) for part in parts)
    described = f"{machine} ({width.removeprefix('ELF').removeprefix('CLASS')}-bit, {order})"
    return str(_KNOWN["architectures"].get(described, described))


def _why_inert(elf: ELF.Binary) -> str | None:
    if elf.header.file_type not in (ELF.Header.FILE_TYPE.EXEC, ELF.Header.FILE_TYPE.DYN):
        return "an object file or a core dump, not a program"
    text = elf.get_section(".text")
    if text is not None and text.type == ELF.Section.TYPE.NOBITS:
        return "a file of debug symbols, not a program"
    return None


def _problem(elf: ELF.Binary, other_system: str | None) -> str | None:
    if not any(segment.type == ELF.Segment.TYPE.LOAD and segment.physical_size for segment in elf.segments):
        return "an ELF file with nothing to load"
    return other_system and f"built for {other_system}"


def _is_library(elf: ELF.Binary, needed: list[str]) -> bool:
    """A static-pie program has a library's file type and no loader, but it has an entry and no needs."""
    if elf.header.file_type != ELF.Header.FILE_TYPE.DYN or elf.has_interpreter:
        return False
    return bool(needed) or not elf.header.entrypoint or elf.has(ELF.DynamicEntry.TAG.SONAME)


def _libc_of(names: list[str]) -> Literal["glibc", "musl"] | None:
    for libc in ("glibc", "musl"):
        if any(matches(name, _KNOWN["libc"][libc]) for name in names):
            return libc
    return None


def _needed_versions(elf: ELF.Binary) -> dict[str, list[str]]:
    """Each version that the loader requires, with its symbols."""
    by_tag: dict[str, list[str]] = {}
    for library in elf.symbols_version_requirement:
        if as_text(library.name).startswith("libgcc_s"):  # it has a GLIBC_2.0 of its own, on musl too
            continue
        for required in library.get_auxiliary_symbols():
            if not required.flags & _WEAK:
                by_tag[as_text(required.name)] = []
    for symbol in elf.dynamic_symbols:
        if (version := symbol.symbol_version) and (need := version.symbol_version_auxiliary):
            by_tag.get(as_text(need.name), []).append(as_text(symbol.name))
    return by_tag


def _numbered(prefix: str, versions: dict[str, list[str]]) -> dict[str, list[str]]:
    numbered = {}
    for tag, names in versions.items():
        if re.fullmatch(rf"{prefix}_[0-9]+(\.[0-9]+)+", tag):
            numbered[tag.removeprefix(f"{prefix}_")] = sorted(names)
    return numbered


def _isa_level(elf: ELF.Binary) -> str | None:
    levels = []
    for note in elf.notes:
        if not isinstance(note, ELF.NoteGnuProperty):
            continue
        for item in note.properties:
            if isinstance(item, ELF.X86ISA):
                needed = [isa.name for flag, isa in item.values if flag == ELF.X86ISA.FLAG.NEEDED]
                levels += [_ISA_LEVELS[name] for name in needed if name in _ISA_LEVELS]
    return max(levels, default=None)
