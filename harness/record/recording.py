"""Runs the binary for `init`, `add` and `accept`, and refuses a run that must not become an expectation."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from harness.errors import BrokenRelease, NoVerdict
from harness.judge.attempt import Attempt, judge
from harness.judge.blame import is_rejection
from harness.judge.diagnose import error_lines, explain, find_crash
from harness.judge.masks import Spelling, named_files, plain_stream
from harness.judge.outcome import Observation, StepRun, check_ending, check_signal_exit, outcome_of
from harness.judge.registry import UNIVERSAL_CHECKS
from harness.judge.report import Report
from harness.pipeline import Pipeline
from harness.progress import Progress
from harness.result import Check
from harness.run.session import Session, require_space
from harness.suite.case import Case
from harness.suite.load import Suite
from harness.suite.model import HOST
from harness.suite.selection import Options
from harness.text import brief, decoded
from harness.tree import Tree

_ERROR_KEYS = ("error", "errors", "fatal", "exception")
_INPUT_LINE = r"(?i)<?\b(?:stdin|standard input)\b>?:\d|\bline \d+,? col"
_GAVE_UP = """\
Likely cause: it crashed or gave up, or the arguments are wrong.
It runs alone in a copy of the folder, with none of your variables but PATH."""
_BY_HAND = "\nIf that is right, write the case by hand, with exit_code = {}."


class Refusal(BrokenRelease):
    def __init__(self, check: str, message: str, hint: str, case: str = "") -> None:
        where = f" in the case {case}" if case else ""
        super().__init__(check, f"refused{where}, and nothing was written\n{check}: {message}", hint)
        self.reason = Check(check, "fail", message, hint)


@contextmanager
def open_host(suite: Suite, options: Options, progress: Progress) -> Iterator[Session]:
    with Pipeline(suite, options, progress) as pipeline:
        if pipeline.binary is None:
            refuse_failures([*pipeline.result.file_checks, *pipeline.result.checks])
            raise NoVerdict("there is no binary to run")
        yield pipeline.open(suite.environments[HOST])


def healthy_attempt(session: Session, case: Case) -> Attempt:
    """Every step runs, whatever it is expected to give. Raises BrokenRelease for a crash or a bad report."""
    attempt = session.attempt(case, UNIVERSAL_CHECKS, keep=False)
    require_space(attempt)
    refuse_failures(attempt.checks, case=case.name)
    return attempt


def refuse_failures(checks: Sequence[Check], case: str = "") -> None:
    for check in checks:
        if check.verdict == "fail":
            raise Refusal(check.check, check.message, check.hint, case)
        if check.verdict == "error":
            raise NoVerdict(check.message, check.hint)


def _found_no_match(seen: Observation) -> bool:
    """As grep and its kind say it."""
    return seen.exit_code == 1 and not seen.stderr.strip()


def _is_diagnostic(seen: Observation) -> bool:
    """An error that is about the input: it names a file or a line."""
    stderr = plain_stream(decoded(seen.stderr[:100_000]))
    stack = find_crash(stderr)
    if explain(stderr) and not (stack and is_rejection(seen, stack)):
        return False
    spelling = Spelling(seen)
    paths = {path for path, entry in seen.before.items() if entry.kind == "file"}
    for word in seen.command[1:]:
        if re.search(r"\w\.\w", word):
            paths.add(spelling.of_output(word).removeprefix("{repo}/"))
    return any(named_files(spelling.of_output(stderr), paths)) or bool(re.search(_INPUT_LINE, stderr))


def _bad_exit(seen: Observation, how: str, case: str) -> Refusal:
    stderr = decoded(seen.stderr)
    message = f"it exited {seen.exit_code}{how}{error_lines(stderr or decoded(seen.stdout))}"
    return Refusal("crash", message, (explain(stderr) or _GAVE_UP) + _BY_HAND.format(seen.exit_code), case)


def refuse_hang(seen: Observation) -> None:
    if seen.timed_out and (check := check_ending(seen)):
        hint = 'If it is a server, pass --protocol lsp or mcp. Or give it {port}, and pass --http "GET /".'
        raise Refusal(check.check, check.message, f"{check.hint}\n{hint}")


def refuse_signal_exit(seen: Observation, case: str = "") -> None:
    if check := check_signal_exit(seen):
        hint = (check.hint or _GAVE_UP) + _BY_HAND.format(seen.exit_code)
        raise Refusal(check.check, check.message, hint, case)


def refuse_silent_failure(seen: Observation, case: str = "", *, did_work: bool = False) -> None:
    """Without a report, a failure that prints no result cannot be told from a crash.

    `did_work` says that the same call succeeded before, so that an error is no result either.
    """
    outcome = outcome_of(seen)
    if outcome == "rejected" and not did_work and (_found_no_match(seen) or _is_diagnostic(seen)):
        return
    if seen.exit_code and (outcome == "refused" or (outcome != "worked" and not seen.stdout.strip())):
        raise _bad_exit(seen, " without a report", case)


def states_an_error(report: Report) -> bool:
    return type(report.document) is dict and any(map(report.document.get, _ERROR_KEYS))


def refuse_giving_up(seen: Observation, report: Report, case: str = "", *, always: bool = False) -> None:
    """A tool may fail in JSON too. Without a findings query, a sign of that is that it `always` ends so."""
    document = report.document
    is_error = document == [] or states_an_error(report)
    if report.spec.format == "jsonl" and document and _found_no_match(seen) and not is_error:
        return  # a search that ends with its summary
    if seen.exit_code and not report.findings and (report.spec.findings or is_error or always):
        raise _bad_exit(seen, f", and its report holds no finding: {brief(document, 300)}", case)


def refuse_new_ending(run: StepRun, suite: Suite, case: str = "") -> None:
    """For a run whose exit code or findings are about to be expected."""
    steps = [step for other in suite.cases for step in other.steps]
    is_search = {step.table.exit_code for step in steps if step.findings} == {0}
    if not run.report:
        did_work = bool(run.step.snapshots or run.case.files_after()) and not run.step.table.exit_code
        refuse_silent_failure(run.seen, case, did_work=did_work)
    elif not (is_search and _found_no_match(run.seen)):
        refuse_giving_up(run.seen, run.report, case)


def passes_idle(case: Case, start: Tree | None = None) -> bool:
    """Whether a program that prints nothing, writes nothing and exits 0 would pass."""
    if case.has_server:
        return False
    files = case.files() if start is None else start
    idle = Observation(command=("true",), exit_code=0, before=files, after=files)
    return judge(case, [idle] * len(case.steps), terse=True).verdict != "fail"
