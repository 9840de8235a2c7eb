"""Runs a binary on this machine, in folders that are made fresh and removed whatever it did to them."""

# This runs for every case, and a Path costs more than the system call.
# ruff: noqa: PTH101, PTH102, PTH104, PTH116, PTH123, PTH208

import os
import re
import shutil
import socket
import stat
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from harness.errors import NoVerdict, SuiteError
from harness.files import cache_folder
from harness.judge.outcome import Observation
from harness.paths import DEVICE
from harness.platforms import Target
from harness.run.launch import Invocation, Launch, Layout, Program, is_on_noexec_mount
from harness.run.runner import Runner, Workspace, with_folders
from harness.tree import FOLDER, MAX_TREE_BYTES, Entry, Tree, TreeTooLarge, read_tree, write_tree

if sys.platform == "win32":
    from harness.run.windows import HostProcess, silence_crashes, system_variables
else:
    from harness.run.posix import HostProcess, silence_crashes, system_variables

if TYPE_CHECKING:
    from harness.run.emulator import Emulator

# Windows holds a dead process's files for a moment, and so does a virus scanner.
_REMOVAL_PAUSES = (0, 0.05, 0.2, 0.5, 1, 0)  # after each try
_EMPTY_FOLDERS = ("home", "tmp")
_CONNECT_SECONDS = 0.25  # Windows takes two seconds to refuse
_LITTLE_SPACE, _FEW_INODES = 32 * 1024**2, 100


class HostRunner(Runner):
    def __init__(
        self, program: Program, target: Target, emulator: "Emulator | None" = None, *, rosetta: bool = False
    ) -> None:
        super().__init__(program, target)
        self.emulated = rosetta or emulator is not None
        self.parent = scratch_parent()
        # Making and removing folders can cost more than a short run, so unchanged ones are lent again.
        self._scratches: list[str] = []
        self._copies: list[tuple[str, dict[str, object]]] = []
        self._emulator = emulator
        silence_crashes()

    @contextmanager
    def open(self, files: Tree, parent_folder: str = "", keep_temp: bool = False) -> Iterator[Workspace]:
        self.refuse_if_aborted()
        try:
            folder = self._take_scratch()
            try:
                with self._lend_copy() as release:
                    windows = sys.platform == "win32"
                    layout = Layout(self.program, release, folder, parent_folder, windows=windows)
                    workspace = HostWorkspace(self, layout, files)
                    workspace.kept = folder if keep_temp else None
                    yield workspace
            finally:
                if not keep_temp or self.is_aborted:
                    self._give_back(folder)
        except OSError as error:
            raise NoVerdict(
                f"this machine could not carry out the run: {error}",
                f"Check the free space and the permissions in {self.parent}.",
            ) from error

    @property
    def can_confine(self) -> bool:
        if sys.platform == "linux":
            from harness.run import linux

            return linux.landlock_abi() >= linux.FULL_ABI
        return False

    def __exit__(self, *exception: object) -> None:
        self.abort()
        while self._copies:
            remove_scratch(self._copies.pop()[0])
        while self._scratches:
            remove_scratch(self._scratches.pop())

    def forget_spares(self) -> None:
        self._copies, self._scratches = [], []

    def _take_scratch(self) -> str:
        """It holds only an empty `home` and `tmp`, at a path that no earlier run had."""
        with suppress(IndexError):
            used, scratch = self._scratches.pop(), _new_name(self.parent)
            try:
                os.rename(used, scratch)
                return scratch
            except OSError:
                remove_scratch(used)
        scratch = new_scratch(self.parent)
        for name in _EMPTY_FOLDERS:
            os.mkdir(f"{scratch}{os.sep}{name}", 0o700)
        return scratch

    def _give_back(self, scratch: str) -> None:
        with suppress(OSError, RecursionError):
            if not self.is_aborted and _is_as_new(scratch):
                shutil.rmtree(f"{scratch}{os.sep}repo")
                self._scratches.append(scratch)
                return
        remove_scratch(scratch)

    @contextmanager
    def _lend_copy(self) -> Iterator[str]:
        """Of the program's folder. So a binary that updates itself changes nothing for another case."""
        try:
            folder, fingerprints = self._copies.pop()
        except IndexError:
            folder, fingerprints = new_scratch(programs_parent()), {}
        try:
            fingerprints = fingerprints or copy_program(self.program, folder)
            yield folder
        finally:
            is_unchanged = all(_fingerprint(path) == old for path, old in fingerprints.items())
            if fingerprints and is_unchanged and not self.is_aborted:
                self._copies.append((folder, fingerprints))
            else:
                remove_scratch(folder)

    def execute(self, launch: Launch) -> Observation:
        emulator = self._emulator
        if size := launch.asked.page_size:
            from harness.run.emulator import emulator_for_pages

            emulator = emulator_for_pages(self.program, self.target, size, emulator)
        if emulator:
            return emulator.run(launch, lambda emulated: self.supervise(HostProcess(emulated)))
        return self.supervise(HostProcess(launch))


