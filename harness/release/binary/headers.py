"""The facts of one ELF, Mach-O or PE file. It imports lief, which is slow to load."""

import hashlib
import posixpath
import re
import struct
import threading
import warnings
from enum import Enum
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Literal

import lief
from delvewheel._dll_list import ignore_names
from lief import ELF, PE, MachO
from msgspec.structs import asdict, replace

from harness.file_format import Format, is_universal
from harness.interrupts import raise_if_stopped
from harness.release.binary.claims import unportable_symbols
from harness.release.binary.facts import Facts, macos_floor, systems, union
from harness.text import matches
from harness.versions import version_key

lief.logging.disable()
lief.disable_leak_warning()  # the command exits without collecting garbage

_ONE_READER = threading.Lock()  # the filter of warnings is shared by all threads
_SHORTEST_HEADER = 64  # lief would take the rest of a shorter one from uninitialised memory
_INERT = "an object file, a core dump or debug symbols, not a program"
_PYINSTALLER_COOKIE = rb"(?s)MEI\x0c\x0b\x0a\x0b\x0e.{16}(lib)?[Pp]ython"
_GRAALVM_VERSION = rb"com\.oracle\.svm\.core\.VM=([ -~]{1,100})"
_GRAALVM_FEATURES = rb"CPU features that are required by the image: \[([A-Z0-9_, ]{1,2000})\]"
# Every image names the class FallbackExecutor. Only a fallback image holds its code, with this string.
_FALLBACK = b"FALLBACK_EXECUTOR_VERBOSE"
_FIRST_ARMV7 = 10  # among the values of Tag_CPU_arch
_WEAK = 2  # VER_FLG_WEAK: the loader only warns when this version is absent
_NOT_NEEDED = (MachO.LoadCommand.TYPE.ID_DYLIB, MachO.LoadCommand.TYPE.LOAD_WEAK_DYLIB)
_SUPERBLOB, _CODE_DIRECTORY = 0xFADE0CC0, 0xFADE0C02
_HASHES = {1: "sha1", 2: "sha256", 3: "sha256", 4: "sha384"}  # 3 is cut to 20 bytes
_BAD_SIGNATURE = "its signature is damaged, or is that of another file"


class _Damaged(Exception):
    """Its message completes "the file is …"."""


def read_header(kind: Format, path: Path) -> Facts:
    read = {"ELF": _read_elf, "Mach-O": _read_macho, "PE": _read_pe}[kind]
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
        try:
            _require_length(_SHORTEST_HEADER, data)
            # lief warns of each number that it has no name for.
            with _ONE_READER, warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                raise_if_stopped()
                facts = read(path, data)
        except _Damaged as damage:
            return Facts(format=kind, problem=str(damage))
        except UnicodeDecodeError:
            return Facts(format=kind, problem="damaged: a name in its header is not text")
        packer = facts.packer or ("PyInstaller" if re.search(_PYINSTALLER_COOKIE, data) else None)
    return replace(facts, packer=packer, packed=packer is not None)


def _require_length(needed: int, data: mmap) -> None:
    if needed > len(data):
        raise _Damaged(f"cut short: it has {len(data):,} bytes, and needs {needed:,} at least")


def _text(name: str | bytes | Enum | int) -> str:
    """lief gives bytes for a name that is not UTF-8, and a number for a constant that it does not know."""
    if isinstance(name, bytes):
        return name.decode("utf-8", "replace")
    return name.name if isinstance(name, Enum) else str(name)


def _architecture(machine: str) -> str:
    return str(systems()["architectures"].get(machine, machine))


def _with_graalvm(facts: Facts, data: mmap, start: int, end: int, *, has_heap: bool) -> Facts:
    """`facts` are those of the one architecture that lies between `start` and `end`."""
    version = re.compile(_GRAALVM_VERSION).search(data, start, end)
    if not version and not has_heap:
        return facts
    lists = re.compile(_GRAALVM_FEATURES).findall(data, start, end)
    features = union(found.decode().replace(",", " ").split() for found in lists)
    return replace(
        facts,
        graalvm=version[1].decode() if version else "unknown version",
        cpu_features={facts.architectures[0]: features} if features else {},
        fallback=data.find(_FALLBACK, start, end) >= 0,
    )


