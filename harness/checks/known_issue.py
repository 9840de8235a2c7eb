"""A known issue excuses exactly the failure that it describes, and nothing else."""

import re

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


def excuse(issue: KnownIssue, checks: list[Check]) -> list[Check]:
    first = next((check for check in checks if check.verdict == "fail"), None)
    if first is None:
        if any(check.verdict == "error" for check in checks):
            return checks
        message = f"the case passes, but is marked as a known issue: {issue.reason}"
        return [
            *checks,
            Check("known-issue", "fail", message, "Remove [known_issue], or narrow its releases."),
        ]
    if issue.check not in (None, first.check) or not re.search(issue.matches or "", first.message):
        hint = f"This is not the known issue ({issue.reason}).\n{first.hint}".strip()
        return [
            Check(first.check, "fail", first.message, hint) if check is first else check for check in checks
        ]
    return [
        Check(check.check, "known", check.message, f"Known issue: {issue.reason}")
        if check.verdict == "fail"
        else check
        for check in checks
    ]
