"""`inspect` on every wheel of a release, beside pip and auditwheel. Both sides start with no cache."""

import json
import shlex
import sys

from benchmarks.timing import NATIVE_SMOKE, Command, measure, run_once

PROJECT = "zizmor"
PYTHON = shlex.quote(sys.executable)


def rows(scratch):
    folder = scratch / "wheels" / "work"
    folder.mkdir(parents=True)
    cold = "set -e; rm -rf ../cache ./*.whl; export PIP_NO_CACHE_DIR=1 PIP_QUIET=1"
    inspect = f"{shlex.quote(str(NATIVE_SMOKE))} inspect pypi:{PROJECT} --against none --json result.json"
    ours = Command(["sh", "-c", f"{cold}; {inspect}"])
    run_once(folder, ours)  # the other side is told which wheels there are, free of charge
    result = json.loads((folder / "result.json").read_bytes())
    wheels = sorted({file["asset"] for file in result["artifacts"]})

    steps = [cold]
    for wheel in wheels:
        tag = wheel.removesuffix(".whl").rpartition("-")[2].partition(".")[0]
        options = f"--no-deps --only-binary=:all: --platform {tag}"
        steps.append(f"{PYTHON} -m pip download {options} {PROJECT}=={result['release']}")
        if "linux" in tag:
            steps.append(f"{PYTHON} -m auditwheel show {wheel}")
    theirs = Command(["sh", "-c", "; ".join(steps)])
    inspected, by_hand = measure(folder, ours, theirs)
    measured = f"{inspected.seconds:.2f} s beside pip's and auditwheel's {by_hand.seconds:.2f} s"
    yield f"{len(wheels)} wheels of {PROJECT}, cold", measured, inspected.seconds / by_hand.seconds, 0.5
