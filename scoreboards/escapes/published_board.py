"""`nox -s published [-- NAME... | --write]`: the score on real releases, with nothing written by hand."""

import argparse
import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from scoreboards.escapes.page import PAGE, write_part
from scoreboards.escapes.published import FRESH, KNOWN, Defect
from scoreboards.escapes.published_trial import Trial
from testkit.suites import HERE

HEADING = (
    "| Release | Defect | native-smoke | Healthy twin | `--version` | auditwheel |\n|---|---|---|---|---|---|"
)
NOT_GREEN = {1: "**red**", 2: "**refused**", 3: "**no verdict**"}


@dataclass
class Score:
    defect: Defect
    answer: str
    twin: dict[str, int]  # the exit code of each command that was not green
    version: str
    auditwheel: str


def main():
    parser = argparse.ArgumentParser(prog="nox -s published --")
    parser.add_argument("names", nargs="*", help="only the rows that start so, such as ruff or 'ruff 0.0.45'")
    parser.add_argument("--keep", type=Path, help="keep each outcome in this folder, and reuse those there")
    parser.add_argument("--harness", type=Path, help="score this native-smoke command instead")
    parser.add_argument("--write", action="store_true", help=f"update {PAGE.name}")
    options = parser.parse_args()
    for name in options.names:
        if not any(defect.name.startswith(name) for defect in FRESH + KNOWN):
            parser.error(f"no row starts with {name!r}")
    if options.names and options.write:
        parser.error("--write needs all rows")
    if HERE != "linux-x64":
        return "The scoreboard runs on Linux x64."

    harness = [options.harness.absolute()] if options.harness else [sys.executable, "-m", "harness"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(options.keep or scratch).absolute()
        for part, defects in (("fresh", FRESH), ("known", KNOWN)):
            chosen = [defect for defect in defects if defect.name.startswith(tuple(options.names or [""]))]
            if not chosen:
                continue
            print(HEADING)
            scores = []
            for defect in chosen:
                scores.append(score(Trial(defect, harness, folder)))
                print(row(scores[-1]), flush=True)
            print(f"\n{totals(scores, part)}\n")
            if options.write:
                write_part(part, [totals(scores, part), "", HEADING, *map(row, scores)])
    return 0


def score(trial):
    defect = trial.defect
    twin = {command: trial.outcome(command, defect.twin)["code"] for command in trial.commands}
    twin["init"] = trial.init()["code"]
    return Score(
        defect,
        _answer(trial),
        {command: code for command, code in twin.items() if code},
        _baseline(trial.version_exits_0, defect),
        _baseline(trial.auditwheel_agrees, defect),
    )


def _answer(trial):
    """The first command that fails with the sign, and does not say the same of the twin."""
    defect, warned, red = trial.defect, [], []
    for command in trial.commands:
        broken, twin = trial.outcome(command, defect.broken), trial.outcome(command, defect.twin)
        says, twin_says = (_verdicts_with(defect.sign, outcome) for outcome in (broken, twin))
        if broken["code"] == 1 and "fail" in says - twin_says:
            return f"caught by `{command}`"
        if "warn" in says - twin_says:
            warned.append(command)
        if broken["code"] == 1:
            red.append(command)
    if re.search(defect.sign, trial.init()["text"]):
        return f"**missed**: only `init` names it, on {defect.before}"
    if warned:
        return f"**missed**: `{warned[0]}` only warns"
    if red:
        return f"**missed**: `{red[0]}` is red, but not for this"
    return "**missed**"


def _verdicts_with(sign, outcome):
    return {
        verdict for verdict in ("fail", "warn") if any(re.search(sign, said) for said in outcome[verdict])
    }


def _baseline(passes, defect):
    if passes(defect.broken) is None:
        return "-"
    if not passes(defect.broken) and passes(defect.twin):
        return "caught"
    return "missed"


def row(score):
    defect = score.defect
    what = f"{defect.what} ({defect.report})" if defect.report else defect.what
    twin = ", ".join(f"`{command}` {NOT_GREEN.get(code, code)}" for command, code in score.twin.items())
    twin = f"{defect.twin}: {twin or 'green'}"
    return f"| {' | '.join([defect.name, what, score.answer, twin, score.version, score.auditwheel])} |"


def totals(scores, part):
    caught = sum(score.answer.startswith("caught") for score in scores)
    green = sum(not score.twin for score in scores)
    version = sum(score.version == "caught" for score in scores)
    auditwheel = sum(score.auditwheel == "caught" for score in scores)
    return (
        f"**{caught} of {len(scores)} {part} defects are caught.** Green twins: {green}. "
        f"`--version` catches {version}, and auditwheel {auditwheel}."
    )


if __name__ == "__main__":
    sys.exit(main())
