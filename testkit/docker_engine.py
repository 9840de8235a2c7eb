"""A private Docker engine for tests, which never touch a default socket.

`python -m testkit.docker_engine COMMAND...` runs a command beside one.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from testkit.services import need

ENGINE_VARIABLE = "NATIVE_SMOKE_TEST_ENGINE"
NO_NETWORK = [
    "--iptables=false",
    "--ip6tables=false",
    "--ip-forward=false",
    "--ip-masq=false",
    "--bridge=none",
]


def why_no_engine():
    if not shutil.which("dockerd"):
        return "dockerd is not installed"
    return None if os.geteuid() == 0 else f"starting dockerd needs root, and {ENGINE_VARIABLE} is not set"


@contextmanager
def private_engine():
    """Yields the engine's address, as DOCKER_HOST takes it."""
    folder = Path(tempfile.mkdtemp(prefix="engine-", dir="/tmp"))  # a socket's path must be short
    try:
        with (folder / "log").open("wb") as log:
            # In a session of its own, so that after Ctrl-C its clients can still clean up.
            daemon = subprocess.Popen(_dockerd(folder), stdout=log, stderr=log, start_new_session=True)
        try:
            _wait_until_ready(daemon, folder)
            yield f"unix://{folder}/docker.sock"
        finally:
            _stop(daemon)
    finally:
        _unmount_under(folder)
        shutil.rmtree(folder)


@pytest.fixture(scope="session")
def docker_host():
    if address := os.environ.get(ENGINE_VARIABLE):
        yield address
        return
    reason = why_no_engine()
    need(reason is None, reason)
    with private_engine() as address:
        yield address


def _dockerd(folder):
    version = subprocess.run(["dockerd", "--version"], capture_output=True, text=True, check=True).stdout
    writes_a_key = int(version.split()[2].split(".")[0]) < 23  # into /etc/docker, unless told otherwise
    settings = {"deprecated-key-path": f"{folder}/key.json"} if writes_a_key else {}
    (folder / "daemon.json").write_text(json.dumps(settings))
    return [
        "dockerd",
        *NO_NETWORK,
        f"--config-file={folder}/daemon.json",
        f"--data-root={folder}/data",
        f"--exec-root={folder}/exec",
        f"--pidfile={folder}/pid",
        f"--host=unix://{folder}/docker.sock",
    ]


def _wait_until_ready(daemon, folder):
    deadline = time.monotonic() + 60
    while daemon.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(5)
            connection.connect(f"{folder}/docker.sock")
            connection.sendall(b"GET /_ping HTTP/1.0\r\n\r\n")
            if b" 200 " in connection.recv(64):
                return
        time.sleep(0.05)
    raise RuntimeError(f"dockerd did not start:\n{(folder / 'log').read_text(errors='replace')[-2000:]}")


def _stop(daemon):
    daemon.terminate()
    try:
        daemon.wait(30)
    except subprocess.TimeoutExpired:
        daemon.kill()
        daemon.wait()


def _unmount_under(folder):
    """The engine leaves its network namespace mounted."""
    mounts = [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines()]
    for mount in reversed(mounts):
        if Path(mount).is_relative_to(folder):
            subprocess.run(["umount", "--lazy", mount], check=False)


def main(command):
    if reason := "name a command to run" if not command else why_no_engine():
        return f"docker_engine: {reason}"
    with private_engine() as address:
        return subprocess.call(command, env=os.environ | {"DOCKER_HOST": address, ENGINE_VARIABLE: address})


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
