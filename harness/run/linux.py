"""Restrains a process on Linux: Landlock denies, and a mount namespace, where one can be had, absorbs.

The Landlock packages on PyPI lack the rights for UDP and Unix sockets, so its three calls are made here.
"""

# ruff: noqa: E402, PTH102, PTH103, PTH123
import sys

assert sys.platform == "linux"  # first, so that a type checker for another system stops here

import ctypes
import os
import pwd
import struct
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from harness.run.launch import Launch
from harness.suite.case import Confinement

Done = TypeVar("Done")

_libc = ctypes.CDLL(None, use_errno=True)
_syscall, _mount, _prctl, _unshare = _libc.syscall, _libc.mount, _libc.prctl, _libc.unshare

_MOUNT_SETATTR, _CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 442, 444, 445, 446
_NO_NEW_PRIVS = 38
_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_AT_CWD, _AT_RECURSIVE = -100, 0x8000

# Landlock's rights, by the version of its ABI that brought them.
_WRITE_FILE, _TRUNCATE, _RESOLVE_UNIX = 1 << 1, 1 << 14, 1 << 16
_FILE_RIGHTS = {2: _WRITE_FILE | 0x3FF0, 3: _TRUNCATE, 9: _RESOLVE_UNIX}  # 0x3FF0: make, remove and move
_CONNECT_RIGHTS = {4: 1 << 1, 10: 1 << 3}  # TCP, UDP
_ABSTRACT_SOCKETS, _SIGNALS = 1, 2
FULL_ABI = 6  # Linux 6.12, which brought those two
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/ptmx")


