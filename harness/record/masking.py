"""Finds what differs between healthy runs, and masks no more than that."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from harness.judge import mask_values, masks
from harness.judge.json_diff import as_line, json_matches
from harness.judge.mask_values import A_MASK, MASK, NUMBER, PATTERNS, TEXT, fits, is_mask, is_number_mask
from harness.judge.masks import ANY, ANY_ORDER, END, GAP, Block, named_files
from harness.query import members, same_value
from harness.record.circumstances import Circumstances

_AMOUNT = "{~number 0+}"
_MANY = 5  # lines in which a value moves, for it to be taken to move in all their like
_WHOLE = rf"{A_MASK}|{PATTERNS['uuid']}|\d++:\d\d:\d\d(?:\.\d++)?"
_DECIMAL = r"\d++(?:\.\d++)++[^\W_]*+"
# A line falls into words, and a word into its parts.
_LEVELS = (re.compile(rf"(?:{A_MASK}|\S)++|\s++"), re.compile(rf"{_WHOLE}|{_DECIMAL}|[^\W_]++|."))
_MEASURE = rf"(?=[\d.]++(?!,))(?:{PATTERNS['duration']}|{PATTERNS['size']})(?![^\W_])"
_VALUE = re.compile(rf"({_WHOLE}|(?<![^\W_])(?:{_MEASURE}|{_DECIMAL}|[^\W\d_]*+\d[^\W_]*+))")
_WORD_WITH_DIGIT = re.compile(r"(?<![\w.])(?:[^\W\d]|\.)*+\d[\w.]*+")
_WITH_UNIT = re.compile(r"\{~number 0\+\} (?:(?P<size>[kKMGT]i?B|bytes)|(?P<duration>[mnuµ]?s|seconds))\b")
_BETWEEN_LEAVES = "\udfff"


def snapshot_of(
    texts: Sequence[str],
    circumstances: Circumstances,
    old: str = "",
    shuffled: Collection[str] = (),
    unchanged: Collection[str] = (),
) -> str:
    """What healthy runs put out, less all that may vary. The masks of `old` are kept."""
    settled = {*old.split("\n"), *unchanged}
    masked = dict.fromkeys(masks.with_masks_of(old, text) for text in dict.fromkeys(texts))
    merged = merge_texts([circumstances.mask(text, settled) for text in masked], shuffled, unchanged)
    return circumstances.free_zero_timings(merged, settled)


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
    mask_of: dict[tuple[str, int], dict[str, str]] = {}
    for keys in kin.values():
        moved = [key for key in keys if key in moving]
        is_one_kind = len(moved) >= _MANY and 2 * len(moved) > len(keys)
        for group in [keys] if is_one_kind else [[key] for key in moved]:
            lines = [line for key in group for line in moving.get(key, ())]
            is_most = not is_one_kind and len(lines) >= max(_MANY, len(columns[group[0]][0]) / 2)
            seen = {value for key in group for own in columns[key] for value in own}
            mask_of |= dict.fromkeys(group, _masks_for(set(chain.from_iterable(lines)), seen, is_most))
    for parts in chain.from_iterable(rows):
        for key, value in list(_places(parts)):
            parts[key[1]] = mask_of.get(key, {}).get(value, value)
    return [["".join(parts) for parts in run] for run in rows]


def _places(parts: list[str]) -> Iterator[tuple[tuple[str, int], str]]:
    """Each value of a line, by the line's shape and its place in it."""
    shape = "\0".join(parts[::2]).replace(" ", "")
    return (((shape, place), parts[place]) for place in range(1, len(parts), 2))


def _masks_for(moved: set[str], seen: set[str], is_most: bool) -> dict[str, str]:
    """A value that stood still stays, unless it is near those that moved, or most of its like moved."""
    mask = _narrowest(sorted(moved))
    numbers = [float(value) for value in moved if _is_plain_number(value)]
    low, high = min(numbers, default=1), max(numbers, default=0)
    masked = set(moved)
    for value in seen - moved:
        is_near = _is_plain_number(value) and low <= float(value) <= high
        if fits(mask, value) and (is_most or is_near or mask_values.kind_of(mask) == "duration"):
            masked.add(value)
    return dict.fromkeys(masked, mask)


def _is_plain_number(value: str) -> bool:
    return value.replace(".", "", 1).isdecimal()


