"""Compares a new result with its history and records it, or pins it as the baseline."""

from functools import partial
from pathlib import Path

from msgspec import structs

from harness import engine
from harness.history.drift import fail_lasting_flakes, judge_drift, new_needs, vanished_cases, was_flaky
from harness.history.store import Kind, Past, Series, Snapshot, Store, load_past
from harness.pipeline.recording import recorded_in
from harness.pipeline.selection import Options, choose_environments
from harness.pipeline.station import flaky_check
from harness.progress import Progress
from harness.result import CaseResult, Check, Result, verdict_of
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


def run_again(result: Result, suite: Suite, options: Options, cases: list[CaseResult], runs: int) -> None:
    """Adds the runs to the cases, which share a platform and an environment."""
    narrowed = structs.replace(
        options,
        release=result.release,
        platform=cases[0].platform,
        environment=cases[0].env,
        cases=tuple(case.case for case in cases),
        runs=runs,
        keep_temp=False,
    )
    again = engine.run(without_cpu_promise(suite), narrowed)
    if [item.sha256 for item in again.artifacts] != [item.sha256 for item in result.artifacts]:
        return
    repeats = {case.case: case for case in again.cases}
    for case in cases:
        if (repeat := repeats.get(case.case)) and repeat.verdict != "error":
            _merge(case, repeat)


def without_cpu_promise(suite: Suite) -> Suite:
    """Proving it runs every case under an emulator."""
    platforms = {name: structs.replace(item, min_cpu=None) for name, item in suite.platforms.items()}
    return structs.replace(suite, platforms=platforms)


def _merge(case: CaseResult, repeat: CaseResult) -> None:
    case.runs = [*case.runs, *repeat.runs]
    if repeat.verdict == "fail" or was_flaky(repeat):
        case.checks = [check for check in repeat.checks if check.check != "flaky"]
        case.checks.append(flaky_check(case, case.runs))
        case.verdict, case.evidence, case.rerun = "flaky", repeat.evidence, repeat.rerun


def pin_baseline(suite: Suite, folder: Path, options: Options, progress: Progress) -> Result:
    store = Store(folder)
    result = engine.run(suite, options, progress)
    result.command = "baseline"
    if result.exit_code:
        message = "not pinned, because the result is not green. An earlier baseline stays as it is"
        result.checks.append(Check("baseline", "skipped", message))
        return result
    notes: list[Check] = []
    with recorded_in(notes, "baseline"):
        for series in series_of(result, suite, options):
            path = store.record(series, "baseline", result)
            notes.append(Check("baseline", "pass", f"pinned for {series}: {path}"))
    result.checks += notes
    return result.settle()
