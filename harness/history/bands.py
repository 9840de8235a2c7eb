"""Noise bands. docs/history.md states the same formula."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple

from harness.sizes import format_size

_MAD_TO_DEVIATION = 1.4826
_DEVIATIONS = 3
# In allowances above the baseline:
_NARROWEST = 0.5  # what the baseline itself did never alarms
_WIDEST = 1.6  # small steps cannot carry the band away from the baseline
_FAR = 6


def format_seconds(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"


class Measure(NamedTuple):
    name: str
    margin: float  # the share of a value that is never worth a warning
    floor: float  # and the amount
    worse: str
    format: Callable[[float], str]

    def allowance(self, value: float) -> float:
        return max(self.margin * value, self.floor)


TIME = Measure("time", 0.30, 0.05, "slower", format_seconds)
MEMORY = Measure("memory", 0.25, 16e6, "more memory", format_size)
SIZE = Measure("size", 0.10, 100e3, "larger", format_size)


class Band(NamedTuple):
    """From zero to `limit`: getting faster or smaller is no alarm."""

    base: float
    limit: float
    far: float


def learn_band(measure: Measure, baseline: Sequence[float], since: Sequence[float]) -> Band:
    """From the baseline's runs, and the values of green results since that lay inside their band."""
    base = median(baseline)
    samples = [*baseline, *since]
    centre = median(samples)
    deviation = _MAD_TO_DEVIATION * median([abs(sample - centre) for sample in samples])
    limit = centre + max(_DEVIATIONS * deviation, measure.allowance(centre))
    step = measure.allowance(base)
    return Band(base, min(max(limit, base + _NARROWEST * step), base + _WIDEST * step), base + _FAR * step)
