"""The samples describe a made-up tool in each library's layout. argparse and click write their own."""

import argparse

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.judge.help_text import read_options, subcommands_in
from harness.judge.risky import risk_of

CLAP_LONG = """
Usage: weigh check [OPTIONS] [FILES]...

Options:
  -q, --quiet...
          Say less. Unlike
          --silent
          this keeps errors

      --style <STYLE>
          How to print

          [default: plain]
          [possible values: plain, json,
          json-lines]

      --tint [<WHEN>]
          When to use colour

          Possible values:
          - auto:  If it is a terminal
          - never: Not at all

  -o, --out <FILE>
          Where to write (a.txt, b.txt)
"""
CLAP_SHORT = """
Options:
  -q, --quiet          Say less
      --style <STYLE>  How to print [env: STYLE=] [aliases: look, form] [possible values:
                       plain, json]
  -j <N>               Threads [default: 0]
"""
COBRA = """
Examples:
  weigh check --style json .

Flags:
      --cache                  keep results (default true)
  -s, --style string           how to print: plain, json or csv (default "plain")
      --tint string[="auto"]   when to use colour (auto|never)
      --depth int              how far to go

Global Flags:
  -q, --quiet   say less
"""
PICOCLI = """
Usage: weigh [-q] [--[no-]cache] [-s=<style>]
             [--tint[=<when>]] <file>
      --[no-]cache      Keep results
  -q                    Say less, as
                          -x once did
  -s, --style=<style>   How to print. Valid values: PLAIN,
                          JSON. Default: PLAIN
      --tint[=<when>]
                        One of: auto, never
"""
ARGS4J = """
\x1b[1mOutput:
\x1b[0m --level (-l) VAL        : How hard to try. Options:
                           LOW (default), MID,HIGH
                           (default: LOW)
 --style [PLAIN |        : How to print (default: PLAIN)
 JSON_WITH_A_VERY_LONG_N
 AME]
 --keep_all_the_comments : Whether to (default: true)
 _too
 -q                      : Say less (default: false)
"""
BPAF = """
Usage: weigh [--quiet] [
--style=ARG] [PATH]...

Available options:
    -s, --style=ARG  How to print. Possible values: `plain`,
                     `json`
        --a-long-switch  Say less
        --tint=
    <auto|never>  When to use colour
"""
GO_FLAG = (
    "Usage of weigh:\n  -q\tsay less\n  -style string\n    \thow to print [plain|json]\n  -x-y\n    \tplot\n"
)
COMMANDER = """
Options:
  -q, --quiet            say less
  --style <name>         how to print (choices: "plain", "json", default: "plain")
  --only <checks...>     which (choices: "size", "age")
"""
LLVM = """
  --quiet            - Say less. Unlike
                       -x it keeps errors
  --style=<value>    - How to print
    =plain           -   As text
    =json            -   For programs
  -i                 - In place
"""


def ways(help_text):
    """Every way to write an option that needs nothing from the user."""
    written = []
    for option in read_options(help_text):
        if option.takes != "a value":
            written.append(option.names[0])
        written += [" ".join(option.words(value)) for value in option.values]
    return "; ".join(written)


@pytest.mark.parametrize(
    ("help_text", "expected"),
    [
        (
            CLAP_LONG,
            "--quiet; --style plain; --style json; --style json-lines; --tint; --tint=auto; --tint=never",
        ),
        (CLAP_SHORT, "--quiet; --style plain; --style json"),
        (
            COBRA,
            "--cache; --cache=false; --style plain; --style json; --style csv; "
            "--tint; --tint=auto; --tint=never; --quiet",
        ),
        (PICOCLI, "--cache; --no-cache; -q; --style=PLAIN; --style=JSON; --tint; --tint=auto; --tint=never"),
        (
            ARGS4J,
            "--level LOW; --level MID; --level HIGH; --style PLAIN; --style JSON_WITH_A_VERY_LONG_NAME; "
            "--keep_all_the_comments_too; --keep_all_the_comments_too=false; -q",
        ),
        (BPAF, "--style=plain; --style=json; --a-long-switch; --tint=auto; --tint=never; --quiet"),
        (GO_FLAG, "-q; -style plain; -style json; -x-y"),
        (COMMANDER, "--quiet; --style plain; --style json; --only=size; --only=age"),
        (LLVM, "--quiet; --style=plain; --style=json; -i"),
    ],
    ids=["clap-long", "clap-short", "cobra", "picocli", "args4j", "bpaf", "go-flag", "commander", "llvm"],
)
def test_each_layout(help_text, expected):
    assert ways(help_text) == expected
    assert ways(help_text.replace("\n", "\r\n")) == expected


def test_argparse():
    parser = argparse.ArgumentParser("weigh", add_help=False)
    parser.add_argument(
        "-s", "--style", choices=["plain", "json"], help="how to print, " * 9 + "as --old did"
    )
    parser.add_argument("--cache", action=argparse.BooleanOptionalAction)
    parser.add_argument("--tint", nargs="?", choices=["auto", "never"])
    parser.add_argument("--only", nargs="+", choices=["size"])
    parser.add_argument("--depth", type=int)
    assert ways(parser.format_help()) == (
        "--style plain; --style json; --cache; --no-cache; --tint; --tint=auto; --tint=never; --only=size"
    )


def test_click():
    @click.command(add_help_option=False)
    @click.option("-s", "--style", type=click.Choice(["plain", "json"]), help="How to print.")
    @click.option("--upper/--lower", "-u/-l", help="Which case.")
    @click.option("--depth", type=click.IntRange(1, 5), default=2, show_default=True)
    @click.option("--cache", type=bool)
    def weigh(**flags):
        pass

    assert ways(weigh.get_help(click.Context(weigh))) == (
        "--style plain; --style json; --upper; --lower; --cache true; --cache false"
    )


