"""The Docker engine: its images, containers and volumes. Whatever fails here is the machine's fault."""

import json
import os
import tarfile
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import IO, Any, NamedTuple
from urllib.parse import quote

import docker
import urllib3
from docker import APIClient
from docker.errors import APIError, DockerException
from docker.utils.socket import STDOUT, frames_iter

from harness import tree
from harness.errors import NoVerdict, root_cause
from harness.progress import Progress
from harness.run.launch import Launch
from harness.run.process import WAIT_SLICE, Process, about, in_thread
from harness.suite.model import Environment
from harness.text import parse_size
from harness.tree import FOLDER, Entry, Tree
from harness.versions import version_key

# Errors of requests are OSErrors. A response that is read raw raises urllib3's own, or is a damaged archive.
ENGINE_ERRORS = (DockerException, OSError, urllib3.exceptions.HTTPError, tarfile.TarError)
_TIMEOUT = 120  # seconds for one answer
_LABELS = {"native-smoke": ""}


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


def volume_mount(volume: str, target: str, *, read_only: bool = False, **options: object) -> dict[str, Any]:
    mount = {"Type": "volume", "Source": volume, "Target": target, "ReadOnly": read_only}
    return mount | {"VolumeOptions": {"NoCopy": True, **options}}


class Sandbox(NamedTuple):
    """Makes the volumes and locked-down containers of one piece of work. `cleanup` removes them all."""

    api: APIClient
    image: Image
    environment: Environment
    cleanup: ExitStack

    def new_volume(self) -> str:
        name = self._new_name(self.api.remove_volume)
        self.api.create_volume(name, labels=_LABELS)
        return name

    def new_container(self, launch: Launch, mounts: list[dict[str, Any]], *, init: bool = True) -> str:
        """Created and not yet started."""
        environment = self.environment
        memory = parse_size(environment.memory) if environment.memory else 0
        unset = [name for name, value in launch.asked.env.items() if value is None]  # of the image's too
        config = {
            "Image": self.image.id,
            "Entrypoint": launch.command,  # which also keeps the image's own command out
            "WorkingDir": launch.layout.repo,
            "Env": [*(f"{name}={value}" for name, value in launch.env.items()), *unset],
            "User": "" if environment.user is None else str(environment.user),
            "OpenStdin": bool(launch.stdin),
            "StdinOnce": True,
            "Healthcheck": {"Test": ["NONE"]},
            "Labels": _LABELS,
            "HostConfig": {
                "Init": init,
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
            },
        }
        name = self._new_name(self.api.remove_container, v=True)
        platform = f"linux/{self.image.architecture}" if _has_api(self.api, "1.41") else None
        self.api.create_container_from_config(config, name, platform)  # type: ignore[no-untyped-call]
        return name

    def _new_name(self, remove: Callable[..., None], **options: bool) -> str:
        """Its removal is noted first, so that Ctrl-C while the engine makes it leaves nothing behind."""
        name = f"native-smoke-{os.urandom(8).hex()}"

        @self.cleanup.callback
        def clean_up() -> None:
            with suppress(*ENGINE_ERRORS):
                remove(name, force=True, **options)

        return name


def _tmp_mount(*, noexec: bool) -> dict[str, Any]:
    """A nameless volume in memory. A plain tmpfs mount would take the mode of the image's /tmp."""
    options = {"type": "tmpfs", "device": "tmpfs", "o": "mode=1777,noexec" if noexec else "mode=1777"}
    return volume_mount("", "/tmp", DriverConfig={"Name": "local", "Options": options})


class ContainerProcess(Process):
    """The engine's log would corrupt bytes, so this attaches. The container's sandbox removes it."""

    def __init__(self, launch: Launch, api: APIClient, container: str) -> None:
        super().__init__(launch)
        self._api, self._container = api, container
        self._is_to_be_killed = self._was_killed = False

    def start(self, cleanup: ExitStack) -> None:
        self._streams = cleanup.enter_context(self._attached(stdout=1, stderr=1))
        with ExitStack() as feed:
            stdin = feed.enter_context(self._attached(stdin=1)) if self.launch.stdin else None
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

    def kill(self) -> None:
        self._is_to_be_killed = True

    def _kill_when_due(self, over: threading.Event) -> None:
        while not over.wait(WAIT_SLICE):
            if self._is_to_be_killed or self.flooded or self.elapsed() > self.deadline:
                with suppress(*ENGINE_ERRORS):  # it may just have ended
                    self._api.kill(self._container)
                    self._was_killed = True

    def _send(self, stdin: Any, hang_up: ExitStack) -> None:
        with hang_up, suppress(*ENGINE_ERRORS):  # a program need not read its input
            connection = getattr(stdin, "_sock", stdin)  # the SDK wraps a plain socket in a read-only file
            connection.settimeout(None)
            connection.sendall(self.launch.stdin)

    @contextmanager
    def _attached(self, **streams: int) -> Iterator[Any]:
        connection: Any = self._api.attach_socket(self._container, params={"stream": 1, **streams})
        # The SDK hangs the response on the socket, and only the response can close it for good.
        with closing(getattr(connection, "_response", connection)):
            yield connection


def fetch_tree(api: APIClient, container: str, folder: str, modes: dict[str, int]) -> Tree | None:
    """Empty if the folder is gone, None if it has outgrown the limit."""
    entries: dict[str, Entry] = {}
    size = 0
    with closing(_download(api, container, folder)) as members:
        for member, content in members:
            if (size := size + member.size) > tree.MAX_TREE_BYTES:
                return None
            if not (name := member.name.partition("/")[2]):
                continue
            modes[name] = member.mode & 0o7777
            if content:
                entries[name] = Entry(content.read(), "file", bool(member.mode & 0o100))
            elif member.islnk():
                entries[name] = entries[member.linkname.partition("/")[2]]
            elif member.issym():
                entries[name] = Entry(os.fsencode(member.linkname), "link")
            else:
                entries[name] = FOLDER if member.isdir() else Entry(kind="special")
    return dict(sorted(entries.items()))


def fetch_file(api: APIClient, container: str, path: str, most: int) -> bytes | None:
    """None unless it is a plain file."""
    with closing(_download(api, container, path)) as members:
        _, content = next(members, (None, None))
        return content.read(most) if content else None


def _download(
    api: APIClient, container: str, path: str
) -> Generator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
    # Not get_archive: its stream cannot be closed early, and the engine locks the container until it is.
    url = f"{api.base_url}/v{api.api_version}/containers/{container}/archive"
    headers = {"Accept-Encoding": "identity"}
    with api.get(url, params={"path": path}, headers=headers, stream=True, timeout=api.timeout) as response:
        if response.status_code == 404:
            api.inspect_container(container)  # raises if it is the container that is missing
            return
        response.raise_for_status()
        with tarfile.open(fileobj=response.raw, mode="r|") as archive:
            for member in archive:
                yield member, archive.extractfile(member) if member.isreg() else None
