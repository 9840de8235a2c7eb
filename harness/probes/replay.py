"""Runs a suite and, if it is green, hands what was observed to a probe that starts no process.

The observations wait on disk, and the probe gets them one at a time on the main thread. So it holds one
report at most, sees the cases in their order, and can be interrupted.
"""

import pickle
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import IO

from harness import pipeline
from harness.judge.attempt import Attempt
from harness.judge.observation import Observation
from harness.progress import Progress
from harness.result import CaseResult, Check, Result
from harness.run.session import Session
from harness.suite.case import Case
from harness.suite.load import Suite
from harness.suite.selection import Options


class Replay:
    """Each passing case, with an observation for each of its steps."""

    def __init__(self, file: IO[bytes], label: str, progress: Progress) -> None:
        self._file, self._label, self._progress = file, label, progress
        self._index: list[tuple[Case, int]] = []
        self._lock = threading.Lock()

    def record(self, session: Session, case: Case, attempt: Attempt) -> Sequence[CaseResult]:
        with self._lock:
            self._index.append((case, self._file.tell()))
            pickle.dump([run.seen for run in attempt.runs], self._file)
        return ()

    def __iter__(self) -> Iterator[tuple[Case, list[Observation]]]:
        with self._progress.task(self._label, len(self._index)) as advance:
            for case, offset in sorted(self._index, key=lambda entry: (entry[0].name, entry[1])):
                self._file.seek(offset)
                yield case, pickle.load(self._file)
                advance(1)


def probe_green_run(
    command: str, suite: Suite, options: Options, progress: Progress, probe: Callable[[Replay], list[Check]]
) -> Result:
    with tempfile.TemporaryFile() as file:
        replay = Replay(file, command, progress)
        result = pipeline.run(suite, options, progress, replay.record).changed(command=command)
        if result.exit_code:
            return result.plus(Check(command, "skipped", "it needs a green run"))
        return result.plus(*probe(replay))
