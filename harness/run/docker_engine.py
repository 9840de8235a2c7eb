"""The Docker engine: its images, containers and volumes. Whatever fails here is the machine's fault."""

import json
import os
import tarfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any, NamedTuple, Self
from urllib.parse import quote

import docker
import urllib3
from docker import APIClient
from docker.errors import APIError, DockerException
from docker.utils.socket import STDOUT, frames_iter
from msgspec.structs import replace

from harness import tree
from harness.errors import NoVerdict, root_cause
from harness.judge.observation import Observation
from harness.progress import Progress
from harness.run.runner import Launch, Output
from harness.suite.model import Environment
from harness.text import parse_size
from harness.tree import FOLDER, Entry, Tree
from harness.versions import version_key

# Errors of requests are OSErrors. A response that is read raw raises urllib3's own.
ENGINE_ERRORS = (DockerException, OSError, urllib3.exceptions.HTTPError)
DOCKER_ARCHITECTURES = {"x64": "amd64", "armv7": "arm", "armv6": "arm", "x86": "386"}  # the rest are alike
_TIMEOUT = 120  # seconds for one answer


def connect(api_version: str = "auto") -> APIClient:
    try:
        return docker.from_env(version=api_version, timeout=_TIMEOUT).api
    except (*ENGINE_ERRORS, ImportError) as error:
        address = os.environ.get("DOCKER_HOST") or "its default address"
        raise NoVerdict(
            f"no Docker engine answers at {address}: {_reason(error)}",
            "Start Docker, or set DOCKER_HOST. `--env host` needs no engine.",
        ) from error


@contextmanager
def engine_faults(doing: str, hint: str = "Check the engine with `docker info`.") -> Iterator[None]:
    try:
        yield
    except ENGINE_ERRORS as error:
        raise NoVerdict(f"the Docker engine could not {doing}: {_reason(error)}", hint) from error


def _reason(error: BaseException) -> str:
    """The engine's own words, or the first cause under the layers that wrap it."""
    if isinstance(error, APIError) and error.explanation:
        return str(error.explanation)
    return root_cause(error)


class Image(NamedTuple):
    id: str  # in containerd's store, one id stands for all the architectures of an image
    architecture: str
    user: str


def ensure_image(api: APIClient, name: str, architecture: str | None, progress: Progress) -> Image:
    """Pulls it if it is missing, or is here for another architecture."""
    wanted = f"the image {name}"
    if architecture:
        wanted += f" for {architecture}"
    with engine_faults(f"pull {wanted}", "Check the image's name, the network and `docker login`."):
        image = _inspect(api, name, architecture)
        if image and architecture in (None, image.architecture):
            return image
        _pull(api, name, architecture, progress)
        image = _inspect(api, name, architecture)
        if image is None:
            raise DockerException("it has none for that architecture")
        if architecture in (None, image.architecture):
            return image
        if architecture and "containerd" in str(api.info().get("DriverStatus")) and not _has_api(api, "1.49"):
            return image._replace(architecture=architecture)  # it cannot be asked; creating will tell
    raise NoVerdict(
        f"the image {name} is for {image.architecture}, and the binary for {architecture}",
        "Choose an image that has both, or list the environment's platforms.",
    )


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


def _pull(api: APIClient, name: str, architecture: str | None, progress: Progress) -> None:
    platform = f"linux/{architecture}" if architecture else None
    received: dict[str, int] = {}
    with progress.task(f"Pulling {name}", in_bytes=True) as advance:
        for event in api.pull(name, stream=True, decode=True, platform=platform):
            if "error" in event:
                raise DockerException(event["error"])
            if event.get("status") == "Downloading":
                layer, so_far = event["id"], event["progressDetail"].get("current", 0)
                advance(so_far - received.get(layer, 0))
                received[layer] = so_far


_LABELS = {"native-smoke": ""}


def volume_mount(volume: str, target: str, *, read_only: bool = False) -> dict[str, Any]:
    return {
        "Type": "volume",
        "Source": volume,
        "Target": target,
        "ReadOnly": read_only,
        "VolumeOptions": {"NoCopy": True},
    }


