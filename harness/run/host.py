"""Runs a binary on this machine, in a fresh folder with a clean environment."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from harness.errors import NoVerdict
from harness.judge.observation import Observation
from harness.platforms import Target
from harness.run import scratch
from harness.run.launch import Invocation, Launch, Layout, Program
from harness.run.runner import Runner, Workspace, with_folders
from harness.tree import Tree, write_tree

if sys.platform == "win32":
    from harness.run.windows import HostProcess, silence_crashes, system_variables
else:
    from harness.run.posix import HostProcess, silence_crashes, system_variables

if TYPE_CHECKING:
    from harness.run.emulator import Emulator


class HostRunner(Runner):
    def __init__(
        self, program: Program, target: Target, emulator: "Emulator | None" = None, *, rosetta: bool = False
    ) -> None:
        super().__init__(program, target)
        self.emulated = rosetta or emulator is not None
        self.folders = scratch.Folders(program)
        self._emulator = emulator
        silence_crashes()

    @contextmanager
    def open(self, files: Tree, parent_folder: str = "", keep_temp: bool = False) -> Iterator[Workspace]:
        self.refuse_if_aborted()
        try:
            folder = self.folders.take_scratch()
            try:
                with self.folders.lend_copy() as release:
                    windows = sys.platform == "win32"
                    layout = Layout(self.program, release, folder, parent_folder, windows=windows)
                    workspace = HostWorkspace(self, layout, files)
                    workspace.kept = folder if keep_temp else None
                    yield workspace
            finally:
                if not keep_temp or self.is_aborted:
                    self.folders.give_back(folder)
        except OSError as error:
            raise NoVerdict(
                f"this machine could not carry out the run: {error}",
                f"Check the free space and the permissions in {self.folders.parent}.",
            ) from error

    @property
    def can_confine(self) -> bool:
        if sys.platform == "linux":
            from harness.run import linux

            return linux.landlock_abi() >= linux.FULL_ABI
        return False

    def __exit__(self, *exception: object) -> None:
        self.abort()
        self.folders.close()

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
        scratch.undo_umask(files, layout.repo)
        self._link_targets = scratch.confine_links(files, layout.repo, layout.scratch)
        self.system_variables = system_variables(layout)
        # Other systems fold names or drop the exec bit, so there the copy may differ from what was written.
        self._untouched = files if sys.platform == "linux" else None

    def run(self, invocation: Invocation) -> Observation:
        self._untouched = None
        seen, folder = super().run(invocation), self.runner.folders.parent
        return replace(seen, short_of_space=folder) if scratch.is_short_of_space(folder, seen) else seen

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

    def read_file(self, path: str, most: int) -> bytes | None:
        return scratch.read_plain_file(path, most)

    def snapshot(self) -> Tree | None:
        if self._untouched is not None:
            return with_folders(self._untouched)
        modes: dict[str, int] = {}
        tree = scratch.read_copy(self.layout.repo, self.layout.scratch, modes)
        self.modes = {} if self.layout.windows or not tree else modes
        if tree and self._link_targets:
            for name, entry in tree.items():
                if entry.kind == "link":
                    tree[name] = entry._replace(data=self._link_targets.get(entry.data, entry.data))
        return tree
