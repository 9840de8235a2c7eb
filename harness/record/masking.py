"""Finds what differs between healthy runs, and masks no more than that."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from harness.judge.mask_values import (
    A_MASK,
    NUMBER,
    PATTERNS,
    TEXT,
    as_json_string,
    fits,
    is_mask,
    is_number_mask,
    kind_of,
)
from harness.judge.masks import ANY, ANY_ORDER, END, GAP, line_matches, matches, named_files
from harness.judge.snapshots import json_with_masks_of
from harness.query import members, same_value

_AMOUNT = "{~number 0+}"
_MANY = 5  # lines in which a value moves, for it to be taken to move in all their like
_WHOLE = rf"{A_MASK}|{PATTERNS['uuid']}|\d++:\d\d:\d\d(?:\.\d++)?"
_DECIMAL = r"\d++(?:\.\d++)++[^\W_]*+"
# A line falls into words, and a word into its parts.
_LEVELS = (re.compile(rf"(?:{A_MASK}|\S)++|\s++"), re.compile(rf"{_WHOLE}|{_DECIMAL}|[^\W_]++|."))
_MEASURE = rf"(?=[\d.]++(?!,))(?:{PATTERNS['duration']}|{PATTERNS['size']})(?![^\W_])"
_VALUE = re.compile(rf"({_WHOLE}|(?<![^\W_])(?:{_MEASURE}|{_DECIMAL}|[^\W\d_]*+\d[^\W_]*+))")


def _mask_moving_values(runs: Sequence[Sequence[str]], keep: Collection[str] = ()) -> list[list[str]]:
    """Lines of one shape share their masks: a value that moves in some may stand still in one by chance."""
    rows = [[[line] if line in keep else _VALUE.split(line) for line in run] for run in runs]
    columns: defaultdict[tuple[str, int], list[list[str]]] = defaultdict(lambda: [[] for _ in runs])
    for number, run in enumerate(rows):
        for parts in run:
            for key, value in _places(parts):
                columns[key][number].append(value)
    moving = {}
    kin = defaultdict(list)  # columns of lines that differ in words, such as a file's name
    for (shape, place), values in columns.items():
        kin[re.sub(r"[^\W\d][\w./-]*", "w", shape), place].append((shape, place))
        if len(set(map(len, values))) == 1 and any(sorted(own) != sorted(values[0]) for own in values):
            moving[shape, place] = [line for line in zip(*values, strict=True) if len(set(line)) > 1]
    masks: dict[tuple[str, int], dict[str, str]] = {}
    for keys in kin.values():
        moved = [key for key in keys if key in moving]
        is_one_kind = len(moved) >= _MANY and 2 * len(moved) > len(keys)
        for group in [keys] if is_one_kind else [[key] for key in moved]:
            lines = [line for key in group for line in moving.get(key, ())]
            is_most = not is_one_kind and len(lines) >= max(_MANY, len(columns[group[0]][0]) / 2)
            seen = {value for key in group for own in columns[key] for value in own}
            masks |= dict.fromkeys(group, _masks_for(set(chain.from_iterable(lines)), seen, is_most))
    for parts in chain.from_iterable(rows):
        for key, value in list(_places(parts)):
            parts[key[1]] = masks.get(key, {}).get(value, value)
    return [["".join(parts) for parts in run] for run in rows]


def _places(parts: list[str]) -> Iterator[tuple[tuple[str, int], str]]:
    """Each value of a line, by the line's shape and its place in it."""
    shape = "\0".join(parts[::2]).replace(" ", "")
    return (((shape, place), parts[place]) for place in range(1, len(parts), 2))


