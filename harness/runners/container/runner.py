"""A run in containers: a fresh volume for its files, and a fresh container for each command."""

import re
import tempfile
import threading
from pathlib import Path

from msgspec.structs import replace

from harness.artifact import Artifact
from harness.errors import NoVerdict, SuiteError
from harness.platforms import JVM, Target
from harness.progress import Progress
from harness.runners import loader
from harness.runners.base import Invocation, Observation, Runner
from harness.runners.container import archives
from harness.runners.container.engine import DOCKER_ARCHITECTURES, connect, engine_faults, ensure_image
from harness.runners.container.process import ContainerProcess
from harness.runners.container.sandbox import Sandbox, volume_mount
from harness.runners.launch import EMULATION_STRETCH, Files, Launch, aborted, succeeded, with_files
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

    def run(self, invocation: Invocation) -> Observation:
        with self._idle:
            if self._aborted.is_set():
                raise aborted()
            self._runs += 1
        try:
            with (
                engine_faults(f"run a container of {self._environment.image}"),
                Sandbox(connect(self._api_version), self._image, self._environment) as sandbox,
            ):
                return self._run_in(sandbox, invocation)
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
        self._release = self._shared.new_volume()
        command = ("java", "-version") if self._target == JVM else (self._binary, "--version")
        trial = Launch(command, Layout.under(_SCRATCH, self._binary, ""), {}, _TRIAL_SECONDS, _SMALL_FILE)
        # Without init, which would hand a file in a foreign format to the shell.
        container = self._shared.new_container(trial, [volume_mount(self._release, _RELEASE)], init=False)
        with tempfile.TemporaryFile() as packed:
            archives.pack_release(self._artifact, packed)
            packed.seek(0)
            api.put_archive(container, _RELEASE, packed)
        self._owner = self._owner_ids(user, container)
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

    def _run_in(self, sandbox: Sandbox, invocation: Invocation) -> Observation:
        layout = Layout.under(_SCRATCH, self._binary, invocation.parent_folder)
        mounts = [
            volume_mount(self._release, _RELEASE, read_only=True),
            volume_mount(sandbox.new_volume(), _WORK),
        ]
        unset = tuple(name for name, value in invocation.env.items() if value is None)
        timeout = invocation.timeout * (EMULATION_STRETCH if self.emulated else 1)
        main = Launch(
            layout.command(invocation.command),
            layout,
            layout.variables({}, invocation),
            timeout,
            invocation.max_output,
        )
        launches = [main._replace(command=layout.command(template)) for template in invocation.setup]
        launches.append(main._replace(stdin=layout.stdin(invocation), slow_reader=invocation.slow_reader))
        before: Tree | None = with_folders(invocation.files)
        for launch in launches:
            container = sandbox.new_container(launch, mounts, unset=unset)
            in_setup = launch is not launches[-1]
            if launch is launches[0]:
                sandbox.api.put_archive(
                    container, _WORK, archives.pack_scratch(layout, invocation.files, self._owner)
                )
            elif not in_setup:
                before = archives.fetch_tree(sandbox.api, container, layout.repo)
            seen = replace(self._execute(sandbox, container, launch), in_setup=in_setup)
            if not succeeded(seen):
                break
        after = archives.fetch_tree(sandbox.api, container, layout.repo)
        report = archives.fetch_file(sandbox.api, container, layout.report, invocation.max_output)
        kept = _keep(after or {}, report) if invocation.keep_temp else None
        return with_files(seen, layout, Files(before, after, report, kept), invocation.max_output)

    def _execute(self, sandbox: Sandbox, container: str, launch: Launch) -> Observation:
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


def _check_abilities(engine: dict[str, object], environment: Environment) -> None:
    if engine.get("OSType") != "linux":
        raise NoVerdict("this Docker engine does not run Linux containers", "Switch it to Linux containers.")
    if environment.memory and not engine.get("MemoryLimit"):  # it would drop the limit with a warning
        raise NoVerdict(
            f"this Docker engine cannot limit memory, which the environment {environment.name} asks for",
            "Enable the memory controller of cgroups on the engine's machine.",
        )


def _keep(copy: Tree, report: bytes | None) -> str:
    scratch = Path(new_scratch(scratch_parent()))
    write_tree(copy, scratch / "repo")
    if report is not None:
        (scratch / "report.json").write_bytes(report)
    return str(scratch)
