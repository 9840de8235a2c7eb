"""What the gate asks of the files that ship beside the platforms' own: all that `inspect` asks of them."""

from collections.abc import Iterator

from msgspec.structs import replace

from harness.release.discovery import discover_in, unread_programs
from harness.release.discovery.naming import is_a_copy
from harness.release.inventory import Build, Inventory
from harness.release.requirements import check_beside, check_build, named
from harness.release.source_name import parse_source
from harness.release.sources import Release
from harness.result import Check, Result
from harness.suite.load import Suite
from harness.text import some


def check_other_files(suite: Suite, release: Release, listed: Inventory, result: Result) -> Iterator[Check]:
    """Only what the result does not say yet."""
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
        if check.verdict not in ("pass", "skipped") and check.check not in said and check not in told:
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
