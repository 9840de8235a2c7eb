"""What changed since the baseline: time, memory and size, lasting flakes, cases and needs."""

from collections import defaultdict
from collections.abc import Callable, Collection

from msgspec import structs

from harness.history.gauges import CASE_CHANGED, OTHER_MACHINE, Band, Gauge, gauges_of
from harness.history.store import Past, Snapshot
from harness.result import CaseResult, Check, verdict_of
from harness.text import count, some
from harness.versions import version_key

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


FLAKY_RESULTS_TO_FAIL = 3
_FLOORS = {"min_glibc": "glibc", "min_macos": "macOS"}


def fail_lasting_flakes(now: Snapshot, past: Past) -> Snapshot:
    results = [*([past.baseline] if past.baseline else []), *past.since, now]
    for name, case in now.cases.items():
        if case.verdict != "flaky" or not case.allow_flaky:
            continue
        ran = [item.cases[name] for item in results if name in item.cases and item.cases[name].runs]
        last = ran[-FLAKY_RESULTS_TO_FAIL:]
        if len(last) == FLAKY_RESULTS_TO_FAIL and all(
            was_flaky(earlier) and earlier.case_sha256 == case.case_sha256 for earlier in last
        ):
            message = (
                f"it was flaky in each of the last {len(last)} results, which allow_flaky does not cover"
            )
            check = Check("flaky", "flaky", message, "Fix it, or mark it as a [known_issue].")
            now = now.with_case(structs.replace(case, checks=(*case.checks, check), verdict="fail"))
    return now


def was_flaky(case: CaseResult) -> bool:
    """By its checks, since a lasting flake has the verdict `fail`."""
    return any(check.check == "flaky" for check in case.checks)


def vanished_cases(now: Snapshot, baseline: Snapshot, in_suite: Collection[str]) -> list[Check]:
    """Those taken out of the suite, or filtered out of it. One that this call did not select is neither."""
    gone = [
        name
        for name, pinned in baseline.cases.items()
        if pinned.runs
        and (name not in in_suite or (name in now.cases and now.cases[name].verdict == "skipped"))
    ]
    message = f"{count(len(gone), 'case')} vanished since the baseline: {some(gone, 12)}"
    return [Check("vanished", "warn", message, REPIN)] if gone else []


def new_needs(now: Snapshot, baseline: Snapshot) -> list[Check]:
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
            message = (
                f"it needs {system} {floor}, and the baseline {f'needed {old}' if old else 'named none'}"
            )
            checks.append(Check("raised-floor", "warn", message, REPIN))
    return checks


def _names(libraries: object) -> set[str]:
    return set(map(str, libraries)) if isinstance(libraries, list | tuple) else set()
