"""What pip and Python need of a wheel: its metadata, its commands' code, and modules built for its tags."""

import configparser
import re
from collections.abc import Iterator
from contextlib import suppress

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.platforms import claim_in_name
from harness.release.artifact import Unpacked
from harness.release.binary.reading import is_module, native_files, shipped_names
from harness.release.sources.pypi import Wheel, is_same_version, metadata_of, wheel_named
from harness.result import Check
from harness.text import decoded, some

_BUILD_AGAIN = "pip refuses it. Build it again, and do not rename or edit it."
_MODULE_FILE = r"(?:[^/]+\.data/(?:pure|plat)lib/)?([^.]+)\.(?:pyc?|(?:[^/]+\.)?(?:so|pyd))"


def check_package(package: Unpacked) -> Iterator[Check]:
    if not (wheel := wheel_named(package.asset)):
        yield Check("package", "skipped", "its name is not a wheel's, so it has no tags to be held to")
        return
    for problem in _metadata_problems(package, wheel):
        yield Check("package", "fail", problem, _BUILD_AGAIN)
    yield from _check_commands(package, wheel)
    yield from _check_modules(package, wheel)


def module_of(file: str) -> str | None:
    """The name under which Python imports a file of a wheel."""
    found = re.fullmatch(_MODULE_FILE, file)
    return found[1].removesuffix("/__init__").replace("/", ".") if found else None


def _metadata_problems(package: Unpacked, wheel: Wheel) -> Iterator[str]:
    folders = sorted(path.name for path in package.root.glob("*.dist-info"))
    if len(folders) > 1:
        yield f"it has several .dist-info folders: {some(folders)}"
        return
    if not canonicalize_name(folders[0]).startswith(wheel.project):
        yield f"its metadata is in {folders[0]}, which is not named for {wheel.project}"
    if f"{folders[0]}/RECORD" not in package.files:
        yield f"it has no {folders[0]}/RECORD"
    if not re.match(r"\s*1\b", metadata_of(package, "WHEEL").get("Wheel-Version", "")):
        yield "its WHEEL file does not say Wheel-Version 1"
    fields = metadata_of(package)
    name, version = fields.get("Name", "no name").strip(), fields.get("Version", "and no version").strip()
    if canonicalize_name(name) != wheel.project or not is_same_version(version, wheel.version):
        yield f"its METADATA says {name} {version}, and its file name {wheel.project} {wheel.version}"


def _check_commands(package: Unpacked, wheel: Wheel) -> Iterator[Check]:
    parser = configparser.RawConfigParser(delimiters="=", strict=False)
    try:
        for path in package.root.glob("*.dist-info/entry_points.txt"):
            parser.read_string(re.sub(r"(?m)^[ \t]+", "", decoded(path.read_bytes())))
    except configparser.Error:
        yield Check("package", "fail", "its entry_points.txt is malformed", _BUILD_AGAIN)
        return
    for section in filter(parser.has_section, ("console_scripts", "gui_scripts")):
        for command, target in parser.items(section):
            module, _, function = map(str.strip, target.partition(":"))
            if not function:
                yield Check("package", "fail", f"the command {command} names no function", _BUILD_AGAIN)
            elif _lacks(package, module, wheel):
                message = f"the command {command} starts the module {module}, which {wheel.project} lacks"
                yield Check("package", "fail", message, "Check which files the build takes into the wheel.")


def _lacks(package: Unpacked, module: str, wheel: Wheel) -> bool:
    """False if a dependency, or a .pth file's folder, may have it."""
    modules = set(map(module_of, package.files))
    if module in modules or any(name.endswith(".pth") for name in package.files):
        return False
    top = module.partition(".")[0]
    has_folder = any(name.startswith(f"{top}/") for name in package.files)
    is_its_own = top in modules or has_folder or canonicalize_name(top) == wheel.project
    is_shared = top not in modules and any(one.lower().startswith(top) for one in package.dependencies)
    return (is_its_own and not is_shared) or not package.dependencies


def _check_modules(package: Unpacked, wheel: Wheel) -> Iterator[Check]:
    """Python passes over a module whose name, or whose DLL, is for another Python or processor."""
    has_own_python = any(name.startswith(("libpython", "python3")) for name in shipped_names(package))
    if has_own_python or "any" in wheel.platforms or not package.claims:  # where they can only be speed-ups
        return
    builds: dict[str, list[str]] = {}
    for name in native_files(package):
        if module := module_of(name):
            builds.setdefault(module, []).append(name)
    for name in package.files:
        if name.endswith(".py"):  # which Python then takes instead
            builds.pop(module_of(name) or "", None)
    modules = [files for files in builds.values() if all(map(is_module, files))]
    if wrong := [files[0] for files in modules if not _serves_every_python(package, wheel, files)]:
        dll = _python_dll(package, wrong[0])
        which = f"{wrong[0]}, which needs {dll}" if dll and ".cp3" not in wrong[0] else some(wrong, 3)
        tags = ", ".join("-".join(pair) for pair in wheel.pythons)
        message = f"its tags say {tags} on {package.claims[0].platform}, where Python cannot import {which}"
        hint = "Build it with the Python that the tags name, or correct them."
        yield Check("package", "fail", message, hint)


def _serves_every_python(package: Unpacked, wheel: Wheel, files: list[str]) -> bool:
    built_for = set()  # such as 312 or 313t; empty for any
    for name in files:
        ending = name.rpartition("/")[2].partition(".")[2]
        named = claim_in_name(ending)
        if any(named.could_be(claim.target) for claim in package.claims):
            stated = re.match(r"(?:cpython-|cp)(3\d+t?)", ending)
            linked = re.match(r"python(3\d+t?)", _python_dll(package, name))
            built_for.add((stated or linked or ["", ""])[1])
    is_free_threaded = all(re.fullmatch(r"cp3\d+t", abi) for _, abi in wheel.pythons)
    if is_free_threaded and "python3.dll" in map(str.lower, native_files(package)[files[0]].libraries):
        return False  # which has no stable ABI
    if "" in built_for or not built_for:
        return bool(built_for)
    for interpreter, abi in wheel.pythons:
        if exact := re.match(r"cp(3\d+t?)", abi if abi != "none" else interpreter):
            if exact[1] not in built_for:
                return False
        elif not interpreter.startswith(("cp", "py")):
            return False
        elif len(built_for) == 1 and _admits_another(package, int(min(built_for)[1:].rstrip("t"))):
            return False  # the tags are for many, and it was built for one
    return True


def _admits_another(package: Unpacked, minor: int) -> bool:
    with suppress(ValueError):
        required = SpecifierSet(metadata_of(package).get("Requires-Python", ""))
        return f"3.{minor + 1}.0" in required or f"3.{minor - 1}.9" in required
    return True


def _python_dll(package: Unpacked, module: str) -> str:
    needs = [name.lower() for name in native_files(package)[module].libraries]
    return next((name for name in needs if re.match(r"python3\d+t?\.dll", name)), "")
