"""A history, and the steps of a bisection, on the terminal."""

from collections.abc import Sequence
from itertools import groupby

from harness.history.bisection import Tested
from harness.history.drift import MEMORY, SIZE, TIME, Metric
from harness.history.timeline import Moment, Timeline
from harness.output.console import say, table
from harness.text import clip, count

_VERDICTS = {"good": "pass", "bad": "fail", "skipped": "skipped"}


def show_trial(trial: Tested) -> None:
    why = clip(trial.why.partition("\n")[0], 140)
    say(f"{trial.tag}  {trial.mark}  {why}".rstrip(), verdict=_VERDICTS[trial.mark])


def show_timeline(timeline: Timeline) -> None:
    say(f"{timeline.series.suite}  {timeline.series}  {extent(timeline)}\n")
    files = [["release", "date", "verdict", "size"]]
    for group in _by_release(timeline.moments):
        newest = group[-1]
        verdicts = [moment.record.result.verdict for moment in group]
        date = newest.record.result.started[:10]
        files.append([_label(newest), date, _tally(verdicts), _reading(newest, Metric(SIZE))])
    cases = [["case", "release", "verdict", "time", "memory"]]
    for name in timeline.cases:
        ran = [moment for moment in timeline.moments if name in moment.record.cases]
        label = name
        for group in _by_release(ran):
            tally = _tally([moment.record.cases[name].verdict for moment in group])
            readings = [_reading(group[-1], Metric(measure, name)) for measure in (TIME, MEMORY)]
            cases.append([label, _label(group[-1]), tally, *readings])
            label = ""  # only the case's first row names it
    say(f"{table(files)}\n\n{table(cases)}\n")


def extent(timeline: Timeline) -> str:
    shown = len(timeline.moments)
    return count(shown, "result") if shown == timeline.total else f"{shown:,} of {timeline.total:,} results"


def _by_release(moments: Sequence[Moment]) -> list[list[Moment]]:
    return [list(group) for _, group in groupby(moments, key=_label)]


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
