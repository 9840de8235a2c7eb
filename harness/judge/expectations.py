"""`errors`, `findings`, `expect` and `forbid`: what the case asks of its report and its log."""

import re
from typing import Any

import msgspec

from harness.judge.json_diff import leaves
from harness.judge.matching import all_equal, pair_findings
from harness.judge.outcome import StepRun, report_bytes
from harness.judge.report import Finding, Report, and_more, sorted_places
from harness.judge.snapshots import ACCEPT
from harness.query import Location, Node, Query, path_text, query, same_value, short_text
from harness.result import Check
from harness.suite.case import ExpectedFinding
from harness.suite.model import ExpectTable
from harness.suite.report import SARIF
from harness.text import brief, briefs, clip, count, decoded, some, without_colour
from harness.tree import Tree

SHOWN = 3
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
    """Signs of a broken build in what no snapshot holds, which is the log and a finding's wording.

    A healthy tool may show any of them, so a case lists those that its recorded runs did not.
    """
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
