"""Makes one job of the plan: runs it, has it judged, and narrows it down if the tool would not take it."""

import sys
from functools import cached_property, partial
from typing import NamedTuple

from msgspec.structs import replace

from harness.judge.attempt import Attempt
from harness.judge.blame import admissions_in, ends_of, named_options, names_input
from harness.judge.diagnose import find_crash
from harness.judge.help_text import MADE_UP_PATH
from harness.judge.outcome import StepRun, end_of_stderr
from harness.probes.derived import CRASH_ONLY, Trial, derive, with_step
from harness.probes.explore.calls import Call
from harness.probes.explore.commands import Choice, Helps, choices_of, with_choices
from harness.probes.explore.plan import Job, Lesson
from harness.probes.json_output import WELL_FORMED, check_json, may_be_silent, read_as_json
from harness.probes.parity import Pair
from harness.probes.variant_checks import ends_alike, names_any
from harness.probes.variants import Variator
from harness.probes.verdicts import PATIENCE, Asked, Judge, Prints
from harness.result import Check
from harness.suite.case import Case
from harness.suite.variants import MALFORMED
from harness.tree import Entry

_LAST = sys.maxsize  # a place among the args
_BYTES_A_SECOND = 10_000  # that even a slow tool gets through


class Made(NamedTuple):
    job: Job
    trial: Trial


