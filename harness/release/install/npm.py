"""Installs a launcher and its platform's package into a new npm project."""

import json
import os
import re
import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import nodesemver

from harness.errors import BrokenRelease, NoVerdict, SmokeError, SuiteError
from harness.files import hash_file
from harness.platforms import is_native
from harness.release.artifact import Artifact
from harness.release.binary.reading import read_facts
from harness.release.install.installer import NO_TOKENS, Installer, Package, Place, place_runtime
from harness.release.sources import Release
from harness.release.sources.npm import (
    SETTINGS,
    Manifest,
    error_code,
    find_npm,
    is_tarball_of,
    manifest_of,
    node_words,
)
from harness.release.sources.source import Reply, run_tool, tool_failed
from harness.run.program import Program
from harness.suite.load import Suite
from harness.suite.model import Platform
from harness.text import first_lines
from harness.versions import fill_release

_QUESTION = """JSON.stringify({
  path: process.execPath,
  version: process.versions.node,
  libc: process.platform != "linux" ? ""
    : process.report.getReport().header.glibcVersionRuntime ? "glibc" : "musl",
  search_path: process.env.PATH || "",
})""".replace("\n", "")
# What a user's own settings may say for their projects, and a new user's do not.
_AS_FOR_A_NEW_USER = (
    "--global=false",
    "--dry-run=false",
    "--package-lock=true",
    "--package-lock-only=false",
    "--bin-links=true",
    "--install-strategy=hoisted",
    "--include=optional",
    "--include=peer",
    "--engine-strict=false",
)
_QUIET = ("--no-audit", "--no-fund", "--loglevel=error", "--color=false")
_PACKAGE_FAULTS = (
    "E404",
    "ETARGET",
    "ENOVERSIONS",
    "ERESOLVE",
    "EBADPLATFORM",
    "EUNSUPPORTEDPROTOCOL",
    "EINVALIDTAGNAME",
    "EINVALIDPACKAGENAME",
    "EJSONPARSE",
)
_MACHINE_IN_SCRIPT = (
    r"ENOTFOUND|EAI_AGAIN|ECONN|ETIMEDOUT|E(HOST|NET)UNREACH|ENOSPC|gyp ERR!"
    r"|(?i:certificate|fetch failed|proxy)"
)


