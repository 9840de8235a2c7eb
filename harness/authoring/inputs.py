"""What the user gave, made to work in a fresh copy: the sample, the arguments and stdin."""

import os
import queue
import re
import threading
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from harness.errors import SuiteError
from harness.text import format_size
from harness.tree import FOLDER, Entry, Tree, read_tree

MAX_GIT_BYTES = 5_000_000
MAX_STDIN_BYTES = 1_000_000
_STDIN_PATIENCE = 2  # seconds for the first byte: a CI job's stdin may be a pipe that nobody writes to
_NO_FIXTURE = (".git", ".hg", ".svn", ".nox")
_NO_HISTORY = ("hooks", "logs", "FETCH_HEAD")


def read_fixture(folder: Path, binary: Path, leave_out: Collection[Path] = ()) -> Tree:
    """The folder without the binary under test and the paths in `leave_out`. Its own `.git` is kept."""
    root = folder.resolve()
    inside = [path.resolve() for path in leave_out if root in path.resolve().parents]
    prefixes = tuple(f"{path.relative_to(root).as_posix()}/" for path in inside)
    program = binary.read_bytes()
    files = {}
    for name, entry in read_tree(folder, leave_out=_NO_FIXTURE).items():
        if entry.kind != "special" and entry.data != program and not f"{name}/".startswith(prefixes):
            files[name] = entry
    if (folder / ".git").exists():
        files[".git"] = FOLDER
        files |= {f".git/{name}": entry for name, entry in _read_git(folder / ".git").items()}
    return files


def files_named(args: Sequence[str], *, has_stdin: bool) -> Tree:
    """With no sample, the fixture is the files below the current folder that the arguments name."""
    files = {}
    for word in args:
        value = split_flag(word)[1]
        is_folder = value.startswith(".") and os.path.isdir(value)  # noqa: PTH112 - it takes any word
        if is_folder and not has_stdin:  # beside piped text, a dot is more likely a query
            raise SuiteError(
                f"the arguments name the folder {value!r}, and there is no sample to run in",
                "Put a few files in a folder, and give it with --repo.",
            )
        if not os.path.isfile(value):  # noqa: PTH113
            continue
        path = Path(os.path.normpath(Path(value).absolute()))
        if path.is_relative_to(Path.cwd()):
            is_program = os.name != "nt" and os.access(path, os.X_OK)
            files[path.relative_to(Path.cwd()).as_posix()] = Entry(path.read_bytes(), "file", is_program)
    return files


def keeps_history(folder: Path) -> bool:
    """False for a `.git` that is large, or that points elsewhere as a worktree's does."""
    size = 0
    for path in (folder / ".git").rglob("*"):
        size += path.lstat().st_size
        if size > MAX_GIT_BYTES:
            return False
    return not (folder / ".git").is_file()


def _read_git(git: Path) -> Tree:
    """An empty repository stands in for one that cannot be kept. Many tools only look for the root."""
    tree = {"HEAD": Entry(b"ref: refs/heads/main\n"), "objects": FOLDER, "refs": FOLDER}
    if keeps_history(git.parent):
        tree |= read_tree(git)
    kept = {name: entry for name, entry in tree.items() if name.partition("/")[0] not in _NO_HISTORY}
    for name, entry in kept.items():
        if name.rpartition("/")[2] == "config" and entry.kind == "file":
            kept[name] = Entry(_without_credentials(entry.data))
    return {name: entry for name, entry in kept.items() if entry.kind != "special"}


def _without_credentials(config: bytes) -> bytes:
    """The suite gets committed, and a checkout's settings may hold a token."""
    config = re.sub(rb"(?ims)^\s*\[(?:http|credential|include|sendemail).*?(?=^\s*\[|\Z)", b"", config)
    return re.sub(rb"(?<=://)[^/@\s]*@", b"", config)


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


def point_into_copy(args: Sequence[str], folder: Path, files: Tree) -> list[str]:
    """Arguments that name `folder` or a path in it come to name the same in the copy."""
    rewritten = []
    for word in args:
        flag, value = split_flag(word)
        rewritten.append(flag + _in_copy(value, folder.resolve(), files))
    return rewritten


def files_outside(args: Sequence[str]) -> list[str]:
    """The files of this machine that rewritten arguments still name."""
    paths = [Path(split_flag(word)[1]) for word in args]
    return [str(path) for path in paths if path.is_absolute() and os.path.isfile(path)]  # noqa: PTH113


def split_flag(word: str) -> tuple[str, str]:
    """`--config=a` gives `--config=` and `a`."""
    flag = re.match(r"-[\w-]+=", word)
    return (flag[0], word[flag.end() :]) if flag else ("", word)


def _in_copy(value: str, root: Path, files: Tree) -> str:
    if not value or value.startswith(("-", "{")) or "://" in value:
        return value
    typed = Path(value)
    is_root = os.path.realpath(typed) == str(root)
    if typed == Path() or (typed.as_posix() in files and not is_root):  # the binary starts in the copy
        return value
    stays_below = not typed.is_absolute() and ".." not in typed.parts
    exists = os.path.lexists(typed)
    if stays_below and not exists and Path.cwd().is_relative_to(root):
        return value
    # The first keeps a link inside the folder as it is; the second follows a link to the folder.
    for path in (Path(os.path.realpath(typed.parent), typed.name), Path(os.path.realpath(typed))):
        if path.is_relative_to(root) and ".." not in path.parts:
            return Path("{repo}", path.relative_to(root)).as_posix()
    is_file_name = exists and typed.is_file() and bool(typed.suffix or len(typed.parts) > 1)
    return str(typed.resolve()) if is_file_name else value
