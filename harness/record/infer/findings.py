"""Guesses which list in a report holds the findings, which the tool's errors, and what labels a finding."""

import re
from collections.abc import Collection
from typing import Any

from harness.query import query
from harness.record.infer.locations import EVIDENCE_NAMES, guess_locations, has_line_field
from harness.record.infer.sample import Sample
from harness.record.infer.shape import (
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

LIKELY_NAMES = {
    *("findings", "results", "issues", "violations", "diagnostics", "problems", "messages", "matches"),
    *("vulnerabilities", "offenses", "alerts", "comments", "warnings"),
}
_UNLIKELY_NAMES = {"rules", "files", "scanned", "skipped", "ignored", "suppressed", "plugins"}
_ERROR_NAMES = {"errors", "parseerrors", "parsingerrors", "processingerrors", "fatalerrors", "error"}
_ENOUGH = 2

# Lowest first. Each holds every word that tools of its family use, since one report shows only some.
_LADDERS = (
    "none hint help advice style note notice info information suggestion refactor convention "
    "warn warning error breaking critical fatal",
    "unknown undefined none negligible info informational low moderate medium high critical",
    "info trivial minor major critical blocker",
)
_SEVERITY_WORDS = ("severity", "level", "priority", "risk")
_MAY_HOLD_SEVERITY = ("type", "kind", "category")
# Best first.
_RULE_IDS = ("ruleid", "checkid", "testid", "messageid", "rulename", "checkname", "rule", "check")
_RULE_NAMES = (
    *(*_RULE_IDS, "code", "codevalue"),
    *("ident", "identifier", "key", "id", "symbol", "name", "type", "kind", "category"),
    *("source", "title", "message", "description"),
)
_MESSAGE_NAMES = ("message", "messagetext", "msg", "issuetext", "description", "desc", "title", "text")
_EVENT_NAMES = ("type", "kind", "reason", "event")
_WORD = r"[A-Za-z_-]+"
_LONGEST_LABEL = 200


def guess_list(sample: Sample) -> Route | None:
    """None for a report that is other data, such as a list of packages."""
    shape = shape_of([sample.document], lambda value: is_keyed_by_file(value, sample))
    scores = {}
    for route, entries in shape.items():
        if route[-1:] == (ITEM,) and all(type(entry) is dict for entry in entries):
            scores[route] = _score(route, shape, sample)
    lists = [route for route in scores if _may_be_findings(route, shape[route], sample)]
    best = max(lists, key=lambda route: (scores[route], len(shape[route])), default=None)
    if best is not None and scores[best] >= _ENOUGH:
        return best
    return (ITEM,) if (ITEM,) in lists else None


def is_keyed_by_file(value: dict[str, Any], sample: Sample) -> bool:
    if any(sample.is_file(key) and not key.isidentifier() for key in value):
        return True
    return bool(value) and all(map(sample.is_file, value))


def _score(route: Route, shape: Shape, sample: Sample) -> int:
    entries, name = shape[route], last_name(route)
    if _is_beside_findings(route, shape):
        return 0
    cites = guess_locations(entries, sample)
    return (
        2 * bool(guess_severity(entries))
        + bool(guess_rule(entries))
        + 2 * (bool(cites) or MEMBER in route)
        + ("line" in cites or has_line_field(entries))
        + (route == (ITEM,))
        + 2 * (name in LIKELY_NAMES)
        - 3 * (name in _UNLIKELY_NAMES and MEMBER not in route)
    )


def _is_beside_findings(route: Route, shape: Shape) -> bool:
    """`errors` beside `issues` is what went wrong. Alone, or beside `warnings`, it is what was found."""
    if last_name(route) not in _ERROR_NAMES:
        return False
    beside = [other for other in shape if other[-1:] == (ITEM,) and other[:-2] == route[:-2]]
    return any(last_name(other) in LIKELY_NAMES - {"warnings"} for other in beside)


def _may_be_findings(route: Route, entries: list[Any], sample: Sample) -> bool:
    """Judged by names where it can be, since a broken build has nulls for values."""
    if not any(entries):
        return True
    names = {last_name(field) for field in shape_of(entries) if ITEM not in field}
    if names & {"severity", *_RULE_IDS, *EVIDENCE_NAMES - {"labels"}}:
        return True
    cites = guess_locations(entries, sample)
    severity = guess_severity(entries)
    if "line" in cites or (severity and _ladders_with(fields_of(entries)[severity])):
        return True
    is_expected_here = last_name(route) in LIKELY_NAMES | _ERROR_NAMES
    has_message = bool(names & {"message", "msg"})
    has_place = bool(cites) or has_line_field(entries)
    return is_expected_here + has_message + has_place >= 2 or (has_message and "code" in names)


def is_one_finding(sample: Sample) -> bool:
    """Then the report is JSON Lines that happens to have one line."""
    if type(sample.document) is not dict:
        return False
    severity = guess_severity([sample.document])
    route = guess_list(sample)
    # A lone finding has lists of its own, of places or remedies.
    if route is not None and (not severity or last_name(route) in LIKELY_NAMES):
        return False
    is_labelled = bool(severity or guess_rule([sample.document]))
    return is_labelled and "line" in guess_locations([sample.document], sample)


def findings_query(route: Route, sample: Sample) -> str:
    """The list's query, with a filter if only some of its entries are findings."""
    text = route_text(route)
    if both := _errors_and_warnings(route, sample):
        return both
    entries = query(text).values(sample.document)
    cites = guess_locations(entries, sample)
    test = cites and (_event_test(entries, cites) or _summary_test(entries, cites))
    return f"{text.removesuffix('[*]')}[?{test}]" if test else text


def _errors_and_warnings(route: Route, sample: Sample) -> str | None:
    """Some tools keep a list for each."""
    if len(route) < 2 or route[-2] not in ("errors", "warnings"):
        return None
    holder = route_text(route[:-2])
    for value in query(holder).values(sample.document):
        if type(value.get("errors")) is not list or type(value.get("warnings")) is not list:
            return None
    return f"{holder}['errors','warnings'][*]"


def _event_test(entries: list[Any], cites: dict[str, Any]) -> str | None:
    """For a stream of events, such as begin, match and end. Those that cite a line are the findings."""
    if "line" not in cites:
        return None
    evidence, line = query(cites["evidence"]), query(cites["line"])
    with_a_line = [entry for entry in entries if any(map(line.values, evidence.values(entry)))]
    for name in _EVENT_NAMES:
        kinds = [entry.get(name) for entry in entries]
        if not all(type(kind) is str and re.fullmatch(_WORD, kind) for kind in kinds):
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
    rule = guess_rule(placed)
    if (
        rule
        and rule in fields_of(others)
        and last_name(rule) not in ("type", "kind", "message", "description")
    ):
        return None
    test = f"@{marker[1:]}"  # an entry that has a place is a finding, whatever else it says
    for route, words in fields_of(others).items():
        is_kind = all(type(word) is str and re.fullmatch(_WORD, word) for word in words)
        if is_kind and len(words) == len(others) and route in fields_of(placed):
            unlike = " && ".join(f"@{route_text(route)[1:]} != '{word}'" for word in sorted(set(words)))
            return f"{test} || {unlike}"
    return test


def guess_errors(findings: Route, findings_text: str, sample: Sample) -> str | None:
    """The query for the tool's own failures. They stand beside the findings, or above them."""
    shape = shape_of([sample.document], lambda value: is_keyed_by_file(value, sample))
    for route, values in shape.items():
        if not route or route[-1] in (ITEM, MEMBER) or last_name(route) not in _ERROR_NAMES:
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
    ranked = []
    for route, values in fields_of(findings).items():
        words = words_of(route)
        if bool in map(type, values) or "confidence" in words:
            continue
        is_known = bool(_ladders_with(values))
        is_named = any(word in words for word in _SEVERITY_WORDS)
        if is_named or (is_known and last_name(route) in _MAY_HOLD_SEVERITY):
            ranked.append(((is_known, "severity" in words, is_named, len(values), -len(route)), route))
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def ladder_of(severities: Collection[Any]) -> list[str] | None:
    """None unless the values fit exactly one ladder."""
    ladders = _ladders_with(severities)
    return ladders[0] if len(ladders) == 1 else None


def _ladders_with(values: Collection[Any]) -> list[list[str]]:
    spelt = []
    for words in _LADDERS:
        spelt += [words.split(), words.upper().split(), words.title().split()]
    seen = set(map(str, values))
    return [ladder for ladder in spelt if seen and seen <= set(ladder)]


def guess_rule(findings: list[Any], taken: Collection[str] = ()) -> Route | None:
    """The field that says which finding this is. `taken` holds the queries that may not be it."""
    ranked = []
    for route, values in fields_of(findings).items():
        name = _known_name(route, _RULE_NAMES)
        if name and route_text(route) not in taken and all(_is_label(value, name) for value in values):
            ranked.append(((-len(values), _RULE_NAMES.index(name), len(route)), route))
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None


def guess_message(findings: list[Any]) -> Route | None:
    """The field that tells a person what was found. Every finding has it."""
    ranked = []
    for route, values in fields_of(findings).items():
        name = _known_name(route, _MESSAGE_NAMES)
        if not name or (len(route) > 1 and not name.startswith("message")):
            continue
        if len(values) == len(findings) and all(type(value) is str and value for value in values):
            ranked.append(((_MESSAGE_NAMES.index(name), len(route)), route))
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None


def _known_name(route: Route, known: Collection[str]) -> str | None:
    """`rule.id` is known as ruleid, or failing that as id."""
    names = ("".join(words_of(route[-2:])), last_name(route))
    return next((name for name in names if name in known), None)


def _is_label(value: Any, name: str) -> bool:
    if type(value) is int:
        return name != "id"  # a running number
    if type(value) is not str or not 0 < len(value) <= _LONGEST_LABEL or "\n" in value:
        return False
    is_source_code = name in ("code", "source") and " " in value
    return not is_source_code and not re.search(r"[0-9a-f]{12}|\d\d:\d\d:\d\d", value)  # a hash or a time
