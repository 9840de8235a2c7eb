"""`explore`."""

import shlex
from pathlib import Path
from typing import Any

import click

from harness.cli import options
from harness.cli.outputs import Outputs
from harness.output.console import TerminalProgress, say
from harness.output.terminal import show_checks, show_result
from harness.pipeline import read_suite
from harness.probes import explore as exploring
from harness.probes.explore_plan import Limits
from harness.suite.selection import Options
from harness.text import count


@click.command()
@options.suite
@options.selection
@options.keep_temp
@click.option("--option", "only", metavar="GLOB", multiple=True, help="Only these options. Repeatable.")
@click.option("--budget", type=click.IntRange(min=1), metavar="N", help="At most this many runs.")
@click.option("--variants", is_flag=True, help="Also give each output format the variants of the input.")
@click.option("--dry-run", is_flag=True, help="Read the help, and list the runs without making them.")
@click.option("--save", is_flag=True, help="Save a case for each cause of failure.")
@options.outputs
def explore(suite_path: Path, dry_run: bool, save: bool, **flags: Any) -> int:
    """Rerun the cases with each option that the tool's --help lists."""
    outputs = Outputs.take(flags)
    suite = read_suite(suite_path)
    budget = flags.pop("budget") or suite.table.explore.budget
    limits = Limits(budget, flags.pop("only"), flags.pop("variants"))
    chosen = Options(**flags)
    if not dry_run:
        result = exploring.explore(suite, chosen, limits, TerminalProgress(), save=save)
        show_result(result)
        return outputs.write(result, suite.cases_folder)
    jobs, result = exploring.dry_run(suite, chosen, limits, TerminalProgress())
    for job in jobs:
        varied = f"  with {count(job.runs, 'variant')}" if job.variants else ""
        say(f"{job.case.name}  {shlex.join(job.args)}{varied}")
    show_checks([*filter(lambda check: check.blocks, result.file_checks), *result.checks])
    runs = sum(job.runs for job in jobs)
    say(f"{count(runs, 'run')} planned, and none made")
    return outputs.write(result, suite.cases_folder)
