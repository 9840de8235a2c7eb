"""Two JSON documents side by side: which list items belong together, which masks fit, and what differs."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import islice
from operator import getitem
from typing import Any, Literal, NamedTuple

from harness.judge.mask_values import fits, is_mask, is_number_mask, kind_of
from harness.judge.masks import ANY, ANY_ORDER, MAX_TRIES, with_masks_of
from harness.query import Location, Node, Query, members, path_text, same_value
from harness.text import briefs, clip


class Difference(NamedTuple):
    at: Location  # indexes are the reference's, but for the last step of what only the subject has
    kind: Literal["missing", "added", "differs", "reordered"]
    subject: Any = None
    reference: Any = None

    def __str__(self) -> str:
        was, now = briefs(self.reference, self.subject, 70)
        words = {
            "missing": f"{was} is gone",
            "added": f"{now} is new",
            "differs": f"is {now}, not {was}",
            "reordered": "has its items in another order",
        }
        return f"{clip(path_text(self.at), 100)}  {words[self.kind]}"


def differences(subject: Any, reference: Any, at: Location = ()) -> Iterator[Difference]:
    if isinstance(subject, dict) and isinstance(reference, dict):
        for key, value in reference.items():
            if key in subject:
                yield from differences(subject[key], value, (*at, key))
            else:
                yield Difference((*at, key), "missing", reference=value)
        for key, value in subject.items():
            if key not in reference:
                yield Difference((*at, key), "added", value)
    elif isinstance(subject, list) and isinstance(reference, list):
        yield from _list_differences(subject, reference, at)
    elif not same_value(subject, reference):
        yield Difference(at, "differs", subject, reference)


def _list_differences(subject: list[Any], reference: list[Any], at: Location) -> list[Difference]:
    """Objects are paired first, so that one lost finding does not make all later ones differ."""
    places = {index: index for index in range(min(len(subject), len(reference)))}
    if _holds_objects(subject + reference):
        places = _pair_items(reference, subject)
    found: list[Difference] = []
    for index, place in places.items():
        if as_line(subject[index]) != as_line(reference[place]):  # far quicker than walking both
            found += differences(subject[index], reference[place], (*at, place))
    for place in sorted(set(range(len(reference))) - set(places.values())):
        found.append(Difference((*at, place), "missing", reference=reference[place]))
    for index in sorted(set(range(len(subject))) - places.keys()):
        found.append(Difference((*at, index), "added", subject[index]))
    has_moved = any(index != place for index, place in places.items())
    if has_moved and all(difference.kind == "reordered" for difference in found):
        found.append(Difference(at, "reordered"))
    return found


def _holds_objects(items: list[Any]) -> bool:
    """Only these may come in another order: in [line, column], order is meaning."""
    return all(isinstance(item, dict) for item in items)


def json_with_masks_of(snapshot: Any, value: Any) -> Any:
    """The value, masked wherever the snapshot's masks still fit it."""
    if snapshot == ANY:
        return snapshot
    if is_mask(snapshot) and type(value) in (int, float):
        is_fit = kind_of(snapshot) in ("number", "year", "date") and fits(snapshot, str(value))
        return snapshot if is_fit else value
    if isinstance(snapshot, str) and isinstance(value, str):
        # A number that has turned into a string is a change.
        return value if is_number_mask(snapshot) else with_masks_of(snapshot, value)
    if isinstance(snapshot, dict) and isinstance(value, dict):
        return {key: json_with_masks_of(snapshot.get(key), child) for key, child in value.items()}
    if not (isinstance(snapshot, list) and isinstance(value, list)):
        return value
    is_unordered = snapshot[:1] == [ANY_ORDER]
    if not is_unordered and len(snapshot) == len(value):
        return list(map(json_with_masks_of, snapshot, value))
    items, masked = snapshot[is_unordered:], value.copy()
    places = _pair_items(items, value)
    for index, place in places.items():
        masked[index] = json_with_masks_of(items[place], value[index])
    if not is_unordered:
        return masked
    order = sorted(range(len(value)), key=lambda index: places.get(index, len(items)))
    return [ANY_ORDER, *(masked[index] for index in order)]


def json_matches(snapshot: Any, value: Any) -> bool:
    return same_value(snapshot, json_with_masks_of(snapshot, value))


def _pair_items(wanted: Sequence[Any], found: Sequence[Any]) -> dict[int, int]:
    """A found item's index to that of the wanted one which it stands for."""
    places: dict[int, int] = {}

    def pair(key: Callable[[Any], str], agree: Callable[[Any, Any], bool] = lambda *_: True) -> None:
        waiting: defaultdict[str, deque[int]] = defaultdict(deque)
        for place in sorted(set(range(len(wanted))) - set(places.values())):
            waiting[key(wanted[place])].append(place)
        for index in sorted(set(range(len(found))) - places.keys()):
            queue = waiting[key(found[index])]
            for place in islice(queue, MAX_TRIES):
                if agree(wanted[place], found[index]):
                    places[index] = place
                    queue.remove(place)
                    break

    pair(as_line)
    if len(places) < min(len(wanted), len(found)):
        routes = set()  # where any of the items has a mask. All indexes count as 0
        for at, leaf in leaves(wanted):
            if isinstance(leaf, str) and "{~" in leaf:
                steps = at[1:-1] if leaf == ANY_ORDER else at[1:]
                routes.add(tuple(step if isinstance(step, str) else 0 for step in steps))
        likeness = partial(_likeness, masked=routes)
        pair(likeness, json_matches)
        pair(likeness)
        pair(lambda item: "")  # what is left, in its order
    return places


def _likeness(value: Any, masked: Collection[Location], route: Location = ()) -> str:
    """The same for values that differ only where there are masks, or in the order of objects."""
    if route in masked:
        return "?"
    if isinstance(value, dict):
        fields = [f"{key!r}:{_likeness(value[key], masked, (*route, key))}" for key in sorted(value)]
        return "{" + ",".join(fields) + "}"
    if isinstance(value, list):
        items = [_likeness(item, masked, (*route, 0)) for item in value]
        return "[" + ",".join(sorted(items) if _holds_objects(value) else items) + "]"
    return repr(value).removesuffix(".0")


def as_line(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def leaves(value: Any, at: Location = ()) -> Iterator[Node]:
    """All that is within the value and holds nothing itself, `{}` and `[]` included."""
    for key, child in members(value):
        if child and type(child) in (dict, list):
            yield from leaves(child, (*at, key))
        else:
            yield (*at, key), child


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """A copy, with every string and key changed."""
    if isinstance(value, dict):
        return {change(key): map_text(child, change) for key, child in value.items()}
    if isinstance(value, list):
        return [map_text(child, change) for child in value]
    return change(value) if isinstance(value, str) else value


def comparable(document: Any, change: Callable[[str], str], volatile: Sequence[Query]) -> Any:
    """A copy with its text changed and its volatile values left out. In a list, null keeps their places."""
    document = map_text(document, change)
    for at in [at for query in volatile for at, _ in query.nodes(document)]:
        with suppress(LookupError, TypeError):  # it lay within a value that has gone already
            parent = reduce(getitem, at[:-1], document)
            if isinstance(parent, dict):
                del parent[at[-1]]
            else:
                parent[at[-1]] = None
    return document
