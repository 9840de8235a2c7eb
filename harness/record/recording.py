"""Runs the binary for `init`, `add` and `accept`, and refuses a run that must not become an expectation."""

import re
import time
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import chain

from msgspec.structs import replace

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
from harness.suite.case import Case, Slowdown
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
# A case is run again under other conditions, so that what is no result shows itself by moving.
_RERUNS = 3  # as it stands, once an output differs from another
CLOCK_TICK = 1.05  # seconds; a pause in which a clock that counts whole seconds must move
_FEWEST_PAUSES, _MOST_PAUSES = 20, 400
_SHORTEST_SLICE = 1e-4  # seconds; a sleeping thread wakes no more exactly
_BRIEF_PAUSE = 0.003
_LONGEST_DELAY = 10  # seconds, of all the short pauses together
_HEAD_START = 0.03  # seconds, so that each run has the harness to itself until it stands still
_RETRY_TICKS = 3  # for how long a run that met few of its pauses is made again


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


def further_runs(session: Session, case: Case, usual: Attempt, only: Collection[str]) -> list[Attempt]:
    """As it stands, and slowed. One that went wrong shows nothing of what may vary, and is left out."""
    again = [session.attempt(case, only, keep=False) for _ in range(_RERUNS)]
    again = [attempt for attempt in again if _ends_as(usual, attempt)]
    return [*again, *slowed_runs(session, case, [usual, *again], only)]


def slowed_runs(
    session: Session, case: Case, usual: Sequence[Attempt], only: Collection[str] = UNIVERSAL_CHECKS
) -> list[Attempt]:
    """With many short pauses for fine timers, with one long pause for coarse ones, and on other cores.

    One that does not end as the usual ones did is left out: the tool may have a deadline of its own.
    """
    seconds = min(max(run.seen.seconds for run in attempt.runs) for attempt in usual)
    count = min(max(int(seconds / _SHORTEST_SLICE), _FEWEST_PAUSES), _MOST_PAUSES)
    delay = min(max(4 * seconds, CLOCK_TICK), _LONGEST_DELAY)
    slowdowns = [Slowdown(pauses=((seconds * share, CLOCK_TICK),)) for share in (0.25, 0.5, 0.75)]
    slowdowns.append(Slowdown(pauses=((seconds / count, delay / count),) * (count * 3 // 2)))
    if count == _MOST_PAUSES:  # a long run may mostly wait, and time a short piece of work
        pauses = ((_SHORTEST_SLICE, _BRIEF_PAUSE),) * int(delay / _BRIEF_PAUSE)
        slowdowns.append(Slowdown(pauses=pauses))
    slowdowns.append(Slowdown(other_cores=True))

    def run(place: int, slowdown: Slowdown) -> list[Attempt]:
        """On a busy machine a quick program is mostly over before it can be stopped, so it is retried."""
        time.sleep(place * _HEAD_START)
        deadline = time.monotonic() + _RETRY_TICKS * CLOCK_TICK
        pause = slowdown.pauses[0][1] if slowdown.pauses else 0
        paused: list[Attempt] = []
        while True:
            attempt = session.attempt(replace(case, slowdown=slowdown), only, keep=False)
            took = sum(run.seen.seconds for run in attempt.runs)
            is_enough = took >= max(pause, min(slowdown.seconds, CLOCK_TICK) / 4)
            if is_enough or time.monotonic() > deadline:
                return [*paused, attempt]
            if took >= pause:
                paused.append(attempt)
            elif len(slowdown.pauses) == 1:
                slowdown = replace(slowdown, pauses=((slowdown.pauses[0][0] * 0.8, pause),))

    with ThreadPoolExecutor(len(slowdowns)) as pool:
        try:
            attempts = list(chain.from_iterable(pool.map(run, range(len(slowdowns)), slowdowns)))
        except BaseException:
            session.runner.abort()
            raise
    return [attempt for attempt in attempts if _ends_as(usual[0], attempt)]


def run_on_another_day(session: Session, case: Case, usual: Attempt) -> list[Attempt]:
    """In a time zone whose date is not that of UTC. Empty if it does not end as usual."""
    zone = {"TZ": "Etc/GMT-14" if datetime.now(UTC).hour >= 11 else "Etc/GMT+12"}
    steps = tuple(replace(step, env=step.env | zone) for step in case.steps)
    attempt = session.attempt(replace(case, steps=steps), UNIVERSAL_CHECKS, keep=False)
    return [attempt] if _ends_as(usual, attempt) else []


def _ends_as(usual: Attempt, other: Attempt) -> bool:
    codes = [[run.seen.exit_code for run in attempt.runs] for attempt in (usual, other)]
    require_space(other)
    return not other.failure and codes[0] == codes[1]
