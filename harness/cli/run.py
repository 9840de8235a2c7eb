"""`run` and `inspect`."""

from pathlib import Path
from typing import Any

import click

from harness import engine
from harness.cli import options
from harness.cli.outputs import Outputs
from harness.pipeline.selection import Options
from harness.render.console import TerminalProgress
from harness.render.terminal import show_result
from harness.suite.load import load_suite
from harness.suite.tripwire import check_tripwire


@click.command()
@options.suite
@options.selection
@options.runs
@options.keep_temp
@options.outputs
def run(suite_path: Path, **flags: Any) -> int:
    """Fetch this platform's binary, run the cases and judge their reports."""
    outputs = Outputs.take(flags)
    suite = load_suite(suite_path)
    check_tripwire(suite)
    result = engine.run(suite, Options(**flags), TerminalProgress())
    show_result(result)
    return outputs.write(result)


@click.command()
@options.suite
@options.subject
@options.outputs
def inspect(suite_path: Path, **flags: Any) -> int:
    """Fetch every platform's file, and check its header and promises."""
    outputs = Outputs.take(flags)
    result = engine.inspect(load_suite(suite_path), Options(**flags), TerminalProgress())
    show_result(result, facts=True)
    return outputs.write(result)