def _masks_for(moved: set[str], seen: set[str], is_most: bool) -> dict[str, str]:
    """A value that stood still stays, unless it is near those that moved, or most of its like moved."""
    mask = _narrowest(sorted(moved))
    numbers = [float(value) for value in moved if re.fullmatch(r"\d+(?:\.\d+)?", value)]
    low, high = min(numbers, default=1), max(numbers, default=0)
    masked = set(moved)
    for value in seen - moved:
        is_near = re.fullmatch(r"\d+(?:\.\d+)?", value) and low <= float(value) <= high
        if fits(mask, value) and (is_most or is_near or kind_of(mask) == "duration"):
            masked.add(value)
    return dict.fromkeys(masked, mask)


def merge_texts(texts: Sequence[str], shuffled: Collection[str] = (), keep: Collection[str] = ()) -> str:
    """The narrowest snapshot that all of them match. They may hold masks already.

    `shuffled` holds files that the tool takes in no fixed order, and `keep` lines that it did not write.
    """
    texts = list(dict.fromkeys(texts))
    if len(texts) == 1 and (not shuffled or ANY_ORDER in texts[0]):
        return texts[0]
    ends_line = all(text.endswith("\n") or not text for text in texts)
    runs = [text.split("\n") for text in texts]
    if ends_line:
        runs = [run[:-1] for run in runs]
    runs = _mask_moving_values(runs, keep)
    if len(set(map(len, runs))) == 1:
        columns, is_ordered = line_up(runs)
        lines = [merge_line(column(runs, indexes)) for indexes in columns]
    else:
        lines, is_ordered = _with_gaps(runs)
    ending = "\n" * ends_line
    if is_ordered and (not shuffled or ANY_ORDER in lines):
        return "\n".join(lines) + ending
    # Where each file has single lines, the heading and the summary keep their places.
    listed = [number for number, line in enumerate(lines) if any(named_files(line, shuffled))]
    if listed and len(listed) == listed[-1] - listed[0] + 1:
        start, end = listed[0], listed[-1] + 1
        narrow = "\n".join([*lines[:start], ANY_ORDER, *sorted(lines[start:end]), END, *lines[end:]]) + ending
        if is_ordered or all(_covers(narrow, text) for text in texts):
            return narrow
    members = [line for line in lines if line not in (ANY_ORDER, END, GAP)]
    if GAP in lines:
        members.append(GAP)
    return "\n".join([ANY_ORDER, *members, END]) + ending


def _covers(snapshot: str, text: str) -> bool:
    """The text may hold masks too."""
    return matches(snapshot, text) or matches(re.sub(A_MASK, TEXT, snapshot), text)


def column(runs: Sequence[Sequence[Any]], indexes: Sequence[int]) -> list[Any]:
    return [run[index] for run, index in zip(runs, indexes, strict=True)]


def line_up(runs: Sequence[Sequence[str]]) -> tuple[list[tuple[int, ...]], bool]:
    """Which items of equally long runs belong together, and whether they always came in one order."""
    rests = _without_shared(runs)
    in_place = [(index,) * len(runs) for index in range(len(runs[0]))]
    shapes = [list(map(_shape, run)) for run in runs]
    moving = [lines for lines in zip(*runs, strict=True) if len(set(lines)) > 1]
    is_reshaped = any(shape != shapes[0] for shape in shapes)
    same_shapes = all(sorted(shape) == sorted(shapes[0]) for shape in shapes)
    if len(moving) == len(rests[0]) and not (is_reshaped and same_shapes):
        return in_place, True
    orders = []
    for run, rest, shape in zip(runs, rests, shapes, strict=True):
        own = set(rest)
        orders.append(sorted(range(len(run)), key=lambda n: (n in own, shape[n], run[n])))
    return sorted(zip(*orders, strict=True)), False


def _shape(line: str) -> str:
    """The line without the words that have a digit in them."""
    words = re.findall(r"[\w.]+|\S", re.sub(A_MASK, "0", line))
    for number, word in enumerate(words):
        if re.search(r"\d", word):
            words[number] = "0"
    return " ".join(words)


