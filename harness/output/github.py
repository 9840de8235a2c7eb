"""A result in GitHub Actions: annotations, and the step summary."""

import os
from collections.abc import Iterator
from html import escape
from pathlib import Path

from harness.output.summary import QUIET, Problem, build_grid, find_problems, headline, verdict_label
from harness.result import CaseResult, Result, verdict_of
from harness.text import clip, count, inert, some

# GitHub's limits. It drops further annotations, and the whole of a summary that is too large.
MOST_ANNOTATIONS = 10  # of each level, in a step
MESSAGE_UNITS = 4096  # UTF-16 code units
SUMMARY_BYTES = 1024 * 1024

MOST_PROBLEMS = 50
MOST_ROWS = 50
MOST_UNFOLDED = 3
_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})  # `inert` has spelt out any carriage return
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
_CUT_NOTICE = b"<p>More is left out. The log and the JSON result have it all.</p>\n\n"


def annotations(result: Result, cases_folder: Path | None = None) -> list[str]:
    """Workflow commands, one a line. Print them as they are: `say` would disarm them."""
    problems = find_problems(result)
    commands = []
    for level, blocks in (("error", True), ("warning", False)):
        chosen = [problem for problem in problems if problem.blocks == blocks]
        # Where there are too many, the last one counts the rest.
        shown = chosen[: MOST_ANNOTATIONS - 1] if len(chosen) > MOST_ANNOTATIONS else chosen
        for problem in shown:
            file = _case_file(problem, cases_folder)
            commands.append(_command(level, problem.heading, problem.explanation, file))
        if rest := [problem.heading for problem in chosen[len(shown) :]]:
            commands.append(_command(level, count(len(rest), "more problem"), some(rest, 30)))
    return commands


def append_summary(result: Result, path: Path) -> None:
    with path.open("ab") as file:
        file.write(render_summary(result, SUMMARY_BYTES - os.fstat(file.fileno()).st_size))


def render_summary(result: Result, room: int = SUMMARY_BYTES) -> bytes:
    """At most `room` bytes. Each block is one line of HTML, inside which Markdown is not read."""
    title = f"{verdict_label(result.verdict)}: {_code(clip(headline(result), 500))}"
    summary = f"\n\n<h2>{title}</h2>\n\n".encode()
    room -= len(summary) + len(_CUT_NOTICE)
    if room < 0:
        return b""
    problems = find_problems(result)
    is_cut = len(problems) > MOST_PROBLEMS
    for text in _blocks(result, problems[:MOST_PROBLEMS]):
        block = f"{text}\n\n".encode()
        if len(block) > room:
            is_cut = True
        else:
            summary += block
            room -= len(block)
    return summary + _CUT_NOTICE if is_cut else summary


def _case_file(problem: Problem, cases_folder: Path | None) -> str:
    """GitHub wants it relative to the checkout."""
    if cases_folder is None or problem.example is None:
        return ""
    workspace = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    file = (cases_folder / problem.example.case / "case.toml").resolve()
    return file.relative_to(workspace).as_posix() if file.is_relative_to(workspace) else ""


def _command(level: str, title: str, message: str, file: str = "") -> str:
    properties = {"file": file, "title": clip(title, 200)}
    listed = [f"{name}={inert(value).translate(_IN_PROPERTY)}" for name, value in properties.items() if value]
    return f"::{level} {','.join(listed)}::{_shortened(inert(message)).translate(_IN_MESSAGE)}"


def _shortened(message: str) -> str:
    """Cut from the middle, since the fix and the rerun command come last."""
    units = message.encode("utf-16-le")
    if len(units) <= 2 * MESSAGE_UNITS:
        return message
    half = MESSAGE_UNITS - 16  # in bytes, of which a unit has two
    return " […] ".join(part.decode("utf-16-le", "ignore") for part in (units[:half], units[-half:]))


def _blocks(result: Result, problems: list[Problem]) -> Iterator[str]:
    if result.cases:
        grid, heads = build_grid(result), ["Case"]
        for column in grid.columns:
            head = f"{_code(column.platform)}<br>{_code(column.env)}"
            heads.append(f"{head} emulated" if column.emulated else head)
        table = _table(heads, [[_code(row.title), *map(_cell, row.cells)] for row in grid.rows[:MOST_ROWS]])
        if len(grid.rows) > MOST_ROWS:
            table += f"<p>The worst come first. Not shown: {count(len(grid.rows) - MOST_ROWS, 'case')}.</p>"
        yield table
    for index, problem in enumerate(problems):
        tag = "<details open>" if index < MOST_UNFOLDED else "<details>"
        title = f"<b>{verdict_label(problem.verdict)}</b> {_code(problem.heading)}"
        explanation = _code(_shortened(inert(problem.explanation)))
        yield f"{tag}<summary>{title}</summary><pre>{explanation}</pre></details>"
    files = []
    for file in result.artifacts:
        verdict = verdict_label(verdict_of(file.checks))
        files.append([_code(file.asset), _code(file.platform), verdict, _code(file.sha256 or "unknown")])
    if files:
        yield _table(["File", "Platform", "Checks", "sha256"], files)
    if notes := [check for check in result.checks if check.verdict in QUIET]:
        rows = [[_code(note.check), verdict_label(note.verdict), _code(note.message)] for note in notes]
        yield _table(["Check", "Verdict", "Note"], rows)


def _cell(case: CaseResult | None) -> str:
    if case is None:
        return "not run"
    label = verdict_label(case.verdict)
    return label if case.verdict in QUIET else f"<b>{label}</b>"


def _table(heads: list[str], rows: list[list[str]]) -> str:
    lines = ["<th>" + "</th><th>".join(heads) + "</th>"]
    lines += ["<td>" + "</td><td>".join(row) + "</td>" for row in rows]
    return "<table><tr>" + "</tr><tr>".join(lines) + "</tr></table>"


def _code(text: str) -> str:
    """Untrusted text. A blank line would end the HTML block, and outside <code> GitHub makes links."""
    return "<code>" + escape(inert(text)).replace("\n", "&#10;") + "</code>"
