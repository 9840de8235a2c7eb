"""What must hold between a case's own run and a variant of it."""

import posixpath
from collections.abc import Collection, Hashable

from harness.checks.report import Finding, Report, sorted_places
from harness.pipeline.station import Attempt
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
    if not same_files and _kinds(case, varied) - _kinds(case, base):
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


def names_any(attempt: Attempt, paths: Collection[str]) -> bool:
    """Whether the tool cited one of these files, or named it in its output."""
    if any(place.path in paths for place in all_places(attempt.report)):
        return True
    output = b"\n".join([attempt.seen.stdout, attempt.seen.stderr, attempt.seen.report_file or b""])
    output = output.replace(b"\\\\", b"/").replace(b"\\", b"/")
    return any(_telling_part(path).encode(errors="replace") in output for path in list(paths)[:50])


def noticed(base: Attempt, varied: Attempt, added: Collection[str]) -> bool:
    """Whether there is proof that the tool read the added files."""
    return names_any(varied, added) or _outcome(base) != _outcome(varied)


def _telling_part(path: str) -> str:
    return path if path.startswith("copy_") else posixpath.basename(path)


def _outcome(attempt: Attempt) -> tuple[int | None, int]:
    return attempt.seen.exit_code, len(attempt.report.findings) if attempt.report else 0


def _kinds(case: Case, report: Report) -> set[Hashable]:
    """A finding's kind is its severity, and the fields by which the case tells findings apart."""
    fields = list(
        {field: None for wanted in case.findings for field, value in wanted.where if isinstance(value, str)}
    )
    return {
        (str(finding.severity), *([str(field.first(finding.value)) for field in fields] or _labels(finding)))
        for finding in report.findings
    }


def _labels(finding: Finding) -> list[str]:
    """Failing those, its one-word fields, such as a rule's id, that do not depend on the place."""
    values = finding.value.values() if isinstance(finding.value, dict) else ()
    paths = [location.path for location in finding.locations if isinstance(location.path, str)]
    snippets = [location.snippet for location in finding.locations]
    return [
        value
        for value in values
        if isinstance(value, str)
        and len(value.split()) == 1
        and value not in snippets
        and not any(path in value for path in paths)
        and not (len(value) >= 16 and not value.lower().strip("0123456789abcdef-"))  # a fingerprint
    ]