class HostWorkspace(Workspace):
    runner: HostRunner

    def __init__(self, runner: HostRunner, layout: Layout, files: Tree) -> None:
        self.runner, self.layout = runner, layout
        write_tree(files, layout.repo)
        _undo_umask(files, layout.repo)
        self._link_targets = _confine_links(files, layout.repo, layout.scratch)
        self.system_variables = system_variables(layout)
        # Other systems fold names or drop the exec bit, so there the copy may differ from what was written.
        self._untouched = files if sys.platform == "linux" else None

    def run(self, invocation: Invocation) -> Observation:
        self._untouched = None
        seen, folder = super().run(invocation), self.runner.parent
        return replace(seen, short_of_space=folder) if _is_short_of_space(folder, seen) else seen

    def execute(self, launch: Launch) -> Observation:
        confinement = launch.asked.confinement
        if not (confinement and confinement.java_properties):
            return self.runner.execute(launch)
        # A GraalVM image takes them as arguments. A JVM takes them from a variable, and says so.
        properties = (f"-Duser.home={self.layout.home}", f"-Djava.io.tmpdir={self.layout.temp}")
        program, *args = launch.command
        if launch.is_binary and self.runner.program.is_graalvm:
            return self.runner.execute(launch._replace(command=(program, *properties, *args)))
        own = launch.env.get("JAVA_TOOL_OPTIONS", "")
        options = " ".join([*(f'"{one}"' for one in properties), own]).rstrip()
        seen = self.runner.execute(launch._replace(env=launch.env | {"JAVA_TOOL_OPTIONS": options}))
        notice = "Picked up JAVA_TOOL_OPTIONS: {}\n"
        usual = notice.format(own).encode() if own else b""
        return replace(seen, stderr=seen.stderr.replace(notice.format(options).encode(), usual))

    def connect(self) -> socket.socket | None:
        for address in ("127.0.0.1", "::1"):  # a server may take "localhost" for either
            with suppress(OSError):
                return socket.create_connection((address, self.layout.port), _CONNECT_SECONDS)
        return None

    def read_file(self, path: str, most: int) -> bytes | None:
        with suppress(OSError):
            found = os.stat(path)
            if stat.S_ISREG(found.st_mode):
                with open(path, "rb") as file:
                    return file.read(min(found.st_size, most))
        return None

    def snapshot(self) -> Tree | None:
        if self._untouched is not None:
            return with_folders(self._untouched)
        modes: dict[str, int] = {}
        tree = _read_copy(self.layout.repo, self.layout.scratch, modes)
        self.modes = {} if self.layout.windows or not tree else modes
        if tree and self._link_targets:
            for name, entry in tree.items():
                if entry.kind == "link":
                    tree[name] = entry._replace(data=self._link_targets.get(entry.data, entry.data))
        return tree


def _read_copy(repo: str, scratch: str, modes: dict[str, int]) -> dict[str, Entry] | None:
    def read() -> dict[str, Entry]:
        try:
            is_folder = stat.S_ISDIR(os.lstat(repo).st_mode)
        except (FileNotFoundError, NotADirectoryError):
            return {}
        return read_tree(repo, modes=modes) if is_folder else {}

    with suppress(TreeTooLarge, OSError):
        try:
            return read()
        except PermissionError:
            left = _restore_permissions(scratch)
            tree = read()
            modes.update({name: left.get(f"{repo}/{name}", mode) for name, mode in modes.items()})
            return tree
    return None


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


def programs_parent() -> str:
    """A folder for copies of programs, from which they may be started."""
    parent = scratch_parent()
    if is_on_noexec_mount(parent):
        copies = cache_folder().resolve() / "copies"
        copies.mkdir(parents=True, exist_ok=True)
        return str(copies)
    return parent


def new_scratch(parent: str) -> str:
    scratch = _new_name(parent)
    os.mkdir(scratch, 0o700)
    return scratch


def _new_name(parent: str) -> str:
    return f"{parent}{os.sep}native-smoke-{os.urandom(6).hex()}"


def _is_as_new(scratch: str) -> bool:
    """Apart from the copy in it. On Windows it never is, as modes say too little there."""
    folders = [f"{scratch}{os.sep}{name}" for name in _EMPTY_FOLDERS]
    if any(os.lstat(path).st_mode != stat.S_IFDIR | 0o700 for path in (scratch, *folders)):
        return False
    return set(os.listdir(scratch)) == {"repo", *_EMPTY_FOLDERS} and not any(map(os.listdir, folders))


