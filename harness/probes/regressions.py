"""What the user asked for, beside the previous release: what that could do, this one must do too."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Self

from msgspec.structs import replace

from harness.errors import SmokeError
from harness.judge.attempt import Attempt, in_step
from harness.judge.blame import admissions_in
from harness.judge.diagnose import error_lines
from harness.judge.help_text import read_options, subcommands_in
from harness.judge.json_diff import leaves
from harness.judge.outcome import Observation, StepRun, reports_on_input
from harness.judge.report import Report, is_blank
from harness.judge.side_effects import changed_paths
from harness.pipeline import Pipeline, Probe
from harness.probes.derived import runs_binary
from harness.probes.json_output import has_json
from harness.probes.parity import Pair
from harness.probes.previous import Previous, find_previous, without_previous
from harness.progress import Progress
from harness.record.discover import find_stream
from harness.record.infer.findings import spec_of
from harness.record.infer.report_table import infer_report, sample_of
from harness.release.requirements import check_release
from harness.result import CaseResult, Check, Result, recorded_in
from harness.run.session import Session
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
                session = pipeline.open(environment)
                results, errors = held_to(self.previous, session, pipeline.cases, results, is_written=True)
            cases += results
            checks += errors
        if pipeline.result.command == "run":
            pipeline.check_cpu()
        return pipeline.summarise(cases, checks)


def held_to(
    previous: Previous,
    session: Session,
    cases: Sequence[Case],
    results: Sequence[CaseResult],
    *,
    is_written: bool = False,
    reads_reports: bool = True,
) -> tuple[list[CaseResult], list[Check]]:
    """The results with what was lost since the previous release, and a list of what else has changed."""
    pair = Pair(session, previous.beside(session))
    by_name = {case.name: case for case in cases}
    own = [result for result in results if not result.variant and result.case in by_name]

    def compare(result: CaseResult) -> tuple[CaseResult, list[str]]:
        case = by_name[result.case]
        if result.verdict not in ("pass", "warn", "error") or not result.runs or not pair.takes(case):
            return result, []
        loose = replace(case, table=replace(case.table, may_write=[*case.table.may_write, *_CACHES]))
        ours, theirs = session.attempt(loose, (), keep=False), pair.theirs.attempt(loose, (), keep=False)
        lost = check_nothing_lost(ours, theirs, previous.name, reads_reports=reads_reports)
        # A case that only this release passes says that the change is meant.
        if lost and not (is_written and pair.theirs.attempt(case, keep=False).failure):
            held = session.result_of(case, ours._replace(checks=(lost, *result.checks), kept=result.kept))
            return held, []
        return result, list(_changes(pair, loose, ours, theirs))

    compared = dict(zip((result.case for result in own), session.each(own, compare), strict=True))
    checks = []
    for name, (_, changes) in compared.items():
        if changes:
            checks.append(Check("changes", "pass", f"{name}, since {previous.name}: {'; '.join(changes)}"))
    return [one if one.variant else compared.get(one.case, [one])[0] for one in results], checks


def _changes(pair: Pair, case: Case, ours: Attempt, theirs: Attempt) -> Iterator[str]:
    if case.name == "help":
        now, before = listed_in(ours.seen), listed_in(theirs.seen)
        if new := [name for name in now if name not in before]:
            yield f"it now lists {some(new, 10)}"
        if gone := [name for name in before if name not in now]:
            yield f"it no longer lists {some(gone, 10)}"
    elif case.name != "version":
        for check in pair.compare(case, ours, theirs):
            if check.verdict not in ("pass", "skipped"):
                yield f"{check.check}: {check.message.splitlines()[0]}".replace("the reference", "that")


def listed_in(seen: Observation) -> list[str]:
    text = decoded(seen.stdout + b"\n" + seen.stderr)
    return [*subcommands_in(text), *(option.names[0] for option in read_options(text))]


def check_nothing_lost(
    ours: Attempt, theirs: Attempt, name: str, *, reads_reports: bool = True
) -> Check | None:
    for run, earlier in zip(ours.runs, theirs.runs, strict=False):
        is_a_helper = run.step.number and not runs_binary(run.step)
        if is_a_helper or run.step.table.background or not _worked(earlier):
            continue
        for check in _losses(run, earlier.seen, name, reads_reports):
            return in_step(check, run.step.number)
    return None


def _worked(run: StepRun) -> bool:
    if run.outcome == "rejected":
        return run.seen.exit_code == 0 or reports_on_input(run.seen)
    return run.outcome == "worked"


def _losses(run: StepRun, before: Observation, name: str, reads_reports: bool) -> Iterator[Check]:
    seen = run.seen
    said = error_lines(decoded(seen.stderr or seen.stdout))
    admitted = {admission.words for admission in admissions_in(before)}
    for admission in admissions_in(seen):
        if admission.words not in admitted and "crash" not in run.step.skip:
            message = f"it reports a failure of its own, where {name} did not{admission.shown}"
            yield Check("crash", "fail", message)
    has_input = bool(seen.before or run.step.table.stdin)
    has_result = bool(seen.stdout.strip() or seen.report_file or _written(seen))
    has_moved_to_stderr = set() < _words(before.stdout) <= _words(seen.stderr)
    if run.outcome in ("hung", "crashed"):
        yield Check("against", "fail", f"it {run.outcome}, where {name} worked{said}")
    elif run.outcome == "refused":
        yield Check("against", "fail", f"it refuses what {name} accepted{said}", IF_MEANT)
    elif (
        seen.exit_code
        and not before.exit_code
        and not (has_input and (has_result or _only_warns(run, before)))
    ):
        yield Check("against", "fail", f"it exited {seen.exit_code}, where {name} worked{said}", IF_MEANT)
    elif before.stdout.strip() and not has_result and not has_moved_to_stderr:
        message = f"it prints nothing on stdout, where {name} printed{first_lines(decoded(before.stdout), 2)}"
        yield Check("against", "fail", message, IF_MEANT)
    elif before.stderr.strip() and reports_on_input(before) and not (has_result or seen.stderr.strip()):
        message = f"it prints nothing, where {name} printed{first_lines(decoded(before.stderr), 2)}"
        yield Check("against", "fail", message, IF_MEANT)
    elif (written := _written(before)) and not _written(seen):
        is_only_an_edit = all(
            path in before.before for path in written
        )  # which a formatter may no longer need
        message = f"it writes no file, where {name} wrote {some(written)}"
        yield Check("against", "warn" if is_only_an_edit and has_result else "fail", message, IF_MEANT)
    elif reads_reports:
        yield from _losses_in_report(run, before, name)


def _only_warns(run: StepRun, before: Observation) -> bool:
    """A linter that printed no result before may have a new rule, and list its findings on stderr."""
    return reports_on_input(run.seen) and not before.stdout.strip() and not _written(before)


def _written(seen: Observation) -> list[str]:
    paths = changed_paths(seen.before, seen.after, _CACHES)
    return [path for path in paths if path in seen.after and seen.after[path].data]


def _words(output: bytes) -> set[bytes]:
    return set(re.findall(rb"\w+", output[:100_000]))


def _losses_in_report(run: StepRun, before: Observation, name: str) -> Iterator[Check]:
    """Each release's report is read by its own shape, so a field that was renamed is not lost."""
    earlier, report = _report_in(before, run), _report_in(run.seen, run)
    if earlier and not report and not has_json(run.seen.stdout):
        yield Check("against", "warn", f"it prints no JSON report, as {name} did", IF_MEANT)
    if not (earlier and report and earlier.findings):
        return
    readings = [report, report.through(earlier.spec)]
    had = _substance(earlier)
    has = set().union(*map(_substance, readings))
    values = {str(value).lower() for _, value in leaves([report.document])}
    if not values.isdisjoint(str(one.severity).lower() for one in earlier.findings if one.severity):
        has.add("severity")
    if not any(reading.findings for reading in readings):
        message = f"it finds nothing, where {name} had {count(len(earlier.findings), 'finding')}"
        yield Check("against", "fail", message, IF_MEANT)
    elif lost := sorted(had - has):
        message = f"no finding has its {' or its '.join(lost)} any more, as they had in {name}"
        yield Check("against", "fail", message, IF_MEANT)


def _substance(report: Report) -> set[str]:
    """What at least one of its findings has."""
    parts: set[str] = set()
    for finding in report.findings:
        places = [place for place in report.places(finding) if report.repo.is_file(place.path)]
        has = {
            "severity": not is_blank(finding.severity),
            "location": bool(places),
            "line": any(place.line for place in places),
        }
        parts.update(part for part, is_there in has.items() if is_there)
    return parts


def _report_in(seen: Observation, run: StepRun) -> Report | None:
    stream = find_stream(seen, run.step.args, run.step.table.stdin)
    sample = stream and sample_of(stream, seen)
    return sample.through(spec_of(infer_report([sample], None)[0])) if sample else None
