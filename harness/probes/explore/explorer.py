"""Works through a plan on every core, while time lasts. Then confirms, cuts down and groups what failed."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from harness.errors import NoVerdict
from harness.probes.derived import Trial, cause_of, result_of, save_case
from harness.probes.explore.plan import Job, Lesson, Limits, Plan
from harness.probes.explore.reduction import fewest, how_to_repeat, smallest_files
from harness.probes.explore.trials import Made, Trials
from harness.probes.variants import NEXT_STEP
from harness.probes.verdicts import confirmed
from harness.result import CaseResult, Check, recorded_in
from harness.run.session import Session
from harness.text import count

DEFAULT_SECONDS = 60
_LOG_EVERY = 10  # seconds
_LEAST_TO_CUT_DOWN = 10  # seconds; or a third of the time
_MOST_GROUPS = 5  # that are told apart among the failures with the same words
_SLOW_INPUT = 5_000  # bytes; more than this is cut down before the options are
_CAUSED_BY_INPUT = ("crash", "own failure", "rerun")
_WITH_EVIDENCE = 8  # results of one cause


class Found(NamedTuple):
    job: Job
    result: CaseResult
    fault: str = ""
    trial: Trial | None = None  # of the first failures of each cause


class Explorer:
    """`trials` has those of each case, by its name. With --save, `prepare` makes room for a saved case."""

    def __init__(
        self, session: Session, trials: dict[str, Trials], limits: Limits, prepare: Callable[[], None] | None
    ) -> None:
        self._session, self._trials, self._limits, self._prepare = session, trials, limits, prepare
        self.made: list[Job] = []
        self.is_cut_short = False
        self._causes: Counter[str] = Counter()
        self._failures = 0

    def run(self, plan: Plan, options_first: int, started: float) -> list[CaseResult]:
        """The clock began at `started`. It stands still for the first options, which are all tried."""
        found = self._work_through(plan, options_first, started)
        groups: dict[tuple[str, str], list[int]] = {}
        for index, one in enumerate(found):
            if one.result.cause:
                groups.setdefault((one.result.verdict, one.result.cause), []).append(index)
        if groups:
            problems = count(len(groups), "problem")
            self._session.progress.log(f"explore: confirming and cutting down {problems}")
        seconds = max(_LEAST_TO_CUT_DOWN, (self._limits.seconds or DEFAULT_SECONDS) / 3)
        share = seconds * min(1, 2 * self._session.workers / max(len(groups), 1))

        def settle(members: list[int]) -> None:
            with suppress(NoVerdict):  # what was found then stands as it is
                self._settle(found, members, time.monotonic() + share)

        with self._session.pool() as pool:
            ordered = [groups[key] for key in sorted(groups, key=lambda key: key[0])]  # failures first
            list(pool.map(settle, ordered))
        return [one.result for one in found]

    def _work_through(self, plan: Plan, options_first: int, started: float) -> list[Found]:
        session, (seconds, budget, *_) = self._session, self._limits
        options_first = min(options_first, len(plan.options))
        free = threading.Semaphore(session.workers)
        futures: list[Future[list[Found]]] = []
        began, logged, shown = started, started, 0
        with session.pool() as pool, session.progress.task("exploring", seconds) as advance:
            for job in plan.jobs(options_first):
                while True:
                    is_free, now = free.acquire(timeout=0.2), time.monotonic()
                    if now - logged >= _LOG_EVERY:
                        logged, failed = now, f", {self._failures:,} failed" * bool(self._failures)
                        session.progress.log(f"explore: {now - began:.0f} s, {len(futures):,} runs{failed}")
                    if is_free:
                        break
                if options_first and len(futures) <= options_first:
                    started = now
                advance(int(now - started) - shown)
                shown = int(now - started)
                if len(futures) == budget or (seconds and now - started >= seconds):
                    self.is_cut_short = True
                    break
                lesson: Future[Lesson] = Future()
                plan.started(job, lesson)
                futures.append(pool.submit(self._make, job, lesson, free))
                self.made.append(_without_data(job))
            found = [one for future in futures for one in future.result()]
        plan.learn()
        return found

    def _make(self, job: Job, lesson: "Future[Lesson]", free: threading.Semaphore) -> list[Found]:
        errors: list[Check] = []
        learnt = Lesson()
        try:
            with recorded_in(errors, "explore"):
                made, learnt = self._trials[job.call.case.name].make(job)
                return [self._found(one) for one in made]
            return [Found(job, self._session.result_without_run(job.call.case, errors, job.name))]
        finally:
            lesson.set_result(learnt)
            free.release()

    def _found(self, made: Made, next_step: str = "") -> Found:
        job, trial = made
        case = job.call.case
        result = result_of(self._session, case, job.name, trial, next_step)
        if result.rerun:
            flags = [f"--option={choice.label}" for choice in job.choices]
            flags += ["--variants"] if job.variant else []
            command = "run" if job.variant and not job.choices else "explore"
            is_chosen_by_flags = not (job.inputs or job.call.is_made_up)
            rerun = self._session.rerun(command, case, *flags, "--keep-temp")
            result = replace(result, rerun=rerun if is_chosen_by_flags else "")
        self._failures += result.verdict == "fail"
        if not result.cause:
            return Found(_without_data(job), result)
        self._causes[result.cause] += 1
        if self._causes[result.cause] > _WITH_EVIDENCE and not next_step:
            return Found(job, replace(result, evidence=None), trial.fault)
        return Found(job, result, trial.fault, trial if trial.fails else None)

    def _settle(self, found: list[Found], members: list[int], deadline: float) -> None:
        """Of the problems with one cause, the simplest is looked into, and explains those like it."""
        for number in range(_MOST_GROUPS):
            if not members:
                return
            of_one_case = [one for one in members if found[one].result.case == found[members[0]].result.case]
            simplest = min(of_one_case, key=lambda index: _size_of(found[index].job))
            first = found[simplest]
            found[simplest], found[members[0]] = found[members[0]], first  # which is shown
            made = self._confirmed(first)
            if made is None:
                return
            is_confirmed = made.trial.attempt.verdict == first.result.verdict
            least = self._cut_down(made, deadline) if is_confirmed else made
            result = self._found(least, self._next_step(made, least)).result
            if first.job.variant:
                result = replace(result, rerun=first.result.rerun)
            if first.job.variant or any(one.result.title == result.title for one in found):
                result = replace(result, variant=first.result.variant)
            if is_confirmed:
                cause = f"{first.result.cause} ({number + 1})" if number else first.result.cause
                result = replace(result, cause=cause)
            found[members[0]], members = first._replace(result=result), members[1:]
            if is_confirmed:
                alike = [index for index in members if _is_explained(found[index], least)]
                for index in alike:
                    found[index] = found[index]._replace(result=replace(found[index].result, cause=cause))
                members = sorted(set(members).difference(alike))

    def _confirmed(self, first: Found) -> Made | None:
        """None where there is nothing to add to the result."""
        job, trials = first.job, self._trials[first.job.call.case.name]
        if first.result.verdict != "warn":
            trial = first.trial or trials.run(job).trial
            return Made(job, confirmed(trial, lambda: trials.run(job, trial.patience).trial))
        if first.fault in ("", "hang") or job.variant:
            return None
        again = trials.run(job)
        return again if again.trial.attempt.verdict == "warn" else None

    def _cut_down(self, made: Made, deadline: float) -> Made:
        job, trial = made
        trials = self._trials[job.call.case.name]
        if not trial.fault or (trial.fault in ("refusal", "error") and not job.choices[1:]):
            return made
        verdict, cause, least = trial.attempt.verdict, cause_of(trial.attempt), made

        def fails(candidate: Job, until: float = deadline) -> bool:
            nonlocal least
            if time.monotonic() > until:
                return False
            again = trials.run(candidate).trial
            ends_alike = (again.attempt.verdict, again.fault) == (verdict, trial.fault)
            if not ends_alike or cause_of(again.attempt) != cause:
                return False
            least = Made(candidate, again)
            return True

        if job.variant:
            job = job._replace(variant="", choices=(), case=trial.case)
            if not fails(job):
                return made

        def cut_down_input(until: float) -> None:
            job = least.job
            smallest_files(trials.case_of(job), lambda case: fails(job._replace(case=case), until))

        # A tool need not print JSON for less input, so only the previous release can show that it should.
        may_cut = trials.judge.theirs if trial.fault == "json" else trial.fault in _CAUSED_BY_INPUT
        if may_cut and job.choices and sum(len(file.data) for file in job.inputs) > _SLOW_INPUT:
            cut_down_input((time.monotonic() + deadline) / 2)
        job = least.job
        fewest(job.choices, lambda choices: fails(job._replace(choices=tuple(choices))))
        if may_cut:
            cut_down_input(deadline)
        return least

    def _next_step(self, made: Made, least: Made) -> str:
        (job, trial), session, variant = least, self._session, made.job.variant
        side = self._trials[job.call.case.name].side
        if not trial.attempt.runs:
            return ""
        run, sample, advice = trial.attempt.runs[-1], side.case.files(), ""
        needs_it = made.trial.case.files() != sample
        repeat = how_to_repeat(session, run, sample, is_cut_down=job.case is not None, needs_it=needs_it)
        if trial.fails and self._prepare and not session.known_issue(job.call.case, job.variant):
            self._prepare()
            advice = save_case(job._replace(variant=variant).name, side.base, trial)
            if not (trial.fault or job.variant):
                advice += " It is `parity` that fails on it."
        elif trial.fails and not session.options.target:
            if variant:
                advice = NEXT_STEP.format("--save", variant)
            elif job.choices or job.call.is_made_up:
                name = job.choices[-1].label if job.choices else " ".join(job.call.words)
                advice = f'--save keeps it as a case. To leave it out, add "{name}" to skip under [explore].'
        return f"{repeat}\n{advice}".strip("\n")


def _without_data(job: Job) -> Job:
    """Or every changed file would stay in memory."""
    return job._replace(inputs=tuple(file._replace(data=b"") for file in job.inputs))


def _size_of(job: Job) -> tuple[bool, int, int]:
    """One that the sample shows comes before one that needs other input."""
    return bool(job.inputs or job.variant), sum(len(file.data) for file in job.inputs), len(job.choices)


def _is_explained(other: Found, least: Made) -> bool:
    """A message names a cause. Without one, only the same command and options do."""
    lead = next(check for check in other.result.checks if check.verdict == other.result.verdict)
    if "\n" in lead.message and other.fault != "hang":
        return True
    has_its_options = {one.label for one in least.job.choices} <= {one.label for one in other.job.choices}
    commands = [[command.words for command in job.call.commands] for job in (other.job, least.job)]
    return has_its_options and commands[0] == commands[1]
