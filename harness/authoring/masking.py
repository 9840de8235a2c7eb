"""Finds what differs between healthy runs, and masks no more than that.

Some of it shows when runs are compared. The rest is equal on quick runs of one machine and differs tomorrow:
a rounded timing, the date, the number of threads. That is known by its value.
"""

import json
import os
import re
import socket
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

from harness.checks.masks import (
    A_MASK,
    ANY,
    ANY_ORDER,
    END,
    GAP,
    MASKS,
    MONTH,
    NUMBER,
    PATTERNS,
    TEXT,
    line_matches,
    matches,
    named_files,
)
from harness.checks.snapshots import json_with_masks_of
from harness.platforms import this_machine
from harness.query import same_value

_SECONDS_IN = {"n": 1e-9, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "mic": 1e-6, "m": 1e-3, "s": 1}
_TIMING = r"(?:elapsed|duration|took|(?<![a-z])(?:run|wall|cpu|user|sys|real)?time(?![a-z])|latency)"
_TIMING_LABEL = rf"(?i){_TIMING}(?:[ _-]?\(?(?:[mnu]?s|secs?|seconds|millis)\)?)?[\"']?[ :=]+$"
# A whole word, also within numThreads: a score is no core.
_WORKERS = r"(?-i:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?:thread|core|cpu|worker|processor)s?"
_WORKERS_LABEL = rf"(?i)(?:{_WORKERS}(?:[ _-]?count)?|parallelism|concurrency|parallel jobs)[\"']?[ :=]+$"
# Jobs and processes are as often what a tool has found.
_WORKERS_UNIT = rf"(?i) (?:(?:logical )?{_WORKERS}|(?:parallel|worker) \w+|(?:jobs?|processes) in parallel)\b"
_UNIT_KEY = re.compile("(?i)sec|nano|milli|micro|^ms$")
_TIMING_KEY = re.compile(rf"(?i){_TIMING}|(?-i:[a-z]Time(?![a-z]))|timing")
_DATE_FORMS = (
    "%Y-%m-%d|%Y/%m/%d|%Y.%m.%d|%Y%m%d|%m/%d/%Y|%d/%m/%Y|%d.%m.%Y|%d-%m-%Y|%m-%d-%Y|%m/%d/%y|%d/%m/%y"
)
_VALUE = re.compile(
    rf"""{A_MASK}|(?<![^\W_])(?<!\d[.,:])(?=[\dA-Z])(?:
        (?P<stamp>\d{{8}}[T_-]?\d{{4}}(?:\d\d)?+|\d{{10}}(?:\d{{3}}){{0,3}}+(?:\.\d++)?)
      | (?P<date>(?-x:{PATTERNS["{~date}"]}))(?P<clock>[T_-]\d\d[:.-]?\d\d(?:[:.-]?\d\d(?:\.\d++)?)?Z?)?
      | (?P<time>(?-x:{PATTERNS["{~time}"]}))
      | (?P<duration>(?-x:{PATTERNS["{~duration}"]}))
      | (?P<rate>(?-x:{PATTERNS["{~size}"]}))(?=/s)
      | (?P<number>\d++(?:\.\d++)*+)
    )(?![^\W_])""",
    re.VERBOSE,
)
# A line falls into words, and a word into its parts.
_LEVELS = (
    re.compile(rf"(?:{A_MASK}|\S)++|\s++"),
    re.compile(
        rf"{A_MASK}|[0-9a-fA-F]{{8}}(?:-[0-9a-fA-F]{{4,12}}){{4}}|\d++(?:\.\d++)++[^\W_]*+|[^\W_]++|."
    ),
)


