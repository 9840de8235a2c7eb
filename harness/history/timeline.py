"""A suite's history laid out to be shown: each result with the past that it was compared with."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from harness.history.drift import Band, Gauge
from harness.history.store import WINDOW, Past, Series, Snapshot, Store, load_past
from harness.history.tracking import damage_in
from harness.result import Check, recorded_in
from harness.selection import ALL
from harness.suite.load import Suite

SHOWN = 30  # results of each series


class Moment(NamedTuple):
    snapshot: Snapshot
    past: Past  # a baseline's is itself

    @property
    def is_baseline(self) -> bool:
        return self.past.baseline is self.snapshot

    @property
    def release(self) -> str:
        return self.snapshot.result.release or "untagged"

    def value(self, gauge: Gauge) -> float | None:
        return min(gauge.values(self.snapshot), default=None)

    def band(self, gauge: Gauge) -> Band | None:
        if self.past.baseline is None or not (self.is_baseline or gauge.verdict(self.snapshot)):
            return None
        if not gauge.values(self.snapshot) or gauge.obstacle(self.snapshot, self.past.baseline):
            return None
        return gauge.band(self.past)


class Timeline(NamedTuple):
    series: Series
    moments: list[Moment]  # oldest first
    cases: list[str]
    total: int  # results in the folder, shown or not


def load_timelines(
    suite: Suite,
    folder: Path,
    *,
    platform: str | None = None,
    environment: str = ALL,
    cases: Sequence[str] = (),
    last: int = SHOWN,
) -> tuple[list[Timeline], list[Check]]:
    """The checks name the files that could not be read."""
    store = Store(folder)
    timelines: list[Timeline] = []
    problems: list[Check] = []
    for series in (Series(suite.name, name, env) for name in suite.platforms for env in suite.environments):
        if platform not in (None, series.platform) or environment not in (ALL, series.env):
            continue
        with recorded_in(problems, "baseline"):
            load_past(store, series)
        if moments := _moments(store, series, last):
            names = sorted({name for moment in moments for name in moment.snapshot.cases})
            chosen = [name for name in names if not cases or _matches(name, cases)]
            timelines.append(Timeline(series, moments, chosen, len(store.entries(series))))
    return timelines, problems + damage_in(store)


def _matches(name: str, globs: Sequence[str]) -> bool:
    return name in globs or any(fnmatchcase(name, glob) for glob in globs)


def _moments(store: Store, series: Series, last: int) -> list[Moment]:
    entries = store.entries(series)
    older, recent = entries[: -last - WINDOW], entries[-last - WINDOW :]
    recent[:0] = [entry for entry in older if entry.kind == "baseline"][-1:]
    recorded = {
        result.started for entry in recent if entry.kind != "copied" and (result := store.read(entry))
    }
    moments, past = [], Past()
    for entry in recent:
        result = store.read(entry)
        snapshot = Snapshot.of(result, series) if result else None
        if entry.kind == "baseline":
            past = Past(snapshot)
        if snapshot and not (entry.kind == "copied" and snapshot.result.started in recorded):
            moments.append(Moment(snapshot, past))
            past = past.then(snapshot) if entry.kind in ("run", "canary") else past
    return moments[-last:]
