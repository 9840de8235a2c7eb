"""A result as one self-contained page: no script, and no request to anywhere."""

import base64
import hashlib
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from harness.output.summary import (
    SIGNS,
    WORDS,
    Problem,
    build_grid,
    file_facts,
    find_problems,
    headline,
    leading_check,
)
from harness.result import Result, SourceFile, verdict_of
from harness.text import clip, count, printable, some

# These keep a page of thousands of cases light. Every problem is still listed and explained.
MOST_WITH_EVIDENCE = 50
MOST_UNFOLDED = 3
MOST_ROWS_UNFOLDED = 30

# An excerpt of a fixture file, in lines.
CONTEXT_LINES = 2  # on each side of a marked line
OPENING_LINES = 12  # of a file with no marked line
MOST_LINES = 80


def render_html(result: Result, sections: Sequence[Markup] = ()) -> str:
    """`sections` follow the problems. They may hold <style> elements, but no style attribute or script."""
    problems = find_problems(result)
    by_priority = _new_kinds_first(problems)
    anchors = {}  # the number of each case's problem
    for number, problem in enumerate(problems, 1):
        anchors.update({id(case): number for case in problem.cases})
    style = render_template("report.css")
    return str(
        render_template(
            "report.html",
            result=result,
            headline=headline(result),
            grid=build_grid(result),
            most_rows=MOST_ROWS_UNFOLDED,
            problems=problems,
            anchors=anchors,
            unfolded=set(by_priority[:MOST_UNFOLDED]),
            with_evidence=set(by_priority[:MOST_WITH_EVIDENCE]),
            sections=sections,
            style=style,
            policy=_security_policy(style, sections),
        )
    )


def render_template(name: str, **values: Any) -> Markup:
    """Fill a file of templates/. Every value that is not Markup stays text."""
    return Markup(_environment().get_template(name).render(values))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("harness.output"),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(SIGNS=SIGNS, WORDS=WORDS)
    environment.filters.update(
        clip=clip,
        counted=count,
        duration=_duration,
        excerpt=excerpt_of,
        facts=file_facts,
        identity=id,
        shell=shlex.join,
        some=some,
        verdict=verdict_of,
    )
    return environment


def _as_text(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value.replace("\r\n", "\n"))
    return value


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def _new_kinds_first(problems: Sequence[Problem]) -> list[int]:
    """Their indexes, so ordered that one fault in a thousand cases does not crowd out another."""
    seen: Counter[object] = Counter()
    repeats = []
    for problem in problems:
        kind: object = problem.heading
        if problem.cases and (lead := leading_check(problem.cases[0].checks)):
            kind = (problem.cases[0].platform, lead.check)
        repeats.append(seen[kind])
        seen[kind] += 1
    return sorted(range(len(problems)), key=repeats.__getitem__)


def _security_policy(style: str, sections: Sequence[Markup]) -> str:
    sheets = [style, *re.findall(r"(?s)<style>(.*?)</style>", "".join(sections))]
    digests = (base64.b64encode(hashlib.sha256(sheet.encode()).digest()).decode() for sheet in sheets)
    allowed = " ".join(f"'sha256-{digest}'" for digest in dict.fromkeys(digests))
    return f"default-src 'none'; style-src {allowed}; img-src data:; base-uri 'none'; form-action 'none'"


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
    wanted: set[int] = set()
    for number in cited | expected:
        if number <= len(texts):
            wanted.update(range(number - CONTEXT_LINES, number + CONTEXT_LINES + 1))
    if not wanted:
        wanted.update(range(1, OPENING_LINES + 1))
    numbers = sorted(number for number in wanted if 1 <= number <= len(texts))[:MOST_LINES]
    shown = set(numbers)
    lines = []
    for number in numbers:
        after_gap = number > 1 and number - 1 not in shown
        text = clip(texts[number - 1], 400)
        lines.append(Line(number, text, number in cited, number in expected, after_gap))
    has_more = max(numbers, default=0) < len(texts)
    return Excerpt(source.path, lines, has_more, sorted(cited - shown), sorted(expected - shown))
