"""What a runner runs: a folder with a program in it, and why such a program may not start."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from harness.files import hash_file
from harness.platforms import Target
from harness.release.artifact import Artifact
from harness.release.binary.facts import Facts
from harness.release.binary.reading import file_facts

WRONG_FORMAT = "it is in the wrong format for this system and processor (exec format error)"
NOT_EXECUTABLE = "it is not marked executable (permission denied)"
NOT_THERE = "there is no such file"


class Program(Struct, frozen=True, kw_only=True):
    """An unpacked asset, or a package as pip or npm installed it. Runs see a copy, at another path."""

    root: Path
    binary: Path
    sha256: str = ""  # of the binary, where it is known already
    is_installed: bool = False  # for one environment, so it starts the emulator itself where it needs one
    is_graalvm: bool = False
    variables: Mapping[str, str] = {}  # for every run
    first_on_path: tuple[str, ...] = ()  # folders in `root`, ahead of even a case's own PATH
    anchored: tuple[str, ...] = ()  # the files that hold the path of `root`

    @classmethod
    def of(cls, artifact: Artifact) -> "Program":
        root, binary = artifact.root.absolute(), artifact.binary.absolute()
        return cls(root=root, binary=binary, sha256=artifact.binary_sha256)

    def variables_at(self, place: str) -> dict[str, str]:
        return {name: value.replace(str(self.root), place) for name, value in self.variables.items()}

    def content_at(self, place: str, name: str) -> bytes:
        """What an anchored file must hold in a copy at that place."""
        return (self.root / name).read_bytes().replace(os.fsencode(self.root), os.fsencode(place))


def elf_facts(path: Path, sha256: str = "") -> Facts | None:
    """None for any other kind of file."""
    if not _start_of(path).startswith(b"\x7fELF"):
        return None
    return file_facts(path, sha256 or hash_file(path))


def facts_if_runs_on(target: Target, path: Path, sha256: str = "") -> Facts | None:
    facts = elf_facts(path, sha256)
    return facts if facts and runs_on(facts, target) else None


def runs_on(facts: Facts, target: Target) -> bool:
    if target.arch.startswith("armv"):  # the header seldom tells them apart
        return any(arch.startswith("armv") for arch in facts.architectures)
    return target.arch in facts.architectures


def interpreter_of(path: Path) -> str | None:
    """None unless it is a script. As for the kernel, a carriage return is part of the name."""
    start = _start_of(path)
    if not start.startswith(b"#!"):
        return None
    line = start[2:].split(b"\n")[0].replace(b"\t", b" ").strip(b" ")
    return os.fsdecode(line.split(b" ")[0])


def _start_of(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.read(256)


def missing_interpreter(path: Path, where: str) -> str | None:
    """Explains "no such file or directory" for a file that exists."""
    if interpreter := interpreter_of(path):
        return f"its first line names the interpreter {interpreter!r}, which {where} does not have"
    facts = elf_facts(path)
    if not facts or not facts.loader:
        return None
    reason = f"it needs the loader {facts.loader}, which {where} does not have"
    if "ld-musl" in facts.loader:
        return f"{reason}: it is linked against musl, and cannot start on a system without it"
    if "ld-linux" in facts.loader:
        return f"{reason}: it is linked against glibc, and cannot start on a musl system or an empty image"
    return reason
