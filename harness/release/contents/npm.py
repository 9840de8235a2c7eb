"""What npm and node need of a package: the files that it names, and the commands of its install scripts."""

import json
import posixpath
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.errors import NoVerdict
from harness.release.artifact import Unpacked
from harness.release.binary.facts import systems
from harness.release.sources import npm
from harness.release.sources.program import matching
from harness.release.sources.source import tool_failed
from harness.result import Check, Verdict
from harness.text import some

ENDINGS = ("", ".js", ".json", ".node", "/index.js", "/index.json", "/index.node")  # that require() tries
_NODE_CONDITIONS = ("node", "node-addons", "import", "require", "module-sync", "default")
_REFUSED = ", so npm cannot install it"
_ADD_IT = "Add that to `files` in its package.json, or build it before packing."


def check_package(package: Unpacked) -> Iterator[Check]:
    manifest = npm.manifest_of(package.root)
    files = {name.partition("/")[2] for name in [*package.files, *package.links]}
    scripts = manifest.install_scripts
    may_make_files = any(not re.fullmatch(r"(echo|exit)[^&;|>]*", text) for text in scripts.values())
    for command, path in manifest.bin.items():
        if _inside(path) not in files and not may_make_files:
            message = f"the command {command} is to be {path}, which {manifest.name} lacks"
            yield Check("claim", "fail", message, _ADD_IT)
    yield from _check_entries(manifest, files)
    for event in scripts:
        yield from _check_script(package, manifest, files, event)


