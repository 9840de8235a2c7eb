"""[install] with a launcher and a platform's package, as `npm pack` leaves them."""

import os
import shutil
import subprocess

import pytest

from harness.files import hash_file
from specimen.build import TARGETS, build
from testkit import conda
from testkit.command import smoke
from testkit.services import need
from tests.release.install.packages import linux_x64, run, write_suite, write_tarball
from tests.release.sources.packages import addon

pytestmark = linux_x64
LAUNCHER = """#!/usr/bin/env node
const program = require.resolve(`tool-linux-${process.arch}/tool`);
const done = require("child_process").spawnSync(program, process.argv.slice(2), {stdio: "inherit"});
done.signal ? process.kill(process.pid, done.signal) : process.exit(done.status);
"""


@pytest.fixture(autouse=True)
def _npm():
    need(shutil.which("npm"), "npm is not installed")


def release(folder, manifest=None, code=LAUNCHER, arch="x64", binary=None, **suite):
    native = f"tool-linux-{arch}"
    write_tarball(
        folder, {"name": native, "os": ["linux"], "cpu": [arch]}, {"tool": (binary or build()).read_bytes()}
    )
    optional = {native: "0.3.1", "tool-darwin-arm64": "0.3.1"}
    launcher = {"name": "tool", "bin": {"tool": "cli.js"}, "optionalDependencies": optional}
    write_tarball(folder, launcher | (manifest or {}), {"cli.js": code})
    return write_suite(folder, "npm:tool", native, platform=f"linux-{arch}", **suite)


def test_the_gate_knows_every_tarball_that_was_installed(tmp_path):
    release(
        tmp_path,
        {"dependencies": {"tool-core": "^2"}, "optionalDependencies": {"tool-linux-x64": "0.3.1"}},
        LAUNCHER.replace("const p", "require('tool-core'); const p"),
    )
    write_tarball(tmp_path, {"name": "tool-core", "version": "2.1.0"}, {"index.js": ""})
    dist, result = tmp_path / "dist", tmp_path / "result.json"
    smoke("run", tmp_path, "--from", dist, "--json", result).expect(0)
    for tarball in dist.iterdir():
        assert f'"{tarball.name}": "{hash_file(tarball)}"' in result.read_text()
    gate = ("gate", tmp_path, result, "--from", dist)
    assert "tested by nothing" not in smoke(*gate).expect(0).text
    release(tmp_path, code=LAUNCHER + "// changed")
    smoke(*gate).expect(1, "tool-0.3.1.tgz is not the file that was tested")


@pytest.mark.parametrize(
    ("manifest", "code", "message"),
    [
        ({"optionalDependencies": {}}, 1, "does not depend on tool-linux-x64"),
        ({"optionalDependencies": {"tool-linux-x64": "0.3.0"}}, 1, "asks for tool-linux-x64@0.3.0"),
        ({"dependencies": {"unpublished": "1.0.0"}}, 1, "unpublished"),
        ({"dependencies": {"core": "workspace:*"}}, 1, "workspace:"),
        ({"bin": {"tool": "dist/cli.js"}}, 1, "dist/cli.js"),
        ({"engines": {"node": ">= 999"}}, 3, "needs node >= 999"),
    ],
)
def test_a_package_that_cannot_be_installed_is_explained(tmp_path, manifest, code, message):
    run(release(tmp_path, manifest)).expect(code, message)


def test_a_registry_that_refuses_is_no_fault_of_the_release(tmp_path, registry):
    registry.status = 403
    run(release(tmp_path, {"dependencies": {"left-pad": "1"}})).expect(3, "npm could not install")


def test_with_cannot_replace_the_launcher(tmp_path):
    run(release(tmp_path, install='with = ["tool@0.3.0"]')).expect(2, "would replace a package under test")


