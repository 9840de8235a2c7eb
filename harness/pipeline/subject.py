"""The file under test: found in its release, fetched, verified and inspected."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from harness.artifact import Artifact
from harness.binary import check_binary, needs_emulated_run, read_facts
from harness.errors import SuiteError
from harness.pipeline.recording import recorded_in
from harness.pipeline.selection import Options
from harness.progress import Progress
from harness.result import ArtifactResult, Check, Result
from harness.sources import Release, open_release
from harness.suite.load import Suite
from harness.suite.model import Platform
from harness.versions import fill_release

_TOKENS = {"GH_TOKEN", "GITHUB_TOKEN"}


class Subject(Struct, frozen=True, kw_only=True):
    suite: Suite
    options: Options
    source: str
    tag: str | None
    platform: Platform
    artifact: Artifact
    record: ArtifactResult  # its entry in the result
    is_graalvm: bool
    cpu_is_unproven: bool  # min_cpu is promised, and only running it can tell


def find_release(
    suite: Suite, options: Options, platforms: Sequence[Platform], result: Result, progress: Progress
) -> Release:
    if result.source.startswith("github:") and (
        leaked := _TOKENS & {*map(str.upper, suite.table.run.pass_env)}
    ):
        raise SuiteError(
            f"{suite.path}: run.pass_env: {min(leaked)} is for the download, and never goes to the binary",
            "Give the binary a token of its own, under another name.",
        )
    release = open_release(
        suite.table.release,
        [*platforms, *(other for other in suite.platforms.values() if other not in platforms)],
        folder=suite.folder,
        source=options.source,
        tag=options.release,
        progress=progress,
    )
    result.source, result.release = release.source, release.tag
    return release


def expected_version(suite: Suite, tag: str | None) -> str | None:
    """What the version check looks for. Raises SuiteError if that needs a release and none is known."""
    try:
        return fill_release(suite.table.version.expect, tag) if suite.table.version else None
    except SuiteError as error:
        raise SuiteError(f"{suite.path}: version.expect: {error.message}", error.hint) from None


def obtain(
    suite: Suite, options: Options, release: Release, platform: Platform, result: Result
) -> Subject | None:
    """Adds the file to the result. None if there is nothing to run; the result then says why."""
    record = ArtifactResult(platform=platform.name, asset=platform.asset, checks=[])
    result.artifacts.append(record)
    with recorded_in(record.checks, "download"):
        artifact = release.fetch(platform)
        record.asset, record.sha256 = artifact.asset, artifact.sha256
        record.size = artifact.binary.stat().st_size
        verified = ", ".join(artifact.verified_by)
        record.checks.append(Check("checksum", "pass" if verified else "skipped", verified or "not verified"))
        facts = read_facts(artifact)
        record.facts = msgspec.to_builtins(facts)
        record.checks += check_binary(platform, artifact, facts)
        if not any(check.check == "format" and check.verdict == "fail" for check in record.checks):
            return Subject(
                suite=suite,
                options=options,
                source=release.source,
                tag=release.tag,
                platform=platform,
                artifact=artifact,
                record=record,
                is_graalvm=facts.graalvm is not None,
                cpu_is_unproven=needs_emulated_run(platform, facts),
            )
    return None


def check_other_assets(release: Release, result: Result) -> None:
    with recorded_in(result.checks, "also"):
        if check := release.check_also():
            result.checks.append(check)
