"""`forbid`: signs of a broken build in what no snapshot holds, which is the log and a finding's wording.

A healthy tool may show any of them, so a case lists those that its recorded runs did not.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from harness.judge.json_diff import leaves
from harness.judge.outcome import StepRun, report_bytes
from harness.judge.report import Report
from harness.query import Location, path_text
from harness.result import Check
from harness.text import brief, clip, decoded, without_colour

_ERROR_LINE = re.compile(
    r"\b(?:ERROR|FATAL|SEVERE|CRITICAL)\b|(?i:\b(?:error|fatal|panic)(?:\[\w+\])?:|\[(?:error|fatal)\]"
    r"|^(?:\S+: )?(?:error|fatal)\b(?! count)|\blevel\W{1,4}(?:error|fatal)\b)"
)
_PLACEHOLDER = re.compile(
    r"\?\?\?|![\w.]+!|\{\d+\}|\{\{ ?[\w.]+ ?\}\}|%[sd]\b|%!\w\(|\[object Object\]|\ufffd"
    r"|[\w$]@[0-9a-f]{6,8}\b|\A(?:null|undefined|None|NaN|<nil>)\Z"
)
_MESSAGE_KEY = re.compile(r"[A-Za-z_][\w-]*(?:\.[A-Za-z_][\w-]*)+")
_MESSAGE_FIELDS = ("message", "msg", "description", "desc", "text", "title")
_POSITION_WORDS = ("col", "line", "row", "offset", "character")


def _error_lines(run: StepRun) -> Iterator[str]:
    step, seen = run.step, run.seen
    streams = [("stderr", seen.stderr, step.table.stderr_matches)]
    if step.report:
        streams.append(("stdout", seen.stdout, step.table.stdout_matches))
    for name, data, pattern in streams:
        is_report = step.report and data == report_bytes(step.report, seen)
        if not (is_report or pattern or name in step.snapshots):
            for line in filter(_ERROR_LINE.search, without_colour(decoded(data)).splitlines()):
                yield f"{name} has a line that reports an error\n  {clip(line.strip(), 300)}"


def _placeholders(run: StepRun) -> Iterator[str]:
    for key, value, address in _fields_of_findings(run):
        if type(value) is not str or key.lower() not in _MESSAGE_FIELDS:
            continue
        for sign in _PLACEHOLDER.findall(value) or filter(_MESSAGE_KEY.fullmatch, [value]):
            if not any(sign.encode() in entry.data for entry in run.seen.before.values()):
                yield f"a finding's message was not filled in\n  {address()}  {brief(value)}"


def _negative_positions(run: StepRun) -> Iterator[str]:
    for key, value, address in _fields_of_findings(run):
        if type(value) in (int, float) and value < 0 and any(word in key.lower() for word in _POSITION_WORDS):
            yield f"a finding's position is negative\n  {address()}  {value}"


def _fields_of_findings(run: StepRun) -> Iterator[tuple[str, Any, Callable[[], str]]]:
    """An address is slow to find, and is wanted only for a fault."""
    if report := run.report:
        for index, finding in enumerate(report.findings):
            for at, value in leaves(finding.value):
                yield str(at[-1]), value, partial(_address, report, index, at)


def _address(report: Report, index: int, at: Location) -> str:
    return report.address(index) + path_text(at)[1:]


_SIGNS: dict[str, Callable[[StepRun], Iterator[str]]] = {
    "error-lines": _error_lines,
    "placeholders": _placeholders,
    "negative-positions": _negative_positions,
}


def check_forbidden(run: StepRun) -> Check | None:
    for name in run.step.table.forbid:
        for problem in _SIGNS[name](run):
            hint = f'If that is right, take "{name}" out of forbid in case.toml.'
            return Check("forbid", "fail", problem, hint)
    return Check("forbid", "pass") if run.step.table.forbid else None


def absent_signs(runs: list[StepRun]) -> list[str]:
    """Those that could have shown in these runs, and did not."""
    step = runs[0].step
    names = list(_SIGNS) if any(run.report and run.report.findings for run in runs) else ["error-lines"]
    if "stderr" in step.snapshots and not step.report:
        return []
    return [name for name in names if not any(next(_SIGNS[name](run), None) for run in runs)]
