"""Runs a binary in containers: a fresh volume for each workspace, and a fresh container for each command.

Files go in and out as tar streams, so the engine need not see this machine's. Whatever fails in the engine is
the machine's fault.
"""

import io
import json
import os
import re
import socket
import tarfile
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import quote

import docker
import urllib3
from docker import APIClient
from docker.errors import DockerException
from docker.utils.socket import STDOUT, frames_iter

from harness import tree
from harness.errors import NoVerdict, SuiteError, root_cause
from harness.file_format import interpreter_of
from harness.judge.outcome import Observation
from harness.platforms import JVM, Target
from harness.progress import Progress
from harness.run import relay
from harness.run.host import new_scratch, scratch_parent
from harness.run.launch import (
    NOT_THERE,
    WRONG_FORMAT,
    Invocation,
    Launch,
    Layout,
    MissingProgram,
    Program,
    StartError,
    facts_if_runs_on,
    missing_interpreter,
)
from harness.run.runner import (
    WAIT_SLICE,
    Process,
    Runner,
    Unsupported,
    Workspace,
    about,
    in_thread,
    with_folders,
)
from harness.suite.model import Environment
from harness.text import decoded, parse_size
from harness.tree import FOLDER, Entry, Tree, write_tree
from harness.versions import version_key

# Errors of requests are OSErrors. A response that is read raw raises urllib3's own, or is a damaged archive.
ENGINE_ERRORS = (DockerException, OSError, urllib3.exceptions.HTTPError, tarfile.TarError)
_TIMEOUT = 120  # seconds for one answer
_LABELS = {"native-smoke": ""}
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
_RELAY = f"{_WORK}/relay"
_WITH_CLOSED_STDOUT = ("/bin/sh", "-c", f'exec 3<>{_PIPE} >{_PIPE} 3<&-; exec "$@"', "sh")


class ContainerRunner(Runner):
    def __init__(
        self, program: Program, target: Target, environment: Environment, progress: Progress
    ) -> None:
        assert environment.image
        super().__init__(program, target)
        self.environment = environment
        self._idle = threading.Condition()
        self._workspaces = 0
        with engine_faults(f"prepare a container of {environment.image}"), ExitStack() as cleanup:
            api = self._api = cleanup.enter_context(connect())
            if environment.memory and not api.info().get("MemoryLimit"):  # it would only warn
                message = f"this Docker engine cannot limit memory, which {environment.name} asks for"
                raise NoVerdict(message, "Enable the memory controller of cgroups on the engine's machine.")
            wanted = None if target == JVM else _ARCHITECTURES.get(target.arch, target.arch)
            self.image = ensure_image(api, environment.image, wanted, progress)
            self.architecture = api.version()["Arch"]  # the engine's
            self.emulated = self.image.architecture != self.architecture
            self.release = _new_volume(api, cleanup)
            with ExitStack() as trial:
                self._prepare(ContainerWorkspace(self, api, trial, {}))
            self._cleanup = cleanup.pop_all()

    @contextmanager
    def open(self, files: Tree, parent_folder: str = "", keep_temp: bool = False) -> Iterator[Workspace]:
        with self._idle:
            self.refuse_if_aborted()
            self._workspaces += 1
        try:
            with engine_faults(f"run a container of {self.environment.image}"), ExitStack() as cleanup:
                api = cleanup.enter_context(connect(self._api.api_version))
                workspace = ContainerWorkspace(self, api, cleanup, files, parent_folder)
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
        self._cleanup.close()

    def _prepare(self, workspace: "ContainerWorkspace") -> None:
        """Upload the release once, through a container that starts only to try a foreign architecture."""
        program = self.program
        self.is_in_wrong_format = False
        command = ("{binary}", "--version")
        if self.target == JVM:
            command = ("java", "-version")
        elif program.is_installed:
            command = ("/usr/bin/env", "true")
        elif interpreter_of(program.binary) is None:
            self.is_in_wrong_format = not facts_if_runs_on(self.target, program.binary, program.sha256)
        asked = Invocation(command=command, timeout=_TRIAL_SECONDS, max_output=_SMALL_FILE)
        trial = workspace.layout.launch(asked, {}, emulated=False)
        # Without init, which would hand a file in a foreign format to the shell.
        container = workspace.new_container(trial, [volume_mount(self.release, _RELEASE)], init=False)
        with tempfile.TemporaryFile() as packed:
            _pack_release(program, packed)
            packed.seek(0)
            self._api.put_archive(container, _RELEASE, packed)
        self.owner = self._owner_ids(workspace)
        if self.emulated and not self.is_in_wrong_format:
            seen = self.supervise(ContainerProcess(trial, self._api, container))
            if b"exec format error" in seen.stderr:
                raise NoVerdict(
                    f"this Docker engine cannot run {self.target}: it has no emulator for that architecture",
                    "Register qemu with binfmt_misc on the engine's machine, or use `native-smoke inspect`.",
                )

    def _owner_ids(self, workspace: "ContainerWorkspace") -> tuple[int, int]:
        user = self.image.user if self.environment.user is None else self.environment.user
        name, _, group = str(user or 0).partition(":")
        if name.isdecimal():
            return int(name), int(group) if group.isdecimal() else 0
        records = decoded(workspace.read_file("/etc/passwd", _SMALL_FILE) or b"")
        if found := re.search(rf"^{re.escape(name)}:[^:]*:(\d+):(\d+):", records, re.MULTILINE):
            return int(found[1]), int(found[2])
        raise SuiteError(
            f"the image {self.environment.image} has no user named {name!r}",
            "Give a number, such as user = 4711: that needs no record in the image.",
        )


