"""Facts of a Windows file."""

from mmap import mmap
from pathlib import Path

from lief import PE

from harness.release.binary.facts import Damaged, Facts, add_graalvm, as_text, require_length, systems

_ARCHITECTURES = {"AMD64": "x64", "ARM64": "arm64", "I386": "x86", "ARMNT": "armv7"}


def read_pe(path: Path, data: mmap) -> Facts:
    pe = _parse(path, len(data))
    imported = [as_text(item.name) for item in pe.imports] + [as_text(item.name) for item in pe.delay_imports]
    needed = list({name.lower(): name for name in imported}.values())
    own = [name for name in needed if _is_systems_own(name.lower())]
    sections = {as_text(section.name) for section in pe.sections}
    machine = getattr(pe.header.machine, "name", str(pe.header.machine))
    facts = Facts(
        format="PE",
        architectures=[_ARCHITECTURES.get(machine, machine)],
        is_library=pe.header.has_characteristic(PE.Header.CHARACTERISTICS.DLL),
        is_inert=_has_no_native_code(pe, needed),
        packer="UPX" if "UPX0" in sections else None,
        libraries=[name for name in needed if name not in own],
        system_libraries=own,
    )
    return add_graalvm(facts, data, 0, len(data), has_heap=".svm_hea" in sections)


def _parse(path: Path, size: int) -> PE.Binary:
    config = PE.ParserConfig()
    config.parse_exceptions = config.parse_exports = config.parse_reloc = False
    config.parse_rsrc = config.parse_signature = False
    pe = PE.parse(path, config)
    if pe is None or not pe.header.numberof_sections or len(pe.sections) != pe.header.numberof_sections:
        raise Damaged("a damaged PE file")
    ends = [section.pointerto_raw_data + section.sizeof_raw_data for section in pe.sections]
    if (certificate := pe.cert_dir) and certificate.size:
        ends.append(certificate.rva + certificate.size)  # this one `rva` is an offset in the file
    require_length(max(ends), size)
    return pe


def _has_no_native_code(pe: PE.Binary, needed: list[str]) -> bool:
    """A DLL of .NET code or of resources. Its header's machine says nothing of where it runs."""
    runtime = pe.data_directory(PE.DataDirectory.TYPES.CLR_RUNTIME_HEADER)
    is_managed = runtime is not None and runtime.size > 0
    is_dll = pe.header.has_characteristic(PE.Header.CHARACTERISTICS.DLL)
    return is_dll and (is_managed or not (needed or pe.optional_header.sizeof_code))


def _is_systems_own(name: str) -> bool:
    stem = name.removesuffix(".dll").removesuffix(".drv")
    return stem.startswith(("api-ms-win-", "ext-ms-win-")) or stem in systems()["pe"]["system_dlls"]