class NpmInstaller(Installer):
    runtime_name = "node"
    question = ("-p", _QUESTION)

    def __init__(self, suite: Suite, release: Release, platform: Platform, artifact: Artifact) -> None:
        super().__init__(suite, platform, artifact)
        assert artifact.packed
        self._native = manifest_of(artifact.root)
        source = suite.table.release.source
        is_by_name = source.startswith("npm")
        if source == "npm" and self.table.package:
            raise SuiteError(
                f"{suite.path}: install.package: a registry's launcher is named in the source",
                f'Write source = "npm:{self.table.package}" under [release].',
            )
        # Under an alias, a package is installed by another name than its own.
        self._native_name = fill_release(platform.asset, release.tag) if is_by_name else self._native.name
        self.name = source.removeprefix("npm:") if source.startswith("npm:") else self._native_name
        self.name = self.table.package or self.name
        self._files = {self._native_name: Package(artifact.packed, artifact.sha256)}
        self._launcher = self._native
        if self.name != self._native_name:
            self._fetch_launcher(release, is_by_name)
        # A platform's package may need another, which holds its libraries.
        self._companions = self._native.optional_dependencies if self.name != self._native_name else {}
        own = {*self._files, *self._companions}
        self._other_platforms = {other.asset for other in suite.platforms.values()} - own
        if release.folder:
            self._add_unpublished(release.folder)
        self.packages = list(self._files.values())
        for spec in self.table.further:
            if _name_in(spec) in self._files:
                raise SuiteError(
                    f"{suite.path}: install.with: {spec} would replace a package under test", "Take it out."
                )

    def _fetch_launcher(self, release: Release, is_by_name: bool) -> None:
        stem = self.name.removeprefix("@").replace("/", "-")
        launcher = release.package(self.name if is_by_name else f"{stem}-[0-9]*.tgz")
        self._launcher = manifest_of(launcher.root)
        if self._launcher.name != self.name or launcher.packed is None:
            raise SuiteError(
                f"[install] needs the tarball of {self.name} as well as {self.artifact.asset}",
                "Put both into a folder, and give --from that folder.",
            )
        self._files[self.name] = Package(launcher.packed, launcher.sha256)

    def _add_unpublished(self, folder: Path) -> None:
        """Dependencies that are released along with it, and so are on no registry yet."""
        waiting = [*self._launcher.dependencies.items(), *self._native.dependencies.items()]
        waiting += self._companions.items()
        while waiting:
            name, wanted = waiting.pop()
            for file in sorted(folder.glob("*.tgz")):
                if name in self._files or not is_tarball_of(file.name, name, None):
                    continue
                manifest = _manifest_in(file)
                if manifest.name == name and _admits(wanted, manifest.version):
                    self._files[name] = Package(file, hash_file(file))
                    waiting += manifest.dependencies.items()

    def own_runtime(self) -> str:
        if node := shutil.which("node"):
            return node
        raise NoVerdict(f"node is not on the PATH, and {self.name} needs it", "Install Node.js with npm.")

    def is_loaded_by_runtime(self, library: Path) -> bool:
        return library.suffix == ".node"

    def install(self, place: Place, root: Path, work: Path) -> Program:
        self._require_libc(place)
        if self.table.scripts and not is_native(self.target):
            raise NoVerdict(
                f"install scripts would run on this machine, and prepare it and not {self.target}",
                f"Run on {self.target}, or set scripts = false under [install].",
            )
        dependencies = {name: f"file:{work / file.name}" for name, (file, _) in self._files.items()}
        (root / "package.json").write_text(json.dumps({"private": True, "dependencies": dependencies}))
        if settings := _project_settings():
            shutil.copyfile(settings, root / ".npmrc")
        options = ["--ignore-scripts", *_AS_FOR_A_NEW_USER, *self._platform_options(place)]
        reply = _npm(root, "install", *options, "--", *self.table.further)
        if not reply.ok:
            raise self._why_not(reply)
        locked = json.loads((root / "package-lock.json").read_bytes())["packages"]
        self._require_engine(locked, place)
        self._leave_one_platform(locked, root)
        if self.table.scripts:
            self._run_scripts(root)
        (root / ".npmrc").unlink(missing_ok=True)
        self.require_the_inspected_file(root)
        return self._program(place, root)

    def _require_libc(self, place: Place) -> None:
        """On the other C library a launcher would choose another file than the one under test."""
        libc = self._native.libc[0] if self._native.libc in (["glibc"], ["musl"]) else ""
        has_twin = self.name == self._native_name or any(
            map(self._is_twin, self._launcher.optional_dependencies)
        )
        if "musl" in self.target.suffix and has_twin:
            libc = "musl"
        libc = libc or read_facts(self.artifact).libc or ""
        if libc and libc != place.runtime.libc:
            raise self.wrong_libc(libc, place)

    def _is_twin(self, name: str) -> bool:
        """Whether it is this platform's package for the other C library."""
        plain = {re.sub(r"-?(gnu|glibc|musl)", "", each) for each in (name, self._native_name)}
        return name != self._native_name and len(plain) == 1

    def _platform_options(self, place: Place) -> list[str]:
        if place.is_like_this_machine:
            return []
        system, processor = node_words(self.target.os, self.target.arch)
        return [
            "--force",  # or npm refuses a package for another machine
            f"--os={system}",
            f"--cpu={processor}",
            *([f"--libc={place.runtime.libc}"] if place.runtime.libc else []),
        ]

    def _why_not(self, reply: Reply) -> SmokeError:
        said = _said(reply)
        code = error_code(reply)
        if code not in _PACKAGE_FAULTS:
            return tool_failed("npm", f"install {self.name}", said)
        for spec in self.table.further:
            if re.search(rf"[\s']{re.escape(_name_in(spec))}@", said):
                return SuiteError(f"install.with: npm cannot add {spec}{first_lines(said)}", "Correct it.")
        hint = "Correct its package.json."
        if code in ("E404", "ETARGET", "ENOVERSIONS"):
            hint = "Publish that dependency, or put its tarball beside the others. If it is private, log in."
        return BrokenRelease("install", f"npm cannot install {self.name}{first_lines(said)}", hint)

    def _require_engine(self, locked: dict[str, Any], place: Place) -> None:
        for name in self._files:
            engines = locked[f"node_modules/{name}"].get("engines")
            wanted = engines.get("node") if isinstance(engines, dict) else None
            if isinstance(wanted, str) and not _admits(wanted, place.runtime.version):
                raise NoVerdict(
                    f"{name} needs node {wanted}, and {place.name} has {place.runtime.version}",
                    "Use such a node.",
                )

    def _leave_one_platform(self, locked: dict[str, Any], root: Path) -> None:
        """The platform's package was installed by its file. Users get it only if something asks for it."""
        native, version = self._native_name, self._native.version
        asked = []
        for path, entry in locked.items():
            needs = entry.get("dependencies", {}) | entry.get("optionalDependencies", {})
            if path and native in needs:
                asked.append(needs[native])
            name = path.rpartition("node_modules/")[2]
            is_rival = name in self._other_platforms or self._is_twin(name)
            if is_rival and entry.get("optional"):
                shutil.rmtree(root / path, ignore_errors=True)
        if native == self.name:
            return
        if not asked:
            raise BrokenRelease(
                "install",
                f"{self.name} does not depend on {native}, so users do not get it",
                "Add it to the launcher's optionalDependencies.",
            )
        for wanted in asked:
            if not _admits(wanted, version):
                raise BrokenRelease(
                    "install",
                    f"{self.name} asks for {native}@{wanted}, so users do not get {version}",
                    "Correct the version in the launcher's optionalDependencies.",
                )

    def _run_scripts(self, root: Path) -> None:
        reply = _npm(root, "rebuild", "--ignore-scripts=false", *_AS_FOR_A_NEW_USER, forced=NO_TOKENS)
        if reply.ok:
            return
        said = _said(reply)
        failed = re.search(r"(?m)^npm (?:error|ERR!) path .*node_modules[\\/](.*?)\s*$", reply.stderr)
        name = failed[1].replace("\\", "/") if failed else ""
        if name not in self._files or re.search(_MACHINE_IN_SCRIPT, said):
            raise tool_failed("npm", f"run the install scripts of {self.name}", said)
        message = f"the install script of {name} fails{first_lines(said, 8)}"
        raise BrokenRelease("install", message, "Users of npm cannot install it. Mend the script.")

    def _program(self, place: Place, root: Path) -> Program:
        command, modules = self.table.command, root / "node_modules"
        search_path = place.runtime.search_path
        (root / "bin").mkdir()
        if os.name == "nt":
            node, binary = Path(place.runtime.path), modules / ".bin" / f"{command}.cmd"
            search_path = f"{node.parent};{search_path}"
        else:
            node, binary = root / "bin" / "node", modules / ".bin" / command
            place_runtime(node, place, self._disguise(root) if place.stands_in else ())
        if command == "node":
            binary = node
        elif command not in self._launcher.bin:
            raise self.no_such_command(list(self._launcher.bin))
        elif not binary.exists():
            hint = "Add that file to `files` in its package.json."
            if self._launcher.has_install_script and not self.table.scripts:
                hint += " If its install script makes the file, set scripts = true under [install]."
            message = f"the command {command} is to be {self._launcher.bin[command]}, which {self.name} lacks"
            raise BrokenRelease("install", message, hint)
        return Program(
            root=root,
            binary=binary,
            is_installed=True,
            variables={"PATH": search_path, "NODE_PATH": str(modules)},
            first_on_path=("bin", f"node_modules{os.sep}.bin"),
        )

    def _disguise(self, root: Path) -> list[str]:
        """Arguments with which this machine's node names the target's processor, so a launcher chooses it."""
        processor = json.dumps(node_words(self.target.os, self.target.arch)[1])
        script = root / "processor.cjs"
        script.write_text(
            f"Object.defineProperty(process, 'arch', {{value: {processor}}});\n"
            "require('os').arch = () => process.arch;\n"
        )
        return ["--require", str(script)]


