"""`inspect`."""

from pathlib import Path
from typing import Any

import click

from harness import pipeline
from harness.cli import options
from harness.cli.outputs import Outputs
from harness.output.console import TerminalProgress
from harness.output.terminal import show_result
from harness.selection import Options, read_suite


@click.command()
@options.suite
@options.subject
@options.outputs
def inspect(suite_path: Path, **flags: Any) -> int:
    """Fetch every platform's file, and check its header and promises."""
    outputs = Outputs.take(flags)
    result = pipeline.inspect(read_suite(suite_path), Options(**flags), TerminalProgress())
    show_result(result, facts=True)
    return outputs.write(result)
