"""A row in the tables of known messages, and a place in a program's output where one was found."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from msgspec import Struct

Entry = dict[str, list[dict[str, Any]]]  # a piece of reachability-metadata.json

NEAR = 20_000  # how far from a frame the rest of its trace is sought
_BEFORE_NEEDLE = 1_000  # a match begins at most this far before its needle
_LONGEST_LEAD = 160
_LONGEST_REST = 4_000

# What a logger puts before each line is made of these. FILE:LINE: is not among them: it marks a remark.
_LOGGERS_WORDS = (
    r"\[[^\]\n]{1,100}+\]:?",  # [ERROR], [main]
    r"\(\w[\w .:-]{0,40}+\)",
    r"[A-Z]?\d[\d:.,/TZ+-]{0,40}+(?:[AP]M)?(?=[ \t])",  # a date, a time, a process
    r"(?i:fatal|severe|critical|err(?:or?)?|warn(?:ing)?|info|debug|trace|std(?:err|out))\b[:!]?",
    r"(?:FTL|WRN|INF|DBG|npm)\b",
    r"[\w./-]{1,100}+(?:::?[A-Za-z_][\w.]{0,60}+){0,6}(?:\[\d{1,10}+\])?(?::| {0,20}+[|>-])(?=\s)",  # a name
    r"[\w.-]{1,100}+:\d{1,9}+\]",  # glog's
    r"[|│┃>-]",
)
_LOGGERS_PREFIX = rf"(?:(?:[ \t]{{0,8}}+(?>{'|'.join(_LOGGERS_WORDS)})){{1,8}}? ?[ \t]{{0,8}}?)??"


class Signature(Struct, frozen=True, kw_only=True):
    """A known message. Every repeat in a pattern is bounded, so a search takes linear time."""

    name: str
    needles: tuple[str, ...]  # nothing is even compiled unless one of these is in the text
    pattern: str = ""  # is sought anywhere
    line: str = ""  # is sought at the start of a line, or after a logger's prefix
    cause: str  # this and `fix` may name the pattern's groups, in braces
    fix: str
    # Whether the message alone fails a case. "as-error": only on a line that presents it as an error.
    fatal: Literal["always", "as-error", "never"] = "always"
    entry: Callable[[re.Match[str]], Entry | None] | None = None
    blames_machine: bool = False
    page_size: bool = False  # the binary cannot run with memory pages of this size
    # Where the pattern finds a frame, one of these finds the trace's message.
    message_above: str = ""
    message_below: str = ""

    def search(self, text: str) -> Iterator["Found"]:
        places = [text.find(needle) for needle in self.needles if needle in text]
        if not places:
            return
        forms = []
        if self.line:
            forms.append(f"^(?P<prefix>{_LOGGERS_PREFIX})(?:{self.line})")
        if self.pattern:
            forms.append(self.pattern)
        pattern = re.compile("|".join(forms), re.MULTILINE)
        start = max(0, min(places) - _BEFORE_NEEDLE)
        while match := pattern.search(text, start):
            yield Found(self, match)
            start = match.start() + 1  # a match that is passed over must not hide one that it overlaps


class Found(NamedTuple):
    row: Signature
    match: re.Match[str]

    @property
    def prefix(self) -> str:
        """The logger's."""
        return self.match.groupdict().get("prefix") or ""

    def before_on_line(self) -> str:
        start = self.match.start()
        return self.match.string[max(0, start - _LONGEST_LEAD) : start].rpartition("\n")[2]

    def to_end_of_line(self) -> str:
        return _rest_of_line(self.match.string, self.match.start() + len(self.prefix)).strip()

    def lines(self) -> list[str]:
        lead = self.before_on_line()
        if len(lead) == _LONGEST_LEAD:
            lead = "…" + lead[-60:]
        return _lines(lead + self.match[0] + _rest_of_line(self.match.string, self.match.end()))

    def trace_lines(self) -> list[str]:
        """A trace's message, with the frame that was found."""
        text, frame = self.match.string, self.match.start()
        if self.row.message_above:
            above = text[max(0, frame - NEAR) : frame - len(self.before_on_line())]
            # `.*` takes the rest of the line, so that a wrapped exception is quoted from its start.
            messages = list(re.finditer(rf"(?:{self.row.message_above}).*", above, re.MULTILINE))
            if messages:
                return _lines(above[messages[-1].start() :]) + self.lines()
            return _lines(above)[-2:] + self.lines()
        if self.row.message_below:
            for line in text[frame : frame + NEAR].split("\n")[1:]:
                if re.match(self.row.message_below, line[len(self.prefix) :]):
                    return [*self.lines(), line.strip()]
        return self.lines()


def _rest_of_line(text: str, start: int) -> str:
    return text[start : start + _LONGEST_REST].partition("\n")[0]


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]
