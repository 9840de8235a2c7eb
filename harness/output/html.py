"""A result as one self-contained page: no script, and no request to anywhere."""

import base64
import hashlib
import shlex
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from harness.output.summary import SIGNS, WORDS, Problem, build_grid, file_facts, find_problems, headline
from harness.result import Result, SourceFile, verdict_of, worst_of
from harness.text import clip, count, format_seconds, printable

# These keep a page of thousands of cases light. Every problem is still listed and explained.
MOST_WITH_EVIDENCE = 50
MOST_UNFOLDED = 3
MOST_ROWS_UNFOLDED = 30

# An excerpt of a fixture file, in lines.
CONTEXT_LINES = 2  # on each side of a marked line
OPENING_LINES = 12  # of a file with no marked line
MOST_LINES = 80


def render_html(result: Result, history: str = "") -> str:
    """`history` is Markup that follows the problems. report.css styles it, and it holds no script."""
    problems = find_problems(result)
    by_priority = _new_kinds_first(problems)
    anchors = {}  # the number of each case's problem
    for number, problem in enumerate(problems, 1):
        anchors.update({id(case): number for case in problem.cases})
    style = render_template("report.css")
    return render_template(
        "report.html",
        result=result,
        headline=headline(result),
        grid=build_grid(result),
        most_rows=MOST_ROWS_UNFOLDED,
        problems=problems,
        anchors=anchors,
        unfolded=set(by_priority[:MOST_UNFOLDED]),
        with_evidence=set(by_priority[:MOST_WITH_EVIDENCE]),
        history=history,
        style=style,
        style_sha256=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )


def render_template(name: str, **values: Any) -> Markup:
    """Fill a file of templates/. Every value that is not Markup stays text."""
    return Markup(_TEMPLATES.get_template(name).render(values))


def _as_text(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value.replace("\r\n", "\n"))
    return value


def _new_kinds_first(problems: Sequence[Problem]) -> list[int]:
    """Their indexes, so ordered that one fault in a thousand cases does not crowd out another."""
    seen: Counter[object] = Counter()
    repeats = []
    for problem in problems:
        kind: object = problem.heading
        if problem.cases:
            kind = (problem.cases[0].platform, worst_of(problem.cases[0].checks).check)
        repeats.append(seen[kind])
        seen[kind] += 1
    return sorted(range(len(problems)), key=repeats.__getitem__)


class Line(NamedTuple):
    number: int
    text: str
    cited: bool
    expected: bool


def excerpt_of(source: SourceFile) -> list[Line | None]:
    """The marked lines and those around them. None stands for lines that are left out."""
    texts = source.text.replace("\r\n", "\n").split("\n")
    if not texts[-1]:
        texts.pop()
    cited, expected = set(source.cited), set(source.expected)
    wanted: set[int] = set()
    for number in cited | expected:
        wanted.update(range(max(number - CONTEXT_LINES, 1), min(number + CONTEXT_LINES, len(texts)) + 1))
    if not wanted:
        wanted.update(range(1, min(OPENING_LINES, len(texts)) + 1))
    lines: list[Line | None] = []
    last = 0
    for number in sorted(wanted | cited | expected)[:MOST_LINES]:
        if number > last + 1:
            lines.append(None)
        text = clip(texts[number - 1], 400) if 1 <= number <= len(texts) else "(past what is shown)"
        lines.append(Line(number, text, number in cited, number in expected))
        last = number
    return [*lines, None] if last < len(texts) else lines


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("harness.output"),
    autoescape=True,
    finalize=_as_text,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(SIGNS=SIGNS, WORDS=WORDS)
_TEMPLATES.filters.update(clip=clip, counted=count, duration=format_seconds, shell=shlex.join)
_TEMPLATES.filters.update(excerpt=excerpt_of, facts=file_facts, identity=id, verdict=verdict_of)
