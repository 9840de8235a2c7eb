"""What installing with pip and with npm share: the runtime that the command needs, and the emulator."""

import os
import shlex
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from harness.errors import BrokenRelease, NoVerdict
from harness.files import hash_file
from harness.platforms import Target, is_native, this_machine
from harness.progress import Progress
from harness.release.artifact import Artifact
from harness.release.binary.facts import Facts
from harness.release.sources.source import run_tool
from harness.run import needs_qemu, open_runner
from harness.run.emulator import qemu_for
from harness.run.program import Program, elf_facts, runs_on
from harness.run.runner import Invocation, MissingProgram
from harness.suite.load import Suite
from harness.suite.model import Environment, Platform
from harness.text import decoded, first_lines, some

# The download may need these. Code of the release never gets them.
NO_TOKENS = {"GH_TOKEN": "", "GITHUB_TOKEN": ""}


class Package(NamedTuple):
    """A file of the release."""

    file: Path
    sha256: str


class Runtime(Struct, frozen=True, kw_only=True):
    """What node or Python says of itself, in the place where the cases will run."""

    path: str
    version: str
    libc: str  # "glibc" or "musl"; empty on other systems than Linux
    search_path: str
    glibc: str = ""
    markers: dict[str, str] = {}  # Python's, which decide on dependencies


class Place(NamedTuple):
    """Where an installation is going to run."""

    target: Target
    environment: Environment
    runtime: Runtime
    stands_in: bool = False  # the runtime is for this machine's processor, for want of one for the target's

    @property
    def name(self) -> str:
        return f"the image {self.environment.image}" if self.environment.image else "this machine"

    @property
    def is_emulated(self) -> bool:
        return needs_qemu(self.target, self.environment)

    @property
    def is_like_this_machine(self) -> bool:
        return is_native(self.target) and not self.environment.image


