"""esbuild's server in a container that has nothing else, and under qemu. tests/windows has it under Wine."""

import shutil

import pytest

from testkit import relay
from testkit.command import smoke
from testkit.docker_engine import docker_host  # noqa: F401
from testkit.images import image, static_busybox
from testkit.services import need
from testkit.suites import HERE, write_files
from tests.run.conftest import engine  # noqa: F401
from tests.servers.serving import esbuild_suite

pytestmark = pytest.mark.skipif(HERE != "linux-x64", reason="the files are for this platform")


def test_the_relay_is_compiled_from_its_source():
    assert relay.COMPILED.read_text() == relay.compiled_text()


@pytest.mark.docker
@pytest.mark.registry
def test_in_an_empty_image_with_no_network(tmp_path, engine, docker_host):  # noqa: F811
    place = f'[environments.bare]\nimage = "{image(docker_host, "empty")}"\nuser = 4711\nread_only = true'
    esbuild_suite(tmp_path, "linux-x64", "linux-x64", place)
    done = smoke("run", tmp_path, "--env", "bare")
    done.expect(1, "1 passed, 2 failed", "$[0]  {}", "step 1: it exited 1 before it was ready")


@pytest.mark.docker
def test_the_steps_in_a_container_share_a_loopback(tmp_path, engine, docker_host):  # noqa: F811
    serve = '[[step]]\nargs = ["httpd", "-f", "-p", "127.0.0.1:{port}"]\nbackground = true\n'
    get = '[[step]]\nargs = ["wget", "-qO-", "http://127.0.0.1:{port}/a.txt"]\nstdout_matches = "hello"\n'
    listen = '["nc", "-ll", "-p", "{port}", "-e", "/bin/busybox", "sleep", "99"]'
    stall = f"[[step]]\nargs = {listen}\nbackground = true\n"
    files = {
        "smoke.toml": f'[release]\nsource = "dist"\n[platforms.{HERE}]\nasset = "busybox"\n'
        f'[environments.box]\nimage = "{image(docker_host, "busybox")}"',
        "dist/busybox": static_busybox().read_bytes(),
        "client/case.toml": serve + get,
        "client/repo/a.txt": "hello",
        "stalls/case.toml": f'{stall}[[step]]\nhttp = "GET /"\ntimeout = 3',
    }
    smoke("run", write_files(tmp_path, files), "--env", "box").expect(1, "1 passed, 1 failed", "within 3 s")


@pytest.mark.qemu
@pytest.mark.registry
def test_under_qemu(tmp_path):
    need(shutil.which("qemu-aarch64"), "qemu-user is not installed")
    done = smoke("run", esbuild_suite(tmp_path, "linux-arm64", "linux-arm64"), "--platform", "linux-arm64")
    done.expect(1, "(emulated)", "1 passed, 2 failed", "$[0]  {}", "before it was ready")
