"""A result on the terminal: a line for what passed, about ten for what did not."""

from collections.abc import Hashable, Sequence
from itertools import groupby
from textwrap import indent

from harness.binary import describe_facts
from harness.output.console import say, table
from harness.output.summary import (
    case_heading,
    explain_case,
    explain_check,
    headline,
    leading_check,
    same_cause,
    shared_cause,
    tally,
)
from harness.result import ArtifactResult, CaseResult, Check, Result, verdict_of
from harness.text import count, format_size


def show_result(result: Result, *, facts: bool = False, passes: bool = True) -> None:
    """`passes=False` leaves out the cases that need no explanation."""
    _show_opening(result, facts)
    show_cases([case for case in result.cases if passes or case.verdict not in ("pass", "skipped", "known")])
    _show_closing(result)


def show_gate(result: Result) -> None:
    """A line a job, then the failures. The checks at the end name what is missing."""
    _show_opening(result, facts=False)
    rows: dict[tuple[str, str], list[CaseResult]] = {}
    for case in result.cases:
        rows.setdefault((case.platform, case.env), []).append(case)
    for (platform, environment), cases in rows.items():
        verdict = verdict_of(Check("", "fail" if case.is_red else case.verdict) for case in cases)
        emulated = "  (emulated)" * any(case.emulated for case in cases)
        say(f"{platform}  {environment}{emulated}  {', '.join(tally(cases))}", verdict=verdict)
    show_cases([case for case in result.cases if case.verdict != "pass" and case.checks[0].check != "result"])
    _show_closing(result)


def _show_opening(result: Result, facts: bool) -> None:
    say(f"{result.suite} {result.release or ''}".rstrip() + f" from {result.source}")
    for artifact in result.artifacts:
        _show_artifact(artifact, facts)


def _show_closing(result: Result) -> None:
    show_checks(result.checks)
    say()
    say(headline(result), verdict=result.verdict)


def show_checks(checks: Sequence[Check], heading: str = "") -> None:
    for check in checks:
        if check.verdict in ("pass", "skipped"):
            say(f"{check.check}  {check.message}".rstrip(), verdict=check.verdict)
        else:
            explanation = indent(explain_check(check), "  ")
            say(f"{heading}\n{explanation}" if heading else explanation.lstrip(), verdict=check.verdict)


def show_cases(cases: Sequence[CaseResult]) -> None:
    causes_shown: dict[tuple[str, str], str] = {}
    alike: dict[Hashable, list[CaseResult]] = {}
    for case in cases:
        if cause := shared_cause(case):
            alike.setdefault(cause, []).append(case)
    for _, group in groupby(cases, key=lambda case: (case.case, case.platform, case.env)):
        members = list(group)
        quiet = [case for case in members if case.variant and case.verdict in ("pass", "skipped")]
        for case in members:
            first, *others = alike.get(shared_cause(case), [case])
            if case is first and (not case.variant or case.verdict not in ("pass", "skipped")):
                _show_case(case, others, causes_shown)
        if quiet:
            _show_quiet_variants(quiet)


def _show_artifact(artifact: ArtifactResult, facts: bool) -> None:
    passed = [check.check for check in artifact.checks if check.verdict == "pass"]
    heading = f"{artifact.asset}  {artifact.platform}"
    problems = [check for check in artifact.checks if check.verdict not in ("pass", "skipped")]
    if facts:
        say()
    if problems:
        show_checks(problems, heading)
    else:
        say(f"{heading}  {', '.join(passed)}", verdict=verdict_of(artifact.checks))
    if facts and artifact.sha256:
        rows = [
            ("sha256", artifact.sha256),
            ("size", format_size(artifact.size or 0)),
            *describe_facts(artifact.facts),
        ]
        say(
            table(
                [list(row) for row in {label.lower(): (label, text) for label, text in rows}.values()],
                "      ",
            )
        )


def _show_case(
    case: CaseResult, others: Sequence[CaseResult], causes_shown: dict[tuple[str, str], str]
) -> None:
    lead = leading_check(case.checks)
    if lead is None:
        detail = f"{case.runs[0].seconds:.2f} s" if case.runs else case.checks[0].message
        notes = [check.message for check in case.checks if check.check == "parity" and case.runs]
        kept = [f"kept in {case.kept}"] if case.kept else []
        say("  ".join([case_heading(case), detail, *notes, *kept]), verdict=case.verdict)
        return
    explanation = explain_case(case) + same_cause(others)
    first = causes_shown.setdefault((lead.check, lead.hint), case.title)
    if first != case.title and "\n" in lead.hint:
        explanation = explanation.replace(lead.hint, f"Cause and fix: as for {first}.")
    say(f"{case_heading(case)}\n{indent(explanation, '  ')}", verdict=case.verdict)


def _show_quiet_variants(variants: Sequence[CaseResult]) -> None:
    idle = [str(case.variant) for case in variants if case.verdict == "skipped"]
    line = f"      {count(len(variants) - len(idle), 'variant')} passed"
    say(f"{line}; not exercised: {', '.join(idle)}" if idle else line)
