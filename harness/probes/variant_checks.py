"""What must hold between a case's own run and a variant of it."""

import posixpath
from collections.abc import Collection

from harness.checks.report import Report, sorted_places
from harness.pipeline.station import Attempt
from harness.probes.finding_kinds import has_new_kind
from harness.result import Check
from harness.suite.case import Case, Place
from harness.text import count, some


def check_nothing_lost(case: Case, base: Report, varied: Report, *, same_files: bool) -> Check:
    """New findings may rightly hide old ones, as a syntax error hides a compiler's warnings."""
    if not base.spec.findings:
        return Check("findings", "skipped", "no findings query")
    lost = all_places(base) - all_places(varied)
    if lost:
        message = f"{count(len(lost), 'original location')} lost: {some(sorted_places(lost))}"
    elif len(varied.findings) < len(base.findings):
        message = (
            f"{count(len(varied.findings), 'finding')}, where the case itself has {len(base.findings):,}"
        )
    else:
        return Check("findings", "pass", "no original location is lost")
    if not same_files and has_new_kind(case, base, varied):
        return Check(
            "findings", "warn", message, "The changed files brought a new kind of finding, which may hide it."
        )
    return Check("findings", "fail", message)


def all_places(report: Report | None) -> frozenset[Place]:
    return (
        frozenset(place for finding in report.findings for place in report.places(finding))
        if report
        else frozenset()
    )


def cites_any(attempt: Attempt, paths: Collection[str]) -> bool:
    return any(place.path in paths for place in all_places(attempt.report))


def mentions(attempt: Attempt, paths: Collection[str]) -> int:
    """How often the output names these files."""
    output = b"\n".join([attempt.seen.stdout, attempt.seen.stderr, attempt.seen.report_file or b""])
    output = output.replace(b"\\\\", b"/").replace(b"\\", b"/")
    return sum(output.count(_telling_part(path).encode(errors="replace")) for path in list(paths)[:50])


def outcome(attempt: Attempt) -> tuple[int | None, int]:
    return attempt.seen.exit_code, len(attempt.report.findings) if attempt.report else 0


def _telling_part(path: str) -> str:
    return path if path.startswith("copy_") else posixpath.basename(path)
