"""Where the points and the band of one plot go."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.history.drift import Gauge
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


def lay_out(gauge: Gauge, moments: Sequence[Moment]) -> Plot:
    show = gauge.measure.format
    readings = [
        (place, moment, value, moment.band(gauge))
        for place, moment in enumerate(moments)
        if (value := moment.value(gauge)) is not None
    ]
    highest = _HEADROOM * max(
        (max(value, band.limit if band else 0) for *_, value, band in readings), default=0
    )
    step = (RIGHT - LEFT) / len(moments)

    def height(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / (highest or 1), 1)

    points, bands = [], []
    for place, moment, value, band in readings:
        left = LEFT + place * step
        note = f"band to {show(band.limit)}" if band else "not compared"
        title = f"{moment.release}, {moment.snapshot.result.started[:10]}: {show(value)}, {note}"
        verdict = gauge.verdict(moment.snapshot) or ("pass" if band else "skipped")
        points.append(Point(round(left + step / 2, 1), height(value), verdict, moment.is_baseline, title))
        if band:
            bands.append((round(left, 2), height(band.limit)))
    latest = show(readings[-1][2]) if readings else "not measured"
    return Plot(gauge.measure.name, latest, show(highest), points, bands, round(step, 2))
