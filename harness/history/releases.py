"""The releases that a call could test."""

from harness.pipeline.selection import Options, candidate_platforms
from harness.progress import Progress
from harness.release import Listing, list_releases
from harness.suite.load import Suite


def published_releases(suite: Suite, options: Options, progress: Progress) -> Listing:
    platforms = candidate_platforms(suite, options) or list(suite.platforms.values())
    return list_releases(
        suite.table.release, platforms, folder=suite.folder, source=options.source, progress=progress
    )
