"""`sabotage`: corrupts what a green run recorded and judges it again, to prove that the suite can fail."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from textwrap import indent
from typing import Any, NamedTuple

from msgspec import structs

from harness.judge.attempt import judge
from harness.judge.observation import Observation
from harness.judge.registry import ALL_CHECKS, RULES, UNIVERSAL_CHECKS
from harness.judge.report import Report
from harness.judge.side_effects import changed_paths, files_of, may_write
from harness.judge.step_run import StepRun, read_report, report_bytes
from harness.probes import corruptions
from harness.probes.corruptions import Corruption, ReportText
from harness.probes.replay import Replay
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
_EXIT_CODE = "a wrong exit code"
_FIELDS = {"stdout": "stdout", "stderr": "stderr", "file": "report_file"}
_OF_CASE = frozenset(rule.name for rule in RULES if rule.of_case)
_OF_STEP = ALL_CHECKS - _OF_CASE
# A borrowed finding cites another case's files. That it is caught for this says nothing of the case.
_EXPECTATIONS = _OF_STEP - UNIVERSAL_CHECKS

Scope = tuple[str, ...]  # one case that catches a fault stands for all of the same scope


class Trial(NamedTuple):
    """One fault, to be tried on one case."""

    name: str
    is_caught: Callable[[], bool | None]  # None if it turns out to change nothing
    remedy: str
    vital: bool
    scope: Scope


class Miss(NamedTuple):
    scope: Scope
    case: str
    step: int | None
    remedy: str
    vital: bool


class Tally:
    def __init__(self) -> None:
        self.caught: defaultdict[str, set[Scope]] = defaultdict(set)
        self.survivors: dict[str, list[Miss]] = {}

    def attempt(self, trial: Trial, case: Case, step: int | None) -> None:
        if trial.scope in self.caught.get(trial.name, ()):
            return
        is_caught = trial.is_caught()
        if is_caught:
            self.caught[trial.name].add(trial.scope)
            if left := [miss for miss in self.survivors.pop(trial.name, ()) if miss.scope != trial.scope]:
                self.survivors[trial.name] = left
        elif is_caught is not None:
            miss = Miss(trial.scope, case.name, step, trial.remedy, trial.vital)
            self.survivors.setdefault(trial.name, []).append(miss)


def sabotage(suite: Suite, replay: Replay) -> list[Check]:
    tally = Tally()
    samples: dict[Query, Any] = {}  # a finding for each findings query
    cases, idle = set(), set()
    for case, observations in replay:
        cases.add(case.name)
        for step, seen in zip(case.steps, observations, strict=True):
            recorded = RecordedStep(suite, case, step, seen)
            for trial in recorded.trials():
                tally.attempt(trial, case, step.number)
            recorded.lend_finding(samples)
            del recorded  # before the next report is read
        for trial in _of_files(case, observations):
            tally.attempt(trial, case, None)
        if _passes_idle(case, observations):
            idle.add(case.name)
    for case, observations in replay if samples else ():
        for step, seen in zip(case.steps, observations, strict=True):
            if not step.findings and (invented := RecordedStep(suite, case, step, seen).invention(samples)):
                tally.attempt(invented, case, step.number)
    if not cases:
        return [Check("sabotage", "error", "no case passed, so there was nothing to corrupt")]
    names = [name for name in sorted(tally.survivors) if not _is_within(name, tally.survivors)]
    checks = [_survivor_check(name, tally.survivors[name]) for name in names]
    checks.sort(key=lambda check: not check.blocks)
    if idle:
        message = f"still passing with a binary that does nothing: {some(sorted(idle), 20)}"
        hint = "Give each a report, a stdout_file or an after/ folder."
        checks.append(Check("idle", "warn", message, hint))
    if _has_findings(suite) and not samples:
        message = "no passing case has a finding, so no fault in findings, severity or evidence was tried"
        return [*checks, Check("sabotage", "error", message, "Add or select a case with a [[finding]].")]
    return [*checks, _conclusion(tally, len(cases), idle == cases, any(check.blocks for check in checks))]


def _conclusion(tally: Tally, cases: int, all_idle: bool, missed_vital: bool) -> Check:
    caught, survivors = set(tally.caught), set(tally.survivors)
    total = count(len(caught | survivors), "fault")
    message = f"{len(caught - survivors):,} of {total} caught, in {count(cases, 'case')}"
    # A report may have any number of fields that matter to nobody, so those do not count towards most.
    fields = {name for name in caught | survivors if name.startswith("$")}
    if missed_vital:
        hint = ""
    elif all_idle:
        hint = "A binary that does nothing passes them all. Add a case in which the tool prints or writes."
    elif survivors and caught <= {_EXIT_CODE}:
        hint = "The cases check nothing but the exit code."
    elif len(survivors - caught - fields) > len(caught - fields):
        hint = "Most faults would pass. Follow the advice above."
    else:
        return Check("sabotage", "pass", message)
    return Check("sabotage", "fail", message, hint)


def _survivor_check(name: str, misses: list[Miss]) -> Check:
    # The shortest advice, so that neither the names nor the order of the cases decide.
    shown = min(misses, key=lambda miss: (not miss.vital, len(miss.remedy), miss.remedy, miss.case))
    where = count(len({miss.case for miss in misses}), "case")
    if steps := sorted({(miss.case, miss.step) for miss in misses if miss.step}):
        names = [f"step {step} of {case}" for case, step in steps]
        where += f" ({some(names, 3)})"
    file, remedy = f"{shown.case}/case.toml", shown.remedy
    if shown.step:
        file = f"step {shown.step} of {file}"
        remedy = re.sub(r"(?m)^(\[\[?)", r"\1step.", remedy)
    hint = f"Add to {file}:\n{indent(remedy, '  ')}"
    return Check("survivor", "fail" if shown.vital else "warn", f"{name}, in {where}", hint)


def _is_within(name: str, survivors: Collection[str]) -> bool:
    """Where nothing notices the loss of a whole field, the fields inside it go without saying."""
    holders = (name[:index] for index, character in enumerate(name) if character in ".[")
    return any(f"{holder} nulled" in survivors for holder in holders)


def _has_findings(suite: Suite) -> bool:
    specs = [suite.report]
    for case in suite.cases:
        specs += case.reports
    return any(spec and spec.findings for spec in specs)


def _passes_idle(case: Case, observations: Sequence[Observation]) -> bool:
    """What another program would make of nothing cannot be known without running it."""
    if any(step.table.command and "{binary}" not in " ".join(step.table.command) for step in case.steps):
        return False
    return passes_idle(case, observations[0].before)


def _is_caught(
    case: Case, observations: Sequence[Observation], only: Collection[str], **changes: Any
) -> bool | None:
    """Whether the case fails with these changes to its last observation. None if they change nothing."""
    corrupted = structs.replace(observations[-1], **changes)
    if corrupted == observations[-1]:
        return None
    return judge(case, [*observations[:-1], corrupted], only=only, terse=True).verdict == "fail"


class RecordedStep:
    """One step as it was observed, and the faults that could strike it."""

    def __init__(self, suite: Suite, case: Case, step: Step, seen: Observation) -> None:
        self.case, self.step, self.seen = case, step, seen
        self.report, self._presumed_keys = _read_or_presume(suite, step, seen)
        self._is_caught = partial(_is_caught, structs.replace(case, steps=(step,)), [seen], only=_OF_STEP)
        self._is_side_command = (
            step.number is None and not self.report and any(other.reports for other in suite.cases)
        )
        # One serialiser writes all reports. Other output is the work of one command.
        self._scope: Scope = ("run", *(step.table.command or ()), *step.args)
        if step.report and (step.number is None or list(step.args) == suite.table.run.args):
            self._scope = ()

    def trials(self) -> Iterator[Trial]:
        wrong_code = partial(self._is_caught, exit_code=0 if self.seen.exit_code else 1)
        remedy = f"exit_code = {self.seen.exit_code}  # and take exit-code out of skip"
        yield Trial(_EXIT_CODE, wrong_code, remedy, True, self._scope if self.step.number else ())
        if self.report:
            yield from self._of_report(self.report)
        for stream in ("stdout", "stderr"):
            if not self.report or stream != self.report.spec.origin:
                yield from self._of_text(stream)

    def lend_finding(self, samples: dict[Query, Any]) -> None:
        if self.report and self.report.spec.findings and self.report.findings:
            wanted, own = self.report.spec.findings, self.report.findings[0].value
            samples[wanted] = min(own, samples.get(wanted, own), key=repr)

    def invention(self, samples: dict[Query, Any]) -> Trial | None:
        """A clean report has no finding to repeat, so it borrows one from a report of the same shape."""
        report = self.report
        if report is None or report.findings or report.spec.findings not in samples:
            return None
        text = ReportText(report, report_bytes(report.spec, self.seen) or b"")
        corruption = corruptions.invention(text, samples[report.spec.findings])
        return self._trial(corruption, text, self._scope, _EXPECTATIONS) if corruption else None

    def _of_text(self, stream: str) -> Iterator[Trial]:
        seen, step = self.seen, self.step
        data: bytes = getattr(seen, stream)
        snapshot = step.snapshots.get(stream)
        # What a step before the last writes is there for the later ones, whatever may_write says.
        unwatched = self.case.table.may_write if step is self.case.steps[-1] else ()
        writes = bool(changed_paths(seen.before, seen.after, unwatched))
        # Where plain text is all that a tool yields, losing it is how findings get lost.
        is_main = not self.report and (stream == "stdout" or not (seen.stdout.strip() or writes))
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
            is_caught = partial(self._is_caught, **{stream: corrupted})
            yield Trial(name, is_caught, remedy, is_total and matters, (*self._scope, stream))

    def _of_report(self, report: Report) -> Iterator[Trial]:
        data = report_bytes(report.spec, self.seen) or b""
        for name, corrupted in _damaged(data).items() if data.strip() else ():
            is_caught = partial(self._is_caught, **{_FIELDS[report.spec.origin]: corrupted})
            yield Trial(name, is_caught, '[report]\nformat = "json"', not corrupted, self._scope)
        text = ReportText(report, data)
        for corruption in corruptions.of_findings(text):
            yield self._trial(corruption, text, self._scope)
        if snapshot := self.step.snapshots.get("report"):
            remedy = f"# Narrow the masks in {snapshot.file}, or the report's volatile."
            other_values = Corruption("other values", corruptions.other_values(report.document), remedy)
            yield self._trial(other_values, text, ("report", *self.step.args))
        for corruption in corruptions.of_fields(report, self.seen.scratch):
            yield self._trial(corruption, text, ())

    def _trial(
        self, corruption: Corruption, text: ReportText, scope: Scope, only: Collection[str] = _OF_STEP
    ) -> Trial:
        name, edits, remedy, vital = corruption
        report = text.report

        def is_caught() -> bool | None:
            caught = self._is_caught(only=only, **{_FIELDS[report.spec.origin]: text.edited(edits)})
            # SARIF has defaults, so a level that is dropped may be no loss.
            if (
                not caught
                and vital
                and report.spec.is_sarif
                and _meaning(text.read(edits)) == _meaning(report)
            ):
                return None
            return caught

        if self._presumed_keys and vital:
            remedy = f"[report]\n{self._presumed_keys}\n{remedy}"
        return Trial(name, is_caught, remedy, vital, scope)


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


def _of_files(case: Case, observations: Sequence[Observation]) -> Iterator[Trial]:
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
        elif last.before.get(path) != last.after[path] and not _is_by_product(path, run):
            free.append(path)  # and no later step could have read it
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
            is_caught = partial(_is_caught, case, observations, _OF_CASE, after=after)
            yield Trial(name, is_caught, remedy, is_vital, (path, *case.steps[-1].args))


def _is_by_product(path: str, run: StepRun) -> bool:
    """A cache or a log, which no user misses."""
    return bool(cache_of(path, run)) or (path not in run.start and path.endswith(".log"))


def _read_or_presume(suite: Suite, step: Step, seen: Observation) -> tuple[Report | None, str]:
    """A suite with no findings query is corrupted as if it had one. The text is the keys that it lacks."""
    has_findings = _has_findings(suite)
    specs = [step.report] if step.report else []
    if not specs and not has_findings:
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
            report = report.through(structs.replace(report.spec, **{key: query(route_text(route))}))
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
