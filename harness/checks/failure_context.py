"""Keeps enough of a failed run to understand it without the machine, and no more."""

from collections import defaultdict
from collections.abc import Iterable

from harness.checks.step_run import StepRun
from harness.result import Evidence, SourceFile
from harness.suite.case import Place
from harness.text import decoded

STREAM_BYTES = 8_000
SOURCE_BYTES = 12_000
SOURCE_FILES = 6
FINDINGS_READ = 200


def failure_context(run: StepRun) -> Evidence:
    seen, report = run.seen, run.report
    expected = _lines_by_path(place for finding in run.step.findings for place in finding.at or ())
    cited = _lines_by_path(
        place
        for finding in (report.findings[:FINDINGS_READ] if report else ())
        if report
        for place in report.places(finding)
    )
    texts = [
        path
        for path in dict.fromkeys([*sorted(expected), *sorted(cited), *seen.before])
        if path in seen.before
        and seen.before[path].kind == "file"
        and b"\0" not in seen.before[path].data[:1000]
    ]
    return Evidence(
        command=list(seen.command),
        stdout=_both_ends(seen.stdout),
        stderr=_both_ends(seen.stderr),
        report_file=None if seen.report_file is None else _both_ends(seen.report_file),
        sources=[
            SourceFile(
                path,
                decoded(seen.before[path].data[:SOURCE_BYTES]),
                sorted(cited[path]),
                sorted(expected[path]),
            )
            for path in texts[:SOURCE_FILES]
        ],
    )


def _lines_by_path(places: Iterable[Place]) -> defaultdict[str, set[int]]:
    lines: defaultdict[str, set[int]] = defaultdict(set)
    for place in places:
        lines[place.path].update([place.line] if place.line and 0 < place.line < 2**31 else [])
    return lines


def _both_ends(stream: bytes) -> str:
    if len(stream) <= STREAM_BYTES:
        return decoded(stream)
    half = STREAM_BYTES // 2
    gap = f"\n[… {len(stream) - 2 * half:,} bytes left out …]\n"
    return decoded(stream[:half]) + gap + decoded(stream[-half:])
