"""A parsed report, seen through the suite's queries as findings and locations."""

import ntpath
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from msgspec import Struct

from harness.judge import sarif
from harness.judge.parsing import Parsed
from harness.query import Node, Query, path_text, query
from harness.result import Check
from harness.suite.case import Place
from harness.suite.report import PARENT_KEY, ReportSpec
from harness.text import brief, clip, count
from harness.tree import Entry


class Repo(Struct, eq=False):
    """The scanned folder as the binary saw it: turns each way of citing a file into one."""

    root: str
    look_up: Callable[[str], Entry | None]
    windows: bool = False
    may_have_moved: bool = False  # it was scanned at another time, and perhaps under another path
    _known: dict[str, str] = {}

    def relative(self, cited: str) -> str:
        """The path from the root. One that leads outside is returned as cited."""
        if cited not in self._known:
            path = self._relative(cited)
            if "%" in cited and not self.look_up(path):  # a relative URI, as SARIF has them
                path = self._relative(unquote(cited))
            self._known[cited] = path
        return self._known[cited]

    def is_file(self, cited: Any) -> bool:
        entry = self.look_up(self.relative(cited)) if type(cited) is str else None
        return entry is not None and entry.kind == "file"

    def accepts_absolute(self, absolute: str) -> bool:
        """False for a path outside a folder that may have moved: it may be the folder's old path."""
        return not self.may_have_moved or self.relative(absolute) != absolute

    def _relative(self, cited: str) -> str:
        path = cited
        if cited.startswith("file:"):
            path = unquote(cited.removeprefix("file:").removeprefix("//localhost").removeprefix("//"))
            if self.windows and ntpath.splitdrive(path[1:])[0]:
                path = path[1:]
        paths: Any = ntpath if self.windows else posixpath
        root = paths.join(paths.normpath(self.root), "")
        whole = paths.join(paths.normpath(paths.join(root, path.removeprefix("\\\\?\\"))), "")
        if not paths.normcase(whole).startswith(paths.normcase(root)):
            return cited
        return str(whole[len(root) : -1].replace(paths.sep, "/")) or "."


NO_REPO = Repo("/", lambda path: None, may_have_moved=True)


class Citation(Struct, gc=False):
    """The values as the report gave them, None where absent."""

    path: Any
    line: Any
    snippet: Any


class Finding(Struct, gc=False):
    value: Any
    severity: Any
    locations: list[Citation]
    has_null_location: bool = False


class Report:
    def __init__(self, spec: ReportSpec, parsed: Parsed, repo: Repo = NO_REPO) -> None:
        self.spec = spec
        self.document = parsed.document
        self.has_empty_object = parsed.has_empty_object
        self.repo = repo
        self._view = self.document  # what the queries for findings read
        if spec.is_sarif:
            self._view = sarif.expanded(self.document, repo.accepts_absolute)
        self.findings = [self._finding(value, parent) for value, parent in self._with_parents()]

    def through(self, spec: ReportSpec) -> "Report":
        """The same document under other queries."""
        return Report(spec, Parsed(self.document, self.has_empty_object), self.repo)

    def _with_parents(self) -> Iterator[tuple[Any, Any]]:
        """Each finding, with the innermost match of `parent` that holds it."""
        spec = self.spec
        if spec.findings is None:
            return
        if spec.parent is None:
            yield from ((value, None) for value in spec.findings.values(self._view))
            return
        parents = dict(spec.parent.nodes(self._view))
        if spec.path_is_key:
            parents = {at: {PARENT_KEY: at[-1]} for at in parents if at}
        for at, value in spec.findings.nodes(self._view):
            while at and at not in parents:
                at = at[:-1]
            yield value, parents.get(at)

    def errors(self) -> list[Node]:
        """The tool's own failures. A blank value, such as `"error": null`, is none."""
        if self.spec.errors is None:
            return []
        found = self.spec.errors.nodes(self.document)
        segments = self.spec.errors.segments
        if len(segments) > 1 and segments[-1] == "[*]" and segments[-2].endswith("']"):
            # `$.errors[*]` matches nothing in `"errors": "out of memory"`, which is an error all the same.
            for at, value in query("$" + "".join(segments[:-1])).nodes(self.document):
                if not isinstance(value, dict | list):
                    found.append((at, value))
        return [(at, value) for at, value in found if value]

    def line_of(self, location: Citation) -> int | None:
        """Counted from 1, or None if the report gave no whole number."""
        line = location.line
        if type(line) is str and line.isascii() and line.isdigit() and len(line) < 16:
            line = int(line)
        return line + 1 - self.spec.first_line if type(line) is int else None

    def places(self, finding: Finding) -> frozenset[Place]:
        cited = (location for location in finding.locations if type(location.path) is str)
        return frozenset(Place(self.repo.relative(at.path), self.line_of(at)) for at in cited)

    def address(self, index: int) -> str:
        """Where a finding stands in the report. Slow: for messages only."""
        assert self.spec.findings
        return path_text(self.spec.findings.nodes(self._view)[index][0])

    def _finding(self, value: Any, parent: Any) -> Finding:
        spec = self.spec
        given = spec.evidence.values(value) if spec.evidence else []
        locations = []
        for at in given:
            if at is not None:
                path = _read(spec.path, at, value, parent)
                locations.append(Citation(path, _read(spec.line, at, value), _read(spec.snippet, at, value)))
        # A null in a list of locations is one that was lost. A single field may rightly be null.
        has_null = bool(spec.evidence and None in given and spec.evidence.segments[-1:] == ["[*]"])
        # In SARIF, those that are rightly in no file are gone already.
        if "location" in spec.optional and spec.path and not spec.is_sarif:
            locations = [location for location in locations if not is_blank(location.path)]
        severity = spec.severity.first(value) if spec.severity else None
        return Finding(value, severity, locations, has_null)


def is_blank(value: Any) -> bool:
    return value is None or (type(value) is str and not value.strip())


def sorted_places(places: frozenset[Place]) -> list[str]:
    return [str(place) for place in sorted(places, key=lambda place: (place.path, place.line or 0))]


def _read(field: Query | None, *holders: Any) -> Any:
    """From the innermost holder that has it."""
    if field:
        for holder in holders:
            if (value := field.first(holder)) is not None:
                return value
    return None


KINDS_SHOWN = 3


class Fault(NamedTuple):
    noun: str  # what is counted
    problem: str  # follows the count: "without a severity"
    hint: str = ""
    optional: str = ""  # the word under `optional` that allows it


def failure_of(check: str, report: Report, faults: Iterable[tuple[Fault, int, Any]]) -> Check | None:
    """Counts faults by kind, and shows one of each. Each comes with its finding's index and what to show."""
    kinds = defaultdict(list)
    for fault, index, shown in faults:
        kinds[fault].append((index, shown))
    lines = []
    for fault, found in list(kinds.items())[:KINDS_SHOWN]:
        index, shown = found[0]
        example = shown if isinstance(shown, str) else brief(shown)
        lines.append(f"{count(len(found), fault.noun)} {fault.problem}")
        lines.append(f"  {report.address(index)}  {clip(example, 400)}{and_more(len(found))}")
    return Check(check, "fail", "\n".join(lines), next(iter(kinds)).hint) if kinds else None


def and_more(total: int) -> str:
    return f"   (and {total - 1:,} more)" if total > 1 else ""
