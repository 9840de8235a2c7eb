"""One verdict from the results of all jobs, tied by hash to the files that are about to be published."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from harness.ci.matrix import rows_of
from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.judge.version import is_later_version
from harness.pipeline import with_audit, with_cpu_proofs
from harness.progress import SILENT, Progress
from harness.release.discovery import discover_in, unread_programs
from harness.release.discovery.builds import is_a_copy
from harness.release.inventory import Build, Inventory, empty_result, resolve, take_inventory, with_copies
from harness.release.previous import previous_release
from harness.release.requirements import (
    check_beside,
    check_build,
    check_release,
    entry_for,
    merged,
    named,
    with_file,
)
from harness.release.source_name import parse_source
from harness.release.sources import Release
from harness.release.sources.pypi import best_of, wheel_named
from harness.result import ArtifactResult, CaseResult, Check, Result, load_result, recorded_in, verdict_of
from harness.suite.load import Suite, check_tripwire_on
from harness.suite.model import Platform
from harness.suite.selection import Options
from harness.text import some
from harness.versions import version_of

Jobs = dict[Path, Result]
_QUIET = ("pass", "skipped")


def gate(suite: Suite, options: Options, paths: Sequence[Path], progress: Progress = SILENT) -> Result:
    if not options.release and not options.source:
        hint = "Give --from FOLDER, or --release TAG for a draft."
        raise SuiteError("gate must see the files that will be published", hint)
    result = empty_result("gate", suite, options)
    with recorded_in([], "gate") as checks:
        jobs = _current_jobs(suite, paths, checks)
        result = _with_jobs(result, jobs, checks)
        tags = {job.release for job in jobs.values()}
        if not options.release and len(tags) == 1:
            options = replace(options, release=tags.pop())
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
        checks += _of_other_releases(jobs, result)
        result = _require_every_case(suite, platforms, result, checks)
        checks += _not_run_in_full(platforms, result.cases)
        checks += _check_other_files(suite, release, shipped, result)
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
                message = f"{path} is {job.command}-only, and counts for no case"
                checks.append(Check("result", "skipped", message))
            if job.command != "gate":
                jobs[path] = job
    return jobs


def _contradicts_itself(case: CaseResult) -> bool:
    is_green = case.verdict in ("pass", "warn", "known")
    return is_green and verdict_of(case.checks) in ("fail", "error", "skipped")


def _with_jobs(result: Result, jobs: Jobs, checks: list[Check]) -> Result:
    """The result with the jobs' cases and files. What else went wrong in a job goes into `checks`."""
    cases = []
    files: dict[tuple[str, str | None], ArtifactResult] = {}
    for path, job in jobs.items():
        checks += [named(str(path), check) for check in job.checks if check.verdict not in _QUIET]
        for case in job.cases:
            # Another command's green counts for no case, but its red is red.
            if case.blocks or (job.command == "run" and case.verdict != "skipped"):
                cases.append(case)
        for artifact in job.artifacts:
            key = artifact.platform, artifact.sha256
            files[key] = merged(files.get(key, artifact), artifact)
    return result.changed(cases=tuple(cases), artifacts=tuple(files.values()))


def _of_other_releases(jobs: Jobs, result: Result) -> Iterator[Check]:
    tag = result.release
    # The same bytes under another tag prove nothing of the version that they report.
    for path, job in jobs.items():
        if job.release and (version_of(job.release) or job.release) != (version_of(tag) or tag):
            wanted = tag or "the same as the others"
            message = f"{path} is stale: it tested the release {job.release}, not {wanted}"
            yield Check("result", "error", message, "Give run and gate the same --release.")
    # A run lets the next build pass under the suite's tag. A gate vouches for the tag itself.
    for artifact in result.artifacts:
        for check in filter(is_later_version, artifact.checks):
            message = f"{artifact.asset} is not the release {tag}: {check.message}"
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
    suite: Suite, platforms: Sequence[Platform], result: Result, checks: list[Check]
) -> Result:
    """Adds each missing case to the result, with no verdict, and names what is missing in `checks`."""
    cases = list(result.cases)
    written = [case for case in cases if not case.variant]
    judged = {(case.platform, case.env, case.case) for case in written}
    passed_on = {case.platform for case in written if case.verdict in ("pass", "warn")}
    for row in rows_of(suite, result.release):
        name, environment = row.platform.name, row.environment.name
        missing = [case.name for case in row.cases if (name, environment, case.name) not in judged]
        if not missing:
            continue
        what = f"is partial: no result for {some(missing)}"
        if len(missing) == len(row.cases):
            what = "is missing: no result"
        hint = f"Give the gate the --json file of: native-smoke run --platform {name} --env {environment}"
        checks.append(Check("result", "error", f"{name} {environment} {what}", hint))
        absent = (Check("result", "error", "no job reported this case"),)
        for case in missing:
            cases.append(
                CaseResult(case=case, platform=name, env=environment, verdict="error", checks=absent)
            )
    explained = {case.platform for case in cases if case.blocks}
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


def _check_other_files(suite: Suite, release: Release, listed: Inventory, result: Result) -> Iterator[Check]:
    """All that `inspect` asks of the files beside the platforms' own, unless the result says it already."""
    table, source = suite.table.release, parse_source(release.source)
    if not release.is_one_file:
        yield from release.verify_as_shipped([build.asset for build in listed.builds if build.artifact])
    elif table.checksums or table.also or any(build.platform.copies for build in listed.builds):
        message = f"the suite names `checksums`, `also` or `copies`, which {release.source} alone cannot show"
        yield Check("checksum", "error", message, "Give --from the folder that holds all the files.")
    found = None
    if source.kind != "url" and source.name:  # which cannot list their files
        found = discover_in(release)
        yield from (check for check in check_beside(found) if check not in result.checks)
        for build in found.builds:
            yield from _as_inspected(build, listed, result)
    if found is None or release.asset_names() is None:
        yield Check("untested", "skipped", "this source cannot list the release's other files")
    elif untested := _untested(found, listed, result) - release.support_files():
        hint = "Give each a platform, or list it in `also` under [release]."
        yield Check("untested", "warn", f"shipped, but tested by nothing: {some(sorted(untested), 30)}", hint)


def _as_inspected(build: Build, listed: Inventory, result: Result) -> Iterator[Check]:
    """The suite knows better what a file may need, in any form, and that it may be a script."""
    own = [one.platform for one in listed.builds if one.asset == build.asset]
    alike = own or [one.platform for one in listed.builds if one.plain_name == build.plain_name]
    libraries = [name for platform in alike for name in platform.libraries or ()]
    min_cpu = max((platform.min_cpu for platform in alike if platform.min_cpu), default=None)
    build = replace(build, platform=replace(build.platform, libraries=libraries or None, min_cpu=min_cpu))
    said = {"min_cpu"}
    if own:
        said.add("libraries" if build.artifact else "claim")
    told = [check for file in result.artifacts if file.asset == build.asset for check in file.checks]
    said.update(check.check for check in told if check.blocks)
    for check in check_build(build).checks:
        if check.verdict not in _QUIET and check.check not in said and check not in told:
            yield named(build.asset, check)


def _untested(found: Inventory, listed: Inventory, result: Result) -> set[str]:
    """The files with programs that no job ran, here or in a copy, and that no platform names."""
    names = set(unread_programs(found))
    for build in found.builds:
        if not any(is_a_copy(build, own) for own in listed.builds):
            names.add(build.asset)
    for file in result.artifacts:
        names -= {file.asset, *file.installed}
    return names
