"""`fetch`."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from harness import fetch as fetching
from harness.cli import options
from harness.output.console import TerminalProgress
from harness.suite.selection import Options


@click.command()
@click.argument("target", metavar="SUITE|TARGET", callback=options.not_blank)
@click.option(
    "--to", "folder", required=True, metavar="DIR", callback=options.as_folder, help="Where it goes."
)
@options.subject
@options.entry
def fetch(target: str, folder: Path, entry: str | None, **flags: Any) -> int:
    """Verify and install the binary for your own tests, and print its path."""
    progress = TerminalProgress()
    suite, chosen = fetching.subject_of(target, entry, Options(**flags), progress)
    path = fetching.fetch(suite, chosen, folder, progress).program.binary
    sys.stdout.buffer.write(os.fsencode(path) + b"\n")  # as it is, and with no CR for $(…) to keep
    return 0
