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
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO

from harness.errors import NoVerdict, SuiteError
from harness.file_format import interpreter_of
from harness.judge.observation import Observation
from harness.platforms import JVM, Target
from harness.progress import Progress
from harness.run import docker_engine
from harness.run.docker_engine import ContainerProcess, Sandbox, engine_faults, fetch_file, volume_mount
from harness.run.launch import Invocation, Launch, Layout
from harness.run.program import (
    NOT_THERE,
    WRONG_FORMAT,
    MissingProgram,
    Program,
    StartError,
    facts_if_runs_on,
    missing_interpreter,
)
from harness.run.runner import Runner, Unsupported, Workspace, with_folders
from harness.run.scratch import new_scratch, scratch_parent
from harness.suite.model import Environment
from harness.text import decoded
from harness.tree import FOLDER, Tree, write_tree

_ARCHITECTURES = {"x64": "amd64", "armv7": "arm", "armv6": "arm", "x86": "386"}  # the rest are alike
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
        super().__init__(program, target)
        self._idle = threading.Condition()
        self._workspaces = 0
        with engine_faults(f"prepare a container of {environment.image}"), ExitStack() as cleanup:
            api = cleanup.enter_context(docker_engine.connect())
            _check_abilities(api.info(), environment)
            wanted = None if target == JVM else _ARCHITECTURES.get(target.arch, target.arch)
            image = docker_engine.ensure_image(api, environment.image, wanted, progress)
            self.emulated = image.architecture != api.version()["Arch"]
            shared = Sandbox(api, image, environment, cleanup)
            self.release = shared.new_volume()
            with ExitStack() as trial:
                self._prepare(shared._replace(cleanup=trial))
            self._shared = shared._replace(cleanup=cleanup.pop_all())

    @contextmanager
    def open(self, files: Tree, parent_folder: str = "", keep_temp: bool = False) -> Iterator[Workspace]:
        shared = self._shared
        with self._idle:
            self.refuse_if_aborted()
            self._workspaces += 1
        try:
            with engine_faults(f"run a container of {shared.environment.image}"), ExitStack() as cleanup:
                api = cleanup.enter_context(docker_engine.connect(shared.api.api_version))
                layout = Layout(self.program, _RELEASE, _SCRATCH, parent_folder)
                workspace = ContainerWorkspace(self, shared._replace(api=api, cleanup=cleanup), layout, files)
                yield workspace
                if keep_temp:
                    workspace.keep()
        finally:
            with self._idle:
                self._workspaces -= 1
                self._idle.notify_all()

    def __exit__(self, *exception: object) -> None:
        self.abort()
        with self._idle:  # the release's volume cannot go while a container has it
            self._idle.wait_for(lambda: self._workspaces == 0)
        self._shared.cleanup.close()

    def _prepare(self, sandbox: Sandbox) -> None:
        """Upload the release once, through a container that starts only to try a foreign architecture."""
        command = ("{binary}", "--version")
        if self.target == JVM:
            command = ("java", "-version")
        elif self.program.is_installed:
            command = ("/usr/bin/env", "true")
        asked = Invocation(command=command, timeout=_TRIAL_SECONDS, max_output=_SMALL_FILE)
        trial = Layout(self.program, _RELEASE, _SCRATCH).launch(asked, {}, emulated=False)
        # Without init, which would hand a file in a foreign format to the shell.
        container = sandbox.new_container(trial, [volume_mount(self.release, _RELEASE)], init=False)
        with tempfile.TemporaryFile() as packed:
            _pack_release(self.program, packed)
            packed.seek(0)
            sandbox.api.put_archive(container, _RELEASE, packed)
        self.owner = _owner_ids(sandbox, container)
        if self.emulated and not self.is_in_wrong_format:
            seen = self.supervise(ContainerProcess(trial, sandbox.api, container))
            if b"exec format error" in seen.stderr:
                raise NoVerdict(
                    f"this Docker engine cannot run {sandbox.environment.image} for {self.target}: "
                    "it is of another architecture and has no emulator",
                    "Register qemu with binfmt_misc on the engine's machine, or use `native-smoke inspect`.",
                )

    @cached_property
    def is_in_wrong_format(self) -> bool:
        program = self.program
        if self.target == JVM or program.is_installed or interpreter_of(program.binary) is not None:
            return False
        return not facts_if_runs_on(self.target, program.binary, program.sha256)


