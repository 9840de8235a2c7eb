"""A history in the HTML page: each case's verdicts, and plots of time, memory and size with their bands."""

from collections.abc import Sequence
from pathlib import Path

from markupsafe import Markup
from msgspec import structs

from harness.errors import SmokeError
from harness.history.drift import MEMORY, SIZE, TIME, Metric
from harness.history.timeline import Timeline, load_timelines
from harness.output import history_plot
from harness.output.history import extent
from harness.output.html import render_html, render_template
from harness.output.summary import QUIET
from harness.result import Check, Result
from harness.suite.load import Suite

MOST_PLOTTED = 60  # cases of each series, the troubled ones first; this keeps the page light


def history_section(timelines: Sequence[Timeline], problems: Sequence[Check] = ()) -> Markup:
    return render_template(
        "history.html",
        timelines=timelines,
        problems=problems,
        style=render_template("history.css"),
        frame=history_plot,
        extent=extent,
        plotted=_plotted,
        size_plot=lambda timeline: history_plot.lay_out(Metric(SIZE), timeline.moments),
        case_plots=lambda timeline, name: [
            history_plot.lay_out(Metric(measure, name), timeline.moments) for measure in (TIME, MEMORY)
        ],
    )


def history_sections(suite: Suite, folder: Path, result: Result) -> list[Markup]:
    """For the page of a result that was just recorded, which already names any trouble with the folder."""
    if not result.artifacts:
        return []
    try:
        timelines, _ = load_timelines(suite, folder, platform=result.artifacts[0].platform)
    except (SmokeError, OSError):
        return []
    return [history_section(timelines)] if timelines else []


def history_page(timelines: Sequence[Timeline], problems: Sequence[Check]) -> str:
    """The page of the newest result, with the history in it."""
    results = [timeline.moments[-1].record.result for timeline in timelines]
    newest = max(results, key=lambda result: result.started)
    return render_html(structs.replace(newest, command="history"), [history_section(timelines, problems)])


def _plotted(timeline: Timeline) -> list[str]:
    def never_had_a_problem(name: str) -> bool:
        cases = (moment.record.cases.get(name) for moment in timeline.moments)
        return all(case.verdict in QUIET for case in cases if case)

    return sorted(timeline.cases, key=never_had_a_problem)[:MOST_PLOTTED]