class Installer(ABC):
    """One platform's packages, ready to be installed for any environment."""

    runtime_name: str
    question: tuple[str, ...]  # arguments that make the runtime print a Runtime
    name: str  # of the package that users install
    packages: list[Package]

    def __init__(self, suite: Suite, platform: Platform, artifact: Artifact) -> None:
        assert suite.table.install
        self.table = suite.table.install
        self.target = platform.target
        self.artifact = artifact

    @property
    def hashes(self) -> dict[str, str]:
        return {package.file.name: package.sha256 for package in self.packages}

    @abstractmethod
    def own_runtime(self) -> str:
        """The one that the user's package manager goes with."""

    @abstractmethod
    def install(self, place: Place, root: Path, work: Path) -> Program:
        """`work` holds a copy of each of `packages`, and may be written to."""

    @abstractmethod
    def is_loaded_by_runtime(self, library: Path) -> bool: ...

    def find_place(self, environment: Environment, work: Path, progress: Progress) -> Place:
        target = self.target
        if environment.image:
            return Place(target, environment, self._ask_image(environment, work, progress))
        own = self._ask([self.own_runtime()])
        if not needs_qemu(target, environment):
            return Place(target, environment, own)
        others = [shutil.which(self.runtime_name, path=folder) for folder in os.get_exec_path()]
        for path in filter(None, [own.path, *others]):
            facts = elf_facts(Path(path))
            if facts and runs_on(facts, target):
                emulator = qemu_for(target, environment.cpu, facts.loader)
                return Place(target, environment, self._ask([*emulator, os.path.realpath(path)]))
        return Place(target, environment, own, stands_in=True)

    def emulate(self, place: Place, root: Path) -> None:
        """qemu emulates one process. A launcher would start a program outside it, and nobody would know."""
        for path in list(files_in(root)):
            facts = elf_facts(path)
            if not facts or not runs_on(facts, self.target):
                continue
            if not facts.is_library and not self.is_loaded_by_runtime(path):
                real = path.rename(path.with_name(f"{path.name}.emulated"))
                _write_forwarder(path, _emulated(real, facts, place))
                shutil.copymode(real, path)  # a missing exec bit must show, and a launcher may add it
                real.chmod(0o755)
            elif place.stands_in and self.is_loaded_by_runtime(path):
                runtime = self.runtime_name
                raise NoVerdict(
                    f"only a {runtime} for {self.target} can load {path.name}, and the PATH has none",
                    f"Add the folder of such a {runtime} to the end of the PATH, or run on that processor.",
                )

    def require_the_inspected_file(self, root: Path) -> None:
        """A setting of pip or npm could have kept it out, and an install script could have changed it."""
        binary = self.artifact.binary
        size = binary.stat().st_size
        for path in files_in(root):
            if path.stat().st_size == size and hash_file(path) == self.artifact.binary_sha256:
                return
        raise NoVerdict(
            f"{binary.name} was inspected, but the installation has no file with those bytes",
            "Check the package's install scripts, and your settings of pip or npm.",
        )

    def no_such_command(self, commands: Sequence[str]) -> BrokenRelease:
        listing = f"\n  It installs: {some(sorted(commands), 12)}" if commands else ""
        return BrokenRelease(
            "install",
            f"{self.name} installs no command {self.table.command}{listing}",
            "Put the command back into the package, or correct `command` under [install].",
        )

    def wrong_libc(self, libc: str, place: Place) -> NoVerdict:
        return NoVerdict(
            f"{self.artifact.asset} is for {libc}, and {place.name} has {place.runtime.libc}",
            f"Run it in an environment whose image has {libc} and {self.runtime_name}, "
            "or mark the platform inspect_only.",
        )

    def _ask(self, command: Sequence[str]) -> Runtime:
        reply = run_tool([*command, *self.question], {})
        return _answer(command[-1], reply.stdout, reply.stderr)

    def _ask_image(self, environment: Environment, work: Path, progress: Progress) -> Runtime:
        if this_machine().os == "windows":
            raise NoVerdict("on Windows, no package can be installed for a container", "Use a Linux machine.")
        # Through env, as the first line of a launcher asks for it.
        question = Invocation(command=("/usr/bin/env", self.runtime_name, *self.question))
        nothing = Program(root=work, binary=work / "nothing", is_installed=True)
        with open_runner(nothing, self.target, environment, progress) as runner, runner.open({}) as workspace:
            try:
                seen = workspace.run(question)
            except MissingProgram:
                seen = None
        if seen is None or seen.exit_code == 127:
            raise NoVerdict(
                f"the image {environment.image} has no {self.runtime_name}, which {self.name} needs",
                "Choose an image that has it, and /usr/bin/env.",
            )
        who = f"{self.runtime_name} in the image {environment.image}"
        return _answer(who, decoded(seen.stdout), decoded(seen.stderr))


def _answer(who: str, stdout: str, stderr: str) -> Runtime:
    try:
        return msgspec.json.decode(stdout.strip().rpartition("\n")[2], type=Runtime)
    except msgspec.DecodeError:
        raise NoVerdict(f"{who} does not work{first_lines(stderr)}", "Install it again.") from None


def place_runtime(path: Path, place: Place, arguments: Sequence[str] = ()) -> None:
    """Make `path` start the place's runtime. `arguments` are for one that stands in."""
    path.unlink(missing_ok=True)
    runtime = Path(place.runtime.path)
    facts = elf_facts(runtime) if place.is_emulated and not place.stands_in else None
    if facts:
        _write_forwarder(path, _emulated(runtime, facts, place))
    elif arguments:
        _write_forwarder(path, shlex.join([str(runtime), *arguments]))
    else:
        path.symlink_to(runtime)


def _emulated(program: Path, facts: Facts, place: Place) -> str:
    emulator = qemu_for(place.target, place.environment.cpu, facts.loader)
    return f'{shlex.join(emulator)} -0 "$0" {shlex.quote(str(program))}'


def _write_forwarder(path: Path, command: str) -> None:
    path.write_bytes(os.fsencode(f'#!/bin/sh\nexec {command} "$@"\n'))
    path.chmod(0o755)


def files_in(root: Path) -> Iterator[Path]:
    """Without links."""
    for folder, _, names in os.walk(root):
        for name in names:
            path = Path(folder, name)
            if not path.is_symlink():
                yield path
