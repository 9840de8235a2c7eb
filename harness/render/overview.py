"""A result arranged for a reader: its problems, worst first, and its platform-by-case grid."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from harness.render.summary import case_heading, explain_case, explain_check, headline
from harness.result import CaseResult, Check, Result, Verdict
from harness.text import count, some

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
    if result.exit_code == 0 or any(map(_check_blocks, checks)) or any(map(_case_blocks, result.cases)):
        return result.checks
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
    return Problem(check.verdict, heading, explain_check(check), _check_blocks(check))


def _of_cases(cases: list[CaseResult]) -> Iterator[Problem]:
    """Cases that never ran for one reason, such as a missing job, are one problem."""
    groups: dict[Hashable, list[CaseResult]] = {}
    for index, case in enumerate(cases):
        if case.verdict not in QUIET:
            never_ran = case.verdict == "error" and not case.runs and not case.evidence
            reason = (case.platform, case.env, *case.checks)
            groups.setdefault(reason if never_ran else index, []).append(case)
    for group in groups.values():
        first = group[0]
        heading, explanation = case_heading(first), explain_case(first)
        if len(group) > 1:
            heading = f"{count(len(group), 'case')}  {first.platform}  {first.env}"
            explanation += f"\nCases: {some([case.title for case in group])}"
        yield Problem(first.verdict, heading, explanation, _case_blocks(first), tuple(group))


def _rank(case: CaseResult) -> int:
    return _RANKS["fail" if case.is_red else case.verdict]


def _check_blocks(check: Check) -> bool:
    return check.verdict in ("fail", "error")


def _case_blocks(case: CaseResult) -> bool:
    return case.is_red or case.verdict == "error"
