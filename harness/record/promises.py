"""For `accept`: the promises in `smoke.toml` that a release no longer keeps, and how to revise them."""

from contextlib import suppress
from typing import Any, NamedTuple

import tomlkit
from msgspec.structs import replace

from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.progress import Progress
from harness.record.case_file import saved_like, update_table
from harness.record.toml_text import value_text
from harness.release.discovery import discover_in
from harness.release.fetching import resolve
from harness.release.inventory import take_inventory
from harness.release.requirements import check_build
from harness.release.source_name import parse_source
from harness.release.sources import Release
from harness.release.sources.source import LATEST
from harness.result import Check
from harness.suite.load import Suite
from harness.suite.model import Platform
from harness.suite.selection import Options
from harness.text import saved_text

_PROMISES = ("static", "min_glibc", "min_macos", "min_cpu", "libraries")


class Promises(NamedTuple):
    suite: Suite  # with the changes made
    changes: list[str]  # for the user
    content: bytes | None  # of smoke.toml, if it changes
    left_alone: dict[str, str]  # a platform's name, and why
    still_failing: list[tuple[str, Check]]


def review_promises(suite: Suite, options: Options, progress: Progress) -> Promises:
    """Writes nothing. A promise that is kept stays as it is, even if the file could promise more."""
    if options.cases:
        return Promises(suite, [], None, {}, [])
    before = suite.path.read_bytes()
    document: Any = tomlkit.parse(saved_text(before).replace("\r\n", "\n"))
    release = resolve(suite, options, [], progress)
    changes, left_alone, failing = [], {}, []
    platforms = dict(suite.platforms)
    for old in suite.platforms_of(release.tag):
        has_promise = any(getattr(old, key) not in (None, False) for key in _PROMISES)
        if not has_promise or options.platform not in (None, old.name):
            continue
        if options.from_one_file and len(platforms) > 1 and not options.platform:
            left_alone[old.name] = "--platform must say whose file this is"
            continue
        try:
            new, faults = _as_kept(suite, release, old)
        except (BrokenRelease, NoVerdict) as error:
            left_alone[old.name] = error.message.splitlines()[0]
            continue
        platforms[old.name] = new
        failing += [(old.name, check) for check in faults]
        for key in ("asset", *_PROMISES):
            if (was := getattr(old, key)) != (now := getattr(new, key)):
                changes.append(_change(document["platforms"], old.name, key, was, now))

    # The cases are about to expect what this release does, so a suite that names its release moves on.
    named = suite.table.release.tag
    if options.release and release.tag and named not in (LATEST, release.tag):
        changes.append(_change(document, "release", "tag", named, release.tag))
    content = saved_like(before, tomlkit.dumps(document)) if changes else None
    return Promises(replace(suite, platforms=platforms), changes, content, left_alone, failing)


def _as_kept(suite: Suite, release: Release, platform: Platform) -> tuple[Platform, list[Check]]:
    """The platform with each broken promise as the file keeps it, and the faults that this cannot mend."""
    (build,) = take_inventory(suite, release, [platform]).builds
    if build.artifact is None:
        (build,) = take_inventory(suite, release, [_with_new_wheel_tag(release, platform)]).builds
    if build.facts is None:
        raise NoVerdict(build.checks[0].message)
    broken = {check.check for check in check_build(build).checks if check.verdict == "fail"}
    if "static" in broken:  # now it needs a loader and libraries, and those are promised instead
        broken |= {"min_glibc", "libraries"}
    kept = {key: getattr(build.kept_promises, key) for key in _PROMISES if key in broken}
    revised = replace(build.platform, **{key: value for key, value in kept.items() if value is not None})
    checks = check_build(replace(build, platform=revised)).checks
    return revised, [check for check in checks if check.verdict == "fail"]


def _with_new_wheel_tag(release: Release, platform: Platform) -> Platform:
    """A wheel's name holds its floor, so the file has another name once that rises."""
    if platform.asset.endswith(".whl") or parse_source(release.source).kind == "pypi":
        with suppress(SuiteError):
            for build in discover_in(release, platform.name, spares=False).builds:
                if build.platform.name == platform.name:
                    return replace(platform, asset=build.platform.asset)
    return platform


def _change(tables: Any, name: str, key: str, old: Any, new: Any) -> str:
    """Makes the change, and describes it. False takes the key out."""
    update_table(tables[name], {key: None if new is False else new})
    return f"{name}  {key} {'none' if old is None else value_text(old)} -> {value_text(new)}"
