"""A history in the HTML page: each case's verdicts, and plots of time, memory and size with their bands."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup
from msgspec import structs

from harness.errors import SmokeError
from harness.history.drift import MEMORY, SIZE, TIME, Measure, Metric
from harness.history.timeline import Moment, Timeline, load_timelines
from harness.output.history import extent
from harness.output.html import render_html, render_template
from harness.output.summary import QUIET
from harness.result import Check, Result
from harness.suite.load import Suite
from harness.suite.selection import ALL, Options

MOST_PLOTTED = 60  # cases of each series, the troubled ones first; this keeps the page light
_FRAME = {"WIDTH": 340, "HEIGHT": 120, "LEFT": 58, "RIGHT": 334, "TOP": 8, "BOTTOM": 100}  # of a plot
_HEADROOM = 1.1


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


def history_sections(suite: Suite, folder: Path, result: Result) -> list[Markup]:
    """For the page of a result that was just recorded, which already names any trouble with the folder."""
    if not result.artifacts:
        return []
    try:
        timelines, _ = load_timelines(
            suite, folder, Options(platform=result.artifacts[0].platform, environment=ALL)
        )
    except (SmokeError, OSError):
        return []
    return [_section(timelines)] if timelines else []


def history_page(timelines: Sequence[Timeline], problems: Sequence[Check]) -> str:
    """The page of the newest result, with the history in it."""
    results = [timeline.moments[-1].record.result for timeline in timelines]
    newest = max(results, key=lambda result: result.started)
    return render_html(structs.replace(newest, command="history"), [_section(timelines, problems)])


def _section(timelines: Sequence[Timeline], problems: Sequence[Check] = ()) -> Markup:
    return render_template(
        "history.html",
        timelines=timelines,
        problems=problems,
        frame=_FRAME,
        extent=extent,
        plotted=_plotted,
        plot_of=_plot_of,
        SIZE=SIZE,
        CASE_MEASURES=(TIME, MEMORY),
    )


def _plotted(timeline: Timeline) -> list[str]:
    def never_had_a_problem(name: str) -> bool:
        cases = (moment.record.cases.get(name) for moment in timeline.moments)
        return all(case.verdict in QUIET for case in cases if case)

    return sorted(timeline.cases, key=never_had_a_problem)[:MOST_PLOTTED]


def _plot_of(measure: Measure, case: str | None, moments: Sequence[Moment]) -> Plot:
    metric, show = Metric(measure, case), measure.format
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
    return Plot(measure.name, latest, show(highest), points, round(step, 2))
