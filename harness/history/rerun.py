"""More runs of a case whose time or memory looks wrong, to tell drift from an outlier."""

from msgspec import structs

from harness import engine
from harness.history.changes import was_flaky
from harness.pipeline.selection import Options
from harness.pipeline.station import flaky_check
from harness.result import CaseResult, Result
from harness.suite.load import Suite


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
