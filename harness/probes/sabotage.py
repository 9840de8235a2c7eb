"""`sabotage`: corrupts what a green run recorded and judges it again, to prove that the suite can fail."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import chain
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
from harness.probes.corruptions import Corruption, Printer
from harness.probes.replay import Replay
from harness.query import Location, Query, members, path_text, query
from harness.record.caches import cache_of
from harness.record.recording import passes_idle
from harness.result import Check, Verdict
from harness.suite.case import Case, Step
from harness.suite.load import Suite
from harness.suite.report import ReportSpec
from harness.text import as_text, brief, count, decoded, some, without_colour
from harness.tree import Entry

MAX_FILES = 50  # of one case
NOISE = b"INFO loading configuration\n"
_EXIT_CODE = "a wrong exit code"
_FIELDS = {"stdout": "stdout", "stderr": "stderr", "file": "report_file"}
_SEVERITY_KEYS = ("severity", "level", "priority")
_OF_CASE = frozenset(rule.name for rule in RULES if rule.of_case)
_OF_STEP = ALL_CHECKS - _OF_CASE
# A borrowed finding cites another case's files. That it is caught for this says nothing of the case.
_EXPECTATIONS = _OF_STEP - UNIVERSAL_CHECKS


class Fault(NamedTuple):
    name: str
    is_caught: Callable[[], bool | None]  # None if it turns out to change nothing
    remedy: str
    vital: bool = False
    scope: tuple[str, ...] = ()  # one case that catches it stands for all of the same scope


class Survival(NamedTuple):
    case: str
    step: int | None
    remedy: str
    vital: bool


class Tally:
    def __init__(self) -> None:
        self.caught: set[tuple[str, tuple[str, ...]]] = set()
        self._missed: defaultdict[tuple[str, tuple[str, ...]], list[Survival]] = defaultdict(list)

    def attempt(self, fault: Fault, case: Case, step: Step | None) -> None:
        key = fault.name, fault.scope
        if key in self.caught:
            return
        is_caught = fault.is_caught()
        if is_caught:
            self.caught.add(key)
            self._missed.pop(key, None)
        elif is_caught is not None:
            number = step.number if step else None
            self._missed[key].append(Survival(case.name, number, fault.remedy, fault.vital))

    def survivors(self) -> dict[str, list[Survival]]:
        by_name: defaultdict[str, list[Survival]] = defaultdict(list)
        for (name, _), survivals in sorted(self._missed.items()):
            by_name[name] += survivals
        return by_name


def sabotage(suite: Suite, replay: Replay) -> list[Check]:
    tally = Tally()
    samples: dict[Query, Any] = {}  # a finding for each findings query
    cases, idle = set(), set()
    for case, observations in replay:
        cases.add(case.name)
        for step, seen in zip(case.steps, observations, strict=True):
            target = Target(suite, case, step, seen)
            for fault in target.faults():
                tally.attempt(fault, case, step)
            target.lend_finding(samples)
            del target  # before the next report is read
        for fault in _of_files(case, observations):
            tally.attempt(fault, case, None)
        if _passes_idle(case, observations):
            idle.add(case.name)
    for case, observations in replay if samples else ():
        for step, seen in zip(case.steps, observations, strict=True):
            if not step.findings and (invented := Target(suite, case, step, seen).invention(samples)):
                tally.attempt(invented, case, step)
    if not cases:
        return [Check("sabotage", "error", "no case passed, so there was nothing to corrupt")]
    checks = _survivor_checks(tally.survivors())
    if idle:
        message = f"still passing with a binary that does nothing: {some(sorted(idle), 20)}"
        checks.append(
            Check("idle", "warn", message, "Give each a report, a stdout_file or an after/ folder.")
        )
    if _has_findings(suite) and not samples:
        message = "no passing case has a finding, so no fault in findings, severity or evidence was tried"
        return [*checks, Check("sabotage", "error", message, "Add or select a case with a [[finding]].")]
    return [*checks, _conclusion(tally, len(cases), idle == cases)]


def _conclusion(tally: Tally, cases: int, all_idle: bool) -> Check:
    survivors = tally.survivors()
    caught = {name for name, _ in tally.caught}
    total = len(caught | survivors.keys())
    message = f"{total - len(survivors):,} of {count(total, 'fault')} caught, in {count(cases, 'case')}"
    if any(survival.vital for survival in chain.from_iterable(survivors.values())):
        return Check("sabotage", "fail", message)
    if all_idle:
        hint = "A binary that does nothing passes them all. Add a case in which the tool prints or writes."
        return Check("sabotage", "fail", message, hint)
    if survivors and caught <= {_EXIT_CODE}:
        return Check("sabotage", "fail", message, "The cases check nothing but the exit code.")
    # A report may have any number of fields that matter to nobody, so those do not count here.
    missed = [name for name in survivors if name not in caught and not name.startswith("$")]
    if len(missed) > sum(not name.startswith("$") for name in caught):
        return Check("sabotage", "fail", message, "Most faults would pass. Follow the advice above.")
    return Check("sabotage", "pass", message)


def _survivor_checks(survivors: dict[str, list[Survival]]) -> list[Check]:
    checks = []
    for name, survivals in survivors.items():
        if _is_within(name, survivors):
            continue
        # The shortest advice, so that neither the names nor the order of the cases decide.
        shown = min(survivals, key=lambda one: (not one.vital, len(one.remedy), one.remedy, one.case))
        where = count(len({survival.case for survival in survivals}), "case")
        if steps := sorted({(one.case, one.step) for one in survivals if one.step}):
            names = [f"step {step} of {case}" for case, step in steps]
            where += f" ({some(names, 3)})"
        file, remedy = f"{shown.case}/case.toml", shown.remedy
        if shown.step:
            file, remedy = f"step {shown.step} of {file}", re.sub(r"(?m)^(\[\[?)", r"\1step.", remedy)
        hint = f"Add to {file}:\n{indent(remedy, '  ')}"
        verdict: Verdict = "fail" if shown.vital else "warn"
        checks.append(Check("survivor", verdict, f"{name}, in {where}", hint))
    return sorted(checks, key=lambda check: not check.blocks)


def _is_within(name: str, survivors: Collection[str]) -> bool:
    """Where nothing notices the loss of a whole field, the fields inside it go without saying."""
    holders = (name[:index] for index, character in enumerate(name) if character in ".[")
    return any(f"{holder} nulled" in survivors for holder in holders)


def _has_findings(suite: Suite) -> bool:
    specs = [suite.report]
    for case in suite.cases:
        specs += case.reports
    return any(spec and spec.findings for spec in specs)


def _fails(case: Case, observations: Sequence[Observation], only: Collection[str] = ALL_CHECKS) -> bool:
    return judge(case, observations, only=only, terse=True).verdict == "fail"


def _passes_idle(case: Case, observations: Sequence[Observation]) -> bool:
    """What another program would make of nothing cannot be known without running it."""
    if any(step.table.command and "{binary}" not in " ".join(step.table.command) for step in case.steps):
        return False
    return passes_idle(case, observations[0].before)


class Target:
    """One step as it was observed, and the faults that could strike it."""

    def __init__(self, suite: Suite, case: Case, step: Step, seen: Observation) -> None:
        self.case, self.step, self.seen = case, step, seen
        self.report, self._presumed_keys = _read_or_presume(suite, step, seen)
        self._is_side_command = (
            step.number is None and not self.report and any(other.reports for other in suite.cases)
        )
        # One serialiser writes all reports. Other output is the work of one command.
        self._scope: tuple[str, ...] = ("run", *(step.table.command or ()), *step.args)
        if step.report and (step.number is None or list(step.args) == suite.table.run.args):
            self._scope = ()

    def faults(self) -> Iterator[Fault]:
        seen = self.seen
        wrong_code = partial(self._is_caught, exit_code=0 if seen.exit_code else 1)
        remedy = f"exit_code = {seen.exit_code}  # and take exit-code out of skip"
        scope = self._scope if self.step.number else ()
        yield Fault(_EXIT_CODE, wrong_code, remedy, True, scope)
        if self.report:
            yield from self._of_report(self.report)
        for stream in ("stdout", "stderr"):
            if not self.report or stream != self.report.spec.origin:
                yield from self._of_text(stream)

    def lend_finding(self, samples: dict[Query, Any]) -> None:
        if self.report and self.report.spec.findings and self.report.findings:
            wanted, own = self.report.spec.findings, self.report.findings[0].value
            samples[wanted] = min(own, samples.get(wanted, own), key=repr)

    def invention(self, samples: dict[Query, Any]) -> Fault | None:
        """A clean report has no finding to repeat, so it borrows one from a report of the same shape."""
        report = self.report
        if report is None or report.findings or report.spec.findings not in samples:
            return None
        corruption = corruptions.invention(report, samples[report.spec.findings])
        if corruption is None:
            return None
        return self._of_corruption(corruption, self._printer(report), self._scope, _EXPECTATIONS)

    def _of_text(self, stream: str) -> Iterator[Fault]:
        seen, step = self.seen, self.step
        data: bytes = getattr(seen, stream)
        has_snapshot = stream in step.snapshots
        writes = bool(changed_paths(seen.before, seen.after, self._unwatched()))
        # Where plain text is all that a tool yields, losing it is how findings get lost.
        is_main = not self.report and (stream == "stdout" or not (seen.stdout.strip() or writes))
        is_product = is_main and stream == "stdout" and not writes and not self._is_side_command
        if not has_snapshot and not (is_main and data.strip()):
            return
        remedy = f'{stream}_file = "{stream}.txt"  # create it empty, then: native-smoke accept'
        if has_snapshot:
            remedy = f"# Narrow the masks in {step.snapshots[stream].file}, or take output out of skip."
        damaged = _damaged(data)
        if has_snapshot or not self._is_side_command:
            text = without_colour(decoded(data))
            lines = text.splitlines(keepends=True)
            damaged["other words"] = corruptions.other_words(text).encode()
            if len(lines) > 1:
                lines.remove(max(lines, key=len))
                damaged["a line lost"] = "".join(lines).encode()
        else:
            damaged = {"an empty stream": b""}
        for name, corrupted in damaged.items():
            is_total = not corrupted or (has_snapshot and name == "other words")
            vital = is_total and (is_product or (has_snapshot and stream == "stdout"))
            is_caught = partial(self._is_caught, **{stream: corrupted})
            yield Fault(name, is_caught, remedy, vital, (*self._scope, stream))

    def _unwatched(self) -> Sequence[str]:
        """What a step before the last writes is there for the later ones, whatever may_write says."""
        return self.case.table.may_write if self.step is self.case.steps[-1] else ()

    def _of_report(self, report: Report) -> Iterator[Fault]:
        field, data = _FIELDS[report.spec.origin], report_bytes(report.spec, self.seen) or b""
        for name, corrupted in _damaged(data).items() if data.strip() else ():
            is_caught = partial(self._is_caught, **{field: corrupted})
            yield Fault(name, is_caught, '[report]\nformat = "json"', not corrupted, self._scope)
        printer = self._printer(report)
        for corruption in corruptions.of_findings(report):
            yield self._of_corruption(corruption, printer, self._scope)
        if snapshot := self.step.snapshots.get("report"):
            remedy = f"# Narrow the masks in {snapshot.file}, or the report's volatile."
            other_values = Corruption("other values", corruptions.change_values, remedy)
            yield self._of_corruption(other_values, printer, ("report", *self.step.args))
        for corruption in corruptions.of_fields(report, self.seen.scratch):
            yield self._of_corruption(corruption, printer, ())

    def _printer(self, report: Report) -> Printer:
        """Only the change may fail a case, so one that reads the report as text gets the tool's layout."""
        origin = report.spec.origin
        reads_text = origin in self.step.snapshots or bool(
            getattr(self.step.table, f"{origin}_matches", None)
        )
        return Printer(report, report_bytes(report.spec, self.seen) or b"", keep_layout=reads_text)

    def _of_corruption(
        self,
        corruption: Corruption,
        printer: Printer,
        scope: tuple[str, ...],
        only: Collection[str] = _OF_STEP,
    ) -> Fault:
        report = self.report
        assert report
        field = _FIELDS[report.spec.origin]

        def is_caught() -> bool | None:
            data = printer.changed(corruption.change)
            if data is None:
                return None
            changes: dict[str, Any] = {field: data}
            caught = self._is_caught(only, **changes)
            if not caught and report.spec.is_sarif and corruption.vital:
                # SARIF has defaults, so a level that is dropped may be no loss.
                after = read_report(report.spec, structs.replace(self.seen, **changes)).report
                if after and _meaning(after) == _meaning(report):
                    return None
            return caught

        remedy = corruption.remedy
        if self._presumed_keys and corruption.vital:
            remedy = f"[report]\n{self._presumed_keys}\n{remedy}"
        return Fault(corruption.name, is_caught, remedy, corruption.vital, scope)

    def _is_caught(self, only: Collection[str] = _OF_STEP, /, **changes: Any) -> bool | None:
        corrupted = structs.replace(self.seen, **changes)
        if corrupted == self.seen:
            return None
        return _fails(structs.replace(self.case, steps=(self.step,)), [corrupted], only)