class Clues:
    """What tells a value of the moment or the machine from a result."""

    def __init__(self, inputs: Callable[[], str], seconds: float, version: str | None) -> None:
        self._read_inputs = inputs
        self.seconds = seconds  # of the slowest run
        self.now = datetime.now(UTC)
        self._names = {_target_pattern(): TEXT}
        if version and MASKS["{~version}"].fullmatch(version):
            # A version of two parts might be any other number.
            before = r"(?<![\d.])" if version.count(".") > 1 else r"(?:(?<=\bv)|(?<=ersion )|(?<=[a-z]-))"
            self._names[rf"{before}{re.escape(version)}(?!\w|\.\d)"] = "{~version}"
        if len(host := socket.gethostname()) > 7 and host != "localhost":
            self._names[rf"(?<![\w-]){re.escape(host)}(?![\w-])"] = TEXT if "." in host else "{~id}"

    def mask(self, text: str, keep: Collection[str] = ()) -> str:
        """`keep` holds lines that somebody has settled already."""
        lines = text.split("\n")
        for number, line in enumerate(lines):
            if line not in keep:
                lines[number] = self._mask_line(line)
        return "\n".join(lines)

    def _mask_line(self, line: str) -> str:
        for pattern, mask in self._names.items():
            if (found := re.search(pattern, line)) and found[0] not in self._inputs:
                line = re.sub(pattern, mask, line)
        return _VALUE.sub(self._mask_value, line)

    @cached_property
    def _inputs(self) -> str:
        return self._read_inputs()

    @cached_property
    def _given(self) -> set[str]:
        return {found[0] for found in _VALUE.finditer(self._inputs)}

    def _is_setting(self, label: str, number: str) -> bool:
        """`workers=2` in the inputs makes a result of `workers = 2`, and of `2 workers`."""
        words = re.findall(r"[A-Za-z]+", label)
        return bool(words) and (words[-1].lower(), number) in self._settings

    @cached_property
    def _settings(self) -> set[tuple[str, str]]:
        tokens = re.findall(r"[a-z]+|\d+(?:\.\d+)?", self._inputs.lower())
        settings = set()
        for pair in pairwise(tokens):
            number, word = sorted(pair)  # digits sort first
            if word.isalpha() and not number.isalpha():
                settings.add((word, number))
        return settings

    def _mask_value(self, found: re.Match[str]) -> str:
        before = found.string[max(0, found.start() - 30) : found.start()]
        after = found.string[found.end() : found.end() + 30]
        mask = None
        if found["stamp"] and self._is_now(found["stamp"]):
            mask = NUMBER if MASKS[NUMBER].fullmatch(found[0]) else "{~id}"
        elif found["date"] and self._is_today(found["date"]):
            mask = "{~date}" + _clock_mask(found["clock"] or "")
        elif found["time"] and self._is_time_now(found["time"]):
            mask = "{~time}"
        elif found["duration"] and self._is_timing(found["duration"]):
            mask = "{~duration}"
        elif found["rate"]:
            mask = "{~size}"
        elif found["number"] == str(self.now.year):
            mask = "{~year}"
        elif found["number"] and self._is_of_machine(found["number"], before, after):
            return NUMBER
        return mask if mask and found[0] not in self._given else found[0]

    @cached_property
    def _days(self) -> list[datetime]:
        """Today in any time zone."""
        return [self.now + timedelta(hours=hours) for hours in (-13, 0, 14)]

    def _is_now(self, stamp: str) -> bool:
        is_epoch = stamp[:10].isdigit() and abs(int(stamp[:10]) - self.now.timestamp()) < 86_400
        return is_epoch or self._is_today(stamp[:8])

    def _is_today(self, date: str) -> bool:
        month, numbers = re.search(MONTH, date), {int(number) for number in re.findall(r"\d+", date)}
        for day in self._days:
            if month and month[0][:3] == day.ctime()[4:7] and numbers <= {day.year, day.day}:
                return True
            if date.split()[-1] in day.strftime(_DATE_FORMS).split("|"):
                return True
            if not month and numbers == {day.year, day.month, day.day}:
                return True
        return False

    def _is_time_now(self, time: str) -> bool:
        """Or a stopwatch. `6:30` is more likely a line and a column."""
        parts = re.match(r"(\d+):(\d+)(?::(\d+))?", time)
        if parts is None or (not parts[3] and len(time) < len("01:23")):
            return False
        hours, minutes, seconds = (int(part or 0) for part in parts.groups())
        if parts[3] and hours == minutes == 0 and seconds <= self.seconds + 1:
            return True
        ago = (self.now.hour * 60 + self.now.minute - hours * 60 - minutes) % (12 * 60)
        return ago <= 2 + self.seconds * 20 / 60

    def _is_timing(self, duration: str) -> bool:
        """No longer than the run took, so that `timeout: 30s` stays."""
        parts = re.fullmatch(
            r"(?:0 ?m[a-z]* ?)?(\d+(?:[.,]\d+)?(?:e-\d+)?) ?(mic|[nuµμms])(?:\w*s|\w*econd|\w*ec|(?<=s))",
            duration,
        )
        if parts is None:
            return False
        return float(parts[1].replace(",", ".")) * _SECONDS_IN[parts[2]] <= self.seconds * 1.5 + 0.01

    def _is_of_machine(self, number: str, before: str, after: str) -> bool:
        if number.count(".") > 1:
            return False
        if re.search(_TIMING_LABEL, before):
            return _is_rounded(number) and not self._is_setting(before, number)
        if number not in _worker_counts():
            return False
        if re.search(_WORKERS_LABEL, before):
            return not self._is_setting(before, number)
        unit = re.match(_WORKERS_UNIT, after)
        return unit is not None and not self._is_setting(unit[0], number)

    def mask_json(self, value: Any, old: Any = None, key: str = "", is_timing: bool = False) -> Any:
        """What equals the `old` snapshot is settled already."""
        if old is not None and same_value(value, old):
            return value
        is_timing = is_timing or bool(_TIMING_KEY.search(key))
        if isinstance(value, dict):
            olds = old if isinstance(old, dict) else {}
            # Below a timing, only its units are timings: {"elapsed": {"secs": 0, "nanos": 12}}.
            masked = {}
            for name, child in value.items():
                is_unit = is_timing and bool(_UNIT_KEY.search(name))
                masked[name] = self.mask_json(child, olds.get(name), name, is_unit)
            return masked
        if isinstance(value, list):
            items = old if isinstance(old, list) and len(old) == len(value) else [None] * len(value)
            return list(map(self.mask_json, value, items))
        if isinstance(value, str):
            return value if value == NUMBER else _as_string(self.mask(value))
        if type(value) in (int, float):
            is_timing = is_timing or (type(value) is float and key in ("user", "system", "sys", "real"))
            is_measured = is_timing and _is_rounded(str(value)) and not self._is_setting(key, str(value))
            if is_measured or self._mask_line(f"{key}: {value}").endswith("}"):
                return NUMBER
        return value


