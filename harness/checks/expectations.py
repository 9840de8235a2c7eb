"""`findings`, `expect` and `output`: what the case itself asks for."""

import re

import msgspec

from harness.checks.matching import all_equal, pair_findings
from harness.checks.report import Finding, Report, sorted_places
from harness.query import Query, query, same_value
from harness.result import Check
from harness.runners.base import Observation
from harness.suite.case import Case, ExpectedFinding
from harness.suite.model import ExpectTable
from harness.text import brief, clip, count, decoded, first_lines, some

SHOWN = 3


def check_findings(case: Case, report: Report) -> Check:
    if not report.spec.findings or (case.table.other_findings and not case.findings):
        return Check(
            "findings", "skipped", "none are listed" if report.spec.findings else "no findings query"
        )
    pairs = pair_findings(case.findings, report)
    missing = [wanted for index, wanted in enumerate(case.findings) if index not in pairs]
    paired = set(pairs.values())
    others = [finding for index, finding in enumerate(report.findings) if index not in paired]
    unexpected = [] if case.table.other_findings else others
    if not missing and not unexpected:
        return Check("findings", "pass", f"{count(len(pairs), 'finding')} as expected")
    fields = list(dict.fromkeys(field for wanted in case.findings for field, _ in wanted.where))
    tally = [
        f"{len(group):,} {word}"
        for word, group in (("missing", missing), ("unexpected", unexpected))
        if group
    ]
    lines = [f"{' and '.join(tally)}; the report has {count(len(report.findings), 'finding')}"]
    lines += [f"missing:    {describe_expected(wanted)}" for wanted in missing[:SHOWN]]
    label = "unexpected:" if unexpected else "reported:  "
    lines += [f"{label} {describe_finding(finding, report, fields)}" for finding in others[:SHOWN]]
    hint = "If the change is meant, take it over with: native-smoke accept"
    if unexpected:
        hint += "\nTo allow findings beyond those listed, set other_findings = true."
    return Check("findings", "fail", "\n  ".join(lines), hint)


def describe_expected(wanted: ExpectedFinding) -> str:
    words = [wanted.severity or "", *(_field(field, value) for field, value in wanted.where)]
    if wanted.at is not None:
        words.append(f"at {some(sorted_places(wanted.at)) or 'no place'}")
    if wanted.at_least:
        words.append(f"at least at {some(sorted_places(wanted.at_least))}")
    if wanted.min_locations:
        words.append(f"in {wanted.min_locations} or more places")
    return " ".join(filter(None, words)) or "any finding"


def describe_finding(finding: Finding, report: Report, fields: list[Query]) -> str:
    words = [] if finding.severity is None else [clip(str(finding.severity), 40)]
    words += [_field(field, field.first(finding.value)) for field in fields[:4]]
    if places := report.places(finding):
        words.append(f"at {clip(some(sorted_places(places)), 300)}")
    return " ".join(words if fields else [*words, brief(finding.value, 80)])


def _field(field: Query, value: object) -> str:
    return f"{field.text.removeprefix('$.')}={brief(value, 60)}"


def check_expect(case: Case, report: Report) -> Check:
    if not case.table.expect:
        return Check("expect", "skipped", "not asked for")
    problems = [problem for expect in case.table.expect if (problem := _unmet(expect, report))]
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
    return f"{expect.query} is {brief(other)}, not {brief(wanted)}"


def check_output(case: Case, seen: Observation) -> Check:
    patterns = [
        (name, pattern, stream)
        for name, pattern, stream in (
            ("stdout", case.table.stdout_matches, seen.stdout),
            ("stderr", case.table.stderr_matches, seen.stderr),
        )
        if pattern is not None
    ]
    if not patterns and case.stdout_text is None:
        return Check("output", "skipped", "not asked for")
    for name, pattern, stream in patterns:
        text = decoded(stream).replace("\r\n", "\n")
        if not re.search(pattern, text, re.MULTILINE):
            return Check(
                "output", "fail", f"{name} does not match {pattern!r}{first_lines(text) or '; it is empty'}"
            )
    if case.stdout_text is not None:
        text = decoded(seen.stdout).replace("\r\n", "\n")
        for spelling in (seen.repo, seen.repo.replace("\\", "/"), seen.repo.replace("\\", "\\\\")):
            text = text.replace(spelling, "{repo}") if spelling else text
        if text != case.stdout_text:
            difference = first_difference(case.stdout_text, text, ("expected", "printed "))
            hint = "The copy's path is written {repo} in that file."
            return Check("output", "fail", f"stdout differs from {case.table.stdout_file} {difference}", hint)
    return Check("output", "pass")


def first_difference(left: str, right: str, labels: tuple[str, str]) -> str:
    """Where two different texts part, and the line of each."""
    sides = [[*text.split("\n"), None] for text in (left, right)]
    differing = (
        (number, pair) for number, pair in enumerate(zip(*sides, strict=False), 1) if pair[0] != pair[1]
    )
    number, pair = next(differing)
    same = next((i for i, (a, b) in enumerate(zip(pair[0] or "", pair[1] or "", strict=False)) if a != b), 0)
    shown = ["the end" if line is None else repr(clip(line[max(0, same - 40) :], 120)) for line in pair]
    return f"at line {number}\n  {labels[0]}  {shown[0]}\n  {labels[1]}  {shown[1]}"
