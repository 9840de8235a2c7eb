"""`inspect`."""

from pathlib import Path
from typing import Any

import click

from harness import pipeline
from harness.cli import options
from harness.cli.outputs import Outputs
from harness.output.console import TerminalProgress
from harness.output.inspection import show_inspection
from harness.suite.load import Suite, is_suite
from harness.suite.selection import Options


@click.command()
@click.argument("target", required=False, callback=options.not_blank)
@options.subject
@options.against
@options.outputs
def inspect(target: str | None, **flags: Any) -> int:
    """Read every platform's file, and check what it needs.

    TARGET is a suite, pypi:NAME, npm:NAME, github:OWNER/REPO, a folder of built files, or one file.
    The files are held to what their packages claim, to a suite's promises, and to the previous release.
    """
    outputs = Outputs.take(flags)
    subject: Suite | str
    if target is None or is_suite(target):
        subject = pipeline.read_suite(Path(target or "."))
    elif flags["source"]:
        raise click.UsageError("--from is for a suite. Give that source as TARGET instead.")
    else:
        subject = target
    result = pipeline.inspect(subject, Options(**flags), TerminalProgress())
    show_inspection(result)
    return outputs.write(result)
