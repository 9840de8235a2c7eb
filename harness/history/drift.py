"""Time, memory and size against the baseline: noise bands and verdicts. docs/history.md has the formula."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import takewhile
from statistics import median
from typing import NamedTuple

from msgspec import structs

from harness.history.store import Past, Record
from harness.result import CaseResult, Check, Result, Verdict, verdict_of
from harness.text import count, format_seconds, format_size, some

_MAD_TO_DEVIATION = 1.4826
_DEVIATIONS = 3
# In allowances above the baseline:
_NARROWEST = 0.5  # what the baseline itself did never alarms
_WIDEST = 1.6  # small steps cannot carry the band away from the baseline
_FAR = 6  # past this, one result is enough to fail

RUNS_TO_BE_SURE = 3
WARNINGS_TO_FAIL = 3
REPIN = "If that is intended, pin a new baseline with: native-smoke baseline"
_NOT_ENFORCED = "So fail_on is not enforced there. Pin a new baseline with: native-smoke baseline"
CASE_CHANGED = "the case changed since the baseline"
OTHER_MACHINE = "the baseline is from a different kind of machine"
_MACHINE = ("os", "arch", "cpu", "cores")

# A process that ends within moments leaves no memory reading, and has had no time to take much.
_BRIEF_SECONDS = 0.05
_BRIEF_MEMORY = 32e6

# Gives the cases with that many more runs each.
RunAgain = Callable[[list[CaseResult], int], list[CaseResult]]
LeftOut = dict[tuple[str, str], list[str]]  # the cases not compared, by measure and reason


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
    lowest, highest = base + _NARROWEST * step, base + _WIDEST * step
    return Band(base, min(max(limit, lowest), highest), base + _FAR * step)


class Metric(NamedTuple):
    """One measure of one case, or of the file."""

    measure: Measure
    case: str | None = None

    def verdict(self, record: Record) -> Verdict | None:
        """How it compared at the time; None if it was not compared."""
        owner = record.file if self.case is None else record.cases.get(self.case)
        checks = owner.checks if owner else ()
        return next((check.verdict for check in checks if check.check == self.measure.name), None)

    def values(self, record: Record) -> list[float]:
        if self.case is None:
            return [record.file.size] if record.file.size else []
        runs = record.cases[self.case].runs if self.case in record.cases else ()
        if self.measure is TIME:
            return [run.seconds for run in runs if run.passed]
        return [run.peak_memory for run in runs if run.passed and run.peak_memory]

    def baseline_values(self, baseline: Record) -> list[float]:
        values = self.values(baseline)
        if values or self.measure is not MEMORY:
            return values
        times = Metric(TIME, self.case).values(baseline)
        return [_BRIEF_MEMORY] if times and min(times) < _BRIEF_SECONDS else []

    def why_not_compared(self, now: Record, baseline: Record) -> str | None:
        if self.case is not None:
            case, pinned = now.cases[self.case], baseline.cases.get(self.case)
            if pinned is None:
                return "new since the baseline"
            if case.case_sha256 != pinned.case_sha256:
                return CASE_CHANGED
            if case.emulated or pinned.emulated:
                return "emulated"
            if any(now.result.machine.get(key) != baseline.result.machine.get(key) for key in _MACHINE):
                return OTHER_MACHINE
            if any(check.verdict in ("fail", "error", "known") for check in pinned.checks):
                return "the case did not pass in the baseline"
        if not self.values(now):
            return "not measured"
        return None if self.baseline_values(baseline) else "not measured in the baseline"

    def band(self, past: Past) -> Band:
        """A drifted value is never learned, or it would become the new normal."""
        assert past.baseline
        learned = []
        for record in past.since:
            values = self.values(record)
            if values and record.result.exit_code == 0 and self.verdict(record) == "pass":
                learned.append(min(values))
        return learn_band(self.measure, self.baseline_values(past.baseline), learned)


def metrics_of(record: Record) -> list[Metric]:
    """How long a failure took says nothing, so only cases that passed have metrics."""
    metrics = [Metric(SIZE)]
    for name, case in record.cases.items():
        if case.verdict in ("pass", "warn"):
            metrics += [Metric(TIME, name), Metric(MEMORY, name)]
    return metrics


def judge_drift(
    now: Record, past: Past, fail_on: Collection[str], run_again: RunAgain
) -> tuple[Record, list[Check]]:
    """Each case and file compared gains a check. Those returned say what was compared, and what not."""
    assert past.baseline
    bands = {}
    left_out: LeftOut = defaultdict(list)
    for metric in metrics_of(now):
        if reason := metric.why_not_compared(now, past.baseline):
            left_out[metric.measure.name, reason].append(metric.case or "the file")
        else:
            bands[metric] = metric.band(past)
    # Among hundreds of cases, one single run is always an outlier.
    outside = {metric.case for metric, band in bands.items() if min(metric.values(now)) > band.limit}
    unsure = [
        case for case in now.cases.values() if case.case in outside and len(case.runs) < RUNS_TO_BE_SURE
    ]
    if unsure:
        again = run_again(unsure, RUNS_TO_BE_SURE - min(len(case.runs) for case in unsure))
        now = now._replace(cases=now.cases | {case.case: case for case in again})
    compared = [metric for metric in metrics_of(now) if metric in bands]  # running again may find a flake
    cases = dict(now.cases)
    for metric in compared:
        check = _judge(metric, bands[metric], now, past, metric.measure.name in fail_on)
        if metric.case is None:
            now = now.with_file_check(check)
        else:
            case = cases[metric.case]
            checks = (*case.checks, check)
            cases[case.case] = structs.replace(case, checks=checks, verdict=verdict_of(checks))
    return now._replace(cases=cases), list(_notes(compared, left_out, past.baseline.result, fail_on))


def _judge(metric: Metric, band: Band, now: Record, past: Past, may_fail: bool) -> Check:
    name, show = metric.measure.name, metric.measure.format
    values = metric.values(now)
    best = min(values)
    if best <= band.limit:
        return Check(name, "pass", f"{show(best)}; its band ends at {show(band.limit)}")
    assert past.baseline
    runs = f" at best in {len(values)} runs" if len(values) > 1 else ""
    pinned = show(band.base) if metric.values(past.baseline) else "too brief to measure"
    seen = (
        f"{metric.measure.worse} than the baseline: {show(best)}{runs}, where that was {pinned} "
        f"and the band ends at {show(band.limit)}"
    )
    if not may_fail:
        return Check(name, "warn", seen, REPIN)
    # A result in which it was not compared does not count, and does not reset the count.
    earlier = takewhile(lambda verdict: verdict != "pass", map(metric.verdict, reversed(past.since)))
    row = 1 + sum(verdict in ("warn", "fail") for verdict in earlier)
    relax = f'{REPIN}\nTo make it a warning, take "{name}" out of fail_on under [history].'
    if best > band.far and (metric.case is None or len(values) >= RUNS_TO_BE_SURE):
        return Check(name, "fail", f"{seen}; that is far outside (over {show(band.far)})", relax)
    if row >= WARNINGS_TO_FAIL:
        return Check(name, "fail", f"{seen}; outside in {row} results in a row", relax)
    return Check(name, "warn", f"{seen}; warning {row} of the {WARNINGS_TO_FAIL} in a row that fail", REPIN)


def _notes(
    compared: list[Metric], left_out: LeftOut, baseline: Result, fail_on: Collection[str]
) -> Iterator[Check]:
    names = [metric.measure.name for metric in compared]
    parts = [f"{name} of {count(names.count(name), 'case')}" for name in ("time", "memory") if name in names]
    if "size" in names:
        parts.append("size")
    if parts:
        pinned = " of ".join(filter(None, [baseline.release, baseline.started[:10]]))
        yield Check("history", "pass", f"compared with the baseline ({pinned}): {', '.join(parts)}")
    measures: defaultdict[tuple[str, str, bool], list[str]] = defaultdict(list)
    for (measure, reason), names in left_out.items():
        escapes_fail_on = measure in fail_on and reason in (CASE_CHANGED, OTHER_MACHINE)
        measures[some(names), reason, escapes_fail_on].append(measure)
    for (cases, reason, escapes_fail_on), which in measures.items():
        message = f"{' and '.join(which)} not compared for {cases}: {reason}"
        if escapes_fail_on:
            yield Check("history", "warn", message, _NOT_ENFORCED)
        else:
            yield Check("history", "skipped", message)