class ContainerWorkspace(Workspace):
    """`cleanup` removes its volume and its containers."""

    runner: ContainerRunner

    def __init__(
        self, runner: ContainerRunner, api: APIClient, cleanup: ExitStack, files: Tree, parent: str = ""
    ) -> None:
        self.runner, self._api, self._cleanup, self._files = runner, api, cleanup, files
        self.layout = Layout(runner.program, _RELEASE, _SCRATCH, parent)
        release = volume_mount(runner.release, _RELEASE, read_only=True)
        self._mounts = [release, volume_mount(_new_volume(api, cleanup), _WORK)]
        self._container = ""  # the latest, through which the volume is read
        self._server = ""  # that of the first background step, whose loopback the later ones share
        self._launches: list[Launch] = []

    def new_container(self, launch: Launch, mounts: list[dict[str, Any]], *, init: bool = True) -> str:
        """Locked down, and not yet started."""
        environment, image = self.runner.environment, self.runner.image
        memory = parse_size(environment.memory) if environment.memory else 0
        unset = [name for name, value in launch.asked.env.items() if value is None]  # of the image's too
        # A nameless volume in memory. A plain tmpfs mount would take the mode of the image's /tmp.
        flags = "mode=1777,noexec" if environment.noexec_tmp else "mode=1777"
        driver = {"Name": "local", "Options": {"type": "tmpfs", "device": "tmpfs", "o": flags}}
        config = {
            "Image": image.id,
            "Entrypoint": launch.command,  # which also keeps the image's own command out
            "WorkingDir": launch.layout.repo,
            "Env": [*(f"{name}={value}" for name, value in launch.env.items()), *unset],
            "User": "" if environment.user is None else str(environment.user),
            "OpenStdin": launch.has_input,
            "StdinOnce": True,
            "Healthcheck": {"Test": ["NONE"]},
            "Labels": _LABELS,
            "HostConfig": {
                "Init": init,
                "NetworkMode": f"container:{self._server}" if self._server else "none",
                "CapDrop": ["ALL"],
                "SecurityOpt": ["no-new-privileges"],
                "ReadonlyRootfs": environment.read_only,
                "Memory": memory,
                "MemorySwap": memory,
                "Ulimits": [{"Name": "core", "Soft": 0, "Hard": 0}],
                "LogConfig": {"Type": "none"},
                "Mounts": [*mounts, volume_mount("", "/tmp", DriverConfig=driver)],
                "Tmpfs": {launch.layout.temp: flags} if environment.noexec_tmp else {},
            },
        }
        self._container = _new_name(self._cleanup, self._api.remove_container, v=True)
        platform = f"linux/{image.architecture}" if _has_api(self._api, "1.41") else None
        self._api.create_container_from_config(config, self._container, platform)  # type: ignore[no-untyped-call]
        return self._container

    def execute(self, launch: Launch) -> Observation:
        if launch.asked.page_size:
            raise Unsupported("a container has the page size of its engine's machine", "Use --env host.")
        command = launch.command
        if launch.asked.closed_stdout:
            command = (*_WITH_CLOSED_STDOUT, *command)
        self._launches.append(launch)
        container = self.new_container(launch._replace(command=command), self._mounts)
        if len(self._launches) == 1:
            self._api.put_archive(container, _WORK, _pack_scratch(self.layout, self._files, self.runner))
        if launch.asked.link and launch.asked.link.is_background:
            self._server = self._server or container
        if launch.is_binary and self.runner.is_in_wrong_format:
            raise StartError(WRONG_FORMAT)
        seen = self.runner.supervise(ContainerProcess(launch, self._api, container))
        if seen.exit_code and (refusal := _INIT_COULD_NOT_START.fullmatch(seen.stderr)):
            raise StartError(self._why_not_started(decoded(refusal[1]).lower(), launch))
        return seen

    def _why_not_started(self, refusal: str, launch: Launch) -> str:
        """The binary's fault in words. Raises NoVerdict where the image is at fault."""
        image = f"the image {self.runner.environment.image}"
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

    def connect(self) -> socket.socket | None:
        assert self.layout.port
        return relay.connect(self._api, self._server, _RELAY, self.layout.port)

    def read_file(self, path: str, most: int) -> bytes | None:
        with closing(self._download(path)) as members:
            _, content = next(members, (None, None))
            return content.read(most) if content else None

    def snapshot(self) -> Tree | None:
        if not self._container:
            return with_folders(self._files)
        entries: dict[str, Entry] = {}
        self.modes, size = {}, 0
        with closing(self._download(self.layout.repo)) as members:
            for member, content in members:
                if (size := size + member.size) > tree.MAX_TREE_BYTES:
                    self.modes = {}
                    return None
                if not (name := member.name.partition("/")[2]):
                    continue
                self.modes[name] = member.mode & 0o7777
                if content:
                    entries[name] = Entry(content.read(), "file", bool(member.mode & 0o100))
                elif member.islnk():
                    entries[name] = entries[member.linkname.partition("/")[2]]
                elif member.issym():
                    entries[name] = Entry(os.fsencode(member.linkname), "link")
                else:
                    entries[name] = FOLDER if member.isdir() else Entry(kind="special")
        return dict(sorted(entries.items()))

    def _download(self, path: str) -> Generator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
        # Not get_archive: its stream cannot be closed early, and the engine locks the container until it is.
        api, headers = self._api, {"Accept-Encoding": "identity"}
        url = f"{api.base_url}/v{api.api_version}/containers/{self._container}/archive"
        with api.get(url, params={"path": path}, headers=headers, stream=True, timeout=api.timeout) as reply:
            if reply.status_code == 404:
                api.inspect_container(self._container)  # raises if it is the container that is missing
                return
            reply.raise_for_status()
            with tarfile.open(fileobj=reply.raw, mode="r|") as archive:
                for member in archive:
                    yield member, archive.extractfile(member) if member.isreg() else None

    def keep(self) -> None:
        scratch = Path(new_scratch(scratch_parent()))
        write_tree(self.snapshot() or {}, scratch / "repo")
        for launch in self._launches:
            if (report := self.read_file(launch.report, launch.asked.max_output)) is not None:
                (scratch / launch.asked.report_name).write_bytes(report)
        self.kept = str(scratch)


