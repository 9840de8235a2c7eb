"""Installs a wheel into a new virtual environment."""

import os
import re
import shutil
import sys
import zipfile
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.tags import compatible_tags, cpython_tags
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

from harness.errors import BrokenRelease, NoVerdict, SmokeError, SuiteError
from harness.files import hash_file
from harness.release.artifact import Artifact
from harness.release.binary.reading import native_files
from harness.release.install.installer import NO_TOKENS, Installer, Package, Place, place_runtime
from harness.release.sources import Release
from harness.release.sources.pypi import UNREACHABLE, pip_command, preference, wheel_named
from harness.release.sources.source import Reply, run_tool, tool_failed
from harness.run.program import Program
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
_OLD_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}
# What a user's own settings may say for their projects, and a new user's do not.
_AS_FOR_A_NEW_USER = {
    "PIP_REQUIRE_VIRTUALENV": "0",
    "PIP_REQUIRE_HASHES": "0",
    "PIP_USER": "0",
    "PIP_NO_DEPS": "0",
}
# With these, pip would install elsewhere, or take what lies elsewhere for installed.
_NO_OTHER_PLACES = dict.fromkeys(("PYTHONPATH", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT"), "")
_PACKAGE_FAULTS = (
    r"ResolutionImpossible|is invalid|invalid metadata|InvalidRequirement|[Ii]nvalid requirement"
    r"|Invalid script entry point|has an invalid wheel|Unknown scheme key|Unexpected file in"
)
_MOST_ROUNDS = 5


class PipInstaller(Installer):
    runtime_name = "python3"
    question = ("-I", "-c", _QUESTION)

    def __init__(self, suite: Suite, release: Release, platform: Platform, artifact: Artifact) -> None:
        super().__init__(suite, platform, artifact)
        wheel = wheel_named(artifact.asset)
        if not wheel or not artifact.packed:
            raise BrokenRelease("install", f"pip takes no wheel named {artifact.asset}", "Do not rename it.")
        self._wheel = wheel
        self.name = wheel.project
        if self.table.package and canonicalize_name(self.table.package) != self.name:
            raise SuiteError(
                f"{suite.path}: install.package: the platform's wheel is {self.name}'s",
                "Take `package` out. Name any further package in `with`.",
            )
        self.packages = [Package(artifact.packed, artifact.sha256)]
        if release.folder:
            self._add_unpublished(release.folder)

    def _add_unpublished(self, folder: Path) -> None:
        """Dependencies that are released along with it, and so are on no index yet."""
        known = {self.name}
        for package in self.packages:  # which grows
            for needed in _requirements(_distributions_in(package.file), {}):
                fitting = []
                for file in folder.glob("*.whl"):
                    wheel = wheel_named(file.name)
                    if not wheel or wheel.project != canonicalize_name(needed.name) or wheel.project in known:
                        continue
                    is_for_here = {"any", *self._wheel.platforms} & set(wheel.platforms)
                    if is_for_here and needed.specifier.contains(wheel.version, prereleases=True):
                        fitting.append(file)
                if fitting:
                    best = max(fitting, key=lambda file: preference(file.name))
                    known.add(canonicalize_name(needed.name))
                    self.packages.append(Package(best, hash_file(best)))

    def own_runtime(self) -> str:
        folder = Path(pip_command()[0]).parent
        for place in (folder, folder.parent):  # on Windows, pip is one folder down
            for name in ("python3", "python"):
                if python := shutil.which(name, path=place):
                    return python
        return sys.executable

    def is_loaded_by_runtime(self, library: Path) -> bool:
        """Those that auditwheel adds are for the program or the module that needs them."""
        return library.suffix in (".so", ".pyd") and not library.parent.name.endswith(".libs")

    def install(self, place: Place, root: Path, work: Path) -> Program:
        self._require_fitting_python(place)
        made = run_tool([self.own_runtime(), "-m", "venv", "--without-pip", str(root)], {})
        if not made.ok:
            raise NoVerdict(f"Python could not make a virtual environment{first_lines(made.stderr)}")
        commands = root / ("Scripts" if os.name == "nt" else "bin")
        before = set(commands.iterdir())
        wanted = [*(str(work / package.file.name) for package in self.packages), *self.table.further]
        is_for_here = place.is_like_this_machine and self._libc in ("", place.runtime.libc)
        if is_for_here:
            self._pip(commands, work, [] if self.table.scripts else ["--only-binary=:all:"], wanted)
        else:
            self._install_for_elsewhere(place, root, work, wanted)
        self.require_the_inspected_file(root)
        if not is_for_here or place.is_emulated:
            for python in before:
                if python.name.startswith("python"):
                    place_runtime(python, place)
        binary = commands / (self.table.command + ".exe" * (os.name == "nt"))
        if not os.path.lexists(binary):
            raise self.no_such_command([path.name for path in set(commands.iterdir()) - before])
        return Program(
            root=root,
            binary=binary,
            is_installed=True,
            variables={"PATH": place.runtime.search_path, "VIRTUAL_ENV": str(root)},
            first_on_path=(commands.name,),
        )

    @property
    def _libc(self) -> str:
        """Empty if its tags are for both, or for neither."""
        libcs = {claim.libc for claim in self.artifact.claims}
        return libcs.pop() if len(libcs) == 1 else ""

    def _require_fitting_python(self, place: Place) -> None:
        version = _python_of(place)
        tags = [*cpython_tags(version, [f"cp{version[0]}{version[1]}"], ["any"])]
        tags += compatible_tags(version, f"cp{version[0]}{version[1]}", ["any"])
        if not set(self._wheel.pythons) & {(tag.interpreter, tag.abi) for tag in tags}:
            raise NoVerdict(
                f"{self.artifact.asset} is not for Python {place.runtime.version}, which {place.name} has",
                "Use the Python that the wheel is for.",
            )
        has_module = any(self.is_loaded_by_runtime(Path(name)) for name in native_files(self.artifact))
        if has_module and self._libc not in ("", place.runtime.libc):
            raise self.wrong_libc(self._libc, place)

    def _install_for_elsewhere(self, place: Place, root: Path, work: Path, wanted: list[str]) -> None:
        """pip installs for another machine only into a plain folder. This makes that an environment."""
        major, minor = _python_of(place)
        options = ["--only-binary=:all:", f"--python-version={place.runtime.version}"]
        options += [f"--platform={tag}" for tag in (*_platform_tags(place), *self._wheel.platforms)]
        for attempt in range(_MOST_ROUNDS):
            folder = work / f"packages-{attempt}"
            self._pip(root / "bin", work, [*options, f"--target={folder}"], wanted)
            # pip judges a dependency's markers by the Python that it runs on.
            present = list(metadata.distributions(path=[str(folder)]))
            names = {canonicalize_name(distribution.name) for distribution in present}
            needs = _requirements(present, place.runtime.markers)
            missing = [str(needed) for needed in needs if canonicalize_name(needed.name) not in names]
            if not missing:
                break
            wanted = [*wanted, *missing]
        shutil.copytree(folder, root, dirs_exist_ok=True, copy_function=os.replace)
        (root / "pyvenv.cfg").write_text(
            f"home = {Path(place.runtime.path).parent}\ninclude-system-site-packages = false\n", "utf-8"
        )
        start = "import site, sys; site.addsitedir(sys.prefix)\n"
        if place.stands_in:  # so that a launcher chooses the target's program
            machine = _MACHINES.get(self.target.arch, self.target.arch)
            start += f"import os; os.uname = lambda u=os.uname(): os.uname_result((*u[:4], {machine!r}))\n"
        site = root / "lib" / f"python{major}.{minor}" / "site-packages"
        site.mkdir(parents=True, exist_ok=True)
        (site / "installed.pth").write_text(start, "utf-8")

    def _pip(self, commands: Path, work: Path, options: Sequence[str], wanted: Sequence[str]) -> None:
        python, log = commands / ("python.exe" if os.name == "nt" else "python"), work / "pip.log"
        log.write_bytes(b"")
        quiet = ["--no-input", "--no-color", "--disable-pip-version-check", f"--log={log}"]
        forced = _AS_FOR_A_NEW_USER | _NO_OTHER_PLACES | (NO_TOKENS if self.table.scripts else {})
        command = [*pip_command(), f"--python={python}", "install", *quiet, *options, "--", *wanted]
        reply = run_tool(command, {"PIP_RETRIES": "3"}, forced)
        if not reply.ok:
            raise self._why_not(reply, log.read_text("utf-8", "replace"))

    def _why_not(self, reply: Reply, log: str) -> SmokeError:
        said = "\n".join(line for line in reply.stderr.splitlines() if not line.startswith("WARNING"))
        if "no such option: --python" in said:
            return NoVerdict("[install] needs pip 22.3 or newer", "Upgrade pip.")
        if re.search(r"not a supported wheel on this platform|requires a different Python", said):
            hint = "Run it where the system and the Python are those that the wheel is for."
            return NoVerdict(f"{self.artifact.asset} is not for this machine{first_lines(said)}", hint)
        if unreachable := re.search(UNREACHABLE, log):
            return tool_failed("pip", f"install {self.name}", unreachable[1])
        if absent := re.search(r"(?m)No matching distribution found for (.+?)(?: \(from |;|$)", said):
            return self._lacking(Requirement(absent[1]), log)
        is_not_its_own = "ResolutionImpossible" in said and (self.table.further or "(constraint)" in log)
        if is_not_its_own or not re.search(_PACKAGE_FAULTS, said):
            return tool_failed("pip", f"install {self.name}", "\n".join(said.splitlines()[-4:]))
        message = f"pip cannot install {self.artifact.asset}{first_lines(said)}"
        return BrokenRelease("install", message, "Correct the wheel's metadata.")

    def _lacking(self, needed: Requirement, log: str) -> SmokeError:
        if any(
            needed.specifier.contains(version, prereleases=True) for version in _versions(needed.name, log)
        ):
            return NoVerdict(
                f"{self.name} needs {needed}, which has no wheel for this Python and platform",
                "To build it from source on the host, set scripts = true under [install].",
            )
        if any(re.match(rf"(?i){re.escape(needed.name)}(?![\w.-])", spec) for spec in self.table.further):
            return SuiteError(f"install.with: the index has no {needed}", "Correct it.")
        if "Ignoring indexes" in log:
            return NoVerdict(
                f"{self.name} needs {needed}, and pip is set to use no index", "Give pip an index."
            )
        return BrokenRelease(
            "install",
            f"{self.name} needs {needed}, which the index does not have",
            "Publish that dependency, or put its wheel beside the others. If it is private, add its index.",
        )


def _python_of(place: Place) -> tuple[int, int]:
    major, minor = place.runtime.version.split(".")[:2]
    return int(major), int(minor)


def _platform_tags(place: Place) -> list[str]:
    """Those that the place's own pip would take, best first."""
    machine = place.runtime.markers["platform_machine"]
    if place.runtime.libc == "musl":
        return [f"musllinux_1_{minor}_{machine}" for minor in (2, 1)]
    tags = []
    for minor in range(int(place.runtime.glibc.split(".")[1]), 4, -1):
        tags.append(f"manylinux_2_{minor}_{machine}")
        if minor in _OLD_MANYLINUX:
            tags.append(f"{_OLD_MANYLINUX[minor]}_{machine}")
    return tags


def _distributions_in(wheel: Path) -> list[metadata.Distribution]:
    try:
        folders = zipfile.Path(wheel).iterdir()
    except zipfile.BadZipFile as error:
        raise BrokenRelease("archive", f"{wheel.name} is damaged", "Build it again.") from error
    return [metadata.PathDistribution(folder) for folder in folders if folder.name.endswith(".dist-info")]


def _requirements(
    distributions: Iterable[metadata.Distribution], markers: dict[str, str]
) -> list[Requirement]:
    """Those that hold without extras, less their markers."""
    found = []
    for distribution in distributions:
        for text in distribution.requires or []:
            try:
                needed = Requirement(text)
            except InvalidRequirement:
                continue  # pip will say so
            if needed.marker is None or needed.marker.evaluate(markers | {"extra": ""}):
                needed.marker = None
                found.append(needed)
    return found


def _versions(project: str, log: str) -> set[str]:
    """Of all the files that pip saw, whether they fit or not."""
    found = set()
    for name in re.findall(r"/([\w.!+-]+\.(?:whl|tar\.gz|zip))\b", unquote(log)):
        parse = parse_wheel_filename if name.endswith(".whl") else parse_sdist_filename
        try:
            named, version = parse(name)[:2]
        except ValueError:
            continue
        if named == canonicalize_name(project):
            found.add(str(version))
    return found
