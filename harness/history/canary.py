"""Tries the newest release, and moves the suite's pin to it after two green results in a row."""

import json
from pathlib import Path

import tomlkit
from msgspec import structs

from harness import pipeline
from harness.errors import NoVerdict, SuiteError
from harness.files import write_whole
from harness.history.bisection import published_releases
from harness.history.store import Series, Store
from harness.history.tracking import all_series, series_of, tested_bytes, track, without_key
from harness.progress import Progress
from harness.redaction import without_credentials
from harness.release.requirements import named
from harness.release.sources import follows_the_tag
from harness.release.sources.source import LATEST
from harness.result import Check, Result, recorded_in
from harness.suite.load import Suite
from harness.suite.model import HOST
from harness.suite.selection import ALL, Options
from harness.versions import version_key, version_of

GREENS_TO_MOVE = 2


def newer_release(suite: Suite, options: Options, progress: Progress) -> str | None:
    """The newest release, or that of --release, if it is newer than the pin."""
    pin = suite.table.release.tag
    if not version_of(pin):
        raise SuiteError(
            f"{suite.path} pins no version, so there is none to move", "Set tag under [release]."
        )
    if pinned := [name for name, platform in suite.platforms.items() if platform.sha256]:
        raise SuiteError(
            f"{suite.path}: platforms.{pinned[0]}.sha256 would refuse every newer release",
            "Verify with `checksums` instead, or move the pin by hand.",
        )
    source = options.source or suite.table.release.source
    if not follows_the_tag(source, suite.platforms.values()):
        raise SuiteError(
            f"{without_credentials(source)} gives the same files for every release, "
            "so a pass there says nothing about a tag",
            "Use a source with {tag} in it, or test these files with: native-smoke run",
        )
    if options.release and options.release != LATEST:
        if not version_of(options.release):
            raise SuiteError(f"--release {options.release} holds no version to compare with the pin")
        newest = options.release
    elif published := published_releases(suite, options, progress).stable:
        newest = published[-1]
    else:
        raise NoVerdict("release not found: the source lists none", "Check the source.")
    return newest if version_key(newest) > version_key(pin) else None


def try_release(suite: Suite, tag: str, folder: Path, options: Options, progress: Progress) -> Result:
    options = structs.replace(options, release=tag)
    result = pipeline.run(suite, options, progress).changed(command="canary")
    if result.exit_code == 0 and not any(case.verdict in ("pass", "warn") for case in result.cases):
        hint = "Known issues and allowed flakes do not show that a release works. Add a case that passes."
        result = result.plus(Check("canary", "error", f"no case passed on {tag}", hint))
    only_the_jar = options.platform == "jvm" and len(suite.platforms) > 1
    is_partial = bool(options.cases) or options.environment not in (HOST, ALL) or only_the_jar
    result = track(result, suite, folder, options, "run" if is_partial else "canary")
    pin = suite.table.release.tag
    with recorded_in([], "canary") as checks:
        reason = _reason_to_stay(result, suite, Store(folder), options, is_partial)
        if not reason and (faults := _inspect_other_platforms(result, suite, options, progress)):
            checks += faults
            reason = f"another platform's file in {tag} did not pass inspection"
        if reason:
            checks.append(Check("canary", "skipped", f"the pin stays at {pin}: {reason}"))
        else:
            move_pin(suite.path, tag)
            checks.append(Check("canary", "pass", f"moved the pin from {pin} to {tag}"))
    return result.plus(*checks)


def _reason_to_stay(result: Result, suite: Suite, store: Store, options: Options, is_partial: bool) -> str:
    if result.verdict == "fail":
        return f"{result.release} is red, and its count starts again"
    if result.verdict == "error":
        return "a result without a verdict does not count"
    if is_partial:
        return "a run of part of the suite does not count"
    if not _is_green(result, suite):
        return "a warning on a measure in fail_on may yet turn red, so it does not count as green"
    ours = series_of(result, suite, options)
    greens = min(_greens_in_a_row(store, series, result, suite) for series in ours)
    if greens < GREENS_TO_MOVE:
        return f"green {greens} of {GREENS_TO_MOVE} for these bytes of {result.release}"
    for series in [other for other in all_series(suite) if other not in ours]:
        canaries = (store.read(entry) for entry in reversed(store.entries(series)) if entry.kind == "canary")
        last = next((one for one in canaries if one and one.verdict != "error"), None)
        if last and last.release == result.release and not _is_green(last, suite):
            return f"the last canary of {result.release} on {series} was not green"
    return ""


def _inspect_other_platforms(
    result: Result, suite: Suite, options: Options, progress: Progress
) -> list[Check]:
    """The pin holds for every platform, and this machine has run one."""
    ran = {artifact.platform for artifact in result.artifacts}
    checks = []
    for platform in suite.platforms_of(result.release):
        if platform.name not in ran:
            asked = Options(release=options.release, source=options.source, platform=platform.name)
            found = pipeline.inspect(without_key(suite, "min_cpu"), asked, progress)
            checks += [named(platform.name, one) for one in [*found.checks, *found.file_checks] if one.blocks]
    return checks


def _is_green(result: Result, suite: Suite) -> bool:
    """And no measure in `fail_on` has drawn a warning."""
    checks = result.file_checks
    for case in result.cases:
        checks += case.checks
    warnings = {check.check for check in checks if check.verdict == "warn"}
    return result.exit_code == 0 and warnings.isdisjoint(suite.table.history.fail_on)


def _greens_in_a_row(store: Store, series: Series, newest: Result, suite: Suite) -> int:
    """Green canaries of the newest result's files, counted backwards until something resets the count."""
    greens = 0
    for entry in reversed(store.entries(series)):
        result = store.read(entry)
        is_same = result and tested_bytes(result) == tested_bytes(newest)
        if entry.kind != "canary":
            if result and is_same and result.verdict == "fail":
                break
        elif result and is_same and _is_green(result, suite):
            greens += 1
        elif result is None or result.verdict != "error":  # a damaged one may have been red
            break
        if greens == GREENS_TO_MOVE:
            break
    return greens


def move_pin(path: Path, tag: str) -> None:
    content = path.read_bytes()
    encoding = json.detect_encoding(content)  # these codecs write back the byte order mark that they read
    document = tomlkit.parse(content.decode(encoding))
    document["release"]["tag"] = tag
    write_whole(path, tomlkit.dumps(document).encode(encoding))
