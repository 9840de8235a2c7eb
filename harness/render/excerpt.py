"""The lines of a fixture file that are worth showing beside a failure."""

from typing import NamedTuple

from harness.result import SourceFile
from harness.text import clip

CONTEXT = 2
OPENING_LINES = 12  # of a file with no marked line
MOST_LINES = 80


class Line(NamedTuple):
    number: int
    text: str
    cited: bool
    expected: bool
    after_gap: bool


class Excerpt(NamedTuple):
    path: str
    lines: list[Line]
    has_more: bool
    cited_elsewhere: list[int]  # marked lines that are not among those shown
    expected_elsewhere: list[int]


def excerpt_of(source: SourceFile) -> Excerpt:
    texts = source.text.replace("\r\n", "\n").split("\n")
    if not texts[-1]:
        texts.pop()
    cited, expected = set(source.cited), set(source.expected)
    marked = [number for number in cited | expected if number <= len(texts)]
    wanted = {near for number in marked for near in range(number - CONTEXT, number + CONTEXT + 1)}
    numbers = sorted(n for n in wanted or range(1, OPENING_LINES + 1) if 1 <= n <= len(texts))[:MOST_LINES]
    shown = set(numbers)
    lines = [
        Line(n, clip(texts[n - 1], 400), n in cited, n in expected, after_gap=n > 1 and n - 1 not in shown)
        for n in numbers
    ]
    has_more = max(numbers, default=0) < len(texts)
    return Excerpt(source.path, lines, has_more, sorted(cited - shown), sorted(expected - shown))
