"""`matrix`, `gate` and `check-report`, the parts of a release pipeline."""

import json
from pathlib import Path
from typing import Any

import click

from harness.ci import gate as gating
from harness.ci.matrix import rows_of
from harness.ci.saved_report import judge_saved, read_saved, usable_spec
from harness.cli import options
from harness.cli.outputs import Outputs
from harness.errors import NoVerdict
from harness.output.console import TerminalProgress, say
from harness.output.terminal import show_checks, show_gate
from harness.pipeline import read_suite
from harness.release.inventory import empty_result
from harness.release.sources import open_release
from harness.result import recorded_in
from harness.suite.load import check_tripwire
from harness.suite.selection import Options


@click.command()
@options.suite
@options.release
@options.source
@click.option("--apt", is_flag=True, help="Add to each row the packages that its Ubuntu runner lacks.")
def matrix(suite_path: Path, release: str | None, source: str | None, apt: bool) -> int:
    """Print every platform and environment with its CI runner, as JSON."""
    suite = read_suite(suite_path)
    tag: str | None = release or suite.table.release.tag
    platforms = list(suite.platforms.values())
    filters = [platform.releases for platform in platforms] + [case.table.releases for case in suite.cases]
    if tag == "latest" and any(filters):
        tag = open_release(suite.table.release, platforms, folder=suite.folder, source=source, tag=tag).tag
    rows = rows_of(suite, tag)
    for platform in suite.platforms_of(tag):
        if platform.inspect_only:
            say(f"{platform.name} has no job: it is inspected only, by the gate", err=True)
    if not rows:
        raise NoVerdict(f"no case of {suite.path} applies to any platform of the release {tag}")
    include = []
    for row in rows:
        job = {"platform": row.platform.name, "env": row.environment.name, "runner": row.runner()}
        if apt:
            job["apt"] = " ".join(row.apt_packages())
        include.append(job)
    click.echo(json.dumps({"include": include}))
    return 0


@click.command()
@options.required_suite
@click.argument("results", metavar="RESULT...", nargs=-1, type=click.Path(path_type=Path))
@options.release
@options.source
@options.against
@options.outputs
def gate(suite_path: Path, results: tuple[Path, ...], **flags: Any) -> int:
    """Give one verdict from all jobs' results, tied by hash to the release.

    A RESULT is a --json file of `run`, or a folder of them. Needs --release or --from.
    """
    outputs = Outputs.take(flags)
    suite = read_suite(suite_path)
    check_tripwire(suite)
    result = gating.gate(suite, Options(**flags), results, TerminalProgress())
    show_gate(result)
    return outputs.write(result, suite.cases_folder)


@click.command("check-report")
@options.required_suite
@click.argument("file", default="-")
@click.option("--repo", type=options.FOLDER, help="The scanned folder, to check citations against.")
@click.option("--fail-on", metavar="SEVERITY", help="Exit 1 on a finding at or above this severity.")
@options.outputs
def check_report(suite_path: Path, file: str, repo: Path | None, fail_on: str | None, **flags: Any) -> int:
    """Judge a saved report and count its findings. FILE may be - for standard input.

    Exit 3 means that the report cannot be trusted.
    """
    outputs = Outputs.take(flags)
    suite = read_suite(suite_path)
    spec = usable_spec(suite, fail_on)
    name = "standard input" if file == "-" else file
    result = empty_result("check-report", suite, Options(source=name))
    with recorded_in([], "check-report") as checks, click.open_file(file, "rb") as stream:
        checks += judge_saved(suite, read_saved(suite, spec, stream, name, repo), fail_on)
    result = result.plus(*checks)
    show_checks(result.checks)
    if result.verdict == "error":
        say("The report cannot be trusted, so it is not counted as clean.")
    return outputs.write(result)
