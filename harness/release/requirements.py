"""Holds a release to its requirements: the suite's promises, its packages' claims, the previous release."""

from typing import Any

import msgspec
from msgspec.structs import replace

from harness.errors import SmokeError
from harness.release.artifact import Unpacked
from harness.release.binary import check_binary
from harness.release.inventory import Build, Inventory, native_file
from harness.result import ArtifactResult, Check, Result


def check_release(result: Result, release: Inventory, previous: Inventory | None = None) -> Result:
    """The result with an entry for each of the release's files."""
    records = {build.platform.name: check_build(build) for build in release.builds}
    checks = check_beside(release)
    if previous:
        from harness.release.previous import compare_releases

        lost, compared = compare_releases(previous, release)
        checks += lost
        for name, (regressions, changes) in compared.items():
            record = records[name].plus(*regressions)
            records[name] = replace(record, facts=record.facts | {"changes": changes})
    for record in records.values():
        result = with_file(result, record)
    return result.plus(*(check for check in checks if check not in result.checks))


def check_beside(release: Inventory) -> list[Check]:
    """What is found of no one platform."""
    checks = list(release.checks)
    for package in release.packages:
        checks += [named(package.asset, one) for one in _check_package(package) if one.verdict != "pass"]
    return checks


def check_build(build: Build) -> ArtifactResult:
    artifact, facts = build.artifact, build.facts
    record = entry_for(build)
    if artifact is None or facts is None:
        return record
    if not any(check.check == "checksum" for check in build.checks):
        verified = ", ".join(artifact.verified_by)
        record = record.plus(Check("checksum", "pass" if verified else "skipped", verified or "not verified"))
    record = replace(record, facts=msgspec.to_builtins(facts))
    if artifact.packed:
        record = record.plus(*_check_package(artifact))
    if build.is_plain_package:
        return record.plus(Check("format", "skipped", "it holds no native file of its own"))
    return record.plus(*check_binary(build.platform, artifact, facts))


def _check_package(package: Unpacked) -> list[Check]:
    if package.is_wheel:
        from harness.release.contents.wheel import check_package
    else:
        from harness.release.contents.npm import check_package
    return list(check_package(package)) or [Check("package", "pass", "it holds what its metadata names")]


def named(asset: str, check: Check) -> Check:
    """For a check that is shown apart from its file."""
    return replace(check, message=f"{asset}: {check.message}")


def entry_for(build: Build) -> ArtifactResult:
    """Which file it is, and what went wrong in getting it."""
    record = ArtifactResult(platform=build.platform.name, asset=build.asset, checks=tuple(build.checks))
    if build.artifact is None:
        return record
    return replace(record, sha256=build.artifact.sha256, size=build.artifact.binary.stat().st_size)


def with_details(result: Result, release: Inventory) -> Result:
    """What only `inspect` shows, as it takes a second to read."""
    records = []
    for record, build in zip(result.artifacts, release.builds, strict=True):
        details: dict[str, Any] = {"is_spare": build.is_spare, "claimed_floor": None, "changes": []}
        if file := native_file(build, release):
            details |= {"claimed_floor": file.tagged_floor, "native_size": file.size}
        if file and file.facts.graalvm:
            from harness.graalvm.image import summary_of

            try:
                details["image"] = summary_of(file.artifact.binary, file.artifact.binary_sha256).counts
            except SmokeError as error:
                record = record.plus(Check("image", "skipped", error.message))
        records.append(replace(record, facts=details | record.facts) if record.facts else record)
    return result.changed(artifacts=tuple(records))


def with_file(result: Result, record: ArtifactResult) -> Result:
    """What is found of a platform's file goes into the entry that it has, if any."""
    known = next((file for file in result.artifacts if file.platform == record.platform), None)
    if known is None:
        return result.changed(artifacts=(*result.artifacts, record))
    both = replace(merged(known, record), asset=record.asset)
    return result.changed(artifacts=tuple(both if file is known else file for file in result.artifacts))


def merged(first: ArtifactResult, second: ArtifactResult) -> ArtifactResult:
    checks = tuple(dict.fromkeys([*first.checks, *second.checks]))
    return replace(first, checks=checks, installed=first.installed | second.installed)
