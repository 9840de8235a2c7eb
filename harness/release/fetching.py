"""The file under test: found in its release, fetched, verified and inspected."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct, structs

from harness.errors import SmokeError, SuiteError
from harness.platforms import JVM
from harness.progress import Progress
from harness.redaction import without_credentials
from harness.release.artifact import Artifact
from harness.release.binary import check_binary, needs_emulated_run, read_facts
from harness.release.sources import Release, open_release
from harness.result import ArtifactResult, Check, Result, recorded_in
from harness.suite.load import Suite
from harness.suite.model import Platform
from harness.suite.selection import Options

if TYPE_CHECKING:
    from harness.release.install import Installer

_TOKENS = {"GH_TOKEN", "GITHUB_TOKEN"}


class Binary(Struct, frozen=True, kw_only=True):
    """One platform's program, ready to run."""

    source: str
    tag: str | None
    platform: Platform
    artifact: Artifact
    is_graalvm: bool | None  # None if a packer hides it
    cpu_is_unproven: bool  # min_cpu is promised, and only running it can tell
    installer: "Installer | None" = None  # with one, cases run the installed command


def empty_result(command: str, suite: Suite, options: Options) -> Result:
    source = without_credentials(options.source or suite.table.release.source)
    return Result.begin(command, suite.name, suite.sha256, source)


def resolve(suite: Suite, options: Options, platforms: Sequence[Platform], progress: Progress) -> Release:
    """`platforms` are those that the call is about, if it is not about all."""
    leaked = _TOKENS & {name.upper() for name in suite.table.run.pass_env}
    if leaked and (options.source or suite.table.release.source).startswith("github:"):
        raise SuiteError(
            f"{suite.path}: run.pass_env: {min(leaked)} is for the download, and never goes to the binary",
            "Give the binary a token of its own, under another name.",
        )
    return open_release(
        suite.table.release,
        [*platforms, *(other for other in suite.platforms.values() if other not in platforms)],
        folder=suite.folder,
        source=options.source,
        tag=options.release,
        progress=progress,
    )


def fetch(release: Release, platform: Platform) -> tuple[ArtifactResult, Binary | None]:
    """The file's entry in a result. There is no binary if nothing can be run; the entry then says why."""
    record = ArtifactResult(platform=platform.name, asset=platform.asset, checks=())
    checks: list[Check] = []
    binary = None
    with recorded_in(checks, "download"):
        artifact = release.fetch(platform)
        size = artifact.binary.stat().st_size
        record = structs.replace(record, asset=artifact.asset, sha256=artifact.sha256, size=size)
        verified = ", ".join(artifact.verified_by)
        checks.append(Check("checksum", "pass" if verified else "skipped", verified or "not verified"))
        facts = read_facts(artifact)
        record = structs.replace(record, facts=msgspec.to_builtins(facts))
        checks += check_binary(platform, artifact, facts)
        if not any(check.check == "format" and check.verdict == "fail" for check in checks):
            binary = Binary(
                source=release.source,
                tag=release.tag,
                platform=platform,
                artifact=artifact,
                is_graalvm=None if facts.packed and not facts.graalvm else facts.graalvm is not None,
                cpu_is_unproven=needs_emulated_run(platform, facts),
            )
    return record.plus(*checks), binary


def with_installer(suite: Suite, release: Release, binary: Binary) -> Binary:
    """A jar, and a bare program that --from names, run as they are."""
    is_bare = release.is_one_file and binary.artifact.packed is None
    if suite.table.install is None or is_bare or binary.platform.target == JVM:
        return binary
    from harness.release.install import installer_for

    return structs.replace(binary, installer=installer_for(suite, release, binary.platform, binary.artifact))


def check_other_assets(release: Release) -> list[Check]:
    checks: list[Check] = []
    with recorded_in(checks, "also"):
        if check := release.check_also():
            checks.append(check)
    return checks


def with_image_counts(record: ArtifactResult, artifact: Artifact) -> ArtifactResult:
    """For `inspect` alone, as a GraalVM image's tables take a second to read."""
    if not record.facts.get("graalvm"):
        return record
    from harness.graalvm.image import summary_of

    try:
        counts = summary_of(artifact.binary, artifact.binary_sha256).counts
    except SmokeError as error:
        return record.plus(Check("image", "skipped", error.message))
    return structs.replace(record, facts=record.facts | {"image": counts})
