"""A result on the terminal: a line for what passed, about ten for what did not."""

from collections.abc import Hashable, Sequence
from itertools import groupby
from textwrap import indent

from harness.output import summary
from harness.output.console import say, table
from harness.output.summary import QUIET, case_heading, explain_check, shared_cause
from harness.release.binary.facts import floor_of, image_counts
from harness.result import ArtifactResult, CaseResult, Check, Result, verdict_of, worst_of
from harness.text import count, format_size, printable, some

_HEADINGS = ["platform", "floor", "libraries", "size", "changed"]
_MARGIN = " " * 6  # as wide as a verdict's label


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
        verdict = verdict_of(Check("", summary.effective_verdict(case)) for case in cases)
        say(f"{heading}  {', '.join(summary.tally(cases))}", verdict=verdict)
    reported = [case for case in result.cases if case.runs or case.rerun]  # a missing case has neither
    show_cases([case for case in reported if case.verdict != "pass"])
    _show_closing(result)


def _show_opening(result: Result) -> None:
    say(f"{summary.release_title(result)} from {result.source}")
    for artifact in result.artifacts:
        heading = f"{artifact.asset}  {artifact.platform}"
        if problems := [check for check in artifact.checks if check.verdict not in QUIET]:
            show_checks(problems, heading)
        else:
            passed = [check.check for check in artifact.checks if check.verdict == "pass"]
            say(f"{heading}  {', '.join(passed)}", verdict=verdict_of(artifact.checks))


def _show_closing(result: Result) -> None:
    show_checks(result.checks)
    say()
    say(summary.headline(result), verdict=result.verdict)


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
            noun = "made-up run" if command == "explore" else "variant"
            skipped = [str(case.variant) for case in quiet_variants if case.verdict == "skipped"]
            rest = f"; not exercised: {summary.some_short(skipped, 20)}" if skipped else ""
            say(f"{_MARGIN}{count(len(quiet_variants) - len(skipped), noun)} passed{rest}")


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
    explanation = summary.explain_case(case) + summary.same_cause(others)
    lead = worst_of(case.checks)
    if "\n" in lead.hint:
        first = first_with_hint.setdefault((lead.check, lead.hint), case.title)
        if first != case.title:
            explanation = explanation.replace(lead.hint, f"Cause and fix: as for {first}.")
    say(f"{case_heading(case)}\n{indent(explanation, '  ')}", verdict=case.verdict)


def show_inspection(result: Result) -> None:
    """One table of the release's platforms, and then what is wrong with them."""
    say(f"{summary.release_title(result)} from {result.source}")
    # A library has a wheel for each Python, and those that pass would bury the table.
    shown = [file for file in result.artifacts if not _is_quiet_spare(file)]
    if shown:
        heading, *lines = table([_HEADINGS, *map(_row, shown)], "").split("\n")
        say()
        say(_MARGIN + heading)
        for file, line in zip(shown, lines, strict=True):
            say(line, verdict=verdict_of(file.checks))
    if spares := [file.platform for file in result.artifacts if _is_quiet_spare(file)]:
        say(f"{count(len(spares), 'more file')} for these platforms: {some(spares, 3)}", verdict="pass")
    if len(shown) == 1 and shown[0].sha256:
        say("\n" + table(summary.file_facts(shown[0]), _MARGIN))
    elif images := [[file.platform, image_counts(file.facts)] for file in shown if file.facts.get("image")]:
        say("\n" + table([["platform", "in its GraalVM image"], *images], _MARGIN))
    _show_file_problems(result)
    if passed := dict.fromkeys(check.check for check in result.file_checks if check.verdict == "pass"):
        say(f"\n{_MARGIN}Checked: {', '.join(passed)}")
    _show_closing(result)


def _is_quiet_spare(file: ArtifactResult) -> bool:
    is_library_alone = file.platform.count("-") == 1
    return bool(file.facts.get("is_spare")) and not is_library_alone and verdict_of(file.checks) == "pass"


def _row(file: ArtifactResult) -> list[str]:
    if not file.facts:
        return [file.platform, "", "", "", ""]
    floor = floor_of(file.facts)
    if claimed := file.facts.get("claimed_floor"):
        floor += f" (tag {claimed})"
    libraries = some([name.rpartition("/")[2] for name in file.facts["libraries"]], 2)
    size = format_size(file.facts.get("native_size") or file.size or 0)
    cells = [file.platform, floor, libraries or "-", size, some(file.facts["changes"], 4)]
    return [printable(cell).replace("\n", " ") for cell in cells]


def _show_file_problems(result: Result) -> None:
    """One cause often hits several platforms alike, and is then told once."""
    problems: dict[Check, list[ArtifactResult]] = {}
    for file in result.artifacts:
        for check in file.checks:
            if check.verdict not in QUIET:
                problems.setdefault(check, []).append(file)
    hints_shown = set()
    for check, files in sorted(problems.items(), key=lambda problem: not problem[0].blocks):
        heading = f"{files[0].platform}  {files[0].asset}"
        if len(files) > 1:
            heading = some([file.platform for file in files], 8)
        explanation = explain_check(check)
        if check.hint in hints_shown:
            explanation = explanation.removesuffix(check.hint).rstrip()
        hints_shown.add(check.hint)
        say()
        say(f"{heading}\n{indent(explanation, '  ')}", verdict=check.verdict)
