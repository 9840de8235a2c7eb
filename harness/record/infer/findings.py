"""Guesses which list in a report holds the findings, which the tool's errors, and what a finding says.

Each guess at how findings cite the fixture is tried with the evidence check.
"""

import re
from collections.abc import Collection, Iterator
from functools import cache, partial
from itertools import chain, product
from pathlib import Path
from typing import Any

import msgspec

from harness.judge.parsing import Parsed
from harness.judge.report import Report
from harness.judge.report_checks import check_evidence, fixture_file
from harness.query import Node, query
from harness.record.infer.shape import (
    ITEM,
    MEMBER,
    Route,
    Shape,
    fields_of,
    has_word,
    is_named,
    last_name,
    lists_of_objects,
    names,
    route_text,
    shape_of,
    words_of,
)
from harness.suite.model import ReportTable
from harness.suite.report import ReportReader, ReportSpec

_ENOUGH = 2  # a list's score
_LONGEST_LABEL = 200
_TELLING_LENGTH = 12  # a shorter text, such as a variable's name, may be on a line by chance
_LENT = "path of the parent"


def guess_list(sample: Report) -> Route | None:
    """None for a report that is other data, such as a list of packages."""
    shape = _shape_by_file(sample)
    scores = {}
    for route in lists_of_objects(shape):
        cites = guess_locations(shape[route], sample)
        if _may_be_findings(route, shape[route], cites) and not _is_beside_findings(route, shape):
            scores[route] = _score(route, shape[route], cites)
    best = max(scores, key=lambda route: (scores[route], len(shape[route])), default=None)
    if best and scores[best] >= _ENOUGH:
        return best
    return (ITEM,) if (ITEM,) in scores else None


def _shape_by_file(sample: Report) -> Shape:
    return shape_of([sample.document], lambda value: is_keyed_by_file(value, sample))


def is_keyed_by_file(value: dict[str, Any], sample: Report) -> bool:
    files = [key for key in value if sample.repo.is_file(key)]
    return bool(files) and (len(files) == len(value) or not all(map(str.isidentifier, files)))


def _score(route: Route, entries: list[Any], cites: dict[str, Any]) -> int:
    return (
        2 * bool(guess_severity(entries))
        + bool(guess_rule(entries))
        + 2 * (bool(cites) or MEMBER in route)
        + ("line" in cites or any(_line_fields(fields_of(entries))))
        + (route == (ITEM,))
        + 2 * is_named(route, "findings")
        - 3 * (is_named(route, "not-findings") and MEMBER not in route)
    )


def _is_beside_findings(route: Route, shape: Shape) -> bool:
    """`errors` beside `issues` is what went wrong. Alone, or beside `warnings`, it is what was found."""
    if not is_named(route, "errors"):
        return False
    beside = [other for other in shape if other[-1:] == (ITEM,) and other[:-2] == route[:-2]]
    return any(is_named(other, "findings") and last_name(other) != "warnings" for other in beside)


def _may_be_findings(route: Route, entries: list[Any], cites: dict[str, Any]) -> bool:
    """Judged by names where it can be, since a broken build has nulls for values."""
    fields = {last_name(field) for field in shape_of(entries) if ITEM not in field}
    if not any(entries) or "line" in cites or fields & {"severity", *names("rule", "evidence")}:
        return True
    severity = guess_severity(entries)
    if severity and ladders_with(fields_of(entries)[severity]):
        return True
    has_message = bool(fields & {"message", "msg"})
    has_place = bool(cites) or any(_line_fields(fields_of(entries)))
    signs = is_named(route, "findings", "errors") + has_message + has_place
    return signs >= 2 or (has_message and "code" in fields)


def is_one_finding(sample: Report) -> bool:
    """Then the report is JSON Lines that happens to have one line."""
    if type(sample.document) is not dict:
        return False
    severity = guess_severity([sample.document])
    route = guess_list(sample)
    # A lone finding has lists of its own, of places or remedies.
    if route is not None and (not severity or is_named(route, "findings")):
        return False
    is_labelled = bool(severity or guess_rule([sample.document]))
    return is_labelled and "line" in guess_locations([sample.document], sample)


def findings_query(route: Route, sample: Report) -> str:
    """The list's query, with a filter if only some of its entries are findings."""
    text = route_text(route)
    if len(route) > 1 and route[-2] in ("errors", "warnings"):  # some tools keep a list for each
        holders = query(route_text(route[:-2])).values(sample.document)
        lists = [query(name).first(holder) for holder in holders for name in ("$.errors", "$.warnings")]
        if all(type(each) is list for each in lists):
            return f"{route_text(route[:-2])}['errors','warnings'][*]"
    entries = query(text).values(sample.document)
    cites = guess_locations(entries, sample)
    test = cites and (_event_test(entries, cites) or _summary_test(entries, cites))
    return f"{text.removesuffix('[*]')}[?{test}]" if test else text


def _event_test(entries: list[Any], cites: dict[str, Any]) -> str | None:
    """For a stream of events, such as begin, match and end. Those that cite a line are the findings."""
    if "line" not in cites:
        return None
    evidence, line = query(cites["evidence"]), query(cites["line"])
    with_a_line = [entry for entry in entries if any(map(line.values, evidence.values(entry)))]
    for name in names("event"):
        if not all(type(entry) is dict and _is_word(entry.get(name)) for entry in entries):
            continue
        placed = {entry[name] for entry in with_a_line} - {"context"}
        others = [entry for entry in entries if entry[name] not in placed]
        if placed and others and not guess_severity(others) and not guess_message(others):
            return " || ".join(f"@.{name} == '{kind}'" for kind in sorted(placed))
    return None


