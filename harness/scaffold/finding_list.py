"""Guesses which list in a report holds the findings, and which of its entries are only a summary."""

import re
from typing import Any

from harness.query import query
from harness.scaffold.labels import guess_rule, guess_severity
from harness.scaffold.locations import guess_locations
from harness.scaffold.sample import Sample
from harness.scaffold.shape import ITEM, MEMBER, Route, Shape, fields_of, last_name, route_text, shape_of

LIKELY_NAMES = {
    *("findings", "results", "issues", "violations", "diagnostics", "problems", "messages", "matches"),
    *("vulnerabilities", "offenses", "alerts", "comments", "warnings"),
}
_UNLIKELY_NAMES = {"rules", "files", "scanned", "skipped", "ignored", "suppressed", "plugins"}
_ENOUGH = 2


def guess_list(sample: Sample) -> Route | None:
    shape = shape_of([sample.document], lambda value: is_keyed_by_file(value, sample))
    scores = {
        route: _score(route, entries, sample)
        for route, entries in shape.items()
        if route[-1:] == (ITEM,) and all(type(entry) is dict for entry in entries)
    }
    best = max(scores, key=lambda route: (scores[route], len(shape[route])), default=None)
    if best is not None and scores[best] >= _ENOUGH:
        return best
    return (ITEM,) if (ITEM,) in scores else None


def is_keyed_by_file(value: dict[str, Any], sample: Sample) -> bool:
    return any(sample.is_file(key) and not key.isidentifier() for key in value) or (
        bool(value) and all(map(sample.is_file, value))
    )


def is_one_finding(sample: Sample) -> bool:
    """Then the report is JSON Lines that happens to have one line."""
    if type(sample.document) is not dict or guess_list(sample) not in (None, *_own_lists(sample)):
        return False
    labelled = guess_severity([sample.document]) or guess_rule([sample.document])
    return bool(labelled) and "line" in guess_locations([sample.document], sample)


def findings_query(route: Route, sample: Sample) -> str:
    """The list's query, with a filter if some entries cite nothing and name no rule."""
    text = route_text(route)
    entries = query(text).values(sample.document)
    cites = guess_locations(entries, sample)
    if not cites:
        return text
    marker = cites["path"] if cites["evidence"] == "$" else cites["evidence"].removesuffix("[*]")
    placed = [entry for entry in entries if query(marker).values(entry)]
    others = [entry for entry in entries if not query(marker).values(entry)]
    rule = guess_rule(placed)
    names_a_rule = rule and last_name(rule) not in ("type", "kind", "message", "description")
    if not others or {} in others or (rule and names_a_rule and rule in fields_of(others)):
        return text
    # An entry that has a place is a finding, whatever else it says.
    tests = [f"@{marker[1:]}", *_unlike(fields_of(others), fields_of(placed), len(others))[:1]]
    return f"{text.removesuffix('[*]')}[?{' || '.join(tests)}]"


def _unlike(summaries: Shape, findings: Shape, total: int) -> list[str]:
    """Filters that no summary passes: each is on a field that gives an entry's kind in one word."""
    return [
        " && ".join(f"@{route_text(route)[1:]} != '{word}'" for word in sorted(set(words)))
        for route, words in summaries.items()
        if len(words) == total
        and all(type(word) is str and re.fullmatch(r"[A-Za-z_-]+", word) for word in words)
        and route in findings
    ]


def _own_lists(sample: Sample) -> list[Route]:
    """The lists of a lone finding that hold its places or remedies."""
    lists = [route for route in shape_of([sample.document]) if route[-1:] == (ITEM,)]
    has_severity = guess_severity([sample.document])
    return [route for route in lists if has_severity and last_name(route) not in LIKELY_NAMES]


def _score(route: Route, entries: list[Any], sample: Sample) -> int:
    cites = guess_locations(entries, sample)
    name = last_name(route)
    return (
        2 * bool(guess_severity(entries))
        + bool(guess_rule(entries))
        + 2 * (bool(cites) or MEMBER in route)
        + ("line" in cites)
        + (route == (ITEM,))
        + 2 * (name in LIKELY_NAMES)
        - 3 * (name in _UNLIKELY_NAMES and MEMBER not in route)
    )
