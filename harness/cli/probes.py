"""`parity`, `coverage` and `sabotage`."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from harness.cli import options
from harness.cli.outputs import Outputs
from harness.output.console import TerminalProgress
from harness.output.terminal import show_result
from harness.pipeline import read_suite
from harness.probes import parity as comparing
from harness.probes import sabotage as corrupting
from harness.probes.coverage import Coverage
from harness.probes.replay import Replay, probe_green_run
from harness.result import Check
from harness.suite.load import Suite
from harness.suite.selection import Options


@click.command()
@options.suite
@options.selection
@click.option(
    "--against", metavar="RELEASE", help="Compare with this release instead of the reference platform."
)
@click.option("--repo", type=options.FOLDER, help="Run on this tree instead of the cases.")
@options.outputs
def parity(suite_path: Path, against: str | None, repo: Path | None, **flags: Any) -> int:
    """Compare the binary with its reference, such as the JVM jar."""
    outputs = Outputs.take(flags)
    suite = read_suite(suite_path)
    result = comparing.parity(suite, Options(**flags), against, repo, TerminalProgress())
    show_result(result)
    return outputs.write(result, suite.cases_folder)


@click.command()
@options.suite
@options.selection
@click.option("--min", "minimum", type=click.FloatRange(0, 100), metavar="PERCENT", help="Exit 1 below this.")
@options.outputs
def coverage(suite_path: Path, minimum: float | None, **flags: Any) -> int:
    """List what the schema allows and no case has shown."""
    if minimum is not None and math.isnan(minimum):  # no comparison is true of it, so it is in any range
        raise click.BadParameter("nan is not in the range 0<=x<=100.", param_hint="'--min'")
    suite = read_suite(suite_path)
    return _probe_green_run("coverage", suite, Coverage(suite, minimum).measure, flags)


@click.command()
@options.suite
@options.selection
@options.outputs
def sabotage(suite_path: Path, **flags: Any) -> int:
    """Prove that the suite can fail, by corrupting a green run's output."""
    suite = read_suite(suite_path)
    return _probe_green_run("sabotage", suite, partial(corrupting.sabotage, suite), flags)


def _probe_green_run(
    command: str, suite: Suite, probe: Callable[[Replay], list[Check]], flags: dict[str, Any]
) -> int:
    outputs = Outputs.take(flags)
    result = probe_green_run(command, suite, Options(**flags), TerminalProgress(), probe)
    show_result(result, passes=False)
    return outputs.write(result, suite.cases_folder)
