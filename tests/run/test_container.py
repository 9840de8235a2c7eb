import gzip
import hashlib
import io
import json
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness.errors import NoVerdict, SuiteError
from harness.progress import Progress
from harness.run.container import _LABELS, ensure_image
from specimen.build import TARGETS, build
from testkit.images import CONTENTS, image, import_image, static_busybox
from tests.run.running import eventually, program, run_once, runner_for, sh

pytestmark = pytest.mark.docker


@pytest.fixture
def shell(tmp_path):
    return program(tmp_path, b'#!/bin/sh\nexec /bin/sh "$@"\n')


@pytest.fixture
def busybox(engine, docker_host):
    return image(docker_host, "busybox")


@pytest.fixture(autouse=True)
def label(engine, monkeypatch, tmp_path):
    """Every test here must leave nothing behind. Other tests share the engine, hence a label of its own."""
    label = f"test-{hashlib.sha256(bytes(tmp_path)).hexdigest()}"
    monkeypatch.setitem(_LABELS, label, "")
    yield label
    assert engine.containers(all=True, filters={"label": label}) == []
    assert not engine.volumes(filters={"label": label})["Volumes"]


def test_the_container_is_locked_down(shell, busybox, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "secret")
    text = (
        "ls /sys/class/net; grep -E 'CapBnd|NoNewPrivs' /proc/self/status; echo $GH_TOKEN $TZ; touch {binary}"
    )
    seen = run_once(shell, ("{binary}", "-c", text), image=busybox)
    assert seen.stdout.split() == [b"lo", b"CapBnd:", b"0" * 16, b"NoNewPrivs:", b"1", b"UTC"]
    assert b"Read-only file system" in seen.stderr


@pytest.mark.parametrize(("noexec", "ran"), [(False, [b"ran", b"ran"]), (True, [])])
def test_temp_folders_are_writable_and_noexec_only_when_asked(shell, busybox, noexec, ran):
    text = "for t in /tmp $TMPDIR; do cp {binary} $t/x || exit 9; $t/x -c 'echo ran'; done; exit 0"
    seen = run_once(shell, ("{binary}", "-c", text), image=busybox, user=4711, noexec_tmp=noexec)
    assert (seen.exit_code, seen.stdout.split()) == (0, ran)


def test_the_images_user_is_kept_and_its_entrypoint_is_not(shell, engine):
    name = "native-smoke-test/opinionated:local"
    changes = ['ENTRYPOINT ["/bin/busybox", "false"]', 'CMD ["extra"]', "USER scanner", "ENV A=1 B=2"]
    import_image(engine, name, CONTENTS["busybox"](), changes)
    with runner_for(shell, image=name) as runner:
        seen = sh(runner, 'id -u > ~/id; cp ~/id id; echo "$0 $A-$B"', env={"B": None})
    assert (seen.stdout, seen.after["id"].data) == (b"/bin/sh 1-\n", b"1234\n")


def test_a_user_name_that_the_image_lacks_is_a_suite_error(shell, busybox):
    with pytest.raises(SuiteError, match="no user named 'nobody'"):
        runner_for(shell, image=busybox, user="nobody")


def test_a_static_binary_runs_in_an_empty_image(tmp_path, engine, docker_host):
    binary = program(tmp_path, static_busybox().read_bytes())
    binary = binary.rename(binary.with_name("echo"))
    assert run_once(binary, ("{binary}", "hello"), image=image(docker_host, "empty")).stdout == b"hello\n"


def test_a_file_in_the_wrong_format_is_not_handed_to_the_shell(tmp_path, busybox):
    assert "wrong format" in run_once(program(tmp_path, b"exit 0\n"), image=busybox).start_error


def test_a_timeout_leaves_nothing_behind(shell, busybox):
    with runner_for(shell, image=busybox) as runner:
        assert sh(runner, "sleep 600", timeout=0.1).timed_out


def test_closing_during_a_run_leaves_nothing_behind(shell, busybox, engine, label):
    with ThreadPoolExecutor() as pool:
        with runner_for(shell, image=busybox) as runner:
            running = pool.submit(sh, runner, "sleep 600", timeout=600)
            assert eventually(lambda: engine.containers(filters={"label": label}))
            (container,) = engine.containers(filters={"label": label})
        assert {mount["Type"] for mount in container["Mounts"]} == {"volume"}
        volumes = {volume["Name"] for volume in engine.volumes()["Volumes"] or []}
        assert not volumes & {mount["Name"] for mount in container["Mounts"]}
        with pytest.raises(NoVerdict, match="interrupted"):
            running.result()


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.rpartition("/")[2]
        body = b"{}" if self.path == "/v2/" else self.server.content.get(name)
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Type", "application/vnd.docker.distribution.manifest.v2+json")
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body or b"")

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def registry():
    """A registry on loopback, with the images `tool:amd64` and `tool:arm64`."""
    content = {}

    def store(data, kind):
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        content[digest] = data
        return {"mediaType": f"application/vnd.docker.{kind}", "digest": digest, "size": len(data)}

    with ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        layer = io.BytesIO()
        with tarfile.open(fileobj=layer, mode="w") as archive:
            archive.add(static_busybox(), f"port-{server.server_port}")  # a layer that the engine cannot have
        for architecture in ("amd64", "arm64"):
            layers = {"type": "layers", "diff_ids": [store(layer.getvalue(), "")["digest"]]}
            config = {"architecture": architecture, "os": "linux", "config": {}, "rootfs": layers}
            manifest = {
                "schemaVersion": 2,
                "mediaType": "application/vnd.docker.distribution.manifest.v2+json",
                "config": store(json.dumps(config).encode(), "container.image.v1+json"),
                "layers": [store(gzip.compress(layer.getvalue(), 1), "image.rootfs.diff.tar.gzip")],
            }
            content[architecture] = json.dumps(manifest).encode()
            store(content[architecture], "")
        server.content = content
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_missing_image_is_pulled_once_with_progress(engine, registry):
    tasks = []

    class Recorder(Progress):
        @contextmanager
        def task(self, label, total=None, *, in_bytes=False):
            tasks.append(label)
            yield

    for _ in range(2):
        assert ensure_image(engine, f"{registry}/tool:amd64", "amd64", Recorder()).architecture == "amd64"
    assert tasks == [f"Pulling {registry}/tool:amd64"]


def test_a_failed_pull_is_no_verdict(shell, registry):
    with pytest.raises(NoVerdict, match=f"could not pull the image {registry}/tool:absent"):
        runner_for(shell, image=f"{registry}/tool:absent")


def test_an_image_for_another_architecture_is_no_verdict(registry):
    with pytest.raises(NoVerdict, match="amd64"):
        runner_for(build(), "linux-x64", image=f"{registry}/tool:arm64")


def test_an_engine_that_cannot_emulate_is_no_verdict(registry, engine):
    if engine.version()["Arch"] == "arm64" or Path("/proc/sys/fs/binfmt_misc/qemu-aarch64").exists():
        pytest.skip("this engine can run arm64")
    with pytest.raises(NoVerdict, match="has no emulator"):
        runner_for(build(target=TARGETS["linux-arm64"]), "linux-arm64", image=f"{registry}/tool:arm64")