def _is_rounded(number: str) -> bool:
    """Only so coarse a timing is equal on several runs. A finer one that stays is a result."""
    digits = number.rstrip("0") if "." in number else number
    return len(digits.replace(".", "").lstrip("0")) <= 2


def _as_string(masked: str) -> str:
    """In JSON, that mask alone would stand for a number."""
    return TEXT if masked == NUMBER else masked


def _clock_mask(clock: str) -> str:
    if not clock:
        return ""
    return clock[0] + next(mask for mask in ("{~time}", "{~id}", TEXT) if MASKS[mask].fullmatch(clock[1:]))


def _target_pattern() -> str:
    """This machine as a banner names it: linux/amd64, or x86_64-unknown-linux-gnu."""
    here = this_machine()
    system = {"macos": "darwin|macos", "windows": "windows|win32"}.get(here.os, here.os)
    arch = {"x64": "x86_64|amd64|x64", "arm64": "aarch64|arm64"}.get(here.arch, re.escape(here.arch))
    libc = r"(?:-(?:gnu|musl|msvc))?"
    return rf"\b(?:(?:{system})[/_-](?:{arch})|(?:{arch})-(?:\w+-)?(?:{system})){libc}\b"


def _worker_counts() -> set[str]:
    counts = {os.cpu_count() or 1}
    if affinity := getattr(os, "sched_getaffinity", None):
        counts.add(len(affinity(0)))
    for cores in list(counts):
        counts |= {cores * 2, cores + 1, max(cores - 1, 1)}
    return set(map(str, counts))


def merge_texts(texts: Sequence[str], shuffled: Collection[str] = ()) -> str:
    """The narrowest snapshot that all of them match. They may hold masks already.

    `shuffled` holds files that the tool takes in no fixed order.
    """
    texts = list(dict.fromkeys(texts))
    if len(texts) == 1 and (not shuffled or ANY_ORDER in texts[0]):
        return texts[0]
    ends_line = all(text.endswith("\n") or not text for text in texts)
    runs = [text.split("\n") for text in texts]
    if ends_line:
        runs = [run[:-1] for run in runs]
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
        if is_ordered or all(matches(narrow, text) for text in texts):
            return narrow
    members = [line for line in lines if line not in (ANY_ORDER, END, GAP)]
    if GAP in lines:
        members.append(GAP)
    return "\n".join([ANY_ORDER, *members, END]) + ending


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
    return lines, is_ordered and all(matches("\n".join(lines), "\n".join(run)) for run in runs)


def merge_line(lines: Sequence[str]) -> str:
    merged = _merge(lines, 0)
    if merged != lines[0]:  # on another machine, the unit varies with the number
        merged = re.sub(r"\{~number\} (?:[kKMGT]i?B|bytes)\b", "{~size}", merged)
        merged = re.sub(r"\{~number\} (?:[mnuµ]?s|seconds)\b", "{~duration}", merged)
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
    masks = {value for value in values if value in MASKS}
    texts = [value for value in values if value not in MASKS]
    # Eight digits that vary are no date, and a short word of a to f is no hash.
    choices = [*masks, NUMBER, "{~duration}", "{~size}", "{~time}"]
    if all(len(text) > 6 for text in texts):
        choices.append("{~hex}")
    for mask in (*choices, "{~id}"):
        if masks <= {mask} and all(MASKS[mask].fullmatch(text) for text in texts):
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
    if all(isinstance(value, str) for value in values):
        return _as_string(merge_texts(values)) if all(values) else ANY
    if all(value == NUMBER or type(value) in (int, float) for value in values):
        return NUMBER
    return ANY


def _merge_lists(lists: Sequence[list[Any]], shuffled: Collection[str]) -> list[Any]:
    is_marked = all(items[:1] == [ANY_ORDER] for items in lists)
    lists = [items[is_marked:] for items in lists]
    runs = []
    for items in lists:
        runs.append([json.dumps(item, sort_keys=True, ensure_ascii=False) for item in items])
    columns, is_ordered = line_up(runs)
    merged = [merge_json(column(lists, indexes), shuffled) for indexes in columns]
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
