"""Compares a new result with its history and records it, or pins it as the baseline."""

from collections.abc import Collection
from functools import partial
from itertools import product
from pathlib import Path

from msgspec import structs

from harness import pipeline
from harness.history.drift import REPIN, judge_drift
from harness.history.store import Kind, Past, Record, Series, Store, load_past
from harness.progress import Progress
from harness.result import CaseResult, Check, Result, recorded_in, verdict_of
from harness.run.session import as_flaky
from harness.suite.load import Suite
from harness.suite.selection import Options, choose_environments
from harness.text import count, some
from harness.versions import version_key

FLAKY_RESULTS_TO_FAIL = 3
_FLOORS = {"min_glibc": "glibc", "min_macos": "macOS"}


def track(result: Result, suite: Suite, folder: Path, options: Options, kind: Kind = "run") -> Result:
    """The result with the comparison's checks."""
    errors: list[Check] = []
    with recorded_in(errors, "history"):
        store = Store(folder)
        ours = series_of(result, suite, options)
        for series in ours:
            result, checks = _compare(result, suite, options, store, series)
            label = f"{series.env}: " if len(ours) > 1 else ""
            result = result.plus(*(structs.replace(check, message=label + check.message) for check in checks))
        result = result.plus(*damage_in(store))
        for series in ours:
            store.add(series, kind, result)
    return result.plus(*errors)


def all_series(suite: Suite) -> list[Series]:
    return [Series(suite.name, *place) for place in product(suite.platforms, suite.environments)]


def series_of(result: Result, suite: Suite, options: Options) -> list[Series]:
    series = []
    for artifact in result.artifacts:
        for environment in choose_environments(suite, options, suite.platforms[artifact.platform]):
            series.append(Series(suite.name, artifact.platform, environment.name))
    return series


def tested_bytes(result: Result) -> object:
    """Equal for two results of one release with the same files, the installed packages among them."""
    return result.release, [(artifact.sha256, artifact.installed) for artifact in result.artifacts]


def damage_in(store: Store) -> list[Check]:
    return [Check("history", "warn", f"skipped a file: {problem}") for problem in store.damaged.values()]


def _compare(
    result: Result, suite: Suite, options: Options, store: Store, series: Series
) -> tuple[Result, list[Check]]:
    now = Record.of(result, series)
    checks: list[Check] = []
    with recorded_in(checks, "baseline"):
        past = load_past(store, series)
        if past.baseline:
            now, found = _against_baseline(now, past, suite, options)
            checks += found
        else:
            message = f"nothing was compared: there is no baseline for {series} in {store.folder}"
            checks.append(Check("history", "skipped", f"{message}. Pin one with: native-smoke baseline"))
        now = _fail_lasting_flakes(now, past)
    return now.merged(), checks


def _against_baseline(now: Record, past: Past, suite: Suite, options: Options) -> tuple[Record, list[Check]]:
    assert past.baseline
    assert now.artifact
    # Each environment has its own baseline and judges the one file anew, so it starts with no checks.
    fresh = structs.replace(now.artifact, checks=tuple(_new_needs(now, past.baseline)))
    again = partial(run_again, now.result, suite, options)
    judged, checks = judge_drift(now._replace(artifact=fresh), past, suite.table.history.fail_on, again)
    assert judged.artifact
    file_checks = list(now.artifact.checks)
    for check in judged.artifact.checks:
        _keep_worst(file_checks, check)
    now = judged._replace(artifact=structs.replace(now.artifact, checks=tuple(file_checks)))
    return now, checks + _vanished_cases(now, past.baseline, suite.case_sha256)


def _keep_worst(checks: list[Check], new: Check) -> None:
    old = next((check for check in checks if check.check == new.check), None)
    if old is None:
        checks.append(new)
    elif verdict_of([old, new]) != old.verdict:
        checks[checks.index(old)] = new


def run_again(
    result: Result, suite: Suite, options: Options, cases: list[CaseResult], runs: int
) -> list[CaseResult]:
    """The cases, which share a platform and an environment, with more runs."""
    narrowed = structs.replace(
        options,
        release=result.release,
        platform=cases[0].platform,
        environment=cases[0].env,
        cases=tuple(case.case for case in cases),
        runs=runs,
        keep_temp=False,
    )
    again = pipeline.run(without_cpu_promise(suite), narrowed)
    if tested_bytes(again) != tested_bytes(result):
        return cases
    repeats = {case.case: case for case in again.cases}
    return [_merge(case, repeats.get(case.case)) for case in cases]