def copy_program(program: Program, folder: str, seen_as: str = "") -> dict[str, object]:
    """Returns the fingerprint of each path in the copy. `seen_as` is where it will be moved to."""
    shutil.copytree(program.root, folder, symlinks=True, dirs_exist_ok=True)
    for name in program.anchored:
        Path(folder, name).write_bytes(program.content_at(seen_as or folder, name))
        shutil.copystat(program.root / name, Path(folder, name))
    paths = [folder]
    for parent, folders, files in os.walk(folder):
        paths += [f"{parent}{os.sep}{name}" for name in folders + files]
    return {path: _fingerprint(path) for path in paths}


def _fingerprint(path: str) -> object:
    """Differs once a file is written to or replaced, and once a folder gains or loses one."""
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mode, found.st_mtime_ns, found.st_ctime_ns


def _confine_links(files: Tree, repo: str, scratch: str) -> dict[bytes, bytes]:
    """Point each link that leads out of the scratch folder at a copy of what it leads to.

    A binary that writes through it then leaves the user's file alone. Returns the old targets by the new.
    """
    links = [Path(repo, name) for name, entry in files.items() if entry.kind == "link"]
    copies: dict[Path, Path] = {}
    old_targets = {}
    while links:
        link = links.pop()
        target, end = link.readlink(), Path(os.path.realpath(link))
        if end.is_relative_to(scratch) or re.match(DEVICE, target.as_posix()):
            continue
        if end not in copies:
            copies[end] = Path(scratch, "linked", str(len(copies)), end.name)
            try:
                links += _copy_linked(end, copies[end])
            except (TreeTooLarge, PermissionError, ValueError) as error:
                raise SuiteError(
                    f"the link {os.path.relpath(link, repo)} leads out of the case's files, to {end}, "
                    f"which cannot be copied for the run: {error}",
                    "Put the files that the case needs in the place of the link.",
                ) from error
        link.unlink()
        link.symlink_to(copies[end])
        old_targets[os.fsencode(link.readlink())] = os.fsencode(target)
    return old_targets


def _copy_linked(source: Path, copy: Path) -> list[Path]:
    """Returns the links in the copy. Where there is nothing to copy, the link goes on dangling."""
    if copy.is_relative_to(source):
        raise ValueError("it holds the run's own folder")
    copy.parent.mkdir(parents=True)
    if source.is_file():
        shutil.copy(source, copy)
    if not source.is_dir():
        return []
    tree = read_tree(source)
    links = [name for name, entry in tree.items() if entry.kind == "link"]
    for name in links:
        end = Path(os.path.realpath(source / name))
        if not end.is_relative_to(source):
            tree[name] = Entry(os.fsencode(end), "link")
    write_tree(tree, copy)
    return [copy / name for name in links]


def _undo_umask(files: Tree, repo: str) -> None:
    """Gives the copy the usual modes, whatever the caller's umask was."""
    if os.name != "nt" and os.stat(repo).st_mode & 0o777 != 0o755:
        for name, entry in with_folders({".": FOLDER, **files}).items():
            if entry.kind != "link":
                os.chmod(f"{repo}/{name}", 0o755 if entry.executable or entry == FOLDER else 0o644)


def _is_short_of_space(folder: str, seen: Observation) -> bool:
    """A tool may remove what it could not finish, so a disk that has some room left may have been full."""
    total, _, free = shutil.disk_usage(folder)
    complaint = re.search(rb"(?i)no space left|ENOSPC|not enough space|quota exceeded", seen.stderr[-20_000:])
    if complaint and "/dev/full" not in " ".join(seen.command):
        return free < MAX_TREE_BYTES or b"quota" in complaint[0].lower() or _lacks_inodes(folder)
    return bool(total) and (free < _LITTLE_SPACE or _lacks_inodes(folder))


def _lacks_inodes(folder: str) -> bool:
    found = getattr(os, "statvfs", lambda folder: None)(folder)
    return bool(found and found.f_files and found.f_favail < _FEW_INODES)


def remove_scratch(scratch: str) -> None:
    for pause in _REMOVAL_PAUSES:
        with suppress(RecursionError):
            shutil.rmtree(scratch, ignore_errors=True)
        if not os.path.lexists(scratch):
            return
        time.sleep(pause)
        _restore_permissions(scratch)


def _restore_permissions(scratch: str) -> dict[str, int]:
    """Lets the owner read and delete everything, and returns the modes that were. Links are not followed."""
    modes, waiting = {}, [scratch]
    while waiting:
        path = waiting.pop()
        with suppress(OSError):
            found = os.lstat(path)
            if getattr(found, "st_reparse_tag", 0):  # a Windows junction looks like a folder
                continue
            modes[path] = found.st_mode & 0o777
            if stat.S_ISDIR(found.st_mode):
                os.chmod(path, found.st_mode | 0o700)
                waiting += (f"{path}{os.sep}{name}" for name in os.listdir(path))
            elif stat.S_ISREG(found.st_mode):
                os.chmod(path, found.st_mode | 0o600)
    return modes
