"""`run` beside the pytest suite that a project would write, and beside the bare binary."""

import sys

from benchmarks.timing import Command, measure, run_once
from benchmarks.workloads import JOBS, RUN, Work, write_suite

OTHERS = {
    "pytest": Command([sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "test_by_hand.py"]),
    # xargs gives 123 because the binary exits 1.
    "xargs": Command(["sh", "-c", f"exec xargs -P {JOBS} -n 2 dist/tool < runs.txt"], 123),
}
RATIOS = [
    ("1 case of a 1 ms binary", Work(1), "pytest", 0.6),
    ("200 cases of a 1 ms binary", Work(200), "pytest", 0.6),
    ("one report of 50,000 findings", Work(1, 50_000), "pytest", 0.15),
    ("100 cases of a 50 ms binary", Work(100, 1, 50), "xargs", 1.2),
]


def rows(scratch):
    for command in (RUN, *OTHERS.values()):  # warms the caches, which every suite shares
        run_once(write_suite(scratch, Work(1)), command)
    for name, work, other, limit in RATIOS:
        (ours, _), (theirs, _) = measure(write_suite(scratch, work), RUN, OTHERS[other])
        yield name, f"{ours:.2f} s beside {other}'s {theirs:.2f} s", ours / theirs, limit