def _inside(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/").lstrip("/"))


def _check_entries(manifest: npm.Manifest, files: set[str]) -> Iterator[Check]:
    absent: dict[str, list[str]] = {"exports": []}
    for path in dict.fromkeys(_exported(manifest.exports)):
        pattern = _inside(path)
        if pattern not in files and not ("*" in pattern and matching(pattern, files)):
            absent["exports"].append(path)
    main = _inside(manifest.main) if isinstance(manifest.main, str) else None
    # `npm init` writes main = index.js, and many a package that only holds programs leaves that in.
    is_left_in = main in (".", "index.js") and bool(manifest.bin or npm.claims_of(manifest))
    if main and not is_left_in and not manifest.exports:
        tried = [*(_inside(main + ending) for ending in ENDINGS), "index.js"]
        absent["main"] = [main] if files.isdisjoint(tried) else []
    for field, paths in absent.items():
        verdict: Verdict = "fail"
        if manifest.install_scripts:  # which may build an addon, or even more
            paths = [path for path in paths if path.endswith((".js", ".cjs", ".mjs"))]
            verdict = "warn" if re.search(r"\b(build|tsc)\b", str(manifest.install_scripts)) else "fail"
        if paths:
            message = f"its `{field}` names {some(paths, 6)}, which {manifest.name} lacks"
            yield Check("package", verdict, message, _ADD_IT)


def _exported(exports: Any) -> Iterator[str]:
    """What node can be led to. Other conditions are for bundlers, editors, or the project's own build."""
    waiting = [exports]
    for entry in waiting:  # which grows
        if isinstance(entry, str) and entry.startswith("./") and not entry.endswith("/"):  # no folder
            yield entry
        elif isinstance(entry, list):  # node takes the first that is valid, be it there or not
            waiting += entry[:1]
        elif isinstance(entry, dict):
            for key, value in entry.items():
                if key.startswith(".") or key in _NODE_CONDITIONS:
                    waiting.append(value)
                if key in ("node", "default") and isinstance(value, str):
                    break


def _check_script(package: Unpacked, manifest: npm.Manifest, files: set[str], event: str) -> Iterator[Check]:
    runs = f"the {event} script of {manifest.name} runs"
    may_be_made = False
    for command, *arguments in _commands_in(manifest.scripts[event], manifest.scripts):
        if file := _file_run_by(command, arguments):
            is_there = not files.isdisjoint(_inside(file + ending) for ending in ENDINGS)
            name = re.escape(posixpath.basename(file))
            if not (is_there or may_be_made or package.mentions(name, ("js", ".sh"))):
                yield Check("install-script", "fail", f"{runs} {file}, which it lacks{_REFUSED}", _ADD_IT)
            continue
        may_be_made |= command != "echo"
        if [command, *arguments[:1]] == ["npm", "run"] and "--if-present" not in arguments:
            message = f"{runs} {' '.join(arguments)}, which is no script{_REFUSED}"
            yield Check("install-script", "fail", message)
        try:
            is_provided = _is_provided(command, manifest)
        except NoVerdict as error:
            yield Check.from_error(error, "install-script")
            continue
        if is_provided is None:
            message = f"{runs} {command}, and a dependency that is on no registry would have to provide that"
            yield Check("install-script", "warn", message)
        elif not is_provided:
            message = f"{runs} {command}, which no dependency provides{_REFUSED}"
            hint = "If it is for the project's own checkout, make it the `prepare` script."
            yield Check("install-script", "fail", message, hint)


def _file_run_by(command: str, arguments: list[str]) -> str | None:
    """Of the package's own."""
    while arguments and re.match("--(no-|experimental-|enable-|[a-z-]+=)", arguments[0]):
        arguments = arguments[1:]
    file = command if "/" in command else None
    if command in ("node", "sh", "bash") and arguments:
        file = arguments[0]
    return file if file and re.fullmatch(r"(?![-/]|(\./)?node_modules|\.\.)[\w./-]+", file) else None


def _commands_in(script: str, scripts: dict[str, str]) -> Iterator[list[str]]:
    """The words of each command that must succeed. One with a fallback, or in a condition, need not."""
    unquoted = re.sub(r"""(["'])([\w./-]+)\1""", r"\2", script)
    last = re.sub(r"\"[^\"]*\"|'[^']*'", "…", unquoted).strip("; ").rpartition(";")[2]
    for part in [] if re.search(r"[|(`]|^\s*(if|fi|done)\b", last) else last.split("&&"):
        words = [word for word in part.split() if not re.match(r"\w+=", word)]
        named = [word for word in words[2:] if word in scripts]
        if words[:2] == ["npm", "run"] and named:
            yield from _commands_in(scripts[named[0]], scripts | {named[0]: ""})
        elif words and words[0] == "cd":
            return  # and what follows is elsewhere
        elif words and not re.search("[…$%]", words[0]):
            yield words


def _is_provided(command: str, manifest: npm.Manifest) -> bool | None:
    """Mostly a package is named like its command. Otherwise npm says, if a registry has them all."""
    if "/" in command or command in [*systems()["provided"]["commands"], *manifest.bin]:
        return True
    needs = manifest.peer_dependencies | manifest.dependencies | manifest.optional_dependencies
    if any(name.rpartition("/")[2] == command for name in needs):
        return True
    # Its own parts may not be published yet.
    parts = npm.platform_packages(manifest).names
    needs = {name: wanted for name, wanted in needs.items() if name not in parts}
    if not needs:
        return False
    if not all(npm.is_on_a_registry(*npm.unaliased(name, wanted)) for name, wanted in needs.items()):
        return None
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "package.json").write_text(json.dumps({"dependencies": needs}))
        options = ["--ignore-scripts", "--force", "--no-audit"]
        locking = ["--package-lock-only", "--package-lock=true", "--dry-run=false", "--global=false"]
        reply = npm.run_in_project(Path(folder), "install", *options, *locking)
        if npm.error_code(reply) in npm.ABSENT:  # it may be published along with this one
            return None
        if reply.returncode:
            raise tool_failed("npm", f"list what the dependencies of {manifest.name} provide", reply.stderr)
        locked = json.loads(Path(folder, "package-lock.json").read_bytes())["packages"]
    return any(command in entry.get("bin", ()) for entry in locked.values())