def merge_texts(texts: Sequence[str], shuffled: Collection[str] = (), keep: Collection[str] = ()) -> str:
    """The narrowest snapshot that all of them match. They may hold masks already.

    `shuffled` holds files that the tool takes in no fixed order, and `keep` lines that it did not write.
    """
    texts = list(dict.fromkeys(texts))
    if len(texts) == 1 and (not shuffled or ANY_ORDER in texts[0]):
        return texts[0]
    ending = "\n" if all(text.endswith("\n") or not text for text in texts) else ""
    runs = _mask_moving_values([text.split("\n")[: -1 if ending else None] for text in texts], keep)
    lines, is_ordered = _merge_runs(runs)
    if is_ordered and (not shuffled or ANY_ORDER in lines):
        return "\n".join(lines) + ending
    # Where each file has single lines, the heading and the summary keep their places.
    listed = [number for number, line in enumerate(lines) if any(named_files(line, shuffled))]
    if listed and len(listed) == listed[-1] - listed[0] + 1:
        start, end = listed[0], listed[-1] + 1
        narrow = "\n".join([*lines[:start], ANY_ORDER, *sorted(lines[start:end]), END, *lines[end:]]) + ending
        if is_ordered or all(_covers(narrow, text) for text in texts):
            return narrow
    block = Block([line for line in lines if line not in (ANY_ORDER, END, GAP)], is_open=GAP in lines)
    return "\n".join(block.written()) + ending


def _covers(snapshot: str, text: str) -> bool:
    """The text may hold masks too."""
    return masks.matches(snapshot, text) or masks.matches(MASK.sub(TEXT, snapshot), text)


def merge_names(listings: Sequence[Mapping[str, str]]) -> dict[str, list[str]]:
    """Each run has its paths, with a name for each. A merged name, and its path in each run.

    Empty unless the runs have equally many.
    """
    if len(set(map(len, listings))) > 1:
        return {}
    paths = [sorted(listing, key=listing.__getitem__) for listing in listings]
    names = [sorted(listing.values()) for listing in listings]
    return {merge_line(_column(names, indexes)): _column(paths, indexes) for indexes in _line_up(names)[0]}


def _column(runs: Sequence[Sequence[Any]], indexes: Sequence[int]) -> list[Any]:
    return [run[index] for run, index in zip(runs, indexes, strict=True)]


def _line_up(runs: Sequence[Sequence[str]]) -> tuple[list[tuple[int, ...]], bool]:
    """Which items of equally long runs belong together, and whether they always came in one order."""
    rests = _without_shared(runs)
    shapes = [list(map(_shape, run)) for run in runs]
    moving = sum(len(set(lines)) > 1 for lines in zip(*runs, strict=True))
    is_reshaped = any(shape != shapes[0] for shape in shapes)
    same_shapes = all(sorted(shape) == sorted(shapes[0]) for shape in shapes)
    if moving == len(rests[0]) and not (is_reshaped and same_shapes):
        return [(index,) * len(runs) for index in range(len(runs[0]))], True
    orders = []
    for run, rest, shape in zip(runs, rests, shapes, strict=True):
        orders.append(sorted(range(len(run)), key=lambda n: (n in rest, shape[n], run[n])))
    return sorted(zip(*orders, strict=True)), False


def _shape(line: str) -> str:
    """The line without its spaces, and without the words that have a digit in them."""
    return "".join(_WORD_WITH_DIGIT.sub("0", MASK.sub("0", line)).split())


def _without_shared(runs: Sequence[Sequence[str]]) -> list[set[int]]:
    """For each run, the indexes of the lines that some other run lacks."""
    shared = Counter(runs[0])
    for run in runs[1:]:
        shared &= Counter(run)
    rests = []
    for run in runs:
        left, rest = shared.copy(), set()
        for index, line in enumerate(run):
            left[line] -= 1
            if left[line] < 0:
                rest.add(index)
        rests.append(rest)
    return rests


def _merge_runs(runs: Sequence[Sequence[str]]) -> tuple[list[str], bool]:
    """Their lines, and whether those keep an order. Lines that come and go give way to a gap."""
    if len(set(map(len, runs))) == 1:
        columns, is_ordered = _line_up(runs)
        return [merge_line(_column(runs, indexes)) for indexes in columns], is_ordered
    shapes = [list(map(_shape, run)) for run in runs]
    tallies = [set(Counter(shape).items()) for shape in shapes]
    steady = {shape for shape, _ in set.intersection(*tallies)}  # as often in every run
    kept, gaps = [], set()
    for run, shape, rest in zip(runs, shapes, _without_shared(runs), strict=True):
        own: list[str] = []
        for index, line in enumerate(run):
            if shape[index] in steady or index not in rest:
                own.append(line)
            else:
                gaps.add(len(own))
        kept.append(own)
    lines, is_ordered = _merge_runs(kept)
    for place in sorted(gaps, reverse=True):
        lines.insert(place, GAP)
    return lines, is_ordered and all(_covers("\n".join(lines), "\n".join(run)) for run in runs)


