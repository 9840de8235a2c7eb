"""One verdict from the results of all jobs, tied by hash to the files that are about to be published."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from harness.ci.matrix import Row, rows_of
from harness.ci.other_files import check_other_files
from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.judge.version import is_later_version
from harness.pipeline import with_audit, with_cpu_proofs
from harness.progress import SILENT, Progress
from harness.release.fetching import empty_result, resolve
from harness.release.inventory import take_inventory, with_copies
from harness.release.previous import previous_release
from harness.release.requirements import check_release, entry_for, merged, with_file
from harness.release.source_name import parse_source
from harness.release.sources import Release
from harness.release.sources.pypi import best_of, wheel_named
from harness.result import ArtifactResult, CaseResult, Check, Result, load_result, recorded_in, verdict_of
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
        options = replace(options, release=options.release or _agreed_release(jobs))
        release = resolve(suite, options, [], progress)
        result = result.changed(source=release.source, release=release.tag)
        platforms = suite.require_platforms_of(release.tag)
        for platform in platforms:
            if not platform.inspect_only:
                check_tripwire_on(suite, platform, release.tag)
        if parse_source(release.source).kind == "pypi":
            release.offer()  # asks the index, where a later build may have replaced a cached wheel
        platforms = [_with_tested_wheel(platform, release, jobs) for platform in platforms]
        shipped = with_copies(take_inventory(suite, release, platforms), release)
        previous = None
        if options.against:
            with recorded_in(checks, "against"):
                previous, said = previous_release(suite, release, shipped, options.against, None)
                checks.append(said)
        result = check_release(result, shipped, previous)
        # A job has proved min_cpu for the others.
        never_run = [build for build in shipped.builds if build.platform.inspect_only]
        result = with_cpu_proofs(result, suite, options, release, never_run)
        for record in map(entry_for, shipped.builds):
            result = with_file(result, record.plus(*_compare_bytes(release, record, jobs)))
        if suite.table.audit:
            from harness.graalvm.audit import Settings

            with recorded_in(checks, "audit"):
                result = with_audit(result, suite, release, platforms, Settings())
        checks += _other_releases(jobs, release.tag)
        checks += _other_versions(result)
        result = _require_every_case(rows_of(suite, release.tag), platforms, result, checks)
        checks += _not_run_in_full(platforms, result.cases)
        checks += check_other_files(suite, release, shipped, result)
    return result.plus(*dict.fromkeys(checks))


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
                yield replace(check, message=f"{path}: {check.message}")


def _cases_of(jobs: Jobs) -> tuple[CaseResult, ...]:
    cases = []
    for job in jobs.values():
        if job.command == "run":
            cases += [case for case in job.cases if case.verdict != "skipped"]
        else:  # its green counts for no case, but its red is red
            cases += [case for case in job.cases if case.is_red or case.verdict == "error"]
    return tuple(cases)


def _artifacts_of(jobs: Jobs) -> tuple[ArtifactResult, ...]:
    files: dict[tuple[str, str | None], ArtifactResult] = {}
    for job in jobs.values():
        for artifact in job.artifacts:
            key = artifact.platform, artifact.sha256
            files[key] = merged(files.get(key, artifact), artifact)
    return tuple(files.values())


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


def _with_tested_wheel(platform: Platform, release: Release, jobs: Jobs) -> Platform:
    """Where each Python has a wheel, a job's pip may have taken another than this machine's would."""
    for job in jobs.values():
        for tested in job.artifacts:
            if tested.platform == platform.name and wheel_named(tested.asset) and not release.is_one_file:
                with suppress(BrokenRelease):  # the inventory will say what is missing
                    own = release.find(release.filled(platform.asset)).name
                    if _is_for_another_python(tested.asset, own):
                        return replace(platform, asset=_current_build(tested.asset, release))
    return platform


def _is_for_another_python(file: str, than: str) -> bool:
    one, other = wheel_named(file), wheel_named(than)
    if not (one and other) or (one.project, one.version) != (other.project, other.version):
        return False
    return one.pythons != other.pythons and not set(one.platforms).isdisjoint(other.platforms)


def _current_build(wheel: str, release: Release) -> str:
    """pip prefers one with a higher build tag."""
    own = wheel_named(wheel)
    alike = []
    for name in release.offer().names:
        if own and (other := wheel_named(name)) and other._replace(build=own.build) == own:
            alike.append(name)
    return best_of(alike or [wheel])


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
            is_apart = _is_for_another_python(artifact.asset, shipped.asset)
            tested.setdefault(artifact.asset if is_apart else shipped.asset, {})[path] = artifact.sha256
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
