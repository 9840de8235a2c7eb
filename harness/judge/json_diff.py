"""The structural differences between two JSON documents."""

import json
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from harness.query import Location, same_value


class Difference(NamedTuple):
    at: Location  # indexes are the reference's, but for the last step of what only the subject has
    kind: Literal["missing", "added", "differs", "reordered"]
    subject: Any = None
    reference: Any = None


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


def _list_differences(subject: list[Any], reference: list[Any], at: Location) -> Iterator[Difference]:
    """Equal objects pair off first, so that one lost finding does not make all later ones differ."""
    # The indexes that have no partner yet, in the subject and in the reference.
    ours, theirs = list(range(len(subject))), list(range(len(reference)))
    if _holds_objects(subject + reference):
        pairs: dict[int, int] = {}
        for key in (_exactly, _in_any_order):
            waiting: defaultdict[str, deque[int]] = defaultdict(deque)
            for index in theirs:
                waiting[key(reference[index])].append(index)
            for index in ours:
                if equals := waiting[key(subject[index])]:
                    pairs[index] = other = equals.popleft()
                    if key is _in_any_order:
                        yield from differences(subject[index], reference[other], (*at, other))
            ours = [index for index in ours if index not in pairs]
            theirs = sorted(set(theirs) - set(pairs.values()))
        if not ours and not theirs and any(mine != other for mine, other in pairs.items()):
            yield Difference(at, "reordered")
    for mine, other in zip(ours, theirs, strict=False):
        yield from differences(subject[mine], reference[other], (*at, other))
    for index in theirs[len(ours) :]:
        yield Difference((*at, index), "missing", reference=reference[index])
    for index in ours[len(theirs) :]:
        yield Difference((*at, index), "added", subject[index])


def _holds_objects(items: list[Any]) -> bool:
    """Only these may come in another order: in [line, column], order is meaning."""
    return all(isinstance(item, dict) for item in items)


def _exactly(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _in_any_order(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{key!r}:{_in_any_order(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        items = [_in_any_order(item) for item in value]
        if _holds_objects(value):
            items.sort()
        return "[" + ",".join(items) + "]"
    return json.dumps(value)
