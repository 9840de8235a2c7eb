"""`nox -s bench [-- PART...]`: whole-process times and memory, as ratios taken in one run.

A part is a module of this package with `rows(scratch)`, which yields (work, measured, ratio, limit).
"""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.timing import ROUNDS
from benchmarks.workloads import JOBS

PARTS = ["runs", "growth", "wheels", "variants", "explore", "audit"]


def main(*parts):
    if unknown := set(parts) - set(PARTS):
        return f"There is no part {min(unknown)}. Choose from: {', '.join(PARTS)}"
    print(f"Medians of up to {ROUNDS} rounds, on {JOBS} cores\n")
    print("| Work | Measured | Ratio | At most |\n|---|---|---|---|")
    missed = []
    with tempfile.TemporaryDirectory() as scratch:
        for part in parts or PARTS:
            for name, measured, ratio, limit in import_module(f"benchmarks.{part}").rows(Path(scratch)):
                print(f"| {name} | {measured} | {ratio:.2f} | {limit} |", flush=True)
                if ratio > limit:
                    missed.append(name)
    return f"\nMissed: {'; '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
