"""Where a result goes besides the terminal, which is never to a file that the command reads."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import click

from harness.errors import NoVerdict, SuiteError, as_smoke_error
from harness.files import cache_folder, write_whole
from harness.output.console import say
from harness.result import Result
from harness.suite.load import Suite, is_suite, load_suite

# A suite's folder may hold other files, and the rest are names that a path may match by chance.
_NOT_READ_WHOLE = ("suite_path", "cases", "release", "platform")
_OUR_OUTPUT = re.compile(
    rb'"format": \d+,\s+"harness":|<testsuites\b|utf-8">\s+<meta http-equiv="Content-Sec'
)


class Outputs(NamedTuple):
    json_file: Path | None = None
    junit_file: Path | None = None
    html_file: Path | None = None

    @classmethod
    def take(cls, flags: dict[str, Any]) -> "Outputs":
        """Remove the output flags from a command's."""
        outputs = cls(*(flags.pop(name, None) for name in cls._fields))
        _refuse_to_replace_inputs([path for path in outputs if path])
        return outputs

    def write(self, result: Result, cases_folder: Path | None = None, history: str = "") -> int:
        """Returns the result's exit code, or 3 for green with a file lost."""
        if self.write_all(result, cases_folder, history):
            return result.exit_code
        return result.exit_code or NoVerdict.exit_code

    def write_all(self, result: Result, cases_folder: Path | None, history: str = "") -> bool:
        """Whether all could be written. A renderer is imported only when it is asked for."""
        lost = []

        @contextmanager
        def writing(what: str, path: Path | str) -> Iterator[None]:
            try:
                yield
            except Exception as error:
                say(f"error: cannot write {what} to {path}: {as_smoke_error(error).message}", err=True)
                lost.append(path)

        if self.json_file:
            with writing("the result", self.json_file):
                result.save(self.json_file)
        if self.junit_file:
            with writing("the JUnit report", self.junit_file):
                from harness.output.junit import render_junit

                write_whole(self.junit_file, render_junit(result))
        if self.html_file:
            with writing("the HTML page", self.html_file):
                from harness.output.html import render_html

                write_whole(self.html_file, render_html(result, history).encode())
        if os.environ.get("GITHUB_ACTIONS") == "true":
            from harness.output.github import annotations, append_summary

            if summary_file := os.environ.get("GITHUB_STEP_SUMMARY"):
                with writing("the step summary", summary_file):
                    append_summary(result, Path(summary_file))
            for command in annotations(result, cases_folder):
                click.echo(command.encode())  # the runner reads UTF-8, whatever the code page
        return not lost

    def write_with_history(self, result: Result, suite: Suite, folder: Path | None) -> int:
        """The same, with the history's plots in the HTML page."""
        if not (folder and self.html_file):
            return self.write(result, suite.cases_folder)
        from harness.output.history import history_of

        return self.write(result, suite.cases_folder, history_of(suite, folder, result))


def _refuse_to_replace_inputs(outputs: Sequence[Path]) -> None:
    replaced = [path for path in outputs if path.is_file() or not path.exists()]  # not /dev/stdout
    files = [Path(os.path.realpath(path)) for path in replaced]
    if len(set(files)) < len(files):
        raise SuiteError("two output flags name the same file", "Give each a file of its own.")
    existing = [path for path in files if path.exists()]
    if not existing:
        return
    for given, what, holds_results in _inputs():
        for path in existing:
            if path.is_relative_to(os.path.realpath(given)) and not (holds_results and _is_ours(path)):
                raise SuiteError(f"{path} is {what}, and would be replaced", "Write the output elsewhere.")


def _inputs() -> Iterator[tuple[Path, str, bool]]:
    """Each file or folder, what it is, and whether an earlier output in it may be replaced."""
    yield cache_folder(), "in the cache", True
    for name, value in click.get_current_context().params.items():
        if name in Outputs._fields:
            continue
        for text in _possible_paths(value or ("." if name == "target" else None)):
            path = Path(_before_placeholder(text))
            if (path / "smoke.toml").is_file() or (path.suffix == ".toml" and path.is_file()):
                yield from _suite_files(load_suite(path))
            is_partly_read = name in _NOT_READ_WHOLE or (name == "target" and is_suite(text))
            if text and path.exists() and not is_partly_read:
                yield path, "a file that this command reads", path.is_dir()


def _possible_paths(value: object) -> Iterator[str]:
    """A flag may be repeated, and a class path holds several paths."""
    for item in value if isinstance(value, tuple) else (value,):
        if isinstance(item, str | Path):
            yield from str(item).split(os.pathsep)


def _suite_files(suite: Suite) -> Iterator[tuple[Path, str, bool]]:
    paths = [suite.path, *suite.schema_files]
    for case in suite.cases:
        paths += [case.folder, *case.folder.iterdir()]  # one of them may be a link
        for step in case.steps:
            snapshots = step.table.stdout_file, step.table.stderr_file, step.table.report_file
            paths += [case.folder / name for name in snapshots if name]
    for path in paths:
        yield path, "a file of the suite", False
    yield suite.folder / _before_placeholder(suite.table.release.source), "in the release's folder", True


def _before_placeholder(source: str) -> str:
    """`dist/{tag}` stands for the folders of all releases."""
    if "{" not in source:
        return source
    return source.partition("{")[0].rpartition("/")[0] or source


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        opening = file.read(1000)
    return not opening or _OUR_OUTPUT.search(opening) is not None
