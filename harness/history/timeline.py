"""A suite's history laid out to be shown: each result with the past that it was compared with."""

from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from harness.history.drift import Band, Metric
from harness.history.store import WINDOW, Past, Record, Series, Store, load_past
from harness.history.tracking import all_series
from harness.result import Check, recorded_in
from harness.suite.load import Suite
from harness.suite.selection import ALL, Options

SHOWN = 30  # results of each series


class Moment(NamedTuple):
    record: Record
    past: Past  # a baseline's is itself

    @property
    def is_baseline(self) -> bool:
        return self.past.baseline is self.record

    @property
    def release(self) -> str:
        return self.record.result.release or "untagged"

    def value(self, metric: Metric) -> float | None:
        return min(metric.values(self.record), default=None)

    def band(self, metric: Metric) -> Band | None:
        if self.past.baseline is None or not (self.is_baseline or metric.verdict(self.record)):
            return None
        if not metric.values(self.record) or metric.why_not_compared(self.record, self.past.baseline):
            return None
        return metric.band(self.past)


class Timeline(NamedTuple):
    series: Series
    moments: list[Moment]  # oldest first
    cases: list[str]
    total: int  # results in the folder, shown or not


def load_timelines(
    suite: Suite, folder: Path, options: Options, last: int = SHOWN
) -> tuple[list[Timeline], list[Check]]:
    """The checks name the files that could not be read."""
    store = Store(folder)
    timelines: list[Timeline] = []
    problems: list[Check] = []
    for series in all_series(suite):
        if options.platform not in (None, series.platform) or options.environment not in (ALL, series.env):
            continue
        with recorded_in(problems, "baseline"):
            load_past(store, series)  # raises if the baseline is damaged
        if moments := _moments(store, series, last):
            names = set(chain.from_iterable(moment.record.cases for moment in moments))
            chosen = [name for name in sorted(names) if _is_chosen(name, options.cases or ("*",))]
            timelines.append(Timeline(series, moments, chosen, len(store.entries(series))))
    return timelines, problems + store.warnings()


def _is_chosen(name: str, globs: tuple[str, ...]) -> bool:
    return name in globs or any(fnmatchcase(name, glob) for glob in globs)


def _moments(store: Store, series: Series, last: int) -> list[Moment]:
    entries = store.entries(series)
    # The oldest result shown was compared with a window of results before it, and with a baseline.
    older, recent = entries[: -last - WINDOW], entries[-last - WINDOW :]
    older_baselines = [entry for entry in older if entry.kind == "baseline"]
    results = {entry: store.read(entry) for entry in older_baselines[-1:] + recent}
    recorded = {result.started for entry, result in results.items() if result and entry.kind != "copied"}
    moments, past = [], Past()
    for entry, result in results.items():
        record = Record.of(result, series) if result else None
        if entry.kind == "baseline":
            past = Past(record)
        if record is None or (entry.kind == "copied" and record.result.started in recorded):
            continue
        moments.append(Moment(record, past))
        if entry.kind in ("run", "canary"):
            past = past.then(record)
    return moments[-last:]
