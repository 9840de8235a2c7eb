"""The numbers in a result, and which of them may be compared."""

from typing import NamedTuple

from harness.history.bands import MEMORY, SIZE, TIME, Band, Measure, learn_band
from harness.history.past import Past, Snapshot
from harness.result import Check, Verdict

# A process that ends within moments leaves no memory reading, and has had no time to take much.
_BRIEF_SECONDS = 0.05
_BRIEF_MEMORY = 32e6
CASE_CHANGED = "the case changed since the baseline"
OTHER_MACHINE = "the baseline is from a different kind of machine"


class Gauge(NamedTuple):
    """One measure of one case, or of the file."""

    measure: Measure
    case: str | None = None

    def checks(self, snapshot: Snapshot) -> list[Check]:
        owner = snapshot.artifact if self.case is None else snapshot.cases.get(self.case)
        return owner.checks if owner else []

    def verdict(self, snapshot: Snapshot) -> Verdict | None:
        """How it compared at the time; None if it was not compared."""
        name = self.measure.name
        return next((check.verdict for check in self.checks(snapshot) if check.check == name), None)

    def values(self, snapshot: Snapshot) -> list[float]:
        if self.case is None:
            return [snapshot.artifact.size] if snapshot.artifact and snapshot.artifact.size else []
        runs = snapshot.cases[self.case].runs if self.case in snapshot.cases else []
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
