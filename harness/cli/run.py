"""`inspect`, `run` and `fetch`, which take a suite or a target."""

import os
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from harness import pipeline
from harness.cli import options
from harness.cli.outputs import Outputs
from harness.output.console import TerminalProgress
from harness.output.terminal import show_inspection, show_result
from harness.suite.load import Suite, check_tripwire, is_suite
from harness.suite.selection import Options

if TYPE_CHECKING:
    from harness.record.draft import FirstCall

_FOR_A_TARGET = ("entry", "repo", "timeout", "allow_empty", "no_report", "protocol", "http", "args")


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


@click.command()
@click.argument("target", metavar="[SUITE|TARGET]", required=False, callback=options.not_blank)
@options.selection
@options.against
@options.runs
@options.keep_temp
@click.option("--variants", is_flag=True, help="Derive more runs from each passing case.")
@click.option("--save-variants", is_flag=True, help="The same, and save each failing variant as a case.")
@options.folder("--history", help="Compare with the baseline there, and record this result.")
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
    progress, probe = TerminalProgress(), None
    if variants or save_variants:
        from harness.probes.variants import run_variants

        probe = partial(run_variants, save=save_variants)
    if not isinstance(subject, Suite):
        from harness.probes.target_run import TargetRun

        with TargetRun(subject, chosen, progress) as opened:
            result = opened.run(probe and partial(probe, previous=opened.previous))
        show_result(result)
        return outputs.write(result)
    check_tripwire(subject)
    if chosen.against:
        from harness.probes.regressions import SuiteRun

        with SuiteRun(subject, chosen, progress) as compared:
            result = compared.run(probe and partial(probe, previous=compared.previous))
    else:
        result = pipeline.run(subject, chosen, progress, probe)
    if history:
        from harness.history.tracking import track

        result = track(result, subject, history, chosen)
    show_result(result)
    return outputs.write_with_history(result, subject, history)


@click.command()
@click.argument("target", metavar="SUITE|TARGET", callback=options.not_blank)
@options.folder("--to", "folder", required=True, help="Where it goes.")
@options.subject
@options.entry
def fetch(target: str, folder: Path, entry: str | None, **flags: Any) -> int:
    """Verify and install the binary for your own tests, and print its path."""
    from harness.fetch import fetch_into

    fetched = fetch_into(folder, target, entry, Options(**flags), TerminalProgress())
    click.echo(os.fsencode(fetched.program.binary))  # as it is, and with no CR for $(…) to keep
    return 0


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
