"""A suite's history, each result with the past that it was compared with, as a table and as plots."""

from collections.abc import Sequence
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from harness.errors import SmokeError
from harness.history.drift import MEMORY, SIZE, TIME, Band, Metric
from harness.history.store import WINDOW, Past, Record, Series, Store, load_past
from harness.history.tracking import all_series
from harness.output.console import say, table
from harness.output.summary import QUIET
from harness.result import Check, Result, recorded_in
from harness.suite.load import Suite
from harness.suite.selection import ALL, Options
from harness.text import count, matches

SHOWN = 30  # results of each series
MOST_PLOTTED = 60  # cases of each series, the troubled ones first; this keeps the page light
_FRAME = {"WIDTH": 340, "HEIGHT": 120, "LEFT": 58, "RIGHT": 334, "TOP": 8, "BOTTOM": 100}  # of a plot
_HEADROOM = 1.1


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
    extent: str  # how many results are shown, of those in the folder


def load_timelines(
    suite: Suite, folder: Path, options: Options, last: int = SHOWN
) -> tuple[list[Timeline], list[Check]]:
    """The checks name the files that could not be read."""
    store, globs = Store(folder), options.cases or ("*",)
    timelines: list[Timeline] = []
    problems: list[Check] = []
    for series in all_series(suite):
        if options.platform not in (None, series.platform) or options.environment not in (ALL, series.env):
            continue
        with recorded_in(problems, "baseline"):
            load_past(store, series)  # raises if the baseline is damaged
        if moments := _moments(store, series, last):
            names = sorted(set(chain.from_iterable(moment.record.cases for moment in moments)))
            chosen = [name for name in names if name in globs or matches(name, globs)]
            shown, total = len(moments), len(store.entries(series))
            extent = count(shown, "result") if shown == total else f"{shown:,} of {total:,} results"
            timelines.append(Timeline(series, moments, chosen, extent))
    return timelines, problems + store.warnings()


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


def show_timeline(timeline: Timeline) -> None:
    say(f"{timeline.series.suite}  {timeline.series}  {timeline.extent}\n")
    files = [["release", "date", "verdict", "size"]]
    for label, (*earlier, newest) in groupby(timeline.moments, key=_label):
        tally = _tally([moment.record.result.verdict for moment in [*earlier, newest]])
        files.append([label, newest.record.result.started[:10], tally, _reading(newest, Metric(SIZE))])
    cases = [["case", "release", "verdict", "time", "memory"]]
    for name in timeline.cases:
        ran = [moment for moment in timeline.moments if name in moment.record.cases]
        title = name
        for label, (*earlier, newest) in groupby(ran, key=_label):
            tally = _tally([moment.record.cases[name].verdict for moment in [*earlier, newest]])
            readings = [_reading(newest, Metric(measure, name)) for measure in (TIME, MEMORY)]
            cases.append([title, label, tally, *readings])
            title = ""  # only the case's first row names it
    say(f"{table(files)}\n\n{table(cases)}\n")


def _label(moment: Moment) -> str:
    return f"{moment.release} (baseline)" if moment.is_baseline else moment.release


def _tally(verdicts: Sequence[str]) -> str:
    parts = []
    for verdict, same in groupby(verdicts):
        times = len(list(same))
        parts.append(f"{verdict} x{times}" if times > 1 else verdict)
    return ", ".join(parts)


def _reading(moment: Moment, metric: Metric) -> str:
    value, band, show = moment.value(metric), moment.band(metric), metric.measure.format
    if value is None:
        return "-"
    if band is None:
        return show(value)
    word = "OVER" if value > band.limit else "band"
    return f"{show(value)} ({word} {show(band.limit)})"


class Point(NamedTuple):
    left: float
    x: float
    y: float
    band_top: float | None
    verdict: str
    is_baseline: bool
    title: str


class Plot(NamedTuple):
    name: str
    latest: str
    highest: str  # the label of the top of the scale
    points: list[Point]
    step: float  # the width of each point's band


def history_of(suite: Suite, folder: Path, result: Result) -> str:
    """For the page of a result that was just recorded, which already names any trouble with the folder."""
    if not result.artifacts:
        return ""
    chosen = Options(platform=result.artifacts[0].platform, environment=ALL)
    try:
        timelines, _ = load_timelines(suite, folder, chosen)
    except (SmokeError, OSError):
        return ""
    return _section(timelines) if timelines else ""


def history_page(timelines: Sequence[Timeline], problems: Sequence[Check]) -> str:
    """The page of the newest result, with the history in it."""
    from harness.output.html import render_html

    results = [timeline.moments[-1].record.result for timeline in timelines]
    newest = max(results, key=lambda result: result.started)
    return render_html(structs.replace(newest, command="history"), _section(timelines, problems))


def _section(timelines: Sequence[Timeline], problems: Sequence[Check] = ()) -> str:
    from harness.output.html import render_template

    return render_template(
        "history.html", timelines=timelines, problems=problems, frame=_FRAME, plotted=_plotted, plots=_plots
    )


def _plotted(timeline: Timeline) -> list[str]:
    def never_had_a_problem(name: str) -> bool:
        cases = (moment.record.cases.get(name) for moment in timeline.moments)
        return all(case.verdict in QUIET for case in cases if case)

    return sorted(timeline.cases, key=never_had_a_problem)[:MOST_PLOTTED]


def _plots(moments: Sequence[Moment], case: str | None = None) -> list[Plot]:
    """Of a case, or of the file."""
    return [_plot(Metric(measure, case), moments) for measure in ([SIZE] if case is None else [TIME, MEMORY])]


def _plot(metric: Metric, moments: Sequence[Moment]) -> Plot:
    show = metric.measure.format
    readings = [(moment, moment.value(metric), moment.band(metric)) for moment in moments]
    highest = _HEADROOM * max(max(value or 0, band.limit if band else 0) for _, value, band in readings)
    step = (_FRAME["RIGHT"] - _FRAME["LEFT"]) / len(moments)

    def height(value: float) -> float:
        return round(_FRAME["BOTTOM"] - (_FRAME["BOTTOM"] - _FRAME["TOP"]) * value / (highest or 1), 1)

    points, latest = [], "not measured"
    for place, (moment, value, band) in enumerate(readings):
        if value is None:
            continue
        left, latest = round(_FRAME["LEFT"] + place * step, 2), show(value)
        verdict = metric.verdict(moment.record) or ("pass" if band else "skipped")
        note = f"band to {show(band.limit)}" if band else "not compared"
        title = f"{moment.release}, {moment.record.result.started[:10]}: {latest}, {note}"
        x, top = round(left + step / 2, 1), height(band.limit) if band else None
        points.append(Point(left, x, height(value), top, verdict, moment.is_baseline, title))
    return Plot(metric.measure.name, latest, show(highest), points, round(step, 2))
