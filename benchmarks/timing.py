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
# A child's peak starts at its parent's, so a small process starts each command.
STOPWATCH = """
import resource, subprocess, sys, time
started = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(code, time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Command(NamedTuple):
    words: list
    exit_code: int = 0  # of a run that went right


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run_once(folder, command):
    variables = os.environ | {
        "NATIVE_SMOKE_CACHE": str(folder.parent / "cache"),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    words = [sys.executable, "-I", "-S", "-c", STOPWATCH, *map(str, command.words)]
    told = subprocess.run(words, cwd=folder, env=variables, stdout=subprocess.PIPE, check=True).stdout
    code, seconds, peak = map(float, told.split())
    if code != command.exit_code:
        sys.exit(f"{command.words} exited {code:.0f} in {folder.name}, so its time means nothing")
    return Cost(seconds, peak / (1e6 if sys.platform == "darwin" else 1e3))


def measure(folder, *commands):
    """Each command's medians. They take turns, so that a busy moment hits them alike."""
    rounds = []
    deadline = time.monotonic() + SECONDS_A_ROW
    while len(rounds) < ROUNDS and time.monotonic() < deadline:
        rounds.append([run_once(folder, command) for command in commands])
    return [Cost(*map(statistics.median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]