class Trials:
    """Those of one case. `reference` is set where the other side must also give the same output."""

    def __init__(self, judge: Judge, previous_helps: Helps | None, reference: Pair | None) -> None:
        self.judge, self.side = judge, judge.ours
        self._previous_helps, self._reference = previous_helps, reference
        self._variators: dict[tuple[Call, str], Variator | None] = {}
        self._controls: dict[Call, bool] = {}
        self._prints: dict[tuple[Call, tuple[Choice, ...]], Prints] = {}  # on the sample

    @cached_property
    def variator(self) -> Variator:
        return Variator(self.side, self.side.case, self.side.base, judge=self.judge)

    def make(self, job: Job) -> tuple[list[Made], Lesson]:
        """The job's own trial, or the problems that its parts show."""
        made = self._with_fewer_new_options(Made(job, self.trial_of(job)))
        has_worked = _has_worked(made)
        if job.kind == "together":
            return self._narrowed(made)
        if job.kind == "subcommand" and made.trial.attempt.runs:
            run = made.trial.attempt.runs[-1]
            reads_sample = has_worked and run.seen.before and self._reads(run)
            return [made], Lesson([()] * has_worked, run=run, ignores_sample=not reads_sample)
        if job.kind == "option":
            return self._alone(made)
        if len(job.inputs) > 1 and not (has_worked or _went_on(made)):  # one file may hide the others
            alone = [job._replace(inputs=(file,)) for file in job.inputs]
            singles = [self._with_fewer_new_options(Made(one, self.trial_of(one))) for one in alone]
            return list(filter(_is_problem, singles)) or [made], Lesson()
        return [made], Lesson()

    def trial_of(self, job: Job, timeout: float | None = None) -> Trial:
        if job.variant:
            return self._variant(job)
        call, source = job.call, self.case_of(job)
        limit = source.steps[-1].timeout
        size = sum(len(file.data) for file in job.inputs)
        usual = (call.base or self.side.base.runs[-1]).seen.seconds * max(len(job.inputs), 1)
        timeout = min(limit, timeout or round(PATIENCE + 10 * usual + size / _BYTES_A_SECOND, 1))
        args = with_choices(source.steps[-1].args, job.choices)
        case = with_step(derive(source, "malformed"), -1, args=args, timeout=timeout, snapshots={})
        formats = [choice for choice in job.choices if choice.sets_format]
        if formats:
            case = with_step(case, -1, report=None)
        asked = Asked(
            original=None if job.kind == "subcommand" else call.base,
            options=[word for choice in job.choices for word in choice.words],
            guesses=[choice.value or "" for choice in job.choices if choice.is_guessed]
            + _made_up_paths(call),
            format=" ".join(choice.label for choice in formats),
            says_json=bool(formats) and all(choice.says_json for choice in formats),
            may_lack_value=any(choice.position == _LAST for choice in job.choices) and len(job.choices) == 1,
            is_alone=len(job.choices) == 1,
            input="changed" if job.kind == "changed" or job.case else "corpus" if job.inputs else "sample",
            prints=self._prints_with(job) if job.inputs or job.case else None,
            is_new=partial(self._is_new, job),
        )
        attempt = self.side.attempt(case)
        if job.choices and self._only_shows_the_stack(attempt, source.steps[-1].args):
            return Trial(attempt._replace(checks=(Check("crash", "pass"),)), input="malformed")
        trial = self.judge.verdict(attempt, asked)
        if (
            self._reference
            and job.kind == "option"
            and job.choices
            and not call.is_made_up
            and _has_worked(Made(job, trial))
        ):
            trial = trial._replace(attempt=_beside_reference(self._reference, job, trial.attempt))
        run = trial.attempt.runs[-1]
        if not (job.inputs or job.case):
            self._prints[call, job.choices] = _kind_of_output(run)
        if run.step.number == case.steps[-1].number:  # a saved case has the usual time
            saved = with_step(run.case, -1, timeout=limit)
            run = run._replace(case=saved, step=replace(run.step, timeout=limit))
        return trial._replace(attempt=trial.attempt._replace(runs=(*trial.attempt.runs[:-1], run)))

    def _only_shows_the_stack(self, attempt: Attempt, args: tuple[str, ...]) -> bool:
        """Without options such as --trace, it gives the same error as an ordinary one."""
        stack = attempt.failure and find_crash(end_of_stderr(attempt.seen))
        message = stack.exception.partition(": ")[2].partition("\n")[0][:40] if stack else ""
        if len(message) < 10:
            return False
        plain = self.side.attempt(with_step(attempt.runs[-1].case, -1, args=args), keep=False)
        is_ordinary = plain.seen.exit_code and not plain.failure and not any(admissions_in(plain.seen))
        return bool(is_ordinary) and message in ends_of(plain.seen.stderr + plain.seen.stdout)

    def _prints_with(self, job: Job) -> Prints | None:
        if not job.choices and job.call.base:
            return _kind_of_output(job.call.base)
        return self._prints.get((job.call, job.choices))

    def case_of(self, job: Job) -> Case:
        """With its input, and without its options."""
        case = job.case or job.call.case
        if not job.inputs or job.case:
            return case
        replaced = job.inputs[0].replaces
        if job.call.takes_several:
            return self.variator.with_inputs(replaced, [file.data for file in job.inputs])
        return derive(case, files={**case.files(), replaced: Entry(job.inputs[0].data)})

    def _variant(self, job: Job) -> Trial:
        if not job.choices:
            return self.variator.trial_of(job.variant)
        key = job.call, job.choices[0].label
        if key not in self._variators:
            made = Made(job, self.trial_of(job._replace(variant="")))
            also = check_json if job.choices[0].says_json else None
            variator = Variator(
                self.side, made.trial.case, made.trial.attempt, self.side.base, also, self.judge
            )
            self._variators[key] = variator if _has_worked(made) else None
        variator_of_option = self._variators[key]
        if variator_of_option is None:
            return Trial(idle="it does not work with that option")
        return variator_of_option.trial_of(job.variant)

    def _narrowed(self, made: Made) -> tuple[list[Made], Lesson]:
        """A tool that refuses a row has exercised none of it. It mostly names the options that conflict."""
        worked, conflicts, problems = [], [], []
        waiting = [made]
        while waiting:
            job, trial = one = waiting.pop()
            if _has_worked(one):
                worked.append(job.choices)
                made = made if _has_worked(made) else one
                continue
            if _is_problem(one):
                problems.append(one)
                continue
            seen = trial.attempt.seen
            said = ends_of(seen.stderr or seen.stdout)[:2_000].lower().partition("usage")[0]
            named = [one for one in job.choices if named_options([word.lower() for word in one.words], said)]
            half = len(job.choices) // 2
            parts = [job.choices[:half], job.choices[half:]]
            if len(named) == 2 or len(job.choices) == 2:
                conflicts.append(tuple(named) if len(named) == 2 else job.choices)
            if named:
                parts = [tuple(choice for choice in job.choices if choice is not named[-1])]
            for part in parts:
                if len(part) > 1:
                    waiting.append(
                        Made(job._replace(choices=part), self.trial_of(job._replace(choices=part)))
                    )
        return problems or [made], Lesson(worked, conflicts)

    def _alone(self, made: Made) -> tuple[list[Made], Lesson]:
        """Some parsers take the file after a switch for its value, so there the switch goes last."""
        job, (choice,) = made.job, made.job.choices
        has_worked = _has_worked(made)
        is_idle = has_worked and self._ignores_sample(made)
        lacks_input = made.trial.fault == "refusal" and choice.words[0] not in made.trial.idle
        following = job.call.args[choice.position :][:1]
        is_before_file = len(choice.words) == 1 and following and following[0] in job.call.case.files()
        if is_before_file and (is_idle or (lacks_input and made.trial.idle)):
            job = job._replace(choices=(choice._replace(position=_LAST),))
            last = Made(job, self.trial_of(job))
            if _is_problem(last) or (_has_worked(last) and not self._ignores_sample(last)):
                return [last], Lesson([job.choices] * _has_worked(last))
        only_informs = is_idle and not choice.sets_format and bool(made.trial.attempt.seen.stdout.strip())
        return [made], Lesson([made.job.choices] * has_worked, ignores_sample=only_informs)

    def _ignores_sample(self, made: Made) -> bool:
        """Where the call without the option is seen to read it."""
        base, run = made.job.call.base, made.trial.attempt.runs[-1]
        if not (base and run.seen.before) or run.seen.before != run.seen.after or ends_alike([run], [base]):
            return False
        if made.job.call not in self._controls:
            self._controls[made.job.call] = self._reads(base)
        return (
            self._controls[made.job.call]
            and not names_input(run.seen, ends_of(run.seen.stdout))
            and not self._reads(run)
        )

    def _reads(self, run: StepRun) -> bool:
        """It ends otherwise when the files hold junk."""
        files = dict(run.case.files())
        files |= {path: Entry(MALFORMED) for path in self.variator.sources if path in files}
        control = self.side.attempt(derive(run.case, files=files), (), keep=False)
        return not ends_alike([run], control.runs[-1:])

    def _with_fewer_new_options(self, made: Made) -> Made:
        """The previous release cannot judge a run with a new option, though that may play no part."""
        job, trial = made
        if not _is_problem(made) or (len(job.choices) < 2 and not job.inputs):
            return made
        old = job._replace(
            choices=tuple(one for one in job.choices if not self._is_new_choice(job.call, one))
        )
        if old.choices == job.choices or not (old.choices or old.inputs):
            return made
        again = self.trial_of(old)
        return Made(old, again) if again.fault == trial.fault and _is_problem(Made(old, again)) else made

    def _is_new(self, job: Job) -> bool:
        if self._previous_helps and job.call.is_made_up and self.judge.theirs:
            *above, name = job.call.commands[-1].words or [""]
            listed = self._previous_helps.of(tuple(above), self.judge.theirs.case.confinement).subcommands
            if name and len(job.call.commands) > 1 and name not in listed:
                return True
        return any(self._is_new_choice(job.call, choice) for choice in job.choices)

    def _is_new_choice(self, call: Call, choice: Choice) -> bool:
        if not (self._previous_helps and self.judge.theirs) or choice.is_added:
            return False
        confinement = self.judge.theirs.case.confinement
        helps = [self._previous_helps.of(command.words, confinement) for command in call.commands]
        for _, old in choices_of(helps):
            is_same_value = old.value == choice.value or choice.is_guessed or not old.option.values
            if is_same_value and not set(old.option.names).isdisjoint(choice.option.names):
                return False
        return True


