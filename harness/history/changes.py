"""What changed besides the numbers: lasting flakes, vanished cases, and what the file needs."""

from collections.abc import Collection

from harness.history.drift import REPIN
from harness.history.past import Past, Snapshot
from harness.result import CaseResult, Check
from harness.text import count, some
from harness.versions import version_key

FLAKY_RESULTS_TO_FAIL = 3
_FLOORS = {"min_glibc": "glibc", "min_macos": "macOS"}


def fail_lasting_flakes(now: Snapshot, past: Past) -> None:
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
            case.checks.append(Check("flaky", "flaky", message, "Fix it, or mark it as a [known_issue]."))
            case.verdict = "fail"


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
