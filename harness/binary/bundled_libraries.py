"""Libraries that come in the binary's own archive: they are no need, but their needs count."""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from harness.artifact import Artifact
from harness.binary.facts import Facts, is_newer, macos_floor, union
from harness.binary.reading import file_facts
from harness.files import hash_file
from harness.versions import version_key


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
