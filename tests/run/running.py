"""Shorthands for the tests of the runners."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from msgspec.structs import replace

from harness.platforms import parse_platform, this_machine
from harness.run import open_runner
from harness.run.launch import Invocation, Program
from harness.suite.model import Environment

ROOT = Path(__file__).resolve().parents[2]
SCAN = ("{binary}", "match", "{repo}", "--format", "json")


def runner_for(binary, platform=None, **options):
    """A program of this machine, such as /bin/sh, runs where it is. Any other is a release's."""
    binary = Path(binary).absolute()
    is_the_machines = binary.parent in (Path("/bin"), Path("/usr/bin"), Path(sys.executable).parent)
    root = ROOT / "schemas" if is_the_machines or not binary.exists() else binary.parent
    target = parse_platform(platform) if platform else this_machine()
    environment = Environment(name="trial" if options else "host", **options)
    return open_runner(Program(root=root, binary=binary), target, environment)


def run(runner, command, files=None, parent_folder="", **fields):
    """One command in a workspace of its own, with the copy before and after it."""
    with runner.open(files or {}, parent_folder) as workspace:
        before = workspace.snapshot()
        seen = workspace.run(Invocation(command=command, **fields))
        return replace(seen, before=before, after=workspace.snapshot())


def run_once(binary, command=SCAN, platform=None, **options):
    with runner_for(binary, platform, **options) as runner:
        return run(runner, command)


def sh(runner, text, **fields):
    """For a runner whose binary is a shell."""
    return run(runner, ("{binary}", "-c", text), **fields)


def script(text, **fields):
    return Invocation(command=("{binary}", "-c", text), **fields)


def program(folder, content):
    """An executable file, alone in a new folder as a release is."""
    path = folder / "release" / "tool"
    path.parent.mkdir()
    path.write_bytes(content)
    path.chmod(0o755)
    return path


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def has_died(pid):
    def dead():
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(int(pid))], capture_output=True).stdout.strip()
        return state[:1] in (b"", b"Z")

    return eventually(dead)


def smoke(folder, binary, environment=None, platform="linux-x64", timeout=30):
    """Runs a suite of one clean scan through the command line. Returns the exit code, output and result."""
    tables = {
        "release": {"source": "dist"},
        f"platforms.{platform}": {"asset": "tool"},
        "run": {"args": SCAN[1:], "timeout": timeout},
        "report": {"format": "json"},
    } | ({"environments.trial": environment} if environment else {})
    suite = folder / "suite"
    shutil.rmtree(suite, ignore_errors=True)
    (suite / "clean/repo").mkdir(parents=True)
    (suite / "clean/repo/app.py").write_text("print('hello')\n")
    (suite / "clean/case.toml").write_text("exit_code = 0\n")
    lines = []
    for name, table in tables.items():
        lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
    (suite / "smoke.toml").write_text("\n".join(lines))
    options = ["--platform", platform, "--env", "trial" if environment else "host", "--from", binary]
    done = subprocess.run(
        [sys.executable, "-m", "harness", "run", suite, *options, "--json", suite / "result.json"],
        env=os.environ | {"NATIVE_SMOKE_CACHE": str(folder.parent / "runners-cache"), "COLUMNS": "400"},
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert (suite / "result.json").exists(), done.stdout
    return done.returncode, done.stdout, json.loads((suite / "result.json").read_bytes())
