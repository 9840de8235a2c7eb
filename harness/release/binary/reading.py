"""An artifact's facts: each file's from the cache or from its format's reader, then all together."""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from harness.file_format import NATIVE_FORMAT, format_of, mistake_in, start_of
from harness.files import cache_folder, write_whole
from harness.platforms import Target, claim_in_name, parse_platform, same_family, without_platform
from harness.release.artifact import Artifact, Unpacked, is_system_package
from harness.release.binary.facts import FACTS_VERSION, Facts, is_newer, macos_floor, union
from harness.versions import version_key

SYSTEM_OF: dict[str, str] = {kind: system for system, kind in NATIVE_FORMAT.items()}
_TEST_FOLDERS = {"test", "tests", "testdata", "test-data", "test_data", "__tests__", "fixtures", "examples"}
_NATIVE_FILES: dict[tuple[str, Path], dict[str, Facts]] = {}  # every check asks, and a package may be large
_LAYOUTS: dict[tuple[str, Path], dict[str, str]] = {}
_ANYWHERE, _SITE_PACKAGES = "/…", "/lib/python/site-packages"


def read_facts(artifact: Artifact) -> Facts:
    """Those of the binary and what it loads, or of all the platform's files if the artifact is whole."""
    name = artifact.binary_name
    files = files_for(parse_platform(artifact.platform), native_files(artifact)) if artifact.is_whole else {}
    if name not in files:
        return facts_with_libraries(artifact, name, file_facts(artifact.binary, artifact.binary_sha256))
    shipped = shipped_names(artifact)
    parts = {file: facts_with_libraries(artifact, file, files[file]) for file in [name, *files]}
    needs = []
    for part in parts.values():
        # Whatever loads a library may have loaded its neighbours first.
        needs += [need for need in part.libraries if not part.is_library or base_name(need) not in shipped]
    return replace(
        _merge(parts[name], {file: part for file, part in parts.items() if file != name}),
        libraries=list(dict.fromkeys(needs)),
        shipped_libraries=union(part.shipped_libraries for part in parts.values()),
        static=parts[name].static and all(part.static is not False for part in parts.values()),
        libc=next((part.libc for part in parts.values() if part.libc), None),
        native_files=list(parts) if len(parts) > 1 else [],
    )


def native_files(unpacked: Unpacked) -> Mapping[str, Facts]:
    """Its programs, libraries and addons, and what is named as one and is damaged."""
    key = unpacked.sha256, unpacked.root
    if key in _NATIVE_FILES:
        return _NATIVE_FILES[key]
    natives = {name for name, member in unpacked.files.items() if member.is_native}
    siblings = lost_siblings(unpacked.files, natives)
    found = {}
    for name, member in sorted(unpacked.files.items()):
        may_be_native = name in natives or name in siblings or not unpacked.is_archive
        if member.stamp and (may_be_native or is_named_as_native(name)) and not is_test_data(name):
            facts = file_facts(unpacked.root / name, member.sha256)
            if (name in natives or facts.problem) and not facts.is_inert:
                found[name] = facts
    return _NATIVE_FILES.setdefault(key, found)


def lost_siblings(names: Iterable[str], natives: Collection[str]) -> set[str]:
    """Those that differ from a native file only in the platform that their path names."""
    programs = {base_name(name).removesuffix(".exe") for name in natives}
    families = set(map(without_platform, natives))
    siblings = set()
    for name in set(names).difference(natives):
        if base_name(name) in programs and without_platform(name) in families and claim_in_name(name).os:
            siblings.add(name)
    return siblings


def is_test_data(name: str) -> bool:
    return not _TEST_FOLDERS.isdisjoint(name.lower().split("/")[:-1])


def is_named_as_native(name: str) -> bool:
    return has_library_name(name) or is_wheel_script(name) or name.lower().endswith(".exe")


def has_library_name(name: str) -> bool:
    return bool(re.search(r"(?i)\.(so(\.[0-9]+)*|dylib|node|pyd|dll)$", name))


def is_module(name: str) -> bool:
    """An addon or an extension module, which a runtime loads by its name alone."""
    return bool(re.search(r"(\.node|\.pyd|\.(abi3t?|cpython-[^/.]+|pypy[^/.]+)\.so)$", name))


