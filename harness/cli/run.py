"""`run`."""

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from harness import pipeline
from harness.cli import options
from harness.cli.outputs import Outputs
from harness.output.console import TerminalProgress
from harness.output.terminal import show_result
from harness.result import CaseResult
from harness.suite.load import Suite, is_suite
from harness.suite.selection import Options
from harness.suite.tripwire import check_tripwire

if TYPE_CHECKING:
    from harness.record.draft import FirstCall

_FOR_A_TARGET = ("entry", "repo", "timeout", "allow_empty", "no_report", "protocol", "http", "args")


@click.command()
@click.argument("target", metavar="[SUITE|TARGET]", required=False, callback=options.not_blank)
@options.selection
@options.against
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
@options.first_call
def run(target: str | None, variants: bool, save_variants: bool, history: Path | None, **flags: Any) -> int:
    """Run this platform's binary, with or without a suite.

    TARGET is pypi:NAME, npm:NAME, github:OWNER/REPO, a folder of built files, or one file. It is installed,
    and runs its version, its help, each subcommand's help, each entry point, and ARGS in a copy of DIR.
    What the previous release could do, it must do too. Nothing is written.
    --entry and the flags after it are for a TARGET.
    """
    outputs = Outputs.take(flags)
    subject = subject_of(target, flags, for_a_suite=("save_variants", "history"))
    chosen = Options(**flags, tripwire=isinstance(subject, Suite))
    probe = _variants_probe(save_variants) if variants or save_variants else None
    if not isinstance(subject, Suite):
        from harness.probes.target_run import TargetRun

        with TargetRun(subject, chosen, TerminalProgress()) as opened:
            result = opened.run(probe and partial(probe, previous=opened.previous))
        show_result(result)
        return outputs.write(result)
    suite = subject
    check_tripwire(suite)
    if chosen.against:
        from harness.probes.regressions import SuiteRun

        with SuiteRun(suite, chosen, TerminalProgress()) as compared:
            result = compared.run(probe and partial(probe, previous=compared.previous))
    else:
        result = pipeline.run(suite, chosen, TerminalProgress(), probe)
    if history:
        from harness.history.tracking import track

        result = track(result, suite, history, chosen)
    show_result(result)
    return outputs.write_with_history(result, suite, history)


def subject_of(
    target: str | None, flags: dict[str, Any], for_a_suite: Collection[str] = ()
) -> "Suite | FirstCall":
    """Takes a target's flags out of `flags`."""
    call = {name: flags.pop(name) for name in _FOR_A_TARGET}
    if not target or is_suite(target):
        suite = pipeline.read_suite(Path(target or "."))
        _refuse(_FOR_A_TARGET, "is for a TARGET with no suite. A suite's cases say what to run.")
        return suite
    from harness.record.draft import FirstCall
    from harness.record.inputs import read_stdin

    _refuse(
        ["source", "environment", *for_a_suite], "needs a suite. Write one with: native-smoke init TARGET"
    )
    return FirstCall(
        target=target, release=flags["release"], stdin=read_stdin() if call["args"] else "", **call
    )


def _refuse(names: Collection[str], why: str) -> None:
    context = click.get_current_context()
    for parameter in context.command.params:
        name = parameter.name or ""
        if name in names and context.get_parameter_source(name) != ParameterSource.DEFAULT:
            raise click.UsageError(f"{'ARGS' if name == 'args' else parameter.opts[0]} {why}")


def _variants_probe(save: bool) -> Callable[..., list[CaseResult]]:
    from harness.probes.variants import run_variants

    return partial(run_variants, save=save)