def _read_elf(path: Path, data: mmap) -> Facts:
    config = ELF.ParserConfig()
    config.parse_symtab_symbols = config.parse_overlay = False
    elf = ELF.parse(path, config)
    if elf is None:
        raise _Damaged("a damaged ELF file")
    header = elf.header
    segments = [segment for segment in elf.segments if segment.physical_size]
    ends = [segment.file_offset + segment.physical_size for segment in segments]
    ends.append(header.program_header_offset + header.numberof_segments * header.program_header_size)
    ends.append(header.section_header_offset + header.numberof_sections * header.section_header_size)
    _require_length(max(ends), data)
    kind, code = _text(header.file_type), elf.get_section(".text")
    if kind not in ("EXEC", "DYN") or (code is not None and code.type == ELF.Section.TYPE.NOBITS):
        return Facts(format="ELF", problem=_INERT, is_inert=True)
    if not any(segment.type == ELF.Segment.TYPE.LOAD for segment in segments):
        raise _Damaged("an ELF file with nothing to load")

    needed, loader = list(map(_text, elf.libraries)), _text(elf.interpreter) or None
    own = [name for name in needed if _libc_of([name])]
    runpath = [entry.runpath for entry in elf.dynamic_entries if isinstance(entry, ELF.DynamicEntryRunPath)]
    rpath = [entry.rpath for entry in elf.dynamic_entries if isinstance(entry, ELF.DynamicEntryRpath)]
    by_library = _needed_versions(elf)
    symbols = _glibc_symbols(elf, by_library)
    glibcxx = re.findall(r"GLIBCXX_([0-9.]+)", " ".join(union(by_library.values())))
    imported = {_text(symbol.name) for symbol in elf.imported_symbols}
    marks = {loader, *needed, *(_text(section.name) for section in elf.sections), f"OS ABI {data[7]}"}
    others = systems()["elf"]["other_systems"]
    other_system = next((name for name in others if marks & set(others[name])), None)
    # A static-pie program has a library's file type and no loader, but it has an entry and no needs.
    is_static_pie = header.entrypoint and not needed and not elf.has(ELF.DynamicEntry.TAG.SONAME)
    is_upx = not header.numberof_sections and b"UPX!" in data[:4096]
    heap = elf.get_section(".svm_heap")
    facts = Facts(
        format="ELF",
        architectures=[_elf_architecture(elf)],
        problem=other_system and f"built for {other_system}",
        other_system=other_system,
        is_library=kind == "DYN" and not elf.has_interpreter and not is_static_pie,
        packer="UPX" if is_upx else None,
        libraries=[name for name in needed if name not in own],
        system_libraries=own,
        search_paths=[folder for paths in runpath or rpath for folder in _text(paths).split(":")],
        passes_on_search_paths=not runpath,
        static=None if is_upx else not (loader or needed),
        loader=loader,
        libc=_libc_of([*own, (loader or "").rpartition("/")[2]]),
        min_glibc=max(symbols, key=version_key, default=None),
        glibc_symbols=symbols,
        min_glibcxx=max(glibcxx, key=version_key, default=None),
        symbol_versions=by_library,
        unportable_symbols=sorted(imported & unportable_symbols()),
        isa_level=_isa_level(elf),
        heap_alignment=heap.alignment if heap else None,
    )
    return _with_graalvm(facts, data, 0, len(data), has_heap=heap is not None)


def _elf_architecture(elf: ELF.Binary) -> str:
    # Tag_CPU_arch (6) comes first among Arm's attributes, after the processor's name (4, 5) at most.
    if section := elf.get_section(".ARM.attributes"):
        found = re.match(rb"(?s)A.{4}aeabi\0\x01.{4}(?:[C\x04\x05][^\0]*\0)*\x06(.)", bytes(section.content))
        if found and found[1][0] < _FIRST_ARMV7:
            return "armv6"
    machine, width, order = elf.header.machine_type, elf.header.identity_class, elf.header.identity_data
    bits = _text(width).removeprefix("ELF").removeprefix("CLASS")
    return _architecture(f"{_text(machine)} ({bits}-bit, {_text(order)})")


def _libc_of(names: list[str]) -> Literal["glibc", "musl"] | None:
    for libc in ("glibc", "musl"):
        if any(matches(name, systems()["elf"]["libc"][libc]) for name in names):
            return libc
    return None


