"""A release with no suite, held to what it claims and to the promises that an earlier release kept."""

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.progress import SILENT, Progress
from harness.redaction import without_credentials
from harness.release.binary import check_binary
from harness.release.description import (
    SCHEMES,
    Build,
    Description,
    builds_named,
    describe_release,
    open_target,
    passed_over_lines,
    require_builds,
)
from harness.release.fetching import with_image_counts
from harness.release.inspection.comparison import changes_between, compare, tagged_floor, total_size
from harness.release.inspection.succession import (
    ReadFile,
    check_lost_platforms,
    read_file,
    succession_of,
)
from harness.release.sources import Release
from harness.result import ArtifactResult, Check, Result, recorded_in
from harness.suite.model import Platform
from harness.versions import version_key, version_of

NONE = "none"


def inspect_target(
    target: str, tag: str | None, against: str | None, platform: str | None, progress: Progress = SILENT
) -> Result:
    source = without_credentials(target)
    result = Result.begin("inspect", source, "", source)
    checks: list[Check] = []
    with recorded_in(checks, "inspect"):
        release = open_target(target, tag, progress)
        now = describe_release(release, target, platform, progress)
        result = result.changed(suite=now.name, release=now.tag)
        builds = builds_named(now.builds, platform)
        checks += now.checks
        earlier = None
        with recorded_in(checks, "against"):
            earlier = _earlier_release(release, now, target, against, platform, progress, checks)
        forebears: dict[str, list[ReadFile]] = {}
        if earlier:
            succession = succession_of(earlier, now)
            checks += check_lost_platforms(builds_named(earlier.builds, platform), earlier, now, succession)
            for old in filter(None, (read_file(build, earlier) for build in earlier.builds)):
                for heir in succession[old.build.platform.name]:
                    forebears.setdefault(heir.platform.name, []).append(old)
        files = [_judge(build, now, earlier, forebears.get(build.platform.name, [])) for build in builds]
        result = result.changed(artifacts=tuple(files))
        if not any(check.verdict == "fail" for check in checks):  # such as a platform that was lost
            require_builds(replace(now, builds=builds), platform)
        checks += [Check("passed-over", "skipped", line) for line in passed_over_lines(now.passed_over)]
    return result.plus(*checks)


def _earlier_release(
    release: Release,
    now: Description,
    target: str,
    against: str | None,
    platform: str | None,
    progress: Progress,
    checks: list[Check],
) -> Description | None:
    """Adds to `checks` what it will be compared with, or why with nothing."""
    has_releases = target.startswith(SCHEMES) or "{" in target
    if against == NONE or (against is None and not has_releases):
        checks.append(Check("against", "skipped", "judged by its claims alone"))
        return None
    tag = against or _previous_tag(release)
    if tag is None:
        checks.append(
            Check("against", "skipped", "no stable release is older, so judged by its claims alone")
        )
        return None
    if against and (against.startswith(SCHEMES) or (not has_releases and Path(against).exists())):
        target, other = against, open_target(against, None, progress)
    elif has_releases:
        other = release.at(tag)
    elif now.registry:
        target, other = now.registry, open_target(now.registry, tag, progress)
    else:
        raise SuiteError(
            f"{target} has no release {against}: it is one release",
            "Give --against another folder or file, pypi:NAME, npm:NAME or github:OWNER/REPO.",
        )
    try:
        earlier = describe_release(other, target, platform, progress, spares=False)
    except BrokenRelease as error:
        checks.append(Check("against", "skipped", f"{tag} is itself broken: {error.message}"))
        return None
    earlier = replace(earlier, tag=earlier.tag or against)
    problems = list(earlier.checks)
    for build in earlier.builds:
        problems += build.checks
    if unfetched := [check for check in problems if check.verdict == "error"]:
        raise NoVerdict(
            f"cannot compare with {earlier.tag}: {unfetched[0].message}",
            f"{unfetched[0].hint} --against none judges by the claims alone.".lstrip(),
        )
    usable = [build for build in builds_named(earlier.builds, platform) if read_file(build, earlier)]
    if not usable and against and not earlier.builds and not platform:
        require_builds(replace(earlier, checks=[]), None)
    if usable:
        checks.append(Check("against", "pass", f"compared with {earlier.tag}"))
    else:
        checks.append(Check("against", "skipped", f"{earlier.tag} has no usable file to compare with"))
    return earlier


def _previous_tag(release: Release) -> str | None:
    """The newest stable one before it. A repository may release several products, as cli-v1 and lib-v3."""
    if not release.tag or not version_of(release.tag):
        return None
    older = [tag for tag in release.listing().stable if version_key(tag) < version_key(release.tag)]
    own = [tag for tag in older if _product(tag) == _product(release.tag)]
    unnamed = [tag for tag in older if not _product(tag)]
    return next(reversed(own or unnamed), None)


def _product(tag: str) -> str:
    return re.sub(r"[-_/@]?v?[0-9]+(\.[0-9].*)?$", "", tag)


def _judge(
    build: Build, now: Description, earlier: Description | None, forebears: Sequence[ReadFile]
) -> ArtifactResult:
    platform, artifact, facts = build.platform, build.artifact, build.facts
    if artifact is None or facts is None:
        return ArtifactResult(platform=platform.name, asset=platform.asset, checks=tuple(build.checks))
    checks = list(build.checks)
    if not any(check.check == "checksum" for check in checks):
        if artifact.verified_by:
            checks.append(Check("checksum", "pass", ", ".join(artifact.verified_by)))
        else:
            checks.append(Check("checksum", "skipped", "not verified"))
    checks += check_binary(Platform(name=platform.name, asset=platform.asset), artifact, facts)
    changes: list[str] = []
    new = read_file(build, now)
    if earlier and new and not (build.is_spare and build.platform.name != build.plain_name):
        for old in forebears:
            checks += compare(old, new)
            changes += changes_between(old, new)
        if not forebears:
            changes.append(f"not in {earlier.tag}")
    told = {"claimed_floor": tagged_floor(new) if new else None, "changes": list(dict.fromkeys(changes))}
    record = ArtifactResult(
        platform=platform.name,
        asset=artifact.asset,
        sha256=artifact.sha256,
        checks=tuple(dict.fromkeys(checks)),
        size=total_size(new) if new else facts.size,
        facts=msgspec.to_builtins(facts) | told | {"is_spare": build.is_spare},
    )
    return with_image_counts(record, artifact)
