"""A package that has a command and no native file of its own, through the installers."""

import shutil

import pytest

from harness.errors import NoVerdict
from harness.files import hash_file
from harness.progress import SILENT
from harness.release.artifact import Artifact
from harness.release.inventory import installer_for
from harness.release.sources import open_release
from harness.run import open_runner
from harness.run.installation import installed
from harness.suite.load import load_suite
from harness.suite.model import Environment
from specimen.build import TARGETS, build
from testkit.services import need
from tests.release.install.packages import linux_x64, write_suite, write_tarball, write_wheel
from tests.run.running import run

pytestmark = linux_x64
HOST = Environment(name="host")
ENTRY_POINT = {"INFO/entry_points.txt": "[console_scripts]\ntool = tool:main\n"}


def installer_of(package, source, asset, member=None):
    """The artifact's binary is `member`, or else the package's own file."""
    folder = package.parents[1]
    suite = load_suite(write_suite(folder, source, asset))
    root = folder / "unpacked"
    if package.suffix == ".whl":
        shutil.unpack_archive(package, root, "zip")
    else:
        shutil.unpack_archive(package, root, filter="data")
    binary = root / member if member else package
    artifact = Artifact(
        asset=package.name,
        sha256=hash_file(package),
        root=root,
        packed=package,
        platform="linux-x64",
        binary=binary,
        binary_sha256=hash_file(binary),
    )
    release = open_release(suite.table.release, [], folder=folder, source=str(package.parent), tag="0.3.1")
    return installer_for(suite, release, suite.platforms["linux-x64"], artifact)


def output_of(installer):
    with (
        installed(installer, HOST, SILENT) as program,
        open_runner(program, installer.target, HOST) as runner,
    ):
        seen = run(runner, ("{binary}", "--version"))
    assert (seen.exit_code, seen.stderr) == (0, b"")
    return seen.stdout.decode()


def test_a_pure_wheel_gets_the_platforms_wheel_of_an_unpublished_dependency(tmp_path):
    code = "import os, sys\ndef main(): os.execvp('scanner', sys.argv)"
    wheel = write_wheel(tmp_path, "tool", "py3-none-any", ENTRY_POINT | {"tool.py": code}, ["core"])
    for tag, platform in (("manylinux_2_17_x86_64", "linux-x64"), ("manylinux_2_17_aarch64", "linux-arm64")):
        scanner = build(target=TARGETS[platform]).read_bytes()
        write_wheel(tmp_path, "core", f"py3-none-{tag}", {"core-0.3.1.data/scripts/scanner": scanner})
    installer = installer_of(wheel, "pypi:tool", "any")
    assert "0.3.1" in output_of(installer)
    assert list(installer.hashes) == [wheel.name, "core-0.3.1-py3-none-manylinux_2_17_x86_64.whl"]


def test_a_script_may_get_another_first_line_from_pip(tmp_path):
    script = "tool-0.3.1.data/scripts/tool"
    wheel = write_wheel(tmp_path, "tool", "py3-none-any", {script: "#!python\nprint('moo')"})
    assert output_of(installer_of(wheel, "pypi:tool", "any", script)) == "moo\n"


def test_a_setting_that_keeps_the_package_out_is_no_verdict(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_DRY_RUN", "1")
    wheel = write_wheel(tmp_path, "tool", "py3-none-any", ENTRY_POINT | {"tool.py": ""})
    with pytest.raises(NoVerdict, match="no file with those bytes"):
        output_of(installer_of(wheel, "pypi:tool", "any"))


@pytest.mark.parametrize("member", [None, "package/cli.js"])
def test_a_javascript_command_starts_the_program_of_its_dependency(tmp_path, member):
    need(shutil.which("npm"), "npm is not installed")
    code = """#!/usr/bin/env node
require("child_process").execFileSync(require.resolve("core/scanner"), ["--version"], {stdio: "inherit"});
"""
    manifest = {"name": "tool", "bin": "cli.js", "dependencies": {"core": "*"}}
    tarball = write_tarball(tmp_path, manifest, {"cli.js": code})
    write_tarball(tmp_path, {"name": "core"}, {"scanner": build().read_bytes()})
    assert "0.3.1" in output_of(installer_of(tarball, "npm:tool", "tool", member))