def _needed_versions(elf: ELF.Binary) -> dict[str, list[str]]:
    by_library = {}
    for library in elf.symbols_version_requirement:
        required = [version for version in library.get_auxiliary_symbols() if not version.flags & _WEAK]
        by_library[_text(library.name)] = [_text(version.name) for version in required]
    return by_library


def _glibc_symbols(elf: ELF.Binary, by_library: dict[str, list[str]]) -> dict[str, list[str]]:
    """By the version of glibc that they need. libgcc_s has a GLIBC_2.0 of its own, on musl too."""
    tags = union(versions for name, versions in by_library.items() if not name.startswith("libgcc_s"))
    by_tag: dict[str, list[str]] = {tag: [] for tag in tags if re.fullmatch(r"GLIBC_[0-9]+(\.[0-9]+)+", tag)}
    for symbol in elf.dynamic_symbols:
        if (version := symbol.symbol_version) and (need := version.symbol_version_auxiliary):
            by_tag.get(_text(need.name), []).append(_text(symbol.name))
    symbols = {tag.removeprefix("GLIBC_"): sorted(names) for tag, names in by_tag.items()}
    if "GLIBC_ABI_DT_RELR" in tags:
        symbols.setdefault("2.36", []).append("GLIBC_ABI_DT_RELR")
    return symbols


def _isa_level(elf: ELF.Binary) -> str | None:
    needed = []
    for note in elf.notes:
        for item in note.properties if isinstance(note, ELF.NoteGnuProperty) else ():
            if isinstance(item, ELF.X86ISA):
                needed += [isa.name for flag, isa in item.values if flag == ELF.X86ISA.FLAG.NEEDED]
    return next((f"x86-64-v{level}" for level in (4, 3, 2) if f"V{level}" in needed), None)


def _read_macho(path: Path, data: mmap) -> Facts:
    slices = int.from_bytes(data[4:8]) if is_universal(data[:4]) else 1
    whole = MachO.parse(path, config=MachO.ParserConfig.quick)
    if whole is None or whole.size != slices:  # lief passes over a slice that is cut short
        raise _Damaged("a damaged Mach-O file, or one that is cut short")
    fields, *others = [asdict(_read_slice(binary, data)) for binary in whole]
    for other in others:  # what holds for any slice holds for the file
        for name, value in other.items():
            if isinstance(value, list):
                fields[name] = union([fields[name], value])
            elif isinstance(value, dict):
                fields[name] |= value
            else:
                fields[name] = fields[name] or value
    return replace(Facts(**fields), min_macos=macos_floor(fields["macos_by_architecture"]))


def _read_slice(binary: MachO.Binary, data: mmap) -> Facts:
    start = binary.fat_offset
    end = start + max((segment.file_offset + segment.file_size for segment in binary.segments), default=0)
    _require_length(max(end, start + binary.header.sizeof_cmds), data)
    kind, architecture = _text(binary.header.file_type), _architecture(_text(binary.header.cpu_type))
    if kind not in ("EXECUTE", "DYLIB", "BUNDLE"):
        return Facts(format="Mach-O", problem=_INERT, is_inert=True)
    if not binary.has_segment("__TEXT"):
        raise _Damaged("a damaged Mach-O file")

    search_paths = [_text(rpath.path) for rpath in binary.rpaths]
    needed = [_text(library.name) for library in binary.libraries if library.command not in _NOT_NEEDED]
    own = [name for name in needed if posixpath.normpath(name).startswith(("/usr/lib/", "/System/"))]
    if "/usr/lib/swift" in search_paths:
        own += [name for name in needed if name.startswith("@rpath/libswift")]
    built_for = [_text(item.platform) for item in binary.commands if isinstance(item, MachO.BuildVersion)]
    other_system = built_for[0] if built_for and "MACOS" not in built_for else None
    floor = _min_macos(binary)
    facts = Facts(
        format="Mach-O",
        architectures=[architecture],
        problem=other_system and f"built for {other_system}, not for macOS",
        other_system=other_system,
        is_library=kind != "EXECUTE",
        packer="UPX" if binary.has_segment("__XHDR") or binary.has_segment("UPX_DATA") else None,
        libraries=[name for name in needed if name not in own],
        system_libraries=own,
        search_paths=search_paths,
        macos_by_architecture={architecture: floor} if floor else {},
        signature_problem=_signature_problem(binary, data) if architecture == "arm64" else None,
    )
    return _with_graalvm(facts, data, start, end, has_heap=binary.has_section("__svm_heap"))


