"""Runs a binary in containers: a fresh volume for each workspace, and a fresh container for each command.

Files go in and out as tar streams, so the engine need not see this machine's.
"""

import io
import os
import posixpath
import re
import tarfile
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO

from harness.errors import NoVerdict, SuiteError
from harness.judge.observation import Observation
from harness.platforms import JVM, Target
from harness.progress import Progress
from harness.run.docker_engine import (
    DOCKER_ARCHITECTURES,
    ContainerProcess,
    Sandbox,
    connect,
    engine_faults,
    ensure_image,
    fetch_file,
    fetch_tree,
    volume_mount,
)
from harness.run.program import (
    NOT_THERE,
    WRONG_FORMAT,
    Program,
    elf_facts,
    interpreter_of,
    missing_interpreter,
    runs_on,
)
from harness.run.runner import (
    Invocation,
    Launch,
    Layout,
    MissingProgram,
    Runner,
    Unsupported,
    Workspace,
    aborted,
    completed,
    with_folders,
)
from harness.run.scratch import new_scratch, scratch_parent
from harness.suite.model import Environment
from harness.text import decoded
from harness.tree import FOLDER, Tree, write_tree

_RELEASE = "/native-smoke/release"
_WORK = "/native-smoke/work"
_SCRATCH = f"{_WORK}/run"  # one level down, because a volume's top folder is root's
_INIT_COULD_NOT_START = re.compile(rb"\[FATAL tini \(\d+\)\] exec .* failed: (.*)\n")
_TRIAL_SECONDS = 5
_SMALL_FILE = 1024**2
_TAR_TYPES = {"file": tarfile.REGTYPE, "folder": tarfile.DIRTYPE, "link": tarfile.SYMTYPE}
# The engine always reads a container's stdout. So a shell opens a named pipe, and closes its reading end.
_PIPE = f"{_WORK}/pipe"
_WITH_CLOSED_STDOUT = ("/bin/sh", "-c", f'exec 3<>{_PIPE} >{_PIPE} 3<&-; exec "$@"', "sh")


