"""Keeps enough of a failed run to understand it without the machine, and no more."""

from collections import defaultdict
from collections.abc import Iterable

from harness.judge.step_run import StepRun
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
    expected: defaultdict[str, set[int]] = defaultdict(set)
    cited: defaultdict[str, set[int]] = defaultdict(set)
    for wanted in run.step.findings:
        _add_lines(expected, wanted.at or ())
    if run.report:
        for finding in run.report.findings[:FINDINGS_READ]:
            _add_lines(cited, run.report.places(finding))
    sources = []
    others = [path for path in run.seen.before if not _is_hidden(path)]
    for path in dict.fromkeys([*sorted(expected), *sorted(cited), *others]):
        entry = run.seen.before.get(path)
        if entry is None or entry.kind != "file" or b"\0" in entry.data[:1000]:
            continue
        text = excerpt(decoded(entry.data[: 2 * SOURCE_BYTES]), 0, SOURCE_BYTES)
        sources.append(SourceFile(path, text, sorted(cited[path]), sorted(expected[path])))
        if len(sources) == SOURCE_FILES:
            break
    return sources


def _is_hidden(path: str) -> bool:
    *folders, name = path.split("/")
    return name.startswith(".") or ".git" in folders


def _add_lines(lines_by_path: defaultdict[str, set[int]], places: Iterable[Place]) -> None:
    for place in places:
        lines = lines_by_path[place.path]  # a file counts even where no line is named
        if place.line and 0 < place.line < 2**31:
            lines.add(place.line)


def _both_ends(stream: bytes) -> str:
    if len(stream) <= STREAM_BYTES:
        return decoded(stream)
    half = STREAM_BYTES // 2
    gap = f"\n[… {len(stream) - 2 * half:,} bytes left out …]\n"
    end = decoded(stream[-2 * STREAM_BYTES :])
    return (
        excerpt(decoded(stream[: 2 * STREAM_BYTES]), 0, half)
        + gap
        + excerpt(end, max(0, len(end) - half), len(end))
    )
