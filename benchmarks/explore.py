"""`explore` on a target, confined and with its start-up, beside `xargs -P` on the same commands."""

import subprocess
import sys
from pathlib import Path

from benchmarks.timing import NATIVE_SMOKE, Command, measure, run_once
from benchmarks.workloads import JOBS
from testkit.suites import write_files

RUNS = 400
EXPLORE = [NATIVE_SMOKE, "explore", "./tool", "--repo", "sample", "--option=--*", "--budget", str(RUNS)]


def rows(scratch):
    folder = write_files(scratch / "explore", {"sample/a.txt": "word\n"})
    source = Path(__file__).with_name("switches.c")
    subprocess.run(
        [sys.executable, "-m", "ziglang", "cc", "-O2", "-s", source, "-o", folder / "tool"], check=True
    )
    planned = subprocess.run(
        [*EXPLORE, "--dry-run", "--", "a.txt"],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    ).stdout
    commands = [line.removeprefix("first  ") for line in planned.splitlines() if line.startswith("first  ")]
    if len(commands) != RUNS:
        sys.exit(f"explore plans {len(commands)} runs, and not {RUNS}")
    (folder / "runs.txt").write_text("\n".join(commands) + "\n")
    ours = Command(["sh", "-c", 'exec "$@" < /dev/null', "sh", *EXPLORE, "--", "a.txt"])
    xargs = Command(["sh", "-c", f"exec xargs -P {JOBS} -L 1 ./tool < runs.txt"])
    run_once(folder, ours)
    (explored, _), (bare, _) = measure(folder, ours, xargs)
    yield (
        f"explore, {RUNS} runs of a 50 ms binary",
        f"{explored:.2f} s beside xargs's {bare:.2f} s",
        explored / bare,
        1.3,
    )
