"""One verdict from the results of all jobs, tied by hash to the files that are about to be published."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import structs

from harness.ci.matrix import Row, rows_of
from harness.errors import NoVerdict, SuiteError
from harness.fetching import check_other_assets, empty_result, resolve
from harness.progress import SILENT, Progress
from harness.result import ArtifactResult, CaseResult, Check, Result, load_result, recorded_in, verdict_of
from harness.selection import Options
from harness.sources import Release
from harness.suite.load import Suite
from harness.suite.model import Platform
from harness.suite.tripwire import check_tripwire_on
from harness.text import some
from harness.versions import version_of

Jobs = dict[Path, Result]


def gate(suite: Suite, options: Options, paths: Sequence[Path], progress: Progress = SILENT) -> Result:
    if not options.release and not options.source:
        raise SuiteError(
            "gate must see the files that will be published",
            "Give --from FOLDER, or --release TAG for a draft.",
        )
    result = empty_result("gate", suite, options)
    checks: list[Check] = []
    with recorded_in(checks, "gate"):
        jobs = _current_jobs(suite, paths, checks)
        checks += _job_checks(jobs)
        result = result.changed(cases=_cases_of(jobs), artifacts=_artifacts_of(jobs))
        options = structs.replace(options, release=options.release or _agreed_release(jobs))
        release = resolve(suite, options, [], progress)
        result = result.changed(source=release.source, release=release.tag)
        platforms = suite.platforms_of(release.tag)
        checks += check_other_assets(release)
        for platform in platforms:
            check_tripwire_on(suite, platform, release.tag)
            result = _compare_bytes(release, platform, jobs, result)
        checks += _other_releases(jobs, release.tag)
        result = _require_every_case(rows_of(suite, release.tag), platforms, result, checks)
        checks += _emulated_rows(result.cases)
        checks += _untested_files(release, result.artifacts)
    return result.plus(*checks)


def _current_jobs(suite: Suite, paths: Sequence[Path], checks: list[Check]) -> Jobs:
    """The results that are whole and of this suite as it is now. The others are named in `checks`."""
    files = [file for path in paths for file in (sorted(path.rglob("*.json")) if path.is_dir() else [path])]
    jobs = {}
    for path in dict.fromkeys(files):
        with recorded_in(checks, "result"):
            job = load_result(path)
            if job.suite_sha256 != suite.sha256:
                what = "an earlier or later state of this suite" if job.suite == suite.name else job.suite
                raise NoVerdict(f"{path} is stale: it tested {what}", "Run that job again.")
            if job.verdict != job.derived_verdict() or any(map(_contradicts_itself, job.cases)):
                raise NoVerdict(f"{path} is damaged: its verdicts do not follow from its checks")
            if job.command != "run":
                checks.append(
                    Check("result", "skipped", f"{path} is {job.command}-only, and counts for no case")
                )
            if job.command != "gate":
                jobs[path] = job
    return jobs


def _contradicts_itself(case: CaseResult) -> bool:
    return case.verdict in ("pass", "warn", "known") and verdict_of(case.checks) in (
        "fail",
        "error",
        "skipped",
    )


def _job_checks(jobs: Jobs) -> Iterator[Check]:
    for path, job in jobs.items():
        for check in job.checks:
            if check.verdict not in ("pass", "skipped"):
                yield structs.replace(check, message=f"{path}: {check.message}")


def _cases_of(jobs: Jobs) -> tuple[CaseResult, ...]:
    cases = []
    for job in jobs.values():
        if job.command == "run":
            cases += [case for case in job.cases if case.verdict != "skipped"]
        else:  # its green counts for no case, but its red is red
            cases += [case for case in job.cases if case.is_red or case.verdict == "error"]
    return tuple(cases)


def _artifacts_of(jobs: Jobs) -> tuple[ArtifactResult, ...]:
    merged: dict[tuple[str, str | None], ArtifactResult] = {}
    for job in jobs.values():
        for artifact in job.artifacts:
            key = artifact.platform, artifact.sha256
            first = merged.get(key, artifact)
            merged[key] = structs.replace(
                first, checks=tuple(dict.fromkeys([*first.checks, *artifact.checks]))
            )
    return tuple(merged.values())


def _agreed_release(jobs: Jobs) -> str | None:
    tags = {job.release for job in jobs.values()}
    return tags.pop() if len(tags) == 1 else None


def _other_releases(jobs: Jobs, tag: str | None) -> Iterator[Check]:
    """The same bytes under another tag prove nothing of the version that they report."""
    for path, job in jobs.items():
        if job.release and (version_of(job.release) or job.release) != (version_of(tag) or tag):
            message = (
                f"{path} is stale: it tested the release {job.release}, not {tag or 'the same as the others'}"
            )
            yield Check("result", "error", message, "Give run and gate the same --release.")


def _compare_bytes(release: Release, platform: Platform, jobs: Jobs, result: Result) -> Result:
    artifacts = list(result.artifacts)
    if not any(artifact.platform == platform.name for artifact in artifacts):
        artifacts.append(ArtifactResult(platform=platform.name, asset=platform.asset, checks=()))
    index = [artifact.platform for artifact in artifacts].index(platform.name)
    checks: list[Check] = []
    with recorded_in(checks, "bytes"):
        shipped = release.fetch(platform)
        artifacts[index] = structs.replace(artifacts[index], asset=shipped.asset)
        tested = {
            path: artifact.sha256
            for path, job in jobs.items()
            for artifact in job.artifacts
            if artifact.platform == platform.name and (artifact.sha256 or job.cases)
        }
        if others := [
            f"  {path} tested {sha256}" for path, sha256 in tested.items() if sha256 != shipped.sha256
        ]:
            message = "\n".join(
                [f"{shipped.asset} is not the file that was tested", f"  it is {shipped.sha256}", *others]
            )
            checks.append(Check("bytes", "fail", message, "Test the very files that will be published."))
        elif tested:
            checks.append(Check("bytes", "pass", "the tested file is the release's"))
    artifacts[index] = artifacts[index].plus(*checks)
    return result.changed(artifacts=tuple(artifacts))


def _require_every_case(
    rows: Sequence[Row], platforms: Sequence[Platform], result: Result, checks: list[Check]
) -> Result:
    """With a case for each that is missing. What is missing is named in `checks`."""
    cases = list(result.cases)
    judged = {(case.platform, case.env, case.case) for case in result.cases if not case.variant}
    passed_on = {
        case.platform for case in result.cases if case.verdict in ("pass", "warn") and not case.variant
    }
    for row in rows:
        platform, environment = row.platform.name, row.environment.name
        missing = [case.name for case in row.cases if (platform, environment, case.name) not in judged]
        if not missing:
            continue
        what = (
            "is missing: no result"
            if len(missing) == len(row.cases)
            else f"is partial: no result for {some(missing)}"
        )
        hint = f"Give the gate the --json file of: native-smoke run --platform {platform} --env {environment}"
        checks.append(Check("result", "error", f"{platform} {environment} {what}", hint))
        absent = Check("result", "error", "no job reported this case")
        cases += [
            CaseResult(case=name, platform=platform, env=environment, verdict="error", checks=(absent,))
            for name in missing
        ]
    explained = {case.platform for case in cases if case.is_red or case.verdict == "error"}
    for name in (platform.name for platform in platforms if platform.name not in passed_on | explained):
        checks.append(
            Check("result", "error", f"no case passed on {name}", "It needs one that applies to it.")
        )
    if not platforms:
        raise NoVerdict(f"by their releases filters, none of the platforms is in {result.release}")
    return result.changed(cases=tuple(cases))


def _emulated_rows(cases: Sequence[CaseResult]) -> Iterator[Check]:
    if rows := dict.fromkeys(f"{case.platform} {case.env}" for case in cases if case.emulated):
        yield Check("emulated", "pass", f"not run on real hardware: {', '.join(rows)}")


def _untested_files(release: Release, artifacts: Sequence[ArtifactResult]) -> Iterator[Check]:
    names = release.asset_names()
    if names is None:
        yield Check("untested", "skipped", "this source cannot list the release's other files")
    elif untested := sorted(
        set(names) - release.support_files() - {artifact.asset for artifact in artifacts}
    ):
        hint = "Give each a platform, or list it in `also` under [release]."
        yield Check("untested", "warn", f"shipped, but tested by nothing: {some(untested, 30)}", hint)
