"""A known issue excuses exactly the failure that it describes, and nothing else."""

import re

from msgspec import structs

from harness.judge.attempt import Attempt
from harness.judge.registry import RULE_OF
from harness.judge.step_run import StepRun
from harness.result import Check
from harness.suite.model import KnownIssue
from harness.text import count, some
from harness.versions import in_releases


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
        notes.append(
            f"Not checked, since they fail for what it left undone: {some([c.title for c in following])}"
        )
    if unrun := len(run.case.steps) - len(attempt.runs):
        notes.append(f"{count(unrun, 'later step')} did not run.")
    checks = []
    for check in attempt.checks:
        is_beside = check.step == first.step
        if check.verdict != "fail":
            checks.append(check)
        elif is_known and (
            check is first or check in following or (is_beside and _has_same_cause(check, first, issue, run))
        ):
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