def _meaning(report: Report) -> list[Any]:
    return [(finding.severity, finding.locations) for finding in report.findings]


def _damaged(data: bytes) -> dict[str, bytes]:
    return {
        "an empty stream": b"",
        "a cut stream": data[: len(data) // 2],
        "noise before the output": NOISE + data,
        "noise after the output": data + NOISE,
    }


def _of_files(case: Case, observations: Sequence[Observation]) -> Iterator[Fault]:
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

    def is_caught(path: str, entry: Entry | None) -> bool | None:
        after = {name: other for name, other in last.after.items() if name != path}
        if entry:
            after[path] = entry
        if after == last.after:
            return None
        return _fails(case, [*observations[:-1], structs.replace(last, after=after)], _OF_CASE)

    for path in [*free, *written][:MAX_FILES]:
        entry, is_free = last.after[path], path in free
        text = as_text(entry.data)
        other = corruptions.other_words(text).encode() if text else entry.data[::-1]
        remedy = f"# Narrow the masks in after/{path}, or take side-effects out of skip."
        if is_free:
            remedy = f"# Take {path} out of may_write, and record it: native-smoke accept"
        vital = not is_free or path in start or not yields_more
        scope = (path, *case.steps[-1].args)
        yield Fault("a file not written", partial(is_caught, path, start.get(path)), remedy, vital, scope)
        yield Fault(
            "a file left empty", partial(is_caught, path, entry._replace(data=b"")), remedy, vital, scope
        )
        if text or is_free:  # a binary file that differs in every run is rightly held to its size alone
            changed = partial(is_caught, path, entry._replace(data=other))
            yield Fault("other words in a file", changed, remedy, False, scope)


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
    spec, queries = report.spec, {}
    findings = spec.findings.text if spec.findings else _first_list_of_objects(report.document)
    sample = query(findings).first(report.document) if findings else None
    if findings and isinstance(sample, dict):
        severity = next((path_text((key,)) for key in sample if key.lower() in _SEVERITY_KEYS), None)
        guesses = {"findings": findings, "severity": severity, "evidence": _first_list_of_objects(sample)}
        queries = {key: text for key, text in guesses.items() if text and not getattr(spec, key)}
    if not queries:
        return report, ""
    lines = [] if step.report else [f"from = {brief(spec.origin)}"]
    lines += [f"{key} = {brief(text, 500)}" for key, text in queries.items()]
    presumed = structs.replace(spec, **{key: query(text) for key, text in queries.items()})
    return read_report(presumed, seen).report, "\n".join(lines)


def _first_list_of_objects(document: Any) -> str | None:
    queue: list[tuple[Location, Any]] = [((), document)]
    for at, value in queue:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return path_text((*at, None))
        if isinstance(value, dict):
            queue += [((*at, key), child) for key, child in members(value)]
    return None
