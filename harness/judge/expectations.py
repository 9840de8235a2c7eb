"""`findings` and `expect`: what the case asks of its report."""

import msgspec

from harness.judge.matching import all_equal, pair_findings
from harness.judge.report import Report, sorted_places
from harness.judge.snapshots import ACCEPT
from harness.judge.step_run import StepRun
from harness.query import query, same_value
from harness.result import Check
from harness.suite.case import ExpectedFinding
from harness.suite.model import ExpectTable
from harness.text import brief, clip, count, some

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
    tally = []
    if missing:
        tally.append(f"{len(missing):,} missing")
    if unexpected:
        tally.append(f"{len(unexpected):,} unexpected")
    lines = [f"{' and '.join(tally)}; the report has {count(len(report.findings), 'finding')}"]
    lines += [f"missing:    {describe_expected(wanted)}" for wanted in missing[:SHOWN]]
    label = "unexpected:" if unexpected else "reported:  "
    for finding in others[:SHOWN]:
        places = clip(some(sorted_places(report.places(finding))), 300)
        lines.append(f"{label} {brief(finding.value, 160)} at {places or 'no place'}")
    hint = f"{ACCEPT}\nTo allow findings beyond those listed, set other_findings = true."
    return Check("findings", "fail", "\n  ".join(lines), hint if unexpected else ACCEPT)


def describe_expected(wanted: ExpectedFinding) -> str:
    words = [wanted.severity or ""]
    words += [f"{field.text.removeprefix('$.')}={brief(value, 60)}" for field, value in wanted.where]
    if wanted.at is not None:
        words.append(f"at {some(sorted_places(wanted.at)) or 'no place'}")
    if wanted.at_least:
        words.append(f"at least at {some(sorted_places(wanted.at_least))}")
    if wanted.min_locations:
        words.append(f"in {wanted.min_locations} or more places")
    return " ".join(filter(None, words)) or "any finding"


def check_expect(run: StepRun) -> Check:
    step, report = run.step, run.report
    assert report
    if not step.table.expect:
        return Check("expect", "skipped", "not asked for")
    problems = []
    for expect in step.table.expect:
        if problem := _unmet(expect, report):
            problems.append(problem)
    if problems:
        return Check("expect", "fail", "\n".join(problems[:SHOWN]))
    return Check("expect", "pass")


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
