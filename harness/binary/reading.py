"""An artifact's facts: each file's from the cache or from its format's reader, then all together."""

import mmap
import os
import re
import warnings
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from harness.artifact import Artifact
from harness.binary.facts import FACTS_VERSION, Damaged, Facts, Format, is_newer, macos_floor, union
from harness.files import cache_folder, hash_file, write_whole
from harness.versions import version_key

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


def with_shipped_libraries(artifact: Artifact, program: Facts) -> Facts:
    root, binary = artifact.root.resolve(), artifact.binary.resolve()
    shipped: dict[str, Facts] = {}
    missing: dict[str, None] = {}
    waiting: list[tuple[Path, Facts, list[str]]] = [(binary, program, [])]
    for path, facts, inherited in waiting:
        own = [_expand(folder, path, binary) for folder in facts.search_paths]
        folders = own + inherited if facts.passes_on_search_paths else own
        for name in facts.libraries:
            key = name.lower() if program.format == "PE" else name
            if key in shipped or key in map(str.lower, missing):
                continue
            places = _places(name, program, path, binary, folders)
            if found := _first_usable(places, root, program):
                shipped[key] = found[1]
                waiting.append((*found, folders if facts.passes_on_search_paths else inherited))
            else:
                missing[name] = None
    return _merge(program, shipped, list(missing)) if shipped else program


def _expand(text: str, needer: Path, binary: Path) -> str:
    """Gives "" for a place that does not move with the archive."""
    found = re.match(r"(\$ORIGIN|\$\{ORIGIN\}|@loader_path|@executable_path)(?=/|$)", text)
    if not found:
        return ""
    return str((binary if found[0] == "@executable_path" else needer).parent) + text[found.end() :]


def _places(name: str, program: Facts, needer: Path, binary: Path, folders: list[str]) -> list[Path]:
    if program.format == "PE":
        return [path for path in binary.parent.iterdir() if path.name.lower() == name.lower()]
    if name.startswith("@rpath/") or (program.format == "ELF" and "/" not in name):
        return [Path(folder, name.removeprefix("@rpath/")) for folder in folders if folder]
    direct = _expand(name, needer, binary)
    return [Path(direct)] if direct else []


def _first_usable(places: list[Path], root: Path, program: Facts) -> tuple[Path, Facts] | None:
    for place in places:
        if os.path.isfile(place) and place.resolve().is_relative_to(root):  # noqa: PTH113 - never raises
            facts = file_facts(place, hash_file(place))
            fits = facts.format == program.format and set(program.architectures) <= set(facts.architectures)
            if fits and not facts.problem:
                return place, facts
    return None


def _merge(program: Facts, shipped: dict[str, Facts], missing: list[str]) -> Facts:
    symbols = {version: list(names) for version, names in program.glibc_symbols.items()}
    floors = dict(program.macos_by_architecture)
    signature_problem = program.signature_problem
    for name, library in shipped.items():
        for version, names in library.glibc_symbols.items():
            symbols.setdefault(version, []).extend([f"{symbol} in {name}" for symbol in names] or [name])
        for architecture, floor in library.macos_by_architecture.items():
            if architecture in floors and is_newer(floor, floors[architecture]):
                floors[architecture] = floor
        if library.signature_problem and "arm64" in program.architectures:
            signature_problem = signature_problem or f"it loads {name}, and {library.signature_problem}"
    parts = [program, *shipped.values()]
    packer = next((part.packer for part in parts if part.packer), None)
    return replace(
        program,
        libraries=missing,
        system_libraries=union(part.system_libraries for part in parts),
        shipped_libraries=list(shipped),
        min_glibc=max(symbols, key=version_key, default=None),
        glibc_symbols=symbols,
        min_macos=macos_floor(floors),
        macos_by_architecture=floors,
        signature_problem=signature_problem,
        isa_level=max((part.isa_level for part in parts if part.isa_level), default=None),
        packed=packer is not None,
        packer=packer,
    )
