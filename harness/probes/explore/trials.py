"""Makes one job of the plan: runs it, has it judged, and narrows it down if the tool would not take it."""

import sys
from functools import cached_property, partial
from typing import NamedTuple

from msgspec.structs import replace

from harness.judge.attempt import Attempt
from harness.judge.blame import admissions_in, ends_of, named_options, names_input
from harness.judge.help_text import MADE_UP_PATH
from harness.judge.outcome import StepRun
from harness.probes.derived import Trial, derive, stack_in, with_step
from harness.probes.explore.commands import Call, Choice, Helps, choices_of, with_choices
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

    @property
    def is_problem(self) -> bool:
        return self.trial.attempt.verdict in ("fail", "warn", "error")

    @property
    def has_worked(self) -> bool:
        if self.trial.idle or self.trial.attempt.verdict != "pass":
            return False
        run, base = self.trial.attempt.runs[-1], self.job.call.base
        if run.outcome != "rejected":
            return run.outcome == "worked"
        if base is None:  # a linter's findings on stderr seem a rejection
            return names_input(run.seen, ends_of(run.seen.stderr))
        return base.outcome != "refused" and run.seen.exit_code == base.seen.exit_code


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
        return Variator(self.side, self.side.case, self.side.base)

    def make(self, job: Job) -> tuple[list[Made], Lesson]:
        """The job's own trial, or the problems that its parts show."""
        made = self._with_fewer_new_options(job)
        attempt = made.trial.attempt
        if job.kind == "together":
            return self._narrowed(made)
        if job.kind == "subcommand" and attempt.runs:
            reads = made.has_worked and attempt.seen.before and self._reads(attempt.runs[-1])
            return [made], Lesson([()] * made.has_worked, run=attempt.runs[-1], ignores_sample=not reads)
        if job.kind == "option":
            return self._alone(made)
        if len(job.inputs) < 2 or made.has_worked:
            return [made], Lesson()
        # One file may hide the others, unless the tool has something to say of several.
        if not made.is_problem and sum(names_any(attempt.seen, [path]) for path in attempt.seen.before) > 1:
            return [made], Lesson()
        singles = [self._with_fewer_new_options(job._replace(inputs=(file,))) for file in job.inputs]
        return [one for one in singles if one.is_problem] or [made], Lesson()

    def run(self, job: Job, timeout: float | None = None) -> Made:
        return Made(job, self._variant(job) if job.variant else self._trial_of(job, timeout))

    def _trial_of(self, job: Job, timeout: float | None) -> Trial:
        call, source, choices = job.call, self.case_of(job), job.choices
        limit = source.steps[-1].timeout
        size = sum(len(file.data) for file in job.inputs)
        usual = (call.base or self.side.base.runs[-1]).seen.seconds * max(len(job.inputs), 1)
        timeout = min(limit, timeout or round(PATIENCE + 10 * usual + size / _BYTES_A_SECOND, 1))
        args = with_choices(source.steps[-1].args, choices)
        case = with_step(derive(source, "malformed"), -1, args=args, timeout=timeout, snapshots={})
        if formats := [choice for choice in choices if choice.sets_format]:
            case = with_step(case, -1, report=None)
        guesses = [choice.value or "" for choice in choices if choice.is_guessed]
        if call.is_made_up and call.args[-1:] == (MADE_UP_PATH,):
            guesses.append(MADE_UP_PATH)
        asked = Asked(
            original=None if job.kind == "subcommand" else call.base,
            options=[word for choice in choices for word in choice.words],
            guesses=guesses,
            format=" ".join(choice.label for choice in formats),
            says_json=bool(formats) and all(choice.says_json for choice in formats),
            may_lack_value=len(choices) == 1 and choices[0].position == _LAST,
            is_alone=len(choices) == 1,
            input="changed" if job.kind == "changed" or job.case else "corpus" if job.inputs else "sample",
            prints=self._prints_with(job) if job.inputs or job.case else None,
            is_new=partial(self._is_new, job),
        )
        attempt = self.side.attempt(case)
        if choices and self._only_shows_the_stack(attempt, source.steps[-1].args):
            return Trial(attempt._replace(checks=(Check("crash", "pass"),)), input="malformed")
        trial = self.judge.verdict(attempt, asked)
        if job.kind != "changed":
            trial = self.judge.on_own_output(trial, asked)
        attempt, is_own_option = trial.attempt, job.kind == "option" and choices and not call.is_made_up
        if self._reference and is_own_option and Made(job, trial).has_worked:
            attempt = _beside_reference(self._reference, job, attempt)
        run = attempt.runs[-1]
        if not (job.inputs or job.case):
            self._prints[call, choices] = _kind_of_output(run)
        if run.step.number == case.steps[-1].number:  # a saved case has the usual time
            saved = with_step(run.case, -1, timeout=limit)
            run = run._replace(case=saved, step=replace(run.step, timeout=limit))
        return trial._replace(attempt=attempt._replace(runs=(*attempt.runs[:-1], run)))

    def _only_shows_the_stack(self, attempt: Attempt, args: tuple[str, ...]) -> bool:
        """Without options such as --trace, it gives the same error as an ordinary one."""
        stack = attempt.failure and stack_in(attempt.seen)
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
            return self.variator.trial_of(job.variant, self.judge)
        key = job.call, job.choices[0].label
        if key not in self._variators:
            made, side = self.run(job._replace(variant="")), self.side
            says_json = job.choices[0].says_json
            own = Variator(side, made.trial.case, made.trial.attempt, side.base, says_json=says_json)
            self._variators[key] = own if made.has_worked else None
        if variator := self._variators[key]:
            return variator.trial_of(job.variant, self.judge)
        return Trial(idle="it does not work with that option")

    def _narrowed(self, made: Made) -> tuple[list[Made], Lesson]:
        """A tool that refuses a row has exercised none of it. It mostly names the options that conflict."""
        worked, conflicts, problems = [], [], []
        waiting = [made]
        while waiting:
            one = waiting.pop()
            row, seen = one.job.choices, one.trial.attempt.seen
            if one.has_worked:
                worked.append(row)
                made = made if made.has_worked else one
            elif one.is_problem:
                problems.append(one)
            else:
                said = ends_of(seen.stderr or seen.stdout)[:2_000].lower().partition("usage")[0]
                named = tuple(own for own in row if named_options([word.lower() for word in own.words], said))
                if len(named) == 2 or len(row) == 2:
                    conflicts.append(named if len(named) == 2 else row)
                parts = [row[: len(row) // 2], row[len(row) // 2 :]]
                if named:
                    parts = [tuple(choice for choice in row if choice is not named[-1])]
                waiting += [self.run(one.job._replace(choices=part)) for part in parts if len(part) > 1]
        return problems or [made], Lesson(worked, conflicts)

    def _alone(self, made: Made) -> tuple[list[Made], Lesson]:
        """Some parsers take the file after a switch for its value, so there the switch goes last."""
        (job, trial), (choice,) = made, made.job.choices
        is_idle = made.has_worked and self._ignores_sample(made)
        lacks_input = trial.fault == "refusal" and trial.idle and choice.words[0] not in trial.idle
        following = job.call.args[choice.position :][:1]
        is_before_file = len(choice.words) == 1 and following and following[0] in job.call.case.files()
        if is_before_file and (is_idle or lacks_input):
            last = self.run(job._replace(choices=(choice._replace(position=_LAST),)))
            if last.is_problem or (last.has_worked and not self._ignores_sample(last)):
                return [last], Lesson([last.job.choices] * last.has_worked)
        only_informs = is_idle and not choice.sets_format and bool(trial.attempt.seen.stdout.strip())
        return [made], Lesson([job.choices] * made.has_worked, ignores_sample=only_informs)

    def _ignores_sample(self, made: Made) -> bool:
        """Where the call without the option is seen to read it."""
        call, run, seen = made.job.call, made.trial.attempt.runs[-1], made.trial.attempt.seen
        if not (call.base and seen.before) or seen.before != seen.after or ends_alike([run], [call.base]):
            return False
        if call not in self._controls:
            self._controls[call] = self._reads(call.base)
        return self._controls[call] and not names_input(seen, ends_of(seen.stdout)) and not self._reads(run)

    def _reads(self, run: StepRun) -> bool:
        """It ends otherwise when the files hold junk."""
        files = dict(run.case.files())
        files |= {path: Entry(MALFORMED) for path in self.variator.sources if path in files}
        control = self.side.attempt(derive(run.case, files=files), (), keep=False)
        return not ends_alike([run], control.runs[-1:])

    def _with_fewer_new_options(self, job: Job) -> Made:
        """The previous release cannot judge a run with a new option, though that may play no part."""
        made = self.run(job)
        if not made.is_problem or (len(job.choices) < 2 and not job.inputs):
            return made
        old = tuple(choice for choice in job.choices if not self._is_new_choice(job.call, choice))
        if old == job.choices or not (old or job.inputs):
            return made
        again = self.run(job._replace(choices=old))
        return again if again.trial.fault == made.trial.fault and again.is_problem else made

    def _is_new(self, job: Job) -> bool:
        if self._previous_helps and job.call.is_made_up and self.judge.theirs:
            *above, name = job.call.words or [""]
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


def _beside_reference(pair: Pair, job: Job, ours: Attempt) -> Attempt:
    (choice,) = job.choices
    if choice.is_guessed:
        return ours
    case = with_step(ours.runs[-1].case, -1, timeout=job.call.case.steps[-1].timeout)
    theirs = pair.theirs.attempt(case, ["crash"], keep=False)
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
