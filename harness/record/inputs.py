"""What the user gave, made to work in a fresh copy: the sample, the arguments and stdin."""

import os
import queue
import threading
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness.errors import SuiteError
from harness.paths import leads_outside, name_below, with_paths
from harness.record.sample_folder import keeps_history, read_file, read_repository, read_sample
from harness.redaction import redacted
from harness.text import format_size, some
from harness.tree import MAX_TREE_BYTES, Entry, Tree

_IF_NO_PATH = "If it is no path, record the case with another word, put this one in args, and run accept."
MAX_STDIN_BYTES = 1_000_000
_STDIN_PATIENCE = 2  # seconds for the first byte: a CI job's stdin may be a pipe that nobody writes to


class Inputs(NamedTuple):
    """Nothing in them names a file of the user's."""

    args: list[str]
    stdin: str
    files: Tree
    notes: list[str]


def take_inputs(
    repo: Path | None,
    args: Sequence[str],
    stdin: str,
    binary: Path,
    leave_out: Collection[Path] = (),
    usual_args: Sequence[str] = (),
) -> Inputs:
    """Each path comes to name the same in the copy. Raises SuiteError for one that cannot.

    `usual_args` are the suite's, which the case runs with if it has none.
    """
    for text in (*args, stdin):
        if redacted(text) != text:
            raise SuiteError(
                f"the case would store a value that pass_env keeps secret: {redacted(text)[:100]}",
                "Let the tool read it from its variable.",
            )
    files, notes = _read_fixture(repo, args or usual_args, binary, leave_out) if repo else ({}, [])
    copier = _Copier(repo, files, has_stdin=bool(stdin))
    args = [with_paths(word, copier.in_copy) for word in args]
    # A list of files may be piped in, as from find.
    lines = [copier.in_copy(line) if copier.is_own_file(line) else line for line in stdin.split("\n")]
    if repo and copier.copied:
        notes.append(f"Copied into the case from outside the sample: {some(copier.copied)}.")
    return Inputs(args, "\n".join(lines), files, notes)


def _read_fixture(
    folder: Path, args: Sequence[str], binary: Path, leave_out: Collection[Path]
) -> tuple[dict[str, Entry], list[str]]:
    """The folder without the binary under test, and what to tell the user."""
    sample, program = read_sample(folder, args, leave_out), binary.read_bytes()
    files = {name: entry for name, entry in sample.files.items() if entry.data != program}
    notes = []
    if sample.ignored:
        notes.append(f"Left out, since git ignores them: {some(sample.ignored)}. An argument may name one.")
    if (folder / ".git").exists() and not keeps_history(folder):
        notes.append(
            "The sample's .git is large, or points elsewhere. The copy has an empty repository instead."
        )
    return files | dict(read_repository(folder)), notes


class _Copier:
    """Adds to `files` what an argument names and the sample lacks."""

    def __init__(self, repo: Path | None, files: dict[str, Entry], *, has_stdin: bool) -> None:
        self.copied: list[str] = []
        self._repo, self._files, self._has_stdin = repo, files, has_stdin
        self._root = (repo or Path()).resolve()

    def is_own_file(self, line: str) -> bool:
        """Piped text may also be about paths, such as /etc/passwd or /tmp."""
        is_of_system = line.startswith(("/etc/", "/usr/")) or len(Path(line).parts) < 3
        return leads_outside(line) and os.path.lexists(line) and not is_of_system

    def in_copy(self, value: str) -> str:
        if value.startswith("{repo}/") and leads_outside(value.removeprefix("{repo}/")):
            raise SuiteError(f"{value} leads out of the copy", "Name a path within it.")
        is_query = self._has_stdin and value in (".", "..")  # beside piped text, as for jq
        if not value or value.startswith(("-", "{")) or "://" in value or "\0" in value or is_query:
            return value
        typed, is_outside = Path(value), leads_outside(value)
        if not self._repo and value.startswith(".") and os.path.isdir(value):  # noqa: PTH112 - any word
            raise _no_sample(value)
        name = name_below(self._root, typed)
        if typed == Path() or (typed.as_posix() in self._files and name != "."):  # it starts in the copy
            return value
        is_file = os.path.isfile(value)  # noqa: PTH113
        if name and self._repo:
            is_word = not is_outside and not os.path.lexists(value) and Path.cwd().is_relative_to(self._root)
            return value if is_word else Path("{repo}", name).as_posix()
        if name and is_file:
            self._files[name] = _read_limited(typed)
            return f"{{repo}}/{name}" if is_outside else value
        if is_file and (is_outside or (not typed.anchor and (typed.suffix or len(typed.parts) > 1))):
            return f"{{repo}}/{self._copy(typed)}"
        if not is_outside:
            return value
        if typed.is_dir():
            raise _no_sample(value)
        raise SuiteError(
            f"the arguments name {value}, which lies outside the copy and is no file that can be copied",
            f"Name a path in the copy, such as out.txt or {{repo}}/out.txt.\n{_IF_NO_PATH}",
        )

    def _copy(self, path: Path) -> str:
        """It keeps its name, by which a tool may know its kind."""
        entry, name, number = _read_limited(path), path.name, 1
        while self._files.get(name, entry) != entry:
            number += 1
            name = f"outside-{number}/{path.name}"
        self._files[name] = entry
        self.copied.append(str(path))
        return name


def _read_limited(path: Path) -> Entry:
    if path.stat().st_size > MAX_TREE_BYTES:
        raise SuiteError(f"{path} holds more than {format_size(MAX_TREE_BYTES)}", "Use a smaller file.")
    return read_file(path)


def _no_sample(folder: str) -> SuiteError:
    return SuiteError(
        f"the arguments name the folder {folder!r}, and there is no sample that holds it",
        f"The tool runs only on a copy. Put the files in a folder, and give it with --repo.\n{_IF_NO_PATH}",
    )


def read_stdin() -> str:
    """What is piped in. Empty for a terminal, and for a pipe that stays silent."""
    if os.isatty(0):
        return ""
    chunks: queue.Queue[bytes] = queue.Queue(maxsize=1)
    threading.Thread(target=_pump_stdin, args=(chunks,), daemon=True).start()
    data = bytearray()
    with suppress(queue.Empty):
        while chunk := chunks.get(timeout=None if data else _STDIN_PATIENCE):
            data += chunk
            if len(data) > MAX_STDIN_BYTES:
                raise SuiteError(f"stdin holds more than {format_size(MAX_STDIN_BYTES)}", "Pipe in less.")
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise SuiteError(
            f"stdin is not UTF-8 at byte {error.start}, and a case holds it as text",
            "Put the bytes in a file of the sample, and name that file in the arguments.",
        ) from None


def _pump_stdin(chunks: "queue.Queue[bytes]") -> None:
    with suppress(OSError):  # it is closed
        while chunk := os.read(0, 65_536):
            chunks.put(chunk)
    chunks.put(b"")
