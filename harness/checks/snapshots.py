"""`output`: the streams match their patterns, and equal their snapshots."""

import re

from harness.checks.step_run import StepRun
from harness.result import Check
from harness.text import clip, decoded, first_lines


def check_output(run: StepRun) -> Check:
    step, seen = run.step, run.seen
    patterns = [
        (name, pattern, stream)
        for name, pattern, stream in (
            ("stdout", step.table.stdout_matches, seen.stdout),
            ("stderr", step.table.stderr_matches, seen.stderr),
        )
        if pattern is not None
    ]
    if not patterns and step.stdout_text is None:
        return Check("output", "skipped", "not asked for")
    for name, pattern, stream in patterns:
        text = decoded(stream).replace("\r\n", "\n")
        if not re.search(pattern, text, re.MULTILINE):
            return Check(
                "output", "fail", f"{name} does not match {pattern!r}{first_lines(text) or '; it is empty'}"
            )
    if step.stdout_text is not None:
        text = decoded(seen.stdout).replace("\r\n", "\n")
        for spelling in (seen.repo, seen.repo.replace("\\", "/"), seen.repo.replace("\\", "\\\\")):
            text = text.replace(spelling, "{repo}") if spelling else text
        if text != step.stdout_text:
            difference = first_difference(step.stdout_text, text, ("expected", "printed "))
            hint = "The copy's path is written {repo} in that file."
            return Check("output", "fail", f"stdout differs from {step.table.stdout_file} {difference}", hint)
    return Check("output", "pass")


def first_difference(left: str, right: str, labels: tuple[str, str]) -> str:
    """Where two different texts part, and the line of each."""
    sides = [[*text.split("\n"), None] for text in (left, right)]
    differing = (
        (number, pair) for number, pair in enumerate(zip(*sides, strict=False), 1) if pair[0] != pair[1]
    )
    number, pair = next(differing)
    same = next((i for i, (a, b) in enumerate(zip(pair[0] or "", pair[1] or "", strict=False)) if a != b), 0)
    shown = ["the end" if line is None else repr(clip(line[max(0, same - 40) :], 120)) for line in pair]
    return f"at line {number}\n  {labels[0]}  {shown[0]}\n  {labels[1]}  {shown[1]}"
