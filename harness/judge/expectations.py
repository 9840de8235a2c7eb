"""`errors`, `findings` and `expect`: what the case asks of its report."""

import msgspec

from harness.judge.matching import all_equal, pair_findings
from harness.judge.outcome import StepRun
from harness.judge.report import Finding, Report, and_more, sorted_places
from harness.judge.snapshots import ACCEPT
from harness.query import Location, Node, Query, path_text, query, same_value, short_text
from harness.result import Check
from harness.suite.case import ExpectedFinding
from harness.suite.model import ExpectTable
from harness.suite.report import SARIF
from harness.text import brief, briefs, clip, count, some

SHOWN = 3


def check_findings(run: StepRun) -> Check:
    step, report = run.step, run.report
    assert report
    if not report.spec.findings:
        return Check("findings", "skipped", "no findings query")
    if step.table.other_findings and not step.findings:
        return Check("findings", "skipped", "none are listed")
    pairs = pair_findings(step.findings, report)
    missing = [wanted for index, wanted in enumerate(step.findings) if index not in pairs]
    paired = set(pairs.values())
    others = [finding for index, finding in enumerate(report.findings) if index not in paired]
    unexpected = [] if step.table.other_findings else others
    if not missing and not unexpected:
        return Check("findings", "pass", f"{count(len(pairs), 'finding')} as expected")
    wrong = {"missing": len(missing), "unexpected": len(unexpected)}
    tally = [f"{number:,} {word}" for word, number in wrong.items() if number]
    lines = [f"{' and '.join(tally)}; the report has {count(len(report.findings), 'finding')}"]
    lines += [f"missing:    {describe_expected(wanted)}" for wanted in missing[:SHOWN]]
    label = "unexpected:" if unexpected else "reported:  "
    fields = list(dict.fromkeys(field for wanted in step.findings for field, _ in wanted.where))
    lines += [f"{label} {_describe_finding(finding, report, fields)}" for finding in others[:SHOWN]]
    hint = f"{ACCEPT}\nTo allow findings beyond those listed, set other_findings = true."
    return Check("findings", "fail", "\n  ".join(lines), hint if unexpected else ACCEPT)


def describe_expected(wanted: ExpectedFinding) -> str:
    words = [wanted.severity or "", *(_field(field, value) for field, value in wanted.where)]
    if wanted.at is not None:
        words.append(f"at {some(sorted_places(wanted.at)) or 'no place'}")
    if wanted.at_least:
        words.append(f"at least at {some(sorted_places(wanted.at_least))}")
    if wanted.min_locations:
        words.append(f"in {wanted.min_locations} or more places")
    return " ".join(filter(None, words)) or "any finding"


def _describe_finding(finding: Finding, report: Report, fields: list[Query]) -> str:
    words = [] if finding.severity is None else [clip(str(finding.severity), 40)]
    words += [_field(field, field.first(finding.value)) for field in fields[:4]]
    if places := report.places(finding):
        words.append(f"at {clip(some(sorted_places(places)), 300)}")
    if not fields:
        words.append(brief(finding.value, 80))
    return " ".join(words)


def _field(field: Query, value: object) -> str:
    return f"{field.text.removeprefix('$.')}={brief(value, 60)}"


def check_expect(run: StepRun) -> Check:
    step, report = run.step, run.report
    assert report
    if not step.table.expect:
        return Check("expect", "skipped", "not asked for")
    problems = [problem for expect in step.table.expect if (problem := _unmet(expect, report))]
    return Check("expect", "fail" if problems else "pass", "\n".join(problems[:SHOWN]))


def _unmet(expect: ExpectTable, report: Report) -> str | None:
    matches = query(expect.query).values(report.document)
    if expect.count is not None and len(matches) != expect.count:
        return f"{expect.query} has {count(len(matches), 'match', 'matches')}, not {expect.count}"
    if expect.equals is msgspec.UNSET:
        return None
    wanted = msgspec.to_builtins(expect.equals)  # a bare TOML date becomes its text
    if all_equal(matches, wanted):
        return None
    if not matches:
        return f"{expect.query} matches nothing; expected {brief(wanted)}"
    other = next(match for match in matches if not same_value(match, wanted))
    found, due = briefs(other, wanted)
    return f"{expect.query} is {found}, not {due}"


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
    matched: set[Location] = set()  # an error is expected if some [[expect]] matches it, or a part of it
    for expect in [] if expected or "expect" in run.step.skip else run.step.table.expect:
        for at, _ in query(expect.query).nodes(report.document):
            matched.update(at[:length] for length in range(len(at) + 1))
    if all(at in matched for at, _ in errors):
        return Check("errors", "pass", f"{count(len(errors), 'error')} as expected")
    hint = "Likely cause: a part of the scan failed.\n"
    hint += f"If that is right, set errors = {len(errors)} in case.toml."
    at, first = errors[0]
    example = f"{path_text(at)}  {brief(first, 200)}{and_more(len(errors))}"
    message = f"the report lists {count(len(errors), 'error')} of the tool's own\n  {example}"
    return Check("errors", "fail", message, hint)


def check_errors_can_be_seen(report: Report) -> Check | None:
    """A query that leads nowhere finds no error. Many tools omit an empty list, so that alone only warns."""
    errors = report.spec.errors
    if errors is None or "errors" in report.spec.optional or errors.text == SARIF["errors"]:
        return None
    prefix = "$"
    holders: list[Node] = [((), report.document)]
    for segment in errors.segments:
        prefix += segment
        if found := query(prefix).nodes(report.document):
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