def is_wheel_script(name: str) -> bool:
    """pip puts these on the PATH."""
    return name.count("/") == 2 and name.rpartition("/")[0].endswith(".data/scripts")


def fits(facts: Facts, system: str, arch: str) -> bool:
    """Whether it is code for that system and processor. With no `arch`, any processor will do."""
    if facts.problem or facts.format != NATIVE_FORMAT.get(system):
        return False
    if arch == "universal":
        return {"x64", "arm64"} <= set(facts.architectures)
    if arch.startswith("armv"):  # one routine that is chosen at run time marks a whole file as armv7
        return any(same_family(arch, own) for own in facts.architectures)
    return not arch or arch in facts.architectures


def files_for(target: Target, files: Mapping[str, Facts]) -> dict[str, Facts]:
    """Those for the target. Where a package has them for both C libraries or kinds of arm, for its own."""
    fitting = {name: facts for name, facts in files.items() if fits(facts, target.os, target.arch)}
    other_arm = {"armv6": "armv7", "armv7": "armv6"}.get(target.arch)
    own = {}
    for name, facts in fitting.items():
        named = claim_in_name(name)
        if (facts.libc or named.libc) in ("", target.libc) and named.arch != other_arm:
            own[name] = facts
    return own or fitting


def shipped_names(unpacked: Unpacked) -> set[str]:
    natives = [name for name, member in unpacked.files.items() if member.is_native]
    return {base_name(name) for name in [*natives, *unpacked.links]}


def base_name(library: str) -> str:
    return library.rpartition("/")[2].lower()


def file_facts(path: Path, sha256: str) -> Facts:
    """Cached by the file's hash."""
    entry = cache_folder() / "facts" / f"{sha256}-{FACTS_VERSION}.json"
    with suppress(OSError, ValueError):
        return msgspec.json.decode(entry.read_bytes(), type=Facts)
    facts = replace(_read(path), size=path.stat().st_size)
    with suppress(OSError):
        write_whole(entry, msgspec.json.encode(facts))
    return facts


def _read(path: Path) -> Facts:
    import zipfile

    start = start_of(path, 512)
    kind = format_of(start)
    if kind == "zip":
        is_whole = zipfile.is_zipfile(path)
        return Facts(format=kind, problem=None if is_whole else "a zip file that is cut short")
    if kind is None or kind == "script":
        return Facts(format=kind or "other", problem=mistake_in(start))
    from harness.release.binary.headers import read_header

    return read_header(kind, path)


def facts_with_libraries(unpacked: Unpacked, file: str, program: Facts) -> Facts:
    """Libraries that the loader finds in its own archive are no need, but their needs count."""
    if not program.libraries:
        return program
    binary = installed_path(unpacked, unpacked.links.get(file, file))
    shipped: dict[str, Facts] = {}
    missing: dict[str, str] = {}
    waiting: list[tuple[str, Facts, list[str]]] = [(binary, program, [])]
    for path, facts, inherited in waiting:
        own = [expand_origin(folder, path, binary) for folder in facts.search_paths]
        folders = own + inherited if facts.passes_on_search_paths else own
        for name in facts.libraries:
            key = name.lower() if program.format == "PE" else name
            if key in shipped or key in missing:
                continue
            for place in _places(name, program, path, binary, folders + _library_folders(unpacked)):
                if not (member := _member_at(unpacked, place, ignore_case=program.format != "ELF")):
                    continue
                library = file_facts(unpacked.root / member, unpacked.files[member].sha256)
                if all(fits(library, SYSTEM_OF[program.format], arch) for arch in program.architectures):
                    shipped[key] = library
                    waiting.append((place, library, folders if facts.passes_on_search_paths else inherited))
                    break
            else:
                missing[key] = name
    delayed = union(facts.delayed_libraries for _, facts, _ in waiting)
    needs = {"libraries": list(missing.values()), "delayed_libraries": delayed}
    return replace(_merge(program, shipped), **needs, shipped_libraries=list(shipped))