class ContainerWorkspace(Workspace):
    runner: ContainerRunner

    def __init__(self, runner: ContainerRunner, sandbox: Sandbox, layout: Layout, files: Tree) -> None:
        self.runner, self.layout, self._sandbox, self._files = runner, layout, sandbox, files
        release = volume_mount(runner.release, _RELEASE, read_only=True)
        self._mounts = [release, volume_mount(sandbox.new_volume(), _WORK)]
        self._container = ""  # the latest, through which the volume is read
        self._reports: dict[str, bytes] = {}

    def execute(self, launch: Launch) -> Observation:
        if launch.asked.page_size:
            raise Unsupported("a container has the page size of its engine's machine", "Use --env host.")
        api, command = self._sandbox.api, launch.command
        if launch.asked.closed_stdout:
            command = (*_WITH_CLOSED_STDOUT, *command)
        container = self._sandbox.new_container(launch._replace(command=command), self._mounts)
        if not self._container:
            api.put_archive(container, _WORK, _pack_scratch(self.layout, self._files, self.runner.owner))
        self._container = container
        if launch.is_binary and self.runner.is_in_wrong_format:
            raise StartError(WRONG_FORMAT)
        seen = self.runner.supervise(ContainerProcess(launch, api, container))
        if seen.exit_code and (refusal := _INIT_COULD_NOT_START.fullmatch(seen.stderr)):
            raise StartError(self._why_not_started(decoded(refusal[1]).lower(), launch))
        return seen

    def _why_not_started(self, refusal: str, launch: Launch) -> str:
        """The binary's fault in words. Raises NoVerdict where the image is at fault."""
        image = f"the image {self._sandbox.environment.image}"
        is_missing = refusal.startswith("no such file")
        if launch.asked.closed_stdout:
            raise Unsupported(f"closing stdout in a container takes /bin/sh, which {image} does not have")
        if launch.is_made_by_the_case and is_missing:
            return f"{launch.command[0]}: {NOT_THERE}, or {image} lacks its loader"
        if not launch.is_binary and not launch.is_made_by_the_case:
            raise MissingProgram(
                f"{launch.command[0]} could not be started in {image}: {refusal}",
                'Choose an image that has it, or limit the case with environments = ["host"].',
            )
        if is_missing and (reason := missing_interpreter(self.runner.program.binary, image)):
            return reason
        return f"{image} refused to start it: {refusal}"

    def read_report(self, launch: Launch) -> bytes | None:
        report = fetch_file(self._sandbox.api, self._container, launch.report, launch.asked.max_output + 1)
        if report is not None:
            self._reports[launch.asked.report_name] = report
        return report

    def snapshot(self) -> Tree | None:
        if not self._container:
            return with_folders(self._files)
        modes: dict[str, int] = {}
        tree = docker_engine.fetch_tree(self._sandbox.api, self._container, self.layout.repo, modes)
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


def _owner_ids(sandbox: Sandbox, container: str) -> tuple[int, int]:
    user = sandbox.image.user if sandbox.environment.user is None else sandbox.environment.user
    name, _, group = str(user or 0).partition(":")
    if name.isdecimal():
        return int(name), int(group) if group.isdecimal() else 0
    records = fetch_file(sandbox.api, container, "/etc/passwd", _SMALL_FILE) or b""
    if found := re.search(rf"^{re.escape(name)}:[^:]*:(\d+):(\d+):", decoded(records), re.MULTILINE):
        return int(found[1]), int(found[2])
    raise SuiteError(
        f"the image {sandbox.environment.image} has no user named {name!r}",
        "Give a number, such as user = 4711: that needs no record in the image.",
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