def without_cpu_promise(suite: Suite) -> Suite:
    """Proving it runs every case under an emulator."""
    platforms = {name: structs.replace(item, min_cpu=None) for name, item in suite.platforms.items()}
    return structs.replace(suite, platforms=platforms)


def _merge(case: CaseResult, repeat: CaseResult | None) -> CaseResult:
    if repeat is None or repeat.verdict == "error":
        return case
    runs = (*case.runs, *repeat.runs)
    if repeat.verdict == "fail" or _was_flaky(repeat):
        return as_flaky(structs.replace(repeat, runs=runs))
    return structs.replace(case, runs=runs)


def pin_baseline(suite: Suite, folder: Path, options: Options, progress: Progress) -> Result:
    store = Store(folder)
    result = pipeline.run(suite, options, progress).changed(command="baseline")
    if result.exit_code:
        message = "not pinned, because the result is not green. An earlier baseline stays as it is"
        return result.plus(Check("baseline", "skipped", message))
    notes: list[Check] = []
    with recorded_in(notes, "baseline"):
        for series in series_of(result, suite, options):
            path = store.add(series, "baseline", result)
            notes.append(Check("baseline", "pass", f"pinned for {series}: {path}"))
    return result.plus(*notes)


def _fail_lasting_flakes(now: Record, past: Past) -> Record:
    results = [item for item in [past.baseline, *past.since, now] if item]
    for name, case in now.cases.items():
        if case.verdict != "flaky" or not case.allow_flaky:
            continue
        ran = [item.cases[name] for item in results if name in item.cases and item.cases[name].runs]
        last = ran[-FLAKY_RESULTS_TO_FAIL:]
        flakes = [item for item in last if _was_flaky(item) and item.case_sha256 == case.case_sha256]
        if len(flakes) < FLAKY_RESULTS_TO_FAIL:
            continue
        message = f"it was flaky in each of the last {len(last)} results, which allow_flaky does not cover"
        check = Check("flaky", "flaky", message, "Fix it, or mark it as a [known_issue].")
        now = now.with_case(structs.replace(case, checks=(*case.checks, check), verdict="fail"))
    return now


def _was_flaky(case: CaseResult) -> bool:
    """By its checks, since a lasting flake has the verdict `fail`."""
    return any(check.verdict == "flaky" for check in case.checks)


def _vanished_cases(now: Record, baseline: Record, in_suite: Collection[str]) -> list[Check]:
    """Those taken out of the suite, or filtered out of it. One that this call did not select is neither."""
    skipped = {name for name, case in now.cases.items() if case.verdict == "skipped"}
    ran_then = [name for name, case in baseline.cases.items() if case.runs]
    gone = [name for name in ran_then if name not in in_suite or name in skipped]
    message = f"{count(len(gone), 'case')} vanished since the baseline: {some(gone, 12)}"
    return [Check("vanished", "warn", message, REPIN)] if gone else []


def _new_needs(now: Record, baseline: Record) -> list[Check]:
    if not (now.artifact and now.artifact.facts and baseline.artifact and baseline.artifact.facts):
        return []
    facts, pinned = now.artifact.facts, baseline.artifact.facts
    checks = []
    if added := sorted(_names(facts.get("libraries")) - _names(pinned.get("libraries"))):
        message = f"it needs {some(added, 12)}, which the baseline did not list"
        checks.append(Check("new-library", "warn", message, REPIN))
    for key, system in _FLOORS.items():
        floor, old = facts.get(key), pinned.get(key)
        if floor and version_key(str(floor)) > version_key(str(old)):
            before = f"needed {old}" if old else "named none"
            message = f"it needs {system} {floor}, and the baseline {before}"
            checks.append(Check("raised-floor", "warn", message, REPIN))
    return checks


def _names(libraries: object) -> set[str]:
    return set(map(str, libraries)) if isinstance(libraries, list | tuple) else set()
