"""What a new result is compared with: the pinned baseline, and the latest results since."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.history.store import Series, Store
from harness.result import ArtifactResult, CaseResult, Result

WINDOW = 30  # results; older files are not opened


class Snapshot(NamedTuple):
    """One series' part of a result. Variants are left out."""

    result: Result
    artifact: ArtifactResult | None
    cases: dict[str, CaseResult]

    @classmethod
    def of(cls, result: Result, series: Series) -> "Snapshot":
        artifact = next((item for item in result.artifacts if item.platform == series.platform), None)
        cases = {
            case.case: case
            for case in result.cases
            if (case.platform, case.env, case.variant) == (series.platform, series.env, None)
        }
        return cls(result, artifact, cases)

    @property
    def machine(self) -> tuple[object, ...]:
        return tuple(map(self.result.machine.get, ("os", "arch", "cpu", "cores")))


class Past(NamedTuple):
    baseline: Snapshot | None = None
    since: Sequence[Snapshot] = ()  # oldest first

    def then(self, snapshot: Snapshot) -> "Past":
        return Past(self.baseline, [*self.since, snapshot][-WINDOW:])


def load_past(store: Store, series: Series) -> Past:
    """Raises NoVerdict if the baseline is damaged."""
    entries = store.entries(series)
    pin = max((entry for entry in entries if entry.kind == "baseline"), default=None)
    baseline = Snapshot.of(store.read_baseline(pin), series) if pin else None
    # A copied result was never compared, or repeats one that was.
    later = [entry for entry in entries if entry.kind != "copied" and (pin is None or entry > pin)]
    results = map(store.read, later[-WINDOW:])
    return Past(baseline, [Snapshot.of(result, series) for result in results if result])
