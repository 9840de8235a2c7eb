"""Facts of a macOS file, which may hold several architectures."""

import hashlib
import posixpath
import struct
from mmap import mmap
from pathlib import Path

from lief import MachO
from msgspec.structs import asdict, replace

from harness.file_format import is_universal
from harness.release.binary.facts import (
    Damaged,
    Facts,
    add_graalvm,
    as_text,
    macos_floor,
    require_length,
    union,
)

_ARCHITECTURES = {"X86_64": "x64", "ARM64": "arm64", "X86": "x86"}
_Command = MachO.LoadCommand.TYPE
_NOT_NEEDED = (_Command.ID_DYLIB, _Command.LOAD_WEAK_DYLIB)
_LIBRARIES = (MachO.Header.FILE_TYPE.DYLIB, MachO.Header.FILE_TYPE.BUNDLE)
_SUPERBLOB, _CODE_DIRECTORY = 0xFADE0CC0, 0xFADE0C02
_HASHES = {1: "sha1", 2: "sha256", 3: "sha256", 4: "sha384"}  # 3 is cut to 20 bytes
_DAMAGED = "its signature is damaged"


def read_macho(path: Path, data: mmap) -> Facts:
    expected = _count_slices(data)
    whole = MachO.parse(path, config=MachO.ParserConfig.quick)
    if whole is None or whole.size != expected:
        raise Damaged("a damaged Mach-O file")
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


def _count_slices(data: mmap) -> int:
    """lief passes over a slice that is cut short, so the table of slices is checked here."""
    if not is_universal(data[:4]):
        return 1
    count = int.from_bytes(data[4:8])
    row = struct.Struct(">8x2Q8x" if data[3] == 0xBF else ">8x2I4x")
    require_length(8 + count * row.size, len(data))
    for offset, size in row.iter_unpack(data[8 : 8 + count * row.size]):
        require_length(offset + size, len(data))
    return count


def _read_slice(binary: MachO.Binary, data: mmap) -> Facts:
    start = binary.fat_offset
    end = start + max((segment.file_offset + segment.file_size for segment in binary.segments), default=0)
    require_length(max(end, start + binary.header.sizeof_cmds), len(data))
    processor = getattr(binary.header.cpu_type, "name", str(binary.header.cpu_type))
    architecture = _ARCHITECTURES.get(processor, processor)
    search_paths = [as_text(rpath.path) for rpath in binary.rpaths]
    needed = [as_text(library.name) for library in binary.libraries if library.command not in _NOT_NEEDED]
    own = [name for name in needed if _is_systems_own(name, search_paths)]
    floor, other_system = _min_macos(binary), _other_system(binary)
    is_inert = binary.header.file_type not in (MachO.Header.FILE_TYPE.EXECUTE, *_LIBRARIES)
    problem = other_system and f"built for {other_system}, not for macOS"
    if is_inert:
        problem = "an object file or a file of debug symbols, not a program"
    elif not binary.has_segment("__TEXT"):
        problem = "a damaged Mach-O file"
    facts = Facts(
        format="Mach-O",
        architectures=[architecture],
        problem=problem,
        is_inert=is_inert,
        other_system=other_system,
        is_library=binary.header.file_type in _LIBRARIES,
        packer="UPX" if binary.has_segment("__XHDR") or binary.has_segment("UPX_DATA") else None,
        libraries=[name for name in needed if name not in own],
        system_libraries=own,
        search_paths=search_paths,
        macos_by_architecture={architecture: floor} if floor else {},
        signature_problem=_signature_problem(binary, data) if architecture == "arm64" else None,
    )
    return add_graalvm(facts, data, start, end, has_heap=binary.has_section("__svm_heap"))


def _other_system(binary: MachO.Binary) -> str | None:
    built_for = [item.platform for item in binary.commands if isinstance(item, MachO.BuildVersion)]
    if built_for and MachO.BuildVersion.PLATFORMS.MACOS not in built_for:
        return str(getattr(built_for[0], "name", "another system"))
    return None


def _is_systems_own(name: str, search_paths: list[str]) -> bool:
    if name.startswith("@rpath/libswift"):
        return "/usr/lib/swift" in search_paths
    return posixpath.normpath(name).startswith(("/usr/lib/", "/System/"))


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
            return _DAMAGED
        offsets = {offset for _, offset in struct.iter_unpack(">2I", signature[12 : 12 + 8 * min(blobs, 64)])}
        directories = [at for at in offsets if struct.unpack_from(">I", signature, at)[0] == _CODE_DIRECTORY]
        problems = [_check_directory(code, signature[at:]) for at in sorted(directories)]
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
