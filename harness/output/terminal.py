"""A result on the terminal: a line for what passed, about ten for what did not."""

from collections.abc import Hashable, Sequence
from itertools import groupby
from textwrap import indent

from harness.output.console import say
from harness.output.summary import (
    QUIET,
    case_heading,
    effective_verdict,
    explain_case,
    explain_check,
    headline,
    leading_check,
    release_title,
    same_cause,
    shared_cause,
    some_short,
    tally,
)
from harness.result import ArtifactResult, CaseResult, Check, Result, verdict_of
from harness.text import count


def show_result(result: Result, *, passes: bool = True) -> None:
    """`passes=False` leaves out the cases that need no explanation."""
    _show_opening(result)
    cases = [case for case in result.cases if passes or case.verdict not in (*QUIET, "known")]
    show_cases(cases, result.command)
    _show_closing(result)


def show_gate(result: Result) -> None:
    """A line a job, then the failures. The checks at the end name what is missing."""
    _show_opening(result)
    rows: dict[tuple[str, str], list[CaseResult]] = {}
    for case in result.cases:
        rows.setdefault((case.platform, case.env), []).append(case)
    for (platform, environment), cases in rows.items():
        heading = f"{platform}  {environment}"
        if any(case.emulated for case in cases):
            heading += "  (emulated)"
        verdict = verdict_of(Check("", effective_verdict(case)) for case in cases)
        say(f"{heading}  {', '.join(tally(cases))}", verdict=verdict)
    reported = [case for case in result.cases if case.runs or case.rerun]  # a missing case has neither
    show_cases([case for case in reported if case.verdict != "pass"])
    _show_closing(result)


def _show_opening(result: Result) -> None:
    say(f"{release_title(result)} from {result.source}")
    for artifact in result.artifacts:
        _show_artifact(artifact)


def _show_closing(result: Result) -> None:
    show_checks(result.checks)
    say()
    say(headline(result), verdict=result.verdict)


def show_checks(checks: Sequence[Check], heading: str = "") -> None:
    for check in checks:
        if check.verdict in QUIET:
            text = f"{check.check}  {check.message}".rstrip()
        else:
            text = f"{heading}\n{indent(explain_check(check), '  ')}".lstrip()
        say(text, verdict=check.verdict)


def show_cases(cases: Sequence[CaseResult], command: str = "") -> None:
    """A command that gives a case a check of its own name has that message shown even on a pass."""
    first_with_hint: dict[tuple[str, str], str] = {}
    by_cause: dict[Hashable, list[CaseResult]] = {}
    for case in cases:
        if cause := shared_cause(case):
            by_cause.setdefault(cause, []).append(case)
    for _, group in groupby(cases, key=lambda case: (case.case, case.platform, case.env)):
        quiet_variants = []
        for case in group:
            first, *others = by_cause.get(shared_cause(case), [case])
            if case.variant and case.verdict in QUIET:
                quiet_variants.append(case)
            elif case.verdict in QUIET:
                _show_quiet_case(case, command)
            elif case is first:
                _show_problem(case, others, first_with_hint)
        if quiet_variants:
            _show_quiet_variants(quiet_variants, "made-up run" if command == "explore" else "variant")


def _show_artifact(artifact: ArtifactResult) -> None:
    heading = f"{artifact.asset}  {artifact.platform}"
    if problems := [check for check in artifact.checks if check.verdict not in QUIET]:
        show_checks(problems, heading)
    else:
        passed = [check.check for check in artifact.checks if check.verdict == "pass"]
        say(f"{heading}  {', '.join(passed)}", verdict=verdict_of(artifact.checks))


def _show_quiet_case(case: CaseResult, command: str) -> None:
    parts = [case_heading(case)]
    if case.runs:
        parts.append(f"{case.runs[0].seconds:.2f} s")
        parts += [check.message for check in case.checks if check.check == command]
    else:
        parts.append(case.checks[0].message)
    if case.kept:
        parts.append(f"kept in {case.kept}")
    say("  ".join(parts), verdict=case.verdict)


def _show_problem(
    case: CaseResult, others: Sequence[CaseResult], first_with_hint: dict[tuple[str, str], str]
) -> None:
    """A hint of several lines is given once, and later cases refer to it."""
    explanation = explain_case(case) + same_cause(others)
    lead = leading_check(case.checks)
    if lead and "\n" in lead.hint:
        first = first_with_hint.setdefault((lead.check, lead.hint), case.title)
        if first != case.title:
            explanation = explanation.replace(lead.hint, f"Cause and fix: as for {first}.")
    say(f"{case_heading(case)}\n{indent(explanation, '  ')}", verdict=case.verdict)


def _show_quiet_variants(variants: Sequence[CaseResult], noun: str) -> None:
    skipped = [str(case.variant) for case in variants if case.verdict == "skipped"]
    line = f"      {count(len(variants) - len(skipped), noun)} passed"
    if skipped:
        line += f"; not exercised: {some_short(skipped, 20)}"
    say(line)
