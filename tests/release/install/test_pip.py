"""[install] with a wheel whose console script starts the specimen."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.files import hash_file
from harness.progress import SILENT
from harness.release.install.installer import Runtime
from harness.release.inventory import installer_for, resolve
from harness.suite.load import load_suite
from harness.suite.selection import Options
from specimen.build import build
from testkit.command import smoke
from testkit.images import CONTENTS, image, import_image
from testkit.services import need
from testkit.suites import write_files
from tests.release.install.packages import linux_x64, run, write_suite, write_wheel

pytestmark = linux_x64
TAG = "manylinux_2_17_x86_64"
MODULE = """
import os, sys
{imports}
def main():
    program = os.path.join(os.path.dirname(__file__), "scanner")
    os.execv(program, [program, *sys.argv[1:]])
"""


def release(folder, imports="", requires=(), python="py3-none", tag=TAG, **suite):
    scanner = build() if tag == TAG else build(target="x86_64-linux-musl", flags=["-dynamic"])
    files = {
        "tool/__init__.py": MODULE.format(imports=imports),
        "tool/scanner": scanner.read_bytes(),
        "INFO/entry_points.txt": "[console_scripts]\ntool = tool:main\n",
    }
    write_wheel(folder, "tool", f"{python}-{tag}", files, requires)
    return write_suite(folder, "pypi:tool", tag, **suite)


def test_a_console_script_runs_with_a_dependency_that_is_not_published_yet(tmp_path):
    release(tmp_path, "import tool_core", ["tool-core==0.3.1"])
    write_wheel(tmp_path, "tool_core", "py3-none-any", {"tool_core.py": ""})
    (artifact,) = run(tmp_path).expect(0).result["artifacts"]
    assert artifact["installed"] == {path.name: hash_file(path) for path in (tmp_path / "dist").iterdir()}


def test_an_undeclared_dependency_fails_though_this_machine_has_it(tmp_path):
    here = ":".join(sys.path)
    run(release(tmp_path, "import pytest"), env={"PYTHONPATH": here}).expect(1, "No module named 'pytest'")


@pytest.mark.parametrize(("status", "code"), [(404, 1), (403, 3)])
def test_a_missing_dependency_is_the_releases_fault_only_if_the_index_says_so(
    tmp_path, registry, status, code
):
    registry.status = status
    run(release(tmp_path, requires=["unpublished>=1"])).expect(
        code, "pip could not" if code == 3 else "unpublished>=1"
    )


@pytest.mark.parametrize("tag", [TAG, "musllinux_1_2_x86_64"], ids=["for here", "for elsewhere"])
def test_a_wheel_for_another_python_is_no_verdict(tmp_path, tag):
    run(release(tmp_path, python="cp36-cp36m", tag=tag)).expect(3, "is not for this Python")


def python_image(engine):
    """Debian's own Python, with as much of its library as a console script needs."""
    python = Path("/usr/bin/python3").resolve()
    library = Path("/usr/lib", python.name)
    need(library.is_dir(), "this machine has no Debian Python")
    linked = subprocess.run(["ldd", python], capture_output=True, text=True, check=True).stdout
    paths = [*map(Path, re.findall(r"(/\S+) \(", linked)), python, *library.glob("*.py")]
    for package in ("encodings", "json", "re", "collections"):
        paths += (library / package).glob("*.py")
    files = CONTENTS["busybox"]() | {str(path)[1:]: path for path in paths}
    files |= {"usr/bin/python3": python.name, "usr/bin/env": "/bin/busybox"}
    import_image(engine, "native-smoke-test/python:local", files)
    return "native-smoke-test/python:local"


@pytest.mark.docker
def test_it_runs_in_an_image_that_has_python_and_in_no_other(tmp_path, engine, docker_host):
    environments = f'[environments.with]\nimage = "{python_image(engine)}"\nuser = 4711\n'
    environments += f'[environments.without]\nimage = "{image(docker_host, "busybox")}"\n'
    release(tmp_path, "assert os.getuid() == 4711", more=environments)
    run(tmp_path, "--env", "with").expect(0)
    run(tmp_path, "--env", "without").expect(3, "has no python3")


def pip_of(folder, version):
    """A PATH whose pip says that it is for that Python, and which is otherwise the real one."""
    script = f'[ "$1" = --version ] && echo "pip 25.0 from /pip (python {version})" && exit\n'
    write_files(folder, {"pip": f'#!/bin/sh\n{script}exec {sys.executable} -m pip "$@"\n'})
    (folder / "pip").chmod(0o755)
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


@pytest.mark.parametrize("source", ["pypi:tool", "dist"])
def test_the_gate_takes_the_wheel_that_the_jobs_python_took(tmp_path, source):
    minor = sys.version_info[1]
    for python in (f"cp3{minor}-cp3{minor}", "cp39-cp39"):
        release(tmp_path, python=python)
    if source == "dist":
        (tmp_path / "smoke.toml").unlink()
        smoke("init", "dist", cwd=tmp_path, env=pip_of(tmp_path / "own", f"3.{minor}")).expect(0)
        assert f'asset = "tool-{{version}}-*-{TAG}.whl"' in (tmp_path / "smoke.toml").read_text()
    job = ("run", tmp_path, "--from", tmp_path / "dist", "--json", tmp_path / "job.json")
    smoke(*job, env=pip_of(tmp_path / "own", f"3.{minor}")).expect(0, f"cp3{minor}")
    gate = ("gate", tmp_path, tmp_path / "job.json", "--from", tmp_path / "dist")
    smoke(*gate, env=pip_of(tmp_path / "other", "3.9")).expect(0, "tested by nothing: tool-0.3.1-cp39")
    write_wheel(tmp_path, "tool", f"cp3{minor}-cp3{minor}-{TAG}", {"tool/scanner": build().read_bytes()})
    smoke(*gate, env=pip_of(tmp_path / "other", "3.9")).expect(1, "is not the file that was tested")


@pytest.mark.parametrize(("platform", "tag"), [("macos-x64", "macosx_13_0_x86_64"), ("windows-x86", "win32")])
def test_a_wheel_is_installed_where_the_system_itself_runs_the_other_processor(tmp_path, platform, tag):
    """As near as Linux comes: the runtime is described as that of such a system."""
    files = {"tool-0.3.1.data/scripts/tool": build(target="x86_64-macos").read_bytes()}
    wheel = write_wheel(tmp_path, "tool", f"py3-none-{tag}", files)
    suite = load_suite(write_suite(tmp_path, "dist", wheel.name, platform=platform))
    found = resolve(suite, Options(), [], SILENT)
    installer = installer_for(suite, found, suite.platforms[platform], found.fetch(suite.platforms[platform]))
    (work := tmp_path / "work").mkdir()
    shutil.copy(wheel, work)
    runtime = Runtime(path=sys.executable, version="3.11.0", libc="", search_path="", is_elsewhere=True)
    assert installer.install(runtime, work / "root", work).command.read_bytes() == min(files.values())
