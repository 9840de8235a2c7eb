"""The numbers in a result, and their noise bands. docs/history.md states the same formula."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple

from harness.history.store import Past, Snapshot
from harness.result import Check, Verdict
from harness.text import format_size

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


# A process that ends within moments leaves no memory reading, and has had no time to take much.
_BRIEF_SECONDS = 0.05
_BRIEF_MEMORY = 32e6
CASE_CHANGED = "the case changed since the baseline"
OTHER_MACHINE = "the baseline is from a different kind of machine"


class Gauge(NamedTuple):
    """One measure of one case, or of the file."""

    measure: Measure
    case: str | None = None

    def checks(self, snapshot: Snapshot) -> tuple[Check, ...]:
        owner = snapshot.artifact if self.case is None else snapshot.cases.get(self.case)
        return owner.checks if owner else ()

    def verdict(self, snapshot: Snapshot) -> Verdict | None:
        """How it compared at the time; None if it was not compared."""
        name = self.measure.name
        return next((check.verdict for check in self.checks(snapshot) if check.check == name), None)

    def values(self, snapshot: Snapshot) -> list[float]:
        if self.case is None:
            return [snapshot.artifact.size] if snapshot.artifact and snapshot.artifact.size else []
        runs = snapshot.cases[self.case].runs if self.case in snapshot.cases else ()
        if self.measure is TIME:
            return [run.seconds for run in runs if run.passed]
        return [run.peak_memory for run in runs if run.passed and run.peak_memory]

    def baseline_values(self, baseline: Snapshot) -> list[float]:
        values = self.values(baseline)
        if values or self.measure is not MEMORY:
            return values
        times = Gauge(TIME, self.case).values(baseline)
        return [_BRIEF_MEMORY] if times and min(times) < _BRIEF_SECONDS else []

    def obstacle(self, now: Snapshot, baseline: Snapshot) -> str | None:
        """Why it cannot be compared with the baseline's."""
        if self.case is not None:
            case, pinned = now.cases[self.case], baseline.cases.get(self.case)
            if pinned is None:
                return "new since the baseline"
            if case.case_sha256 != pinned.case_sha256:
                return CASE_CHANGED
            if case.emulated or pinned.emulated:
                return "emulated"
            if now.machine != baseline.machine:
                return OTHER_MACHINE
            if any(check.verdict in ("fail", "error", "known") for check in pinned.checks):
                return "the case did not pass in the baseline"
        if not self.values(now):
            return "not measured"
        return None if self.baseline_values(baseline) else "not measured in the baseline"

    def band(self, past: Past) -> Band:
        """A drifted value is never learned, or it would become the new normal."""
        assert past.baseline
        learned = [
            min(values)
            for snapshot in past.since
            if snapshot.result.exit_code == 0
            and self.verdict(snapshot) == "pass"
            and (values := self.values(snapshot))
        ]
        return learn_band(self.measure, self.baseline_values(past.baseline), learned)

    def warnings_in_a_row(self, past: Past) -> int:
        """A result in which it was not compared neither counts nor ends the row."""
        row = 0
        for snapshot in reversed(past.since):
            verdict = self.verdict(snapshot)
            if verdict == "pass":
                break
            row += verdict in ("warn", "fail")
        return row


def gauges_of(snapshot: Snapshot) -> list[Gauge]:
    """How long a failure took says nothing, so only cases that passed have gauges."""
    passed = [name for name, case in snapshot.cases.items() if case.verdict in ("pass", "warn")]
    return [Gauge(SIZE), *(Gauge(measure, name) for name in passed for measure in (TIME, MEMORY))]
