"""`sabotage`: corrupts what a green run recorded and judges it again, to prove that the suite can fail."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import partial
from textwrap import indent
from typing import Any, NamedTuple

from msgspec.structs import replace

from harness.judge.attempt import judge
from harness.judge.outcome import Observation, StepRun, read_report, report_bytes
from harness.judge.registry import ALL_CHECKS, RULES, UNIVERSAL_CHECKS
from harness.judge.report import Report
from harness.judge.side_effects import changed_paths, files_of, may_write
from harness.probes import corruptions
from harness.probes.corruptions import Corruption, ReportText
from harness.query import Query, query
from harness.record.caches import cache_of
from harness.record.infer.findings import guess_list, guess_severity
from harness.record.infer.shape import ITEM, Route, lists_of_objects, route_text, shape_of
from harness.record.recording import passes_idle
from harness.result import Check
from harness.suite.case import Case, Step
from harness.suite.load import Suite
from harness.suite.report import ReportSpec
from harness.text import as_text, brief, count, decoded, some, without_colour

MAX_FILES = 50  # of one case
NOISE = b"INFO loading configuration\n"
_EXIT_CODE, _STATUS = "a wrong exit code", "a wrong status"
_FIELDS = {"stdout": "stdout", "stderr": "stderr", "file": "report_file"}
_OF_CASE = frozenset(rule.name for rule in RULES if rule.of_case)
_OF_STEP = ALL_CHECKS - _OF_CASE
# A borrowed finding cites another case's files. That it is caught for this says nothing of the case.
_EXPECTATIONS = _OF_STEP - UNIVERSAL_CHECKS

Scope = tuple[str, ...]  # one case that catches a fault stands for all of the same scope


class TriedFault(NamedTuple):
    """As it is tried on one case."""

    name: str
    scope: Scope
    remedy: str
    vital: bool
    case: str
    step: int | None = None


class Tally:
    def __init__(self) -> None:
        self.caught: set[tuple[str, Scope]] = set()
        self.missed: list[TriedFault] = []

    def attempt(self, fault: TriedFault, is_caught: Callable[[], bool | None]) -> None:
        """`is_caught` gives None if the fault turns out to change nothing."""
        caught = (fault.name, fault.scope) in self.caught or is_caught()
        if caught:
            self.caught.add((fault.name, fault.scope))
        elif caught is not None:
            self.missed.append(fault)


def sabotage(suite: Suite, green: Sequence[tuple[Case, Sequence[Observation]]]) -> list[Check]:
    if not green:
        return [Check("sabotage", "error", "no case passed, so there was nothing to corrupt")]
    tally = Tally()
    samples: dict[Query, Any] = {}  # a finding for each findings query
    for case, observations in green:
        for step, seen in zip(case.steps, observations, strict=True):
            RecordedStep(suite, case, step, seen, tally).corrupt(samples)
        _corrupt_files(case, observations, tally)
    for case, observations in green if samples else ():
        for step, seen in zip(case.steps, observations, strict=True):
            if not step.findings:
                RecordedStep(suite, case, step, seen, tally).invent_finding(samples)
    survivors: dict[str, list[TriedFault]] = {}
    for fault in tally.missed:
        if (fault.name, fault.scope) not in tally.caught:
            survivors.setdefault(fault.name, []).append(fault)
    names = [name for name in sorted(survivors) if not _is_within(name, survivors)]
    checks = [_survivor_check(survivors[name]) for name in names]
    checks.sort(key=lambda check: not check.blocks)
    if idle := {case.name for case, observations in green if _passes_idle(case, observations)}:
        message = f"still passing with a binary that does nothing: {some(sorted(idle), 20)}"
        hint = "Give each a report, a stdout_file or an after/ folder."
        checks.append(Check("idle", "warn", message, hint))
    if _has_findings(suite) and not samples:
        message = "no passing case has a finding, so no fault in findings, severity or evidence was tried"
        return [*checks, Check("sabotage", "error", message, "Add or select a case with a [[finding]].")]
    cases, caught = {case.name for case, _ in green}, {name for name, _ in tally.caught}
    total = count(len(caught | survivors.keys()), "fault")
    message = f"{len(caught - survivors.keys()):,} of {total} caught, in {count(len(cases), 'case')}"
    if idle == cases or _misses_most(caught, set(survivors)):
        hint = "Most faults would pass. Follow the advice above."
        return [*checks, Check("sabotage", "fail", message, hint)]
    return [*checks, Check("sabotage", "fail" if any(check.blocks for check in checks) else "pass", message)]


def _misses_most(caught: set[str], survivors: set[str]) -> bool:
    # A report may have any number of fields that matter to nobody, so those do not count towards most.
    fields = {name for name in caught | survivors if name.startswith("$")}
    checks_only_exit_codes = bool(survivors) and caught <= {_EXIT_CODE, _STATUS}
    return checks_only_exit_codes or len(survivors - caught - fields) > len(caught - fields)


def _survivor_check(misses: list[TriedFault]) -> Check:
    # The shortest advice, so that neither the names nor the order of the cases decide.
    shown = min(misses, key=lambda miss: (not miss.vital, len(miss.remedy), miss.remedy, miss.case))
    file, remedy = f"{shown.case}/case.toml", shown.remedy
    if shown.step:
        file = f"step {shown.step} of {file}"
        remedy = re.sub(r"(?m)^(\[\[?)", r"\1step.", remedy)
    message = f"{shown.name}, in {count(len({miss.case for miss in misses}), 'case')}"
    hint = f"Add to {file}:\n{indent(remedy, '  ')}"
    return Check("survivor", "fail" if shown.vital else "warn", message, hint)


def _is_within(name: str, survivors: Collection[str]) -> bool:
    """Where nothing notices the loss of a whole field, the fields inside it go without saying."""
    holders = (name[:index] for index, character in enumerate(name) if character in ".[")
    return any(f"{holder} nulled" in survivors for holder in holders)


def _has_findings(suite: Suite) -> bool:
    return any(spec.findings for spec in suite.reports)


def _passes_idle(case: Case, observations: Sequence[Observation]) -> bool:
    """What another program would make of nothing cannot be known without running it."""
    if any(step.table.command and "{binary}" not in " ".join(step.table.command) for step in case.steps):
        return False
    return passes_idle(case, observations[0].before)


def _is_caught(
    case: Case, observations: Sequence[Observation], only: Collection[str], **changes: Any
) -> bool | None:
    """Whether the case fails with these changes to its last observation. None if they change nothing."""
    corrupted = replace(observations[-1], **changes)
    if corrupted == observations[-1]:
        return None
    return judge(case, [*observations[:-1], corrupted], only=only, terse=True).verdict == "fail"


class RecordedStep:
    """One step as it was observed, and the faults that could strike it."""

    def __init__(self, suite: Suite, case: Case, step: Step, seen: Observation, tally: Tally) -> None:
        self.case, self.step, self.seen, self.tally = case, step, seen, tally
        self.report, self._presumed_keys = _read_or_presume(suite, step, seen)
        self._is_caught = partial(_is_caught, replace(case, steps=(step,)), [seen], only=_OF_STEP)
        self._is_side_command = not (step.number or self.report) and any(one.reports for one in suite.cases)
        # One serialiser writes all reports. Other output is the work of one command.
        self._scope: Scope = ("run", *(step.table.command or ()), *step.args, step.table.http or "")
        is_usual = step.number is None or list(step.args) == suite.table.run.args
        if step.report and is_usual and not (step.table.http or step.table.protocol):
            self._scope = ()

    def corrupt(self, samples: dict[Query, Any]) -> None:
        """It also leaves a finding in `samples`."""
        remedy = f"exit_code = {self.seen.exit_code}  # and take exit-code out of skip"
        scope = self._scope if self.step.number else ()
        if self.step.table.http:
            status = 200 if self.seen.status == 500 else 500
            self._try(_STATUS, scope, "# Take status out of skip.", True, status=status)
        elif not self.step.table.background:
            self._try(_EXIT_CODE, scope, remedy, True, exit_code=0 if self.seen.exit_code else 1)
        report = self.report
        if report:
            self._of_report(report)
        for stream in ("stdout", "stderr"):
            if not report or stream != report.spec.origin:
                self._of_text(stream)
        if report and report.spec.findings and report.findings:
            wanted, own = report.spec.findings, report.findings[0].value
            samples[wanted] = min(own, samples.get(wanted, own), key=repr)

    def invent_finding(self, samples: dict[Query, Any]) -> None:
        """A clean report has no finding to repeat, so it borrows one from a report of the same shape."""
        report = self.report
        if report and not report.findings and report.spec.findings in samples:
            text = ReportText(report, report_bytes(report.spec, self.seen) or b"")
            if corruption := corruptions.invention(text, samples[report.spec.findings]):
                self._try_edits(corruption, text, self._scope, _EXPECTATIONS)

    def _try(self, name: str, scope: Scope, remedy: str, vital: bool, **changes: Any) -> None:
        fault = TriedFault(name, scope, remedy, vital, self.case.name, self.step.number)
        self.tally.attempt(fault, partial(self._is_caught, **changes))

    def _of_text(self, stream: str) -> None:
        seen, step = self.seen, self.step
        data: bytes = getattr(seen, stream)
        snapshot = step.snapshots.get(stream)
        # What a step before the last writes is there for the later ones, whatever may_write says.
        unwatched = self.case.table.may_write if step is self.case.steps[-1] else ()
        writes = bool(changed_paths(seen.before, seen.after, unwatched))
        # Where plain text is all that a tool yields, losing it is how findings get lost.
        is_main = not self.report and (stream == "stdout" or not (seen.stdout.strip() or writes))
        is_main &= not step.table.background  # whose output is a log
        damaged = _damaged(data) | _reworded(data)
        if snapshot:
            remedy = f"# Narrow the masks in {snapshot.file}, or take output out of skip."
            matters = stream == "stdout"
        elif is_main and data.strip():
            remedy = f'{stream}_file = "{stream}.txt"  # create it empty, then: native-smoke accept'
            matters = stream == "stdout" and not writes and not self._is_side_command
            if self._is_side_command:
                damaged = {"an empty stream": b""}
        else:
            return
        for name, corrupted in damaged.items():
            is_total = not corrupted or (snapshot is not None and name == "other words")
            self._try(name, (*self._scope, stream), remedy, is_total and matters, **{stream: corrupted})

    def _of_report(self, report: Report) -> None:
        data, field = report_bytes(report.spec, self.seen) or b"", _FIELDS[report.spec.origin]
        for name, corrupted in _damaged(data).items() if data.strip() else ():
            self._try(name, self._scope, '[report]\nformat = "json"', not corrupted, **{field: corrupted})
        text = ReportText(report, data)
        for corruption in corruptions.of_findings(text):
            self._try_edits(corruption, text, self._scope)
        if snapshot := self.step.snapshots.get("report"):
            remedy = f"# Narrow the masks in {snapshot.file}, or the report's volatile."
            other_values = Corruption("other values", corruptions.other_values(report.document), remedy)
            self._try_edits(other_values, text, ("report", *self.step.args, self.step.table.http or ""))
        for corruption in corruptions.of_fields(report, self.seen.scratch):
            self._try_edits(corruption, text, ())

    def _try_edits(
        self, corruption: Corruption, text: ReportText, scope: Scope, only: Collection[str] = _OF_STEP
    ) -> None:
        name, edits, remedy, vital = corruption
        spec = text.report.spec

        def is_caught() -> bool | None:
            caught = self._is_caught(only=only, **{_FIELDS[spec.origin]: text.edited(edits)})
            # SARIF has defaults, so a level that is dropped may be no loss.
            may_be_no_loss = not caught and vital and spec.is_sarif
            return None if may_be_no_loss and _meaning(text.read(edits)) == _meaning(text.report) else caught

        if self._presumed_keys and vital:
            remedy = f"[report]\n{self._presumed_keys}\n{remedy}"
        fault = TriedFault(name, scope, remedy, vital, self.case.name, self.step.number)
        self.tally.attempt(fault, is_caught)


def _meaning(report: Report) -> list[Any]:
    return [(finding.severity, finding.locations) for finding in report.findings]


def _damaged(data: bytes) -> dict[str, bytes]:
    return {
        "an empty stream": b"",
        "a cut stream": data[: len(data) // 2],
        "noise before the output": NOISE + data,
        "noise after the output": data + NOISE,
    }


def _reworded(data: bytes) -> dict[str, bytes]:
    text = without_colour(decoded(data))
    reworded = {"other words": corruptions.other_words(text).encode()}
    if len(lines := text.splitlines(keepends=True)) > 1:
        lines.remove(max(lines, key=len))
        reworded["a line lost"] = "".join(lines).encode()
    return reworded


def _corrupt_files(case: Case, observations: Sequence[Observation], tally: Tally) -> None:
    """The files are judged after the last step, so that is where they are corrupted."""
    start, last = observations[0].before, observations[-1]
    patterns, named = case.table.may_write, case.files_after() or {}
    run = StepRun(case, case.steps[-1], last, read_report(None, last), start)
    written, free = [], []
    for path, entry in files_of(last.after).items():
        if entry.kind != "file" or (path in start and start[path].data == entry.data):
            continue
        if path in named or not may_write(path, patterns):
            written.append(path)
        elif last.before.get(path) != last.after[path]:  # so no later step could have read it
            is_log = path not in start and path.endswith(".log")
            if not is_log and not cache_of(path, run):
                free.append(path)
    yields_more = bool(written or last.stdout.strip() or case.reports or len(case.steps) > 1)

    for path in [*free, *written][:MAX_FILES]:
        entry, is_free = last.after[path], path in free
        remedy = f"# Narrow the masks in after/{path}, or take side-effects out of skip."
        if is_free:
            remedy = f"# Take {path} out of may_write, and record it: native-smoke accept"
        vital = not is_free or path in start or not yields_more
        faults = [("a file not written", start.get(path), vital)]
        faults.append(("a file left empty", entry._replace(data=b""), vital))
        text = as_text(entry.data)
        if text or is_free:  # a binary file that differs in every run is rightly held to its size alone
            other = corruptions.other_words(text).encode() if text else entry.data[::-1]
            faults.append(("other words in a file", entry._replace(data=other), False))
        others = {name: each for name, each in last.after.items() if name != path}
        for name, left, is_vital in faults:
            after = others | {path: left} if left else others
            fault = TriedFault(name, (path, *case.steps[-1].args), remedy, is_vital, case.name)
            tally.attempt(fault, partial(_is_caught, case, observations, _OF_CASE, after=after))


def _read_or_presume(suite: Suite, step: Step, seen: Observation) -> tuple[Report | None, str]:
    """A suite with no findings query is corrupted as if it had one. The text is the keys that it lacks."""
    has_findings = _has_findings(suite)
    specs = [step.report] if step.report else []
    if not specs and not has_findings and not step.table.background:
        specs = [ReportSpec(origin=origin) for origin in _FIELDS if origin not in step.snapshots]
    report = next(filter(None, (read_report(spec, seen).report for spec in specs)), None)
    if report and not step.report and not isinstance(report.document, dict | list):
        return None, ""  # a bare number is text
    if report is None or "report" in step.snapshots or (has_findings and not report.spec.findings):
        return report, ""
    lines = [] if step.report else [f"from = {brief(report.spec.origin)}"]
    for key in ("findings", "severity", "evidence"):
        if not getattr(report.spec, key) and (route := _presumed(key, report)):
            lines.append(f"{key} = {brief(route_text(route), 500)}")
            report = report.through(replace(report.spec, **{key: query(route_text(route))}))
    return report, "\n".join(lines) if report.findings else ""


def _presumed(key: str, report: Report) -> Route | None:
    """Bolder than `init`, which has a snapshot to fall back on: here any list of objects will do."""
    if key == "findings":
        return guess_list(report) or _first_list_of_objects([report.document])
    findings = [finding.value for finding in report.findings]
    return guess_severity(findings) if key == "severity" else _first_list_of_objects(findings[:1])


def _first_list_of_objects(roots: list[Any]) -> Route | None:
    shape = shape_of(roots)
    return next((route for route in lists_of_objects(shape) if shape[route] and ITEM not in route[:-1]), None)