class ContainerRunner(Runner):
    def __init__(
        self, program: Program, target: Target, environment: Environment, progress: Progress
    ) -> None:
        assert environment.image
        self.program = program
        self._target = target
        self._environment = environment
        self._aborted = threading.Event()
        self._idle = threading.Condition()
        self._runs = 0
        api = connect()
        self._api_version = api.api_version
        try:
            with engine_faults("describe itself"):
                engine_architecture = api.version()["Arch"]
                _check_abilities(api.info(), environment)
            wanted = None if target == JVM else DOCKER_ARCHITECTURES.get(target.arch, target.arch)
            image = ensure_image(api, environment.image, wanted, progress)
        except BaseException:
            api.close()
            raise
        self.emulated = image.architecture != engine_architecture
        self._image = image
        self._shared = Sandbox(api, self._image, environment)
        user = image.user if environment.user is None else environment.user
        try:
            with engine_faults(f"prepare a container of {environment.image}"):
                self._prepare(str(user or 0))
        except BaseException:
            self._shared.close()
            raise

    @contextmanager
    def open(self, files: Tree, parent_folder: str = "", keep_temp: bool = False) -> Iterator[Workspace]:
        with self._idle:
            if self._aborted.is_set():
                raise aborted()
            self._runs += 1
        try:
            with (
                engine_faults(f"run a container of {self._environment.image}"),
                Sandbox(connect(self._api_version), self._image, self._environment) as sandbox,
            ):
                layout = Layout.under(_SCRATCH, _RELEASE, self.program, parent_folder)
                workspace = ContainerWorkspace(self, sandbox, layout, files)
                yield workspace
                if keep_temp:
                    workspace.keep()
        finally:
            with self._idle:
                self._runs -= 1
                self._idle.notify_all()

    def abort(self) -> None:
        self._aborted.set()

    def close(self) -> None:
        self.abort()
        with self._idle:  # the release's volume cannot go while a container has it
            self._idle.wait_for(lambda: self._runs == 0)
        self._shared.close()

    def _prepare(self, user: str) -> None:
        """Upload the release once, through a container that starts only to try a foreign architecture."""
        api = self._shared.api
        self.release = self._shared.new_volume()
        layout = Layout.under(_SCRATCH, _RELEASE, self.program)
        command = (layout.binary, "--version")
        if self._target == JVM:
            command = ("java", "-version")
        elif self.program.is_installed:
            command = ("/usr/bin/env", "true")
        trial = Launch(command, layout, {}, _TRIAL_SECONDS, _SMALL_FILE)
        # Without init, which would hand a file in a foreign format to the shell.
        container = self._shared.new_container(trial, [volume_mount(self.release, _RELEASE)], init=False)
        with tempfile.TemporaryFile() as packed:
            _pack_release(self.program, packed)
            packed.seek(0)
            api.put_archive(container, _RELEASE, packed)
        self.owner = self._owner_ids(user, container)
        if self.emulated and not self._is_in_wrong_format:
            seen = ContainerProcess(api, container, trial, self._aborted).run()
            if b"exec format error" in seen.stderr:
                raise NoVerdict(
                    f"this Docker engine cannot run {self._environment.image} for {self._target}: "
                    "it is of another architecture and has no emulator",
                    "Register qemu with binfmt_misc on the engine's machine, or use `native-smoke inspect`.",
                )
        self._shared.remove_containers()

    def _owner_ids(self, user: str, container: str) -> tuple[int, int]:
        name, _, group = user.partition(":")
        if name.isdecimal():
            return int(name), int(group) if group.isdecimal() else 0
        records = fetch_file(self._shared.api, container, "/etc/passwd", _SMALL_FILE) or b""
        if found := re.search(rf"^{re.escape(name)}:[^:]*:(\d+):(\d+):", decoded(records), re.MULTILINE):
            return int(found[1]), int(found[2])
        raise SuiteError(
            f"the image {self._environment.image} has no user named {name!r}",
            "Give a number, such as user = 4711: that needs no record in the image.",
        )

    def execute(self, sandbox: Sandbox, container: str, launch: Launch) -> Observation:
        if launch.is_binary and self._is_in_wrong_format:
            return launch.not_started(WRONG_FORMAT)
        if self._aborted.is_set():
            raise aborted()
        seen = ContainerProcess(sandbox.api, container, launch, self._aborted).run()
        if self._aborted.is_set():
            raise aborted()
        if seen.exit_code and (refusal := _INIT_COULD_NOT_START.fullmatch(seen.stderr)):
            return launch.not_started(self._explain(decoded(refusal[1]).lower(), launch))
        return seen

    @cached_property
    def _is_in_wrong_format(self) -> bool:
        program = self.program
        if self._target == JVM or program.is_installed or interpreter_of(program.binary) is not None:
            return False
        facts = elf_facts(program.binary, program.sha256)
        return not (facts and runs_on(facts, self._target))

    def _explain(self, refusal: str, launch: Launch) -> str:
        image = f"the image {self._environment.image}"
        is_missing = refusal.startswith("no such file")
        if launch.closed_stdout:
            raise Unsupported(f"closing stdout in a container takes /bin/sh, which {image} does not have")
        if launch.is_made_by_the_case and is_missing:
            return f"{launch.command[0]}: {NOT_THERE}, or {image} lacks its loader"
        if not launch.is_binary and not launch.is_made_by_the_case:
            raise MissingProgram(
                f"{launch.command[0]} could not be started in {image}: {refusal}",
                'Choose an image that has it, or limit the case with environments = ["host"].',
            )
        if is_missing and (reason := missing_interpreter(self.program.binary, image)):
            return reason
        return f"{image} refused to start it: {refusal}"


