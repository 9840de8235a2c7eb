"""The files that a call reads, which none of its output flags may replace."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from harness.errors import SuiteError
from harness.files import cache_folder
from harness.suite.load import Suite, is_suite, load_suite

_OUTPUT_FLAGS = ("json_file", "junit_file", "html_file")
# A suite's folder may hold other files, and the rest are names that a path may match by chance.
_NOT_READ_WHOLE = ("suite_path", "cases", "release", "platform")
_OUR_OUTPUT = re.compile(
    rb'"format": \d+,\s+"harness":|<testsuites\b|utf-8">\s+<meta http-equiv="Content-Sec'
)


def refuse_to_replace_inputs(outputs: Sequence[Path]) -> None:
    files = [_real(path) for path in outputs if path.is_file() or not path.exists()]  # not /dev/stdout
    if len(set(files)) < len(files):
        raise SuiteError("two output flags name the same file", "Give each a file of its own.")
    existing = [path for path in files if path.exists()]
    if not existing:
        return
    for given, what, holds_results in _inputs():
        for path in existing:
            if path.is_relative_to(_real(given)) and not (holds_results and _is_ours(path)):
                raise SuiteError(f"{path} is {what}, and would be replaced", "Write the output elsewhere.")


def _inputs() -> Iterator[tuple[Path, str, bool]]:
    """Each file or folder, what it is, and whether an earlier output in it may be replaced."""
    yield cache_folder(), "in the cache", True
    for name, value in click.get_current_context().params.items():
        if name in _OUTPUT_FLAGS:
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
    values = value if isinstance(value, tuple) else (value,)
    for item in values:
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
    folder = source.partition("{")[0].rpartition("/")[0]
    return folder or source


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        opening = file.read(1000)
    return not opening or _OUR_OUTPUT.search(opening) is not None
