"""What a runner runs: a folder with a program in it, and why such a program may not start."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from harness.errors import NoVerdict
from harness.file_format import format_of, interpreter_of, start_of
from harness.files import hash_file
from harness.platforms import Target
from harness.release.binary.facts import Facts
from harness.release.binary.reading import file_facts, fits

WRONG_FORMAT = "it is in the wrong format for this system and processor (exec format error)"
NOT_EXECUTABLE = "it is not marked executable (permission denied)"
NOT_THERE = "there is no such file"


class StartError(Exception):
    """The program cannot start, by its own fault. The message says why."""


class MissingProgram(NoVerdict):
    """The machine or the image lacks a program that is no part of the release, such as `java`."""


def missing_program(name: str) -> MissingProgram:
    hint = f"Install {name}, or put its folder on PATH."
    return MissingProgram(f"{name} was not found on this machine", hint)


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

    def content_at(self, place: str, name: str) -> bytes:
        """What an anchored file must hold in a copy at that place."""
        return (self.root / name).read_bytes().replace(os.fsencode(self.root), os.fsencode(place))


def facts_if_runs_on(target: Target, path: Path, sha256: str = "") -> Facts | None:
    """None unless it is Linux code for the target's processor."""
    if format_of(start_of(path)) != "ELF":
        return None
    facts = file_facts(path, sha256 or hash_file(path))
    return facts if fits(facts, "linux", target.arch) else None


def missing_interpreter(path: Path, where: str) -> str | None:
    """Explains "no such file or directory" for a file that exists."""
    if interpreter := interpreter_of(path):
        return f"its first line names the interpreter {interpreter!r}, which {where} does not have"
    if not (loader := file_facts(path, hash_file(path)).loader):
        return None
    reason = f"it needs the loader {loader}, which {where} does not have"
    if "ld-musl" in loader:
        return f"{reason}: it is linked against musl, and cannot start on a system without it"
    if "ld-linux" in loader:
        return f"{reason}: it is linked against glibc, and cannot start on a musl system or an empty image"
    return reason
