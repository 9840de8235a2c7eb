"""What installing with pip and with npm share: the runtime that is installed for, and the result."""

import os
import shlex
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from harness.errors import BrokenRelease, NoVerdict
from harness.file_format import is_native_code, start_of
from harness.files import hash_file
from harness.release.artifact import Artifact
from harness.release.source_name import TOKENS
from harness.suite.load import Suite
from harness.suite.model import Platform
from harness.text import some

MANAGERS = tomllib.loads(Path(__file__).with_name("package_managers.toml").read_text("utf-8"))
NO_TOKENS = dict.fromkeys(TOKENS, "")


class Runtime(Struct, frozen=True, kw_only=True):
    """The node or Python that the cases will use. It states the first group of fields itself."""

    path: str
    version: str
    libc: str  # "glibc" or "musl"; empty on other systems than Linux
    search_path: str
    glibc: str = ""
    markers: dict[str, str] = {}  # Python's, which decide on dependencies, or node's processor

    where: str = "this machine"
    is_elsewhere: bool = False  # the cases run in an image or on another processor
    emulator: tuple[str, ...] = ()  # the words that go before it
    stands_in: bool = False  # it is for this machine's processor, for want of one for the target's

    def link(self, path: Path, arguments: Sequence[str] = ()) -> None:
        """Makes `path` start it."""
        path.unlink(missing_ok=True)
        if self.emulator or arguments:
            write_forwarder(path, self.emulator, [self.path, *arguments])
        else:
            path.symlink_to(self.path)


class Installation(NamedTuple):
    command: Path
    variables: dict[str, str]  # for every run
    first_on_path: tuple[str, ...]  # its folders of commands


class Installer(ABC):
    """One platform's packages, ready to be installed for any runtime."""

    runtime_name: str
    question: tuple[str, ...]  # arguments that make the runtime print a Runtime
    metadata_file: str  # a glob for a file that every package has, and that is installed as it is
    name: str  # of the package that users install

    def __init__(self, suite: Suite, platform: Platform, artifact: Artifact) -> None:
        assert suite.table.install
        assert artifact.packed
        self.table = suite.table.install
        self.target = platform.target
        self.artifact = artifact
        self.has_native_binary = is_native_code(start_of(artifact.binary))
        self.packages = {artifact.packed: artifact.sha256}  # the release's files, and their hashes

    @property
    def hashes(self) -> dict[str, str]:
        return {file.name: sha256 for file, sha256 in self.packages.items()}

    @abstractmethod
    def own_runtime(self) -> str:
        """The one that the user's package manager goes with."""

    @abstractmethod
    def install(self, runtime: Runtime, root: Path, work: Path) -> Installation:
        """Into the empty folder `root`. `work` holds a copy of each of `packages`, and may be written to."""

    @abstractmethod
    def is_loaded_by_runtime(self, library: Path) -> bool: ...

    def require_the_inspected_file(self, root: Path) -> None:
        """A setting of pip or npm could have kept it out, and an install script could have changed it."""
        file = self.artifact.binary
        if not self.has_native_binary:  # a script may be rightly given another first line
            file = min(self.artifact.root.glob(self.metadata_file), default=file)
        size, sha256 = file.stat().st_size, hash_file(file)
        if not any(path.stat().st_size == size and hash_file(path) == sha256 for path in files_in(root)):
            message = f"{file.name} was inspected, but the installation has no file with those bytes"
            raise NoVerdict(message, "Check the package's install scripts, and your settings of pip or npm.")

    def no_such_command(self, commands: Sequence[str]) -> BrokenRelease:
        message = f"{self.name} installs no command {self.table.command}"
        listing = f"\n  It installs: {some(sorted(commands), 12)}" if commands else ""
        hint = "Put the command back into the package, or correct `command` under [install]."
        return BrokenRelease("install", message + listing, hint)

    def require_libc(self, libc: str | None, runtime: Runtime) -> None:
        if libc and libc != runtime.libc:
            raise NoVerdict(
                f"{self.artifact.asset} is for {libc}, and {runtime.where} has {runtime.libc}",
                f"Run it in an environment whose image has {libc} and {self.runtime_name}, "
                "or mark the platform inspect_only.",
            )


def write_forwarder(path: Path, emulator: Sequence[str], command: Sequence[str]) -> None:
    """Under qemu, the program takes the forwarder's path for its own name."""
    before = f'{shlex.join(emulator)} -0 "$0" ' if emulator else ""
    path.write_bytes(os.fsencode(f'#!/bin/sh\nexec {before}{shlex.join(command)} "$@"\n'))
    path.chmod(0o755)


def files_in(root: Path) -> Iterator[Path]:
    """Without links."""
    for folder, _, names in os.walk(root):
        paths = [Path(folder, name) for name in names]
        yield from (path for path in paths if not path.is_symlink())
