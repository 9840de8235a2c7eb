"""`errors`: the failures that a tool lists in its own report."""

from harness.judge.report import Report, and_more
from harness.judge.step_run import StepRun
from harness.query import Location, Node, path_text, query, short_text
from harness.result import Check
from harness.suite.model import ExpectTable
from harness.suite.report import PRESETS
from harness.text import brief, count

_IF_LEFT_OUT = 'If the tool leaves it out when all is well, add "errors" to optional under [report].'
_ALIKE = 0.8  # "error" and "erors" are this like "errors", and "errorCount" is not


def check_errors(run: StepRun) -> Check | None:
    report, expected = run.report, run.step.table.errors
    if report is None or report.spec.errors is None:
        return None
    errors = report.errors()
    if not errors and (absent := check_errors_can_be_seen(report)) and (absent.blocks or not expected):
        return absent
    if len(errors) == expected:
        return Check("errors", "pass", count(expected, "error"))
    if len(errors) < expected:
        return Check("errors", "fail", f"the report lists {count(len(errors), 'error')}, not {expected}")
    expects = [] if expected or "expect" in run.step.skip else run.step.table.expect
    if _all_expected(errors, expects, report):
        return Check("errors", "pass", f"{count(len(errors), 'error')} as expected")
    hint = "Likely cause: a part of the scan failed.\n"
    hint += f"If that is right, set errors = {len(errors)} in case.toml."
    at, first = errors[0]
    example = f"{path_text(at)}  {brief(first, 200)}{and_more(len(errors))}"
    message = f"the report lists {count(len(errors), 'error')} of the tool's own\n  {example}"
    return Check("errors", "fail", message, hint)


def _all_expected(errors: list[Node], expects: list[ExpectTable], report: Report) -> bool:
    """An error is expected if some [[expect]] matches it, or a part of it."""
    matched: set[Location] = set()
    for expect in expects:
        for at, _ in query(expect.query).nodes(report.document):
            matched.update(at[:length] for length in range(len(at) + 1))
    return all(at in matched for at, _ in errors)


def check_errors_can_be_seen(report: Report) -> Check | None:
    """A query that leads nowhere finds no error. Many tools omit an empty list, so that alone only warns."""
    errors = report.spec.errors
    if errors is None or "errors" in report.spec.optional or errors.text == PRESETS["sarif"]["errors"]:
        return None
    prefix = "$"
    holders: list[Node] = [((), report.document)]
    for segment in errors.segments:
        prefix += segment
        found = query(prefix).nodes(report.document)
        if found:
            holders = found
        elif segment.endswith("']"):
            break
        else:  # an empty list, or a filter that nothing meets
            return None
    else:
        return None
    message = f"the report has no {short_text(prefix)}, so the tool's own errors cannot be seen"
    names = [_name_in(each) for each in errors.segments if each.endswith("']")]
    if at := _lookalike([((), report.document), *holders], {_name_in(segment), names[-1]}):
        hint = f"Did you mean {path_text(at, any_index=True)}?\n{_IF_LEFT_OUT}"
        return Check("errors", "fail", message, hint)
    return Check("errors", "warn", message, f"Check the errors query. {_IF_LEFT_OUT}")


def _name_in(segment: str) -> str:
    return segment.rpartition("['")[2].removesuffix("']").lower()


def _lookalike(holders: list[Node], names: set[str]) -> Location | None:
    """A key with nearly one of these names. Lists are not entered, since they hold findings."""
    from difflib import get_close_matches

    seen: set[str] = set()
    pending = list(holders)
    while pending:
        at, holder = pending.pop()
        if type(holder) is not dict:
            continue
        for key, value in holder.items():
            pending.append(((*at, key), value))
            if isinstance(value, int | float) or key in seen:  # a number is a tally
                continue
            seen.add(key)
            if get_close_matches(key.lower(), names, cutoff=_ALIKE):
                return (*at, key)
    return None
