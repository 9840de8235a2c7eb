"""`nox -s published [-- NAME... | --write]`: `explore TARGET` on broken releases, and on their fixes."""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from scoreboards.escapes.page import PAGE, write_part
from scoreboards.escapes.published import FRESH, KNOWN, Defect
from scoreboards.escapes.published_trial import Trial
from testkit.command import ROOT
from testkit.suites import HERE

HEADING = "| Release | Defect | `explore` | With the fix |\n|---|---|---|---|"
ENDINGS = {0: "green", 1: "**red**"}
NOT_RUN, NO_VERDICT = "not run", "no verdict"


@dataclass
class Score:
    defect: Defect
    answer: str
    fixed: str


def main():
    parser = argparse.ArgumentParser(prog="nox -s published --")
    parser.add_argument("names", nargs="*", help="only these rows, such as fresh, ruff or 'ruff 0.0.45'")
    parser.add_argument("--keep", type=Path, help="keep each outcome in this folder, and reuse those there")
    parser.add_argument("--harness", type=Path, default=ROOT, help="score the harness of this checkout")
    parser.add_argument("--write", action="store_true", help=f"update {PAGE.name}")
    options = parser.parse_args()
    for name in options.names:
        if name not in ("fresh", "known") and not any(one.name.startswith(name) for one in FRESH + KNOWN):
            parser.error(f"no row starts with {name!r}")
    if options.names and options.write:
        parser.error("--write needs all rows")
    if HERE != "linux-x64":
        return "The scoreboard runs on Linux x64."

    checkout = options.harness.absolute()
    commit = _commit_of(checkout)
    if (options.keep or options.write) and commit.endswith("+"):
        parser.error("commit the changes to harness/ first, so that every row is of one commit")
    harness = ["env", f"PYTHONPATH={checkout}", sys.executable, "-m", "harness"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(options.keep or scratch, commit).absolute()
        for part, defects in (("fresh", FRESH), ("known", KNOWN)):
            starts = ("",) if part in options.names else tuple(options.names or [""])
            trials = [Trial(defect, harness, folder) for defect in defects if defect.name.startswith(starts)]
            if not trials:
                continue
            print(HEADING)
            scores = []
            for trial in trials:
                scores.append(score(trial))
                print(row(scores[-1]), flush=True)
            summary = totals(scores, trials, commit)
            print(f"\n{summary}\n")
            if options.write:
                write_part(part, [summary, "", HEADING, *map(row, scores)])
    return 0


def _commit_of(checkout):
    """With a + if the harness has changed since."""

    def git(*words):
        return subprocess.check_output(["git", "-C", checkout, *words], text=True).strip()

    commit = git("log", "-1", "--format=%h", "--", "harness")
    return commit + "+" if git("status", "--porcelain", "harness") else commit


def score(trial):
    defect = trial.defect
    code = trial.outcome(defect.fixed)["code"]
    fixed = NOT_RUN if code and trial.is_out_of_reach(defect.fixed) else ENDINGS.get(code, NO_VERDICT)
    return Score(defect, _answer(trial), fixed)


def _answer(trial):
    """A catch is a failure with the sign, which the fixed release does not get."""
    defect = trial.defect
    broken, fixed = trial.outcome(defect.broken), trial.outcome(defect.fixed)
    says = _verdicts_with(defect.sign, broken) - _verdicts_with(defect.sign, fixed)
    if broken["code"] == 1 and "fail" in says:
        return "caught"
    if broken["code"] and trial.is_out_of_reach(defect.broken):
        return NOT_RUN
    if "warn" in says:
        return "**missed**: only warns"
    if broken["code"] == 1:
        return "**missed**: red, but not for this"
    return f"**missed**: {NO_VERDICT}" if broken["code"] else "**missed**"


def _verdicts_with(sign, outcome):
    return {
        verdict for verdict in ("fail", "warn") if any(re.search(sign, said) for said in outcome[verdict])
    }


def row(score):
    defect = score.defect
    what = f"{defect.what} ({defect.report})" if defect.report else defect.what
    return f"| {defect.name} | {what} | {score.answer} | {defect.fixed}: {score.fixed} |"


def totals(scores, trials, commit):
    answers, fixed = Counter(one.answer for one in scores), Counter(one.fixed for one in scores)
    version = sum(_catches(trial.version_exits_0, trial.defect) for trial in trials)
    auditwheel = sum(_catches(trial.auditwheel_agrees, trial.defect) for trial in trials)
    return (
        f"At {commit}, **{answers['caught']} of {len(scores) - answers[NOT_RUN]} are caught, and "
        f"{fixed[ENDINGS[1]]} of {fixed[ENDINGS[0]] + fixed[ENDINGS[1]]} fixed releases are red.** "
        f"`--version` catches {version}, and auditwheel {auditwheel}."
    )


def _catches(passes, defect):
    return passes(defect.broken) is False and bool(passes(defect.fixed))


if __name__ == "__main__":
    sys.exit(main())