class Sandbox:
    """The volumes and locked-down containers of one piece of work. All are removed when it ends."""

    def __init__(self, api: APIClient, image: Image, environment: Environment) -> None:
        self.api = api
        self._image = image
        self._environment = environment
        self._containers: list[str] = []
        self._volumes: list[str] = []

    def new_volume(self) -> str:
        name = _new_name(self._volumes)
        self.api.create_volume(name, labels=_LABELS)
        return name

    def new_container(
        self, launch: Launch, mounts: list[dict[str, Any]], *, unset: tuple[str, ...] = (), init: bool = True
    ) -> str:
        """Created and not yet started. `unset` names variables of the image to take away."""
        user = self._environment.user
        config = {
            "Image": self._image.id,
            "Entrypoint": launch.command,  # which also keeps the image's own command out
            "WorkingDir": launch.layout.repo,
            "Env": [*(f"{name}={value}" for name, value in launch.env.items()), *unset],
            "User": "" if user is None else str(user),
            "OpenStdin": bool(launch.stdin),
            "StdinOnce": True,
            "Healthcheck": {"Test": ["NONE"]},
            "Labels": _LABELS,
            "HostConfig": self._host_config(launch, mounts) | {"Init": init},
        }
        name = _new_name(self._containers)
        platform = f"linux/{self._image.architecture}" if _has_api(self.api, "1.41") else None
        self.api.create_container_from_config(config, name, platform)  # type: ignore[no-untyped-call]
        return name

    def _host_config(self, launch: Launch, mounts: list[dict[str, Any]]) -> dict[str, Any]:
        environment = self._environment
        memory = parse_size(environment.memory) if environment.memory else 0
        return {
            "NetworkMode": "none",
            "CapDrop": ["ALL"],
            "SecurityOpt": ["no-new-privileges"],
            "ReadonlyRootfs": environment.read_only,
            "Memory": memory,
            "MemorySwap": memory,
            "Ulimits": [{"Name": "core", "Soft": 0, "Hard": 0}],
            "LogConfig": {"Type": "none"},
            "Mounts": [*mounts, _tmp_mount(noexec=environment.noexec_tmp)],
            "Tmpfs": {launch.layout.temp: "noexec,mode=1777"} if environment.noexec_tmp else {},
        }

    def remove_containers(self) -> None:
        while self._containers:
            with suppress(*ENGINE_ERRORS):
                self.api.remove_container(self._containers[-1], v=True, force=True)
            self._containers.pop()

    def close(self) -> None:
        self.remove_containers()
        while self._volumes:
            with suppress(*ENGINE_ERRORS):
                self.api.remove_volume(self._volumes.pop(), force=True)
        self.api.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _new_name(names: list[str]) -> str:
    """Noted before the engine is asked, so that Ctrl-C during the request leaves nothing behind."""
    names.append(f"native-smoke-{os.urandom(8).hex()}")
    return names[-1]


def _tmp_mount(*, noexec: bool) -> dict[str, Any]:
    """A volume in memory. A plain tmpfs mount would take the mode of the image's /tmp."""
    options = {"type": "tmpfs", "device": "tmpfs", "o": "mode=1777,noexec" if noexec else "mode=1777"}
    driver = {"Name": "local", "Options": options}
    return {"Type": "volume", "Target": "/tmp", "VolumeOptions": {"NoCopy": True, "DriverConfig": driver}}


# Linux's numbers, whatever system the harness is on. The init process exits with 128 more.
_SIGNALS = {
    1: "SIGHUP",
    2: "SIGINT",
    3: "SIGQUIT",
    4: "SIGILL",
    5: "SIGTRAP",
    6: "SIGABRT",
    7: "SIGBUS",
    8: "SIGFPE",
    9: "SIGKILL",
    10: "SIGUSR1",
    11: "SIGSEGV",
    12: "SIGUSR2",
    13: "SIGPIPE",
    14: "SIGALRM",
    15: "SIGTERM",
    24: "SIGXCPU",
    25: "SIGXFSZ",
    31: "SIGSYS",
}
_WATCH_SLICE = 0.05  # seconds


