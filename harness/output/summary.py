"""What every report shares: the wording of a verdict, the problems worst first, and the grid."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from harness.checks.crash import right_exit_code
from harness.checks.registry import ALL_CHECKS
from harness.result import CaseResult, Check, Result, Verdict
from harness.text import count, some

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
    if (
        lead.verdict == "fail"
        and lead.check in ALL_CHECKS
        and (code := right_exit_code(case.checks, lead.step))
    ):
        lines.append(f"The exit code was right ({code}), so a check of the exit code alone would pass.")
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


# A verdict is a sign and a word, so that nothing depends on colour.
SIGNS = {"pass": "✓", "fail": "✕", "error": "?", "flaky": "≈", "known": "◆", "warn": "!", "skipped": "∅"}
WORDS = {"error": "no verdict", "warn": "warning"}
QUIET = ("pass", "skipped")
_RANKS = {"fail": 0, "error": 1, "flaky": 2, "known": 3, "warn": 4, "pass": 5, "skipped": 6}


class Problem(NamedTuple):
    verdict: Verdict
    heading: str
    explanation: str
    blocks: bool  # it keeps the run from being green
    cases: tuple[CaseResult, ...] = ()  # none for a check of a file or of the run


class Column(NamedTuple):
    platform: str
    env: str
    emulated: bool


class Row(NamedTuple):
    title: str
    cells: list[CaseResult | None]

    @property
    def is_quiet(self) -> bool:
        return all(case.verdict in QUIET for case in self.cells if case)


class Grid(NamedTuple):
    columns: list[Column]
    rows: list[Row]  # worst first


def verdict_label(verdict: str) -> str:
    return f"{SIGNS[verdict]} {WORDS.get(verdict, verdict)}"


def find_problems(result: Result) -> list[Problem]:
    """Everything that is neither passed nor skipped. One at least blocks, unless the run is green."""
    problems = [_of_check(check, check.check) for check in run_checks(result) if check.verdict not in QUIET]
    problems += [
        _of_check(check, f"{artifact.asset}  {artifact.platform}")
        for artifact in result.artifacts
        for check in artifact.checks
        if check.verdict not in QUIET
    ]
    problems += _of_cases(result.cases)
    return sorted(problems, key=lambda problem: (not problem.blocks, _RANKS[problem.verdict]))


def run_checks(result: Result) -> list[Check]:
    """The run's own checks, and one for its verdict if no part accounts for it, as when all was skipped."""
    checks = [*result.checks, *result.file_checks]
    if result.exit_code == 0 or any(check.blocks for check in checks) or any(map(_case_blocks, result.cases)):
        return list(result.checks)
    return [*result.checks, Check("verdict", result.verdict, f"not green: {headline(result)}")]


def build_grid(result: Result) -> Grid:
    emulated: dict[tuple[str, str], bool] = {}
    by_title: dict[str, dict[tuple[str, str], CaseResult]] = {}
    for case in result.cases:
        place = (case.platform, case.env)
        emulated[place] = emulated.get(place, False) or case.emulated
        cells = by_title.setdefault(case.title, {})
        cells[place] = min(cells.get(place, case), case, key=_rank)  # two jobs may have run the same case
    rows = [Row(title, [cells.get(place) for place in emulated]) for title, cells in by_title.items()]
    rows.sort(key=lambda row: min(_rank(case) for case in row.cells if case))
    return Grid([Column(*place, flag) for place, flag in emulated.items()], rows)


def _of_check(check: Check, heading: str) -> Problem:
    return Problem(check.verdict, heading, explain_check(check), check.blocks)


def _of_cases(cases: Sequence[CaseResult]) -> Iterator[Problem]:
    """Cases that never ran for one reason, such as a missing job, are one problem."""
    groups: dict[Hashable, list[CaseResult]] = {}
    for index, case in enumerate(cases):
        if case.verdict not in QUIET:
            never_ran = case.verdict == "error" and not case.runs and not case.evidence
            reason = (case.platform, case.env, *case.checks)
            groups.setdefault(reason if never_ran else shared_cause(case) or index, []).append(case)
    for group in groups.values():
        first = group[0]
        heading, explanation = case_heading(first), explain_case(first)
        if first.cause:
            explanation += same_cause(group[1:])
        elif len(group) > 1:
            heading = f"{count(len(group), 'case')}  {first.platform}  {first.env}"
            explanation += f"\nCases: {some([case.title for case in group])}"
        yield Problem(first.verdict, heading, explanation, _case_blocks(first), tuple(group))


def shared_cause(case: CaseResult) -> Hashable | None:
    return (case.platform, case.env, case.verdict, case.cause) if case.cause else None


def same_cause(others: Sequence[CaseResult]) -> str:
    """A last line for the explanation of a problem that these share."""
    if not others:
        return ""
    by_variant: dict[str | None, list[str]] = {}
    for case in others:
        by_variant.setdefault(case.variant, []).append(case.case)
    titles = [f"{some(names, 3)} [{variant}]" for variant, names in by_variant.items()]
    return f"\nThe same cause: {some(titles, 20)}"


def _rank(case: CaseResult) -> int:
    return _RANKS["fail" if case.is_red else case.verdict]


def _case_blocks(case: CaseResult) -> bool:
    return case.is_red or case.verdict == "error"