def _npm(root: Path, verb: str, *arguments: str, forced: dict[str, str] | None = None) -> Reply:
    return run_tool([find_npm(), verb, f"--prefix={root}", *_QUIET, *arguments], SETTINGS, forced or {})


def _said(reply: Reply) -> str:
    lines = [re.sub(r"^npm (error|ERR!) ?", "", line) for line in reply.stderr.splitlines()]
    return "\n".join(line for line in lines if not re.match(r"code |path |A complete log", line))


def _project_settings() -> Path | None:
    """The project that the command was given in may name a private registry."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        is_project = folder == Path.cwd() or (folder / "package.json").exists()
        if is_project and (folder / ".npmrc").is_file():
            return folder / ".npmrc"
    return None


def _admits(wanted: str, version: str) -> bool:
    """A tag such as `latest` may stand for any version. A path or `workspace:*` stands for none."""
    if wanted.startswith("npm:"):
        wanted = wanted.removeprefix(f"npm:{_name_in(wanted.removeprefix('npm:'))}").removeprefix("@")
    if nodesemver.valid_range(wanted, True) is None:
        return bool(re.fullmatch(r"[\w.-]+", wanted))
    return wanted in ("", "*") or bool(nodesemver.satisfies(version, wanted, loose=True))


def _name_in(spec: str) -> str:
    return spec[0] + spec[1:].partition("@")[0]


def _manifest_in(tarball: Path) -> Manifest:
    try:
        with tarfile.open(tarball) as archive, tempfile.TemporaryDirectory() as folder:
            Path(folder, "package").mkdir()
            for member in archive:  # npm takes a top folder of any name
                content = member.name.partition("/")[2] == "package.json" and archive.extractfile(member)
                if content:
                    Path(folder, "package", "package.json").write_bytes(content.read())
            return manifest_of(Path(folder))
    except (tarfile.TarError, KeyError, EOFError) as error:
        raise BrokenRelease("archive", f"{tarball.name} is damaged", "Pack it with `npm pack`.") from error
