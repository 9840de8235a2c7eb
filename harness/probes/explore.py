"""`explore`: each passing case again, with each option that the tool's help lists. A crash fails."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import product

from msgspec import structs

from harness.errors import NoVerdict, SuiteError
from harness.judge.attempt import Attempt, in_step
from harness.judge.diagnose import explain_hollow
from harness.judge.outcome import StepRun, read_report
from harness.judge.parsing import Malformed, count_documents, parse_report
from harness.judge.side_effects import changed_paths
from harness.pipeline import Pipeline
from harness.probes.confinement import Confined, confine, excuse_denial
from harness.probes.derived import (
    CRASH_ONLY,
    Trial,
    cause_of,
    derive,
    has_crashed,
    has_hollow_list,
    has_json,
    result_of,
    save_case,
    with_step,
)
from harness.probes.explore_plan import Job, Limits, make_plan
from harness.probes.parity import Pair, open_reference
from harness.probes.variant_checks import ends_alike
from harness.probes.variants import Variator
from harness.progress import Progress
from harness.result import CaseResult, Check, Result, recorded_in
from harness.run.session import Session
from harness.suite.case import Case
from harness.suite.load import Suite
from harness.suite.report import ReportSpec
from harness.suite.selection import ALL, Options
from harness.suite.variants import VARIANTS
from harness.text import decoded, first_lines

PATIENCE = 3.0  # seconds, beyond ten times what the case itself took
_ORIGINS = {"the report file": "file", "stdout": "stdout", "stderr": "stderr"}
_NEXT_STEP = '--save keeps it as a case. To leave it out, add "{}" to skip under [explore].'
_WELL_FORMED = Check("json", "pass")


def explore(
    suite: Suite, options: Options, limits: Limits, progress: Progress, *, save: bool = False
) -> Result:
    bases: dict[str, Confined] = {}

    def keep(session: Session, case: Case, attempt: Attempt) -> list[CaseResult]:
        confined = confine(session, case, attempt)
        if confined.obstacle:
            return [session.result_without_run(case, [confined.obstacle], "options")]
        bases[case.name] = confined
        return []

    with _pipeline(suite, options, progress) as pipeline, ExitStack() as cleanup:
        if pipeline.binary is None:
            return pipeline.result
        results, checks = pipeline.run_cases(pipeline.environments[0], pipeline.cases, keep)
        if bases:
            with recorded_in(checks, "explore"):
                session = pipeline.open(pipeline.environments[0])
                cases = [bases[case.name].case for case in pipeline.cases if case.name in bases]
                jobs, said = make_plan(session, cases, limits)
                checks += said
                explorer = Explorer(session, bases, save)
                with recorded_in(checks, "reference"):
                    if suite.table.reference not in (None, pipeline.binary.platform.name):
                        explorer.compare_with(open_reference(pipeline, None, cleanup))
                derived = explorer.run(jobs)
                order = {case.name: number for number, case in enumerate(pipeline.cases)}
                results = sorted([*results, *derived], key=lambda result: order[result.case])
                if jobs and all(result.verdict == "skipped" for result in derived):
                    raise NoVerdict("no option was exercised", "--json gives the reason for each.")
        elif not checks and not any(result.verdict in ("fail", "flaky", "error") for result in results):
            checks.append(Check("explore", "error", "no case both passed and could be confined"))
        return pipeline.summarise(results, checks)


def dry_run(suite: Suite, options: Options, limits: Limits, progress: Progress) -> tuple[list[Job], Result]:
    """Asks the binary for its help, and for nothing else."""
    with _pipeline(suite, options, progress) as pipeline:
        jobs: list[Job] = []
        checks: list[Check] = []
        if pipeline.binary:
            with recorded_in(checks, "explore"):
                session = pipeline.open(pipeline.environments[0])
                jobs, said = make_plan(session, list(filter(session.takes, pipeline.cases)), limits)
                checks += said
        return jobs, pipeline.result.plus(*checks)


def _pipeline(suite: Suite, options: Options, progress: Progress) -> Pipeline:
    if options.environment == ALL:
        raise SuiteError("explore takes one environment")
    return Pipeline(suite, options, progress, "explore")


class Explorer:
    def __init__(self, session: Session, bases: dict[str, Confined], save: bool) -> None:
        self.session, self.bases, self.save = session, bases, save
        self.pair: Pair | None = None
        self._compared: set[str] = set()  # the cases that the reference passes too
        self._failed: dict[tuple[str, str], Trial] = {}

    def compare_with(self, reference: Session) -> None:
        """Raises NoVerdict if the reference cannot run a case as it stands. The others are compared."""
        self.pair = pair = Pair(self.session, reference)
        cases = list(filter(pair.takes, (one.base.runs[0].case for one in self.bases.values())))
        failures = self.session.each(cases, lambda case: reference.attempt(case, keep=False).failure)
        self._compared = {case.name for case, failure in zip(cases, failures, strict=True) if not failure}
        for case, failure in zip(cases, failures, strict=True):
            if failure:
                raise NoVerdict(f"the reference fails the case {case.name}: {failure.message}", failure.hint)

    def run(self, jobs: Sequence[Job]) -> list[CaseResult]:
        """The first failure of each cause is saved, whichever ended first."""
        results, causes = [], set()
        for job, own in zip(jobs, self.session.each(jobs, self._results_of), strict=True):
            for result in own:
                name = result.variant or ""
                trial = self._failed.get((result.case, name))
                if trial and result.cause not in causes:
                    causes.add(result.cause)
                    result = result_of(self.session, job.case, name, trial, self._save(job, name, trial))
                flags = [f"--option={job.choice.label}", *(["--variants"] if job.variants else [])]
                rerun = result.rerun and self.session.rerun("explore", job.case, *flags, "--keep-temp")
                results.append(structs.replace(result, rerun=rerun))
        return results

    def _save(self, job: Job, name: str, trial: Trial) -> str:
        run, note = trial.attempt.runs[-1], ""
        if job.choice.says_json and _check_json(run) != _WELL_FORMED and not has_crashed(run):
            origin = next(iter(_json_outputs(run)), "stdout")
            if origin not in _ORIGINS:
                return f"Not saved: a case cannot read its report from {origin}."
            is_lines = any(
                word in job.choice.label.lower() for word in ("jsonl", "lines", "ndjson", "stream")
            )
            spec = ReportSpec(origin=_ORIGINS[origin], format="jsonl" if is_lines else "json")
            trial = trial._replace(attempt=_with_report(trial.attempt, spec))
        elif not has_crashed(run):
            note = " It is `parity` that fails on it."
        return save_case(name, self.bases[job.case.name].base, trial) + note

    def _results_of(self, job: Job) -> list[CaseResult]:
        errors: list[Check] = []
        results = []
        with recorded_in(errors, "explore"):
            trial = self._with_option(job)
            if not job.variants:
                return [self._result(job, job.name, trial)]
            if not trial.idle and not trial.fails:
                guide = self.bases[job.case.name].base
                also = _check_json if job.choice.says_json else None
                variator = Variator(self.session, trial.case, trial.attempt, guide, also)
                for name in job.variants:
                    results.append(self._result(job, f"{job.name} {name}", variator.trial_of(VARIANTS[name])))
        if errors:
            results.append(self.session.result_without_run(job.case, errors, job.name))
        return results

    def _result(self, job: Job, name: str, trial: Trial) -> CaseResult:
        if self.pair and job.case.name in self._compared and trial.attempt.runs:
            trial = trial._replace(attempt=_beside_reference(self.pair, job, trial))
        if self.save and trial.fails:
            self._failed[job.case.name, name] = trial
        return result_of(self.session, job.case, name, trial, _NEXT_STEP.format(job.choice.label))

    def _with_option(self, job: Job) -> Trial:
        base = self.bases[job.case.name].base
        original = base.runs[job.step]
        timeout = min(original.step.timeout, round(PATIENCE + 10 * original.seen.seconds, 1))
        steps = job.case.steps[: job.step + 1]
        case = derive(structs.replace(job.case, steps=steps), "malformed")
        case = with_step(case, -1, args=job.args, timeout=timeout, snapshots={})
        if job.choice.sets_format:
            case = with_step(case, -1, report=None)
        attempt = excuse_denial(base, self.session.attempt(case, CRASH_ONLY))
        run = attempt.runs[-1]
        if len(attempt.runs) == len(case.steps):
            if run.outcome == "hung":  # and printed no crash, as when one thread panics and the others wait
                return Trial(idle="it did not end, and was cut short")
            case = with_step(case, -1, timeout=original.step.timeout)
            attempt = _with_last_run(attempt, run._replace(case=case, step=case.steps[-1]))
        if attempt.failure:
            if job.choice.is_guessed and _blames(job.choice.value or "", run):
                attempt = attempt.only_warning("This only warns, since it rejects a value that was a guess.")
        elif attempt.verdict != "warn":
            if _is_refusal(run, original):
                said = first_lines(decoded(run.seen.stderr or run.seen.stdout), 1).strip()
                return Trial(idle=f"it exited {run.seen.exit_code}: {said}")
            if job.choice.says_json:
                check = _check_json(run) or _check_not_prose(run, original)
                if check is None:
                    return Trial(idle="it printed no JSON, and no more than without the option")
                attempt = attempt.plus(in_step(check, run.step.number))
        return Trial(attempt, input="malformed")


def _beside_reference(pair: Pair, job: Job, trial: Trial) -> Attempt:
    ours, name = trial.attempt, pair.theirs.binary.platform.name
    if (job.variants or job.choice.is_guessed or ours.verdict == "warn") and not ours.failure:
        return ours
    theirs = pair.theirs.attempt(trial.case, CRASH_ONLY, keep=False)
    if job.choice.says_json and (check := _check_json(theirs.runs[-1])):
        theirs = theirs.plus(check)
    if ours.failure:
        # A stack's frames differ between builds, and its first line does not.
        is_alike = theirs.failure and cause_of(theirs, lines=1) == cause_of(ours, lines=1)
        hint = f"This only warns, since the reference, {name}, fails alike."
        return ours.only_warning(hint) if is_alike else ours
    if theirs.failure:
        return ours.plus(Check("reference", "warn", f"only {name} fails: {theirs.failure.message}"))
    sides = [ours, theirs]
    if job.choice.says_json:
        sides = [_read_as_json(side, job.case.steps[job.step].report) for side in sides]
    # What parity only warns of, such as a JVM's own warnings, would be said once for each option.
    return ours.plus(*(check for check in pair.compare(trial.case, *sides) if check.verdict != "warn"))


def _with_last_run(attempt: Attempt, run: StepRun) -> Attempt:
    return attempt._replace(runs=(*attempt.runs[:-1], run))


def _with_report(attempt: Attempt, spec: ReportSpec) -> Attempt:
    run = attempt.runs[-1]
    step = structs.replace(run.step, report=spec)
    return _with_last_run(attempt, run._replace(step=step, reading=read_report(spec, run.seen)))


def _is_refusal(run: StepRun, original: StepRun) -> bool:
    """A usage error that the case did not have, or a failure that has nothing to do with the input."""
    seen = run.seen
    if run.outcome == "refused" and (seen.exit_code or original.outcome != "refused"):
        return not ends_alike([run], [original])
    if seen.exit_code in (0, original.seen.exit_code) or seen.before != seen.after:
        return False
    output = decoded(seen.stdout[:10_000] + b"\n" + seen.stderr[:10_000])
    names_a_file = any(path.rpartition("/")[2] in output for path in seen.before)
    return not (names_a_file or has_json(seen.stdout) or (run.report and run.report.document))


def _blames(value: str, run: StepRun) -> bool:
    """A stack trace in place of a complaint about the value."""
    if value.isdigit():  # any trace has numbers
        return False
    output = decoded(run.seen.stdout[-100_000:] + run.seen.stderr[-100_000:])
    named = re.escape(value.removeprefix("./"))
    if not value.startswith("./"):  # a default such as src or main may be a part of any trace
        named = rf"(?<![\w/.-])(?<!thread .){named}(?![\w/-]|\.\w)"
    return bool(re.search(rf"{named}|(?i:no such file)|os error 2\)", output))


def _json_outputs(run: StepRun) -> dict[str, bytes]:
    """Where JSON may have gone, likeliest first."""
    seen = run.seen
    outputs = {"the report file": seen.report_file or b"", "stdout": seen.stdout, "stderr": seen.stderr}
    for path in changed_paths(seen.before, seen.after, ()):
        if path.endswith((".json", ".sarif")) and path in seen.after:
            outputs[path] = seen.after[path].data
    return {name: data for name, data in outputs.items() if has_json(data)}


def _check_json(run: StepRun) -> Check | None:
    """None if nothing looks like JSON. One document or several may follow each other."""
    if has_crashed(run):
        return None
    problems = []
    for name, data in _json_outputs(run).items():
        try:
            parse_report(data, "json")
        except Malformed as fault:
            if not count_documents(data):
                problems.append(Check("json", "fail", f"{name} {fault.problem}", fault.hint))
                continue
        if has_hollow_list(data, run.graalvm):
            problem = f"{name} holds a list of nothing but empty objects"
            return Check("json", "fail", problem, explain_hollow(run.graalvm or None))
        return _WELL_FORMED
    return problems[0] if problems else None


def _check_not_prose(run: StepRun, original: StepRun) -> Check | None:
    """With nothing to report, JSON lines are rightly none; and a report may go to a file that is named."""
    text = decoded(run.seen.stdout[:10_000])
    if not text.strip() or ".json" in text or ".sarif" in text or ends_alike([run], [original]):
        return None
    return Check("json", "fail", f"stdout is not JSON{first_lines(text, 2)}")


def _read_as_json(attempt: Attempt, known: ReportSpec | None) -> Attempt:
    """So that it is compared by its content, less what the suite knows to be volatile."""
    volatile = known.volatile if known else ()
    for origin, layout in product(_ORIGINS.values(), ("json", "jsonl")):
        read = _with_report(attempt, ReportSpec(origin=origin, format=layout, volatile=volatile))
        if read.report and read.report.document:
            return read
    return attempt
