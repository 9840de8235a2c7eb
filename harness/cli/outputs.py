"""Where a result goes besides the terminal. A renderer is imported only when it is asked for."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from harness.cli.inputs import refuse_to_replace_inputs
from harness.errors import NoVerdict, as_smoke_error
from harness.files import write_whole
from harness.output.console import say
from harness.result import Result
from harness.suite.load import Suite

if TYPE_CHECKING:
    from markupsafe import Markup


class Outputs(NamedTuple):
    json_file: Path | None = None
    junit_file: Path | None = None
    html_file: Path | None = None

    @classmethod
    def take(cls, flags: dict[str, Any]) -> "Outputs":
        """Remove the output flags from a command's."""
        outputs = cls(*(flags.pop(name) for name in cls._fields))
        refuse_to_replace_inputs([path for path in outputs if path])
        return outputs

    def write(
        self, result: Result, cases_folder: Path | None = None, sections: Sequence["Markup"] = ()
    ) -> int:
        """Returns the result's exit code, or 3 for green with a file lost."""
        all_written = self.write_all(result, cases_folder, sections)
        if result.exit_code == 0 and not all_written:
            return NoVerdict.exit_code
        return result.exit_code

    def write_all(self, result: Result, cases_folder: Path | None, sections: Sequence["Markup"] = ()) -> bool:
        """Write all that can be written, and say whether that was everything."""
        in_actions = os.environ.get("GITHUB_ACTIONS") == "true"
        summary_file = os.environ.get("GITHUB_STEP_SUMMARY") if in_actions else None
        written = [
            _attempt("the result", self.json_file, result.save),
            _attempt("the JUnit report", self.junit_file, lambda path: _write_junit(result, path)),
            _attempt("the HTML page", self.html_file, lambda path: _write_html(result, sections, path)),
            _attempt("the step summary", summary_file, lambda path: _write_summary(result, path)),
        ]
        if in_actions:
            _annotate(result, cases_folder)
        return all(written)

    def write_with_history(self, result: Result, suite: Suite, history: Path | None) -> int:
        """The same, with the history's plots in the HTML page."""
        if not (history and self.html_file):
            return self.write(result, suite.cases_folder)
        from harness.output.history_html import history_sections

        return self.write(result, suite.cases_folder, history_sections(suite, history, result))


def _attempt(what: str, path: Path | str | None, write: Callable[[Path], None]) -> bool:
    if not path:
        return True
    try:
        write(Path(path))
    except Exception as error:
        say(f"error: cannot write {what} to {path}: {as_smoke_error(error).message}", err=True)
        return False
    return True


def _write_junit(result: Result, path: Path) -> None:
    from harness.output.junit import render_junit

    write_whole(path, render_junit(result))


def _write_html(result: Result, sections: Sequence["Markup"], path: Path) -> None:
    from harness.output.html import render_html

    write_whole(path, render_html(result, sections).encode())


def _write_summary(result: Result, path: Path) -> None:
    from harness.output.github import append_summary

    append_summary(result, path)


def _annotate(result: Result, cases_folder: Path | None) -> None:
    from harness.output.github import annotations

    for command in annotations(result, cases_folder):
        click.echo(command.encode())  # the runner reads UTF-8, whatever the code page
