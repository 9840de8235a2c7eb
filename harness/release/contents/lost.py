"""The files that a package or an archive has lost since the previous release, and its new install scripts."""

import ast
import posixpath
import re
import warnings
from collections.abc import Collection, Iterator

from harness.release.artifact import Unpacked
from harness.release.binary.reading import base_name, is_module, is_test_data, native_files
from harness.release.contents.npm import ENDINGS
from harness.release.contents.wheel import module_of
from harness.release.sources import npm
from harness.result import Check
from harness.text import decoded, some

_DOCUMENT = (
    r"(?i)\.(md|markdown|rst|txt|adoc|pdf|map|[1-9](\.gz)?)$|\.(dist|egg)-info/|(^|/)(docs?|man|licen[sc]es)/"
    r"|(^|/)(licen[sc]e|copying|notice|readme|change(s|log)|authors|\.[^/]*ignore|\.(git)?keep)[^/.]*$"
)
_HASHED = (
    r"(?<![a-zA-Z0-9])(?=[a-z]*[0-9])[0-9a-f]{7,}"
    r"|[-.](?=[a-z_-]{0,7}[A-Z0-9])[\w-]{8}\.([cm]?js|css|d\.[cm]?ts|wasm)$"
)
_CHANGES_BY_ITSELF = r"[0-9]+(\.[0-9]+)+|(?<=\.so)\.[0-9]+|\.(abi3|cpython-[^/.]+|cp3[^/.]+|pypy[^/.]+)(?=\.)"
_IMPORT = r"""(?:\brequire\(|\bimport\(|\bfrom|\bimport)\s*["'](\.{1,2}/[^"'\n]*)["']"""
_OWN_PLACE = r"__file__|__dirname|import\.meta\.(url|dirname)|resources\b|\bfiles\(|get_data\(|dirname \"?\$0"


def check_changes(old: Unpacked, new: Unpacked, tag: str | None, told: Collection[str]) -> Iterator[Check]:
    """`told` are files of the old one whose loss is judged elsewhere, or is no news."""
    if not (old.is_archive and new.is_archive) or (old.is_wheel, old.is_npm) != (new.is_wheel, new.is_npm):
        return
    before, now = _paths_in(old), _paths_in(new)
    lost = sorted(path for path, name in before.items() if path not in now and name not in told)
    needed = dict(_needed(old, new, lost)) if lost else {}
    if needed:
        lines = [f"{path}, which {needer} needs" for path, needer in needed.items()]
        message = f"{tag} held, and this release does not: {some(lines, 4)}"
        yield Check("files", "fail", message, "Check the step that packs it.")
    kept = {re.sub(_CHANGES_BY_ITSELF, "", path) for path in now}
    modules = set(map(module_of, now)) - {None} if new.is_wheel else set()
    unhashed, news = set(map(_unhashed, now)), []
    for path in lost:
        is_renamed = re.sub(_CHANGES_BY_ITSELF, "", path) in kept or module_of(path) in modules
        if path in needed or is_renamed or is_test_data(path) or re.search(_DOCUMENT, path):
            continue
        # Chunks and bundled libraries come and go. An addon or extension module must have a successor.
        if not re.search(_HASHED, path) or (is_module(path) and _unhashed(path) not in unhashed):
            news.append(path)
    if news:
        message = f"{tag} held {some(news, 8)}, and this release does not"
        yield Check("files", "warn", message, "If that is not meant, check the step that packs it.")
    elif not needed:
        yield Check("files", "pass", f"it has lost no file of {tag}")
    if new.is_npm:
        had, manifest = _install_scripts(old), npm.manifest_of(new.root)
        for event, script in _install_scripts(new).items():
            if event not in had and script not in had.values():
                message = f"{manifest.name} runs a script at {event}, and ran none in {tag}: {script}"
                hint = "It runs on users' machines, unless their package manager blocks it, as npm 12 does."
                yield Check("install-script", "warn", message, hint)


def _install_scripts(package: Unpacked) -> dict[str, str]:
    """npm builds an addon unasked."""
    manifest = npm.manifest_of(package.root)
    scripts = manifest.install_scripts
    has_own = "install" in scripts or "preinstall" in scripts
    if manifest.gypfile and not has_own and "binding.gyp" in _paths_in(package):
        return scripts | {"install": "node-gyp rebuild"}
    return scripts


def _unhashed(path: str) -> str:
    return re.sub(_CHANGES_BY_ITSELF, "", re.sub(_HASHED, "", path))


