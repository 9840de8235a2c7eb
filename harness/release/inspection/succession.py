"""Which file of a release takes the place of each earlier one, and which platforms are left with none."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from harness.platforms import JVM, Target
from harness.release.artifact import Artifact
from harness.release.binary import Facts
from harness.release.binary.reading import base_name, files_for, native_files
from harness.release.description import (
    Build,
    Description,
    tool_in,
)
from harness.result import Check, verdict_of
from harness.text import some

ON_PURPOSE = "pass --against none if the change is meant"


class ReadFile(NamedTuple):
    """A build that could be read, and is what its name says."""

    build: Build
    artifact: Artifact
    facts: Facts
    release: Description

    @property
    def target(self) -> Target:
        return self.build.platform.target


def read_file(build: Build, release: Description) -> ReadFile | None:
    if build.artifact is None or build.facts is None or build.platform.target == JVM:
        return None
    if build.artifact.binary_name not in files_for(build.platform.target, native_files(build.artifact)):
        return None
    return ReadFile(build, build.artifact, build.facts, release)


def machines_of(build: Build) -> set[Target]:
    """The machines whose users get this file."""
    target = build.platform.target
    libc = "musl" if build.plain_name.endswith("-musl") else ""
    arches = ["x64", "arm64"] if target.arch == "universal" else [target.arch]
    return {Target(target.os, arch, libc) for arch in arches}


def _machines_served(build: Build) -> set[Target]:
    """Those, and the others that it runs on and would be installed on."""
    served = machines_of(build)
    artifact = build.artifact
    if artifact and build.facts and build.facts.static:
        is_tied = any(claim.libc for claim in artifact.claims) and artifact.packed
        if not is_tied:
            for libc in ("", "musl"):
                served |= {target._replace(suffix=libc) for target in served}
    if not (artifact and artifact.asset.endswith(".whl")):
        served |= {target._replace(arch="armv7") for target in served if target.arch == "armv6"}
    return served


def succession_of(earlier: Description, now: Description) -> dict[str, list[Build]]:
    """For each earlier platform, the files that its users get now."""
    by_lineage = {_lineage(build): build for build in reversed(now.builds)}
    taken = {_lineage(build) for build in earlier.builds}
    newcomers = {build.platform.name for build in now.builds if _lineage(build) not in taken}
    by_name = {build.platform.name: build for build in now.builds}
    plain = [build for build in now.builds if build.platform.name == build.plain_name]
    succession = {}
    for old in earlier.builds:
        name = old.platform.name
        if _lineage(old) in by_lineage:
            heirs = [by_lineage[_lineage(old)]]
        elif name != old.plain_name and name in newcomers:
            heirs = [by_name[name]]
        elif name != old.plain_name:
            heirs = []
        else:
            heirs = [build for build in plain if _machines_served(build) & machines_of(old)]
            # Another tool of the same release, which was there before, does not take its place.
            heirs = [
                build for build in heirs if build.platform.name in newcomers or _tool(build) == _tool(old)
            ]
            heirs = [build for build in heirs if build.platform.name == name] or heirs
        succession[name] = heirs
    return succession


def _tool(build: Build) -> str:
    asset = build.artifact.asset if build.artifact else build.platform.asset
    return tool_in(base_name(asset))


def _lineage(build: Build) -> tuple[str, bool, str]:
    """What stays the same about a file from one release to the next."""
    return (
        build.plain_name,
        build.is_spare,
        re.sub(r"\{version\}|[0-9]+(\.[0-9]+)+", "", build.platform.asset),
    )


def check_lost_platforms(
    builds: Sequence[Build], earlier: Description, now: Description, succession: dict[str, list[Build]]
) -> list[Check]:
    if any(check.verdict == "error" for check in now.checks):
        return []  # the file that could not be fetched may be the one
    gone, lesser = set(), []
    for old in builds:
        is_jar = old.platform.target == JVM
        if old.artifact is None or not (is_jar or read_file(old, earlier)):
            continue
        heirs = [heir for heir in succession[old.platform.name] if not _is_hollow(heir)]
        if old.platform.name == old.plain_name and not is_jar and not old.is_spare:
            gone |= machines_of(old).difference(*map(_machines_served, heirs))
        elif not heirs and not old.is_spare and not old.artifact.asset.endswith(".whl"):
            lesser.append(old.artifact.asset)
    checks = []
    if gone:
        message = (
            f"{earlier.tag} had a file for {some(sorted(map(str, gone)), 12)}, and this release has none"
        )
        checks.append(
            Check("platforms", "fail", message, f"Look for a failed build job or upload, or {ON_PURPOSE}.")
        )
    if lesser:
        message = f"{earlier.tag} had {some(lesser, 8)}, and this release has no such file"
        checks.append(Check("platforms", "warn", message, "Scripts that download it will stop."))
    return checks


def _is_hollow(build: Build) -> bool:
    """It holds no program, and has not failed for that."""
    return build.artifact is None and verdict_of(build.checks) == "warn"
