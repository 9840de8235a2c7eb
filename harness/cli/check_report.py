"""`check-report`."""

from pathlib import Path
from typing import Any

import click

from harness.ci.saved_report import judge_saved, read_saved, usable_spec
from harness.cli import options
from harness.cli.outputs import Outputs
from harness.output.console import say
from harness.output.terminal import show_checks
from harness.pipeline import read_suite
from harness.release.fetching import empty_result
from harness.result import Check, recorded_in
from harness.suite.selection import Options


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
    checks: list[Check] = []
    with recorded_in(checks, "check-report"), click.open_file(file, "rb") as stream:
        checks += judge_saved(read_saved(suite, spec, stream, name, repo), fail_on)
    result = result.plus(*checks)
    show_checks(result.checks)
    if result.verdict == "error":
        say("The report cannot be trusted, so it is not counted as clean.")
    return outputs.write(result)
