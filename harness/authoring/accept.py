"""`accept`: takes over the changed findings and exit codes of a healthy binary."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.authoring.case_file import revised_file
from harness.authoring.record import (
    open_host,
    refusal,
    refuse_failures,
    refuse_giving_up,
    refuse_signal_exit,
    refuse_silent_failure,
)
from harness.authoring.revision import Revision, revise
from harness.checks.registry import UNIVERSAL_CHECKS
from harness.errors import NoVerdict
from harness.files import write_whole
from harness.progress import Progress
from harness.result import Check
from harness.selection import Options, choose_cases
from harness.session import Session
from harness.suite.case import Case
from harness.suite.load import Suite
from harness.suite.tripwire import is_waived, meets_tripwire

_NOT_TAKEN_OVER = ("expect", "output", "side-effects")


class Review(NamedTuple):
    revisions: list[Revision]  # of the cases that change
    unchanged: int
    left_alone: dict[str, str]  # a case's name, and why
    still_failing: list[tuple[str, Check]]  # what only the suite's author can settle


def review(suite: Suite, options: Options, progress: Progress) -> Review:
    """Runs the cases and writes nothing. Raises BrokenRelease if any of them shows an unhealthy binary."""
    chosen = choose_cases(suite, options.cases)
    with open_host(suite, options, progress) as session:
        left_alone = {case.name: why for case in chosen if (why := _why_left_alone(session, case))}
        cases = [case for case in chosen if case.name not in left_alone]
        if not cases and not any(map(session.takes, chosen)):
            raise NoVerdict("no case ran", "Check the cases' platforms, environments and releases.")
        outcomes = session.each(cases, lambda case: _review_case(session, case))
    revisions = [revision for revision, _ in outcomes if not revision.is_empty]
    failing = [(revision.case.name, check) for revision, checks in outcomes for check in checks]
    return Review(revisions, len(cases) - len(revisions), left_alone, failing)


def take_over(suite: Suite, revisions: Sequence[Revision], *, dry_run: bool) -> None:
    """No file is touched until all of them are ready."""
    _refuse_disarming(suite, revisions)
    paths = [revision.case.folder / "case.toml" for revision in revisions]
    contents = list(map(revised_file, paths, revisions))
    if not dry_run:
        for path, content in zip(paths, contents, strict=True):
            write_whole(path, content)


def _why_left_alone(session: Session, case: Case) -> str | None:
    if not session.takes(case):
        return "not for this platform, environment or release"
    if session.known_issue(case):
        return "a known issue"
    if case.table.step:
        return "it has several steps"
    return None


def _review_case(session: Session, case: Case) -> tuple[Revision, list[Check]]:
    attempt = session.attempt(case)
    seen, checks, report = attempt.seen, attempt.checks, attempt.report
    refuse_failures(checks, UNIVERSAL_CHECKS, case.name)
    revision = revise(case, seen, report, session.suite.cases)
    if revision.exit_code != case.table.exit_code:
        refuse_signal_exit(seen, case.name)
    if not revision.is_empty:
        if report is None:
            refuse_silent_failure(seen, case.name)
        else:
            refuse_giving_up(seen, report, case.name)
    return revision, [check for check in checks if check.check in _NOT_TAKEN_OVER and check.verdict == "fail"]


def _refuse_disarming(suite: Suite, revisions: Sequence[Revision]) -> None:
    revised = {revision.case.name: revision.revised_case for revision in revisions}
    after = [revised.get(case.name, case) for case in suite.cases]
    hint = "Likely cause: the binary has stopped finding things.\nIf it is right, first add a case with {}."
    if any(case.findings for case in suite.cases) and not any(case.findings for case in after):
        raise refusal("tripwire", "every finding of the suite would be lost", hint.format("a finding"))
    if not is_waived(suite) and meets_tripwire(suite, suite.cases) and not meets_tripwire(suite, after):
        message = "no case would be left with a finding on two different lines"
        raise refusal("tripwire", message, hint.format("such a finding"))
