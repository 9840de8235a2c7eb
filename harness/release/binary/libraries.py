"""Every library that a file needs must be the system's, its runtime's, or in the package and within reach."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from harness.release.artifact import Artifact, is_system_package
from harness.release.binary import reading
from harness.release.binary.claims import policy_of
from harness.release.binary.facts import Facts, systems
from harness.release.binary.promises import libraries_beyond
from harness.release.binary.reading import base_name, is_module, native_files, shipped_names
from harness.result import Check, Verdict
from harness.suite.model import Platform
from harness.text import matches, some

_SYSTEM_FOLDER = r"(/usr)?/lib(32|64|x32)?/|/System/|/Library/Apple/"
_RELOCATABLE = ("@", "$ORIGIN", "${ORIGIN}")
_REPAIRED = r"[-.][0-9a-f]{8,}\.|\.dylibs/"  # auditwheel, delvewheel or delocate put it into this very wheel
# With these, a package's code has the loader look further, or loads the library first.
_SETS_THE_PATH = {
    "ELF": r"LD_LIBRARY_PATH|LD_PRELOAD|RTLD_GLOBAL|ldconfig",
    "Mach-O": r"DYLD_\w*LIBRARY_PATH|RTLD_GLOBAL",
    "PE": r"add_dll_directory|(Add|Set)DllDirectory|\bPATH['\"]?\]?\s*(\+?=[^=]|:)",
}


class Fault(NamedTuple):
    check: str
    verdict: Verdict
    what: str  # completes "tool needs libx.so, …"
    hint: str = ""
    is_certain: bool = False  # no user can have it, so it never becomes a promise


_IF_USERS_HAVE_IT = "If users do have it, list it in a suite's `libraries`."
_SHIP_IT = f"Ship it, or link it statically. {_IF_USERS_HAVE_IT}"
_BUILD_PATH = Fault(
    "build-path",
    "fail",
    "by a path of the machine that built it",
    "Link it statically, or ship it and find it through $ORIGIN or @loader_path. "
    "If users do have it there, put the whole path in a suite's `libraries`.",
)
_OUT_OF_REACH = Fault(
    "missing-library",
    "fail",
    "which is shipped, but not where the loader looks",
    "Give it an rpath from $ORIGIN or @loader_path, or put the DLL beside it. "
    "If something loads it first, list it in a suite's `libraries`.",
    is_certain=True,
)
_ABSENT = Fault("missing-library", "fail", "which is neither shipped nor part of the system", _SHIP_IT)
_LOST = Fault("missing-library", "fail", "which is not in the package", "Check the step that packs it.", True)
_TO_INSTALL = Fault("missing-library", "warn", "which users must install themselves", _SHIP_IT)
_OF_A_DEPENDENCY = Fault("missing-library", "skipped", "which is left to a package that it depends on")
_MAYBE_A_DEPENDENCYS = Fault(
    "missing-library",
    "warn",
    "which is not in the package. A dependency may bring it, and only running it can tell",
    "If one does, list it in a suite's `libraries`.",
)


def check_libraries(platform: Platform, artifact: Artifact, main: Facts) -> list[Check]:
    needs: dict[Fault, dict[str, str]] = {}  # each need, with the first file that has it
    for file, need, fault in faults_of(platform, artifact, main):
        needs.setdefault(fault, {}).setdefault(need, file)
    checks = []
    for fault, files in needs.items():
        first, *others = dict.fromkeys(files.values())
        own = [need for need, file in files.items() if file == first]
        message = f"{posixpath.basename(first)} needs {some(own, 10)}, {fault.what}"
        if others:
            message += f"\n  Other files need: {some([need for need in files if need not in own], 6)}"
        checks.append(Check(fault.check, fault.verdict, message, fault.hint))
    return checks


def faults_of(platform: Platform, artifact: Artifact, main: Facts) -> Iterator[tuple[str, str, Fault]]:
    """Each file, a library that it will not find, and why. What `libraries` lists, users are said to have."""
    natives = reading.files_for(platform.target, native_files(artifact)) if artifact.is_archive else {}
    files = {artifact.binary_name: main} | natives
    loaded = {name: reading.facts_with_libraries(artifact, name, facts) for name, facts in files.items()}
    search = _Search(platform, artifact, loaded)
    listed = platform.libraries or []
    for name, facts in loaded.items():
        places = {need: search.build_path(need, facts) for need in [*facts.libraries, facts.loader or ""]}
        at_build_paths = replace(facts, libraries=list(filter(None, places.values())))
        for place in libraries_beyond([pattern for pattern in listed if "/" in pattern], at_build_paths):
            yield name, place, _BUILD_PATH
        if name == artifact.binary_name or (artifact.is_whole and not search.is_loaded_by_another(name)):
            for need in libraries_beyond(listed + search.provided_to(facts), facts):
                if not places[need] and (fault := search.fault(name, need)):
                    yield name, need, fault


def is_build_path(need: str) -> bool:
    is_relocatable = need.startswith(_RELOCATABLE)
    return "/" in need and not is_relocatable and not re.match(_SYSTEM_FOLDER, posixpath.normpath(need) + "/")


class _Search:
    """For the libraries that the loader does not find in one package."""

    def __init__(self, platform: Platform, artifact: Artifact, loaded: dict[str, Facts]) -> None:
        self._artifact, self._loaded = artifact, loaded
        self._shipped = shipped_names(artifact)
        self._reached = {base_name(name) for facts in loaded.values() for name in facts.shipped_libraries}
        self._mentions = cache(artifact.mentions)
        tags = [claim for claim in artifact.claims if claim.could_be(platform.target) and policy_of(claim)]
        self._tag = min(tags, key=lambda claim: claim.libc != platform.target.libc, default=None)

    def is_loaded_by_another(self, name: str) -> bool:
        """Its needs then count as those of that file, whose rpath may serve it too."""
        names = [name, *(link for link, end in self._artifact.links.items() if end == name)]
        return self._is_plug_in(name) and not self._reached.isdisjoint(map(base_name, names))

    def _is_plug_in(self, name: str) -> bool:
        may_be_imported = self._artifact.is_wheel and re.search(r"(^|/)(?!lib)\w+\.so$", name)
        return self._loaded[name].is_library and not is_module(name) and not may_be_imported

    def build_path(self, need: str, facts: Facts) -> str | None:
        if facts.is_library and base_name(need) in self._shipped and not need.startswith("/"):
            return None
        if is_build_path(need):
            return need
        folders = [folder for folder in facts.search_paths if is_build_path(f"{folder}/") and folder]
        # A stale rpath is harmless if the system has the library. It has none that is unversioned or shipped.
        is_private = "/" not in need and (need.endswith(".so") or base_name(need) in self._shipped)
        if folders and (is_private or need.startswith("@rpath/")) and not self._left_to_a_dependency(facts):
            return f"{folders[0].rstrip('/')}/{need.removeprefix('@rpath/')}"
        return None

    def provided_to(self, facts: Facts) -> list[str]:
        known = systems()["provided"]
        if self._tag and (policy := policy_of(self._tag)):
            return [*known["drivers"], *policy.lib_whitelist]
        provided = known["drivers"] + known["by_linux"]
        if facts.is_library or self._artifact.is_wheel:
            provided += known["by_host"]
        if facts.is_library and self._artifact.is_wheel:
            return [*provided, *known["to_python_module"]]
        return [*provided, *known["by_visual_cpp"]]

    def fault(self, name: str, need: str) -> Fault | None:
        facts, artifact = self._loaded[name], self._artifact
        if need.startswith("@executable_path") and facts.is_library:
            return None
        if base_name(need) in self._shipped:
            return None if self._may_be_found(name, need) else _OUT_OF_REACH
        if not self._tag and matches(need, systems()["provided"]["by_distributions"]):
            return None
        if base_name(need) in artifact.beside and (artifact.dependencies or not artifact.is_archive):
            may_find_it = facts.format == "PE" or facts.is_library or _seeks_its_own(need, facts)
            return None if may_find_it or artifact.packed else _OUT_OF_REACH  # a launcher may set the path
        if re.search(_REPAIRED, need):
            return _LOST
        if fault := self._left_to_a_dependency(facts):
            return fault
        if self._tag:
            hint = "Run `auditwheel repair`, link it statically, or list it in a suite's `libraries`."
            return Fault("claim", "fail", f"which {self._tag.by} does not provide", hint)
        seeks_in_the_system = any(re.match(r"/usr/lib/*\Z|/System/", one) for one in facts.search_paths)
        if need.startswith("@rpath/") and seeks_in_the_system:
            return None
        fault = _how_absent(need, facts)
        # Nothing says that users load it, as with the GPU half of a library.
        is_optional = self._is_plug_in(name) and not all(map(self._is_plug_in, self._loaded))
        return fault._replace(verdict="warn", is_certain=False) if is_optional else fault

    def _may_be_found(self, name: str, need: str) -> bool:
        facts = self._loaded[name]
        has_program = not all(other.is_library for other in self._loaded.values())
        if self._is_plug_in(name) and (has_program or base_name(need) in self._reached):
            return True  # whatever loads it may have loaded that one first
        if facts.format != "PE" and re.search(_REPAIRED, need):
            return False
        if self._mentions(_SETS_THE_PATH[facts.format]):
            return True
        return self._mentions(f"(?i){re.escape(base_name(need))}", (".py", "js"))

    def _left_to_a_dependency(self, facts: Facts) -> Fault | None:
        artifact = self._artifact
        if is_system_package(artifact.asset):
            return _OF_A_DEPENDENCY if artifact.dependencies else None
        own = _stems(f"{artifact.asset} python")
        names = [_stems(dependency) - own for dependency in artifact.dependencies]
        for folder in facts.search_paths:
            words = _stems(folder.partition("/")[2])
            if folder.startswith(_RELOCATABLE) and any(name & words for name in names):
                return _OF_A_DEPENDENCY
        # A module that needs libtorch, in a package that needs torch, may be loaded after all of torch.
        stems = tuple(min(name) for name in names if len(name) == 1)
        for need in map(base_name, libraries_beyond(self.provided_to(facts), facts)):
            if need not in self._shipped and need.removeprefix("lib").startswith(stems):
                return _MAYBE_A_DEPENDENCYS
        return None


def _stems(text: str) -> set[str]:
    """Without their numbers, as QtCore comes from qt6."""
    words = re.findall(r"[a-z0-9]{3,}", text.lower())
    stems = {word.removeprefix("lib").rstrip("0123456789") for word in words}
    return {stem for stem in stems if len(stem) > 1}


def _seeks_its_own(need: str, facts: Facts) -> bool:
    places = [need.removeprefix("@rpath/"), *facts.search_paths]
    return any(place.startswith(_RELOCATABLE) for place in places)


def _how_absent(need: str, facts: Facts) -> Fault:
    if need.startswith(_RELOCATABLE):
        return _LOST
    if facts.format == "PE":
        return _TO_INSTALL if need in facts.delayed_libraries else _ABSENT
    return _ABSENT if _seeks_its_own(need, facts) or not re.search(r"\.so\.[0-9]", need) else _TO_INSTALL
