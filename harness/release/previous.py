"""The previous release: which one it is, and which file now takes the place of each of its own."""

import re
from pathlib import Path

from msgspec.structs import replace

from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.platforms import JVM, Target
from harness.release.binary.reading import base_name
from harness.release.discovery import discover, open_target, registry_of, require_builds
from harness.release.discovery.naming import tool_in
from harness.release.fetching import resolve
from harness.release.inventory import Build, Inventory, native_file, take_inventory
from harness.release.regressions import ON_PURPOSE, changes_between, machines_of, regressions_since
from harness.release.source_name import parse_source
from harness.release.sources import Release
from harness.result import Check, verdict_of
from harness.suite.load import Suite
from harness.suite.selection import Options
from harness.text import some
from harness.versions import product_of, version_key, version_of

NONE = "none"
Comparison = tuple[list[Check], list[str]]  # the verdicts, and what changed in words


def previous_release(
    suite: Suite | None, release: Release, now: Inventory, against: str | None, platform: str | None
) -> tuple[Inventory | None, Check]:
    """Also says what it is compared with, or why with nothing. Raises NoVerdict if that cannot be had."""
    has_releases = _has_releases(release.source, suite)
    if against == NONE or (against is None and not has_releases):
        return None, Check("against", "skipped", "not compared with another release")
    against = against or _previous_tag(release)
    if against is None:
        return None, Check("against", "skipped", "no stable release is older, so it is compared with none")
    reads_as_tag = has_releases and Path(against).name == against and version_of(against)
    is_target = parse_source(against).is_registry or (Path(against).exists() and not reads_as_tag)
    try:
        if is_target:
            previous = discover(open_target(against, None, release.progress), platform, spares=False)
        elif suite:
            previous = _earlier_of_suite(suite, release, now, against)
        elif has_releases:
            previous = discover(release.at(against), platform, spares=False)
        elif now.package:
            registry = open_target(registry_of(now.package), against, release.progress)
            previous = discover(registry, platform, spares=False)
        else:
            raise _only_one(release.source, against)
    except BrokenRelease as error:
        return None, Check("against", "skipped", f"{against} is itself broken: {error.message}")
    previous = replace(previous, tag=previous.tag or against)
    for checks in (previous.checks, *(build.checks for build in previous.builds)):
        for check in checks:
            if check.verdict == "error":
                hint = f"{check.hint} --against none leaves the comparison out.".lstrip()
                raise NoVerdict(f"cannot compare with {previous.tag}: {check.message}", hint)
    if is_target and not previous.builds and not platform:
        require_builds(replace(previous, checks=[]), None)
    if any(native_file(build, previous) for build in previous.builds):
        return previous, Check("against", "pass", f"compared with {previous.tag}")
    return previous, Check("against", "skipped", f"{previous.tag} has no usable file to compare with")


def _has_releases(source: str, suite: Suite | None = None) -> bool:
    """False if it serves the same files whichever release is asked for."""
    if parse_source(source).is_registry or "{" in source:
        return True
    return suite is not None and all("{" in platform.asset for platform in suite.platforms.values())


def _only_one(source: str, against: str) -> SuiteError:
    return SuiteError(
        f"{source} has no release {against}: it is one release",
        "Give --against another folder or file, pypi:NAME, npm:NAME or github:OWNER/REPO.",
    )


def _earlier_of_suite(suite: Suite, release: Release, now: Inventory, tag: str) -> Inventory:
    """Files that --from names are compared with a release from the suite's own source."""
    if _has_releases(suite.table.release.source, suite):
        earlier = resolve(suite, Options(release=tag), [], release.progress)
    elif _has_releases(release.source):
        earlier = release.at(tag)
    else:
        raise _only_one(release.source, tag)
    names = {build.platform.name for build in now.builds}
    # A pinned hash is that of the suite's own release.
    platforms = [replace(one, sha256=None) for one in suite.platforms_of(earlier.tag) if one.name in names]
    return replace(take_inventory(suite, earlier, platforms), checks=[])