@given(st.text("- \n=[]<>{}|,:./()abV", max_size=60))
def test_any_text_gives_only_names_that_are_options(text):
    for option in read_options(f" --a{text}"):
        assert all(name.startswith("-") and " " not in name for name in option.names)


SUBCOMMANDS = {
    "clap": "Usage: weigh <COMMAND>\n\nCommands:\n  check  Look at a file, and\n         report\n"
    "  dry-run\n          Pretend\n  help   Print this\n\nOptions:\n  -q  Say less\n",
    "cobra": "Usage:\n  weigh [command]\n\nExamples:\n  weigh all\n\nAvailable Commands:\n  check   Look\n\n"
    "Other Commands:\n  dry-run Pretend\n\nAdditional help topics:\n  syntax  How to write\n",
    "commander": "Usage: weigh\n\nCommands:\n  check|c [options] <file>  Look\n  dry-run  Pretend\n",
    "yargs": "weigh <cmd>\n\nCommands:\n  weigh check [file]  Look  [aliases: c]\n  weigh dry-run  Pretend\n"
    "  weigh [file]  The default\n\nPositionals:\n  file  What to weigh\n",
    "picocli": "Usage: weigh [COMMAND]\n  -q   Say less\nCommands:\n  check, c  Look at\n              it\n"
    "  dry-run   Pretend\n",
    "git": "These are the common commands:\n\nlook around (see also: weigh help)\n   check    Look\n\n"
    "try things\n   dry-run  Pretend\n\nSee also the guide on\n   syntax\n",
    "gh": "CORE COMMANDS\n  check:    Look\n  dry-run:  Pretend\n\nHELP TOPICS\n  syntax:  How to write\n",
    "typer": "╭─ Commands ──────╮\n│ check     Look  │\n│ dry-run   Fake  │\n╰─────────────────╯\n",
    "npm": "All commands:\n\n    check, dry-run, help\n",
}


@pytest.mark.parametrize("layout", SUBCOMMANDS)
def test_the_subcommands_in_each_layout(layout):
    assert subcommands_in(SUBCOMMANDS[layout]) == ["check", "dry-run"]


@pytest.mark.parametrize("keys", [{}, {"metavar": "COMMAND"}, {"title": "commands", "metavar": "WHAT"}])
def test_the_subcommands_of_argparse(keys):
    parser = argparse.ArgumentParser("weigh")
    parser.add_argument("--only", nargs="+", choices=["size", "age"])
    parser.add_argument("unit", choices=["gram", "pound"])
    commands = parser.add_subparsers(**keys)
    commands.add_parser("check", help="look " * 15)
    commands.add_parser("dry-run", help="pretend")
    assert subcommands_in(parser.format_help()) == ["check", "dry-run"]


def test_the_subcommands_of_click():
    group = click.Group("weigh", [click.Command("check", help="Look."), click.Command("dry-run")])
    assert subcommands_in(group.get_help(click.Context(group))) == ["check", "dry-run"]


@pytest.mark.parametrize(
    "help_text",
    [
        *(CLAP_LONG, CLAP_SHORT, COBRA, PICOCLI, ARGS4J, BPAF, GO_FLAG, COMMANDER, LLVM),
        "Example commands:\n  weigh all\n  make\n",
        "It runs the commands of a file, and\n  reports  on each\n",
        "Commands:\n  are read from a file, one on\n  each line\n  --fast  Hurry\n",
        "positional arguments:\n  command     what to\n              run\n  file        where\n",
        "Options:\n  --on <WHEN>  For which commands:\n    always  Each\n",
        "Arguments:\n  <COMMAND>\n          anything\n",
    ],
)
def test_prose_examples_options_and_values_are_no_subcommands(help_text):
    assert subcommands_in(help_text) == []


@pytest.mark.parametrize(
    ("name", "description", "risk"),
    [
        ("publish", "", "publishes"),
        ("self-update", "", "updates"),
        ("cache:clear", "", "deletes"),
        ("--dryRun=false", "", "does what was only rehearsed"),
        ("--global", "", "changes the machine"),
        ("--tidy", "Also deletes the cache", "deletes"),
        ("--squeeze", "Remove all whitespace", None),
        ("--no-global", "", None),
        ("format", "Rewrite the files", None),
    ],
)
def test_a_risky_name(name, description, risk):
    assert risk_of(name, description) == risk


@pytest.mark.parametrize(
    ("help_text", "expected"),
    [
        (
            "usage: weigh [-v | --version] [--bare] [--tint[=<when>]]\n"
            "             [--style <plain|json>] [--fast | --slow] [-C <path>] <file>\n\nSee [--all] too.\n",
            "--version; --bare; --tint; --style plain; --style json; --fast; --slow",
        ),
        (
            "Usage:\nweigh all\n\nOptions:\n[-q|--quiet] [--only <size|age> [--only <size|age> ...]]\n",
            "--quiet; --only=size; --only=age",
        ),
        ("usage: weigh [-qz] [--all]\n  --all  Every one\n", "--all; -q; -z"),
        ("--style <name>   How to print (plain/json)\n", "--style plain; --style json"),
        ("--keep.every.single.comment Leave them in the output\n", "--keep.every.single.comment"),
    ],
    ids=["usage", "lines", "letters", "slashes", "overlong"],
)
def test_options_that_have_no_entry_of_the_usual_kind(help_text, expected):
    assert ways(help_text) == expected