def _checked(function: Callable[..., int], *arguments: int | bytes | None) -> int:
    result = function(*(ctypes.c_long(one) if isinstance(one, int) else one for one in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


@cache
def landlock_abi() -> int:
    """0 where there is none."""
    try:
        return _checked(_syscall, _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


@cache
def has_mount_namespaces() -> bool:
    """Containers and Ubuntu 24.04 deny them to most users."""

    def trial() -> None:
        _own_mounts()
        _set_read_only("/", True, _AT_RECURSIVE)

    try:
        subprocess.run(["/bin/sh", "-c", ":"], preexec_fn=trial, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    return True


@cache
def _thread_may_have_mounts() -> bool:
    """As root may. Others need a user namespace, which only a whole process can have."""
    return bool(_in_own_thread(lambda: _unshare(_NEW_MOUNTS) == 0))


def _in_own_thread(work: Callable[[], Done]) -> Done:
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()


def start_restrained(launch: Launch, start: Callable[[Callable[[], None] | None], Done]) -> Done:
    """`start` is given what the child must call just before it becomes the program, if anything.

    That takes a copy of the harness's memory, which costs more than a short run. So where it can, a thread
    restrains itself and then starts the child, which inherits that.
    """
    confinement = launch.asked.confinement
    if not confinement or landlock_abi() < min(_FILE_RIGHTS):
        if not launch.asked.slowdown.other_cores:
            return start(None)
        return start(partial(_change_cores, launch.layout.scratch if has_mount_namespaces() else None))
    shadowed = None
    if has_mount_namespaces():
        shadowed = [] if confinement.java_properties else _shared_folders()
    confine = partial(_confine, launch, confinement, shadowed)
    if shadowed is not None and not _thread_may_have_mounts():
        return start(confine)

    def confine_and_start() -> Done:
        try:
            confine()
        except OSError as error:
            raise subprocess.SubprocessError(error) from error
        return start(None)

    return _in_own_thread(confine_and_start)


@cache
def _shared_folders() -> list[str]:
    """Where programs write whatever HOME and TMPDIR say."""
    folders = ["/tmp", "/var/tmp", "/dev/shm"]
    with suppress(KeyError):
        folders.append(pwd.getpwuid(os.getuid()).pw_dir)
    return sorted({os.path.realpath(folder) for folder in folders} - {"/"})


def _change_cores(scratch: str | None) -> None:
    core, *others = sorted(os.sched_getaffinity(0))
    if not others:
        os.sched_setaffinity(0, range(os.cpu_count() or 1))
        return
    os.sched_setaffinity(0, {core})
    if scratch:  # many programs count the machine's cores, and not their own
        with suppress(OSError):
            _own_mounts()
            Path(scratch, "cores").write_bytes(b"%d\n" % core)
            _bind(f"{scratch}/cores", "/sys/devices/system/cpu/online")


def _confine(launch: Launch, confinement: Confinement, shadowed: list[str] | None) -> None:
    layout = launch.layout
    writable = [layout.scratch, layout.release]
    with ExitStack() as handles:
        if shadowed is not None:
            _own_mounts()
            if shadowed and launch.asked.is_alone:  # no later step needs its layers, and a disk is slow
                with suppress(OSError):
                    os.mkdir(layers := f"{layout.scratch}/layers")
                    _checked(_mount, b"tmpfs", os.fsencode(layers), b"tmpfs", 0, b"size=2g")
            writable += _shadow(shadowed, layout.scratch, [*writable, *confinement.sockets], handles)
            _set_read_only("/", True, _AT_RECURSIVE)  # Landlock does not deny chmod or utime
            for folder in writable:
                _set_read_only(folder, False)
            os.chdir(layout.repo)
        _restrict(writable, confinement, handles)


def _own_mounts() -> None:
    user, group = os.getuid(), os.getgid()
    if _unshare(_NEW_MOUNTS) < 0:
        _checked(_unshare, _NEW_USERS | _NEW_MOUNTS)
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            Path("/proc/self", name).write_bytes(text.encode())
    _checked(_mount, None, b"/", None, _RECURSIVE | _PRIVATE, None)


def _shadow(folders: Sequence[str], scratch: str, kept: Sequence[str], opened: ExitStack) -> list[str]:
    """Lays a layer over each folder, which takes what is written there. Returns those that got one."""
    with open("/proc/self/mountinfo", "rb") as lines:
        mounts = [os.fsdecode(line.split()[4]) for line in lines]
    beneath = tuple(f"{folder}/" for folder in folders)
    handles = {}
    for path in [*(mount for mount in mounts if mount.startswith(beneath)), *kept]:
        with suppress(OSError):
            handles[path] = _handle(path, opened)
    shadowed = []
    for number, folder in enumerate(folders):
        with suppress(OSError):  # it then stays read-only
            upper = f"{handles[scratch]}/layers/{number}"  # which the case's next step gets too
            os.makedirs(upper, exist_ok=True)
            work = tempfile.mkdtemp(dir=f"{handles[scratch]}/layers")
            # Without volatile, the end of each run would flush the whole disk.
            options = f"lowerdir={_handle(folder, opened)},upperdir={upper},workdir={work},volatile,userxattr"
            _checked(_mount, b"overlay", os.fsencode(folder), b"overlay", 0, options.encode())
            shadowed.append(folder)
    for path, handle in handles.items():
        with suppress(OSError):
            _bind(handle, path)
    return shadowed


def _handle(path: str, opened: ExitStack) -> str:
    """A name for what is there now, which holds after something is mounted over it."""
    return f"/proc/self/fd/{_descriptor(path, opened)}"


def _descriptor(path: str, opened: ExitStack) -> int:
    descriptor = os.open(path, os.O_PATH)
    opened.callback(os.close, descriptor)
    return descriptor


def _bind(source: str, target: str) -> None:
    _checked(_mount, os.fsencode(source), os.fsencode(target), None, _BIND | _RECURSIVE, None)


def _set_read_only(path: str, is_on: bool, flags: int = 0) -> None:
    change = struct.pack("4Q", is_on, not is_on, 0, 0)
    _checked(_syscall, _MOUNT_SETATTR, _AT_CWD, os.fsencode(path), flags, change, len(change))


def _restrict(writable: Sequence[str], confinement: Confinement, opened: ExitStack) -> None:
    abi = landlock_abi()
    files = sum(rights for since, rights in _FILE_RIGHTS.items() if abi >= since)
    connect = sum(rights for since, rights in _CONNECT_RIGHTS.items() if abi >= since)
    scopes = _SIGNALS | _ABSTRACT_SOCKETS if abi >= FULL_ABI else 0
    if confinement.network:
        files, connect, scopes = files & ~_RESOLVE_UNIX, 0, scopes & _SIGNALS
    ruleset = _checked(_syscall, _CREATE_RULESET, struct.pack("3Q", files, connect, scopes), 24, 0)
    opened.callback(os.close, ruleset)
    allowed = dict.fromkeys(writable, files) | dict.fromkeys(_DEVICES, _WRITE_FILE | _TRUNCATE)
    allowed |= dict.fromkeys(confinement.sockets, _RESOLVE_UNIX)
    for path, rights in allowed.items():
        with suppress(OSError):  # it is not there, and so nothing is allowed
            rule = struct.pack("=Qi", rights & files, _descriptor(path, opened))
            _checked(_syscall, _ADD_RULE, ruleset, 1, rule, 0)
    for port in confinement.ports if connect else ():
        _checked(_syscall, _ADD_RULE, ruleset, 2, struct.pack("2Q", connect, port), 0)
    _checked(_prctl, _NO_NEW_PRIVS, 1, 0, 0, 0)
    _checked(_syscall, _RESTRICT_SELF, ruleset, 0)
