"""The ways in which users start a wheel or an npm package: its commands, `python -m`, and importing it."""

import json
import posixpath
from contextlib import suppress
from importlib.metadata import PathDistribution

from harness.release.artifact import Artifact, Unpacked
from harness.release.binary.reading import is_wheel_script, native_files
from harness.release.discovery.gathering import identity_of
from harness.release.sources import npm

RUNTIMES = ("node", "python")


def runtime_of(package: Unpacked) -> str:
    return "node" if package.is_npm else "python"


def commands_of(package: Unpacked) -> list[str]:
    if package.is_npm:
        return list(npm.manifest_of(package.root).bin)
    scripts = [name for name in package.files if is_wheel_script(name)]
    commands = [posixpath.basename(name).removesuffix(".exe") for name in scripts]
    for folder in package.root.glob("*.dist-info"):
        with suppress(TypeError, ValueError):  # pip will say what is wrong with the file
            commands += sorted(PathDistribution(folder).entry_points.select(group="console_scripts").names)
    return list(dict.fromkeys(commands))


def optional_modules(package: Unpacked) -> set[str]:
    """Those that a wheel asks for only with an extra, as far as they are named like their projects."""
    from packaging.requirements import Requirement

    optional: set[str] = set()
    required = {identity_of(package)[0].replace("-", "_")}
    for folder in package.root.glob("*.dist-info"):
        for text in PathDistribution(folder).requires or ():
            with suppress(ValueError):  # pip will say what is wrong with it
                need = Requirement(text)
                module = need.name.lower().replace("-", "_")
                (optional if "extra" in str(need.marker) else required).add(module)
    return optional - required


def loading_args(package: Unpacked, native: Artifact) -> list[str]:
    """With these, the runtime loads the addon or the extension module, and prints `loaded`."""
    if package.is_npm:
        return _node_imports(package)
    # The largest file may be a library that the extension needs, in a folder such as name.libs.
    files = [_installed_path(name) for name in (native.binary_name, *native_files(native))]
    path = next((name for name in files if "." not in posixpath.dirname(name)), files[0])
    names = [part.partition(".")[0] for part in path.split("/")]
    if not path.endswith((".so", ".pyd")) or names[-1].startswith("lib"):  # for ctypes
        names = names[:1]
    return _python_imports(".".join(names))


def runtime_calls(package: Unpacked) -> dict[str, list[str]]:
    """The arguments with which the runtime imports it or asks it for its help, each under a title."""
    project = identity_of(package)[0]
    if package.is_npm:
        return {f"import {project}": _node_imports(package)} if _can_be_required(package) else {}
    paths = {_installed_path(name) for name in package.files if name.endswith(".py")}
    modules = {path.partition("/")[0].removesuffix(".py") for path in paths}
    modules = set(filter(str.isidentifier, modules))
    if len(modules) > 1:  # the others may be tests, or need extras
        modules = {name for name in modules if name.lower().replace("_", "-") == project}
    calls = {}
    for module in modules:
        calls[f"import {module}"] = _python_imports(module)
        if f"{module}/__main__.py" in paths:
            calls[f"python -m {module} --help"] = ["-m", module, "--help"]
    return calls


def _can_be_required(package: Unpacked) -> bool:
    """`npm init` writes main = index.js, and many a package that is only a command leaves that in."""
    manifest = npm.manifest_of(package.root)
    if isinstance(manifest.exports, dict):
        main = manifest.exports.get(".", manifest.exports)
        return isinstance(main, str | list) or not {"require", "node", "default"}.isdisjoint(main or ())
    has_index = f"{npm.top_folder(package.root)}/index.js" in package.files
    return bool(manifest.exports) or manifest.main not in (None, "index.js") or has_index


def _installed_path(name: str) -> str:
    return name.rpartition(".data/platlib/")[2].rpartition(".data/purelib/")[2]


def _python_imports(module: str) -> list[str]:
    return ["-c", f"__import__({module!r}); print('loaded')"]


def _node_imports(package: Unpacked) -> list[str]:
    # Only require seeks the package where it was installed, and only import loads every kind of module.
    url = f"require('url').pathToFileURL(require.resolve({json.dumps(identity_of(package)[0])}))"
    return ["-e", f"import({url}).then(() => console.log('loaded'))"]
