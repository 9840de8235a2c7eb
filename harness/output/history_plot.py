"""Where the points and the band of one plot go."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.history.drift import Metric
from harness.history.timeline import Moment

WIDTH, HEIGHT = 340, 120
LEFT, RIGHT, TOP, BOTTOM = 58, 334, 8, 100
_HEADROOM = 1.1


class Point(NamedTuple):
    x: float
    y: float
    verdict: str
    is_baseline: bool
    title: str


class Plot(NamedTuple):
    name: str
    latest: str
    highest: str  # the label of the top of the scale
    points: list[Point]
    bands: list[tuple[float, float]]  # left edge and top, a step wide each
    step: float

    @property
    def line(self) -> str:
        return " ".join(f"{point.x},{point.y}" for point in self.points)


def lay_out(metric: Metric, moments: Sequence[Moment]) -> Plot:
    show = metric.measure.format
    readings = []
    highest = 0.0
    for place, moment in enumerate(moments):
        value, band = moment.value(metric), moment.band(metric)
        if value is None:
            continue
        readings.append((place, moment, value, band))
        highest = max(highest, value)
        if band:
            highest = max(highest, band.limit)
    highest *= _HEADROOM
    step = (RIGHT - LEFT) / len(moments)

    def height(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / (highest or 1), 1)

    points, bands = [], []
    latest = "not measured"
    for place, moment, value, band in readings:
        left = LEFT + place * step
        verdict, note = "skipped", "not compared"
        if band:
            verdict, note = "pass", f"band to {show(band.limit)}"
            bands.append((round(left, 2), height(band.limit)))
        verdict = metric.verdict(moment.record) or verdict
        latest = show(value)
        title = f"{moment.release}, {moment.record.result.started[:10]}: {latest}, {note}"
        points.append(Point(round(left + step / 2, 1), height(value), verdict, moment.is_baseline, title))
    return Plot(metric.measure.name, latest, show(highest), points, bands, round(step, 2))
