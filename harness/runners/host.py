"""Runs a binary on this machine, in a fresh folder with a clean environment."""

import os
import sys

from msgspec.structs import replace

from harness.artifact import Artifact
from harness.errors import NoVerdict
from harness.runners.base import Invocation, Observation, Runner
from harness.runners.launch import EMULATION_STRETCH, Files, Launch, aborted, succeeded, with_files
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

    def run(self, invocation: Invocation) -> Observation:
        if self._launcher.aborted:
            raise aborted()
        try:
            scratch = new_scratch(self._parent)
            try:
                return self._run_in(scratch, invocation)
            finally:
                if not invocation.keep_temp or self._launcher.aborted:
                    remove_scratch(scratch)
        except OSError as error:
            raise NoVerdict(
                f"this machine could not carry out the run: {error}",
                f"Check the free space and the permissions in {self._parent}.",
            ) from error

    def abort(self) -> None:
        self._launcher.abort()

    def _execute(self, launch: Launch) -> Observation:
        return self._launcher.run(launch)

    def _run_in(self, scratch: str, invocation: Invocation) -> Observation:
        windows = sys.platform == "win32"
        layout = Layout.under(scratch, self._binary, invocation.parent_folder, windows=windows)
        for folder in (layout.home, layout.temp):
            os.mkdir(folder)  # noqa: PTH102 - a Path costs more than the system call
        write_tree(invocation.files, layout.repo)
        launch = Launch(
            layout.command(invocation.command),
            layout,
            layout.variables(system_variables(layout), invocation),
            invocation.timeout * (EMULATION_STRETCH if self.emulated else 1),
            invocation.max_output,
        )
        for template in invocation.setup:
            seen = self._execute(launch._replace(command=layout.command(template)))
            if not succeeded(seen):
                return _completed(replace(seen, in_setup=True), layout, invocation, invocation.files)
        # Other systems fold names or drop the exec bit, so there the copy may differ from what was written.
        as_written = sys.platform == "linux" and not invocation.setup
        before = with_folders(invocation.files) if as_written else read_copy(layout.repo, scratch)
        launch = launch._replace(stdin=layout.stdin(invocation), slow_reader=invocation.slow_reader)
        return _completed(self._execute(launch), layout, invocation, before)


def _completed(seen: Observation, layout: Layout, invocation: Invocation, before: Tree | None) -> Observation:
    report = read_report(layout.report, invocation.max_output)
    after = read_copy(layout.repo, layout.scratch)
    kept = layout.scratch if invocation.keep_temp else None
    return with_files(seen, layout, Files(before, after, report, kept), invocation.max_output)