def _min_macos(binary: MachO.Binary) -> str | None:
    if binary.build_version:
        major, minor, patch = binary.build_version.minos
    elif binary.version_min:
        major, minor, patch = binary.version_min.version
    else:
        return None
    return f"{major}.{minor}.{patch}" if patch else f"{major}.{minor}"


def _signature_problem(binary: MachO.Binary, data: mmap) -> str | None:
    if not (command := binary.code_signature):
        return "it is not signed"
    end = binary.fat_offset + command.data_offset
    code, signature = memoryview(data[binary.fat_offset : end]), data[end : end + command.data_size]
    try:
        magic, _, blobs = struct.unpack_from(">3I", signature)
        if magic != _SUPERBLOB:
            return _BAD_SIGNATURE
        offsets = {offset for _, offset in struct.iter_unpack(">2I", signature[12 : 12 + 8 * min(blobs, 64)])}
        directories = [at for at in offsets if struct.unpack_from(">I", signature, at)[0] == _CODE_DIRECTORY]
        problems = [_check_directory(code, signature[at:]) for at in sorted(directories)]
    except struct.error:
        return _BAD_SIGNATURE
    return next(filter(None, problems), None) if problems else _BAD_SIGNATURE


def _check_directory(code: memoryview, directory: bytes) -> str | None:
    hashes_at, _, _, pages, limit, width, kind, _, page_bits = struct.unpack_from(">5I4B", directory, 16)
    page = 1 << page_bits if page_bits else max(limit, 1)
    if kind not in _HASHES or width < 20 or pages != -(-limit // page) or limit != len(code):
        return _BAD_SIGNATURE
    for number in range(pages):
        digest = hashlib.new(_HASHES[kind], code[number * page : (number + 1) * page], usedforsecurity=False)
        stored = hashes_at + number * width
        if digest.digest()[:width] != directory[stored : stored + width]:
            return f"it was changed after signing: the page at byte {number * page:,} does not match its hash"
    return None


def _read_pe(path: Path, data: mmap) -> Facts:
    config = PE.ParserConfig()
    config.parse_exceptions = config.parse_exports = config.parse_reloc = False
    config.parse_rsrc = config.parse_signature = False
    pe = PE.parse(path, config)
    if pe is None or not pe.header.numberof_sections or len(pe.sections) != pe.header.numberof_sections:
        raise _Damaged("a damaged PE file")
    ends = [section.pointerto_raw_data + section.sizeof_raw_data for section in pe.sections]
    if (certificate := pe.cert_dir) and certificate.size:
        ends.append(certificate.rva + certificate.size)  # this one `rva` is an offset in the file
    _require_length(max(ends), data)

    at_start, delayed = ([_text(item.name) for item in items] for items in (pe.imports, pe.delay_imports))
    needed = list({name.lower(): name for name in at_start + delayed}.values())
    own = [name for name in needed if _is_part_of_windows(name.lower())]
    sections = {_text(section.name) for section in pe.sections}
    is_dll = pe.header.has_characteristic(PE.Header.CHARACTERISTICS.DLL)
    runtime = pe.data_directory(PE.DataDirectory.TYPES.CLR_RUNTIME_HEADER)
    is_managed = runtime is not None and runtime.size > 0
    facts = Facts(
        format="PE",
        architectures=[_architecture(_text(pe.header.machine))],
        is_library=is_dll,
        # In a DLL of .NET code or of resources, the header's machine says nothing of where it runs.
        is_inert=is_dll and (is_managed or not (needed or pe.optional_header.sizeof_code)),
        packer="UPX" if "UPX0" in sections else None,
        libraries=[name for name in needed if name not in own],
        delayed_libraries=[name for name in delayed if name not in own + at_start],
        system_libraries=own,
    )
    return _with_graalvm(facts, data, 0, len(data), has_heap=".svm_hea" in sections)


def _is_part_of_windows(dll: str) -> bool:
    """delvewheel lists those of Windows 7 for Intel, and those of Windows 10 for arm64."""
    if dll.startswith(("api-ms-win-", "ext-ms-win-")) or dll in systems()["pe"]["system_dlls"]:
        return True
    return any(dll in names for names in ignore_names.values())
