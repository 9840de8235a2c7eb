"""One verdict from the results of all jobs, tied by hash to the files that are about to be published."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import structs

from harness.ci.matrix import Row, rows_of
from harness.errors import NoVerdict, SuiteError
from harness.judge.version import is_later_version
from harness.progress import SILENT, Progress
from harness.release.fetching import check_other_assets, empty_result, fetch, resolve, with_installer
from harness.release.sources import Release
from harness.result import ArtifactResult, CaseResult, Check, Result, load_result, recorded_in, verdict_of
from harness.run.min_cpu import prove_min_cpu
from harness.suite.load import Suite
from harness.suite.model import Platform
from harness.suite.selection import Options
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
        if not platforms:
            raise NoVerdict(f"by their releases filters, none of the platforms is in {release.tag}")
        checks += check_other_assets(release)
        shipped = []
        for platform in platforms:
            if platform.inspect_only:
                record = _inspect(suite, options, release, platform, progress)
            else:
                check_tripwire_on(suite, platform, release.tag)
                record = _identify(release, platform)
            shipped.append(record)
            result = _with_file(result, record.plus(*_compare_bytes(release, record, jobs)))
        if suite.table.audit:
            result = _with_audit(result, suite, release)
        checks += _other_releases(jobs, release.tag)
        checks += _other_versions(result)
        result = _require_every_case(rows_of(suite, release.tag), platforms, result, checks)
        checks += _not_run_in_full(platforms, result.cases)
        checks += _other_files(suite, options, release, shipped)
        checks += _untested_files(release, result.artifacts)
    return result.plus(*checks)


def _current_jobs(suite: Suite, paths: Sequence[Path], checks: list[Check]) -> Jobs:
    """The results that are whole and of this suite as it is now. The others are named in `checks`."""
    files: list[Path] = []
    for path in paths:
        files += sorted(path.rglob("*.json")) if path.is_dir() else [path]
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
    is_green = case.verdict in ("pass", "warn", "known")
    return is_green and verdict_of(case.checks) in ("fail", "error", "skipped")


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
            merged[key] = _merged(merged.get(key, artifact), artifact)
    return tuple(merged.values())


def _with_file(result: Result, shipped: ArtifactResult) -> Result:
    """What the gate found of a platform's file goes into the entry that the jobs gave it."""
    artifacts = list(result.artifacts)
    for index, tested in enumerate(artifacts):
        if tested.platform == shipped.platform:
            artifacts[index] = structs.replace(_merged(tested, shipped), asset=shipped.asset)
            break
    else:
        artifacts.append(shipped)
    return result.changed(artifacts=tuple(artifacts))


def _with_audit(result: Result, suite: Suite, release: Release) -> Result:
    """An audit runs nothing, so the gate makes it here, of the very files that will be published."""
    from harness.graalvm.audit import Settings, audit_release

    checks: list[Check] = []
    with recorded_in(checks, "audit"):
        records, found = audit_release(suite, release, Settings())
        checks += found
        for record in records:
            result = _with_file(result, record)
    return result.plus(*checks)


def _merged(first: ArtifactResult, second: ArtifactResult) -> ArtifactResult:
    checks = tuple(dict.fromkeys([*first.checks, *second.checks]))
    return structs.replace(first, checks=checks, installed=first.installed | second.installed)


def _agreed_release(jobs: Jobs) -> str | None:
    tags = {job.release for job in jobs.values()}
    return tags.pop() if len(tags) == 1 else None


def _other_releases(jobs: Jobs, tag: str | None) -> Iterator[Check]:
    """The same bytes under another tag prove nothing of the version that they report."""
    for path, job in jobs.items():
        if job.release and (version_of(job.release) or job.release) != (version_of(tag) or tag):
            wanted = tag or "the same as the others"
            message = f"{path} is stale: it tested the release {job.release}, not {wanted}"
            yield Check("result", "error", message, "Give run and gate the same --release.")


def _other_versions(result: Result) -> Iterator[Check]:
    """A run lets the next build pass under the suite's tag. A gate vouches for the tag itself."""
    for artifact in result.artifacts:
        for check in artifact.checks:
            if is_later_version(check):
                message = f"{artifact.asset} is not the release {result.release}: {check.message}"
                yield Check("version", "fail", message, "Give run and gate the release, with --release.")


def _identify(release: Release, platform: Platform) -> ArtifactResult:
    """The file that will be published. The jobs have inspected it."""
    record = ArtifactResult(platform=platform.name, asset=platform.asset, checks=())
    errors: list[Check] = []
    with recorded_in(errors, "bytes"):
        artifact = release.fetch(platform)
        record = structs.replace(record, asset=artifact.asset, sha256=artifact.sha256)
    return record.plus(*errors)


def _inspect(
    suite: Suite, options: Options, release: Release, platform: Platform, progress: Progress
) -> ArtifactResult:
    record, binary = fetch(release, platform)
    if binary and binary.cpu_is_unproven:
        binary = with_installer(suite, release, binary)
        return record.plus(prove_min_cpu(suite, options, binary, suite.cases, progress))
    return record


