"""What a tool's help says can be tried: its commands, their options, and each way to write those."""

import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import product
from typing import NamedTuple

from harness.errors import SuiteError
from harness.judge.help_text import Option, read_options, subcommands_in
from harness.judge.outcome import Observation
from harness.judge.risky import risk_of
from harness.paths import paths_outside
from harness.release.entry_points import RUNTIMES
from harness.run.session import Session
from harness.suite.case import Case, Confinement, Step
from harness.text import decoded

_OUTSIDE = (
    r"(?i)://|~[/\\]|\b(?:home|signals?|terminat\w+|stops? (?:a|the|all)|pid|process(?:es)?|notif\w+|url)\b"
)
_OF_ANOTHER_OPTION = (
    r"(?i)(?:^|(?<=[.;] ))(?:(?:it|this(?: flag| option)?) )?(?:is )?"
    r"(?:conflicts|incompatible|mutually exclusive|cannot be (?:used|combined)) with\b[^.;]*"
)
_FORMATS = ("json", "jsonl", "json5", "jsonc", "sarif", "xml", "yaml", "csv", "html")
_OF_A_FORMAT = ("format", "formatter", "reporter", "output", "report", "emit", "style", "json", "sarif")
_NOT_OF_OUTPUT = {"in", "input", "stdin", "from", "log", "config", "source", "parse", "read", "no", "skip"}


class Choice(NamedTuple):
    """One way to write an option."""

    option: Option
    value: str | None
    words: tuple[str, ...]
    is_added: bool = False  # by the suite, which vouches for it
    position: int = 0  # in a step's args

    @property
    def label(self) -> str:
        if self.is_added:
            return " ".join(self.words)
        return self.option.names[0] if self.value is None else f"{self.option.names[0]}={self.value}"

    @property
    def is_guessed(self) -> bool:
        return not self.is_added and self.value is not None and self.value == self.option.guess

    @property
    def sets_format(self) -> bool:
        words = self.option.names[0].lower().replace("_", "-").replace(".", "-").split("-")
        if self.is_guessed or _NOT_OF_OUTPUT.intersection(words):
            return False
        if self.option.takes == "nothing":
            return self.value is None and words[-1] in _FORMATS
        is_named_so = "".join(words).removesuffix("type").endswith(_OF_A_FORMAT)
        return is_named_so or "output format" in self.option.text[:45].lower()

    @property
    def says_json(self) -> bool:
        label = self.label.lower().replace("json5", "").replace("jsonc", "")
        return self.sets_format and ("json" in label or "sarif" in label)

    def matches(self, patterns: Sequence[str]) -> bool:
        spellings = [self.label, *self.option.names]
        spellings += [f"{name}={self.value}" for name in self.option.names]
        return any(word == glob or fnmatchcase(word, glob) for word, glob in product(spellings, patterns))


class CommandHelp(NamedTuple):
    """The tool, or one of its subcommands, with what its help says."""

    words: tuple[str, ...]
    text: str
    options: list[Option]
    subcommands: list[str]
    seen: Observation
    position: int = 0  # in a step's args: its options go here

    def plus(self, other: "CommandHelp") -> "CommandHelp":
        """With the options, values and subcommands that only the other lists."""
        options, listed = [], {name: option for option in other.options for name in option.names}
        for option in self.options:
            old = listed.get(option.names[0], option)
            values = option.values + old.values if option.values else ()
            options.append(option._replace(values=tuple(dict.fromkeys(values))))
        own = {name for option in self.options for name in option.names}
        options += [option for option in other.options if own.isdisjoint(option.names)]
        return self._replace(
            options=options, subcommands=list(dict.fromkeys(self.subcommands + other.subcommands))
        )

    def wants_value_after(self, word: str) -> bool:
        return any(word in option.names and option.takes == "a value" for option in self.options)


