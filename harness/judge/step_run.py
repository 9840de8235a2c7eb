"""One step of a case with what was observed of it: all that a check may know."""

from functools import cached_property, partial
from typing import NamedTuple

from harness.judge.crash import check_error_text
from harness.judge.diagnose import explain
from harness.judge.observation import Observation, end_of_stderr
from harness.judge.outcome import Outcome, read_outcome
from harness.judge.parsing import Malformed, parse_report
from harness.judge.report import Repo, Report
from harness.result import Check
from harness.suite.case import Case, Step
from harness.suite.report import ReportSpec
from harness.text import decoded, first_lines
from harness.tree import Tree, look_up


class Reading(NamedTuple):
    check: Check  # `json`
    report: Report | None = None
    stray: str = ""  # text on the report's stream that is no part of a well-formed report


class _Facts(NamedTuple):
    case: Case
    step: Step
    seen: Observation
    reading: Reading
    start: Tree  # the copy before the case's first step
    graalvm: bool | None = None  # whether the binary is a GraalVM image, if that is known
    tag: str | None = None  # the release
    terse: bool = False  # nobody will read the message, so a slow one may be left out


class StepRun(_Facts):
    """A subclass, since a named tuple has no room for what is worked out once."""

    @property
    def report(self) -> Report | None:
        """None unless there is a well-formed one."""
        return self.reading.report

    @cached_property
    def printed_crash(self) -> Check:
        """The report's own text may quote anything, so only what lies outside it is searched."""
        seen, spec = self.seen, self.step.report
        texts = []
        for name, data in (("stderr", seen.stderr), ("stdout", seen.stdout)):
            is_report = spec and (spec.origin == name or data == report_bytes(spec, seen))
            texts.append((name, self.reading.stray if is_report else decoded(data)))
        return check_error_text(seen, texts)

    @cached_property
    def outcome(self) -> Outcome:
        """Whatever the step skips or expects of its output."""
        expected = self.step.table.exit_code
        has_report = None
        if self.report:
            # Empty output is valid JSON Lines, and a tool that gives up may still print [].
            is_printed = bool((report_bytes(self.report.spec, self.seen) or b"").strip())
            has_report = is_printed and (bool(self.report.document) or self.seen.exit_code in (0, expected))
        elif self.step.report:
            has_report = False
        return read_outcome(self.seen, self.printed_crash, expected, has_report)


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
        return Reading(_malformed(fault, spec, seen), None, fault.stray)
    repo = Repo(seen.repo, partial(look_up, seen.before), windows=seen.windows)
    return Reading(Check("json", "pass"), Report(spec, parsed, repo))


def _malformed(fault: Malformed, spec: ReportSpec, seen: Observation) -> Check:
    where = "the report file" if spec.origin == "file" else spec.origin
    message = f"{where} {fault.problem}"
    errors = "" if spec.origin == "stderr" else end_of_stderr(seen)
    hint = explain(errors) or fault.hint
    data = report_bytes(spec, seen) or b""
    if not data.strip():
        if errors.strip():
            message += f", and stderr has{first_lines(errors)}"
        hint = hint or (
            "Likely cause: it crashed or gave up before it wrote its report.\n"
            "If this run prints none, set report = false in case.toml."
        )
    return Check("json", "fail", message, hint)
