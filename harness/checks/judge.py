"""A case and an observation of it to checks, in the order in which one cause trips them."""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from harness.checks.citations import check_evidence
from harness.checks.crash import check_ending, check_error_text, check_exit_code
from harness.checks.expectations import check_expect, check_findings, check_output
from harness.checks.parsing import Malformed, parse_report
from harness.checks.populated import check_hollow, check_populated
from harness.checks.report import Repo, Report
from harness.checks.schema import check_schema
from harness.checks.side_effects import check_side_effects
from harness.diagnose import explain
from harness.result import Check
from harness.runners.base import Observation
from harness.suite.case import Case
from harness.suite.model import CASE_CHECKS
from harness.suite.report import ReportSpec
from harness.text import decoded, first_lines
from harness.tree import look_up

REPORT_CHECKS = ("schema", "populated", "evidence", "findings", "expect")
# What must hold of any healthy tool, whatever its input.
UNIVERSAL_CHECKS = ("crash", "json", "schema", "populated", "evidence")


class Judgement(NamedTuple):
    checks: list[Check]
    report: Report | None  # None unless there is a well-formed one


class Reading(NamedTuple):
    check: Check  # `json`
    report: Report | None = None
    stray: str = ""  # text on the report's stream that is no part of a well-formed report


def judge(
    case: Case, seen: Observation, graalvm: bool | None = None, only: Collection[str] = CASE_CHECKS
) -> Judgement:
    if ending := check_ending(seen):  # no `skip` excuses this
        return Judgement([ending, *_not_run([name for name in only if name != "crash"], "it crashed")], None)
    reading = read_report(case.report, seen)
    checks = [
        check_error_text(seen, _outside_report(case.report, seen, reading)),
        check_exit_code(case.table.exit_code, seen),
        reading.check,
    ]
    if checks[0].verdict == "error":
        return Judgement(checks[:1], None)
    if report := reading.report:
        checks += report_checks(report, graalvm)
        checks += [check(case, report) for name, check in _EXPECTATIONS if name in only]
    elif case.report and "json" in case.table.skip:
        checks += [Check(name, "error", "json is skipped, and there is no report") for name in REPORT_CHECKS]
    else:
        checks += _not_run(REPORT_CHECKS, "no report")
    checks += [check(case, seen) for name, check in _EFFECTS if name in only]
    skip = case.table.skip
    checks = [
        Check(c.check, "skipped", skip[c.check]) if c.check in skip else c for c in checks if c.check in only
    ]
    return Judgement(checks, reading.report)


_EXPECTATIONS = (("findings", check_findings), ("expect", check_expect))
_EFFECTS = (("output", check_output), ("side-effects", check_side_effects))


def report_checks(report: Report, graalvm: bool | None) -> list[Check]:
    """`schema`, `populated` and `evidence`. A hollow report breaks its schema too, but is shown first."""
    if hollow := check_hollow(report, graalvm):
        return [hollow, check_schema(report), check_evidence(report)]
    return [check_schema(report), check_populated(report), check_evidence(report)]


def report_bytes(spec: ReportSpec, seen: Observation) -> bytes | None:
    return {"stdout": seen.stdout, "stderr": seen.stderr, "file": seen.report_file}[spec.origin]


def read_report(spec: ReportSpec | None, seen: Observation) -> Reading:
    if spec is None:
        return Reading(Check("json", "skipped", "no report"))
    data = report_bytes(spec, seen)
    try:
        if data is None:
            raise Malformed("was not written", "")
        parsed = parse_report(data, spec.format)
    except Malformed as fault:
        message = f"{'the report file' if spec.origin == 'file' else spec.origin} {fault.problem}"
        errors = "" if spec.origin == "stderr" else decoded(seen.stderr[-1_000_000:])
        hint = explain(errors) or fault.hint
        if not (data or b"").strip():
            message += f", and stderr has{first_lines(errors)}" if errors.strip() else ""
            hint = hint or (
                "Likely cause: it crashed or gave up before it wrote its report.\n"
                "If this run prints none, set report = false in case.toml."
            )
        return Reading(Check("json", "fail", message, hint), None, fault.stray)
    repo = Repo(seen.repo, partial(look_up, seen.before), windows=seen.windows)
    return Reading(Check("json", "pass"), Report(spec, parsed, repo))


def _outside_report(spec: ReportSpec | None, seen: Observation, reading: Reading) -> list[tuple[str, str]]:
    texts = []
    for name, data in (("stderr", seen.stderr), ("stdout", seen.stdout)):
        is_report = spec and (spec.origin == name or data == report_bytes(spec, seen))
        texts.append((name, reading.stray if is_report else decoded(data)))
    return texts


def _not_run(names: Collection[str], reason: str) -> list[Check]:
    return [Check(name, "skipped", reason) for name in names]