def _compare_bytes(release: Release, shipped: ArtifactResult, jobs: Jobs) -> list[Check]:
    """Each file that a job tested or installed must be the release's."""
    if shipped.sha256 is None:
        return []  # its entry says why
    tested = _tested_hashes(shipped, jobs)
    checks: list[Check] = []
    for name, hashes in tested.items():
        with recorded_in(checks, "bytes"):
            actual = shipped.sha256 if name == shipped.asset else _package_hash(release, name)
            if others := [f"  {path} tested {sha256}" for path, sha256 in hashes.items() if sha256 != actual]:
                message = "\n".join([f"{name} is not the file that was tested", f"  it is {actual}", *others])
                checks.append(Check("bytes", "fail", message, "Test the very files that will be published."))
    if tested and not checks:
        return [Check("bytes", "pass", "the tested file is the release's")]
    return checks


def _tested_hashes(shipped: ArtifactResult, jobs: Jobs) -> dict[str, dict[Path, str | None]]:
    """What the jobs tested on this file's platform, by file name and then by job."""
    tested: dict[str, dict[Path, str | None]] = {}
    for path, job in jobs.items():
        for artifact in job.artifacts:
            if artifact.platform != shipped.platform or not (artifact.sha256 or job.cases):
                continue
            tested.setdefault(shipped.asset, {})[path] = artifact.sha256
            for name, sha256 in artifact.installed.items():
                if sha256 != artifact.sha256:
                    tested.setdefault(name, {})[path] = sha256
    return tested


def _package_hash(release: Release, name: str) -> str:
    launcher = release.launcher()  # a registry knows it by its package's name, not by its file's
    if launcher and launcher.asset == name:
        return launcher.sha256
    return release.hash_of(name)


def _require_every_case(
    rows: Sequence[Row], platforms: Sequence[Platform], result: Result, checks: list[Check]
) -> Result:
    """Adds each missing case to the result, with no verdict, and names what is missing in `checks`."""
    cases = list(result.cases)
    judged = {(case.platform, case.env, case.case) for case in result.cases if not case.variant}
    passed_on = {
        case.platform for case in result.cases if case.verdict in ("pass", "warn") and not case.variant
    }
    for row in rows:
        name, environment = row.platform.name, row.environment.name
        missing = [case.name for case in row.cases if (name, environment, case.name) not in judged]
        if not missing:
            continue
        what = f"is partial: no result for {some(missing)}"
        if len(missing) == len(row.cases):
            what = "is missing: no result"
        hint = f"Give the gate the --json file of: native-smoke run --platform {name} --env {environment}"
        checks.append(Check("result", "error", f"{name} {environment} {what}", hint))
        absent = Check("result", "error", "no job reported this case")
        for case in missing:
            cases.append(
                CaseResult(case=case, platform=name, env=environment, verdict="error", checks=(absent,))
            )
    explained = {case.platform for case in cases if case.is_red or case.verdict == "error"}
    for platform in platforms:
        if not platform.inspect_only and platform.name not in passed_on | explained:
            hint = "It needs one that applies to it, and is no known issue."
            checks.append(Check("result", "error", f"no case passed on {platform.name}", hint))
    if all(platform.inspect_only for platform in platforms):
        hint = "The gate needs a platform that runs. To check the files alone, use: native-smoke inspect"
        checks.append(Check("result", "error", "every platform is inspect_only, so no case passed", hint))
    return result.changed(cases=tuple(cases))


def _not_run_in_full(platforms: Sequence[Platform], cases: Sequence[CaseResult]) -> Iterator[Check]:
    if rows := dict.fromkeys(f"{case.platform} {case.env}" for case in cases if case.emulated):
        yield Check("emulated", "pass", f"not run on real hardware: {', '.join(rows)}")
    if names := [platform.name for platform in platforms if platform.inspect_only]:
        yield Check("inspect-only", "skipped", f"inspected only, and never run: {', '.join(names)}")


def _other_files(
    suite: Suite, options: Options, release: Release, shipped: Sequence[ArtifactResult]
) -> list[Check]:
    table = suite.table.release
    if not options.from_one_file:
        return release.verify_as_shipped([record.asset for record in shipped if record.sha256])
    if table.checksums or table.also:
        message = f"the suite names `checksums` or `also`, which {options.source} alone cannot show"
        return [Check("checksum", "error", message, "Give --from the folder that holds all the files.")]
    return []


def _untested_files(release: Release, artifacts: Sequence[ArtifactResult]) -> Iterator[Check]:
    names = release.asset_names()
    if names is None:
        yield Check("untested", "skipped", "this source cannot list the release's other files")
        return
    untested = set(names) - release.support_files()
    for artifact in artifacts:
        untested -= {artifact.asset, *artifact.installed}
    if untested:
        hint = "Give each a platform, or list it in `also` under [release]."
        yield Check("untested", "warn", f"shipped, but tested by nothing: {some(sorted(untested), 30)}", hint)
