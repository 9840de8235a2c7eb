"""The wording that every report shares: which check explains a verdict, and the closing line."""

from collections import Counter
from collections.abc import Sequence

from harness.result import CaseResult, Check, Result
from harness.suite.model import CASE_CHECKS
from harness.text import count

_WORST_FIRST = ("fail", "error", "flaky", "known", "warn")
_TALLY_WORDS = {
    "pass": "passed",
    "fail": "failed",
    "flaky": "flaky",
    "error": "without a verdict",
    "known": "known",
    "warn": "with a warning",
    "skipped": "skipped",
}
_HIDDEN_BEHIND_EXIT_CODE = set(CASE_CHECKS) - {"exit-code"}


def leading_check(checks: Sequence[Check]) -> Check | None:
    """One cause often trips several checks. The first of the worst is the one to show."""
    return next((check for verdict in _WORST_FIRST for check in checks if check.verdict == verdict), None)


def explain_check(check: Check) -> str:
    return f"{check.check}: {check.message}\n{check.hint}".rstrip()


def explain_case(case: CaseResult) -> str:
    """What was seen, the likely cause and the next step. Empty for a case that passed."""
    lead = leading_check(case.checks)
    if lead is None:
        return ""
    lines = [
        f"{check.check}: {check.message}"
        for check in case.checks
        if check.verdict == "flaky" and check is not lead
    ]
    lines.append(f"{lead.check}: {lead.message}")
    exit_code = next((check for check in case.checks if check.check == "exit-code"), None)
    if (
        lead.verdict == "fail"
        and lead.check in _HIDDEN_BEHIND_EXIT_CODE
        and exit_code
        and exit_code.verdict == "pass"
    ):
        lines.append(
            f"The exit code was right ({exit_code.message}), so a check of the exit code alone would pass."
        )
    lines += [
        lead.hint,
        *(check.hint for check in case.checks if check.verdict == "flaky" and check is not lead),
    ]
    if case.kept:
        lines.append(f"Kept: {case.kept}")
    if case.rerun and case.verdict != "known":
        lines.append(f"Rerun: {case.rerun}")
    return "\n".join(filter(None, lines))


def case_heading(case: CaseResult) -> str:
    return f"{case.title}  {case.platform}  {case.env}" + ("  (emulated)" if case.emulated else "")


def tally(cases: Sequence[CaseResult]) -> list[str]:
    counts: Counter[str] = Counter(case.verdict for case in cases)
    return [f"{counts[verdict]:,} {word}" for verdict, word in _TALLY_WORDS.items() if counts[verdict]]


def headline(result: Result) -> str:
    """The suite, the release and how its cases came out."""
    parts = tally(result.cases)
    others = [*result.checks, *result.file_checks]
    for verdict, word in (("fail", "failed"), ("error", "has no verdict")):
        names = dict.fromkeys(check.check for check in others if check.verdict == verdict)
        parts += [f"the {name} check {word}" for name in names]
    if not parts:
        parts = [f"{count(len(result.artifacts), 'file')} checked, no case run"]
    return f"{result.suite} {result.release or ''}".rstrip() + f": {', '.join(parts)}"
