"""The volumes and locked-down containers of one piece of work. All are removed when it ends."""

import os
from contextlib import suppress
from typing import Any, Self

from docker import APIClient

from harness.runners.container.engine import ENGINE_ERRORS
from harness.runners.launch import Launch
from harness.suite.model import Environment
from harness.text import parse_size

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
    def __init__(self, api: APIClient, image: str, environment: Environment) -> None:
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
            "Image": self._image,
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
        self.api.create_container_from_config(config, name)  # type: ignore[no-untyped-call]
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
            "Mounts": [*mounts, _slash_tmp(noexec=environment.noexec_tmp)],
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


def _slash_tmp(*, noexec: bool) -> dict[str, Any]:
    """A volume in memory. A plain tmpfs mount would take the mode of the image's /tmp."""
    options = {"type": "tmpfs", "device": "tmpfs", "o": "mode=1777,noexec" if noexec else "mode=1777"}
    driver = {"Name": "local", "Options": options}
    return {"Type": "volume", "Target": "/tmp", "VolumeOptions": {"NoCopy": True, "DriverConfig": driver}}
