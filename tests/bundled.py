"""Runs the suites in fixtures/ for the nox sessions: `python -m tests.bundled [PLATFORM]`.

With no platform it runs each suite for this machine. With one, it inspects that platform's files, and
runs them if this machine can.
"""

import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

from harness.platforms import parse_platform, this_machine
from harness.runners import why_not_runnable
from harness.suite.load import load_suite
from harness.suite.model import HOST, Environment
from tests.specimen.stand_in import stand_in

SUITES = [Path("fixtures", name) for name in ("docswatcher", "closure-compiler", "zizmor")]
STAND_IN_NOTICE = """This is a STAND-IN for DocsWatcher: tests/specimen, built here and served on loopback.
For the real release from GitHub, run: nox -s smoke -- fixtures/docswatcher"""
OUTCOMES = {0: "passed", 1: "FAILED", 2: "WRONG SUITE", 3: "NO VERDICT"}


def main(platform=None):
    name = platform or str(this_machine())
    obstacle = why_not_runnable(parse_platform(name), Environment(name=HOST))
    commands = ["inspect"] * bool(platform) + ["run"] * (not obstacle)
    did = {"inspect": "inspected", "run": "ran"}
    summary, codes = [], []
    for suite in SUITES:
        if name not in load_suite(suite).platforms:
            summary.append(f"{suite.name}: has no {name} release")
            continue
        is_stand_in = suite.name == "docswatcher"
        print(f"\n== {suite.name}", *[STAND_IN_NOTICE] * is_stand_in, sep="\n", flush=True)
        with stand_in(platform=name) if is_stand_in else nullcontext({}) as variables:
            flags = ["--platform", name] if platform else []
            results = [_native_smoke([command, str(suite), *flags], variables) for command in commands]
        codes += results
        steps = [
            f"{did[step]}, {OUTCOMES.get(code, code)}" for step, code in zip(commands, results, strict=True)
        ]
        summary.append(f"{suite.name}{' (stand-in)' * is_stand_in}: {'; '.join(steps)}")
    print(f"\n== {name}", *summary, *[f"Not run: {obstacle}"] * bool(obstacle), sep="\n")
    return 1 if 1 in codes else max(codes, key=abs, default=3)


def _native_smoke(arguments, variables):
    return subprocess.run(
        [sys.executable, "-m", "harness", *arguments], env=os.environ | variables
    ).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
