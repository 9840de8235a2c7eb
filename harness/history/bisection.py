"""Finds the first release that fails."""

from collections.abc import Callable, Collection, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from harness import pipeline
from harness.errors import NoVerdict, SuiteError
from harness.history.tracking import without_key
from harness.progress import Progress
from harness.release.sources import PACKING_CHECKS, Listing, list_releases
from harness.release.sources.source import LATEST
from harness.result import Check, Result
from harness.suite.load import Suite
from harness.suite.selection import Options, candidate_platforms, choose_cases
from harness.versions import version_key, version_of

Mark = Literal["good", "bad", "skipped"]


class Tested(NamedTuple):
    tag: str
    mark: Mark
    result: Result
    why: str = ""


class Answer(NamedTuple):
    last_good: str
    skipped: list[str]  # between the two: any of them may be the first bad release
    first_bad: Tested
    left_out: list[str]  # never tried: pre-releases between the ends, and tags without a version


def published_releases(suite: Suite, options: Options, progress: Progress) -> Listing:
    platforms = candidate_platforms(suite, options) or list(suite.platforms.values())
    return list_releases(
        suite.table.release, platforms, folder=suite.folder, source=options.source, progress=progress
    )


def bisect_releases(
    suite: Suite, options: Options, good: str, bad: str, progress: Progress, tell: Callable[[Tested], None]
) -> Answer:
    choose_cases(suite, options.cases)  # refuses a wrong --case before any download
    published = published_releases(suite, options, progress)
    good, bad = _as_published(good, published.stable), _as_published(bad, published.stable)
    oldest, newest = version_key(good), version_key(bad)
    if oldest >= newest:
        raise SuiteError(f"--good {good} is not older than --bad {bad}", "Name the older release as --good.")
    tags = [good, *(tag for tag in published.stable if oldest < version_key(tag) < newest), bad]
    # Known issues and `sha256` pins hold for one release alone.
    cases = [replace(case, table=replace(case.table, known_issue=None)) for case in suite.cases]
    suite = without_key(replace(suite, cases=tuple(cases)), "sha256")
    if options.cases:
        suite = without_key(suite, "min_cpu")
    trials = {}
    # A release that cannot be fetched is skipped, unless it is badly packed or fails as the bad end does.
    bad_fetches = set(PACKING_CHECKS)

    def test(tag: str) -> Mark:
        result = pipeline.run(suite, replace(options, release=tag), progress)
        if tag == bad:
            bad_fetches.update(check.check for check in result.file_checks if check.verdict == "fail")
        trials[tag] = _judge(tag, result, bad_fetches, only_cases=bool(options.cases))
        tell(trials[tag])
        return trials[tag].mark

    for tag, expected in ((good, "good"), (bad, "bad")):
        if test(tag) != expected:
            raise _wrong_end(trials[tag], expected)
    low, high = narrow(tags, test)
    left_out = [
        tag for tag in published.left_out if not version_of(tag) or oldest < version_key(tag) < newest
    ]
    return Answer(tags[low], tags[low + 1 : high], trials[tags[high]], left_out)


def narrow(tags: Sequence[str], test: Callable[[str], Mark]) -> tuple[int, int]:
    """The places of a good and a bad tag with only skipped ones between. The ends are taken on trust."""
    low, high = 0, len(tags) - 1
    untested = list(range(1, high))
    while untested:
        middle = untested.pop(len(untested) // 2)
        mark = test(tags[middle])
        if mark == "good":
            low = middle
        elif mark == "bad":
            high = middle
        untested = [place for place in untested if low < place < high]
    return low, high


def _as_published(given: str, published: list[str]) -> str:
    """The source's own spelling of a release, such as v1.2 for 1.2."""
    if given == LATEST and published:
        return published[-1]
    if not version_of(given):
        raise SuiteError(f"{given!r} holds no version", "Give --good and --bad a release's tag.")
    if given in published:
        return given
    same = [tag for tag in published if version_of(tag) == version_of(given)]
    same += [tag for tag in published if version_key(tag) == version_key(given)]
    return same[0] if same else given


def _judge(tag: str, result: Result, bad_fetches: Collection[str], only_cases: bool) -> Tested:
    """With --case the question is about those cases, whatever else is wrong with a release."""
    others = [*result.file_checks, *result.checks]
    was_fetched = any(artifact.sha256 for artifact in result.artifacts)
    failed = {check.check for check in others if check.verdict == "fail"}
    if not was_fetched and failed.isdisjoint(bad_fetches):
        return Tested(tag, "skipped", result, f"cannot be downloaded: {_first(others, 'fail', 'error')}")
    deciding: list[Check] = []
    for case in result.cases:
        if case.is_red:
            return Tested(tag, "bad", result, f"{case.case}: {_first(case.checks, 'fail')}")
        deciding += case.checks
    if not only_cases and result.verdict == "fail":
        return Tested(tag, "bad", result, _first(others, "fail"))
    deciding += result.checks if only_cases else others
    if why := _first(deciding, "error"):
        return Tested(tag, "skipped", result, why)
    if not any(case.runs for case in result.cases):
        return Tested(tag, "skipped", result, f"no case ran: {_first(others, 'fail', 'error')}")
    return Tested(tag, "good", result)


def _first(checks: Sequence[Check], *verdicts: str) -> str:
    for check in checks:
        if check.verdict in verdicts:
            return f"{check.check}: {check.message}"
    return ""


def _wrong_end(trial: Tested, expected: str) -> Exception:
    end = f"--{expected} {trial.tag}"
    if trial.mark == "skipped":
        return NoVerdict(f"{end} could not be tested: {trial.why}", "Name a release that can be.")
    if trial.mark == "bad":
        return SuiteError(f"{end} fails: {trial.why}", "Name an older release, or select cases with --case.")
    return SuiteError(f"{end} passes", "Name a release that fails, or check --case, --platform and --env.")
