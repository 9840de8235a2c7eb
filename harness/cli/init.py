"""`init`."""

from pathlib import Path

import click

from harness.authoring.init import init_suite
from harness.cli import options
from harness.output.console import TerminalProgress, say

_repo = click.option(
    "--repo", type=options.FOLDER, metavar="DIR", required=True, help="The files to scan. They are copied."
)
_args = click.argument("args", metavar="[-- ARGS]", nargs=-1)


@click.command()
@click.argument("binary")
@_repo
@click.option(
    "--timeout",
    type=click.IntRange(1, 86_400),
    default=30,
    metavar="SECONDS",
    help="How long one run may take. Default: 30.",
)
@click.option(
    "--allow-empty", metavar="QUERY", multiple=True, help="Where {} or null is legitimate. Repeatable."
)
@_args
def init(binary: str, repo: Path, timeout: int, allow_empty: tuple[str, ...], args: tuple[str, ...]) -> int:
    """Write a first suite into the current folder.

    Runs BINARY with ARGS in a copy of DIR. In ARGS, {repo} is that copy and {report} a file for the report.
    """
    say("\n".join(init_suite(binary, repo, args, timeout, allow_empty, TerminalProgress())))
    return 0
