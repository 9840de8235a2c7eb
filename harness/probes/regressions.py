"""What the user asked for, beside the previous release: what that could do, this one must do too."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Self

from msgspec.structs import replace

from harness.errors import SmokeError
from harness.judge.attempt import Attempt, in_step
from harness.judge.blame import admissions_in
from harness.judge.help_text import read_options, subcommands_in
from harness.judge.json_diff import leaves
from harness.judge.outcome import Observation, StepRun, reports_on_input
from harness.judge.report import Report, is_blank
from harness.judge.side_effects import changed_paths
from harness.pipeline import Pipeline, Probe
from harness.probes.derived import complaint_in, runs_binary
from harness.probes.json_output import has_json
from harness.probes.parity import Pair
from harness.probes.previous import Previous, find_previous, without_previous
from harness.progress import Progress
from harness.record.discover import find_stream
from harness.record.infer.findings import spec_of
from harness.record.infer.report_table import infer_report, sample_of
from harness.release.requirements import check_release
from harness.result import CaseResult, Check, Result, Verdict, recorded_in
from harness.suite.case import Case
from harness.suite.load import Suite
from harness.suite.selection import Options
from harness.text import count, decoded, first_lines, some

_CACHES = (".*", "*/.*", "**/__pycache__", "*cache")
IF_MEANT = "If that is meant, pass --against none."


class SuiteRun(ExitStack):
    """A suite's cases, held to the release that --against names, if any."""

    def __init__(self, suite: Suite, options: Options, progress: Progress, command: str = "run") -> None:
        super().__init__()
        self.pipeline = Pipeline(suite, options, progress, command)
        self.previous: Previous | None = None

    def __enter__(self) -> Self:
        checks: list[Check] = []
        with ExitStack() as cleanup:
            pipeline = cleanup.enter_context(self.pipeline)
            if pipeline.binary and pipeline.options.against not in (None, "none"):
                with recorded_in(checks, "against"):
                    checks.append(self._open_previous(cleanup))
            self.push(cleanup.pop_all())
        pipeline.result = pipeline.result.plus(*checks)
        return self

    def _open_previous(self, cleanup: ExitStack) -> Check:
        pipeline, against = self.pipeline, self.pipeline.options.against
        assert pipeline.binary
        assert pipeline.found
        platform = str(pipeline.binary.platform.target)
        name, found, said = find_previous(pipeline.suite, pipeline.release, pipeline.found, against, platform)
        if name is None:
            return said
        pipeline.result = check_release(pipeline.result, replace(pipeline.found, checks=[]), found)
        try:
            previous = Previous(pipeline, against, cleanup, found if found and found.is_discovered else None)
            for session in map(pipeline.open, pipeline.environments):
                previous.require_working(session, list(filter(session.takes, pipeline.cases)))
        except SmokeError as error:
            return without_previous(against, error)
        self.previous = previous
        return said

    def run(self, probe: Probe | None = None) -> Result:
        pipeline = self.pipeline
        cases, checks = [], []
        for environment in pipeline.environments:
            results, errors = pipeline.run_cases(environment, pipeline.cases, probe)
            if self.previous and not errors:
                pair = Pair(pipeline.open(environment), self.previous)
                results, errors = held_to(pair, pipeline.cases, results)
            cases += results
            checks += errors
        if pipeline.result.command == "run":
            pipeline.check_cpu()
        return pipeline.summarise(cases, checks)


def held_to(
    pair: Pair, cases: Sequence[Case], results: Sequence[CaseResult], *, reads_reports: bool = True
) -> tuple[list[CaseResult], list[Check]]:
    """The results with what was lost since the previous release, and a list of what else has changed."""
    session, name, by_name = pair.ours, pair.previous.name, {case.name: case for case in cases}

    def compare(result: CaseResult) -> tuple[CaseResult, Check | None]:
        case, has_run = by_name[result.case], result.runs and not result.variant
        if result.verdict not in ("pass", "warn", "error") or not has_run or not pair.takes(case):
            return result, None
        loose = replace(case, table=replace(case.table, may_write=[*case.table.may_write, *_CACHES]))
        ours, theirs = session.attempt(loose, (), keep=False), pair.theirs.attempt(loose, (), keep=False)
        lost = check_nothing_lost(ours, theirs, name, reads_reports=reads_reports)
        # A suite's case that only this release passes says that the change is meant.
        if lost and (session.options.target or not pair.theirs.attempt(case, keep=False).failure):
            return session.result_of(case, Attempt(ours.runs, (lost, *result.checks), result.kept)), None
        changes = "; ".join(_changes(pair, loose, ours, theirs))
        return result, Check("changes", "pass", f"{case.name}, since {name}: {changes}") if changes else None

    compared = session.each(results, compare)
    return [result for result, _ in compared], [check for _, check in compared if check]