def _paths_in(package: Unpacked) -> dict[str, str]:
    """Its members, by their paths without the one folder that holds them all."""
    names = [*package.files, *package.links]
    if package.is_wheel:
        return {re.sub(r"^[^/]+\.data/((pure|plat)lib/)?", "", name): name for name in names}
    is_in_one = len({name.partition("/")[0] for name in names}) == 1 and "/" in names[0]
    return {name.partition("/")[2] if is_in_one else name: name for name in names}


def _needed(old: Unpacked, new: Unpacked, lost: list[str]) -> Iterator[tuple[str, str]]:
    """Each lost file that code which still ships imports or opens, with the file of that code."""
    paths = {name: path for path, name in _paths_in(new).items()}
    present, gone = set(paths.values()), {_unhashed(path): path for path in lost}
    names = {posixpath.basename(path) for path in present}
    data = {posixpath.basename(path): path for path in lost if posixpath.basename(path) not in names}
    imports = _PythonImports(old, new, present, lost)
    for name, facts in native_files(new).items():
        for need in map(base_name, facts.libraries):
            yield from ((path, paths[name]) for file, path in data.items() if file.lower() == need)
    for name, content in new.code():
        path, text = paths[name], decoded(content)
        if is_test_data(path):
            continue
        if path.endswith(".py"):
            yield from ((file, path) for file in imports.lost_to(path, text))
        for found in re.finditer(_IMPORT, text) if path.endswith("js") else ():
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), found[1]))
            tried = [target + ending for ending in ENDINGS]
            if present.isdisjoint(tried) and not _is_guarded(text, found.start()):
                yield from ((gone[file], path) for file in map(_unhashed, tried) if file in gone)
        for found in re.finditer(rf"(?:{_OWN_PLACE})([^\n;]{{0,200}})", text):
            for word in re.findall(r"[\w.-]+\.\w+(?=[\"'`])", found[0]):
                if word in data and not _is_guarded(text, found.start()):
                    yield data[word], path


def _is_guarded(text: str, place: int) -> bool:
    """In a comment, or just after a `try` or an `if`."""
    lines = text[max(place - 200, 0) : place].split("\n")
    is_comment = lines[-1].lstrip().startswith(("//", "*", "/*", "#"))
    return is_comment or bool(re.search(r"\b(try|if)\b|exists", " ".join(lines[-3:])[-120:]))


class _PythonImports:
    def __init__(self, old: Unpacked, new: Unpacked, present: set[str], lost: list[str]) -> None:
        self._modules = set(map(module_of, present))
        self._lost: dict[str, str] = {}
        has_new_dependency = not set(new.dependencies) <= set(old.dependencies)  # which may hold it now
        for path in lost if new.is_wheel else ():
            module = module_of(path)
            if not module or module in self._modules:
                continue
            if module.partition(".")[0] in self._modules or not has_new_dependency:
                self._lost[module] = path
        if self._lost and new.mentions("meta_path"):  # an import hook can serve modules that have no file
            self._lost = {}
        code = new.code() if self._lost else ()
        self._inits = {module_of(name): text for name, text in code if name.endswith("__init__.py")}

    def lost_to(self, path: str, text: str) -> Iterator[str]:
        if not any(
            module.rpartition(".")[2] in text or module in path.replace("/", ".") for module in self._lost
        ):
            return
        try:
            with warnings.catch_warnings(action="ignore"):
                waiting: list[ast.AST] = [ast.parse(text)]
        except (SyntaxError, ValueError, RecursionError, MemoryError):  # for another Python
            return
        for node in waiting:  # which grows
            if isinstance(node, ast.Import):
                yield from filter(None, (self._file_of(alias.name) for alias in node.names))
            elif isinstance(node, ast.ImportFrom):
                parents = path.split("/")[: -node.level] if node.level else []
                module = ".".join([*parents, *filter(None, [node.module])])
                yield from filter(None, (self._file_for(module, alias.name, path) for alias in node.names))
            elif isinstance(node, ast.Module | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                waiting += node.body  # and not what a `try`, an `if` or a `with` guards

    def _file_of(self, module: str) -> str | None:
        """A folder that has lost only its __init__.py can still be imported."""
        is_a_folder = any(other and other.startswith(f"{module}.") for other in self._modules)
        return None if is_a_folder else self._lost.get(module)

    def _file_for(self, module: str, name: str, importer: str) -> str | None:
        if f"{module}.{name}" in self._modules:
            return None
        if module in self._lost:
            return self._lost[module]
        init = b"" if module_of(importer) == module else self._inits.get(module, b"")
        may_define_it = any(word in init for word in (name.encode(), b"import *", b"__getattr__"))
        is_package = module in self._inits or module not in self._modules
        return self._file_of(f"{module}.{name}") if is_package and not may_define_it else None
