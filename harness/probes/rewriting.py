"""A changed report in the tool's own layout, so that only the change can fail a case."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from harness.query import same_value

_DECODER = json.JSONDecoder()
_GAP = re.compile(r"[ \t\r\n,]*")
_KEY = re.compile(r'"(?:[^"\\]|\\.)*"\s*:\s*')


class Member(NamedTuple):
    gap: str  # after the bracket or the member before
    key: str  # with its colon; empty in a list
    text: str


def rewrite(text: str, report_format: str, old: Any, new: Any) -> str:
    """`text` is how the tool wrote `old`."""
    if report_format == "jsonl":
        lines = [line for line in text.split("\n") if line.strip()]
        return text if same_value(old, new) else "".join(f"{line}\n" for line in _items(lines, old, new))
    return _padded(text, old, new)


def _padded(text: str, old: Any, new: Any) -> str:
    before, value, after = text.partition(text.strip())
    return before + _value(value, old, new) + after


def _value(text: str, old: Any, new: Any) -> str:
    if same_value(old, new):
        return text
    if type(old) is not type(new) or not isinstance(old, dict | list) or not old or not new:
        return json.dumps(new)
    members = list(_members(text, len(old)))
    if isinstance(old, list):
        parts = list(_items([member.text for member in members], old, new))
    else:
        known = dict(zip(old, members, strict=True))
        parts = [
            known[key].key + _value(known[key].text, old[key], item)
            if key in known
            else json.dumps({key: item})[1:-1]
            for key, item in new.items()
        ]
    gaps = [member.gap for member in members]
    gaps += [gaps[-1] if len(gaps) > 1 else f",{gaps[0]}"] * (len(parts) - len(gaps))
    closing = text[len(text[:-1].rstrip()) :]
    return text[0] + "".join(gap + part for gap, part in zip(gaps, parts, strict=False)) + closing


def _items(texts: list[str], old: list[Any], new: list[Any]) -> Iterator[str]:
    """Where items came or went, the others have moved, and are found by their value."""
    moved = dict(zip(map(json.dumps, old), texts, strict=True)) if len(old) != len(new) else {}
    for index, item in enumerate(new):
        if moved and (text := moved.get(json.dumps(item))):
            yield text
        else:
            yield _padded(texts[index], old[index], item) if index < len(old) else json.dumps(item)


def _members(text: str, total: int) -> Iterator[Member]:
    end = 1
    for _ in range(total):
        gap = _matched(_GAP, text, end)
        key = _matched(_KEY, text, end + len(gap))
        start = end + len(gap) + len(key)
        end = _DECODER.raw_decode(text, start)[1]
        yield Member(gap, key, text[start:end])


def _matched(pattern: re.Pattern[str], text: str, start: int) -> str:
    found = pattern.match(text, start)
    return found[0] if found else ""
