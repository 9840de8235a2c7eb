"""`explore`: each passing case again, with each option that the tool's help lists. A crash fails."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from msgspec import structs

from harness.errors import NoVerdict, SuiteError
from harness.judge.attempt import Attempt, in_step
from harness.judge.diagnose import explain_hollow
from harness.judge.parsing import Malformed, parse_report
from harness.judge.side_effects import changed_paths
from harness.judge.step_run import StepRun, read_report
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
    is_several_documents,
    result_of,
    save_case,
    with_step,
)
from harness.probes.explore_plan import Job, Plan, make_plan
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
_WELL_FORMED = Check("json", "pass")


class Request(NamedTuple):
    budget: int
    only: Sequence[str] = ()  # globs of options
    variants: bool = False
    save: bool = False


def explore(suite: Suite, options: Options, request: Request, progress: Progress) -> Result:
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
                plan = _plan(session, cases, request)
                checks += plan.checks
                explorer = Explorer(session, bases, request)
                with recorded_in(checks, "reference"):
                    if suite.table.reference not in (None, pipeline.binary.platform.name):
                        explorer.compare_with(open_reference(pipeline, None, cleanup))
                derived = explorer.run(plan.jobs)
                order = {case.name: number for number, case in enumerate(pipeline.cases)}
                results = sorted([*results, *derived], key=lambda result: order[result.case])
                if plan.jobs and all(result.verdict == "skipped" for result in derived):
                    raise NoVerdict("no option was exercised", "--json gives the reason for each.")
        elif not checks and not any(result.verdict in ("fail", "flaky", "error") for result in results):
            checks.append(
                Check("explore", "error", "no case both passed and could be confined, so none was explored")
            )
        return pipeline.summarise(results, checks)


def dry_run(suite: Suite, options: Options, request: Request, progress: Progress) -> tuple[list[Job], Result]:
    """Asks the binary for its help, and for nothing else."""
    with _pipeline(suite, options, progress) as pipeline:
        jobs: list[Job] = []
        checks: list[Check] = []
        if pipeline.binary:
            with recorded_in(checks, "explore"):
                session = pipeline.open(pipeline.environments[0])
                jobs, said = _plan(session, list(filter(session.takes, pipeline.cases)), request)
                checks += said
        return jobs, pipeline.result.plus(*checks)


def _pipeline(suite: Suite, options: Options, progress: Progress) -> Pipeline:
    if options.environment == ALL:
        raise SuiteError("explore takes one environment")
    return Pipeline(suite, options, progress, "explore")


def _plan(session: Session, cases: Sequence[Case], request: Request) -> Plan:
    plan = make_plan(session, cases, request.budget, request.only, variants=request.variants)
    if plan.jobs or any(check.blocks for check in plan.checks):
        return plan
    problem = "--option matches nothing that may be tried" if request.only else "no option is left to try"
    hint = 'Name those that are safe under [explore], as in add = ["--level high"].'
    return Plan([], [*plan.checks, Check("explore", "error", problem, hint)])


class Explorer:
    def __init__(self, session: Session, bases: dict[str, Confined], request: Request) -> None:
        self.session, self.bases, self.request = session, bases, request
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
        found = self.session.each(jobs, self._results_of)
        results = []
        causes = set()
        for job, own in zip(jobs, found, strict=True):
            for result in own:
                trial = self._failed.get((result.case, result.variant or ""))
                if trial and result.cause not in causes:
                    causes.add(result.cause)
                    name = result.variant or ""
                    result = self._result(job, name, trial, self._save(job, name, trial))
                results.append(result)
        return results

    def _save(self, job: Job, name: str, trial: Trial) -> str:
        assert trial.attempt
        run, note = trial.attempt.runs[-1], ""
        if job.choice.says_json and _check_json(run) != _WELL_FORMED and not has_crashed(run):
            origin = next((name for name, _ in _json_outputs(run)), "stdout")
            if origin not in _ORIGINS:
                return f"Not saved: a case cannot read its report from {origin}."
            label = job.choice.label.lower()
            is_lines = any(word in label for word in ("jsonl", "lines", "ndjson", "stream"))
            layout = "jsonl" if is_lines else "json"
            step = structs.replace(run.step, report=ReportSpec(origin=_ORIGINS[origin], format=layout))
            trial = trial._replace(attempt=_with_last_run(trial.attempt, step=step))
        elif not has_crashed(run):
            note = " It is `parity` that fails on it."
        return save_case(self.session, job.case, name, self.bases[job.case.name].base, trial) + note

    def _results_of(self, job: Job) -> list[CaseResult]:
        errors: list[Check] = []
        results = []
        with recorded_in(errors, "explore"):
            trial = self._with_option(job)
            if not job.variants:
                return [self._result(job, job.name, self._beside_reference(job, trial))]
            if trial.case and trial.attempt and not trial.idle and not trial.fails:
                also = _check_json if job.choice.says_json else None
                variator = Variator(
                    self.session, trial.case, trial.attempt, self.bases[job.case.name].base, also
                )
                for name in job.variants:
                    varied = self._beside_reference(job, variator.trial_of(VARIANTS[name]))
                    results.append(self._result(job, f"{job.name} {name}", varied))
        if errors:
            results.append(self._with_rerun(job, self.session.result_without_run(job.case, errors, job.name)))
        return results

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
            # One thread may panic and leave the others waiting.
            if run.outcome == "hung":
                return Trial(idle="it did not end, and was cut short")
            case = with_step(case, -1, timeout=original.step.timeout)
            attempt = _with_last_run(attempt, step=case.steps[-1])
        if attempt.verdict == "warn":
            return Trial(case, attempt, input="malformed")
        if not attempt.failure and _is_refusal(run, original):
            said = first_lines(decoded(run.seen.stderr or run.seen.stdout), 1).strip()
            return Trial(idle=f"it exited {run.seen.exit_code}: {said}")
        if job.choice.is_guessed and attempt.failure and _blames(job.choice.value or "", run):
            attempt = attempt.only_warning("This only warns, since the value was a guess that it rejects.")
        if job.choice.says_json and not attempt.failure:
            is_unchanged = ends_alike([run], [original])
            check = _check_json(run) or (None if is_unchanged else _check_not_prose(run))
            if check is None:
                return Trial(idle="it printed no JSON, and no more than without the option")
            attempt = attempt.plus(in_step(check, run.step.number))
        return Trial(case, attempt, input="malformed")

    def _beside_reference(self, job: Job, trial: Trial) -> Trial:
        if not (self.pair and job.case.name in self._compared and trial.case and trial.attempt):
            return trial
        ours = trial.attempt
        if (job.variants or job.choice.is_guessed or ours.verdict == "warn") and not ours.failure:
            return trial
        theirs = self.pair.theirs.attempt(trial.case, CRASH_ONLY, keep=False)
        if job.choice.says_json and (check := _check_json(theirs.runs[-1])):
            theirs = theirs.plus(check)
        name = self.pair.theirs.binary.platform.name
        # A stack's frames differ between builds, and its first line does not.
        if ours.failure and theirs.failure and cause_of(theirs, lines=1) == cause_of(ours, lines=1):
            ours = ours.only_warning(f"This only warns, since the reference, {name}, fails alike.")
        elif theirs.failure and not ours.failure:
            ours = ours.plus(Check("reference", "warn", f"only {name} fails: {theirs.failure.message}"))
        elif not ours.failure:
            sides = [ours, theirs]
            if job.choice.says_json:
                sides = [_read_as_json(side, job.case.steps[job.step].report) for side in sides]
            # What parity only warns of, such as a JVM's own warnings, would be said once for each option.
            ours = ours.plus(*(one for one in self.pair.compare(trial.case, *sides) if one.verdict != "warn"))
        return trial._replace(attempt=ours)

    def _result(self, job: Job, name: str, trial: Trial, next_step: str = "") -> CaseResult:
        if self.request.save and trial.fails:
            self._failed[job.case.name, name] = trial
        advice = (
            f'--save keeps it as a case. To leave it out, add "{job.choice.label}" to skip under [explore].'
        )
        return self._with_rerun(job, result_of(self.session, job.case, name, trial, next_step or advice))

    def _with_rerun(self, job: Job, result: CaseResult) -> CaseResult:
        if not result.rerun:
            return result
        flags = [f"--option={job.choice.label}"]
        if job.variants:
            flags.append("--variants")
        return structs.replace(result, rerun=self.session.rerun("explore", job.case, *flags, "--keep-temp"))


def _with_last_run(attempt: Attempt, **changes: Any) -> Attempt:
    return attempt._replace(runs=(*attempt.runs[:-1], attempt.runs[-1]._replace(**changes)))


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
    return value.removeprefix("./") in output or "no such file" in output.lower() or "os error 2)" in output


def _json_outputs(run: StepRun) -> list[tuple[str, bytes]]:
    """Where JSON may have gone, likeliest first."""
    seen = run.seen
    outputs = [("the report file", seen.report_file or b""), ("stdout", seen.stdout), ("stderr", seen.stderr)]
    for path in changed_paths(seen.before, seen.after, ()):
        if path.endswith((".json", ".sarif")) and path in seen.after:
            outputs.append((path, seen.after[path].data))
    return [(name, data) for name, data in outputs if has_json(data)]


def _check_json(run: StepRun) -> Check | None:
    """None if nothing looks like JSON. One document or several may follow each other."""
    if has_crashed(run):
        return None
    problems = []
    for name, data in _json_outputs(run):
        try:
            parse_report(data, "json")
        except Malformed as fault:
            if not is_several_documents(data):
                problems.append(Check("json", "fail", f"{name} {fault.problem}", fault.hint))
                continue
        if has_hollow_list(data, run.graalvm):
            problem = f"{name} holds a list of nothing but empty objects"
            return Check("json", "fail", problem, explain_hollow(run.graalvm or None))
        return _WELL_FORMED
    return problems[0] if problems else None


def _check_not_prose(run: StepRun) -> Check | None:
    """With nothing to report, JSON lines are rightly none; and a report may go to a file that is named."""
    text = decoded(run.seen.stdout[:10_000])
    if not text.strip() or ".json" in text or ".sarif" in text:
        return None
    return Check("json", "fail", f"stdout is not JSON{first_lines(text, 2)}")


def _read_as_json(attempt: Attempt, known: ReportSpec | None) -> Attempt:
    """So that it is compared by its content, less what the suite knows to be volatile."""
    run = attempt.runs[-1]
    for origin in _ORIGINS.values():
        for layout in ("json", "jsonl"):
            spec = ReportSpec(origin=origin, format=layout, volatile=known.volatile if known else ())
            reading = read_report(spec, run.seen)
            if reading.report and reading.report.document:
                return _with_last_run(attempt, step=structs.replace(run.step, report=spec), reading=reading)
    return attempt