def installed_path(unpacked: Unpacked, name: str) -> str:
    """Where a member lies on a user's machine. Only a system package has a fixed place."""
    if is_system_package(unpacked.asset):
        return f"/{name}"
    if not unpacked.is_wheel:
        return f"{_ANYWHERE}/{name}"
    found = re.match(r"[^/]+\.data/(\w+)/(.*)", name)
    scheme, path = found.groups() if found else ("platlib", name)
    return _ANYWHERE + {"scripts": "/bin", "data": ""}.get(scheme, _SITE_PACKAGES) + f"/{path}"


def expand_origin(text: str, needer: str, binary: str) -> str:
    found = re.match(r"(\$ORIGIN|\$\{ORIGIN\}|@loader_path|@executable_path)(?=/|$)", text)
    if not found:
        return text
    origin = posixpath.dirname(binary if found[0] == "@executable_path" else needer)
    return posixpath.normpath(origin + text[found.end() :])


def _library_folders(unpacked: Unpacked) -> list[str]:
    """Those of a system package that the loader searches with no rpath."""
    if not is_system_package(unpacked.asset):
        return []
    folders = {posixpath.dirname(place) for place in _layout(unpacked)}
    if any("/ld.so.conf.d/" in name for name in unpacked.files):
        return sorted(folders)
    return sorted(one for one in folders if re.fullmatch(r"(/usr)?(/local)?/lib(64)?(/\w+-linux-\w+)?", one))


def _places(name: str, program: Facts, needer: str, binary: str, folders: list[str]) -> list[str]:
    if program.format == "PE":
        return [f"{posixpath.dirname(binary)}/{name}"]
    if name.startswith("@rpath/") or (program.format == "ELF" and "/" not in name):
        return [posixpath.normpath(f"{folder}/{name.removeprefix('@rpath/')}") for folder in folders]
    return [expand_origin(name, needer, binary)]


def _layout(unpacked: Unpacked) -> dict[str, str]:
    """Each native file by every place at which it is found once installed, through links too."""
    key = unpacked.sha256, unpacked.root
    if key not in _LAYOUTS:
        members = {name: name for name, member in unpacked.files.items() if member.is_native}
        for link, end in unpacked.links.items():
            if end in members:
                members[link] = members[end]
        direct = list(members.items())
        for link, end in unpacked.links.items():
            if end not in unpacked.files:  # a folder
                members |= {link + name[len(end) :]: to for name, to in direct if name.startswith(f"{end}/")}
        _LAYOUTS[key] = {installed_path(unpacked, name): member for name, member in members.items()}
    return _LAYOUTS[key]


def _member_at(unpacked: Unpacked, place: str, *, ignore_case: bool) -> str | None:
    layout = _layout(unpacked)
    if unpacked.is_wheel:
        place = re.sub(r"/lib/python3[.0-9]*t?/site-packages", _SITE_PACKAGES, place)
    if place in layout or not ignore_case:
        return layout.get(place)
    return next((member for path, member in layout.items() if path.lower() == place.lower()), None)


def _merge(program: Facts, shipped: dict[str, Facts]) -> Facts:
    symbols = {version: list(names) for version, names in program.glibc_symbols.items()}
    floors = dict(program.macos_by_architecture)
    signature_problem = program.signature_problem
    for name, library in shipped.items():
        for version, names in library.glibc_symbols.items():
            file = name.rpartition("/")[2]
            symbols.setdefault(version, []).extend([f"{symbol} in {file}" for symbol in names] or [file])
        for architecture, floor in library.macos_by_architecture.items():
            if architecture in floors and is_newer(floor, floors[architecture]):
                floors[architecture] = floor
        if library.signature_problem and "arm64" in program.architectures:
            signature_problem = signature_problem or f"it loads {name}, and {library.signature_problem}"
    parts = [program, *shipped.values()]
    packer = next((part.packer for part in parts if part.packer), None)
    return replace(
        program,
        system_libraries=union(part.system_libraries for part in parts),
        min_glibc=max(symbols, key=version_key, default=None),
        glibc_symbols=symbols,
        min_glibcxx=max(filter(None, (part.min_glibcxx for part in parts)), key=version_key, default=None),
        min_macos=macos_floor(floors),
        macos_by_architecture=floors,
        signature_problem=signature_problem,
        isa_level=max((part.isa_level for part in parts if part.isa_level), default=None),
        packed=packer is not None,
        packer=packer,
    )
