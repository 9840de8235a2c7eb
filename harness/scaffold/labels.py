"""Guesses the fields that label a finding: its severity, and the rule that it breaks."""

import re
from collections.abc import Collection
from typing import Any

from harness.scaffold.shape import Route, fields_of, last_name, route_text, words_of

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
