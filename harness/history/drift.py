"""Time, memory and size against the baseline: noise bands and verdicts. docs/history.md has the formula."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from statistics import median
from typing import NamedTuple

from msgspec import structs

from harness.history.store import Past, Snapshot
from harness.result import CaseResult, Check, Verdict, verdict_of
from harness.text import count, format_size, some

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


RUNS_TO_BE_SURE = 3
WARNINGS_TO_FAIL = 3
REPIN = "If that is intended, pin a new baseline with: native-smoke baseline"
_NOT_ENFORCED = "So fail_on is not enforced there. Pin a new baseline with: native-smoke baseline"

# Gives the cases with that many more runs each.
RunAgain = Callable[[list[CaseResult], int], list[CaseResult]]


def judge_drift(
    now: Snapshot, past: Past, fail_on: Collection[str], run_again: RunAgain
) -> tuple[Snapshot, list[Check]]:
    """Each case and file compared gains a check. Those returned say what was compared, and what not."""
    assert past.baseline
    bands = {}
    left_out: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for gauge in gauges_of(now):
        if obstacle := gauge.obstacle(now, past.baseline):
            left_out[gauge.measure.name, obstacle].append(gauge.case or "the file")
        else:
            bands[gauge] = gauge.band(past)
    now = _confirm(now, bands, run_again)
    compared = [gauge for gauge in gauges_of(now) if gauge in bands]  # running again may find a flake
    cases, artifact = dict(now.cases), now.artifact
    for gauge in compared:
        check = _judge(gauge, bands[gauge], now, past, gauge.measure.name in fail_on)
        if gauge.case is not None:
            checks = (*cases[gauge.case].checks, check)
            cases[gauge.case] = structs.replace(cases[gauge.case], checks=checks, verdict=verdict_of(checks))
        elif artifact:
            artifact = artifact.plus(check)
    said = [*_say_compared(compared, past.baseline), *_say_left_out(left_out, fail_on)]
    return now._replace(cases=cases, artifact=artifact), said


def _confirm(now: Snapshot, bands: dict[Gauge, Band], run_again: RunAgain) -> Snapshot:
    """Among hundreds of cases, one single run is always an outlier."""
    outside = {gauge.case for gauge, band in bands.items() if min(gauge.values(now)) > band.limit}
    unsure = [
        case for name, case in now.cases.items() if name in outside and len(case.runs) < RUNS_TO_BE_SURE
    ]
    if not unsure:
        return now
    again = run_again(unsure, RUNS_TO_BE_SURE - min(len(case.runs) for case in unsure))
    return now._replace(cases=now.cases | {case.case: case for case in again})


def _judge(gauge: Gauge, band: Band, now: Snapshot, past: Past, may_fail: bool) -> Check:
    name, show = gauge.measure.name, gauge.measure.format
    values = gauge.values(now)
    best = min(values)
    if best <= band.limit:
        return Check(name, "pass", f"{show(best)}; its band ends at {show(band.limit)}")
    assert past.baseline
    runs = f" at best in {len(values)} runs" if len(values) > 1 else ""
    pinned = show(band.base) if gauge.values(past.baseline) else "too brief to measure"
    seen = (
        f"{gauge.measure.worse} than the baseline: {show(best)}{runs}, where that was {pinned} "
        f"and the band ends at {show(band.limit)}"
    )
    row = gauge.warnings_in_a_row(past) + 1
    if not may_fail:
        return Check(name, "warn", seen, REPIN)
    relax = f'{REPIN}\nTo make it a warning, take "{name}" out of fail_on under [history].'
    if best > band.far and (gauge.case is None or len(values) >= RUNS_TO_BE_SURE):
        return Check(name, "fail", f"{seen}; that is far outside (over {show(band.far)})", relax)
    if row >= WARNINGS_TO_FAIL:
        return Check(name, "fail", f"{seen}; outside in {row} results in a row", relax)
    return Check(name, "warn", f"{seen}; warning {row} of the {WARNINGS_TO_FAIL} in a row that fail", REPIN)


def _say_compared(compared: list[Gauge], baseline: Snapshot) -> list[Check]:
    if not compared:
        return []
    names = [gauge.measure.name for gauge in compared]
    parts = [f"{name} of {count(names.count(name), 'case')}" for name in ("time", "memory") if name in names]
    parts += ["size"] * ("size" in names)
    pinned = " of ".join(filter(None, [baseline.result.release, baseline.result.started[:10]]))
    return [Check("history", "pass", f"compared with the baseline ({pinned}): {', '.join(parts)}")]


def _say_left_out(left_out: dict[tuple[str, str], list[str]], fail_on: Collection[str]) -> list[Check]:
    measures: defaultdict[tuple[str, str, bool], list[str]] = defaultdict(list)
    for (measure, obstacle), names in left_out.items():
        is_disarmed = measure in fail_on and obstacle in (CASE_CHANGED, OTHER_MACHINE)
        measures[some(names), obstacle, is_disarmed].append(measure)
    checks = []
    for (cases, obstacle, is_disarmed), which in measures.items():
        message = f"{' and '.join(which)} not compared for {cases}: {obstacle}"
        checks.append(
            Check("history", "warn", message, _NOT_ENFORCED)
            if is_disarmed
            else Check("history", "skipped", message)
        )
    return checks
