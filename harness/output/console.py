"""The one way out to the terminal, so that no untrusted text gets there unescaped."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from harness.progress import Progress
from harness.text import inert

_COLOURS = {
    "pass": "green",
    "fail": "red",
    "error": "magenta",
    "warn": "yellow",
    "flaky": "yellow",
    "known": "yellow",
    "skipped": "bright_black",
}
_LABELS = {"skipped": "SKIP"}


def say(text: str = "", *, verdict: str | None = None, err: bool = False) -> None:
    """Print text, after a verdict's coloured label if there is one."""
    label = ""
    if verdict:
        label = (
            click.style(_LABELS.get(verdict, verdict.upper()).ljust(5), fg=_COLOURS[verdict], bold=True) + " "
        )
    click.echo(label + inert(text), err=err, color=False if os.environ.get("NO_COLOR") else None)


def table(rows: list[list[str]], indent: str = "  ") -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


class TerminalProgress(Progress):
    """Bars on a terminal; in a log, only the notes."""

    def __init__(self) -> None:
        self._showing = False

    def note(self, message: str) -> None:
        say(message, err=True)

    @contextmanager
    def task(
        self, label: str, total: int | None = None, *, in_bytes: bool = False
    ) -> Iterator[Callable[[int], None]]:
        if self._showing or not sys.stderr.isatty():
            yield lambda amount: None
            return
        from rich import progress
        from rich.console import Console

        columns = [
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.DownloadColumn() if in_bytes else progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
        ]
        if total is None and not in_bytes:
            del columns[2:4]
        self._showing = True
        try:
            with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bars:
                bar = bars.add_task(inert(label), total=total)
                yield lambda amount: bars.advance(bar, amount)
        finally:
            self._showing = False
