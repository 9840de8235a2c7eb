"""Ten times the work, with start-up taken off. Linear growth gives 10, and quadratic 100."""

import json
import random

from benchmarks.timing import measure, run_once
from benchmarks.workloads import RUN, Work, write_suite
from testkit.suites import RELEASE, REPORT, script_suite

LIMIT = 15
RETENTION_LIMIT = 1.3


def printing(folder, places, case):
    """A suite whose binary reports a finding at each of these (line, snippet) places, in no order."""
    findings = [
        {"severity": "info", "evidence": [{"path": "app.py", "line": line, "snippet": snippet}]}
        for line, snippet in places
    ]
    random.Random(0).shuffle(findings)
    files = {
        "smoke.toml": RELEASE + REPORT + 'optional = ["line"]\ntripwire = false',
        "one/case.toml": case,
        "one/repo/app.py": "".join(f"load(key_{number:06}, 1)\n" for number in range(len(places))),
        "one/repo/report.json": json.dumps(findings),
    }
    return script_suite(folder, "exec cat report.json", files)


def at_least(scratch, size):
    lines = range(1, size + 1)
    case = "".join(f'[[finding]]\nat_least = ["app.py:{line}"]\n' for line in lines)
    return printing(scratch / f"at-least-{size}", [(line, "load(") for line in lines], case)


def without_lines(scratch, size):
    places = [(None, f"key_{number:06}") for number in range(size)]
    return printing(scratch / f"without-lines-{size}", places, "other_findings = true")


def masked_lines(scratch, size):
    """Every line has a mask, and they come in another order."""
    lines = [f"file_{number:06} took MS" for number in range(size)]
    snapshot = "\n".join(["{~any-order}", *lines, "{~end}\n"]).replace("MS", "{~duration}")
    random.Random(0).shuffle(lines)
    files = {
        "one/case.toml": 'stdout_file = "expected.txt"',
        "one/expected.txt": snapshot,
        "one/repo/out.txt": "\n".join(lines).replace("MS", "3ms") + "\n",
    }
    return script_suite(scratch / f"masked-lines-{size}", "exec cat out.txt", files)


GROWTH = [
    ("{:,} to {:,} cases", lambda scratch, size: write_suite(scratch, Work(size)), 200),
    ("{:,} to {:,} findings", lambda scratch, size: write_suite(scratch, Work(1, size)), 10_000),
    ("{:,} to {:,} findings expected with `at_least`", at_least, 3_000),
    ("{:,} to {:,} snippets with no line, in one file", without_lines, 5_000),
    ("{:,} to {:,} masked lines of a snapshot, in any order", masked_lines, 10_000),
]


def rows(scratch):
    for name, write, size in GROWTH:
        folders = [write(scratch, each) for each in (1, size, 10 * size)]
        run_once(folders[0], RUN)
        costs = [measure(folder, RUN)[0] for folder in folders]
        for what, unit, (start, few, many) in zip(
            ("time", "memory"), ("s", "MB"), zip(*costs, strict=True), strict=True
        ):
            work = f"{what}, {name.format(size, 10 * size)}"
            yield work, f"{few:.3g} to {many:.3g} {unit}", (many - start) / (few - start), LIMIT
    few, many = (measure(write_suite(scratch, Work(cases, 2000)), RUN)[0].megabytes for cases in (10, 100))
    yield (
        "memory, 10 to 100 passing cases of 1 MB each",
        f"{few:.3g} to {many:.3g} MB",
        many / few,
        RETENTION_LIMIT,
    )
