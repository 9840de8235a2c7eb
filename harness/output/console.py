"""The one way out to the terminal, so that no untrusted text gets there unescaped."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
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


def say(text: str = "", *, verdict: str | None = None, err: bool = False) -> None:
    """Print text, after a verdict's coloured label if there is one."""
    label = ""
    if verdict:
        word = "SKIP" if verdict == "skipped" else verdict.upper()
        label = click.style(word.ljust(5), fg=_COLOURS[verdict], bold=True) + " "
    colour = False if os.environ.get("NO_COLOR") else None  # None: only on a terminal
    click.echo(label + inert(text), err=err, color=colour)


def table(rows: Sequence[Sequence[str]], indent: str = "  ") -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


class TerminalProgress(Progress):
    """Bars on a terminal; in a log, only the notes."""

    _showing = False

    def note(self, message: str) -> None:
        say(message, err=True)

    def log(self, message: str) -> None:
        if not sys.stderr.isatty():
            self.note(message)

    @contextmanager
    def task(
        self, label: str, total: int | None = None, *, in_bytes: bool = False
    ) -> Iterator[Callable[[int], None]]:
        if self._showing or not sys.stderr.isatty():  # downloads side by side show one bar
            yield lambda amount: None
            return
        from rich import progress
        from rich.console import Console

        columns = [progress.SpinnerColumn(), progress.TextColumn("{task.description}", markup=False)]
        if in_bytes:
            columns += [progress.BarColumn(), progress.DownloadColumn()]
        elif total is not None:
            columns += [progress.BarColumn(), progress.MofNCompleteColumn()]
        columns.append(progress.TimeElapsedColumn())
        self._showing = True
        try:
            with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bars:
                bar = bars.add_task(inert(label), total=total)
                yield lambda amount: bars.advance(bar, amount)
        finally:
            self._showing = False
