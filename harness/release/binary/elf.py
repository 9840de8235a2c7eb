"""Facts of a Linux file."""

import re
from mmap import mmap
from pathlib import Path
from typing import Literal

from lief import ELF

from harness.release.binary.facts import Damaged, Facts, add_graalvm, as_text, require_length
from harness.versions import version_key

_ARCHITECTURES = {
    ("X86_64", "CLASS64", "LSB"): "x64",
    ("AARCH64", "CLASS64", "LSB"): "arm64",
    ("ARM", "CLASS32", "LSB"): "armv7",
    ("I386", "CLASS32", "LSB"): "x86",
    ("RISCV", "CLASS64", "LSB"): "riscv64",
    ("PPC64", "CLASS64", "LSB"): "ppc64le",
    ("PPC64", "CLASS64", "MSB"): "ppc64",
    ("PPC", "CLASS32", "MSB"): "ppc",
    ("S390", "CLASS64", "MSB"): "s390x",
    ("LOONGARCH", "CLASS64", "LSB"): "loong64",
    ("MIPS", "CLASS64", "LSB"): "mips64le",
    ("MIPS", "CLASS64", "MSB"): "mips64",
    ("MIPS", "CLASS32", "LSB"): "mipsle",
    ("MIPS", "CLASS32", "MSB"): "mips",
}
_OTHER_SYSTEMS = {2: "NetBSD", 6: "Solaris", 9: "FreeBSD", 12: "OpenBSD"}  # by the header's OS ABI byte
# Many leave that byte at zero, and show their system in a section, the loader or the C library.
_SYSTEM_MARKS = {
    "Android": r"\.note\.android\.ident|/system/bin/linker(64)?",
    "OpenHarmony": r"\.note\.ohos\.ident",
    "FreeBSD": r"/libexec/ld-elf\.so\.1|libc\.so\.7",
    "NetBSD": r"\.note\.netbsd\.ident",
    "OpenBSD": r"\.note\.openbsd\.ident",
    "DragonFly": r"/usr/libexec/ld-elf\.so\.2",
    "Solaris": r"(/usr)?/lib/(amd64|64)/ld\.so\.1",
}
_FIRST_ARMV7 = 10  # among the values of Tag_CPU_arch
_GLIBC = (
    r"lib(c|m)\.so\.6|lib(dl|resolv)\.so\.2|libpthread\.so\.0|lib(rt|util|anl|nsl|mvec|BrokenLocale)\.so\.1"
    r"|ld-linux[\w-]*\.so\.\d|ld(64)?\.so\.\d"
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
    libc = _libc([*own, (loader or "").rpartition("/")[2]])
    versions = _needed_versions(elf)
    symbols = _glibc_symbols(versions)
    other_system = _other_system(elf, data, [loader or "", *needed])
    heap = elf.get_section(".svm_heap")
    is_upx = not elf.header.numberof_sections and b"UPX!" in data[:4096]
    facts = Facts(
        format="ELF",
        architectures=["armv6" if _is_armv6(elf) else _architecture(elf.header)],
        problem=_problem(elf, other_system),
        is_inert=_is_inert(elf),
        other_system=other_system,
        is_library=_is_library(elf, needed),
        packer="UPX" if is_upx else None,
        libraries=[name for name in needed if name not in own],
        system_libraries=own,
        search_paths=[folder for paths in runpath or rpath for folder in as_text(paths).split(":")],
        passes_on_search_paths=not runpath,
        static=None if is_upx else not (loader or needed),
        loader=loader,
        libc=libc,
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


def _architecture(header: ELF.Header) -> str:
    parts = (header.machine_type, header.identity_class, header.identity_data)
    machine, width, order = (getattr(part, "name", str(part)) for part in parts)
    width = width.replace("ELF", "CLASS")
    unusual = f"{machine} ({width.removeprefix('CLASS')}-bit, {order})"
    return _ARCHITECTURES.get((machine, width, order), unusual)


def _is_armv6(elf: ELF.Binary) -> bool:
    """Tag_CPU_arch (6) comes first among the file's attributes, after the processor's name (4, 5) at most."""
    section = elf.get_section(".ARM.attributes")
    if section is None:
        return False
    found = re.match(rb"(?s)A.{4}aeabi\0\x01.{4}(?:[C\x04\x05][^\0]*\0)*\x06(.)", bytes(section.content))
    return found is not None and found[1][0] < _FIRST_ARMV7


def _other_system(elf: ELF.Binary, data: mmap, needs: list[str]) -> str | None:
    marks = [*needs, *(as_text(section.name) for section in elf.sections)]
    for system, pattern in _SYSTEM_MARKS.items():
        if any(re.fullmatch(pattern, mark) for mark in marks):
            return system
    return _OTHER_SYSTEMS.get(int.from_bytes(data[7:8]))


def _is_object(elf: ELF.Binary) -> bool:
    return elf.header.file_type not in (ELF.Header.FILE_TYPE.EXEC, ELF.Header.FILE_TYPE.DYN)


def _is_inert(elf: ELF.Binary) -> bool:
    text = elf.get_section(".text")
    return _is_object(elf) or (text is not None and text.type == ELF.Section.TYPE.NOBITS)


def _problem(elf: ELF.Binary, other_system: str | None) -> str | None:
    if _is_object(elf):
        return "an object file or a core dump, not a program"
    if not any(segment.type == ELF.Segment.TYPE.LOAD and segment.physical_size for segment in elf.segments):
        return "an ELF file with nothing to load"
    if _is_inert(elf):
        return "a file of debug symbols, not a program"
    return other_system and f"built for {other_system}"


def _is_library(elf: ELF.Binary, needed: list[str]) -> bool:
    """A static-pie program has a library's file type and no loader, but it has an entry and no needs."""
    if elf.header.file_type != ELF.Header.FILE_TYPE.DYN or elf.has_interpreter:
        return False
    return bool(needed) or not elf.header.entrypoint or elf.has(ELF.DynamicEntry.TAG.SONAME)


def _libc(names: list[str]) -> Literal["glibc", "musl"] | None:
    if any(re.fullmatch(_GLIBC, name) for name in names):
        return "glibc"
    if any(re.fullmatch(_MUSL, name) for name in names):
        return "musl"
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


def _glibc_symbols(versions: dict[str, list[str]]) -> dict[str, list[str]]:
    symbols = _numbered("GLIBC", versions)
    if "GLIBC_ABI_DT_RELR" in versions:
        symbols.setdefault("2.36", []).append("GLIBC_ABI_DT_RELR")
    return symbols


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