class Helps:
    """Asks for each help once."""

    def __init__(self, session: Session, args: Sequence[str]) -> None:
        self._session, self.args = session, tuple(args)
        self.known: dict[tuple[str, ...], CommandHelp] = {}
        self.judged: set[tuple[str, ...]] = set()  # those that a case has shown to be healthy, or not

    def of(self, words: tuple[str, ...], confinement: Confinement | None) -> CommandHelp:
        """A subcommand may ignore what follows it and do its work, so it is confined."""
        if words not in self.known:
            self.add(words, self._session.ask([*words, *self.args], confinement if words else None))
        return self.known[words]

    def add(self, words: tuple[str, ...], seen: Observation) -> None:
        text = decoded(seen.stdout + b"\n" + seen.stderr)
        # One that repeats the list above it has none of its own.
        above = self.known.get(words[:-1]) if words else None
        names = [] if above and words[-1] in subcommands_in(text) else subcommands_in(text)
        self.known[words] = CommandHelp(words, text, read_options(text), names, seen)

    def commands_of(self, case: Case, step: Step) -> list[CommandHelp]:
        """The tool, then each subcommand. A word is one if the help names it, and it has help of its own."""
        start = _words_for_runtime(self._session, step.args)
        if start is None:
            return []
        commands = [self.of(start, case.confinement)._replace(position=len(start))]
        files, is_value = case.files(), False
        for position, word in list(enumerate(step.args))[len(start) :]:
            above = commands[-1]
            if word == "--":
                break
            if is_value or word.startswith("-"):
                is_value = not is_value and any(command.wants_value_after(word) for command in commands)
                continue
            may_be_one = word in _words_in(above.text) or not (above.options or word in files)
            if not (may_be_one and word[:1].isalpha() and _words_in(word) == [word]):
                break
            command = self.of((*above.words, word), case.confinement)
            if word not in above.subcommands and (not command.options or command.text == above.text):
                break
            commands.append(command._replace(position=position + 1))
        return commands


def _words_for_runtime(session: Session, args: Sequence[str]) -> tuple[str, ...] | None:
    """Those that make python or node start a tool. None if it only runs some code."""
    install = session.suite.table.install
    if not (install and install.command in RUNTIMES):
        return ()
    return tuple(args[: args.index("-m") + 2]) if "-m" in args[:-1] and "-c" not in args else None


def _words_in(text: str) -> list[str]:
    return re.findall(r"[\w-]+(?::[\w-]+)*", text)


def is_help(option: Option) -> bool:
    return option.names[0].lstrip("-").startswith("help") or option.names == ("-h",)


def choices_of(commands: Sequence[CommandHelp], added: Sequence[str] = ()) -> Iterator[tuple[int, Choice]]:
    """Each with its place among the values of its option."""
    known: dict[str, tuple[int, Option]] = {}
    for command in reversed(commands):
        for option in command.options:
            known.setdefault(option.names[0], (command.position, option))
    labels = set()
    for line in added:
        words = _words_of(line)
        name, _, value = "=".join(words).partition("=")
        unlisted = Option((name,), "a value" if value else "nothing", (), len(words) == 1, "")
        listed = (found for found in known.values() if name in found[1].names)
        position, option = next(listed, (commands[-1].position, unlisted))
        labels.add((option.names[0], value or None))
        yield -1, Choice(option, value or None, words, is_added=True, position=position)
    for position, option in known.values():
        values: list[str | None] = [*option.values]
        if option.takes != "a value":
            values.insert(0, None)
        if option.guess:
            values.append(option.guess)
        for nth, given in enumerate(values):
            if not is_help(option) and (option.names[0], given) not in labels:
                yield nth, Choice(option, given, option.words(given), position=position)


def _words_of(addition: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(addition))
    except ValueError as error:
        problem = f"explore.add: cannot read {addition!r}: {str(error).lower()}"
        raise SuiteError(problem, "Quote it as for a POSIX shell.") from error


def reason_against(choice: Choice, session: Session) -> str | None:
    if choice.matches(session.suite.table.explore.skip):
        return "the suite skips it"
    if choice.is_added:
        return None
    text = re.sub(_OF_ANOTHER_OPTION, "", choice.option.text)
    for value in choice.option.values:  # one value's name says nothing against the others
        text = re.sub(rf"(?<![\w-]){re.escape(value)}(?![\w-])", "", text)
    if danger := risk_of(" ".join([*choice.option.names, choice.label]), text):
        return f"it seems that it {danger}"
    whole = f"{choice.label} {choice.option.text}"
    if not session.runner.can_confine and (paths_outside(whole.split()) or re.search(_OUTSIDE, whole)):
        return "it seems that it reaches what this system cannot protect"
    return None


def with_choices(args: Sequence[str], choices: Sequence[Choice]) -> tuple[str, ...]:
    """From the end, so that each place is still where it was."""
    for choice in sorted(choices, key=lambda choice: choice.position)[::-1]:
        args = _with_choice(args, choice)
    return tuple(args)


def _with_choice(args: Sequence[str], choice: Choice) -> tuple[str, ...]:
    """It takes the place of the same option, where the case has that already."""
    option = choice.option
    result: list[str] = []
    is_placed = is_old_value = False
    end = args.index("--") if "--" in args else len(args)
    for word in args[:end]:
        has_value_attached = option.takes != "nothing" and word[:2] in option.names
        if is_old_value:
            is_old_value = False
        elif word.partition("=")[0] in option.names or has_value_attached:
            is_old_value = option.takes == "a value" and word in option.names
            if not is_placed:
                result += choice.words
            is_placed = True
        else:
            result.append(word)
    if not is_placed:
        result[choice.position : choice.position] = choice.words
    return (*result, *args[end:])
