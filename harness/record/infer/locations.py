"""Guesses how findings cite the fixture, and tries each guess with the evidence check."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import chain, product
from typing import Any

from harness.judge.citations import check_evidence, fixture_file
from harness.judge.parsing import Parsed
from harness.judge.report import Report
from harness.query import Node, query
from harness.record.infer.shape import (
    ITEM,
    Route,
    Shape,
    fields_of,
    has_word,
    is_named,
    last_name,
    names,
    route_text,
    shape_of,
    words_of,
)
from harness.suite.report import ReportSpec

# A shorter text, such as a variable's name, may be on the line by chance.
_TELLING_LENGTH = 12
_LENT = "path of the parent"


def guess_locations(findings: list[Any], sample: Report) -> dict[str, Any]:
    """The `[report]` keys from evidence to first_line. Empty if no field names a file of the fixture."""
    ranked = list(_placements(findings, sample))
    if not ranked:
        return {}
    _, keys, fields = max(ranked, key=lambda placement: placement[0])
    return keys | _guess_line(keys, fields, findings, sample)


def guess_parent(route: Route, findings: list[Any], sample: Report) -> dict[str, Any]:
    """The same keys, for findings that are grouped under their file. `route` leads to the findings."""
    wanted = {id(finding) for finding in findings if type(finding) is dict}
    for length in reversed(range(len(route))):
        parent = route_text(route[:length])
        nodes = query(parent).nodes(sample.document)
        groups = [query(route_text(route[length:])).values(value) for _, value in nodes]
        for keys, paths in _paths_of_parents(nodes, sample):
            # Each finding is lent its parent's path, so that its line and snippet can be tried as usual.
            lent = []
            for path, group in zip(paths, groups, strict=True):
                lent += [finding | {_LENT: path} for finding in group if id(finding) in wanted]
            cites = guess_locations(lent, sample)
            if cites.pop("path", None) == route_text((_LENT,)):
                return {"parent": parent} | keys | cites
    return {}


def _paths_of_parents(nodes: list[Node], sample: Report) -> Iterator[tuple[dict[str, Any], list[Any]]]:
    """Each way in which the parents name files: its keys, and what each parent then names."""
    keys = [at[-1] if at else None for at, _ in nodes]
    if any(map(sample.repo.is_file, keys)):
        yield {"path_is_key": True}, keys
    for field, values in fields_of(value for _, value in nodes).items():
        if any(map(sample.repo.is_file, values)):
            path = query(route_text(field))
            yield {"path": path.text}, [path.first(value) for _, value in nodes]


def has_line_field(findings: list[Any]) -> bool:
    return any(map(_is_line, fields_of(findings).items()))


def has_snippet_field(findings: list[Any]) -> bool:
    return any(last_name(route) == "snippet" and any(values) for route, values in shape_of(findings).items())


def _placements(findings: list[Any], sample: Report) -> Iterator[tuple[Any, dict[str, Any], Shape]]:
    """Each way to reach a path: its rank, its keys, and the fields that a location then has."""
    own = fields_of(findings)
    for route, values in shape_of(findings).items():
        if (route and route[-1] != ITEM) or has_word(route, "remedy-words"):
            continue
        fields = fields_of(values)
        has_line = any(map(_is_line, fields.items()))
        is_evidence = is_named(route, "evidence", "maybe-evidence")
        candidates = {**fields, (): values}
        if has_line and (is_evidence or not has_line_field(findings)):
            candidates = own | candidates  # a location may leave the path to its finding
        for path, cited in candidates.items():
            says_so = has_word((*route, *path), "path-words")
            files = sum(map(sample.repo.is_file, cited))
            if not files or (files < len(cited) and not says_so):
                continue
            keys = {"evidence": route_text(route), "path": route_text(path)}
            covered = 0
            for finding in _read(keys, findings, sample).findings:
                covered += any(sample.repo.is_file(at.path) for at in finding.locations)
            rank = (covered, has_line, is_evidence, -len(route), says_so, -len(path))
            yield rank, keys, fields


def _is_line(field: tuple[Route, list[Any]]) -> bool:
    route, values = field
    if not has_word(route, "line-words") or has_word(route, "not-line-words", "remedy-words"):
        return False
    return all(type(value) is int or (type(value) is str and value.isdigit()) for value in values)


def _guess_line(keys: dict[str, Any], fields: Shape, findings: list[Any], sample: Report) -> dict[str, Any]:
    """A line query that a snippet confirms is best; else one whose lines the files have."""
    lines = [route for route, _ in filter(_is_line, fields.items())]
    plain = set(names("line-words", "beside-line-words"))
    lines.sort(key=lambda route: (len(set(words_of(route)) - plain), -len(fields[route])))
    texts = []
    for route, values in fields.items():
        may_quote = route_text(route) != keys["path"] and not has_word(route, "prose-words", "remedy-words")
        if may_quote and all(type(value) is str for value in values):
            texts.append(route)

    def holds(guess: dict[str, Any]) -> bool:
        return check_evidence(_read(keys | guess, findings, sample)).verdict == "pass"

    numberings = [{"line": route_text(line), "first_line": first} for line, first in product(lines, (1, 0))]
    numberings = list(filter(holds, numberings))
    confirmed = []
    for numbering, text in product(numberings, texts):
        guess = numbering | {"snippet": route_text(text)}
        if not holds(guess | {"snippet_context": True}):
            continue
        says_so = is_named(text, "snippet")
        quotes = list(_quotes(_read(keys | guess, findings, sample)))
        if quotes and (says_so or (len(quotes) >= len(findings) and any(map(_is_telling, quotes)))):
            # A field of another name may quote a whole block the next time.
            context = {} if says_so and holds(guess) else {"snippet_context": True}
            begin_there = sum(snippet.partition("\n")[0].strip() in line for snippet, line in quotes)
            confirmed.append(((len(quotes), says_so, begin_there), guess | context))
    if confirmed:
        return max(confirmed, key=lambda pair: pair[0])[1]
    return numberings[0] if numberings else {}


def _quotes(report: Report) -> Iterator[tuple[str, str]]:
    """Each snippet with the line that it is said to be on."""
    file_at = cache(partial(fixture_file, report.repo))
    for at in chain.from_iterable(finding.locations for finding in report.findings):
        number, snippet = report.line_of(at), at.snippet.strip() if type(at.snippet) is str else ""
        if number and snippet and type(at.path) is str and (file := file_at(report.repo.relative(at.path))):
            yield from ((snippet, line.strip()) for line in file.lines_numbered(number)[:1])


def _is_telling(quote: tuple[str, str]) -> bool:
    snippet, line = quote
    return snippet == line or (min(map(len, quote)) >= _TELLING_LENGTH and not snippet.isidentifier())


def _read(keys: dict[str, Any], findings: list[Any], sample: Report) -> Report:
    compiled: dict[str, Any] = keys | {
        key: query(text) for key, text in keys.items() if isinstance(text, str)
    }
    return Report(ReportSpec(findings=query("$[*]"), **compiled), Parsed(findings, False), sample.repo)
