"""Keeps enough of a failed run to understand it without the machine, and no more."""

from harness.judge.outcome import StepRun
from harness.redaction import excerpt
from harness.result import Evidence, SourceFile
from harness.suite.case import Place
from harness.text import decoded

STREAM_BYTES = 8_000
SOURCE_BYTES = 12_000
SOURCE_FILES = 6
FINDINGS_READ = 200


def failure_context(run: StepRun) -> Evidence:
    seen = run.seen
    return Evidence(
        command=list(seen.command),
        stdout=_both_ends(seen.stdout),
        stderr=_both_ends(seen.stderr),
        report_file=None if seen.report_file is None else _both_ends(seen.report_file),
        sources=_sources(run),
    )


def _sources(run: StepRun) -> list[SourceFile]:
    """A few text files of the fixture: the expected ones, the cited ones, then any that is not hidden."""
    expected = [place for wanted in run.step.findings for place in wanted.at or ()]
    cited: list[Place] = []
    if run.report:
        for finding in run.report.findings[:FINDINGS_READ]:
            cited += run.report.places(finding)
    paths = sorted(place.path for place in expected) + sorted(place.path for place in cited)
    paths += [path for path in run.seen.before if "/." not in f"/{path}"]
    sources = []
    for path in dict.fromkeys(paths):
        entry = run.seen.before.get(path)
        if entry is None or entry.kind != "file" or b"\0" in entry.data[:1000]:
            continue
        text = excerpt(decoded(entry.data[: 2 * SOURCE_BYTES]), 0, SOURCE_BYTES)
        sources.append(SourceFile(path, text, _lines_in(path, cited), _lines_in(path, expected)))
        if len(sources) == SOURCE_FILES:
            break
    return sources


def _lines_in(path: str, places: list[Place]) -> list[int]:
    return sorted({line for name, line in places if name == path and line and 0 < line < 2**31})


def _both_ends(stream: bytes) -> str:
    if len(stream) <= STREAM_BYTES:
        return decoded(stream)
    half = STREAM_BYTES // 2
    start, end = decoded(stream[: 2 * STREAM_BYTES]), decoded(stream[-2 * STREAM_BYTES :])
    gap = f"\n[… {len(stream) - STREAM_BYTES:,} bytes left out …]\n"
    return excerpt(start, 0, half) + gap + excerpt(end, max(0, len(end) - half), len(end))
