"""`sabotage`: corrupts what a green run recorded and judges it again, to prove that the suite can fail."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from textwrap import indent
from typing import Any, NamedTuple

from msgspec import structs

from harness.checks.judge import Attempt, judge
from harness.checks.registry import ALL_CHECKS
from harness.checks.report import Report
from harness.checks.step_run import read_report, report_bytes
from harness.probes.corruptions import Corruption, changed, corruptions, invention
from harness.probes.rewriting import rewrite
from harness.query import Location, members, path_text, query, same_value
from harness.result import CaseResult, Check
from harness.runners.base import Observation
from harness.session import Session
from harness.suite.case import Case
from harness.suite.load import Suite
from harness.suite.report import ReportSpec
from harness.text import brief, count, some

_SEVERITY_KEYS = ("severity", "level", "priority")


class Presumed(NamedTuple):
    report: Report | None
    missing_keys: str = ""  # the lines of [report] that were presumed


def presume_report(suite: Suite, case: Case, seen: Observation) -> Presumed:
    has_findings = any(spec.findings for other in suite.cases for spec in other.reports)
    specs = (
        [case.steps[-1].report]
        if case.steps[-1].report or has_findings
        else [ReportSpec(origin=o) for o in ("stdout", "stderr", "file")]
    )
    report = next((found for spec in specs if (found := read_report(spec, seen).report)), None)
    if report is None or (has_findings and not report.spec.findings):
        return Presumed(report)
    spec, queries = report.spec, {}
    findings = spec.findings.text if spec.findings else _first_list_of_objects(report.document)
    sample = query(findings).first(report.document) if findings else None
    if findings and isinstance(sample, dict):
        severity = next((path_text((key,)) for key in sample if key.lower() in _SEVERITY_KEYS), None)
        guesses = {"findings": findings, "severity": severity, "evidence": _first_list_of_objects(sample)}
        queries = {key: text for key, text in guesses.items() if text and not getattr(spec, key)}
    if not queries:
        return Presumed(report)
    lines = [f"from = {brief(spec.origin)}"] * (not case.steps[-1].report) + [
        f"{key} = {brief(text, 500)}" for key, text in queries.items()
    ]
    presumed = structs.replace(spec, **{key: query(text) for key, text in queries.items()})
    return Presumed(read_report(presumed, seen).report, "\n".join(lines))


def _first_list_of_objects(document: Any) -> str | None:
    queue: list[tuple[Location, Any]] = [((), document)]
    for at, value in queue:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return path_text((*at, None))
        if isinstance(value, dict):
            queue += [((*at, key), child) for key, child in members(value)]
    return None


NOISE = b"INFO loading configuration\n"
_FIELDS = {"stdout": "stdout", "stderr": "stderr", "file": "report_file"}
# A borrowed finding cites another case's files. That it is caught for this says nothing of the case.
_EXPECTATIONS = ("findings", "expect", "output")


class Sabotaged(NamedTuple):
    name: str
    seen: Observation
    remedy: str
    vital: bool = False


class Outcome(NamedTuple):
    case: str
    caught: bool
    vital: bool
    remedy: str


class Recorded(NamedTuple):
    case: Case
    seen: Observation
    report: Report


class Saboteur:
    """A probe for the engine. Afterwards, `checks` says what survived."""

    def __init__(self, suite: Suite) -> None:
        self._has_findings = any(
            spec and spec.findings
            for spec in (suite.report, *(spec for case in suite.cases for spec in case.reports))
        )
        self._clean: list[Recorded] = []
        self._with_findings: list[Report] = []
        self._outcomes: list[tuple[str, Outcome]] = []
        self._idle_passes: list[str] = []

    def __call__(self, session: Session, case: Case, attempt: Attempt) -> list[CaseResult]:
        seen, case = attempt.seen, structs.replace(case, steps=case.steps[-1:])
        report, missing_keys = presume_report(session.suite, case, seen)
        has_reports = any(other.reports for other in session.suite.cases)
        sabotages = _of_process(case, seen, report, has_reports)
        if report:
            sabotages = chain(sabotages, _of_report(seen, report, corruptions(report), missing_keys))
            if report.findings:
                self._with_findings.append(report)
            elif report.spec.findings:
                self._clean.append(Recorded(case, seen, report))
        for name, corrupted, remedy, vital in sabotages:
            if corrupted != seen:
                self._outcomes.append((name, Outcome(case.name, _fails(case, corrupted), vital, remedy)))
        idle = structs.replace(seen, exit_code=0, stdout=b"", stderr=b"", report_file=None, after=seen.before)
        if not _fails(case, idle):
            self._idle_passes.append(case.name)
        return []

    def checks(self) -> list[Check]:
        outcomes = [*self._outcomes, *self._inventions()]
        by_name: dict[str, list[Outcome]] = {}
        for name, outcome in sorted(outcomes, key=lambda pair: pair[1].case):
            by_name.setdefault(name, []).append(outcome)
        if not by_name:
            return [Check("sabotage", "error", "no case passed, so there was nothing to corrupt")]
        survivors = {name: found for name, found in by_name.items() if not any(one.caught for one in found)}
        checks = [
            _survivor(name, found) for name, found in survivors.items() if not _is_within(name, survivors)
        ]
        checks.sort(key=lambda check: check.verdict != "fail")
        if self._idle_passes:
            message = (
                f"still passing with a binary that does nothing: {some(sorted(set(self._idle_passes)), 20)}"
            )
            checks.append(
                Check("idle", "warn", message, "Give each a report, a stdout_matches or an after/ folder.")
            )
        if self._has_findings and not self._with_findings:
            message = "no passing case has a finding, so no fault in findings, severity or evidence was tried"
            return [*checks, Check("sabotage", "error", message, "Add or select a case with a [[finding]].")]
        caught = f"{len(by_name) - len(survivors):,} of {count(len(by_name), 'fault')} caught"
        return [*checks, Check("sabotage", "pass", f"{caught}, in {count(len(outcomes), 'corrupted run')}")]

    def _inventions(self) -> Iterator[tuple[str, Outcome]]:
        """A clean report has no finding to repeat, so it borrows one from a report of the same shape."""
        for case, seen, report in self._clean:
            lent = [
                o.findings[0].value for o in self._with_findings if o.spec.findings is report.spec.findings
            ]
            # Cases end in any order, and the choice must not depend on it.
            if lent and (corruption := invention(report, min(lent, key=repr))):
                for name, corrupted, remedy, vital in _of_report(seen, report, [corruption]):
                    yield name, Outcome(case.name, _fails(case, corrupted, _EXPECTATIONS), vital, remedy)


def _is_within(name: str, survivors: Collection[str]) -> bool:
    """Where nothing notices the loss of a whole field, the fields inside it go without saying."""
    holders = (name[:index] for index, character in enumerate(name) if character in ".[")
    return any(f"{holder} nulled" in survivors for holder in holders)


def _survivor(name: str, outcomes: list[Outcome]) -> Check:
    shown = next((outcome for outcome in outcomes if outcome.vital), outcomes[0])
    message = f"{name}, in {count(len({outcome.case for outcome in outcomes}), 'case')}"
    hint = f"Add to {shown.case}/case.toml:\n{indent(shown.remedy, '  ')}"
    return Check("survivor", "fail" if shown.vital else "warn", message, hint)


def _fails(case: Case, seen: Observation, only: Collection[str] = ALL_CHECKS) -> bool:
    return any(check.verdict == "fail" for check in judge(case, [seen], only=only).checks)


def _of_process(
    case: Case, seen: Observation, report: Report | None, has_reports: bool
) -> Iterator[Sabotaged]:
    wrong_code = structs.replace(seen, exit_code=0 if seen.exit_code else 1)
    remedy = f"exit_code = {seen.exit_code}  # and take exit-code out of skip"
    yield Sabotaged("a wrong exit code", wrong_code, remedy, vital=True)
    origin = report.spec.origin if report else "stdout" if seen.stdout else "stderr"
    data = (report_bytes(report.spec, seen) if report else getattr(seen, origin)) or b""
    if not data.strip() or (has_reports and not report):
        return
    remedy = '[report]\nformat = "json"' if report else f'{origin}_matches = "what it must print"'
    # Where plain text is all that a tool yields, losing it is how findings get lost.
    is_the_product = bool(report) or (origin == "stdout" and case.files_after() is None)
    for name, corrupted in {
        "an empty stream": b"",
        "a cut stream": data[: len(data) // 2],
        "noise before the output": NOISE + data,
        "noise after the output": data + NOISE,
    }.items():
        yield Sabotaged(name, _with_stream(seen, origin, corrupted), remedy, is_the_product and not corrupted)


def _of_report(
    seen: Observation, report: Report, faults: Iterable[Corruption], missing_keys: str = ""
) -> Iterator[Sabotaged]:
    text = (report_bytes(report.spec, seen) or b"").decode()
    for name, change, remedy, vital in faults:
        document = changed(report.document, change)
        if not same_value(document, report.document):
            data = rewrite(text, report.spec.format, report.document, document).encode()
            prelude = f"[report]\n{missing_keys}\n" * bool(missing_keys and vital)
            yield Sabotaged(name, _with_stream(seen, report.spec.origin, data), prelude + remedy, vital)


def _with_stream(seen: Observation, origin: str, data: bytes) -> Observation:
    return structs.replace(seen, **{_FIELDS[origin]: data})