def _kind_of_output(run: StepRun) -> Prints:
    if check_json(run) != WELL_FORMED:
        return "text" if run.seen.stdout.strip() or run.seen.stderr.strip() else "json lines"
    return "json lines" if may_be_silent(run) else "json"


def _made_up_paths(call: Call) -> list[str]:
    return [word for word in call.args[-1:] if call.is_made_up and word == MADE_UP_PATH]


def _is_problem(made: Made) -> bool:
    return made.trial.attempt.verdict in ("fail", "warn", "error")


def _has_worked(made: Made) -> bool:
    job, trial = made
    if trial.idle or trial.attempt.verdict != "pass":
        return False
    run, base = trial.attempt.runs[-1], job.call.base
    if run.outcome == "rejected":  # as a linter's findings on stderr seem to be
        is_usual = base and base.outcome != "refused" and run.seen.exit_code == base.seen.exit_code
        return bool(is_usual) or (base is None and names_input(run.seen, ends_of(run.seen.stderr)))
    return run.outcome == "worked"


def _went_on(made: Made) -> bool:
    """It has something to say of several files, so it does not stop at the first."""
    seen = made.trial.attempt.seen
    return not _is_problem(made) and sum(names_any(seen, [path]) for path in seen.before) > 1


def _beside_reference(pair: Pair, job: Job, ours: Attempt) -> Attempt:
    (choice,) = job.choices
    if choice.is_guessed:
        return ours
    case = with_step(ours.runs[-1].case, -1, timeout=job.call.case.steps[-1].timeout)
    theirs = pair.theirs.attempt(case, CRASH_ONLY, keep=False)
    if choice.says_json and (check := check_json(theirs.runs[-1])):
        theirs = theirs.plus(check)
    if theirs.failure:
        name = pair.theirs.binary.platform.name
        return ours.plus(Check("reference", "warn", f"only {name} fails: {theirs.failure.message}"))
    sides = [ours, theirs]
    if choice.says_json:
        sides = [read_as_json(side, job.call.case.steps[-1].report) for side in sides]
    # What parity only warns of, such as a JVM's own warnings, would be said once for each option.
    checks = pair.compare(case, *sides)
    return ours.plus(*(check for check in checks if check.verdict != "warn"))
