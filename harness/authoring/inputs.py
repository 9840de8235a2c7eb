"""What the user typed, made to work in a fresh copy: the binary, the folder to scan and the arguments."""

import os
import re
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from harness.errors import SuiteError
from harness.tree import Tree, read_tree

_NO_FIXTURE = (".git", ".hg", ".svn", ".nox")


def find_binary(typed: str) -> Path:
    """A link is not followed: it may point at a newer build tomorrow."""
    if Path(typed).is_file():
        return Path(typed)
    if found := shutil.which(typed):
        return Path(found).absolute()
    problem = "is a folder" if Path(typed).is_dir() else "is neither a file nor a command on PATH"
    raise SuiteError(f"the binary {typed!r} {problem}", "Build it first, and give its path.")


def source_of(binary: Path) -> str:
    """The binary's folder as a `source` for a suite in the current folder."""
    folder = binary.parent
    if folder.is_relative_to(Path.cwd()):
        folder = folder.relative_to(Path.cwd())
    text = folder.as_posix()
    reads_as_remote = not folder.is_absolute() and (text == "npm" or ":" in text)
    return f"./{text}" if reads_as_remote else text


def read_fixture(folder: Path, binary: Path, leave_out: Collection[Path] = ()) -> Tree:
    """The folder without version control, the binary under test and the paths in `leave_out`."""
    root = folder.resolve()
    inside = [path.resolve() for path in leave_out if root in path.resolve().parents]
    prefixes = tuple(f"{path.relative_to(root).as_posix()}/" for path in inside)
    program = binary.read_bytes()
    return {
        name: entry
        for name, entry in read_tree(folder, leave_out=_NO_FIXTURE).items()
        if entry.kind != "special" and entry.data != program and not f"{name}/".startswith(prefixes)
    }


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
