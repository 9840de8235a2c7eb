"""Masks what no rerun can move: the date in UTC, the year, and the names of this release and this machine.

These are known by their value, never by a label. Each such mask passes little but the value of the day.
"""

import re
import socket
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import chain
from typing import Any

from harness.judge.mask_values import A_MASK, PATTERNS, TEXT, as_json_string, fits, is_mask, names_day
from harness.judge.masks import MAX_SNAPSHOT
from harness.judge.side_effects import is_versioning
from harness.platforms import this_machine
from harness.query import same_value
from harness.suite.case import Case
from harness.text import decoded
from harness.tree import Tree

_VERSION = "{~version nonzero}"
_FARTHEST_DAY = 366
_NO_PLACE = r"(?:(?<!:)|(?=\d\d?:\d\d:\d))"  # in a.txt:1:20, those are a line and a column
_MOMENT = re.compile(
    rf"""{A_MASK}|(?<![^\W_])(?<!\d[.,:])(?=[\dA-Z])(?:"""
    r"(?P<stamp>\d{8}[T_-]?\d{4}(?:\d\d)?+|\d{10}(?:\d{3}){0,3}+(?:\.\d++)?)"
    rf"|(?P<date>{PATTERNS['date']})"
    r"(?:(?P<joint>[T_-])(?P<clock>\d\d[:.-]?\d\d(?:[:.-]?\d\d(?:\.\d++)?)?(?:Z|[+-]\d\d:\d\d)?))?"
    rf"|{_NO_PLACE}(?P<time>{PATTERNS['time']})|(?P<year>\d{{4}})(?![.,]\d)"
    r")(?![^\W_])"
)
_NO_TIME = re.compile(
    rf"\{{~[^{{}}]*\}}|(?<![\w.,:])(?=0)(?P<zero>{PATTERNS['duration']}|0+:00:00(?:\.0+)?)(?![.:]\w|\w)"
)


def input_text(case: Case, files: Tree) -> str:
    """All that the case hands to the tool, which is a result wherever it comes out again."""
    texts: list[str] = []
    for step in case.steps:
        texts += [*step.args, step.table.stdin, step.table.http or ""]
        texts += [str(request.params) for request in step.table.request]
    for path, entry in files.items():
        if not is_versioning(path):
            texts += [path, "" if b"\0" in entry.data else decoded(entry.data[:MAX_SNAPSHOT])]
    return "\n".join(texts)


class Circumstances:
    """`outputs` has what each run put out, also in another time zone. Without, nothing is known to move."""

    def __init__(
        self, case: Case, files: Tree, outputs: Iterable[str] = (), version: str | None = None
    ) -> None:
        self._case, self._files = case, files
        self._moments = [_moments_in(output) for output in outputs]
        names = {_platform_pattern(): "{~platform}"}
        if version and fits(_VERSION, version):
            # A version of two parts might be any other number.
            before = r"(?<![\d.])" if version.count(".") > 1 else r"(?:(?<=\bv)|(?<=ersion )|(?<=[a-z]-))"
            names[rf"{before}{re.escape(version)}(?!\w|\.\d)"] = _VERSION
        if len(host := socket.gethostname()) > 7 and host != "localhost":
            names[rf"(?<![\w-]){re.escape(host)}(?![\w-])"] = TEXT if "." in host else "{~id}"
        self._names = {re.compile(pattern): mask for pattern, mask in names.items()}

    def mask(self, text: str, keep: Collection[str] = ()) -> str:
        """`keep` holds lines that somebody has settled already."""
        return "\n".join(line if line in keep else self._mask_line(line) for line in text.split("\n"))

    def mask_json(self, value: Any, old: Any = None) -> Any:
        """What equals the `old` snapshot is settled already."""
        if old is not None and same_value(value, old):
            return value
        if isinstance(value, dict):
            olds = old if isinstance(old, dict) else {}
            return {name: self.mask_json(child, olds.get(name)) for name, child in value.items()}
        if isinstance(value, list):
            items = old if isinstance(old, list) and len(old) == len(value) else [None] * len(value)
            return list(map(self.mask_json, value, items))
        if isinstance(value, str) and not is_mask(value):
            return as_json_string(self.mask(value))
        if type(value) in (int, float) and is_mask(masked := self.mask(str(value))):
            return masked
        return value

    def free_zero_timings(self, text: str, keep: Collection[str] = ()) -> str:
        """A pause may miss what takes no time at all. It passes as long as the run really took that long."""

        def mask(found: re.Match[str]) -> str:
            if not found["zero"] or set(found[0]) & set("123456789") or found[0] in self._inputs:
                return found[0]
            return "{~time elapsed}" if ":" in found[0] else "{~duration elapsed}"

        return "\n".join(line if line in keep else _NO_TIME.sub(mask, line) for line in text.split("\n"))

    @cached_property
    def _inputs(self) -> str:
        return input_text(self._case, self._files)

    @cached_property
    def _given(self) -> set[str]:
        return _moments_in(self._inputs)

    def _mask_line(self, line: str) -> str:
        for pattern, mask in self._names.items():
            if (found := pattern.search(line)) and found[0] not in self._inputs:
                line = pattern.sub(mask, line)
        return _MOMENT.sub(self._mask_moment, line)

    def _mask_moment(self, found: re.Match[str]) -> str:
        if not found["date"]:
            kind = "number" if found["stamp"] and fits("{~number}", found[0]) else found.lastgroup
            return self._held(kind.replace("stamp", "id"), "now", found[0]) if kind else found[0]
        masked = self._held("date", self._day_of(found["date"]), found["date"])
        if clock := found["clock"]:
            if masked != found["date"] and not fits("{~time}", clock):
                return f"{masked}{found['joint']}{'{~id}' if fits('{~id}', clock) else TEXT}"
            return masked + found["joint"] + self._held("time", "now", clock)
        return masked

    def _held(self, kind: str, hold: str, value: str) -> str:
        """A value that never moved may be a constant that only happens to be now, so it passes as well."""
        mask, has_moved = f"{{~{kind} {hold}}}", self._has_moved(value)
        if not fits(mask, value) or (not has_moved and value in self._given):
            return value
        return mask if has_moved and hold in ("now", "today") else f"{{~{kind} {hold} or {value}}}"

    def _has_moved(self, value: str) -> bool:
        return any(value not in moments for moments in self._moments)

    def _day_of(self, text: str) -> str:
        """Another day that moves with the zone is counted from today, or else is a fixed moment."""
        today = datetime.now(UTC).date()
        if self._has_moved(text):
            for days in sorted(range(-_FARTHEST_DAY, _FARTHEST_DAY), key=abs):
                if names_day(text, today + timedelta(days)):
                    return f"today{days:+}" if days else "today"
        return "today"


def _moments_in(text: str) -> set[str]:
    return set(chain.from_iterable(_MOMENT.findall(text)))


def _platform_pattern() -> str:
    """This machine as a banner names it: linux/amd64, or x86_64-unknown-linux-gnu."""
    here = this_machine()
    system = {"macos": "darwin|macos", "windows": "windows|win32"}.get(here.os, here.os)
    arch = {"x64": "x86_64|amd64|x64", "arm64": "aarch64|arm64"}.get(here.arch, here.arch)
    libc = r"(?:-(?:gnu|musl|msvc))?"
    return rf"\b(?:(?:{system})[/_-](?:{arch})|(?:{arch})-(?:\w+-)?(?:{system})){libc}\b"
