"""The arguments and flags that commands share. Their names are those of `Options` and `Outputs`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from harness.suite.model import HOST

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def not_blank(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    """An unset shell variable must not fall back to the suite's default, and so test other bytes."""
    if value is not None and not value.strip():
        raise click.BadParameter("it is empty")
    return value


def as_folder(context: click.Context, parameter: click.Parameter, value: str | None) -> Path | None:
    not_blank(context, parameter, value)
    return Path(value) if value else None


suite = click.argument("suite_path", metavar="[SUITE]", default=".", type=click.Path(path_type=Path))
required_suite = click.argument("suite_path", metavar="SUITE", type=click.Path(path_type=Path))
release = click.option(
    "--release",
    metavar="TAG|latest",
    callback=not_blank,
    help="The release to test. Default: the suite's tag, or the newest.",
)
source = click.option(
    "--from",
    "source",
    metavar="SOURCE",
    callback=not_blank,
    help="Take the files from here instead: any source, or one file.",
)
platform = click.option(
    "--platform",
    metavar="NAME",
    callback=not_blank,
    help="Default: the first native one that fits this machine.",
)
against = click.option(
    "--against",
    metavar="TAG|TARGET|none",
    callback=not_blank,
    help="The release to compare with. Default: the stable one before it, or none for a suite.",
)
environment = click.option(
    "--env", "environment", metavar="NAME|all", default=HOST, help="Where to run. Default: host."
)
cases = click.option("--case", "cases", metavar="GLOB", multiple=True, help="Only these cases. Repeatable.")
jobs = click.option(
    "--jobs", type=click.IntRange(1, 256), metavar="N", help="Cases at once. Default: one a core."
)
runs = click.option(
    "--runs",
    type=click.IntRange(1, 10_000),
    default=1,
    metavar="N",
    help="Run each case N times, to find flakes.",
)
keep_temp = click.option("--keep-temp", is_flag=True, help="Keep each case's scratch folder.")

sample = click.option("--repo", type=FOLDER, metavar="DIR", help="The files to run it on. They are copied.")
args = click.argument("args", metavar="[-- ARGS]", nargs=-1)
server = together(
    click.option("--protocol", type=click.Choice(["lsp", "mcp"]), help="It is a server on stdin and stdout."),
    click.option(
        "--http",
        metavar='"GET /PATH"',
        multiple=True,
        help="It is a server on {port} in ARGS: make this request. Repeatable.",
    ),
)
entry = click.option("--entry", metavar="NAME", help="The command to test, if there are several.")
# The names of these are those of `FirstCall`.
first_call = together(
    entry,
    sample,
    server,
    click.option(
        "--timeout",
        type=click.IntRange(1, 86_400),
        default=30,
        metavar="SECONDS",
        help="How long one run may take. Default: 30.",
    ),
    click.option(
        "--allow-empty", metavar="QUERY", multiple=True, help="Where {} or null is legitimate. Repeatable."
    ),
    click.option("--no-report", is_flag=True, help="Keep the output as text, even if it looks like JSON."),
    args,
)

subject = together(release, source, platform)
selection = together(subject, environment, cases, jobs)
outputs = together(
    click.option("--json", "json_file", type=FILE, help="Write the result."),
    click.option("--junit", "junit_file", type=FILE, help="Write a JUnit report."),
    click.option("--html", "html_file", type=FILE, help="Write a self-contained HTML page."),
)
