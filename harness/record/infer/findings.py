"""Guesses which list in a report holds the findings, which the tool's errors, and what labels a finding."""

import re
from collections.abc import Collection
from typing import Any

from harness.judge.report import Report
from harness.query import query
from harness.record.infer.locations import guess_locations, has_line_field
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

_ENOUGH = 2  # a list's score
_LONGEST_LABEL = 200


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
        + ("line" in cites or has_line_field(entries))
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
    if severity and _ladders_with(fields_of(entries)[severity]):
        return True
    has_message = bool(fields & {"message", "msg"})
    has_place = bool(cites) or has_line_field(entries)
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
    if both := _errors_and_warnings(route, sample):
        return both
    entries = query(text).values(sample.document)
    cites = guess_locations(entries, sample)
    test = cites and (_event_test(entries, cites) or _summary_test(entries, cites))
    return f"{text.removesuffix('[*]')}[?{test}]" if test else text


def _errors_and_warnings(route: Route, sample: Report) -> str | None:
    """Some tools keep a list for each."""
    if len(route) < 2 or route[-2] not in ("errors", "warnings"):
        return None
    holder = route_text(route[:-2])
    for value in query(holder).values(sample.document):
        if any(type(query(each).first(value)) is not list for each in ("$.errors", "$.warnings")):
            return None
    return f"{holder}['errors','warnings'][*]"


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
        is_known, says_so = bool(_ladders_with(values)), has_word(route, "severity-words")
        if says_so or (is_known and is_named(route, "maybe-severity")):
            ranks[route] = is_known, "severity" in words, says_so, len(values), -len(route)
    return max(ranks, key=ranks.__getitem__, default=None)


def ladder_of(severities: Collection[Any]) -> list[str] | None:
    """None unless the values fit exactly one ladder."""
    ladders = _ladders_with(severities)
    return ladders[0] if len(ladders) == 1 else None


def _ladders_with(values: Collection[Any]) -> list[list[str]]:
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
