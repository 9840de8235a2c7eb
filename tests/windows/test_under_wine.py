"""The harness on Windows CPython, under Wine."""

import json
import re

import pytest

from specimen.build import TARGETS, build
from testkit import conda
from testkit.command import smoke
from tests.release.install.packages import write_suite, write_tarball
from tests.servers.serving import esbuild_suite
from tests.support.wine import ROOT, running_wine, windows_path

pytestmark = pytest.mark.wine


@pytest.fixture(scope="module")
def wine():
    with running_wine() as wine:
        yield wine


def run_suite(wine, folder, fault, *options):
    binary = build(fault, target=TARGETS["windows-x64"])
    result = folder / "result.json"
    done = wine.run_python(
        *("-m", "harness", "run", "fixtures/docswatcher", "--release", "v0.3.1", *options),
        *("--from", windows_path(binary), "--json", windows_path(result)),
        env={"NATIVE_SMOKE_CACHE": windows_path(folder / "cache"), "PYTHONIOENCODING": "cp1252"},
    )
    output = (done.stdout + done.stderr).decode("cp1252")
    assert result.exists(), output
    return done.returncode, output, json.loads(result.read_bytes())


def test_the_runners_own_tests_pass(wine):
    tests = "tests/windows/test_runner.py"
    done = wine.run_python(
        "-m", "pytest", tests, "--noconftest", "-p", "no:cacheprovider", "-q", "--tb=short"
    )
    output = (done.stdout + done.stderr).decode(errors="replace")
    written = len(re.findall(r"^def test_", (ROOT / tests).read_text(encoding="utf-8"), re.MULTILINE))
    assert done.returncode == 0, output
    assert f"{written} passed" in output


def test_the_windows_build_passes_the_suite(wine, tmp_path):
    code, output, result = run_suite(wine, tmp_path, None)
    assert (code, result["machine"]["os"]) == (0, "windows"), output
    assert {(case["platform"], case["verdict"]) for case in result["cases"]} == {("windows-x64", "pass")}


def test_the_hollow_build_fails_it_readably(wine, tmp_path):
    code, output, _ = run_suite(wine, tmp_path, "hollow-findings")
    assert code == 1, output
    assert "empty objects" in output
    assert not re.search(r"Traceback|\\u[0-9a-f]{4}|\x1b|â", output)


def test_a_crash_is_reported_by_its_status(wine, tmp_path):
    code, output, _ = run_suite(wine, tmp_path, "segfault", "--case", "clean*")
    assert code == 1, output
    assert "STATUS_ACCESS_VIOLATION" in output


@pytest.mark.parametrize(("platform", "cpu"), [("windows-x64", "x64"), ("windows-x86", "ia32")])
def test_npm_10_installs_into_its_own_folder(wine, tmp_path, platform, cpu):
    """The command is node, as Wine's cmd.exe cannot run the shim that npm writes."""
    node = conda.cached("windows-node", lambda into: conda.install(into, "win-64", "nodejs=20"))
    assert json.loads((node / "node_modules/npm/package.json").read_bytes())["version"].startswith("10.")
    write_tarball(tmp_path, {"name": "tool"}, {"index.js": "module.exports = process.arch"})
    case = f"""args = ["-p", "require('tool')"]\nstdout_matches = "{cpu}"\n"""
    suite = write_suite(tmp_path, "npm:tool", "tool", platform=platform, case=case) / "smoke.toml"
    suite.write_text(suite.read_text().replace('command = "tool"', 'command = "node"'))
    variables = {
        "NATIVE_SMOKE_CACHE": windows_path(tmp_path / "cache"),
        "WINEPATH": f"{windows_path(node)};{windows_path(wine.python.parent / 'Library/bin')}",
        "npm_config_offline": "true",
    }
    arguments = ["run", "--from", "dist", "--platform", platform]
    done = wine.run_python("-m", "harness", *arguments, env=variables, cwd=tmp_path)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")


def test_a_real_http_server(wine, tmp_path):
    esbuild_suite(tmp_path, "windows-x64", "win32-x64")
    fetched = smoke("fetch", tmp_path, "--platform", "windows-x64", "--to", tmp_path / ".tool").expect(0)
    arguments = ["run", "--from", windows_path(fetched.stdout.strip())]
    variables = {"NATIVE_SMOKE_CACHE": windows_path(tmp_path / ".cache")}
    output = wine.run_python("-m", "harness", *arguments, env=variables, cwd=tmp_path).stdout.decode()
    for phrase in ("1 passed, 2 failed", "$[0]  {}", "it exited 1 before it was ready"):
        assert phrase in output