class ContainerProcess(Process):
    """The engine's log would corrupt bytes, so this attaches. Its workspace removes the container."""

    def __init__(self, launch: Launch, api: APIClient, container: str) -> None:
        super().__init__(launch)
        self._api, self._container = api, container
        self._was_killed = False

    def start(self, cleanup: ExitStack) -> None:
        self._streams = cleanup.enter_context(self._attached(stdout=1, stderr=1))
        with ExitStack() as feed:
            stdin = feed.enter_context(self._attached(stdin=1)) if self.launch.has_input else None
            self._api.start(self._container)
            self.started = time.perf_counter()
            if stdin:
                in_thread(self._send, stdin, feed.pop_all())

    def watch(self) -> None:
        over = threading.Event()
        watchdog = in_thread(self._kill_when_due, over)
        try:
            time.sleep(self.read_delay)
            for stream, chunk in frames_iter(self._streams, tty=False):  # type: ignore[no-untyped-call]
                self.receive("stdout" if stream == STDOUT else "stderr", chunk)
            self.seconds = self.elapsed()
            status = self._api.wait(self._container)["StatusCode"]
        finally:
            over.set()
            watchdog.join()
        signal = about("linux")["signals"].get(str(status - 128))  # the init process exits with 128 more
        if self._was_killed and signal == "SIGKILL":
            return
        self.exit_code, self.signal = None if signal else status, signal
        if status != 0:
            found = self._api.inspect_container(self._container)
            # The engine's flag can come late, or never.
            killed_under_limit = signal == "SIGKILL" and found["HostConfig"]["Memory"]
            self.out_of_memory = bool(found["State"]["OOMKilled"] or killed_under_limit)

    def ask_to_stop(self) -> None:
        with suppress(*ENGINE_ERRORS):  # it may just have ended
            self._api.kill(self._container, "SIGTERM")

    def kill(self) -> None:
        self.deadline = 0  # the watchdog sees to it

    def _kill_when_due(self, over: threading.Event) -> None:
        while not over.wait(WAIT_SLICE):
            if self.flooded or self.elapsed() > self.deadline:
                with suppress(*ENGINE_ERRORS):  # it may just have ended
                    self._api.kill(self._container)
                    self._was_killed = True

    def _send(self, stdin: Any, hang_up: ExitStack) -> None:
        with hang_up, suppress(*ENGINE_ERRORS):  # a program need not read its input
            connection = getattr(stdin, "_sock", stdin)  # the SDK wraps a plain socket in a read-only file
            connection.settimeout(None)
            for chunk in self.launch.input():
                connection.sendall(chunk)

    @contextmanager
    def _attached(self, **streams: int) -> Iterator[Any]:
        connection: Any = self._api.attach_socket(self._container, params={"stream": 1, **streams})
        # The SDK hangs the response on the socket, and only the response can close it for good.
        with closing(getattr(connection, "_response", connection)):
            yield connection


