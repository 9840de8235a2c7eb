"""What must hold between a case's own run and a variant of it."""

import posixpath
from collections.abc import Collection, Hashable, Iterator
from typing import Any

from harness.checks.judge import Attempt
from harness.checks.report import Finding, Report, sorted_places
from harness.probes.fixture_changes import NON_ASCII
from harness.query import Query, members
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


def has_new_kind(case: Case, base: Report, varied: Report) -> bool:
    fields = list(
        {field: None for wanted in case.findings for field, value in wanted.where if isinstance(value, str)}
    )
    kinds = {_kind(fields, finding) for finding in base.findings}
    originals = {_substance(base, finding) for finding in base.findings}
    unlike = {
        _substance(varied, finding) for finding in varied.findings if _kind(fields, finding) not in kinds
    }
    # A serial id gives every finding its own label, so one that only repeats an original is not new.
    return any(not any(substance <= original for original in originals) for substance in unlike)


def _kind(fields: list[Query], finding: Finding) -> Hashable:
    """Its severity, and the fields by which the case tells findings apart."""
    return str(finding.severity), *([str(field.first(finding.value)) for field in fields] or _labels(finding))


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


def _substance(report: Report, finding: Finding) -> frozenset[Hashable]:
    """What it shares with its like in a copied file: severity, cited content, words with no digit."""
    cited = {(report.repo.look_up(place.path), place.line) for place in report.places(finding)}
    # Every copy's name then has a digit, like a serial id.
    words = (word for text in _texts(finding.value) for word in text.replace(NON_ASCII, "0").split())
    plain = (word for word in words if not any(map(str.isdigit, word)))
    return frozenset([("severity", str(finding.severity)), *cited, *plain])


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for _, child in members(value):
        yield from _texts(child)
