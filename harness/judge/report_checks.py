"""What must hold of any report.

`schema`: it validates, formats included. `populated`: its findings can be found, and nothing in it is hollow.
`evidence`: every place that it cites is really in the fixture.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

from harness.judge.diagnose import explain_hollow
from harness.judge.json_diff import leaves
from harness.judge.report import KINDS_SHOWN, Fault, Finding, Repo, Report, and_more, failure_of, is_blank
from harness.query import Location, Query, path_text, query, selectors_of, short_text
from harness.result import Check
from harness.text import brief, clip, count, saved_text
from harness.tree import Entry

if TYPE_CHECKING:
    from harness.suite.schema import ReportSchema

MAX_ERRORS = 100_000
_IF_OPTIONAL = 'If a healthy build may leave it out, add "{}" to optional under [report].'
NOT_AN_OBJECT = Fault("finding", "not given as an object", "A query for a list's items ends in [*].")
NO_SEVERITY = Fault("finding", "without a severity", _IF_OPTIONAL.format("severity"), "severity")
UNKNOWN_SEVERITY = Fault("finding", "with an unknown severity", "If it is a real one, add it to severities.")
NO_LOCATION = Fault("finding", "without a location", _IF_OPTIONAL.format("location"), "location")
NULL_LOCATION = Fault("finding", "with null for a location", _IF_OPTIONAL.format("location"))
NO_PATH = Fault("location", "without a path", _IF_OPTIONAL.format("location"), "location")
NO_LINE = Fault("location", "without a line number", _IF_OPTIONAL.format("line"), "line")
NO_SNIPPET = Fault("location", "without a snippet", _IF_OPTIONAL.format("snippet"), "snippet")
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


def check_schema(report: Report, terse: bool = False) -> Check:
    schema = report.spec.schema
    if schema is None:
        return Check("schema", "skipped", "no schema")
    if not report.spec.sampled:
        schema = schema.relaxed
    try:
        if schema.fast.is_valid(report.document):
            return Check("schema", "pass")
        lines = ["not explained"] if terse else _explain_refusal(schema, report.document)
    except ValueError:  # a lone surrogate is valid JSON, but Rust cannot hold it
        lines = _explain(schema, report.document)
    if not lines:
        return Check("schema", "pass")
    message = "\n  ".join([f"the report does not match {schema.path.name}", *lines])
    hint = f"If the change is meant, update {schema.path}."
    with suppress(ValueError):
        if schema.relaxed is not schema and schema.relaxed.fast.is_valid(report.document):
            hint += "\nThese rules are known only from a sample. sampled = false under [report] lifts them."
    return Check("schema", "fail", message, hint)


def _explain(schema: "ReportSchema", document: Any) -> list[str]:
    from jsonschema.exceptions import best_match

    counts: Counter[tuple[str, str]] = Counter()
    examples: dict[tuple[str, str], str] = {}
    for found in islice(schema.explainer.iter_errors(document), MAX_ERRORS):
        error = best_match([found]) if found.context else found
        at = tuple(error.absolute_path)
        rule = error.message if error.validator == "required" else error.validator  # each key is a kind
        kind = (path_text(at, any_index=True), str(rule))
        counts[kind] += 1
        if kind not in examples and len(examples) < KINDS_SHOWN:
            problem = error.message.replace(repr(error.instance), brief(error.instance, 60), 1)
            examples[kind] = f"{path_text(at)}  {clip(problem, 200)}"
    return [example + and_more(counts[kind]) for kind, example in examples.items()]


def _explain_refusal(schema: "ReportSchema", document: Any) -> list[str]:
    """The refusal stands even where jsonschema disagrees, or cannot read a pattern such as \\p{L}."""
    with suppress(Exception):
        if lines := _explain(schema, document):
            return lines
    error = next(schema.fast.iter_errors(document))
    return [f"{path_text(tuple(error.instance_path))}  {clip(error.message, 200)}"]


def check_hollow(report: Report, graalvm: bool | None) -> Check | None:
    """Fails if `{}` stands anywhere outside `allow_empty`. A finding may never be one."""
    if not report.has_empty_object:
        return None
    hollow = [index for index, finding in enumerate(report.findings) if finding.value == {}]
    if hollow:
        total = len(report.findings)
        share = f"all {total:,}" if len(hollow) == total else f"{len(hollow):,} of {total:,}"
        what = "the only finding is an empty object" if total == 1 else f"{share} findings are empty objects"
        message = f"{what}\n  {report.address(hollow[0])}  {{}}{and_more(len(hollow))}"
        # A packed GraalVM image is not recognised as one, so False counts as unknown here.
        return Check("populated", "fail", message, explain_hollow(graalvm or None))
    allowed: set[int] = set()
    for allow in report.spec.allow_empty:
        allowed.update(map(id, allow.values(report.document)))
    places = [at[1:] for at, value in leaves([report.document]) if value == {} and id(value) not in allowed]
    if report.spec.is_implied:
        places = [at for at in places if not at or isinstance(at[-1], int)]
    if not places:
        return None
    example = f"{path_text(places[0])}  {{}}{and_more(len(places))}"
    message = f"the report holds {count(len(places), 'empty object')}\n  {example}"
    return Check("populated", "fail", message, hollow_hint(graalvm, places[0]))


def hollow_hint(graalvm: bool | None, at: Location) -> str:
    setting = f"allow_empty = [{brief(path_text(at, any_index=True), 300)}]"
    return f"{explain_hollow(graalvm)}\nIf {{}} is right there, set {setting} under [report]."


def check_populated(report: Report) -> Check:
    spec = report.spec
    if not spec.findings:
        return Check("populated", "pass", "no empty object")
    problem = _absent_list(spec.findings, report.document, "findings" in spec.optional)
    if not problem and spec.is_sarif and not query("$.runs[*]").values(report.document):
        problem = "there is no run, so nothing was scanned"
    if problem:
        message = f"the findings cannot be found at {spec.findings.text}: {problem}"
        message += f"\n  $  {brief(report.document)}"
        return Check("populated", "fail", message, _IF_OPTIONAL.format("findings"))
    faults = []
    for index, finding in enumerate(report.findings):
        for fault in _faults_of(finding, report):
            shown = finding.severity if fault is UNKNOWN_SEVERITY else finding.value
            faults.append((fault, index, shown))
    passed = Check("populated", "pass", count(len(report.findings), "finding"))
    return failure_of("populated", report, faults) or passed


def lacks(report: Report, part: str) -> bool:
    """Whether `populated` fails for want of this part. A null among the locations does not count."""
    return any(fault.optional == part for finding in report.findings for fault in _faults_of(finding, report))


def _faults_of(finding: Finding, report: Report) -> Iterator[Fault]:
    spec, optional = report.spec, report.spec.optional
    if type(finding.value) is not dict:
        yield NOT_AN_OBJECT
        return
    severity, known = finding.severity, spec.severities
    if is_blank(severity):
        if spec.severity and "severity" not in optional:
            yield NO_SEVERITY
    elif type(severity) not in (str, int, float) or (known and str(severity) not in known):
        yield UNKNOWN_SEVERITY
    if spec.evidence and not finding.locations and "location" not in optional:
        yield NO_LOCATION
    elif finding.has_null_location and (spec.is_sarif or "location" not in optional):
        yield NULL_LOCATION
    for location in finding.locations:
        path, line, snippet = location.path, location.line, location.snippet
        if spec.path and not _is_text(path) and not ("path" in optional and is_blank(path)):
            yield NO_PATH
        if spec.line and report.line_of(location) is None and not ("line" in optional and is_blank(line)):
            yield NO_LINE
        if spec.snippet and not _is_text(snippet) and not ("snippet" in optional and is_blank(snippet)):
            yield NO_SNIPPET


def _is_text(value: Any) -> bool:
    return type(value) is str and bool(value.strip())


def _absent_list(findings: Query, document: Any, may_be_absent: bool) -> str | None:
    """Walk the query a segment at a time: matching nothing must mean an empty list, not a missing one."""
    prefix, parents = "$", [document]
    for segment in findings.segments:
        is_slice = segment[1:].lstrip("-0123456789").startswith(":")
        if is_slice or segment.startswith(("[*", "[?")):
            kinds = (list, dict) if ".*" in findings.text else (list,)
            for parent in parents:
                if type(parent) not in kinds and not (may_be_absent and parent is None):
                    return f"{short_text(prefix)} is {brief(parent, 40)}, not a list"
        elif not may_be_absent:
            wanted = 1 if segment.startswith("..") else len(parents)
            for selector in selectors_of(segment):
                if len(query(prefix + selector).values(document)) < wanted:
                    return f"there is no {short_text(prefix + selector)}"
        prefix += segment
        parents = query(prefix).values(document)
    return None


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