class ContainerWorkspace(Workspace):
    def __init__(self, runner: ContainerRunner, sandbox: Sandbox, layout: Layout, files: Tree) -> None:
        self._runner, self._sandbox, self._layout, self._files = runner, sandbox, layout, files
        self._mounts = [
            volume_mount(runner.release, _RELEASE, read_only=True),
            volume_mount(sandbox.new_volume(), _WORK),
        ]
        self._container: str | None = None  # the latest, through which the volume is read
        self._reports: dict[str, bytes] = {}

    def run(self, invocation: Invocation) -> Observation:
        api = self._sandbox.api
        if invocation.page_size:
            raise Unsupported("a container has the page size of its engine's machine", "Use --env host.")
        variables = self._runner.program.variables_at(_RELEASE)
        launch = Launch.of(invocation, self._layout, variables, self._runner.emulated)
        started = launch
        if launch.closed_stdout:
            started = launch._replace(command=(*_WITH_CLOSED_STDOUT, *launch.command))
        unset = tuple(name for name, value in invocation.env.items() if value is None)
        container = self._sandbox.new_container(started, self._mounts, unset=unset)
        if self._container is None:
            packed = _pack_scratch(self._layout, self._files, self._runner.owner)
            api.put_archive(container, _WORK, packed)
        self._container = container
        seen = self._runner.execute(self._sandbox, container, launch)
        report = fetch_file(api, container, launch.layout.report, launch.max_output)
        if report is not None:
            self._reports[invocation.report_name] = report
        return completed(seen, launch, report)

    def snapshot(self) -> Tree | None:
        if self._container is None:
            return with_folders(self._files)
        modes: dict[str, int] = {}
        tree = fetch_tree(self._sandbox.api, self._container, self._layout.repo, modes)
        self.modes = modes if tree else {}
        return tree

    def keep(self) -> None:
        scratch = Path(new_scratch(scratch_parent()))
        write_tree(self.snapshot() or {}, scratch / "repo")
        for name, report in self._reports.items():
            (scratch / name).write_bytes(report)
        self.kept = str(scratch)


def _check_abilities(engine: dict[str, object], environment: Environment) -> None:
    if engine.get("OSType") != "linux":
        raise NoVerdict("this Docker engine does not run Linux containers", "Switch it to Linux containers.")
    if environment.memory and not engine.get("MemoryLimit"):  # it would drop the limit with a warning
        raise NoVerdict(
            f"this Docker engine cannot limit memory, which the environment {environment.name} asks for",
            "Enable the memory controller of cgroups on the engine's machine.",
        )


def _pack_release(program: Program, into: IO[bytes]) -> None:
    """Readable by any user, whatever this machine's umask was."""
    binary = f"./{program.binary.relative_to(program.root).as_posix()}"

    def for_everyone(member: tarfile.TarInfo) -> tarfile.TarInfo:
        runs = member.isdir() or member.mode & 0o100 or (os.name == "nt" and member.name == binary)
        member.mode = 0o755 if runs else 0o644
        member.uid = member.gid = 0
        return member

    with tarfile.open(fileobj=into, mode="w") as archive:
        archive.add(program.root.resolve(), ".", filter=for_everyone)
        for name in program.anchored:  # the later member wins
            content = program.content_at(_RELEASE, name)
            member = for_everyone(archive.gettarinfo(program.root / name, f"./{name}"))
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def _pack_scratch(layout: Layout, files: Tree, owner: tuple[int, int]) -> bytes:
    """To be unpacked in the folder that holds the scratch folder."""
    entries = dict.fromkeys((layout.home, layout.temp, layout.repo), FOLDER)
    entries |= {f"{layout.repo}/{name}": entry for name, entry in files.items()}
    holder = posixpath.dirname(layout.scratch) + "/"
    relative = {path.removeprefix(holder): entry for path, entry in entries.items()}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, entry in with_folders(relative).items():
            member = tarfile.TarInfo(name)
            member.type = _TAR_TYPES[entry.kind]
            member.uid, member.gid = owner
            member.mtime = int(time.time())
            member.mode = 0o755 if entry.executable or entry.kind == "folder" else 0o644
            if holder + name == layout.temp:  # a tmpfs mounted here takes this mode, and is root's
                member.mode = 0o1777
            if entry.kind == "link":
                member.linkname = os.fsdecode(entry.data)
            else:
                member.size = len(entry.data)
            archive.addfile(member, io.BytesIO(entry.data))
        pipe = tarfile.TarInfo(_PIPE.removeprefix(holder))
        pipe.type, pipe.mode = tarfile.FIFOTYPE, 0o666
        archive.addfile(pipe)
    return packed.getvalue()
