import re
import shutil
from pathlib import Path

import pytest

from harness.errors import NoVerdict
from harness.platforms import Target, this_machine
from harness.run.launch import EMULATION_STRETCH
from harness.run.runner import Unsupported
from harness.tree import Entry
from specimen.build import TARGETS, build
from testkit.services import need
from tests.run.running import SCAN, program, run, run_once, runner_for, smoke

pytestmark = pytest.mark.qemu
ARM = TARGETS["linux-arm64"]
CROSS_LIBC = Path("/usr/aarch64-linux-gnu")


@pytest.fixture(autouse=True)
def _qemu(monkeypatch):
    monkeypatch.delenv("QEMU_LD_PREFIX", raising=False)
    need(this_machine() == Target("linux", "x64"), "these tests emulate from linux-x64")
    need(shutil.which("qemu-aarch64") and shutil.which("qemu-x86_64"), "qemu-user is not installed")
    need((CROSS_LIBC / "lib/libc.so.6").exists(), "libc6-arm64-cross is not installed")


def test_an_arm64_binary_runs_emulated_beside_this_machines_programs():
    with runner_for(build(target=ARM), "linux-arm64") as runner:
        assert run(runner, ("true",)).exit_code == 0
        seen = run(runner, SCAN)
    assert runner.emulated
    assert (seen.exit_code, seen.stdout.strip(), seen.stderr) == (0, b"[]", b"")
    assert (seen.command[0], seen.peak_memory) == (seen.binary, None)


def test_a_program_that_the_tool_built_is_emulated_too():
    built = {"a.out": Entry(build(target=ARM).read_bytes(), executable=True)}
    with runner_for(build(target=ARM), "linux-arm64") as runner:
        assert run(runner, ("{repo}/a.out", "--version"), built).exit_code == 0


def test_the_binary_sees_the_page_size_that_was_asked_for():
    with runner_for(build(target=ARM), "linux-arm64") as runner:
        seen = run(runner, SCAN, page_size=65536, env={"QEMU_SET_ENV": "LD_SHOW_AUXV=1"})
    assert re.search(rb"AT_PAGESZ: +65536", seen.stdout), seen


def test_a_qemu_that_ignores_the_page_size_is_not_believed(tmp_path, monkeypatch):
    warning = "qemu-aarch64: warning: Deprecated page size option cannot change host page size (4096)"
    qemu = program(tmp_path, f"#!/bin/sh\necho '{warning}' >&2\n".encode())
    monkeypatch.setenv("PATH", str(qemu.rename(qemu.with_name("qemu-aarch64")).parent))
    with runner_for(build(target=ARM), "linux-arm64") as runner, pytest.raises(Unsupported, match="qemu"):
        run(runner, SCAN, page_size=16384)


def test_a_crash_leaves_no_trace_of_qemu():
    seen = run_once(build("segfault"), cpu="x86-64-v3")
    assert (seen.signal, seen.stderr, seen.after) == ("SIGSEGV", b"", {})


def test_timeouts_are_stretched():
    with runner_for(build("hang"), cpu="x86-64") as runner:
        assert run(runner, command=SCAN, timeout=0.02).timed_out == 0.02 * EMULATION_STRETCH


@pytest.mark.parametrize(
    "fields",
    [{"command": ("env", "{binary}")}, {"command": ("sh", "-c", "$T"), "env": {"T": "{binary}"}}],
)
def test_a_command_that_would_escape_the_emulator_is_refused(fields):
    with (
        runner_for(build(), cpu="x86-64-v2") as runner,
        pytest.raises(NoVerdict, match="outside the emulator"),
    ):
        run(runner, **fields)


def test_a_script_is_refused(tmp_path):
    with pytest.raises(NoVerdict, match="is a script"):
        runner_for(program(tmp_path, b"#!/bin/sh\n"), cpu="x86-64-v2")


def test_a_file_for_another_architecture_does_not_start():
    assert "wrong format" in run_once(build(), platform="linux-arm64").start_error


@pytest.mark.parametrize(("platform", "level"), [("linux-x64", "x86-64-v4"), ("linux-arm64", "armv8.1-a")])
def test_a_level_beyond_qemu_is_no_verdict(platform, level):
    with pytest.raises(NoVerdict, match=level):
        runner_for(build(), platform, cpu=level)


@pytest.mark.parametrize("level", ["armv8-a", "armv8.2-a"])
def test_arm_levels_run(level):
    assert run_once(build(target=ARM), platform="linux-arm64", cpu=level).exit_code == 0


def test_a_missing_cross_loader_is_no_verdict_until_a_prefix_has_it(tmp_path, monkeypatch):
    binary = program(tmp_path, build(target=ARM).read_bytes().replace(b"/lib/ld-linux", b"/own/ld-linux"))
    with pytest.raises(NoVerdict, match="its loader /own/ld-linux-aarch64"):
        runner_for(binary, "linux-arm64")
    for name in ("own", "lib"):
        (tmp_path / name).symlink_to(CROSS_LIBC / "lib")
    monkeypatch.setenv("QEMU_LD_PREFIX", str(tmp_path))
    assert run_once(binary, platform="linux-arm64").exit_code == 0


def test_a_missing_cross_library_is_no_verdict(tmp_path):
    binary = program(tmp_path, build(target=ARM).read_bytes().replace(b"libc.so.6", b"libq.so.6"))
    with pytest.raises(NoVerdict, match=r"libq\.so\.6"):
        run_once(binary, platform="linux-arm64")


def test_a_v3_build_dies_on_v2_and_passes_on_v3(tmp_path):
    binary = build(flags=["-mcpu=x86_64_v3"])
    code, output, _ = smoke(tmp_path, binary, {"cpu": "x86-64-v2"})
    assert code == 1, output
    assert "SIGILL" in output
    assert "min_cpu" in output or "processor" in output
    code, output, result = smoke(tmp_path, binary, {"cpu": "x86-64-v3"})
    assert (code, result["cases"][0]["emulated"]) == (0, True), output


def test_the_result_says_that_arm64_was_emulated(tmp_path):
    code, output, result = smoke(tmp_path, build(target=ARM), platform="linux-arm64")
    assert (code, result["cases"][0]["emulated"]) == (0, True), output
    assert "emulated" in output
