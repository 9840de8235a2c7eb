"""Installs a launcher and its platform's package into a new npm project."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

import nodesemver
from msgspec.structs import replace

from harness.errors import BrokenRelease, NoVerdict, SmokeError, SuiteError
from harness.files import hash_file
from harness.platforms import claim_in_name, is_native
from harness.release.artifact import Artifact
from harness.release.binary.reading import read_facts
from harness.release.install.installer import MANAGERS, NO_TOKENS, Installation, Installer, Runtime
from harness.release.sources import Release, npm
from harness.release.sources.cache import obtain
from harness.release.sources.source import Reply, tool_failed
from harness.suite.load import Suite
from harness.suite.model import Platform
from harness.text import first_lines
from harness.versions import fill_release

_NPM = MANAGERS["npm"]
_QUESTION = """JSON.stringify({
  path: process.execPath,
  version: process.versions.node,
  libc: process.platform != "linux" ? ""
    : process.report.getReport().header.glibcVersionRuntime ? "glibc" : "musl",
  search_path: process.env.PATH || "",
  markers: {arch: process.arch},
})""".replace("\n", "")


class NpmInstaller(Installer):
    """The platform's package may be the launcher itself."""

    runtime_name = "node"
    question = ("-p", _QUESTION)
    metadata_file = "*/package.json"

    def __init__(self, suite: Suite, release: Release, platform: Platform, artifact: Artifact) -> None:
        super().__init__(suite, platform, artifact)
        is_by_name = release.home.kind == "npm"
        self._native = self._launcher = npm.manifest_of(artifact.root)
        # Under an alias, a package is installed by another name than its own.
        self._native_name = fill_release(platform.asset, release.tag) if is_by_name else self._native.name
        self.name = self.table.package or (release.home.name if is_by_name else "") or self._native_name
        self._files = {self._native_name: next(iter(self.packages))}  # by the names that they get
        self._other_platforms = {other.asset for other in suite.platforms.values()}
        companions = dict(self._native.optional_dependencies)  # such as one that holds its libraries
        if self.name != self._native_name:
            self._fetch_launcher(release, is_by_name)
        else:
            for name in self._native.optional_dependencies:
                if name in self._other_platforms or claim_in_name(name).os:
                    del companions[name]
        self._other_platforms -= {*self._files, *companions}
        if release.folder:
            for needs in (companions, self._native.dependencies, self._launcher.dependencies):
                self._add_unpublished(release, release.folder, needs)
        for spec in self.table.further:
            if npm.split_spec(spec)[0] in self._files:
                message = f"{suite.path}: install.with: {spec} would replace a package under test"
                raise SuiteError(message, "Take it out.")

    def _fetch_launcher(self, release: Release, is_by_name: bool) -> None:
        stem = self.name.removeprefix("@").replace("/", "-")
        launcher = release.package(self.name if is_by_name else f"{stem}-[0-9]*.tgz")
        self._launcher = npm.manifest_of(launcher.root)
        if self._launcher.name != self.name or launcher.packed is None:
            message = f"[install] needs the tarball of {self.name} as well as {self.artifact.asset}"
            raise SuiteError(message, "Put both into a folder, and give --from that folder.")
        self._files[self.name], self.packages[launcher.packed] = launcher.packed, launcher.sha256

    def _add_unpublished(self, release: Release, folder: Path, needs: dict[str, str]) -> None:
        """Dependencies that are released along with it, and so are on no registry yet."""
        for name, wanted in needs.items():
            for file in sorted(folder.glob("*.tgz")):
                if name in self._files or not npm.is_tarball_of(file.name, name, None):
                    continue
                dependency = npm.manifest_of(obtain(release.find(file.name)).root)
                if dependency.name == name and _admits(wanted, dependency.version):
                    self._files[name], self.packages[file] = file, hash_file(file)
                    self._add_unpublished(release, folder, dependency.dependencies)

    def own_runtime(self) -> str:
        if node := shutil.which("node"):
            return node
        raise NoVerdict(f"node is not on the PATH, and {self.name} needs it", "Install Node.js with npm.")

    def is_loaded_by_runtime(self, library: Path) -> bool:
        return library.suffix == ".node"

    def install(self, runtime: Runtime, root: Path, work: Path) -> Installation:
        self.require_libc(self._libc(), runtime)
        system, processor = npm.node_words(self.target.os, self.target.arch)
        if runtime.is_elsewhere and not runtime.libc and runtime.markers["arch"] != processor:
            runtime = replace(runtime, stands_in=True)  # Windows or macOS itself runs the other's programs
            if self.is_loaded_by_runtime(self.artifact.binary):
                message = f"only a node for {self.target} can load {self.artifact.binary.name}"
                raise NoVerdict(message, "Put such a node first on the PATH.")
        if self.table.scripts and not is_native(self.target):
            message = f"install scripts would run on this machine, and prepare it and not {self.target}"
            raise NoVerdict(message, f"Run on {self.target}, or set scripts = false under [install].")
        dependencies = {name: f"file:{work / file.name}" for name, file in self._files.items()}
        (root / "package.json").write_text(json.dumps({"private": True, "dependencies": dependencies}))
        options = [*_NPM["options"], "--ignore-scripts"]
        if runtime.is_elsewhere:  # without --force, npm refuses a package for another machine
            options += ["--force", f"--os={system}", f"--cpu={processor}"]
            options += [f"--libc={runtime.libc}"] if runtime.libc else []
        reply = npm.run_in_project(root, "install", *options, "--", *self.table.further)
        if reply.returncode:
            raise self._why_not(reply)
        locked = json.loads((root / "package-lock.json").read_bytes())["packages"]
        self._require_engine(locked, runtime)
        if self.name != self._native_name:
            self._require_asked_for(locked)
        if self.name != self._native_name or self.has_native_binary:
            self._remove_rivals(locked, root)
        if self.table.scripts:
            self._run_scripts(root)
        self.require_the_inspected_file(root)
        return self._installation(runtime, root)

    def _libc(self) -> str | None:
        """On the other C library a launcher would choose another file than the one under test."""
        has_twin = any(map(self._is_twin, self._launcher.optional_dependencies))
        if self.target.libc == "musl" and (has_twin or self.name == self._native_name):
            return "musl"
        if self._native.libc in (["glibc"], ["musl"]):
            return self._native.libc[0]
        return read_facts(self.artifact).libc if self.has_native_binary else None

    def _is_twin(self, name: str) -> bool:
        """Whether it is this platform's package for the other C library."""
        plain = {re.sub(r"-?(gnu|glibc|musl)", "", each) for each in (name, self._native_name)}
        return name != self._native_name and len(plain) == 1

    def _why_not(self, reply: Reply) -> SmokeError:
        said, code = _said(reply), npm.error_code(reply)
        if code not in (*npm.ABSENT, *_NPM["wrong_manifest"]):
            return tool_failed("npm", f"install {self.name}", said)
        words = said.replace("'", " ").split()
        for spec in self.table.further:
            if any(word.startswith(f"{npm.split_spec(spec)[0]}@") for word in words):
                return SuiteError(f"install.with: npm cannot add {spec}{first_lines(said)}", "Correct it.")
        hint = "Correct its package.json, publish what it needs, or log in if that is private."
        return BrokenRelease("install", f"npm cannot install {self.name}{first_lines(said)}", hint)

    def _require_engine(self, locked: dict[str, Any], runtime: Runtime) -> None:
        for name in self._files:
            engines = locked[f"node_modules/{name}"].get("engines")
            wanted = engines.get("node") if isinstance(engines, dict) else None
            if isinstance(wanted, str) and not _admits(wanted, runtime.version):
                message = f"{name} needs node {wanted}, and {runtime.where} has {runtime.version}"
                raise NoVerdict(message, "Use such a node.")

    def _require_asked_for(self, locked: dict[str, Any]) -> None:
        """The platform's package was installed by its file. Users get it only if something asks for it."""
        native, version = self._native_name, self._native.version
        asked = []
        for path, entry in locked.items():
            needs = entry.get("dependencies", {}) | entry.get("optionalDependencies", {})
            if path and native in needs:
                asked.append(needs[native])
        if not asked:
            message = f"{self.name} does not depend on {native}, so users do not get it"
            raise BrokenRelease("install", message, "Add it to the launcher's optionalDependencies.")
        for wanted in asked:
            if not _admits(wanted, version):
                message = f"{self.name} asks for {native}@{wanted}, so users do not get {version}"
                hint = "Correct the version in the launcher's optionalDependencies."
                raise BrokenRelease("install", message, hint)

    def _remove_rivals(self, locked: dict[str, Any], root: Path) -> None:
        """So that the launcher can start no other platform's file than the one under test."""
        for path, entry in locked.items():
            name = path.rpartition("node_modules/")[2]
            if entry.get("optional") and (name in self._other_platforms or self._is_twin(name)):
                shutil.rmtree(root / path, ignore_errors=True)

    def _run_scripts(self, root: Path) -> None:
        forced = NO_TOKENS | _NPM["to_run_scripts"]
        reply = npm.run_in_project(root, "rebuild", *_NPM["options"], "--ignore-scripts=false", forced=forced)
        if not reply.returncode:
            return
        said = _said(reply)
        failed = re.search(r"(?m)^npm (?:error|ERR!) path .*node_modules[\\/](.*?)\s*$", reply.stderr)
        name = failed[1].replace("\\", "/") if failed else ""
        if name not in self._files or any(words in said.lower() for words in _NPM["machine_faults"]):
            raise tool_failed("npm", f"run the install scripts of {self.name}", said)
        message = f"the install script of {name} fails{first_lines(said, 8)}"
        raise BrokenRelease("install", message, "Users of npm cannot install it. Fix the script.")

    def _installation(self, runtime: Runtime, root: Path) -> Installation:
        name, modules = self.table.command, root / "node_modules"
        (root / "bin").mkdir()
        variables = {"NODE_PATH": str(modules), "PATH": runtime.search_path}
        disguise = self._disguise(root) if runtime.stands_in else []
        if os.name == "nt":
            node, command = Path(runtime.path), modules / ".bin" / f"{name}.cmd"
            variables["PATH"] = f"{node.parent};{runtime.search_path}"
            if disguise:
                variables["NODE_OPTIONS"] = " ".join(json.dumps(one, ensure_ascii=False) for one in disguise)
        else:
            node, command = root / "bin" / "node", modules / ".bin" / name
            runtime.link(node, disguise)
        if name == "node":
            command = node
        elif name not in self._launcher.bin:
            raise self.no_such_command(list(self._launcher.bin))
        elif not command.exists():
            hint = "Add it to `files` in package.json. If an install script makes it, set scripts = true."
            message = f"the command {name} is to be {self._launcher.bin[name]}, which {self.name} lacks"
            raise BrokenRelease("install", message, hint)
        return Installation(command, variables, ("bin", f"node_modules{os.sep}.bin"))

    def _disguise(self, root: Path) -> list[str]:
        """Arguments with which this machine's node names the target's processor, so a launcher chooses it."""
        processor = json.dumps(npm.node_words(self.target.os, self.target.arch)[1])
        script = root / "processor.cjs"
        script.write_text(
            f"Object.defineProperty(process, 'arch', {{value: {processor}}});\n"
            "require('os').arch = () => process.arch;\n"
        )
        return ["--require", str(script)]


def _said(reply: Reply) -> str:
    lines = [line.removeprefix("npm error").removeprefix("npm ERR!") for line in reply.stderr.splitlines()]
    return "\n".join(line for line in lines if not line.startswith((" code ", " path ", " A complete log")))


def _admits(wanted: str, version: str) -> bool:
    """A tag such as `latest` may stand for any version. A path or `workspace:*` stands for none."""
    _, wanted = npm.unaliased("", wanted)
    if nodesemver.valid_range(wanted, True) is None:
        return bool(re.fullmatch(r"[\w.-]+", wanted))
    return wanted in ("", "*") or bool(nodesemver.satisfies(version, wanted, loose=True))
