"""What every runner does alike: it lends workspaces, supervises their processes, and can be aborted."""

import posixpath
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack
from typing import Self

from msgspec.structs import replace

from harness.errors import NoVerdict
from harness.judge.observation import Observation
from harness.platforms import Target
from harness.run.launch import Invocation, Launch, Layout
from harness.run.process import Process
from harness.run.program import Program, StartError
from harness.tree import FOLDER, Tree


class Unsupported(NoVerdict):
    """This runner cannot give a run the surroundings that it asks for."""


class Workspace(ABC):
    """A fresh copy of some files, with a home of its own, in which commands run one after another."""

    kept: str | None = None  # once closed, and with keep_temp: the folder on this machine
    modes: Mapping[str, int] = {}  # of the latest snapshot
    layout: Layout
    runner: "Runner"
    system_variables: Mapping[str, str] = {}

    def run(self, invocation: Invocation) -> Observation:
        layout, limit = self.layout, invocation.max_output
        launch = layout.launch(invocation, self.system_variables, emulated=self.runner.emulated)
        try:
            seen = self.execute(launch)
        except StartError as error:
            seen = Observation(command=launch.command, exit_code=None, start_error=str(error))
        report = self.read_report(launch)
        return replace(
            seen,
            command=launch.command,  # without what a runner added to it
            flooded=seen.flooded or ("the report file" if report and len(report) > limit else None),
            report_file=report and report[:limit],
            binary=layout.binary,
            release=layout.release,
            scratch=layout.scratch,
            repo=layout.repo,
            windows=layout.windows,
        )

    @abstractmethod
    def execute(self, launch: Launch) -> Observation: ...

    @abstractmethod
    def read_report(self, launch: Launch) -> bytes | None:
        """At most one byte past the limit. None unless it is a plain file: a pipe would block."""

    @abstractmethod
    def snapshot(self) -> Tree | None:
        """The copy as it is now. Empty if it is gone, None if it has outgrown what can be read."""


class Runner(ABC):
    """Runs one program in one environment. A context manager; `open` is called from several threads.

    A fault of the binary is an Observation. A fault of the machine (no engine, no emulator, no `java`)
    raises NoVerdict.
    """

    emulated = False

    def __init__(self, program: Program, target: Target) -> None:
        self.program, self.target = program, target
        self.is_aborted = False
        self._running: set[Process] = set()
        self._lock = threading.Lock()

    @property
    def can_confine(self) -> bool:
        """Whether a confined run is kept from other files, processes and the network alike."""
        return True

    @abstractmethod
    def open(
        self, files: Tree, parent_folder: str = "", keep_temp: bool = False
    ) -> AbstractContextManager[Workspace]:
        """`parent_folder` is an extra folder between the scratch folder and the copy."""

    def supervise(self, process: Process) -> Observation:
        self.refuse_if_aborted()
        with ExitStack() as cleanup:
            process.start(cleanup)
            try:
                with self._lock:
                    self._running.add(process)
                self.refuse_if_aborted()
                process.watch()
            finally:
                with self._lock:
                    self._running.discard(process)
        self.refuse_if_aborted()
        return process.observation()

    def abort(self) -> None:
        """Kill all that is running, and start nothing more. For Ctrl-C."""
        with self._lock:
            self.is_aborted = True
            for process in self._running:
                process.kill()

    def refuse_if_aborted(self) -> None:
        if self.is_aborted:
            raise NoVerdict("the run was interrupted")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.abort()


def with_folders(files: Tree) -> Tree:
    """The tree as it is once written: with the folders that it implies, and nothing special."""
    whole = {name: entry for name, entry in files.items() if entry.kind != "special"}
    for name in list(whole):
        while (name := posixpath.dirname(name)) and name not in whole:
            whole[name] = FOLDER
    return dict(sorted(whole.items()))
