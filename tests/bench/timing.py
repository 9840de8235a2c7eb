"""The time and peak memory of whole processes."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROUNDS = 7
SECONDS_A_ROW = 40  # fewer rounds for what is slow
NATIVE_SMOKE = Path(sys.executable).with_name("native-smoke")


class Command(NamedTuple):
    words: list
    exit_code: int = 0  # of a run that went right


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run_once(folder, command):
    """This process stays small, since a child's peak starts at its own."""
    variables = os.environ | {
        "NATIVE_SMOKE_CACHE": str(folder.parent / "cache"),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    started = time.perf_counter()
    with subprocess.Popen(command.words, cwd=folder, env=variables, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != command.exit_code:
        sys.exit(f"{command.words} exited {process.returncode} in {folder.name}, so its time means nothing")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))


def measure(folder, *commands):
    """Each command's medians. They take turns, so that a busy moment hits them alike."""
    rounds = []
    deadline = time.monotonic() + SECONDS_A_ROW
    while len(rounds) < ROUNDS and time.monotonic() < deadline:
        rounds.append([run_once(folder, command) for command in commands])
    return [Cost(*map(statistics.median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]
