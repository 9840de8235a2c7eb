"""`parity`, `coverage` and `sabotage`."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from harness import pipeline
from harness.cli import options
from harness.cli.outputs import Outputs
from harness.judge.attempt import Attempt
from harness.judge.outcome import Observation
from harness.output.console import TerminalProgress
from harness.output.terminal import show_result
from harness.pipeline import read_suite
from harness.probes import parity as comparing
from harness.probes import sabotage as corrupting
from harness.probes.coverage import Coverage
from harness.result import CaseResult, Check
from harness.run.session import Session
from harness.suite.case import Case
from harness.suite.load import Suite
from harness.suite.selection import Options

Green = list[tuple[Case, Sequence[Observation]]]  # each passing case, and what its steps did


@click.command()
@options.suite
@options.selection
@click.option(
    "--against", metavar="TAG|TARGET", help="Compare with this release instead of the reference platform."
)
@click.option("--repo", type=options.FOLDER, help="Run on this tree instead of the cases.")
@options.outputs
def parity(suite_path: Path, repo: Path | None, **flags: Any) -> int:
    """Compare the binary with its reference, such as the JVM jar."""
    outputs = Outputs.take(flags)
    suite = read_suite(suite_path)
    result = comparing.parity(suite, Options(**flags), repo, TerminalProgress())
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
    return _probe_green_run("coverage", suite, Coverage(suite, minimum or 0).measure, flags)


@click.command()
@options.suite
@options.selection
@options.outputs
def sabotage(suite_path: Path, **flags: Any) -> int:
    """Prove that the suite can fail, by corrupting a green run's output."""
    suite = read_suite(suite_path)
    return _probe_green_run("sabotage", suite, partial(corrupting.sabotage, suite), flags)


def _probe_green_run(
    command: str, suite: Suite, probe: Callable[[Green], list[Check]], flags: dict[str, Any]
) -> int:
    """The probe runs on the main thread, so that it can be interrupted."""
    outputs, progress = Outputs.take(flags), TerminalProgress()
    green: Green = []

    def record(session: Session, case: Case, attempt: Attempt) -> list[CaseResult]:
        green.append((case, [run.seen for run in attempt.runs]))
        return []

    result = pipeline.run(suite, Options(**flags), progress, record).changed(command=command)
    if result.exit_code:
        result = result.plus(Check(command, "skipped", "it needs a green run"))
    else:
        with progress.task(command):
            result = result.plus(*probe(sorted(green, key=lambda entry: entry[0].name)))
    show_result(result, passes=False)
    return outputs.write(result, suite.cases_folder)