def _without_shared(runs: Sequence[Sequence[str]]) -> list[list[int]]:
    """For each run, the indexes of the lines that some other run lacks."""
    shared = Counter(runs[0])
    for run in runs[1:]:
        shared &= Counter(run)
    rests = []
    for run in runs:
        left, rest = shared.copy(), []
        for index, line in enumerate(run):
            left[line] -= 1
            if left[line] < 0:
                rest.append(index)
        rests.append(rest)
    return rests


def _with_gaps(runs: Sequence[Sequence[str]]) -> tuple[list[str], bool]:
    """Lines come and go. Those that stay are kept, also where a value in them varies."""
    shapes = [list(map(_shape, run)) for run in runs]
    tallies = [set(Counter(shape).items()) for shape in shapes]
    steady = {shape for shape, _ in set.intersection(*tallies)}  # as often in every run
    rests = [set(rest) for rest in _without_shared(runs)]
    kept, gaps = [], set()
    for run, shape, rest in zip(runs, shapes, rests, strict=True):
        own: list[str] = []
        for index, line in enumerate(run):
            if shape[index] in steady or index not in rest:
                own.append(line)
            else:
                gaps.add(len(own))
        kept.append(own)
    columns, is_ordered = line_up(kept)
    lines = []
    for place, indexes in enumerate(columns):
        if place in gaps:
            lines.append(GAP)
        lines.append(merge_line(column(kept, indexes)))
    if len(columns) in gaps:
        lines.append(GAP)
    return lines, is_ordered and all(_covers("\n".join(lines), "\n".join(run)) for run in runs)


def merge_line(lines: Sequence[str]) -> str:
    merged = _merge(lines, 0)
    if merged != lines[0]:  # on another machine, the unit varies with the number
        merged = re.sub(r"\{~number 0\+\} (?:[kKMGT]i?B|bytes)\b", "{~size}", merged)
        merged = re.sub(r"\{~number 0\+\} (?:[mnuµ]?s|seconds)\b", "{~duration}", merged)
    # A line that holds masks itself cannot be tried, and is taken on trust.
    if all(re.search(A_MASK, line) or line_matches(merged, line) for line in lines):
        return merged
    return TEXT if all(lines) else GAP


def _merge(texts: Sequence[str], level: int) -> str:
    if len(set(texts)) == 1:
        return texts[0]
    if not "".join(texts).strip(" ") and all(texts):
        return "{~spaces}"
    if level == len(_LEVELS):
        return _narrowest(texts)
    # A value that fills its column has no padding before it.
    indent = max((text[: len(text) - len(text.lstrip(" "))] for text in texts), key=len)
    rows = [_LEVELS[level].findall(text.lstrip(" ")) for text in texts]
    if len(set(map(len, rows))) == 1:
        return indent + _joined([_merge(parts, level + 1) for parts in zip(*rows, strict=True)])
    most = min(map(len, rows)) - 1  # something must be left for the mask
    head = _agreeing_start(rows, most, level)
    tail = _agreeing_start([row[::-1] for row in rows], most - len(head), level)[::-1]
    middles = ["".join(row[len(head) : len(row) - len(tail)]) for row in rows]
    middle = _merge(middles, 1) if level == 0 else _narrowest(middles)
    return indent + _joined([*head, middle, *tail])


def _agreeing_start(rows: Sequence[Sequence[str]], most: int, level: int) -> list[str]:
    parts: list[str] = []
    for words in zip(*rows, strict=False):
        forms = set(map(_shape, words)) if level == 0 else set(words)
        if len(parts) >= most or len(forms) > 1:
            break
        parts.append(_merge(words, level + 1))
    return parts


def _joined(parts: Sequence[str]) -> str:
    """Beside a mask one space stands for several. Two masks side by side could not be told apart."""
    line = re.sub(rf"({A_MASK})?\{{~spaces\}}(?(1)|(?=\{{~))", r"\1 ", "".join(parts))
    return re.sub(f"(?:{A_MASK}){{2,}}", TEXT, line)