def _previous_tag(release: Release) -> str | None:
    """The newest stable one before it. A repository may release several products, as cli-v1 and lib-v3."""
    if not release.tag or not version_of(release.tag):
        return None
    older = [tag for tag in release.listing().stable if version_key(tag) < version_key(release.tag)]
    own = [tag for tag in older if product_of(tag) == product_of(release.tag)]
    unnamed = [tag for tag in older if not product_of(tag)]
    return next(reversed(own or unnamed), None)


def compare_releases(previous: Inventory, now: Inventory) -> tuple[list[Check], dict[str, Comparison]]:
    """The platforms that were lost, and how each platform's file differs from those that it replaces."""
    successors = _successors(previous, now)
    compared = {}
    for new in filter(None, (native_file(build, now) for build in now.builds)):
        if new.build.is_spare and new.build.platform.name != new.build.plain_name:
            continue
        checks, changes = [], []
        replaced = [old for old in previous.builds if new.build in successors[old.platform.name]]
        files = [file for old in replaced if (file := native_file(old, previous))]
        for old in files:
            checks += regressions_since(old, new)
            changes += changes_between(old, new)
        compared[new.build.platform.name] = checks, (changes if files else [f"not in {previous.tag}"])
    return (_lost_platforms(previous, now, successors) if now.is_discovered else []), compared


def _machines_served(build: Build) -> set[Target]:
    """Those whose users get this file, and the others that it runs on and would be installed on."""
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


def _successors(previous: Inventory, now: Inventory) -> dict[str, list[Build]]:
    """For each previous platform, the files that its users get now."""
    by_lineage = {_lineage(build): build for build in reversed(now.builds)}
    taken = {_lineage(build) for build in previous.builds}
    newcomers = {build.platform.name for build in now.builds if _lineage(build) not in taken}
    by_name = {build.platform.name: build for build in now.builds}
    plain = [build for build in now.builds if build.platform.name == build.plain_name]
    successors = {}
    for old in previous.builds:
        name = old.platform.name
        if _lineage(old) in by_lineage:
            later = [by_lineage[_lineage(old)]]
        elif name != old.plain_name and name in newcomers:
            later = [by_name[name]]
        elif name != old.plain_name:
            later = []
        else:
            later = [build for build in plain if _machines_served(build) & machines_of(old)]
            # Another tool of the same release, which was there before, does not take its place.
            later = [
                build for build in later if build.platform.name in newcomers or _tool(build) == _tool(old)
            ]
            later = [build for build in later if build.platform.name == name] or later
        successors[name] = later
    return successors


def _tool(build: Build) -> str:
    return tool_in(base_name(build.asset))


def _lineage(build: Build) -> tuple[str, bool, str]:
    """What stays the same about a file from one release to the next."""
    return (
        build.plain_name,
        build.is_spare,
        re.sub(r"\{version\}|[0-9]+(\.[0-9]+)+", "", build.platform.asset),
    )


def _lost_platforms(previous: Inventory, now: Inventory, successors: dict[str, list[Build]]) -> list[Check]:
    if any(check.verdict == "error" for check in now.checks):
        return []  # the file that could not be fetched may be the one
    gone, lesser = set(), []
    for old in previous.builds:
        is_jar = old.platform.target == JVM
        if old.artifact is None or not (is_jar or native_file(old, previous)):
            continue
        later = [build for build in successors[old.platform.name] if not _is_empty(build)]
        if old.platform.name == old.plain_name and not is_jar and not old.is_spare:
            gone |= machines_of(old).difference(*map(_machines_served, later))
        elif not later and not old.is_spare and not old.artifact.asset.endswith(".whl"):
            lesser.append(old.artifact.asset)
    checks = []
    if gone:
        message = (
            f"{previous.tag} had a file for {some(sorted(map(str, gone)), 12)}, and this release has none"
        )
        checks.append(
            Check("platforms", "fail", message, f"Look for a failed build job or upload, or {ON_PURPOSE}.")
        )
    if lesser:
        message = f"{previous.tag} had {some(lesser, 8)}, and this release has no such file"
        checks.append(Check("platforms", "warn", message, "Scripts that download it will stop."))
    return checks


def _is_empty(build: Build) -> bool:
    """It holds no program, and has not failed for that."""
    return build.artifact is None and verdict_of(build.checks) == "warn"
