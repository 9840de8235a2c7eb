"""Reaches the Docker engine, and gets an image from it. Whatever fails here is the machine's fault."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import docker
import urllib3
from docker import APIClient
from docker.errors import APIError, DockerException, NotFound

from harness.errors import NoVerdict, root_cause
from harness.progress import Progress

# Errors of requests are OSErrors. A response that is read raw raises urllib3's own.
ENGINE_ERRORS = (DockerException, OSError, urllib3.exceptions.HTTPError)
DOCKER_ARCHITECTURES = {"x64": "amd64", "armv7": "arm", "x86": "386"}  # the others are named alike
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


def ensure_image(api: APIClient, name: str, architecture: str | None, progress: Progress) -> dict[str, Any]:
    """The image's description. Pulls it if it is missing, or is here for another architecture."""
    inspect: Callable[[str], dict[str, Any]] = api.inspect_image
    wanted = f"the image {name}" + (f" for {architecture}" if architecture else "")
    with engine_faults(f"pull {wanted}", "Check the image's name, the network and `docker login`."):
        with suppress(NotFound):
            image = inspect(name)
            if architecture in (None, image["Architecture"]):
                return image
        _pull(api, name, architecture, progress)
        image = inspect(name)
    if architecture not in (None, image["Architecture"]):
        raise NoVerdict(
            f"the image {name} is for {image['Architecture']}, and the binary for {architecture}",
            "Choose an image that has both, or list the environment's platforms.",
        )
    return image


def _pull(api: APIClient, name: str, architecture: str | None, progress: Progress) -> None:
    received: dict[str, int] = {}
    with progress.task(f"Pulling {name}", in_bytes=True) as advance:
        for event in api.pull(
            name, stream=True, decode=True, platform=architecture and f"linux/{architecture}"
        ):
            if "error" in event:
                raise DockerException(event["error"])
            if event.get("status") == "Downloading":
                layer, so_far = event["id"], event["progressDetail"].get("current", 0)
                advance(so_far - received.get(layer, 0))
                received[layer] = so_far
