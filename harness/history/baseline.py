"""Pins a green result as the one that later results are compared with."""

from pathlib import Path

from harness import engine
from harness.history.store import Store
from harness.history.tracking import series_of
from harness.pipeline.recording import recorded_in
from harness.pipeline.selection import Options
from harness.progress import Progress
from harness.result import Check, Result
from harness.suite.load import Suite


def pin_baseline(suite: Suite, folder: Path, options: Options, progress: Progress) -> Result:
    store = Store(folder)
    result = engine.run(suite, options, progress)
    result.command = "baseline"
    if result.exit_code:
        message = "not pinned, because the result is not green. An earlier baseline stays as it is"
        result.checks.append(Check("baseline", "skipped", message))
        return result
    notes: list[Check] = []
    with recorded_in(notes, "baseline"):
        for series in series_of(result, suite, options):
            path = store.record(series, "baseline", result)
            notes.append(Check("baseline", "pass", f"pinned for {series}: {path}"))
    result.checks += notes
    return result.settle()
