"""Judges a case: applies the registry's rules to what each of its steps did."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from msgspec import structs

from harness.judge.crash import check_ending
from harness.judge.observation import Observation
from harness.judge.registry import ALL_CHECKS, RULES, Holds, Rule, checks_that_hold
from harness.judge.report import Report
from harness.judge.step_run import StepRun, read_report
from harness.result import Check, Verdict, verdict_of
from harness.suite.case import Case


class Attempt(NamedTuple):
    """One pass through a case, up to its first failure."""

    runs: tuple[StepRun, ...]
    checks: tuple[Check, ...]
    kept: str | None = None  # the scratch folder, with --keep-temp

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.checks)

    @property
    def failure(self) -> Check | None:
        return next((check for check in self.checks if check.blocks), None)

    @property
    def did_its_work(self) -> bool:
        """Every step ended well. What the case expects may differ, as when a message was reworded."""
        general = checks_that_hold(Holds.FOR_ITS_FILES)
        has_fault = any(check.blocks and check.check in general for check in self.checks)
        return self.runs[-1].step is self.runs[-1].case.steps[-1] and not has_fault

    @property
    def seen(self) -> Observation:
        """Of the last step that ran."""
        return self.runs[-1].seen

    @property
    def report(self) -> Report | None:
        """Of the last step that ran."""
        return self.runs[-1].report

    def plus(self, *checks: Check) -> "Attempt":
        return self._replace(checks=(*self.checks, *checks))

    def only_warning(self, hint: str) -> "Attempt":
        checks = []
        for check in self.checks:
            if check.verdict == "fail":
                check = structs.replace(check, verdict="warn", hint=hint)
            checks.append(check)
        return self._replace(checks=tuple(checks))


def judge(
    case: Case,
    observations: Iterable[Observation],
    graalvm: bool | None = None,
    tag: str | None = None,
    only: Collection[str] = ALL_CHECKS,
    *,
    terse: bool = False,
    is_known: Callable[[Check], bool] = lambda check: False,
) -> Attempt:
    """No observation is asked for after a failure, so a generator runs no further step, unless it `is_known`.

    `terse` is for a caller that needs only the verdict: it ends at the first failure, and explains little.
    """
    runs: list[StepRun] = []
    checks: list[Check] = []
    for step, seen in zip(case.steps, observations, strict=False):
        ending = check_ending(seen)  # no `skip` excuses this
        reading = read_report(None if ending else step.report, seen)
        start = runs[0].start if runs else seen.before
        run = StepRun(case, step, seen, reading, start, graalvm, tag, terse)
        runs.append(run)
        rules = [rule for rule in RULES if rule.name in only]
        if step is not case.steps[-1]:
            rules = [rule for rule in rules if not rule.of_case]
        found = _after_crash(ending, rules) if ending else _apply(rules, run)
        checks += [in_step(check, step.number) for check in found]
        first = next((check for check in checks if check.blocks), None)
        if first and not is_known(first):
            break
    return Attempt(tuple(runs), tuple(checks))


def failed_setup(case: Case, seen: Observation, failure: Check, only: Collection[str]) -> Attempt:
    run = StepRun(case, case.steps[0], seen, read_report(None, seen), seen.before)
    rules = [rule for rule in RULES if rule.name in only]
    return Attempt((run,), tuple(_after_crash(failure, rules)))


def in_step(check: Check, number: int | None) -> Check:
    if number is None:
        return check
    if check.verdict in ("pass", "skipped"):
        return structs.replace(check, step=number)
    return structs.replace(check, step=number, message=f"step {number}: {check.message}")


def _after_crash(crash: Check, rules: Sequence[Rule]) -> list[Check]:
    others = [rule.name for rule in rules if rule.name != crash.check and not rule.quiet]
    return [crash, *(Check(name, "skipped", "it crashed") for name in others)]


def _apply(rules: Sequence[Rule], run: StepRun) -> list[Check]:
    checks: dict[str, Check] = {}
    for rule in rules:
        if rule.name in checks:  # of two rules with one name, the first that answers counts
            continue
        check = _not_applicable(rule, run)
        if check is None:
            check = rule.judge(run)
        elif rule.quiet:
            continue
        if check is None:
            continue
        if check.verdict == "error" and rule.fatal:  # the machine is to blame, so the rest means nothing
            return [check]
        checks[rule.name] = check
        if run.terse and check.verdict == "fail":
            break
    return list(checks.values())


def _not_applicable(rule: Rule, run: StepRun) -> Check | None:
    """The check of a rule that cannot be applied to this run."""
    if rule.name in run.step.skip:
        return Check(rule.name, "skipped", run.step.skip[rule.name])
    if not rule.reads_report or run.report:
        return None
    parsing = run.reading.check.check
    if run.step.report and parsing in run.step.skip:
        return Check(rule.name, "error", f"{parsing} is skipped, and there is no report")
    return Check(rule.name, "skipped", "no report")
