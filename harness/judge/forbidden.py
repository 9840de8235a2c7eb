"""`forbid`: signs of a broken build in what no snapshot holds, which is the log and a finding's wording.

A healthy tool may show any of them, so a case lists those that its recorded runs did not.
"""

import re
from typing import Any

from harness.judge.json_diff import leaves
from harness.judge.outcome import StepRun, report_bytes
from harness.query import path_text
from harness.result import Check
from harness.text import brief, clip, decoded, without_colour
from harness.tree import Tree

_ERROR_LINE = (
    r"\b(?:ERROR|FATAL|SEVERE|CRITICAL)\b|(?i:\b(?:error|fatal|panic)(?:\[\w+\])?:|\[(?:error|fatal)\]"
    r"|^(?:\S+: )?(?:error|fatal)\b(?! count)|\blevel\W{1,4}(?:error|fatal)\b)"
)
_PLACEHOLDER = (
    r"\?\?\?|![\w.]+!|\{\d+\}|\{\{ ?[\w.]+ ?\}\}|%[sd]\b|%!\w\(|\[object Object\]|\ufffd"
    r"|[\w$]@[0-9a-f]{6,8}\b|\A(?:null|undefined|None|NaN|<nil>)\Z"
)
_MESSAGE_KEY = r"[A-Za-z_][\w-]*(?:\.[A-Za-z_][\w-]*)+"
_MESSAGE_FIELDS = ("message", "msg", "description", "desc", "text", "title")
_POSITION_WORDS = ("col", "line", "row", "offset", "character")


def _error_line(run: StepRun) -> str | None:
    step, seen = run.step, run.seen
    streams = [("stderr", seen.stderr, step.table.stderr_matches)]
    if step.report:
        streams.append(("stdout", seen.stdout, step.table.stdout_matches))
    for name, data, pattern in streams:
        is_report = step.report and data == report_bytes(step.report, seen)
        if data and not (is_report or pattern or name in step.snapshots):
            for line in filter(re.compile(_ERROR_LINE).search, without_colour(decoded(data)).splitlines()):
                return f"{name} has a line that reports an error\n  {clip(line.strip(), 300)}"
    return None


def _is_placeholder(key: str, value: Any, files: Tree) -> bool:
    if type(value) is not str or key not in _MESSAGE_FIELDS:
        return False
    signs = [value] if re.fullmatch(_MESSAGE_KEY, value) else re.findall(_PLACEHOLDER, value)
    return any(all(sign.encode() not in entry.data for entry in files.values()) for sign in signs)


def _is_negative_position(key: str, value: Any, files: Tree) -> bool:
    return type(value) in (int, float) and value < 0 and any(word in key for word in _POSITION_WORDS)


_IN_FINDINGS = {
    "placeholders": (_is_placeholder, "a finding's message was not filled in"),
    "negative-positions": (_is_negative_position, "a finding's position is negative"),
}


def _first_sign(name: str, run: StepRun) -> str | None:
    if name == "error-lines":
        return _error_line(run)
    is_sign, problem = _IN_FINDINGS[name]
    if report := run.report:
        for index, finding in enumerate(report.findings):
            for at, value in leaves(finding.value):
                if is_sign(str(at[-1]).lower(), value, run.seen.before):
                    return f"{problem}\n  {report.address(index)}{path_text(at)[1:]}  {brief(value)}"
    return None


def check_forbidden(run: StepRun) -> Check | None:
    for name in run.step.table.forbid:
        if problem := _first_sign(name, run):
            hint = f'If that is right, take "{name}" out of forbid in case.toml.'
            return Check("forbid", "fail", problem, hint)
    return Check("forbid", "pass") if run.step.table.forbid else None


def absent_signs(runs: list[StepRun]) -> list[str]:
    """Those that could have shown in these runs, and did not."""
    step = runs[0].step
    if "stderr" in step.snapshots and not step.report:
        return []
    has_findings = any(run.report and run.report.findings for run in runs)
    names = ["error-lines", *_IN_FINDINGS] if has_findings else ["error-lines"]
    return [name for name in names if not any(_first_sign(name, run) for run in runs)]
