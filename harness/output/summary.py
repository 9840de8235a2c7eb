"""What every report shares: the wording of a verdict, the problems worst first, and the grid."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from harness.judge.outcome import right_exit_code
from harness.judge.registry import ALL_CHECKS
from harness.release.binary import describe_facts
from harness.result import WORST_FIRST, ArtifactResult, CaseResult, Check, Result, Verdict, worst_of
from harness.text import clip, count, format_size, some

# A verdict is a sign and a word, so that nothing depends on colour.
SIGNS = {"pass": "✓", "fail": "✕", "error": "?", "flaky": "≈", "known": "◆", "warn": "!", "skipped": "∅"}
WORDS = {"error": "no verdict", "warn": "warning"}
QUIET = ("pass", "skipped")  # the verdicts that need no explanation
_TALLY_WORDS = {
    "pass": "passed",
    "fail": "failed",
    "flaky": "flaky",
    "error": "without a verdict",
    "known": "known",
    "warn": "with a warning",
    "skipped": "skipped",
}


def explain_check(check: Check) -> str:
    return f"{check.check}: {check.message}\n{check.hint}".rstrip()


def explain_case(case: CaseResult) -> str:
    """What was seen, the likely cause and the next step. Empty for a case that passed."""
    lead = worst_of(case.checks)  # one cause often trips several checks
    if lead.verdict in QUIET:
        return ""
    flakes = [check for check in case.checks if check.verdict == "flaky" and check is not lead]
    lines = [f"{check.check}: {check.message}" for check in [*flakes, lead]]
    code = right_exit_code(case.checks, lead.step)
    if code and lead.verdict == "fail" and lead.check in ALL_CHECKS:
        lines.append(f"The exit code was right ({code}), so a check of the exit code alone would pass.")
    lines += [check.hint for check in [lead, *flakes]]
    if case.kept:
        lines.append(f"Kept: {case.kept}")
    if case.rerun and case.verdict != "known":
        lines.append(f"Rerun: {case.rerun}")
    return "\n".join(filter(None, lines))


def case_heading(case: CaseResult) -> str:
    heading = f"{case.title}  {case.platform}  {case.env}"
    return f"{heading}  (emulated)" if case.emulated else heading


def release_title(result: Result) -> str:
    return f"{result.suite} {result.release or ''}".rstrip()


def file_facts(artifact: ArtifactResult) -> list[tuple[str, str]]:
    """Labels and texts: the hash, the size and what the header says."""
    rows = {"sha256": artifact.sha256 or "unknown: the file was not read"}
    if artifact.size is not None:
        rows["Size"] = format_size(artifact.size)
    return list((rows | dict(describe_facts(artifact.facts))).items())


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
    otherwise = f"{count(len(result.artifacts), 'file')} checked, no case run"
    if result.exit_code == 0 and not result.artifacts:  # as for a saved report
        otherwise = "no check failed"
    return f"{release_title(result)}: {', '.join(parts) or otherwise}"


class Problem(NamedTuple):
    verdict: Verdict
    heading: str
    explanation: str
    blocks: bool  # it keeps the run from being green
    cases: tuple[CaseResult, ...] = ()  # none for a check of a file or of the run

    @property
    def example(self) -> CaseResult | None:
        """The case that the explanation is of. Several that never ran have none."""
        if len(self.cases) == 1 or (self.cases and self.cases[0].cause):
            return self.cases[0]
        return None


class GridRow(NamedTuple):
    title: str
    cells: list[CaseResult | None]

    @property
    def is_quiet(self) -> bool:
        return all(case.verdict in QUIET for case in self.cells if case)


class Grid(NamedTuple):
    columns: list[CaseResult]  # one for each platform and environment: an emulated one, if any
    rows: list[GridRow]  # worst first


def verdict_label(verdict: str) -> str:
    return f"{SIGNS[verdict]} {WORDS.get(verdict, verdict)}"


def find_problems(result: Result) -> list[Problem]:
    """Everything that is neither passed nor skipped. One at least blocks, unless the run is green."""
    headed = [(check.check, check) for check in run_checks(result)]
    for artifact in result.artifacts:
        headed += [(f"{artifact.asset}  {artifact.platform}", check) for check in artifact.checks]
    problems = []
    for heading, check in headed:
        if check.verdict not in QUIET:
            problems.append(Problem(check.verdict, heading, explain_check(check), check.blocks))
    problems += _of_cases(result.cases)
    return sorted(problems, key=lambda problem: (not problem.blocks, WORST_FIRST.index(problem.verdict)))


def run_checks(result: Result) -> list[Check]:
    """The run's own checks, and one for its verdict if no part accounts for it, as when all was skipped."""
    parts: list[Check | CaseResult] = [*result.checks, *result.file_checks, *result.cases]
    if result.exit_code == 0 or any(part.blocks for part in parts):
        return list(result.checks)
    return [*result.checks, Check("verdict", result.verdict, f"not green: {headline(result)}")]


def build_grid(result: Result) -> Grid:
    columns: dict[tuple[str, str], CaseResult] = {}
    by_title: dict[str, dict[tuple[str, str], CaseResult]] = {}
    for case in result.cases:
        place = (case.platform, case.env)
        if case.emulated or place not in columns:
            columns[place] = case
        cells = by_title.setdefault(case.title, {})
        cells[place] = min(cells.get(place, case), case, key=_rank)  # two jobs may have run the same case
    rows = [GridRow(title, list(map(cells.get, columns))) for title, cells in by_title.items()]
    rows.sort(key=lambda row: min(_rank(case) for case in row.cells if case))
    return Grid(list(columns.values()), rows)


def _of_cases(cases: Sequence[CaseResult]) -> Iterator[Problem]:
    """Cases that share a cause are one problem. So are those that never ran for one reason."""
    groups: dict[Hashable, list[CaseResult]] = {}
    for index, case in enumerate(cases):
        if case.verdict in QUIET:
            continue
        key = shared_cause(case) or index
        if case.verdict == "error" and not case.runs and not case.evidence:
            key = (case.platform, case.env, *case.checks)
        groups.setdefault(key, []).append(case)
    for group in groups.values():
        first = group[0]
        heading, explanation = case_heading(first), explain_case(first)
        if first.cause:
            explanation += same_cause(group[1:])
        elif len(group) > 1:
            heading = f"{count(len(group), 'case')}  {first.platform}  {first.env}"
            explanation += "\nCases: " + some([case.title for case in group])
        yield Problem(first.verdict, heading, explanation, first.blocks, tuple(group))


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
    return f"\nThe same cause: {some_short(titles, 8)}"


def some_short(names: Sequence[str], most: int) -> str:
    """A made-up run with many options has a long name, which is only counted."""
    shown = [name for name in names if len(name) <= 60][:most] or [clip(min(names, key=len), 60)]
    return ", ".join(shown) + (f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else "")


def effective_verdict(case: CaseResult) -> Verdict:
    """A flake that is not allowed counts as a failure."""
    return "fail" if case.is_red else case.verdict


def _rank(case: CaseResult) -> int:
    return WORST_FIRST.index(effective_verdict(case))
