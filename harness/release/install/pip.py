"""Installs a wheel into a new virtual environment."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

from harness.errors import BrokenRelease, NoVerdict, SmokeError, SuiteError
from harness.files import hash_file
from harness.platforms import claims_in_tag
from harness.release.artifact import Artifact
from harness.release.binary.reading import native_files
from harness.release.install.installer import MANAGERS, NO_TOKENS, Installation, Installer, Runtime
from harness.release.sources import Release
from harness.release.sources.pip_settings import pip_command, pips_python
from harness.release.sources.pypi import best_of, wheel_named
from harness.release.sources.source import run_tool, tool_failed
from harness.suite.load import Suite
from harness.suite.model import Platform
from harness.text import first_lines

_QUESTION = """
import json, os, platform, sys
try:
    glibc = os.confstr("CS_GNU_LIBC_VERSION").split()[1]
except Exception:
    glibc = ""
version = platform.python_version()
print(json.dumps({
    "path": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
    "version": version,
    "libc": ("glibc" if glibc else "musl") if sys.platform == "linux" else "",
    "glibc": glibc,
    "search_path": os.environ.get("PATH", ""),
    "markers": {
        "python_version": "%d.%d" % sys.version_info[:2],
        "python_full_version": version,
        "sys_platform": sys.platform,
        "platform_system": platform.system(),
        "platform_machine": platform.machine(),
    },
}))
"""
_MACHINES = {"x64": "x86_64", "arm64": "aarch64", "armv7": "armv7l", "armv6": "armv6l", "x86": "i686"}
_COMMANDS, _EXE = ("Scripts", ".exe") if os.name == "nt" else ("bin", "")
_MOST_ROUNDS = 5
_UNREACHABLE = r"Could not fetch URL \S+ (?!404)(.*)"  # in the log of `pip install`


class PipInstaller(Installer):
    runtime_name = "python3"
    question = ("-I", "-c", _QUESTION)
    metadata_file = "*.dist-info/METADATA"

    def __init__(self, suite: Suite, release: Release, platform: Platform, artifact: Artifact) -> None:
        super().__init__(suite, platform, artifact)
        wheel = wheel_named(artifact.asset)
        if not wheel:
            raise BrokenRelease("install", f"pip takes no wheel named {artifact.asset}", "Do not rename it.")
        self._wheel = wheel
        self.name = wheel.project
        libcs = {claim.libc for claim in artifact.claims}
        self._libc = libcs.pop() if len(libcs) == 1 else ""  # none if its tags are for both
        if self.table.package and canonicalize_name(self.table.package) != self.name:
            hint = "Take `package` out. Name any further package in `with`."
            raise SuiteError(f"{suite.path}: install.package: the platform's wheel is {self.name}'s", hint)
        if release.folder:
            self._add_unpublished(release.folder)

    def _add_unpublished(self, folder: Path) -> None:
        """Dependencies that are released along with it, and so are on no index yet."""
        known = {self.name}
        waiting = list(_requirements(self.artifact.root, {}))
        for needed in waiting:  # which grows
            name = canonicalize_name(needed.name)
            fitting = [file.name for file in folder.glob("*.whl") if self._satisfies(file.name, needed)]
            if fitting and name not in known:
                best = folder / best_of(fitting)
                known.add(name)
                self.packages[best] = hash_file(best)
                waiting += _requirements(best, {})

    def _satisfies(self, file: str, needed: Requirement) -> bool:
        wheel = wheel_named(file)
        if not wheel or wheel.project != canonicalize_name(needed.name):
            return False
        is_for_here = bool({"any", *self._wheel.platforms} & set(wheel.platforms))
        if "any" in self._wheel.platforms:  # then only the target says which of its wheels is meant
            for claim in claims_in_tag(wheel.platforms[0]):
                is_for_here |= claim.could_be(self.target) and claim.libc in ("", self.target.libc)
        return is_for_here and needed.specifier.contains(wheel.version, prereleases=True)

    def own_runtime(self) -> str:
        """The wheel was chosen for the Python of that pip."""
        folder, exact = Path(pip_command()[0]).parent, "python{}.{}".format(*pips_python())
        for place in (folder, folder.parent):  # on Windows, pip is one folder down
            for name in (exact, "python3", "python"):
                if python := shutil.which(name, path=place):
                    return python
        return shutil.which(exact) or sys.executable

    def is_loaded_by_runtime(self, library: Path) -> bool:
        """Those that auditwheel adds are for the program or the module that needs them."""
        return library.suffix in (".so", ".pyd") and not library.parent.name.endswith(".libs")

    def install(self, runtime: Runtime, root: Path, work: Path) -> Installation:
        has_modules = any(self.is_loaded_by_runtime(Path(name)) for name in native_files(self.artifact))
        if has_modules:
            self.require_libc(self._libc, runtime)
        made = run_tool([self.own_runtime(), "-m", "venv", "--without-pip", str(root)], {})
        if made.returncode:
            raise NoVerdict(f"Python could not make a virtual environment{first_lines(made.stderr)}")
        commands = root / _COMMANDS
        before = set(commands.iterdir())
        wanted = [*(str(work / file.name) for file in self.packages), *self.table.further]
        is_elsewhere = runtime.is_elsewhere or self._libc not in ("", runtime.libc)
        if is_elsewhere and not runtime.libc:
            # Windows and macOS run another processor's programs themselves. Only pip would refuse.
            is_elsewhere = False
            if not has_modules:
                wanted[0] = str(Path(wanted[0]).rename(wanted[0].rpartition("-")[0] + "-any.whl"))
        if is_elsewhere:
            self._install_for_elsewhere(runtime, root, work, wanted)
        else:
            self._pip(root, work, [] if self.table.scripts else ["--only-binary=:all:"], wanted)
        self.require_the_inspected_file(root)
        for path in before:
            if path.name.startswith("python") and (is_elsewhere or runtime.emulator):
                runtime.link(path)
        command = commands / (self.table.command + _EXE)
        if not os.path.lexists(command):
            raise self.no_such_command([path.name for path in set(commands.iterdir()) - before])
        return Installation(command, {"PATH": runtime.search_path, "VIRTUAL_ENV": str(root)}, (_COMMANDS,))

    def _install_for_elsewhere(self, runtime: Runtime, root: Path, work: Path, wanted: list[str]) -> None:
        """pip installs for another machine only into a plain folder. This makes that an environment."""
        options = ["--only-binary=:all:", f"--python-version={runtime.version}"]
        options += [f"--platform={tag}" for tag in (*_platform_tags(runtime), *self._wheel.platforms)]
        for attempt in range(_MOST_ROUNDS):
            folder = work / f"packages-{attempt}"
            self._pip(root, work, [*options, f"--target={folder}"], wanted)
            # pip judges a dependency's markers by the Python that it runs on.
            names = {canonicalize_name(one.name) for one in metadata.distributions(path=[str(folder)])}
            needs = _requirements(folder, runtime.markers)
            missing = [str(needed) for needed in needs if canonicalize_name(needed.name) not in names]
            if not missing:
                break
            wanted = [*wanted, *missing]
        shutil.copytree(folder, root, dirs_exist_ok=True, copy_function=os.replace)
        settings = f"home = {Path(runtime.path).parent}\ninclude-system-site-packages = false\n"
        (root / "pyvenv.cfg").write_text(settings, "utf-8")
        start = "import site, sys; site.addsitedir(sys.prefix)\n"
        if runtime.stands_in:  # so that a launcher chooses the target's program
            machine = _MACHINES.get(self.target.arch, self.target.arch)
            start += f"import os; os.uname = lambda u=os.uname(): os.uname_result((*u[:4], {machine!r}))\n"
        site = root / "lib" / f"python{runtime.markers['python_version']}" / "site-packages"
        site.mkdir(parents=True, exist_ok=True)
        (site / "installed.pth").write_text(start, "utf-8")

    def _pip(self, root: Path, work: Path, options: Sequence[str], wanted: Sequence[str]) -> None:
        python, log = root / _COMMANDS / f"python{_EXE}", work / "pip.log"
        log.write_bytes(b"")
        quiet = ["--no-input", "--no-color", "--disable-pip-version-check", f"--log={log}"]
        forced = MANAGERS["pip"]["variables"] | (NO_TOKENS if self.table.scripts else {})
        command = [*pip_command(), f"--python={python}", "install", *quiet, *options, "--", *wanted]
        reply = run_tool(command, {"PIP_RETRIES": "3"}, forced)
        if reply.returncode:
            raise self._why_not(reply.stderr, log.read_text("utf-8", "replace"))

    def _why_not(self, stderr: str, log: str) -> SmokeError:
        said = "\n".join(line for line in stderr.splitlines() if not line.startswith("WARNING"))
        if "no such option: --python" in said:
            return NoVerdict("[install] needs pip 22.3 or newer", "Upgrade pip.")
        if "not a supported wheel on this platform" in said or "requires a different Python" in said:
            message = f"{self.artifact.asset} is not for this Python or system{first_lines(said)}"
            return NoVerdict(message, "Run it where both are those that the wheel is for.")
        if unreachable := re.search(_UNREACHABLE, log):
            return tool_failed("pip", f"install {self.name}", unreachable[1])
        if absent := re.search(r"(?m)No matching distribution found for (.+?)(?: \(from |;|$)", said):
            return self._lacking(Requirement(absent[1]), log)
        is_not_its_own = "ResolutionImpossible" in said and (self.table.further or "(constraint)" in log)
        if is_not_its_own or not any(words in said for words in MANAGERS["pip"]["wrong_metadata"]):
            return tool_failed("pip", f"install {self.name}", "\n".join(said.splitlines()[-4:]))
        message = f"pip cannot install {self.artifact.asset}{first_lines(said)}"
        return BrokenRelease("install", message, "Correct the wheel's metadata.")

    def _lacking(self, needed: Requirement, log: str) -> SmokeError:
        needs = f"{self.name} needs {needed}"
        if _has_any_file(needed, log) or "Ignoring indexes" in log:
            hint = "Check that pip has an index. To build it on the host, set scripts = true under [install]."
            return NoVerdict(f"{needs}, and pip finds no wheel of it for this Python and platform", hint)
        if any(re.match(rf"(?i){re.escape(needed.name)}(?![\w.-])", spec) for spec in self.table.further):
            return SuiteError(f"install.with: the index has no {needed}", "Correct it.")
        hint = "Publish that dependency, or put its wheel beside the others. If it is private, add its index."
        return BrokenRelease("install", f"{needs}, which the index does not have", hint)


def _platform_tags(runtime: Runtime) -> list[str]:
    """Those that the runtime's own pip would take, best first."""
    machine = runtime.markers["platform_machine"]
    if runtime.libc == "musl":
        return [f"musllinux_1_{minor}_{machine}" for minor in (2, 1)]
    minors = range(int(runtime.glibc.split(".")[1]), 4, -1)
    # To this older name, pip adds the two that are older still.
    return [*(f"manylinux_2_{minor}_{machine}" for minor in minors), f"manylinux2014_{machine}"]


def _requirements(place: Path, markers: dict[str, str]) -> Iterator[Requirement]:
    """Of the packages in a folder or a wheel: those that hold without extras, less their markers."""
    for distribution in metadata.distributions(path=[str(place)]):
        for text in distribution.requires or []:
            try:
                needed = Requirement(text)
            except InvalidRequirement:
                continue  # pip will say so
            if needed.marker is None or needed.marker.evaluate(markers | {"extra": ""}):
                needed.marker = None
                yield needed


def _has_any_file(needed: Requirement, log: str) -> bool:
    """Among all that pip saw, whether they fit this machine or not."""
    for name in re.findall(r"/([\w.!+-]+\.(?:whl|tar\.gz|zip))\b", unquote(log)):
        parse = parse_wheel_filename if name.endswith(".whl") else parse_sdist_filename
        try:
            project, version = parse(name)[:2]
        except ValueError:
            continue
        if project == canonicalize_name(needed.name) and needed.specifier.contains(version, prereleases=True):
            return True
    return False