def merge_line(lines: Sequence[str]) -> str:
    merged = _merge(lines, 0)
    if merged != lines[0]:  # on another machine, the unit varies with the number
        merged = _WITH_UNIT.sub(lambda found: f"{{~{found.lastgroup}}}", merged)
    # A line that holds masks itself cannot be tried, and is taken on trust.
    if all(MASK.search(line) or masks.line_matches(merged, line) for line in lines):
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
    given = set(filter(is_mask, values))
    texts, kinds = set(values) - given, set(map(mask_values.kind_of, given))
    if len(kinds) > 1:
        return TEXT
    if kinds:
        # What is this year in only some runs is a counter, such as a process id, and may outgrow four digits.
        wider = _AMOUNT if kinds == {"year"} and texts else f"{{~{min(kinds)}}}"
        return _first_that_fits([*given, wider] if len(given) == 1 else [wider], texts)
    choices = [_AMOUNT, NUMBER, "{~duration}", "{~size}", "{~time}", "{~uuid}"]
    shortest, longest = min(map(len, texts)), max(map(len, texts))
    if shortest > 6:  # a short word of a to f is no hash
        choices += [f"{{~hex {longest}}}", "{~hex}"]
    if shortest == longest > 6:
        choices.append(f"{{~id {longest}}}")
    return _first_that_fits([*filter(is_mask, choices), "{~id}"], texts)


def _first_that_fits(choices: Sequence[str], texts: Collection[str]) -> str:
    return next((mask for mask in choices if all(fits(mask, text) for text in texts)), TEXT)


def merge_json(values: Sequence[Any], shuffled: Collection[str] = ()) -> Any:
    """`shuffled` holds files that the tool takes in no fixed order. A list that names several has none."""
    first = values[0]
    if all(isinstance(value, dict) and value.keys() == first.keys() for value in values):
        return {key: merge_json([value[key] for value in values], shuffled) for key in first}
    if all(isinstance(value, list) and len(value) == len(first) for value in values):
        return _merge_lists(values, shuffled)
    if all(same_value(value, first) for value in values):
        return first
    if all(is_number_mask(value) or type(value) in (int, float) for value in values):
        return _narrowest([str(value) for value in values])
    if all(isinstance(value, str) for value in values):
        return mask_values.as_json_string(merge_texts(values)) if all(values) else ANY
    return ANY


def _merge_lists(lists: Sequence[list[Any]], shuffled: Collection[str]) -> list[Any]:
    is_marked = all(items[:1] == [ANY_ORDER] for items in lists)
    masked = lists = [items[is_marked:] for items in lists]
    if len(lists[0]) > 1 and any(items != lists[0] for items in lists):
        masked = _mask_moving_items(lists)
    runs = [list(map(as_line, items)) for items in masked]
    columns, is_ordered = _line_up(runs)
    merged = [merge_json(_column(masked, indexes), shuffled) for indexes in columns]
    names: set[str] = set()
    for line in runs[0] if shuffled else ():
        names.update(islice(named_files(line, shuffled), 1))
    if is_ordered and len(names) < 2 and not is_marked:
        return merged
    if is_marked or all(json_matches([ANY_ORDER, *merged], items) for items in lists):
        return [ANY_ORDER, *merged]
    return [ANY] * len(merged)


def _mask_moving_items(lists: Sequence[list[Any]]) -> list[list[Any]]:
    """Items of one shape share their masks, as lines do. So each is written as a line, and read back."""
    runs = [[_BETWEEN_LEAVES.join(_words(item)) for item in items] for items in lists]
    masked = []
    for items, lines in zip(lists, _mask_moving_values(runs), strict=True):
        words = chain.from_iterable(line.split(_BETWEEN_LEAVES) for line in lines)
        masked.append([_with_words(item, words) for item in items])
    return masked


def _words(value: Any) -> Iterator[str]:
    """One for the value itself, and then those of its children."""
    is_leaf = not isinstance(value, dict | list)
    yield str(value if is_leaf else [key for key, _ in members(value)]).replace(_BETWEEN_LEAVES, "")
    for _, child in members(value):
        yield from _words(child)


def _with_words(value: Any, words: Iterator[str]) -> Any:
    word = next(words)
    if isinstance(value, dict):
        return {key: _with_words(child, words) for key, child in value.items()}
    if isinstance(value, list):
        return [_with_words(child, words) for child in value]
    if word == str(value):
        return value
    if isinstance(value, str) and not is_number_mask(value):
        return mask_values.as_json_string(word)
    return word if is_number_mask(word) else NUMBER
