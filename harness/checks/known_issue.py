"""A known issue excuses exactly the failure that it describes, and nothing else."""

import re

from msgspec import structs

from harness.checks.judge import Attempt
from harness.checks.registry import RULE_OF
from harness.checks.step_run import StepRun
from harness.result import Check
from harness.suite.model import KnownIssue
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


def excuse(issue: KnownIssue, attempt: Attempt) -> Attempt:
    first = next((check for check in attempt.checks if check.verdict == "fail"), None)
    if first is None:
        if attempt.failure:  # an error: nobody knows whether the issue is still there
            return attempt
        message = f"the case passes, but is marked as a known issue: {issue.reason}"
        hint = "Remove [known_issue], or narrow its releases."
        return attempt.plus(Check("known-issue", "fail", message, hint))
    is_the_issue = issue.check in (None, first.check) and re.search(issue.matches or "", first.message)
    checks = []
    for check in attempt.checks:
        if check.verdict != "fail":
            checks.append(check)
        elif is_the_issue and (check is first or _has_same_cause(check, first, issue, attempt.runs[-1])):
            checks.append(structs.replace(check, verdict="known", hint=f"Known issue: {issue.reason}"))
        else:
            hint = f"This is not the known issue ({issue.reason})."
            if is_the_issue:
                hint += f'\nIf it has the same cause, add "{check.check}" to also under [known_issue].'
            checks.append(structs.replace(check, hint=f"{hint}\n{check.hint}".strip()))
    return attempt._replace(checks=tuple(checks))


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
