"""Runs a binary on this machine, in a fresh folder with a clean environment."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from harness.artifact import Artifact
from harness.errors import NoVerdict
from harness.runners.base import Invocation, Observation, Runner, Workspace
from harness.runners.launch import Launch, aborted, completed
from harness.runners.layout import Layout, with_folders
from harness.runners.scratch import new_scratch, read_copy, read_report, remove_scratch, scratch_parent
from harness.tree import Tree, write_tree

if sys.platform == "win32":
    from harness.runners.windows import Launcher, system_variables
else:
    from harness.runners.posix import Launcher, system_variables


class HostRunner(Runner):
    def __init__(self, artifact: Artifact, *, emulated: bool = False) -> None:
        self.emulated = emulated
        self._binary = str(artifact.binary.absolute())
        self._parent = scratch_parent()
        self._launcher = Launcher()

    @contextmanager
    def open(self, files: Tree, parent_folder: str = "", keep_temp: bool = False) -> Iterator[Workspace]:
        if self._launcher.aborted:
            raise aborted()
        try:
            scratch = new_scratch(self._parent)
            try:
                layout = Layout.under(scratch, self._binary, parent_folder, windows=sys.platform == "win32")
                workspace = HostWorkspace(self, layout, files)
                workspace.kept = scratch if keep_temp else None
                yield workspace
            finally:
                if not keep_temp or self._launcher.aborted:
                    remove_scratch(scratch)
        except OSError as error:
            raise NoVerdict(
                f"this machine could not carry out the run: {error}",
                f"Check the free space and the permissions in {self._parent}.",
            ) from error

    def abort(self) -> None:
        self._launcher.abort()

    def execute(self, launch: Launch) -> Observation:
        return self._launcher.run(launch)


class HostWorkspace(Workspace):
    def __init__(self, runner: HostRunner, layout: Layout, files: Tree) -> None:
        self._runner, self._layout = runner, layout
        for folder in (layout.home, layout.temp):
            os.mkdir(folder)  # noqa: PTH102 - a Path costs more than the system call
        write_tree(files, layout.repo)
        # Other systems fold names or drop the exec bit, so there the copy may differ from what was written.
        self._untouched = files if sys.platform == "linux" else None

    def run(self, invocation: Invocation) -> Observation:
        self._untouched = None
        launch = Launch.of(invocation, self._layout, system_variables(self._layout), self._runner.emulated)
        seen = self._runner.execute(launch)
        return completed(seen, launch, read_report(launch.layout.report, launch.max_output))

    def snapshot(self) -> Tree | None:
        if self._untouched is not None:
            return with_folders(self._untouched)
        return read_copy(self._layout.repo, self._layout.scratch)