def test_a_folder_whose_name_begins_with_npm_is_no_registry(tmp_path):
    (release(tmp_path) / "dist").rename(tmp_path / "npm-packs")
    write_suite(tmp_path, "npm-packs", "tool-linux-x64-*.tgz", 'package = "tool"')
    smoke("run", tmp_path).expect(0)


def test_no_node_is_no_verdict(tmp_path):
    run(release(tmp_path), env={"PATH": tmp_path}).expect(3, "node is not on the PATH")


def test_install_scripts_run_only_when_asked_and_see_no_token(tmp_path):
    manifest = {"scripts": {"postinstall": 'echo "token=[$GH_TOKEN]" >&2; exit 1'}}
    run(release(tmp_path, manifest)).expect(0)
    release(tmp_path, manifest, install="scripts = true")
    run(tmp_path, env={"GH_TOKEN": "secret"}).expect(1, "the install script of tool fails", "token=[]")


def test_a_script_that_changes_the_inspected_file_leaves_no_verdict(tmp_path):
    manifest = {"scripts": {"postinstall": "echo >> ../tool-linux-x64/tool"}}
    run(release(tmp_path, manifest, install="scripts = true")).expect(3, "no file with those bytes")


@pytest.mark.qemu
def test_the_program_behind_a_launcher_runs_on_the_emulated_processor(tmp_path):
    need(shutil.which("qemu-x86_64"), "qemu-user is not installed")
    old = '[environments.old]\ncpu = "x86-64-v2"\n'
    release(tmp_path, binary=build(flags=["-mcpu=x86_64_v3"]), more=old)
    run(tmp_path, "--env", "old").expect(1, "SIGILL")


@pytest.mark.qemu
def test_a_launcher_chooses_the_program_of_a_foreign_processor(tmp_path):
    need(shutil.which("qemu-aarch64"), "qemu-user is not installed")
    release(tmp_path, arch="arm64", binary=build(target=TARGETS["linux-arm64"]))
    run(tmp_path, "--platform", "linux-arm64").expect(0, "emulated")


def test_a_platforms_package_is_installed_with_the_package_of_its_libraries(tmp_path):
    fields = {"os": ["linux"], "cpu": ["x64"]}
    parts = dict.fromkeys(["tool-linux-x64", "tool-libs-linux-x64"], "0.3.1")
    code = LAUNCHER.replace("const p", "require.resolve('tool-libs-linux-x64/libcore.so'); const p")
    release(tmp_path, {"optionalDependencies": parts}, code)
    write_tarball(tmp_path, {"name": "tool-libs-linux-x64", **fields}, {"libcore.so": addon()})
    fields |= {"name": "tool-linux-x64", "optionalDependencies": {"tool-libs-linux-x64": "0.3.1"}}
    write_tarball(tmp_path, fields, {"tool": build().read_bytes()})
    with (tmp_path / "smoke.toml").open("a") as suite:
        suite.write('[platforms.linux-x64-libs]\nasset = "tool-libs-linux-x64"\ninspect_only = true\n')
    run(tmp_path).expect(0)


@pytest.fixture(scope="module")
def npm_12():
    """Before `registry` points npm at nothing."""

    def install(folder):
        conda.install(folder, "linux-64", "nodejs=24")
        command = ["npm", "install", "--global", f"--prefix={folder}", "npm@12"]
        subprocess.run(command, env=os.environ | {"PATH": on_path(folder)}, check=True)

    def on_path(folder):
        return f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"

    return {"PATH": on_path(conda.cached("npm-12", install))}


@pytest.mark.registry
def test_npm_12_runs_the_install_scripts_that_were_asked_for(tmp_path, npm_12):
    release(tmp_path, {"scripts": {"postinstall": "exit 7"}}, install="scripts = true")
    run(tmp_path, env=npm_12).expect(1, "the install script of tool fails")
    release(tmp_path, {"scripts": {"postinstall": "exit 0"}}, install="scripts = true")
    run(tmp_path, env=npm_12).expect(0)
