import subprocess
import sys

import pytest

from harness.errors import NoVerdict
from harness.platforms import JVM, Target, this_machine
from harness.run import why_not_runnable
from harness.suite.model import Environment
from tests.run.running import ROOT, run_once, runner_for

HOST = Environment(name="host")


def test_this_machine_and_the_jvm_are_runnable():
    assert why_not_runnable(this_machine(), HOST) is None
    assert why_not_runnable(JVM, HOST) is None


def test_another_system_points_to_inspect():
    with pytest.raises(NoVerdict, match="windows-x64 cannot run on this machine") as raised:
        runner_for("tool.exe", "windows-x64")
    assert "native-smoke inspect" in raised.value.hint


@pytest.mark.parametrize(
    ("target", "options", "reason"),
    [
        (Target("macos", "arm64"), {"image": "any"}, "cannot apply"),
        (Target("linux", "arm64"), {"cpu": "x86-64-v2"}, "cannot apply"),
        (Target("linux", "x64"), {"cpu": "x86-64-v2", "image": "any"}, "both an image and a cpu"),
    ],
)
def test_an_environment_that_does_not_fit_is_refused(target, options, reason):
    assert reason in why_not_runnable(target, Environment(name="trial", **options))


@pytest.mark.skipif(sys.platform != "linux", reason="qemu-user runs on Linux")
def test_a_missing_emulator_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "qemu-s390x" in why_not_runnable(Target("linux", "s390x"), HOST)


def test_no_java_is_no_verdict(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(NoVerdict, match="java was not found"):
        run_once(tmp_path / "tool.jar", ("java", "-jar", "{binary}"), "jvm")


def test_no_engine_is_no_verdict(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    # In a process of its own, because the SDK leaves the refused socket to the garbage collector.
    check = "from tests.run.running import runner_for; runner_for('tool', 'linux-x64', image='any')"
    error = subprocess.run([sys.executable, "-c", check], cwd=ROOT, capture_output=True, text=True).stderr
    assert f"NoVerdict: the Docker engine could not be reached at unix://{tmp_path}/none" in error


def test_a_host_run_imports_no_slow_library():
    check = "import sys, tests.run.running as r; r.run_once('/bin/echo'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", check], cwd=ROOT, capture_output=True, text=True).stdout
    assert "harness.run.host" in loaded.split()
    assert not {"docker", "requests", "tarfile", "ctypes"} & set(loaded.split())
