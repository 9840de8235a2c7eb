"""A run's folder on this machine: made fresh, read back and removed, whatever the binary did to it."""

# This runs for every case, and a Path costs more than the system call.
# ruff: noqa: PTH101, PTH102, PTH106, PTH116, PTH123, PTH208

import os
import shutil
import stat
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from harness.errors import NoVerdict
from harness.tree import Tree, TreeTooLarge, read_tree

# Windows holds a dead process's files for a moment, and so does a virus scanner.
_REMOVAL_PAUSES = (0, 0.05, 0.2, 0.5, 1)


def scratch_parent() -> str:
    """The real path of a temp folder outside any checkout, where a tool might find files it should not."""
    try:
        preferred = Path(tempfile.gettempdir()).resolve()
    except OSError as error:
        raise NoVerdict("this machine has no writable temp folder", "Set TMPDIR to one.") from error
    for candidate in (preferred, Path("/tmp").resolve(), Path("/var/tmp").resolve()):
        in_checkout = any((folder / ".git").exists() for folder in (candidate, *candidate.parents))
        if not in_checkout and os.access(candidate, os.W_OK):
            return str(candidate)
    raise NoVerdict(f"the temp folder {preferred} is inside a checkout", "Set TMPDIR to one that is not.")


def new_scratch(parent: str) -> str:
    scratch = f"{parent}{os.sep}native-smoke-{os.urandom(6).hex()}"
    os.mkdir(scratch, 0o700)
    return scratch


def read_copy(repo: str, scratch: str) -> Tree | None:
    """Empty if the copy is gone, None if it has outgrown what can be read."""
    try:
        try:
            return _read_folder(repo)
        except PermissionError:
            _take_back(scratch)
            return _read_folder(repo)
    except (TreeTooLarge, OSError):
        return None


def _read_folder(path: str) -> Tree:
    try:
        is_folder = stat.S_ISDIR(os.lstat(path).st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    return read_tree(path) if is_folder else {}


def read_report(path: str, limit: int) -> bytes | None:
    """At most one byte past the limit. None unless it is a readable file: a pipe would block."""
    with suppress(OSError):
        found = os.stat(path)
        if stat.S_ISREG(found.st_mode):
            with open(path, "rb") as file:
                return file.read(min(found.st_size, limit + 1))
    return None


def remove_scratch(scratch: str) -> None:
    for usually_empty in ("home", "tmp"):  # far cheaper than a walk
        with suppress(OSError):
            os.rmdir(f"{scratch}{os.sep}{usually_empty}")
    with suppress(OSError, RecursionError):
        shutil.rmtree(scratch)
        return
    for pause in _REMOVAL_PAUSES:
        time.sleep(pause)
        _take_back(scratch)
        with suppress(RecursionError):
            shutil.rmtree(scratch, ignore_errors=True)
        if not os.path.lexists(scratch):
            return


def _take_back(scratch: str) -> None:
    """Give the owner back the right to read and delete everything. Links are not followed."""
    waiting = [scratch]
    while waiting:
        path = waiting.pop()
        with suppress(OSError):
            found = os.lstat(path)
            if getattr(found, "st_reparse_tag", 0):  # a Windows junction looks like a folder
                continue
            if stat.S_ISDIR(found.st_mode):
                os.chmod(path, found.st_mode | 0o700)
                waiting += (f"{path}{os.sep}{name}" for name in os.listdir(path))
            elif stat.S_ISREG(found.st_mode):
                os.chmod(path, found.st_mode | 0o600)