class ContainerProcess:
    """Starts and watches a container. The engine's log would corrupt bytes, so this attaches."""

    def __init__(self, api: APIClient, container: str, launch: Launch, aborted: threading.Event) -> None:
        self._api = api
        self._container = container
        self._launch = launch
        self._aborted = aborted
        self._output = Output(launch.max_output)
        self._ended = threading.Event()
        self._killed = False

    def run(self) -> Observation:
        with ExitStack() as stack:
            streams = stack.enter_context(self._attached(stdout=1, stderr=1))
            feed = stack.enter_context(ExitStack())
            stdin = feed.enter_context(self._attached(stdin=1)) if self._launch.stdin else None
            self._api.start(self._container)
            started = time.perf_counter()
            if stdin:
                threading.Thread(target=self._send, args=(stdin, feed.pop_all()), daemon=True).start()
            watchdog = threading.Thread(target=self._kill_when_due, args=(started,), daemon=True)
            watchdog.start()
            stack.callback(watchdog.join)
            stack.callback(self._ended.set)
            time.sleep(self._launch.read_delay)
            for stream, chunk in frames_iter(streams, tty=False):  # type: ignore[no-untyped-call]
                name = "stdout" if stream == STDOUT else "stderr"
                self._output.add(name, chunk)
            seconds = time.perf_counter() - started
            status = self._api.wait(self._container)["StatusCode"]
        return replace(
            self._ending(status),
            stdout=self._output["stdout"],
            stderr=self._output["stderr"],
            flooded=self._output.flooded,
            seconds=seconds,
        )

    def _ending(self, status: int) -> Observation:
        command, signal = self._launch.command, _SIGNALS.get(status - 128)
        if self._killed and signal == "SIGKILL":
            timed_out = None if self._output.flooded else self._launch.timeout
            return Observation(command=command, exit_code=None, timed_out=timed_out)
        out_of_memory = False
        if status != 0:
            found = self._api.inspect_container(self._container)
            # The engine's flag can come late, or never.
            killed_under_limit = signal == "SIGKILL" and found["HostConfig"]["Memory"]
            out_of_memory = bool(found["State"]["OOMKilled"] or killed_under_limit)
        exit_code = None if signal else status
        return Observation(command=command, exit_code=exit_code, signal=signal, out_of_memory=out_of_memory)

    def _kill_when_due(self, started: float) -> None:
        deadline = started + self._launch.read_delay + self._launch.timeout
        while not self._ended.wait(_WATCH_SLICE):
            if self._aborted.is_set() or self._output.flooded or time.perf_counter() > deadline:
                with suppress(*ENGINE_ERRORS):  # it may just have ended
                    self._api.kill(self._container)
                    self._killed = True

    def _send(self, stdin: Any, hang_up: ExitStack) -> None:
        with hang_up, suppress(*ENGINE_ERRORS):  # a program need not read its input
            connection = getattr(stdin, "_sock", stdin)  # the SDK wraps a plain socket in a read-only file
            connection.settimeout(None)
            connection.sendall(self._launch.stdin)

    @contextmanager
    def _attached(self, **streams: int) -> Iterator[Any]:
        connection: Any = self._api.attach_socket(self._container, params={"stream": 1, **streams})
        try:
            yield connection
        finally:
            # The SDK hangs the response on the socket, and only the response can close it for good.
            getattr(connection, "_response", connection).close()


def fetch_tree(api: APIClient, container: str, folder: str, modes: dict[str, int]) -> Tree | None:
    """Empty if the folder is gone, None if it has outgrown the limit."""
    entries: dict[str, Entry] = {}
    size = 0
    with _download(api, container, folder) as members:
        for member, content in members:
            if (size := size + member.size) > tree.MAX_TREE_BYTES:
                return None
            name = member.name.partition("/")[2]
            if name:
                modes[name] = member.mode & 0o7777
            if member.islnk():
                entries[name] = entries[member.linkname.partition("/")[2]]
            elif name:
                entries[name] = _entry(member, content)
    return dict(sorted(entries.items()))


def fetch_file(api: APIClient, container: str, path: str, limit: int) -> bytes | None:
    """At most one byte past the limit. None unless it is a plain file."""
    with _download(api, container, path) as members:
        _, content = next(members, (None, None))
        return content.read(limit + 1) if content else None


def _entry(member: tarfile.TarInfo, content: IO[bytes] | None) -> Entry:
    if content:
        return Entry(content.read(), "file", bool(member.mode & 0o100))
    if member.issym():
        return Entry(os.fsencode(member.linkname), "link")
    return FOLDER if member.isdir() else Entry(kind="special")


def _members(archive: tarfile.TarFile) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
    for member in archive:
        content = archive.extractfile(member) if member.isreg() else None
        yield member, content


@contextmanager
def _download(
    api: APIClient, container: str, path: str
) -> Iterator[Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]]:
    # Not get_archive: its stream cannot be closed early, and the engine locks the container until it is.
    url = f"{api.base_url}/v{api.api_version}/containers/{container}/archive"
    headers = {"Accept-Encoding": "identity"}
    with api.get(url, params={"path": path}, headers=headers, stream=True, timeout=api.timeout) as response:
        if response.status_code == 404:
            api.inspect_container(container)  # raises if it is the container that is missing
            yield iter(())
            return
        response.raise_for_status()
        try:
            with tarfile.open(fileobj=response.raw, mode="r|") as archive:
                yield _members(archive)
        except tarfile.TarError as error:
            raise DockerException(f"the archive of {path} is damaged") from error