def _summary_test(entries: list[Any], cites: dict[str, Any]) -> str | None:
    """For a list that also holds entries which cite nothing and name no rule."""
    marker = cites["path"] if cites["evidence"] == "$" else cites["evidence"].removesuffix("[*]")
    placed = [entry for entry in entries if query(marker).values(entry)]
    others = [entry for entry in entries if not query(marker).values(entry)]
    if not others or {} in others:
        return None
    rule, fields = guess_rule(placed), fields_of(others)
    if rule in fields and last_name(rule) not in ("type", "kind", "message", "description"):
        return None
    test = f"@{marker[1:]}"  # an entry that has a place is a finding, whatever else it says
    for route, words in fields.items():
        if all(map(_is_word, words)) and len(words) == len(others) and route in fields_of(placed):
            unlike = " && ".join(f"@{route_text(route)[1:]} != '{word}'" for word in sorted(set(words)))
            return f"{test} || {unlike}"
    return test


def _is_word(value: Any) -> bool:
    return type(value) is str and value.replace("-", "").replace("_", "").isalpha()


def guess_errors(findings: Route, findings_text: str, sample: Report) -> str | None:
    """The query for the tool's own failures. They stand beside the findings, or above them."""
    for route, values in _shape_by_file(sample).items():
        if not is_named(route, "errors") or route[-1] in (ITEM, MEMBER):
            continue
        is_above = findings[: len(route) - 1] == route[:-1] and len(route) < len(findings)
        holds_findings = findings[: len(route)] == route or f"'{route[-1]}'," in findings_text
        if not is_above or holds_findings:
            continue
        if list in map(type, values):
            return route_text((*route, ITEM))
        if all(value in (None, "", {}) for value in values):
            return route_text(route)
    return None


def guess_severity(findings: list[Any]) -> Route | None:
    ranks = {}
    for route, values in fields_of(findings).items():
        words = words_of(route)
        if bool in map(type, values) or "confidence" in words:
            continue
        is_known, says_so = bool(ladders_with(values)), has_word(route, "severity-words")
        if says_so or (is_known and is_named(route, "maybe-severity")):
            ranks[route] = is_known, "severity" in words, says_so, len(values), -len(route)
    return max(ranks, key=ranks.__getitem__, default=None)


def ladders_with(values: Collection[Any]) -> list[list[str]]:
    spelt = []
    for words in names("ladders"):
        spelt += [words.split(), words.upper().split(), words.title().split()]
    seen = set(map(str, values))
    return [ladder for ladder in spelt if seen and seen <= set(ladder)]


def guess_rule(findings: list[Any], taken: Collection[str] = ()) -> Route | None:
    """The field that says which finding this is. `taken` holds the queries that may not be it."""
    for route, name, values in _fields_named(findings, names("rule", "maybe-rule")):
        if route_text(route) not in taken and all(_is_label(value, name) for value in values):
            return route
    return None


def guess_message(findings: list[Any]) -> Route | None:
    """The field that tells a person what was found. Every finding has it."""
    for route, name, values in _fields_named(findings, names("message")):
        is_filled = len(values) == len(findings) and all(type(value) is str and value for value in values)
        if is_filled and (len(route) == 1 or name.startswith("message")):
            return route
    return None


def _fields_named(findings: list[Any], known: list[str]) -> list[tuple[Route, str, list[Any]]]:
    """The commonest first, and then the best named. `rule.id` is known as ruleid, or failing that as id."""
    fields = []
    for route, values in fields_of(findings).items():
        if spellings := [name for name in ("".join(words_of(route[-2:])), last_name(route)) if name in known]:
            fields.append((route, spellings[0], values))
    return sorted(fields, key=lambda field: (-len(field[2]), known.index(field[1]), len(field[0])))


def _is_label(value: Any, name: str) -> bool:
    if type(value) is int:
        return name != "id"  # a running number
    if type(value) is not str or not 0 < len(value) <= _LONGEST_LABEL or "\n" in value:
        return False
    is_source_code = name in ("code", "source") and " " in value
    return not is_source_code and not re.search(r"[0-9a-f]{12}|\d\d:\d\d:\d\d", value)  # a hash or a time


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


def _placements(findings: list[Any], sample: Report) -> Iterator[tuple[Any, dict[str, Any], Shape]]:
    """Each way to reach a path: its rank, its keys, and the fields that a location then has."""
    own = fields_of(findings)
    for route, values in shape_of(findings).items():
        if (route and route[-1] != ITEM) or has_word(route, "remedy-words"):
            continue
        fields = fields_of(values)
        has_line = any(_line_fields(fields))
        is_evidence = is_named(route, "evidence", "maybe-evidence")
        candidates = {**fields, (): values}
        if has_line and (is_evidence or not any(_line_fields(own))):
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


def _line_fields(fields: Shape) -> Iterator[Route]:
    for route, values in fields.items():
        says_so = has_word(route, "line-words") and not has_word(route, "not-line-words", "remedy-words")
        if says_so and all(type(line) is int or (type(line) is str and line.isdigit()) for line in values):
            yield route


def _guess_line(keys: dict[str, Any], fields: Shape, findings: list[Any], sample: Report) -> dict[str, Any]:
    """A line query that a snippet confirms is best; else one whose lines the files have."""
    lines = list(_line_fields(fields))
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
    return Report(spec_of({"findings": "$[*]"} | keys), Parsed(findings, False), sample.repo)


def spec_of(keys: dict[str, Any], inherited: ReportSpec | None = None) -> ReportSpec:
    return ReportReader().read(msgspec.convert(keys, ReportTable), Path(), inherited)
