"""A run in containers: a fresh volume for its files, and a fresh container for each command."""

import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.artifact import Artifact
from harness.errors import NoVerdict, SuiteError
from harness.platforms import JVM, Target
from harness.progress import Progress
from harness.runners import loader
from harness.runners.base import Invocation, Observation, Runner, Workspace
from harness.runners.container import archives
from harness.runners.container.engine import DOCKER_ARCHITECTURES, connect, engine_faults, ensure_image
from harness.runners.container.process import ContainerProcess
from harness.runners.container.sandbox import Sandbox, volume_mount
from harness.runners.launch import Launch, aborted, completed
from harness.runners.layout import Layout, with_folders
from harness.runners.scratch import new_scratch, scratch_parent
from harness.suite.model import Environment
from harness.text import decoded
from harness.tree import Tree, write_tree

_RELEASE = "/native-smoke/release"
_WORK = "/native-smoke/work"
_SCRATCH = f"{_WORK}/run"  # one level down, because a volume's top folder is root's
_INIT_COULD_NOT_START = re.compile(rb"\[FATAL tini \(\d+\)\] exec .* failed: (.*)\n")
_TRIAL_SECONDS = 5
_SMALL_FILE = 1024**2


class ContainerRunner(Runner):
    def __init__(
        self, artifact: Artifact, target: Target, environment: Environment, progress: Progress
    ) -> None:
        assert environment.image
        self._artifact = artifact
        self._target = target
        self._environment = environment
        self._binary = f"{_RELEASE}/{artifact.binary.relative_to(artifact.root).as_posix()}"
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
        self.emulated = image["Architecture"] != engine_architecture
        self._image: str = image["Id"]
        self._shared = Sandbox(api, self._image, environment)
        user = (image.get("Config") or {}).get("User") if environment.user is None else environment.user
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
                layout = Layout.under(_SCRATCH, self._binary, parent_folder)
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
        command = ("java", "-version") if self._target == JVM else (self._binary, "--version")
        trial = Launch(command, Layout.under(_SCRATCH, self._binary, ""), {}, _TRIAL_SECONDS, _SMALL_FILE)
        # Without init, which would hand a file in a foreign format to the shell.
        container = self._shared.new_container(trial, [volume_mount(self.release, _RELEASE)], init=False)
        with tempfile.TemporaryFile() as packed:
            archives.pack_release(self._artifact, packed)
            packed.seek(0)
            api.put_archive(container, _RELEASE, packed)
        self.owner = self._owner_ids(user, container)
        if self.emulated and not self._is_in_wrong_format():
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
        records = archives.fetch_file(self._shared.api, container, "/etc/passwd", _SMALL_FILE) or b""
        if found := re.search(rf"^{re.escape(name)}:[^:]*:(\d+):(\d+):", decoded(records), re.MULTILINE):
            return int(found[1]), int(found[2])
        raise SuiteError(
            f"the image {self._environment.image} has no user named {name!r}",
            "Give a number, such as user = 4711: that needs no record in the image.",
        )

    def execute(self, sandbox: Sandbox, container: str, launch: Launch) -> Observation:
        if launch.is_binary and self._is_in_wrong_format():
            return launch.not_started(loader.WRONG_FORMAT)
        if self._aborted.is_set():
            raise aborted()
        seen = ContainerProcess(sandbox.api, container, launch, self._aborted).run()
        if self._aborted.is_set():
            raise aborted()
        if seen.exit_code and (refusal := _INIT_COULD_NOT_START.fullmatch(seen.stderr)):
            return launch.not_started(self._explain(decoded(refusal[1]).lower(), launch))
        return seen

    def _is_in_wrong_format(self) -> bool:
        binary = self._artifact.binary
        return self._target != JVM and not (
            loader.is_elf_for(binary, self._target.arch) or loader.is_script(binary)
        )

    def _explain(self, refusal: str, launch: Launch) -> str:
        image = f"the image {self._environment.image}"
        if not launch.is_binary:
            raise NoVerdict(
                f"{launch.command[0]} could not be started in {image}: {refusal}",
                'Choose an image that has it, or limit the case with environments = ["host"].',
            )
        missing = refusal.startswith("no such file") and loader.missing_interpreter(
            self._artifact.binary, image
        )
        return missing or f"{image} refused to start it: {refusal}"


class ContainerWorkspace(Workspace):
    def __init__(self, runner: ContainerRunner, sandbox: Sandbox, layout: Layout, files: Tree) -> None:
        self._runner, self._sandbox, self._layout, self._files = runner, sandbox, layout, files
        self._mounts = [
            volume_mount(runner.release, _RELEASE, read_only=True),
            volume_mount(sandbox.new_volume(), _WORK),
        ]
        self._container: str | None = None  # the latest, through which the volume is read
        self._report: bytes | None = None

    def run(self, invocation: Invocation) -> Observation:
        api = self._sandbox.api
        launch = Launch.of(invocation, self._layout, {}, self._runner.emulated)
        unset = tuple(name for name, value in invocation.env.items() if value is None)
        container = self._sandbox.new_container(launch, self._mounts, unset=unset)
        if self._container is None:
            packed = archives.pack_scratch(self._layout, self._files, self._runner.owner)
            api.put_archive(container, _WORK, packed)
        self._container = container
        seen = self._runner.execute(self._sandbox, container, launch)
        self._report = archives.fetch_file(api, container, launch.layout.report, launch.max_output)
        return completed(seen, launch, self._report)

    def snapshot(self) -> Tree | None:
        if self._container is None:
            return with_folders(self._files)
        return archives.fetch_tree(self._sandbox.api, self._container, self._layout.repo)

    def keep(self) -> None:
        scratch = Path(new_scratch(scratch_parent()))
        write_tree(self.snapshot() or {}, scratch / "repo")
        if self._report is not None:
            (scratch / "report.json").write_bytes(self._report)
        self.kept = str(scratch)


def _check_abilities(engine: dict[str, object], environment: Environment) -> None:
    if engine.get("OSType") != "linux":
        raise NoVerdict("this Docker engine does not run Linux containers", "Switch it to Linux containers.")
    if environment.memory and not engine.get("MemoryLimit"):  # it would drop the limit with a warning
        raise NoVerdict(
            f"this Docker engine cannot limit memory, which the environment {environment.name} asks for",
            "Enable the memory controller of cgroups on the engine's machine.",
        )
