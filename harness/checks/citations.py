"""`evidence`: every place that the report cites is really in the fixture."""

from functools import cache

from harness.checks.report import Fault, Faults, Report
from harness.result import Check
from harness.text import clip, count, decoded

_SKIP = 'skip = { evidence = "why" }'
_ODD_TEXT = f"For a file that is not UTF-8, or whose lines end in CR alone, set {_SKIP}."
NO_FILE = Fault(
    "location", "in a file that is not in the fixture", f"If it rightly cites other files, set {_SKIP}."
)
NO_SUCH_LINE = Fault(
    "location",
    "on a line that the file does not have",
    f"If it counts from zero, set first_line = 0. {_ODD_TEXT}",
)
WRONG_SNIPPET = Fault(
    "location",
    "with a snippet that is not on the cited line",
    "Check first_line. If snippets may begin above the line, set snippet_context = true under [report].\n"
    + _ODD_TEXT,
)


def check_evidence(report: Report) -> Check:
    if not report.spec.path:
        return Check("evidence", "skipped", "no path query")

    @cache
    def lines_of(path: str) -> list[str] | None:
        entry = report.repo.look_up(path)
        if entry is None or entry.kind == "folder":
            return [] if entry else None
        return decoded(entry.data).removesuffix("\n").split("\n")

    faults = Faults(report)
    cited = 0
    for index, finding in enumerate(report.findings):
        for location in finding.locations:
            if type(location.path) is not str or not location.path:
                continue
            cited += 1
            path, line = report.repo.relative(location.path), report.line_of(location)
            lines = lines_of(path)
            if lines is None:
                faults.add(NO_FILE, index, _quoted, location.path)
            elif line is not None and not 1 <= line <= len(lines):
                faults.add(NO_SUCH_LINE, index, _past_end, path, line, len(lines))
            elif type(location.snippet) is str and location.snippet.strip():
                text = "\n".join(lines) if line is None else lines[line - 1]
                if not _quotes(location.snippet, text, report.spec.snippet_context):
                    faults.add(WRONG_SNIPPET, index, _mismatch, path, line, text, location.snippet)
    if not cited:
        return Check("evidence", "skipped", "nothing is cited")
    return faults.failure("evidence") or Check("evidence", "pass", count(cited, "true citation"))


def _quotes(snippet: str, line: str, with_context: bool) -> bool:
    if snippet.lstrip().partition("\n")[0].strip() in line:
        return True
    return with_context and bool(line.strip()) and line.strip() in snippet


def _quoted(text: str) -> str:
    return repr(clip(text.strip(), 100))


def _past_end(path: str, line: int, length: int) -> str:
    return f"{path}:{line}, of {count(length, 'line')}"


def _mismatch(path: str, line: int | None, text: str, snippet: str) -> str:
    return f"{path}:{line or ''} is {_quoted(text)}, but the snippet is {_quoted(snippet)}"
