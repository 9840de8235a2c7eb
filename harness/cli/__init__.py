"""The `native-smoke` command. This is the one place where errors become exit codes."""

import io
import sys
from collections import ChainMap
from importlib import import_module

import click

from harness import __version__
from harness.interrupts import ending_like_ctrl_c
from harness.output.console import say
from harness.redaction import without_logins

INTERRUPTED = 130
# Under each heading of --help, the commands with their modules. One is imported only when it is called.
_GROUPS = {
    "Start here": {"inspect": "run", "run": "run", "explore": "explore", "init": "record"},
    "Keep a suite": {"add": "record", "accept": "record", "coverage": "probes", "sabotage": "probes"},
    "Use your own tests": {"fetch": "run"},
    "Gate a release": {"matrix": "ci", "gate": "ci", "check-report": "ci"},
    "Compare builds": {"parity": "probes", "audit": "audit"},
    "Follow releases": dict.fromkeys(["baseline", "history", "bisect", "canary"], "history"),
}
_COMMANDS = dict(ChainMap(*_GROUPS.values()))


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for heading, names in _GROUPS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(heading):
                formatter.write_dl([(f"{one.name:{width}}", one.get_short_help_str(100)) for one in commands])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"harness.cli.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="native-smoke", message="%(prog)s %(version)s")
def commands() -> None:
    """Test the bytes that users download.

    Exit codes: 0 passed, 1 the release is broken, 2 the suite or the call is wrong, 3 no verdict.
    """


def main() -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a Windows console may lack a character
    try:
        with ending_like_ctrl_c(), commands.make_context("native-smoke", sys.argv[1:]) as context:
            code: int = commands.invoke(context)
            return code
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.ClickException as error:
        shown = io.StringIO()
        error.show(shown)
        say(without_logins(shown.getvalue().rstrip()), err=True)
        return 2
    except (KeyboardInterrupt, click.Abort):
        say("Interrupted.", err=True)
        return INTERRUPTED
    except Exception as unexpected:
        from harness.errors import as_smoke_error

        failure = as_smoke_error(unexpected)
        say(f"error: {failure.message}\n{failure.hint}".rstrip(), err=True)
        return failure.exit_code
