"""The shape of JSON values: what stands at each path, with lists and maps folded into one step."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from harness.query import path_text
from harness.record.toml_text import is_writable

ITEM, MEMBER = 0, 1  # every item of a list; every value of a map whose keys are data
Route = tuple[str | int, ...]
Shape = dict[Route, list[Any]]
IsMap = Callable[[dict[str, Any]], bool]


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


def route_text(route: Route) -> str:
    """The route as a query."""
    folded = {ITEM: "[*]", MEMBER: ".*"}
    text = "$"
    for step in route:
        text += path_text((step,))[1:] if isinstance(step, str) else folded[step]
    return text


def words_of(route: Route) -> list[str]:
    """`startPoint.line_number` gives start, point, line, number."""
    names = " ".join(step for step in route if isinstance(step, str))
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", names)]


def last_name(route: Route) -> str:
    """The innermost name, spelt one way: `ruleId` and `rule_id` both give ruleid."""
    return "".join(words_of(tuple(step for step in route if isinstance(step, str))[-1:]))
