"""`min_cpu` for a file that does not state its needs: run the cases on that processor, emulated."""

from collections.abc import Sequence

from harness.errors import NoVerdict
from harness.pipeline.station import Attempt, open_station
from harness.pipeline.subject import Subject
from harness.progress import Progress
from harness.result import Check
from harness.suite.case import Case
from harness.suite.model import HOST, Environment
from harness.text import count


def prove_min_cpu(subject: Subject, cases: Sequence[Case], progress: Progress) -> Check:
    """Cases rather than --version, which can pass where a real scan dies."""
    level = subject.platform.min_cpu
    cases = [case for case in cases if case.applies_to(subject.platform.name, HOST, subject.tag)] or [
        case for case in subject.suite.cases if case.applies_to(subject.platform.name, HOST, subject.tag)
    ]
    try:
        with open_station(subject, Environment(name=str(level), cpu=level), progress) as old:
            failures = old.each(cases, lambda case: _first_failure(old.attempt(case)))
        for case, failure in zip(cases, failures, strict=True):
            if failure and ("SIGILL" in failure.message or _passes_natively(subject, case, progress)):
                message = f"on an emulated {level} processor, the case {case.name} fails: {failure.message}"
                return Check("min_cpu", "fail", message, f"Build it for {level}, or raise min_cpu.")
    except NoVerdict as error:
        return Check(
            "min_cpu", "error", f"the file does not state its needs, and {error.message}", error.hint
        )
    if passes := failures.count(None):
        return Check("min_cpu", "pass", f"{count(passes, 'case')} ran on an emulated {level}")
    return Check("min_cpu", "error", f"no case passed on an emulated {level}, so it is not verified")


def _first_failure(attempt: Attempt) -> Check | None:
    return next((check for check in attempt.checks if check.verdict in ("fail", "error")), None)


def _passes_natively(subject: Subject, case: Case, progress: Progress) -> bool:
    """If so, the processor is to blame. A foreign binary is tried on the emulator's best processor."""
    with open_station(subject, Environment(name=HOST), progress) as host:
        return _first_failure(host.attempt(case)) is None
