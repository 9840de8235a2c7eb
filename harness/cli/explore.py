"""`explore`."""

import shlex
from typing import Any

import click

from harness.cli import options
from harness.cli.outputs import Outputs
from harness.cli.run import subject_of
from harness.output.console import TerminalProgress, say
from harness.output.terminal import show_checks, show_result
from harness.probes import explore as exploring
from harness.probes.explore.plan import Limits
from harness.suite.load import Suite
from harness.suite.selection import Options
from harness.text import count


@click.command()
@click.argument("target", metavar="[SUITE|TARGET]", required=False, callback=options.not_blank)
@options.selection
@options.against
@options.keep_temp
@click.option(
    "--time",
    "seconds",
    type=click.IntRange(1, 86_400),
    metavar="SECONDS",
    help="For how long to make up runs. Default: 60.",
)
@click.option(
    "--corpus",
    metavar="DIR|pypi:NAME|npm:NAME|none",
    multiple=True,
    help="Files to put in the sample's place. Repeatable. Default for a target: public packages.",
)
@click.option("--seed", type=int, default=0, metavar="N", help="Another seed gives other runs. Default: 0.")
@click.option("--option", "only", metavar="GLOB", multiple=True, help="Only these options. Repeatable.")
@click.option("--budget", type=click.IntRange(min=1), metavar="N", help="At most this many runs.")
@click.option("--variants", is_flag=True, help="Also give each output format the variants of the input.")
@click.option("--dry-run", is_flag=True, help="Read the help, and list the runs without making them.")
@click.option("--save", is_flag=True, help="Save a case for each cause of failure.")
@options.outputs
@options.first_call
def explore(target: str | None, dry_run: bool, save: bool, **flags: Any) -> int:
    """Make up runs, and let the previous release judge them.

    After all that `run` does, it tries each subcommand, options alone and together, variants of the input,
    and real files in the place of the sample. --entry and the flags after it are for a TARGET.
    """
    outputs = Outputs.take(flags)
    subject = subject_of(target, flags)
    limits = Limits(**{name: flags.pop(name) for name in Limits._fields})
    cases_folder = subject.cases_folder if isinstance(subject, Suite) else None
    if not dry_run:
        result = exploring.explore(subject, Options(**flags), limits, TerminalProgress(), save=save)
        show_result(result)
        return outputs.write(result, cases_folder)
    jobs, result = exploring.dry_run(subject, Options(**flags), limits, TerminalProgress())
    for job in jobs:
        say(f"{job.call.case.name}  {shlex.join(job.args)}" + (f"  [{job.variant}]" if job.variant else ""))
    show_checks([*filter(lambda check: check.blocks, result.file_checks), *result.checks])
    say(f"{count(len(jobs), 'run')} planned, and none made")
    return outputs.write(result, cases_folder)
