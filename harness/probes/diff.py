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
        yield from (
            Difference((*at, key), "added", value) for key, value in subject.items() if key not in reference
        )
    elif isinstance(subject, list) and isinstance(reference, list):
        yield from _list_differences(subject, reference, at)
    elif not same_value(subject, reference):
        yield Difference(at, "differs", subject, reference)


def _list_differences(subject: list[Any], reference: list[Any], at: Location) -> Iterator[Difference]:
    """Equal objects pair off first, so that one lost finding does not make all later ones differ."""
    ours, theirs = list(range(len(subject))), list(range(len(reference)))
    if all(isinstance(item, dict) for item in subject + reference):  # in [line, column], order is meaning
        waiting: defaultdict[str, deque[int]] = defaultdict(deque)
        for index, item in enumerate(reference):
            waiting[json.dumps(item, sort_keys=True)].append(index)
        ours, paired = [], []
        for index, item in enumerate(subject):
            if twins := waiting[json.dumps(item, sort_keys=True)]:
                paired.append(twins.popleft())
            else:
                ours.append(index)
        theirs = sorted(set(theirs) - set(paired))
        if not ours and not theirs and paired != sorted(paired):
            yield Difference(at, "reordered")
    for mine, other in zip(ours, theirs, strict=False):
        yield from differences(subject[mine], reference[other], (*at, other))
    yield from (
        Difference((*at, index), "missing", reference=reference[index]) for index in theirs[len(ours) :]
    )
    yield from (Difference((*at, index), "added", subject[index]) for index in ours[len(theirs) :])
