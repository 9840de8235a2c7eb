"""`min_cpu` for a file that does not state its needs: run the cases on that processor, emulated."""

from collections.abc import Sequence

from harness.errors import NoVerdict
from harness.progress import Progress
from harness.release.fetching import Binary
from harness.result import Check
from harness.run.session import Session
from harness.suite.case import Case
from harness.suite.load import Suite
from harness.suite.model import HOST, Environment
from harness.suite.selection import Options
from harness.text import count


def prove_min_cpu(
    suite: Suite, options: Options, binary: Binary, chosen: Sequence[Case], progress: Progress
) -> Check:
    """Cases rather than --version, which can pass where a real scan dies."""
    level = binary.platform.min_cpu

    def applicable(cases: Sequence[Case]) -> list[Case]:
        return [case for case in cases if case.applies_to(binary.platform.name, HOST, binary.tag)]

    def passes_natively(case: Case) -> bool:
        """If so, the processor is to blame. A foreign binary is tried on the emulator's best processor."""
        with Session(suite, options, binary, Environment(name=HOST), progress) as host:
            return not host.attempt(case).failure

    cases = applicable(chosen) or applicable(suite.cases)
    try:
        with Session(suite, options, binary, Environment(name=str(level), cpu=level), progress) as old:
            attempts = old.each(cases, old.attempt)
        for case, attempt in zip(cases, attempts, strict=True):
            failure = attempt.failure
            if failure and (attempt.seen.signal == "SIGILL" or passes_natively(case)):
                message = f"on an emulated {level} processor, the case {case.name} fails: {failure.message}"
                return Check("min_cpu", "fail", message, f"Build it for {level}, or raise min_cpu.")
    except NoVerdict as error:
        message = f"the file does not state its needs, and {error.message}"
        return Check("min_cpu", "error", message, error.hint)
    if passes := sum(not attempt.failure for attempt in attempts):
        return Check("min_cpu", "pass", f"{count(passes, 'case')} ran on an emulated {level}")
    return Check("min_cpu", "error", f"no case passed on an emulated {level}, so it is not verified")
