"""Runs a binary on this machine, in a fresh folder with a clean environment."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from harness.errors import NoVerdict
from harness.judge.observation import Observation
from harness.platforms import Target
from harness.run.program import Program
from harness.run.runner import Invocation, Launch, Layout, Runner, Workspace, aborted, completed, with_folders
from harness.run.scratch import (
    Copies,
    Scratches,
    confine_links,
    is_short_of_space,
    read_copy,
    read_report,
    undo_umask,
)
from harness.tree import Tree, write_tree

if sys.platform == "win32":
    from harness.run.windows import Launcher, system_variables
else:
    from harness.run.posix import Launcher, system_variables

if TYPE_CHECKING:
    from harness.run.emulator import Emulator


class HostRunner(Runner):
    def __init__(
        self, program: Program, target: Target, emulator: "Emulator | None" = None, *, rosetta: bool = False
    ) -> None:
        self.program = program
        self.emulated = rosetta or emulator is not None
        self._target = target
        self._emulator = emulator
        self._scratches = Scratches()
        self.temp_folder = self._scratches.parent
        self._copies = Copies(program)
        self._launcher = Launcher()

    @contextmanager
    def open(self, files: Tree, parent_folder: str = "", keep_temp: bool = False) -> Iterator[Workspace]:
        if self._launcher.aborted:
            raise aborted()
        try:
            scratch = self._scratches.take()
            try:
                with self._copies.lend() as release:
                    windows = sys.platform == "win32"
                    layout = Layout.under(scratch, release, self.program, parent_folder, windows=windows)
                    workspace = HostWorkspace(self, layout, files)
                    workspace.kept = scratch if keep_temp else None
                    yield workspace
            finally:
                if not keep_temp or self._launcher.aborted:
                    self._scratches.give_back(scratch)
        except OSError as error:
            raise NoVerdict(
                f"this machine could not carry out the run: {error}",
                f"Check the free space and the permissions in {self._scratches.parent}.",
            ) from error

    @property
    def can_confine(self) -> bool:
        if sys.platform == "linux":
            from harness.run import linux

            return linux.landlock_abi() >= linux.FULL_ABI
        return False

    def abort(self) -> None:
        self._launcher.abort()

    def close(self) -> None:
        self.abort()
        self._copies.close()
        self._scratches.close()

    def execute(self, launch: Launch) -> Observation:
        if self._emulator:
            return self._emulator.run(launch, self._launcher.run)
        if launch.page_size:
            return self._emulator_for_pages.run(launch, self._launcher.run)
        return self._launcher.run(launch)

    @cached_property
    def _emulator_for_pages(self) -> "Emulator":
        from harness.run.emulator import emulator_for_pages

        return emulator_for_pages(self.program, self._target)


class HostWorkspace(Workspace):
    def __init__(self, runner: HostRunner, layout: Layout, files: Tree) -> None:
        self._runner, self._layout = runner, layout
        write_tree(files, layout.repo)
        undo_umask(files, layout.repo)
        self._link_targets = confine_links(files, layout.repo, layout.scratch)
        self._variables = system_variables(layout) | runner.program.variables_at(layout.release)
        # Other systems fold names or drop the exec bit, so there the copy may differ from what was written.
        self._untouched = files if sys.platform == "linux" else None

    def run(self, invocation: Invocation) -> Observation:
        self._untouched = None
        launch = Launch.of(invocation, self._layout, self._variables, self._runner.emulated)
        if launch.confinement and launch.confinement.java_properties:
            seen = self._run_with_java_properties(launch)
        else:
            seen = self._runner.execute(launch)
        if is_short_of_space(self._runner.temp_folder, seen):
            seen = replace(seen, short_of_space=self._runner.temp_folder)
        return completed(seen, launch, read_report(launch.layout.report, launch.max_output))

    def _run_with_java_properties(self, launch: Launch) -> Observation:
        """A GraalVM image takes them as arguments. A JVM takes them from a variable, and says so."""
        properties = (f"-Duser.home={launch.layout.home}", f"-Djava.io.tmpdir={launch.layout.temp}")
        program, *args = launch.command
        if launch.is_binary and self._runner.program.is_graalvm:
            seen = self._runner.execute(launch._replace(command=(program, *properties, *args)))
            return replace(seen, command=launch.command)
        own = launch.env.get("JAVA_TOOL_OPTIONS", "")
        options = " ".join([*(f'"{one}"' for one in properties), own]).rstrip()
        seen = self._runner.execute(launch._replace(env=launch.env | {"JAVA_TOOL_OPTIONS": options}))
        notice = "Picked up JAVA_TOOL_OPTIONS: {}\n"
        usual = notice.format(own).encode() if own else b""
        return replace(seen, stderr=seen.stderr.replace(notice.format(options).encode(), usual))

    def snapshot(self) -> Tree | None:
        if self._untouched is not None:
            return with_folders(self._untouched)
        modes: dict[str, int] = {}
        tree = read_copy(self._layout.repo, self._layout.scratch, modes)
        self.modes = {} if self._layout.windows or not tree else modes
        if tree is None or not self._link_targets:
            return tree
        as_given = dict(tree)
        for name, entry in tree.items():
            if entry.kind == "link":
                as_given[name] = entry._replace(data=self._link_targets.get(entry.data, entry.data))
        return as_given
