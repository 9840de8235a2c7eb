"""The shape of JSON values: what stands at each path, with lists and maps folded into one step.

A field is known by its name too, from the lists in `names.toml`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from harness.query import path_text
from harness.record.case_file import is_writable
from harness.suite.toml_file import read_toml

ITEM, MEMBER = 0, 1  # every item of a list; every value of a map whose keys are data
JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
JSON_TYPES[type(None)] = "null"
Route = tuple[str | int, ...]
Shape = dict[Route, list[Any]]
IsMap = Callable[[dict[str, Any]], bool]
_NAMES: dict[str, list[str]] = read_toml(Path(__file__).with_name("names.toml"))


def shape_of(roots: Iterable[Any], is_map: IsMap = lambda value: False) -> Shape:
    """Parents come before their children."""
    shape: Shape = {(): list(roots)}
    routes: list[Route] = [()]
    for route in routes:
        objects = [value for value in shape[route] if type(value) is dict]
        keys_are_data = any(map(is_map, {tuple(value): value for value in objects}.values()))
        children: dict[str | int, list[Any]] = defaultdict(list)
        for value in shape[route]:
            if type(value) is list:
                children[ITEM] += value
        for value in objects:
            for key, child in value.items():
                if keys_are_data or is_writable(key):
                    children[MEMBER if keys_are_data else key].append(child)
        for step, values in children.items():
            shape[(*route, step)] = values
            routes.append((*route, step))
    return shape


def fields_of(objects: Iterable[Any]) -> Shape:
    """The single values in the objects, at any depth but not inside a list. Nulls are left out."""
    fields = {}
    for route, values in shape_of(objects).items():
        filled = [value for value in values if value is not None]
        is_single = all(type(value) not in (dict, list) for value in filled)
        if route and ITEM not in route and filled and is_single:
            fields[route] = filled
    return fields


def lists_of_objects(shape: Shape) -> list[Route]:
    """An empty list may be one too."""
    lists = [route for route in shape if route[-1:] == (ITEM,)]
    return [route for route in lists if all(type(item) is dict for item in shape[route])]


def varying(runs: list[Shape]) -> list[Route]:
    """Where the single values differ between the runs, in more than their order."""
    routes = []
    for route in runs[0]:
        tallies = []
        for run in runs:
            tallies.append(Counter(value for value in run.get(route, []) if type(value) not in (dict, list)))
        if any(tally != tallies[0] for tally in tallies):
            routes.append(route)
    return routes


def route_text(route: Route) -> str:
    """The route as a query."""
    folded = {ITEM: "[*]", MEMBER: ".*"}
    text = "$"
    for step in route:
        text += path_text((step,))[1:] if isinstance(step, str) else folded[step]
    return text


def words_of(route: Route) -> list[str]:
    """`startPoint.line_number` gives start, point, line, number."""
    text = " ".join(step for step in route if isinstance(step, str))
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text)]


def last_name(route: Route) -> str:
    """The innermost name, spelt one way: `ruleId` and `rule_id` both give ruleid."""
    return "".join(words_of(tuple(step for step in route if isinstance(step, str))[-1:]))


def names(*kinds: str) -> list[str]:
    return [name for kind in kinds for name in _NAMES[kind]]


def is_named(route: Route, *kinds: str) -> bool:
    return last_name(route) in names(*kinds)


def has_word(route: Route, *kinds: str) -> bool:
    return any(word in names(*kinds) for word in words_of(route))
