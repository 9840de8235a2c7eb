"""The pipeline: a suite and a call's options to a result."""

from collections.abc import Callable, Sequence

from harness.errors import NoVerdict
from harness.pipeline.cpu_promise import prove_min_cpu
from harness.pipeline.recording import recorded_in, recording
from harness.pipeline.selection import (
    Options,
    candidate_platforms,
    choose_cases,
    choose_environments,
    choose_platform,
)
from harness.pipeline.station import Attempt, Station, open_station
from harness.pipeline.subject import Subject, check_other_assets, expected_version, find_release, obtain
from harness.progress import SILENT, Progress
from harness.result import CaseResult, Check, Result
from harness.suite.case import Case
from harness.suite.load import Suite
from harness.suite.tripwire import check_tripwire_on

# Sees each passing case with its output, which is not kept. It may return further results.
Probe = Callable[[Station, Case, Attempt], Sequence[CaseResult]]


def run(suite: Suite, options: Options, progress: Progress = SILENT, probe: Probe | None = None) -> Result:
    """Fetch one platform's file, inspect it, run the cases and judge them."""
    cases = choose_cases(suite, options.cases)
    with recording("run", suite, options) as result:
        if subject := prepare(suite, options, result, progress):
            for environment in choose_environments(suite, options, subject.platform):
                with (
                    recorded_in(result.checks, "environment"),
                    open_station(subject, environment, progress) as station,
                ):
                    check_version_once(station)
                    for results in station.each(cases, lambda case: run_case(station, case, probe)):
                        result.cases += results
            check_cpu(subject, cases, progress)
            require_a_case(result)
    return result


def inspect(suite: Suite, options: Options, progress: Progress = SILENT) -> Result:
    """Fetch every platform's file, and check its header and promises."""
    is_one_platform = options.platform or (options.from_one_file and len(suite.platforms) > 1)
    named = candidate_platforms(suite, options) if is_one_platform else []
    with recording("inspect", suite, options) as result:
        release = find_release(suite, options, named, result, progress)
        platforms = (
            [choose_platform(suite, named, release.tag)]
            if is_one_platform
            else suite.platforms_of(release.tag)
        )
        if not platforms:
            raise NoVerdict(f"by their releases filters, none of the platforms is in {release.tag}")
        check_other_assets(release, result)
        for platform in platforms:
            if subject := obtain(suite, options, release, platform, result):
                check_cpu(subject, suite.cases, progress)
    return result


def prepare(suite: Suite, options: Options, result: Result, progress: Progress) -> Subject | None:
    candidates = candidate_platforms(suite, options)
    release = find_release(suite, options, candidates, result, progress)
    platform = choose_platform(suite, candidates, release.tag)
    if options.tripwire:
        check_tripwire_on(suite, platform, release.tag)
    expected_version(suite, release.tag)  # if it cannot be known, say so before the download
    check_other_assets(release, result)
    return obtain(suite, options, release, platform, result)


def run_case(station: Station, case: Case, probe: Probe | None = None) -> list[CaseResult]:
    if not station.takes(case):
        reason = Check("selection", "skipped", "not for this platform, environment or release")
        return [station.result_without_run(case, [reason])]
    errors: list[Check] = []
    with recorded_in(errors, "run"):
        result, attempt = station.run_case(case)
        return [result, *(probe(station, case, attempt) if probe and result.verdict == "pass" else ())]
    return [station.result_without_run(case, errors)]


def check_version_once(station: Station) -> None:
    checks = station.subject.record.checks
    if not any(check.check == "version" for check in checks):
        checks.append(station.check_version())


def check_cpu(subject: Subject, cases: Sequence[Case], progress: Progress) -> None:
    if subject.cpu_is_unproven:
        subject.record.checks.append(prove_min_cpu(subject, cases, progress))


def require_a_case(result: Result) -> None:
    already_said = any(check.verdict == "error" for check in result.checks)
    if not already_said and all(case.verdict == "skipped" for case in result.cases):
        raise NoVerdict(
            "no case ran", "A case is a folder with a case.toml. Check their platforms and releases."
        )
