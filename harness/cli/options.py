"""The arguments and flags that commands share. Their names are those of `Options` and `Outputs`."""

from collections.abc import Callable
from functools import partial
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


def _for_no_server(context: click.Context, parameter: click.Parameter, value: bool) -> bool:
    if value and (context.params["protocol"] or context.params["http"]):
        hint = "Use --allow-empty, or set report = false in a suite's http step."
        raise click.UsageError(f"--no-report goes with neither --http nor --protocol. {hint}")
    return value


_name = partial(click.option, callback=not_blank)
folder = partial(click.option, metavar="DIR", callback=as_folder)


def number(*names: str, least: int = 1, most: int, **settings: Any) -> Callable[[Command], Command]:
    return click.option(*names, type=click.IntRange(least, most), **{"metavar": "N", **settings})


suite = click.argument("suite_path", metavar="[SUITE]", default=".", type=click.Path(path_type=Path))
required_suite = click.argument("suite_path", metavar="SUITE", type=click.Path(path_type=Path))
release = _name(
    "--release", metavar="TAG|latest", help="The release to test. Default: the suite's tag, or the newest."
)
source = _name(
    "--from", "source", metavar="SOURCE", help="Take the files from here instead: any source, or one file."
)
platform = _name("--platform", metavar="NAME", help="Default: the first native one that fits this machine.")
against = _name(
    "--against",
    metavar="TAG|TARGET|none",
    help="The release to compare with. Default: the stable one before it, or none for a suite.",
)
environment = click.option(
    "--env", "environment", metavar="NAME|all", default=HOST, help="Where to run. Default: host."
)
cases = click.option("--case", "cases", metavar="GLOB", multiple=True, help="Only these cases. Repeatable.")
jobs = number("--jobs", most=256, help="Cases at once. Default: one a core.")
runs = number("--runs", most=10_000, default=1, help="Run each case N times, to find flakes.")
keep_temp = click.option("--keep-temp", is_flag=True, help="Keep each case's scratch folder.")

sample = click.option("--repo", type=FOLDER, metavar="DIR", help="The files to run it on. They are copied.")
args = click.argument("args", metavar="[-- ARGS]", nargs=-1)
_server = partial(click.option, is_eager=True)  # so that --no-report sees them, wherever they stand
server = together(
    _server("--protocol", type=click.Choice(["lsp", "mcp"]), help="It is a server on stdin and stdout."),
    _server(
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
    number(
        "--timeout",
        most=86_400,
        default=30,
        metavar="SECONDS",
        help="How long one run may take. Default: 30.",
    ),
    click.option(
        "--allow-empty", metavar="QUERY", multiple=True, help="Where {} or null is legitimate. Repeatable."
    ),
    click.option(
        "--no-report",
        is_flag=True,
        callback=_for_no_server,
        help="Keep the output as text, even if it looks like JSON.",
    ),
    args,
)

subject = together(release, source, platform)
selection = together(subject, environment, cases, jobs)
outputs = together(
    click.option("--json", "json_file", type=FILE, help="Write the result."),
    click.option("--junit", "junit_file", type=FILE, help="Write a JUnit report."),
    click.option("--html", "html_file", type=FILE, help="Write a self-contained HTML page."),
)
