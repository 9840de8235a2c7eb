"""Guesses which list in a report holds the findings, and the fields that label one."""

import re
from collections.abc import Collection
from typing import Any

from harness.authoring.infer.locations import guess_locations
from harness.authoring.infer.sample import Sample
from harness.authoring.infer.shape import (
    ITEM,
    MEMBER,
    Route,
    Shape,
    fields_of,
    last_name,
    route_text,
    shape_of,
    words_of,
)
from harness.query import query

# Lowest first. Each holds every word that tools of its family use, since one report shows only some.
_LADDERS = (
    "none hint help style note notice info information suggestion refactor convention "
    "warn warning error breaking critical fatal",
    "unknown undefined none negligible info informational low moderate medium high critical",
    "info trivial minor major critical blocker",
)
_SEVERITY_WORDS = ("severity", "level", "priority", "risk")
_MAY_HOLD_SEVERITY = ("type", "kind", "category")
# Best first.
_RULE_NAMES = (
    *("ruleid", "checkid", "testid", "messageid", "rulename", "checkname", "rule", "check", "code"),
    *("ident", "identifier", "key", "id", "symbol", "name", "type", "kind", "category"),
    *("title", "message", "description"),
)
_LONGEST_LABEL = 200


def guess_severity(findings: list[Any]) -> Route | None:
    ranked = []
    for route, values in fields_of(findings).items():
        if any(type(value) is bool for value in values):
            continue
        is_known = bool(_ladders_with(values))
        named = [word for word in _SEVERITY_WORDS if word in words_of(route)]
        if "confidence" not in words_of(route) and (
            named or (is_known and last_name(route) in _MAY_HOLD_SEVERITY)
        ):
            ranked.append((("severity" in named, bool(named), is_known, len(values), -len(route)), route))
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def ladder_of(severities: Collection[Any]) -> list[str] | None:
    """None unless the values fit exactly one ladder."""
    ladders = _ladders_with(severities)
    return ladders[0] if len(ladders) == 1 else None


def guess_rule(findings: list[Any], taken: Collection[str] = ()) -> Route | None:
    """The field that says which finding this is. `taken` holds the queries that may not be it."""
    ranked = []
    for route, values in fields_of(findings).items():
        names = [name for name in ("".join(words_of(route[-2:])), last_name(route)) if name in _RULE_NAMES]
        if names and route_text(route) not in taken and all(_is_label(value, names[0]) for value in values):
            ranked.append(((-len(values), _RULE_NAMES.index(names[0]), len(route)), route))
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None


def _is_label(value: Any, name: str) -> bool:
    if type(value) is int:
        return name != "id"  # a running number
    if type(value) is not str or not 0 < len(value) <= _LONGEST_LABEL or "\n" in value:
        return False
    is_source_code = name == "code" and " " in value
    return not is_source_code and not re.search(r"[0-9a-f]{12}|\d\d:\d\d:\d\d", value)  # a hash or a time


def _ladders_with(values: Collection[Any]) -> list[list[str]]:
    spelt = (spell(ladder).split() for ladder in _LADDERS for spell in (str.lower, str.upper, str.title))
    seen = set(map(str, values))
    return [ladder for ladder in spelt if seen and seen <= set(ladder)]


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
