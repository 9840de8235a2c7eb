"""Kills a process and all that it started. On Linux that includes those that left its group."""

import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress

from harness.runners.layout import Layout

assert sys.platform != "win32"

_FEW_PIDS = 64  # up to here, trying each number is quicker than listing /proc
_MOST_SWEEPS = 20
_LONGEST_PROC_FILE = 64 * 1024


def kill_tree(leader: int, layout: Layout, pipes: Iterable[int]) -> None:
    """`leader` began a session. `pipes` are the harness's ends of its streams that are still open."""
    killed: set[int] = set()
    for _ in range(_MOST_SWEEPS):  # a process may fork between being found and being killed
        # Look first: a dead parent no longer links its children to the run.
        found = _members(leader, layout, pipes) - killed if sys.platform == "linux" else set()
        for pid in (-leader, *found):
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        if not found:
            return
        killed |= found


def read_proc(name: str) -> bytes:
    """Empty if the process is gone, or is somebody else's."""
    with suppress(OSError):
        descriptor = os.open(f"/proc/{name}", os.O_RDONLY)
        try:
            return os.read(descriptor, _LONGEST_PROC_FILE)
        finally:
            os.close(descriptor)
    return b""


def _members(leader: int, layout: Layout, pipes: Iterable[int]) -> set[int]:
    members: set[int] = set()
    children: dict[int, list[int]] = {}
    for pid in _started_since(leader):
        fields = read_proc(f"{pid}/stat").rpartition(b")")[2].split(None, 4)
        if not fields or (parent := int(fields[1])) == os.getpid() or pid == os.getpid():
            continue
        children.setdefault(parent, []).append(pid)
        if int(fields[3]) == leader or _has_variables_of(pid, layout) or _writes_to(pid, pipes):
            members.add(pid)
    waiting = [leader, *members]
    while waiting:
        descendants = children.pop(waiting.pop(), [])
        members.update(descendants)
        waiting += descendants
    return members


def _started_since(leader: int) -> Iterable[int]:
    """Linux hands out process ids in order, and /proc/loadavg ends with the newest."""
    newest = int(read_proc("loadavg").rpartition(b" ")[2] or 0)
    if 0 <= newest - leader <= _FEW_PIDS:
        return range(leader + 1, newest + 1)
    with suppress(OSError):
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]  # noqa: PTH208
    return ()


def _has_variables_of(pid: int, layout: Layout) -> bool:
    variables = read_proc(f"{pid}/environ").split(b"\0")
    return os.fsencode(f"HOME={layout.home}") in variables or (
        os.fsencode(f"TMPDIR={layout.temp}") in variables
    )


def _writes_to(pid: int, pipes: Iterable[int]) -> bool:
    for pipe in pipes:
        for stream in (1, 2):
            with suppress(OSError):
                if os.readlink(f"/proc/{pid}/fd/{stream}") == f"pipe:[{os.fstat(pipe).st_ino}]":  # noqa: PTH115
                    return True
    return False
