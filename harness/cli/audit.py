"""`audit`."""

from pathlib import Path
from typing import Any

import click

from harness.cli import options
from harness.cli.outputs import Outputs
from harness.graalvm.audit import Settings, audit_files
from harness.graalvm.classpath import split_class_path
from harness.output.console import TerminalProgress, say
from harness.output.summary import explain_check
from harness.output.terminal import show_checks
from harness.result import Result, verdict_of
from harness.suite.load import is_suite
from harness.suite.selection import Options
from harness.text import count


@click.command()
@click.argument("target", metavar="JAR|SUITE", required=False, callback=options.not_blank)
@click.argument("binary", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--metadata", type=options.FOLDER, multiple=True, help="Metadata from outside the jar. Repeatable."
)
@click.option(
    "--save", metavar="DIR", callback=options.as_folder, help="Add the missing entries to files here."
)
@click.option(
    "--package", "packages", metavar="NAME", multiple=True, help="A package of the application. Repeatable."
)
@click.option(
    "--graalvm",
    "java",
    type=click.IntRange(8, 99),
    metavar="JDK",
    help="The JDK that your GraalVM is for, such as 21. An image says this itself.",
)
@options.subject
@options.outputs
def audit(target: str | None, binary: Path | None, **flags: Any) -> int:
    """Name the reachability metadata that a GraalVM build lacks. Nothing is run.

    JAR may be a class path. With BINARY, the image's own tables are judged in place of the jar's metadata.
    For a SUITE, each native file is audited against the platform jvm.
    """
    outputs = Outputs.take(flags)
    settings = Settings(*(flags.pop(name) for name in Settings._fields))
    if target is None or is_suite(target):
        if binary:
            raise click.UsageError("BINARY follows a jar. For a suite, use --from and --platform.")
        from harness import pipeline

        suite = pipeline.read_suite(Path(target or "."))
        result = pipeline.audit(suite, Options(**flags), settings, TerminalProgress())
    elif any(flags.values()):
        raise click.UsageError("--release, --from and --platform are for a suite.")
    else:
        result = audit_files(split_class_path(target), binary, settings)
    _show(result)
    return outputs.write(result)


def _show(result: Result) -> None:
    for file in result.artifacts:
        first = file.checks[0]  # what was read, or why nothing was
        told = first.message if first.verdict == "pass" else explain_check(first)
        name = file.platform if result.suite_sha256 else file.asset
        say(f"{name}  {told}", verdict=verdict_of(file.checks))
    show_checks(result.checks)
    tally = {"fail": "certain", "warn": "possible", "known": "waived"}
    parts = []
    for verdict, word in tally.items():
        if number := sum(check.verdict == verdict for check in result.checks):
            parts.append(count(number, f"{word} cause"))
    is_unread = any(file.checks[0].verdict != "pass" for file in result.artifacts)
    if is_unread or any(check.verdict == "error" for check in result.checks):
        parts.append("no verdict" if not parts else "no verdict on the rest")
    title = f"{result.suite} {result.release or ''}".rstrip()
    say()
    say(f"{title}: {', '.join(parts) or 'nothing was found missing'}", verdict=result.verdict)
