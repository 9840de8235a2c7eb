"""`inspect`."""

from pathlib import Path
from typing import Any

import click

from harness import pipeline
from harness.cli import options
from harness.cli.outputs import Outputs
from harness.output.console import TerminalProgress
from harness.output.inspection import show_inspection
from harness.output.terminal import show_result
from harness.pipeline import read_suite
from harness.release.description import is_suite
from harness.release.inspection import inspect_target
from harness.suite.selection import Options


@click.command()
@click.argument("target", required=False, callback=options.not_blank)
@options.subject
@click.option(
    "--against",
    metavar="TAG|none",
    callback=options.not_blank,
    help="The release to compare with, if there is no suite. Default: the stable one before it.",
)
@options.outputs
def inspect(target: str | None, against: str | None, **flags: Any) -> int:
    """Fetch every platform's file, and check its header and promises.

    TARGET is a suite, pypi:NAME, npm:NAME, github:OWNER/REPO, a folder of built files, or one file.
    With no suite, the promises are what the packages claim and what an earlier release kept.
    """
    outputs = Outputs.take(flags)
    if target is None or is_suite(target):
        if against:
            raise click.UsageError("--against is for a source with no suite. A suite has its own promises.")
        result = pipeline.inspect(read_suite(Path(target or ".")), Options(**flags), TerminalProgress())
        show_result(result, facts=True)
        return outputs.write(result)
    if flags["source"]:
        raise click.UsageError("--from is for a suite. Give that source as TARGET instead.")
    result = inspect_target(target, flags["release"], against, flags["platform"], TerminalProgress())
    show_inspection(result)
    return outputs.write(result)
