"""Compares a new result with its history, and records it."""

from functools import partial
from pathlib import Path

from msgspec import structs

from harness.history.changes import fail_lasting_flakes, new_needs, vanished_cases
from harness.history.drift import judge_drift
from harness.history.past import Past, Snapshot, load_past
from harness.history.rerun import run_again
from harness.history.store import Kind, Series, Store
from harness.pipeline.recording import recorded_in
from harness.pipeline.selection import Options, choose_environments
from harness.result import Check, Result, verdict_of
from harness.suite.load import Suite


def track(result: Result, suite: Suite, folder: Path, options: Options, kind: Kind = "run") -> None:
    """Adds the comparison's checks to the result, and settles it."""
    with recorded_in(result.checks, "history"):
        store = Store(folder)
        all_series = series_of(result, suite, options)
        for series in all_series:
            checks = _compare(result, suite, options, store, series)
            label = f"{series.env}: " if len(all_series) > 1 else ""
            result.checks += [structs.replace(check, message=label + check.message) for check in checks]
        result.checks += damage_in(store)
        result.settle()
        for series in all_series:
            store.record(series, kind, result)
    result.settle()


def series_of(result: Result, suite: Suite, options: Options) -> list[Series]:
    return [
        Series(suite.name, artifact.platform, environment.name)
        for artifact in result.artifacts
        for environment in choose_environments(suite, options, suite.platforms[artifact.platform])
    ]


def damage_in(store: Store) -> list[Check]:
    return [Check("history", "warn", f"skipped a file: {problem}") for problem in store.damaged.values()]


def _compare(result: Result, suite: Suite, options: Options, store: Store, series: Series) -> list[Check]:
    now = Snapshot.of(result, series)
    checks: list[Check] = []
    with recorded_in(checks, "baseline"):
        past = load_past(store, series)
        if past.baseline:
            checks += _against_baseline(now, past, suite, options)
        else:
            message = f"nothing was compared: there is no baseline for {series} in {store.folder}"
            checks.append(Check("history", "skipped", f"{message}. Pin one with: native-smoke baseline"))
        fail_lasting_flakes(now, past)
    return checks


def _against_baseline(now: Snapshot, past: Past, suite: Suite, options: Options) -> list[Check]:
    assert past.baseline
    assert now.artifact
    # Each environment has its own baseline and judges the one file anew, so it gets a blank sheet.
    sheet = structs.replace(now.artifact, checks=new_needs(now, past.baseline))
    again = partial(run_again, now.result, suite, options)
    checks = judge_drift(now._replace(artifact=sheet), past, suite.table.history.fail_on, again)
    for check in sheet.checks:
        _keep_worst(now.artifact.checks, check)
    return checks + vanished_cases(now, past.baseline, suite.case_sha256)


def _keep_worst(checks: list[Check], new: Check) -> None:
    old = next((check for check in checks if check.check == new.check), None)
    if old is None:
        checks.append(new)
    elif verdict_of([old, new]) != old.verdict:
        checks[checks.index(old)] = new
