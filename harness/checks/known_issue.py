"""A known issue excuses exactly the failure that it describes, and nothing else."""

import re

from harness.result import Check
from harness.suite.model import KnownIssue
from harness.versions import in_releases

# The report that it did print is unsound. A crash or a wrong exit code does not explain that.
_SOUNDNESS = {"schema", "populated", "evidence"}


def issue_applies(
    issue: KnownIssue, platform: str, environment: str, tag: str | None, variant: str | None
) -> bool:
    return (
        platform in (issue.platforms or [platform])
        and environment in (issue.environments or [environment])
        and (variant in issue.variants if issue.variants else variant is None)
        and in_releases(issue.releases, tag)
    )


def excuse(issue: KnownIssue, checks: list[Check], *, has_after: bool) -> list[Check]:
    first = next((check for check in checks if check.verdict == "fail"), None)
    if first is None:
        if any(check.verdict == "error" for check in checks):
            return checks
        message = f"the case passes, but is marked as a known issue: {issue.reason}"
        return [
            *checks,
            Check("known-issue", "fail", message, "Remove [known_issue], or narrow its releases."),
        ]
    is_the_issue = issue.check in (None, first.check) and re.search(issue.matches or "", first.message)

    def judged_again(check: Check) -> Check:
        if is_the_issue and _follows(check.check, first.check, has_after):
            return Check(check.check, "known", check.message, f"Known issue: {issue.reason}")
        hint = f"This is not the known issue ({issue.reason}).\n{check.hint}".strip()
        return Check(check.check, "fail", check.message, hint)

    return [judged_again(check) if check.verdict == "fail" else check for check in checks]


def _follows(name: str, first: str, has_after: bool) -> bool:
    """Whether the cause of the first failure may well trip this check too."""
    if name in _SOUNDNESS:
        return first in _SOUNDNESS
    # With after/, this check is an expectation like the others. Without it, a change is damage.
    return name != "side-effects" or has_after or first in ("crash", name)
