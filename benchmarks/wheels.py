"""`inspect` on every wheel of a release, beside pip and auditwheel. Both sides start with no cache."""

import json
import shlex
import sys

from benchmarks.timing import NATIVE_SMOKE, Command, measure, run_once

PYTHON = shlex.quote(sys.executable)


def rows(scratch):
    yield _row(scratch, "zizmor", 0.5, with_auditwheel=True)
    yield _row(scratch, "zuban", 1.2, with_auditwheel=False)  # large programs among 6,000 small files


def _row(scratch, project, limit, *, with_auditwheel):
    folder = scratch / project / "work"
    folder.mkdir(parents=True)
    cold = "set -e; rm -rf ../cache ./*.whl; export PIP_NO_CACHE_DIR=1 PIP_QUIET=1"
    inspect = f"{shlex.quote(str(NATIVE_SMOKE))} inspect pypi:{project} --against none --json result.json"
    ours = Command(["sh", "-c", f"{cold}; {inspect}"])
    run_once(folder, ours)  # the other side is told which wheels there are, free of charge
    result = json.loads((folder / "result.json").read_bytes())
    wheels = sorted({file["asset"] for file in result["artifacts"]})

    steps = [cold]
    for wheel in wheels:
        tag = wheel.removesuffix(".whl").rpartition("-")[2].partition(".")[0]
        options = f"--no-deps --only-binary=:all: --platform {tag}"
        steps.append(f"{PYTHON} -m pip download {options} {project}=={result['release']}")
        if with_auditwheel and "linux" in tag:
            steps.append(f"{PYTHON} -m auditwheel show {wheel}")
    theirs = Command(["sh", "-c", "; ".join(steps)])
    inspected, by_hand = measure(folder, ours, theirs)
    others = "pip's and auditwheel's" if with_auditwheel else "pip's"
    measured = f"{inspected.seconds:.2f} s beside {others} {by_hand.seconds:.2f} s"
    return f"{len(wheels)} wheels of {project}, cold", measured, inspected.seconds / by_hand.seconds, limit
