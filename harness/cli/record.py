"""`init`, `add` and `accept`."""

from pathlib import Path
from textwrap import indent
from typing import Any

import click

from harness.cli import options
from harness.output.console import TerminalProgress, say
from harness.output.summary import explain_check
from harness.pipeline import read_suite
from harness.record.accept import Review, review, take_over
from harness.record.draft import SUITE_FILE, FirstCall
from harness.record.init import add_case, init_suite, workflow_path, write_workflow
from harness.record.inputs import hidden_from_git, read_stdin
from harness.suite.selection import Options
from harness.text import count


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


@click.command()
@click.argument("suite_path", metavar="SUITE", type=click.Path(path_type=Path))
@click.argument("name")
@options.sample
@options.server
@options.subject
@options.args
def add(suite_path: Path, name: str, **flags: Any) -> int:
    """Write a case with what the binary prints, finds and writes.

    ARGS replace the suite's arguments in this case. Text that is piped in becomes its stdin.
    """
    suite = read_suite(suite_path)
    given = {key: flags.pop(key) for key in ("repo", "args", "protocol", "http")}
    call = FirstCall(stdin=read_stdin(), **given)
    say("\n".join(add_case(suite, name, call, Options(**flags), TerminalProgress())))
    return 0


@click.command()
@options.suite
@options.subject
@options.cases
@click.option("--dry-run", is_flag=True, help="Show the changes, and write nothing.")
def accept(suite_path: Path, dry_run: bool, **flags: Any) -> int:
    """Show changed snapshots, findings, exit codes and promises, and take them over."""
    found = review(read_suite(suite_path), Options(**flags), TerminalProgress())
    _show_review(found)
    take_over(found, dry_run=dry_run)
    for warning in hidden_from_git(revision.case.folder for revision in found.revisions):
        say(warning, verdict="warn")
    updated = [found.suite.path.name] if found.changes else []
    if found.revisions:
        updated.append(count(len(found.revisions), "case"))
    verb = "Would update" if dry_run else "Updated"
    outcome = f"{verb} {' and '.join(updated)}" if updated else "Nothing to take over"
    say(f"{outcome}; {found.unchanged:,} unchanged.")
    return 1 if found.still_failing else 0


def _show_review(found: Review) -> None:
    for change in found.changes:
        say(change, verdict="warn")
    for name, why in found.left_alone.items():
        say(f"{name}  left alone: {why}", verdict="skipped")
    for revision in found.revisions:
        say("\n  ".join([revision.case.name, *revision.lines]))
    for name, check in found.still_failing:
        explanation = indent(explain_check(check), "  ")
        say(f"{name}  still fails; accept does not change this\n{explanation}", verdict="fail")
    steps, gone = [], 0
    for revision in found.revisions:
        steps += revision.steps
        gone += sum(entry is None for entry in revision.files.values())
    if gone:
        say(f"{count(gone, 'file')} LOST. Make sure that the binary should not leave them.", verdict="warn")
    if lost := sum(len(step.lost) for step in steps):
        say(f"{count(lost, 'finding')} LOST. Make sure that the binary should miss them.", verdict="warn")
    if shrunk := sum(step.shrunk for step in steps):
        say(f"{count(shrunk, 'finding')} LOST places. Make sure that this is meant.", verdict="warn")