def connect(api_version: str = "auto") -> APIClient:
    address = os.environ.get("DOCKER_HOST") or "its default address"
    hint = "Start Docker, or set DOCKER_HOST. `--env host` needs no engine."
    with engine_faults(f"be reached at {address}", hint):
        return docker.from_env(version=api_version, timeout=_TIMEOUT).api


@contextmanager
def engine_faults(doing: str, hint: str = "Check the engine with `docker info`.") -> Iterator[None]:
    try:
        yield
    except (*ENGINE_ERRORS, ImportError) as error:  # an ssh:// address takes another package
        reason = getattr(error, "explanation", None) or root_cause(error)  # the engine's own words, if any
        raise NoVerdict(f"the Docker engine could not {doing}: {reason}", hint) from error


class Image(NamedTuple):
    id: str  # in containerd's store, one id stands for all the architectures of an image
    architecture: str
    user: str


def ensure_image(api: APIClient, name: str, architecture: str | None, progress: Progress) -> Image:
    """Pulls it if it is missing, or is here for another architecture."""
    hint = "Check the image's name and architectures, the network and `docker login`."
    with engine_faults(f"pull the image {name} for {architecture or 'the JVM'}", hint):
        image = _inspect(api, name, architecture)
        if not image or architecture not in (None, image.architecture):
            with progress.task(f"Pulling {name}"):
                platform = architecture and f"linux/{architecture}"
                for event in api.pull(name, stream=True, decode=True, platform=platform):
                    if "error" in event:
                        raise DockerException(event["error"])
            image = _inspect(api, name, architecture)
        if image and architecture in (None, image.architecture):
            return image
        # Before 1.49, containerd's store cannot be asked. Creating a container will tell.
        is_containerd = "containerd" in str(api.info().get("DriverStatus"))
        if image and architecture and is_containerd and not _has_api(api, "1.49"):
            return image._replace(architecture=architecture)
        raise DockerException("it has none for that architecture")


