"""`evidence`: every place that the report cites is really in the fixture."""

import re
from collections import defaultdict
from collections.abc import Collection

from harness.judge.report import Fault, Repo, Report, failure_of
from harness.result import Check
from harness.text import clip, count, saved_text
from harness.tree import Entry

_OF_OTHER_FILES = 'If it rightly cites other files, set skip = { evidence = "why" }.'
_OF_LINES = (
    "If it counts lines from zero, set first_line = 0 under [report].\n"
    "If snippets may begin above the line, set snippet_context = true."
)
NO_FILE = Fault("location", "in a file that is not in the fixture", _OF_OTHER_FILES)
NO_SUCH_LINE = Fault("location", "on a line that the file does not have", _OF_LINES)
WRONG_SNIPPET = Fault("location", "with a snippet that is not on the cited line", _OF_LINES)

# What tools make of a byte that is not UTF-8: U+FFFD, a Latin-1 letter, a question mark or an escape.
_LOST_IN_DECODING = r"[^\x00-\x7f]|\?|\\x[0-9a-fA-F]{2}|\\[23][0-7]{2}"
_FEW_SNIPPETS = 200  # up to here, a search for each is quicker than one pass for all
_PREFIX_LENGTH = 8


class FixtureFile:
    """A fixture file as a tool may have read it."""

    def __init__(self, entry: Entry) -> None:
        self.text = saved_text(entry.data, "replace")
        self._is_lossy = "\ufffd" in self.text
        texts = [self.text]
        if self.text.count("\r") > self.text.count("\r\n"):  # some tools end a line at a lone CR, some do not
            texts.insert(0, self.text.replace("\r\n", "\n").replace("\r", "\n"))
        self.numberings = [text.removesuffix("\n").split("\n") for text in texts]
        if entry.kind == "folder":  # it may be cited, but has no line
            self.numberings = [[]]

    def lines_numbered(self, number: int) -> list[str]:
        return [lines[number - 1] for lines in self.numberings if 1 <= number <= len(lines)]

    def quotes(self, snippet: str, line: str, with_context: bool) -> bool:
        line = self._comparable(line)
        if self._first_line(snippet) in line:
            return True
        return with_context and bool(line.strip()) and line.strip() in self._comparable(snippet)

    def lacks(self, snippets: Collection[str], with_context: bool) -> set[str]:
        """The snippets that are nowhere in the file."""
        text = self._comparable(self.text)
        absent = _absent({self._first_line(snippet) for snippet in snippets}, text)
        lacking = {snippet for snippet in snippets if self._first_line(snippet) in absent}
        if with_context and (whole_file := text.strip()):
            return {snippet for snippet in lacking if whole_file not in self._comparable(snippet)}
        return lacking

    def _first_line(self, snippet: str) -> str:
        first_line = snippet.lstrip("\ufeff").lstrip().partition("\n")[0].partition("\r")[0]
        return self._comparable(first_line).strip()

    def _comparable(self, text: str) -> str:
        return re.sub(_LOST_IN_DECODING, "", text) if self._is_lossy else text


def fixture_file(repo: Repo, path: str) -> FixtureFile | None:
    entry = repo.look_up(path)
    return None if entry is None else FixtureFile(entry)


def check_evidence(report: Report) -> Check:
    if not report.spec.path:
        return Check("evidence", "skipped", "no path query")
    sources: dict[str, FixtureFile | None] = {}
    with_context = report.spec.snippet_context
    faults = []
    cited = 0
    without_line: defaultdict[tuple[str, FixtureFile], list[tuple[int, str]]] = defaultdict(list)
    for index, finding in enumerate(report.findings):
        for location in finding.locations:
            if type(location.path) is not str or not location.path:
                continue
            cited += 1
            path, line = report.repo.relative(location.path), report.line_of(location)
            snippet = location.snippet if type(location.snippet) is str and location.snippet.strip() else ""
            if path not in sources:
                sources[path] = fixture_file(report.repo, path)
            if (source := sources[path]) is None:
                faults.append((NO_FILE, index, _quoted(location.path)))
            elif line is None:
                if snippet:
                    without_line[path, source].append((index, snippet))
            elif not (texts := source.lines_numbered(line)):
                length = count(len(source.numberings[0]), "line")
                faults.append((NO_SUCH_LINE, index, f"{path}:{line}, of {length}"))
            elif snippet and not any(source.quotes(snippet, text, with_context) for text in texts):
                shown = f"{path}:{line} is {_quoted(texts[0])}, but the snippet is {_quoted(snippet)}"
                faults.append((WRONG_SNIPPET, index, shown))
    for (path, source), quoted in without_line.items():
        lacking = source.lacks({snippet for _, snippet in quoted}, with_context)
        for index, snippet in quoted:
            if snippet in lacking:
                shown = f"{path}: is {_quoted(source.text[:1000])}, but the snippet is {_quoted(snippet)}"
                faults.append((WRONG_SNIPPET, index, shown))
    if not cited:
        return Check("evidence", "skipped", "nothing is cited")
    return failure_of("evidence", report, faults) or Check("evidence", "pass", count(cited, "true citation"))


def check_line_numbers(report: Report) -> Check | None:
    """What can be told without the files. Line 0 may stand for a whole file, but no line is below that."""
    faults = []
    for index, finding in enumerate(report.findings):
        for location in finding.locations:
            if type(location.line) is int and location.line < 0:
                faults.append((Fault("location", "with a negative line"), index, location.line))
    return failure_of("evidence", report, faults)


def _absent(needles: set[str], text: str) -> set[str]:
    """Many needles are sought in one pass, as a search for each would take quadratic time."""
    if len(needles) <= _FEW_SNIPPETS:
        return {needle for needle in needles if needle not in text}
    missing = needles - {"", *map(str.strip, text.split("\n"))}
    for size in {min(len(needle), _PREFIX_LENGTH) for needle in missing}:
        lengths_by_prefix = defaultdict(set)
        for needle in missing:
            if min(len(needle), _PREFIX_LENGTH) == size:
                lengths_by_prefix[needle[:size]].add(len(needle))
        for start in range(len(text)):
            for length in lengths_by_prefix.get(text[start : start + size], ()):
                missing.discard(text[start : start + length])
    return missing


def _quoted(text: str) -> str:
    return repr(clip(text.strip(), 100))