def _changes(pair: Pair, case: Case, ours: Attempt, theirs: Attempt) -> Iterator[str]:
    if case.name == "help":
        now, before = _listed_in(ours.seen), _listed_in(theirs.seen)
        if new := [name for name in now if name not in before]:
            yield f"it now lists {some(new, 10)}"
        if gone := [name for name in before if name not in now]:
            yield f"it no longer lists {some(gone, 10)}"
    elif case.name != "version":
        for check in pair.compare(case, ours, theirs):
            if check.verdict not in ("pass", "skipped"):
                yield f"{check.check}: {check.message.splitlines()[0]}".replace("the reference", "that")


def _listed_in(seen: Observation) -> list[str]:
    text = decoded(seen.stdout + b"\n" + seen.stderr)
    return [*subcommands_in(text), *(option.names[0] for option in read_options(text))]


def check_nothing_lost(ours: Attempt, theirs: Attempt, name: str, *, reads_reports: bool) -> Check | None:
    for run, earlier in zip(ours.runs, theirs.runs, strict=False):
        before, is_a_helper = earlier.seen, run.step.number and not runs_binary(run.step)
        has_findings = earlier.outcome == "rejected" and reports_on_input(before)  # on stderr
        if is_a_helper or run.step.table.background or not (earlier.outcome == "worked" or has_findings):
            continue
        if lost := _loss(run, before, name) or (reads_reports and _loss_in_report(run, before, name)):
            return in_step(lost, run.step.number)
    return None


def _lost(message: str, verdict: Verdict = "fail") -> Check:
    return Check("against", verdict, message, IF_MEANT)


def _loss(run: StepRun, before: Observation, name: str) -> Check | None:
    seen, said = run.seen, complaint_in(run.seen)
    admitted = {admission.words for admission in admissions_in(before)}
    for admission in admissions_in(seen):
        if admission.words not in admitted and "crash" not in run.step.skip:
            message = f"it reports a failure of its own, where {name} did not{admission.shown}"
            return Check("crash", "fail", message)
    if run.outcome in ("hung", "crashed"):
        return Check("against", "fail", f"it {run.outcome}, where {name} worked{said}")
    if run.outcome == "refused":
        return _lost(f"it refuses what {name} accepted{said}")
    has_input, written = bool(seen.before or run.step.table.stdin), _written(before)
    has_result = bool(seen.stdout.strip() or seen.report_file or _written(seen))
    # A linter that printed no result before may have a new rule, and list its findings on stderr.
    only_warns = not (before.stdout.strip() or written) and reports_on_input(seen)
    if seen.exit_code and not before.exit_code and not (has_input and (has_result or only_warns)):
        return _lost(f"it exited {seen.exit_code}, where {name} worked{said}")
    has_moved_to_stderr = set() < _words(before.stdout) <= _words(seen.stderr)
    if before.stdout.strip() and not has_result and not has_moved_to_stderr:
        printed = first_lines(decoded(before.stdout), 2)
        return _lost(f"it prints nothing on stdout, where {name} printed{printed}")
    if before.stderr.strip() and reports_on_input(before) and not (has_result or seen.stderr.strip()):
        return _lost(f"it prints nothing, where {name} printed{first_lines(decoded(before.stderr), 2)}")
    if written and not _written(seen):
        is_an_edit = all(path in before.before for path in written)  # which a formatter may no longer need
        message = f"it writes no file, where {name} wrote {some(written)}"
        return _lost(message, "warn" if is_an_edit and has_result else "fail")
    return None


def _written(seen: Observation) -> list[str]:
    paths = changed_paths(seen.before, seen.after, _CACHES)
    return [path for path in paths if path in seen.after and seen.after[path].data]


def _words(output: bytes) -> set[bytes]:
    return set(re.findall(rb"\w+", output[:100_000]))


def _loss_in_report(run: StepRun, before: Observation, name: str) -> Check | None:
    """Each release's report is read by its own shape, so a field that was renamed is not lost."""
    earlier, report = _report_in(before, run), _report_in(run.seen, run)
    if earlier and not report and not has_json(run.seen.stdout):
        return _lost(f"it prints no JSON report, as {name} did", "warn")
    if not (earlier and report and earlier.findings):
        return None
    readings = [report, report.through(earlier.spec)]
    if not any(reading.findings for reading in readings):
        return _lost(f"it finds nothing, where {name} had {count(len(earlier.findings), 'finding')}")
    lost = set(_substance(earlier)).difference(*map(_substance, readings))
    values = {str(value).lower() for _, value in leaves([report.document])}
    if not values.isdisjoint(str(one.severity).lower() for one in earlier.findings if one.severity):
        lost.discard("severity")
    parts = " or its ".join(sorted(lost))
    return _lost(f"no finding has its {parts} any more, as they had in {name}") if lost else None


def _substance(report: Report) -> Iterator[str]:
    """What its findings have."""
    for finding in report.findings:
        if not is_blank(finding.severity):
            yield "severity"
        for place in report.places(finding):
            if report.repo.is_file(place.path):
                yield from ["location", "line"] if place.line else ["location"]


def _report_in(seen: Observation, run: StepRun) -> Report | None:
    stream = find_stream(seen, run.step.args, run.step.table.stdin)
    sample = stream and sample_of(stream, seen)
    return sample.through(spec_of(infer_report([sample], None)[0])) if sample else None
