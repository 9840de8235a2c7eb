"""`nox -s bench`: whole-process times with a warm cache, as ratios taken in one run."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

from tests.bench.workloads import COMMANDS, JOBS, Work, build_emitter, write_suite

ROUNDS = 7
SECONDS_A_ROW = 40  # fewer rounds for what is slow
RATIOS = [
    ("1 case of a 1 ms binary", Work(1), "pytest", 0.75),
    ("200 cases of a 1 ms binary", Work(200), "pytest", 0.75),
    ("one report of 50,000 findings", Work(1, 50_000), "pytest", 0.4),
    ("100 cases of a 50 ms binary", Work(100, 1, 50), "xargs", 1.2),
]
# Ten times the work, start-up taken off. Linear growth gives 10, and quadratic 100.
GROWTH_LIMIT = 15
GROWTH = [
    ("200 to 2,000 cases", Work(200), Work(2000)),
    ("10,000 to 100,000 findings", Work(1, 10_000), Work(1, 100_000)),
]
RETENTION = ("10 to 100 passing cases of 1 MB each", Work(10, 2000), Work(100, 2000), 1.3)


def run_once(tool, folder):
    """Seconds, and peak memory in MB. This process stays small, since a child's peak starts at its own."""
    command, expected = COMMANDS[tool]
    variables = os.environ | {
        "NATIVE_SMOKE_CACHE": str(folder.parent / "cache"),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != expected:
        sys.exit(f"{tool} exited {process.returncode} on {folder.name}, so its time means nothing")
    return time.perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def measure(folder, *tools):
    """Each tool's medians. The tools take turns, so that a busy moment hits them alike."""
    rounds = []
    deadline = time.monotonic() + SECONDS_A_ROW
    while len(rounds) < ROUNDS and time.monotonic() < deadline:
        rounds.append([run_once(tool, folder) for tool in tools])
    return [tuple(map(statistics.median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]


def rows(suite):
    alone = cache(lambda work: measure(suite(work), "native-smoke")[0])
    for tool in COMMANDS:  # warms the caches, which every suite shares
        run_once(tool, suite(Work(1)))
    for name, work, other, limit in RATIOS:
        (ours, _), (theirs, _) = measure(suite(work), "native-smoke", other)
        yield name, f"{ours:.2f} s beside {other}'s {theirs:.2f} s", ours / theirs, limit
    for name, small, large in GROWTH:
        for index, (what, unit) in enumerate([("time", "s"), ("memory", "MB")]):
            start, few, many = (alone(work)[index] for work in (Work(1), small, large))
            yield (
                f"{what}, {name}",
                f"{few:.3g} to {many:.3g} {unit}",
                (many - start) / (few - start),
                GROWTH_LIMIT,
            )
    name, few, many, limit = RETENTION
    yield (
        f"memory, {name}",
        f"{alone(few)[1]:.3g} to {alone(many)[1]:.3g} MB",
        alone(many)[1] / alone(few)[1],
        limit,
    )


def main():
    print(f"Medians of up to {ROUNDS} rounds, on {JOBS} cores\n")
    print("| Work | Measured | Ratio | At most |\n|---|---|---|---|")
    missed = []
    with tempfile.TemporaryDirectory() as scratch:
        emitter = build_emitter(Path(scratch))
        for name, measured, ratio, limit in rows(lambda work: write_suite(Path(scratch), emitter, work)):
            print(f"| {name} | {measured} | {ratio:.2f} | {limit} |", flush=True)
            missed += [name] * (ratio > limit)
    return f"\nMissed: {'; '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main())
