"""The shape of a row in the tables of known messages."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Literal

from msgspec import Struct

Entry = dict[str, list[dict[str, Any]]]  # a piece of reachability-metadata.json

_LEAD = 1_000  # a match begins at most this far before its needle


class Signature(Struct, frozen=True, kw_only=True):
    """A known message. Every repeat in a pattern is bounded, so a search takes linear time."""

    name: str
    needles: tuple[str, ...]  # the pattern is not even compiled unless one of these is in the text
    pattern: str
    cause: str  # this and `fix` may name the pattern's groups, in braces
    fix: str
    # Whether the message alone fails a case. "as-error": only on a line that presents it as an error.
    fatal: Literal["always", "as-error", "never"] = "always"
    entry: Callable[[re.Match[str]], Entry | None] | None = None
    blames_machine: bool = False
    # Where the pattern finds a frame, one of these finds the trace's message.
    message_above: str = ""
    message_below: str = ""

    def matches(self, text: str) -> Iterator[re.Match[str]]:
        places = [place for needle in self.needles if (place := text.find(needle)) >= 0]
        if not places:
            return
        pattern = re.compile(self.pattern, re.MULTILINE)
        start = max(0, min(places) - _LEAD)
        while found := pattern.search(text, start):
            yield found
            start = found.start() + 1  # a match that is passed over must not hide one that it overlaps