def _narrowest(values: Sequence[str]) -> str:
    masks = set(filter(is_mask, values))
    texts = [value for value in values if value not in masks]
    if len(set(map(kind_of, masks))) > 1:
        return TEXT
    if masks:
        kept = [*(masks if len(masks) == 1 else ()), f"{{~{kind_of(min(masks))}}}"]
        return next((mask for mask in kept if all(fits(mask, text) for text in texts)), TEXT)
    choices = [_AMOUNT, NUMBER, "{~duration}", "{~size}", "{~time}", "{~uuid}"]
    shortest, longest = min(map(len, texts)), max(map(len, texts))
    if shortest > 6:  # a short word of a to f is no hash
        choices += [f"{{~hex {longest}}}", "{~hex}"]
    if shortest == longest > 6:
        choices.append(f"{{~id {longest}}}")
    for mask in (*choices, "{~id}"):
        if is_mask(mask) and all(fits(mask, text) for text in texts):
            return mask
    return TEXT


def merge_json(values: Sequence[Any], shuffled: Collection[str] = ()) -> Any:
    """`shuffled` holds files that the tool takes in no fixed order. A list that names several has none."""
    first = values[0]
    if all(isinstance(value, dict) and value.keys() == first.keys() for value in values):
        merged = {}
        for key in first:
            merged[key] = merge_json([value[key] for value in values], shuffled)
        return merged
    if all(isinstance(value, list) and len(value) == len(first) for value in values):
        return _merge_lists(values, shuffled)
    if all(same_value(value, first) for value in values):
        return first
    if all(is_number_mask(value) or type(value) in (int, float) for value in values):
        return _narrowest([str(value) for value in values])
    if all(isinstance(value, str) for value in values):
        return as_json_string(merge_texts(values)) if all(values) else ANY
    return ANY


def _mask_moving_items(lists: Sequence[list[Any]]) -> list[list[Any]]:
    """Items of one shape share their masks, as lines do."""
    runs = [["\udfff".join(_leaves(item)) for item in items] for items in lists]
    masked = []
    for items, lines in zip(lists, _mask_moving_values(runs), strict=True):
        masked.append(
            [_with_leaves(item, iter(line.split("\udfff"))) for item, line in zip(items, lines, strict=True)]
        )
    return masked


def _leaves(value: Any) -> Iterator[str]:
    for key, child in members(value):
        yield str(key)
        yield from _leaves(child)
    if not isinstance(value, dict | list):
        yield str(value).replace("\udfff", "")


def _with_leaves(value: Any, leaves: Iterator[str]) -> Any:
    if isinstance(value, dict | list):
        children = {
            key: _with_leaves(child, leaves) for key, child in members(value) if next(leaves) is not None
        }
        return children if isinstance(value, dict) else list(children.values())
    leaf = next(leaves)
    if leaf == str(value):
        return value
    if isinstance(value, str) and not is_number_mask(value):
        return as_json_string(leaf)
    return leaf if is_number_mask(leaf) else NUMBER


def _merge_lists(lists: Sequence[list[Any]], shuffled: Collection[str]) -> list[Any]:
    is_marked = all(items[:1] == [ANY_ORDER] for items in lists)
    lists = [items[is_marked:] for items in lists]
    masked = (
        _mask_moving_items(lists)
        if len(lists[0]) > 1 and any(items != lists[0] for items in lists)
        else lists
    )
    runs = []
    for items in masked:
        runs.append([json.dumps(item, sort_keys=True, ensure_ascii=False) for item in items])
    columns, is_ordered = line_up(runs)
    merged = [merge_json(column(masked, indexes), shuffled) for indexes in columns]
    names: set[str] = set()
    if shuffled:
        for line in runs[0]:
            names.update(islice(named_files(line, shuffled), 1))
    if is_ordered and len(names) < 2 and not is_marked:
        return merged
    unordered = [ANY_ORDER, *merged]
    if is_marked or all(same_value(unordered, json_with_masks_of(unordered, items)) for items in lists):
        return unordered
    return [ANY] * len(merged)
