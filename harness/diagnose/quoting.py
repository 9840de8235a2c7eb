"""The few lines of a program's output that show its error."""

import re

from harness.diagnose.signature import Signature
from harness.text import clip

MAX_LINES = 4
MAX_CHARACTERS = 600
NEAR = 20_000  # how far from a frame the rest of its trace is sought
_LONGEST_LEAD = 160
_LONGEST_REST = 4_000


def before_on_line(found: re.Match[str]) -> str:
    lead = found.string[max(0, found.start() - _LONGEST_LEAD) : found.start()]
    return lead.rpartition("\n")[2]


def rest_of_line(text: str, start: int) -> str:
    end = text.find("\n", start, start + _LONGEST_REST)
    return text[start : end if end >= 0 else start + _LONGEST_REST]


def matched_lines(found: re.Match[str]) -> list[str]:
    lead = before_on_line(found)
    if len(lead) == _LONGEST_LEAD:
        lead = "…" + lead[-60:]
    return _lines(lead + found[0] + rest_of_line(found.string, found.end()))


def trace_lines(row: Signature, found: re.Match[str]) -> list[str]:
    """A trace's message, then the frame that was found."""
    text, frame = found.string, matched_lines(found)
    if row.message_above:
        above = text[max(0, found.start() - NEAR) : found.start()]
        # `.*` takes the rest of the line, so that a wrapped exception is quoted from its start.
        messages = re.finditer(rf"(?:{row.message_above}).*", above, re.MULTILINE)
        start = max((message.start() for message in messages), default=None)
        return (_lines(above)[-2:] if start is None else _lines(above[start:])) + frame
    if row.message_below:
        below = text[found.start() : found.start() + NEAR]
        if message := re.search(row.message_below, below, re.MULTILINE):
            return [*frame, rest_of_line(below, message.start()).strip()]
    return frame


def fit(lines: list[str]) -> str:
    """Cut the longest lines first, so that every line keeps its start."""
    lines = lines[:MAX_LINES]
    width = MAX_CHARACTERS
    while sum(min(len(line), width) + 1 for line in lines) > MAX_CHARACTERS:
        width -= 1
    return "\n".join(clip(line, width) for line in lines)


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]
