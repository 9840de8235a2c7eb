"""Judges a case: applies the rules to each step, and excuses a known issue."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from msgspec import structs

from harness.judge.outcome import Observation, StepRun, check_ending, implied_report, last_output, read_report
from harness.judge.registry import ALL_CHECKS, RULE_OF, RULES, Holds, Rule, checks_that_hold
from harness.judge.report import Report
from harness.result import Check, Verdict, verdict_of
from harness.suite.case import Case, Step
from harness.suite.model import KnownIssue
from harness.text import count, some
from harness.versions import in_releases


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
        reading = read_report(None if ending else step.report or implied_report(step, seen), seen)
        start = runs[0].start if runs else seen.before
        run = StepRun(case, step, seen, reading, start, graalvm, tag, terse)
        runs.append(run)
        if seen.is_cut_short:
            continue
        rules = [rule for rule in RULES if rule.name in only]
        if step is not case.steps[-1]:
            rules = [rule for rule in rules if not rule.of_case]
        found = _after_crash(ending, rules) if ending else _apply(rules, run)
        if not terse:
            found = _with_last_output(found, run)
        checks += [in_step(check, step.number) for check in found]
        first = next((check for check in checks if check.blocks), None)
        if first and not is_known(first):
            break
    return Attempt(tuple(runs), tuple(checks))


def _with_last_output(checks: list[Check], run: StepRun) -> list[Check]:
    """A server, and another program such as a test runner, say last what went wrong."""
    step, table = run.step, run.step.table
    first = next((check for check in checks if check.blocks), None)
    if first is None or first.check == "side-effects":
        return checks
    # A diff, or a place in a report, says more than the end of the output would.
    is_explained = first.check not in ("crash", "exit-code", "protocol") and (step.snapshots or run.report)
    message = first.message
    if table.http:
        message += run.seen.server_log.replace("\n  std", "\n  the server's std")
    elif (table.command or table.background or table.protocol) and not is_explained:
        has_results = table.protocol and not run.seen.failure  # in place of its stdout
        ending = last_output(structs.replace(run.seen, stdout=b"") if has_results else run.seen)
        title, *quoted = message.split("\n")
        shown = set(map(str.strip, ending.split("\n")))
        message = "\n".join([title, *(line for line in quoted if line.strip() not in shown)]) + ending
    return [structs.replace(check, message=message) if check is first else check for check in checks]


def failed_setup(case: Case, seen: Observation, failure: Check, only: Collection[str]) -> Attempt:
    run = StepRun(case, case.steps[0], seen, read_report(None, seen), seen.before)
    return Attempt((run,), tuple(_after_crash(failure, [rule for rule in RULES if rule.name in only])))


def in_step(check: Check, number: int | None) -> Check:
    if number is None:
        return check
    lead = "" if check.verdict in ("pass", "skipped") else f"step {number}: "
    return structs.replace(check, step=number, message=lead + check.message)


def _after_crash(crash: Check, rules: Sequence[Rule]) -> list[Check]:
    others = [rule.name for rule in rules if rule.name != crash.check and not rule.quiet]
    return [crash, *(Check(name, "skipped", "it crashed") for name in others)]


def _apply(rules: Sequence[Rule], run: StepRun) -> list[Check]:
    checks: dict[str, Check] = {}
    for rule in rules:
        if rule.name in checks:  # of two rules with one name, the first that answers counts
            continue
        if rule.name not in run.step.skip and (run.report or not rule.reads_report):
            check = rule.judge(run)
        else:
            check = None if rule.quiet else _not_applied(rule.name, run.step)
        if check is None:
            continue
        if check.verdict == "error" and rule.fatal:  # the machine is to blame, so the rest means nothing
            return [check]
        checks[rule.name] = check
        if run.terse and check.verdict == "fail":
            break
    return list(checks.values())


def _not_applied(name: str, step: Step) -> Check:
    if name not in step.skip and step.report and "json" in step.skip:
        return Check(name, "error", "json is skipped, and there is no report")
    return Check(name, "skipped", step.skip.get(name, "no report"))


def issue_applies(
    issue: KnownIssue, platform: str, environment: str, tag: str | None, variant: str | None
) -> bool:
    return (
        platform in (issue.platforms or [platform])
        and environment in (issue.environments or [environment])
        and (variant in issue.variants if issue.variants else variant is None)
        and in_releases(issue.releases, tag)
    )


def is_the_issue(issue: KnownIssue, check: Check) -> bool:
    """Without `step`, only the words of `matches` can tie an issue to a step after the first."""
    is_its_step = check.step == issue.step if issue.step else check.step in (None, 1) or bool(issue.matches)
    is_alike = issue.check in (None, check.check) and re.search(issue.matches or "", check.message)
    return check.verdict == "fail" and is_its_step and bool(is_alike)


def excuse(issue: KnownIssue, attempt: Attempt) -> Attempt:
    first = next((check for check in attempt.checks if check.verdict == "fail"), None)
    if first is None:
        if attempt.failure:  # an error: nobody knows whether the issue is still there
            return attempt
        message = f"the case passes, but is marked as a known issue: {issue.reason}"
        hint = "Remove [known_issue], or narrow its releases."
        return attempt.plus(Check("known-issue", "fail", message, hint))
    is_known = is_the_issue(issue, first)
    runs = {run.step.number: run for run in attempt.runs}
    run = runs.get(first.step, attempt.runs[-1])
    later = [check for check in attempt.checks if check.verdict == "fail" and check.step != first.step]
    following = [check for check in later if _may_follow(check, issue, run, runs[check.step], attempt)]
    notes = [f"Known issue: {issue.reason}"]
    if following:
        titles = some([check.title for check in following])
        notes.append(f"Not checked, since they fail for what it left undone: {titles}")
    if unrun := len(run.case.steps) - len(attempt.runs):
        notes.append(f"{count(unrun, 'later step')} did not run.")
    checks = []
    for check in attempt.checks:
        is_beside = check.step == first.step
        is_explained = check is first or check in following
        if check.verdict != "fail":
            checks.append(check)
        elif is_known and (is_explained or (is_beside and _has_same_cause(check, first, issue, run))):
            checks.append(structs.replace(check, verdict="known", hint="\n".join(notes)))
        else:
            hint = f"This is not the known issue ({issue.reason})."
            if is_known and is_beside:
                hint += f'\nIf it has the same cause, add "{check.check}" to also under [known_issue].'
            elif check is first and check.step and not issue.step:
                hint += f"\nIf it is, set step = {check.step} under [known_issue]."
            checks.append(structs.replace(check, hint=f"{hint}\n{check.hint}".strip()))
    # A result shows the output of its last step.
    shown = next((check for check in checks if check.blocks), first)
    return Attempt(attempt.runs[: shown.step], tuple(checks), attempt.kept)


def _may_follow(check: Check, issue: KnownIssue, broken: StepRun, run: StepRun, attempt: Attempt) -> bool:
    """A step that did not finish leaves the next without its files. That explains no crash of the binary."""
    rule = RULE_OF[check.check]
    if rule.of_case and check.check in issue.also:
        return True
    has_ended_badly = broken.seen.exit_code != broken.step.table.exit_code or any(
        one.blocks and one.step == broken.step.number and RULE_OF[one.check].fatal for one in attempt.checks
    )
    runs_binary = run.seen.binary in " ".join(run.seen.command)
    return has_ended_badly and ("crash" in rule.excused_by or not runs_binary)


def _has_same_cause(check: Check, first: Check, issue: KnownIssue, run: StepRun) -> bool:
    """Whether the cause of the first failure explains this one too."""
    if check.check in issue.also or (issue.matches and re.search(issue.matches, check.message)):
        return True
    rule, cause = RULE_OF.get(check.check), RULE_OF.get(first.check)
    if rule is None or cause is None or cause.name not in rule.excused_by:
        return False
    # A flaw in the findings that are there does not explain why others are missing.
    has_lost_findings = run.report is not None and len(run.report.findings) < len(run.step.findings)
    return cause.fatal or not has_lost_findings