def _inspect(api: APIClient, name: str, architecture: str | None) -> Image | None:
    """Not inspect_image, which cannot name an architecture. containerd's store would describe its own."""
    query = {}
    if architecture and _has_api(api, "1.49"):
        query["platform"] = json.dumps({"os": "linux", "architecture": architecture})
    url = f"{api.base_url}/v{api.api_version}/images/{quote(name, safe='/:')}/json"
    response = api.get(url, params=query, timeout=api.timeout)
    if response.status_code == 404:
        return None
    if not response.ok:
        raise DockerException(response.text.strip())
    found = response.json()
    return Image(found["Id"], found.get("Architecture", ""), (found.get("Config") or {}).get("User") or "")


def _has_api(api: APIClient, version: str) -> bool:
    return version_key(api.api_version) >= version_key(version)


def volume_mount(volume: str, target: str, *, read_only: bool = False, **options: object) -> dict[str, Any]:
    mount = {"Type": "volume", "Source": volume, "Target": target, "ReadOnly": read_only}
    return mount | {"VolumeOptions": {"NoCopy": True, **options}}


def _new_volume(api: APIClient, cleanup: ExitStack) -> str:
    name = _new_name(cleanup, api.remove_volume)
    api.create_volume(name, labels=_LABELS)
    return name


def _new_name(cleanup: ExitStack, remove: Callable[..., None], **options: bool) -> str:
    """Its removal is noted first, so that Ctrl-C while the engine makes it leaves nothing behind."""
    name = f"native-smoke-{os.urandom(8).hex()}"

    @cleanup.callback
    def clean_up() -> None:
        with suppress(*ENGINE_ERRORS):
            remove(name, force=True, **options)

    return name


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


def _pack_scratch(layout: Layout, files: Tree, runner: ContainerRunner) -> bytes:
    """To be unpacked in the volume at _WORK."""
    entries = dict.fromkeys((layout.home, layout.temp, layout.repo), FOLDER)
    entries |= {f"{layout.repo}/{name}": entry for name, entry in files.items()}
    if layout.port:
        entries[_RELAY] = Entry(relay.program_for(runner.architecture), "file", True)
    relative = {path.removeprefix(f"{_WORK}/"): entry for path, entry in entries.items()}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, entry in with_folders(relative).items():
            member = tarfile.TarInfo(name)
            member.type = _TAR_TYPES[entry.kind]
            member.uid, member.gid = runner.owner
            member.mtime = int(time.time())
            member.mode = 0o755 if entry.executable or entry.kind == "folder" else 0o644
            if f"{_WORK}/{name}" == layout.temp:  # a tmpfs mounted here takes this mode, and is root's
                member.mode = 0o1777
            if entry.kind == "link":
                member.linkname = os.fsdecode(entry.data)
            else:
                member.size = len(entry.data)
            archive.addfile(member, io.BytesIO(entry.data))
        pipe = tarfile.TarInfo(_PIPE.removeprefix(f"{_WORK}/"))
        pipe.type, pipe.mode = tarfile.FIFOTYPE, 0o666
        archive.addfile(pipe)
    return packed.getvalue()
