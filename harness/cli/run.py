"""`run`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from harness import pipeline
from harness.cli import options
from harness.cli.outputs import Outputs
from harness.output.console import TerminalProgress
from harness.output.terminal import show_result
from harness.pipeline import read_suite
from harness.suite.selection import Options
from harness.suite.tripwire import check_tripwire


@click.command()
@options.suite
@options.selection
@options.runs
@options.keep_temp
@click.option("--variants", is_flag=True, help="Derive more runs from each passing case.")
@click.option("--save-variants", is_flag=True, help="The same, and save each failing variant as a case.")
@click.option(
    "--history",
    callback=options.as_folder,
    metavar="DIR",
    help="Compare with the baseline there, and record this result.",
)
@options.outputs
def run(suite_path: Path, variants: bool, save_variants: bool, history: Path | None, **flags: Any) -> int:
    """Fetch this platform's binary, run the cases and judge their reports."""
    outputs = Outputs.take(flags)
    suite, chosen = read_suite(suite_path), Options(**flags, tripwire=True)
    check_tripwire(suite)
    probe = _variants_probe(save_variants) if variants or save_variants else None
    result = pipeline.run(suite, chosen, TerminalProgress(), probe)
    if history:
        from harness.history.tracking import track

        result = track(result, suite, history, chosen)
    show_result(result)
    return outputs.write_with_history(result, suite, history)


def _variants_probe(save: bool) -> pipeline.Probe:
    from harness.probes.variants import run_variants

    return partial(run_variants, save=save)
