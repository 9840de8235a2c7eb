"""Compares a new result with its history and records it, or pins it as the baseline."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

from msgspec import structs

from harness import pipeline
from harness.history.drift import REPIN, judge_drift
from harness.history.store import Kind, Past, Record, Series, Store, load_past
from harness.progress import Progress
from harness.result import CaseResult, Check, Result, recorded_in
from harness.run.session import as_flaky
from harness.suite.load import Suite
from harness.suite.selection import Options, choose_environments
from harness.text import count, some
from harness.versions import version_key

FLAKY_RESULTS_TO_FAIL = 3
_FLOORS = {"min_glibc": "glibc", "min_macos": "macOS"}


def track(result: Result, suite: Suite, folder: Path, options: Options, kind: Kind = "run") -> Result:
    """The result with the comparison's checks."""
    with recorded_in([], "history") as errors:
        store = Store(folder)
        ours = series_of(result, suite, options)
        for series in ours:
            with recorded_in([], "baseline") as checks:
                result, notes = _compare(result, suite, options, store, series)
                checks += notes
            label = f"{series.env}: " if len(ours) > 1 else ""
            result = result.plus(*(structs.replace(check, message=label + check.message) for check in checks))
        result = result.plus(*store.warnings())
        for series in ours:
            store.add(series, kind, result)
    return result.plus(*errors)


def pin_baseline(suite: Suite, folder: Path, options: Options, progress: Progress) -> Result:
    store = Store(folder)
    result = pipeline.run(suite, options, progress).changed(command="baseline")
    if result.exit_code:
        message = "not pinned, because the result is not green. An earlier baseline stays as it is"
        return result.plus(Check("baseline", "skipped", message))
    with recorded_in([], "baseline") as notes:
        for series in series_of(result, suite, options):
            path = store.add(series, "baseline", result)
            notes.append(Check("baseline", "pass", f"pinned for {series}: {path}"))
    return result.plus(*notes)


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


def without_key(suite: Suite, key: str) -> Suite:
    """As if no platform had the key. `min_cpu` is the costly one: it runs every case under an emulator."""
    platforms = {name: structs.replace(item, **{key: None}) for name, item in suite.platforms.items()}
    return structs.replace(suite, platforms=platforms)


def _compare(
    result: Result, suite: Suite, options: Options, store: Store, series: Series
) -> tuple[Result, list[Check]]:
    now, past = Record.of(result, series), load_past(store, series)
    if past.baseline:
        for check in _new_needs(now, past.baseline):
            now = now.with_file_check(check)
        again = partial(_run_again, result, suite, options)
        now, checks = judge_drift(now, past, suite.table.history.fail_on, again)
        checks += _vanished_cases(now, past.baseline, suite)
    else:
        message = f"nothing was compared: there is no baseline for {series} in {store.folder}"
        checks = [Check("history", "skipped", f"{message}. Pin one with: native-smoke baseline")]
    cases = {name: _failed_if_always_flaky(case, past) for name, case in now.cases.items()}
    return now._replace(cases=cases).merged(), checks


def _run_again(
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
    again = pipeline.run(without_key(suite, "min_cpu"), narrowed)
    merged = {case.case: case for case in cases}
    for repeat in again.cases:
        if repeat.verdict == "error" or tested_bytes(again) != tested_bytes(result):
            continue
        case = merged[repeat.case]
        if repeat.verdict == "fail" or _was_flaky(repeat):
            merged[case.case] = as_flaky(structs.replace(repeat, runs=(*case.runs, *repeat.runs)))
        else:
            merged[case.case] = structs.replace(case, runs=(*case.runs, *repeat.runs))
    return list(merged.values())


def _failed_if_always_flaky(case: CaseResult, past: Past) -> CaseResult:
    if case.verdict != "flaky" or not case.allow_flaky:
        return case
    earlier = [record.cases.get(case.case) for record in [past.baseline, *past.since] if record]
    last = [item for item in [*earlier, case] if item and item.runs][-FLAKY_RESULTS_TO_FAIL:]
    flakes = [item for item in last if _was_flaky(item) and item.case_sha256 == case.case_sha256]
    if len(flakes) < FLAKY_RESULTS_TO_FAIL:
        return case
    message = f"it was flaky in each of the last {len(last)} results, which allow_flaky does not cover"
    check = Check("flaky", "flaky", message, "Fix it, or mark it as a [known_issue].")
    return structs.replace(case, checks=(*case.checks, check), verdict="fail")


def _was_flaky(case: CaseResult) -> bool:
    """By its checks, since a lasting flake has the verdict `fail`."""
    return any(check.verdict == "flaky" for check in case.checks)


def _vanished_cases(now: Record, baseline: Record, suite: Suite) -> list[Check]:
    """Those taken out of the suite, or filtered out of it. One that this call did not select is neither."""
    skipped = {name for name, case in now.cases.items() if case.verdict == "skipped"}
    present = {case.name for case in suite.cases} - skipped
    gone = [name for name, case in baseline.cases.items() if case.runs and name not in present]
    message = f"{count(len(gone), 'case')} vanished since the baseline: {some(gone, 12)}"
    return [Check("vanished", "warn", message, REPIN)] if gone else []


def _new_needs(now: Record, baseline: Record) -> Iterator[Check]:
    facts, pinned = now.file.facts, baseline.file.facts
    if not pinned:
        return
    if added := sorted(set(facts.get("libraries") or ()) - set(pinned.get("libraries") or ())):
        yield Check(
            "new-library", "warn", f"it needs {some(added, 12)}, which the baseline did not list", REPIN
        )
    for key, system in _FLOORS.items():
        floor, old = facts.get(key), pinned.get(key)
        if floor and version_key(floor) > version_key(str(old)):
            before = f"needed {old}" if old else "named none"
            yield Check(
                "raised-floor", "warn", f"it needs {system} {floor}, and the baseline {before}", REPIN
            )
