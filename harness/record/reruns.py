"""Runs a case again under other conditions, so that what is no result shows itself by moving."""

import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import chain

from msgspec.structs import replace

from harness.judge.attempt import Attempt
from harness.judge.registry import UNIVERSAL_CHECKS
from harness.run.session import Session, require_space
from harness.suite.case import Case, Slowdown

_RERUNS = 3  # as it stands, once an output differs from another
CLOCK_TICK = 1.05  # seconds; a pause in which a clock that counts whole seconds must move
_FEWEST_PAUSES, _MOST_PAUSES = 20, 400
_SHORTEST_SLICE = 1e-4  # seconds; a sleeping thread wakes no more exactly
_BRIEF_PAUSE = 0.003
_LONGEST_DELAY = 10  # seconds, of all the short pauses together
_HEAD_START = 0.03  # seconds, so that each run has the harness to itself until it stands still
_RETRY_TICKS = 3  # for how long a run that met few of its pauses is made again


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
