"""`init`."""

from pathlib import Path
from typing import Any

import click

from harness.cli import options
from harness.output.console import TerminalProgress, say
from harness.record.draft import SUITE_FILE, FirstCall
from harness.record.init import init_suite
from harness.record.inputs import read_stdin
from harness.record.project_files import workflow_path, write_workflow


@click.command()
@click.argument("target", required=False)
@click.option("--release", metavar="TAG", help="The release to record. Default: the newest.")
@click.option("--workflow", is_flag=True, help="Also write a GitHub workflow. With no TARGET, only that.")
@options.first_call
def init(target: str | None, workflow: bool, **flags: Any) -> int:
    """Write a first suite into the current folder.

    TARGET is pypi:NAME, npm:NAME, github:OWNER/REPO, a folder of built files, or one file.

    Runs it with ARGS in a copy of DIR, with what is piped in. In ARGS, {repo} is that copy and {report} a
    file for the report. With no ARGS, the cases are its version and its help.
    """
    if target is None and not (workflow and Path(SUITE_FILE).is_file()):
        raise click.UsageError("Missing argument 'TARGET'.")
    path = workflow_path() if workflow else None  # if it exists, say so before the work
    if target:
        say("\n".join(init_suite(FirstCall(target=target, stdin=read_stdin(), **flags), TerminalProgress())))
    if path:
        say("\n".join(write_workflow(path)))
    return 0
