"""What a tool's help says can be tried: its commands, the calls of those, and each way to write an option."""

import re
import shlex
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import product
from typing import NamedTuple

from msgspec.structs import replace

from harness.errors import SuiteError
from harness.judge.help_text import MADE_UP_PATH, Option, read_options, subcommands_in
from harness.judge.outcome import Observation, StepRun, crash_in
from harness.judge.risky import risk_of
from harness.paths import paths_outside
from harness.release.entry_points import RUNTIMES
from harness.result import Check
from harness.run.session import Session
from harness.suite.case import Case, Confinement, Step
from harness.text import decoded, some

MAX_SUBCOMMANDS = 500
_DEEPEST = 3  # subcommands within each other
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
        subcommands = list(dict.fromkeys(self.subcommands + other.subcommands))
        return self._replace(options=options, subcommands=subcommands)

    def wants_value_after(self, word: str) -> bool:
        return any(word in option.names and option.takes == "a value" for option in self.options)


class Helps:
    """Asks for each help once."""

    def __init__(self, session: Session, args: Sequence[str]) -> None:
        self.session, self.args = session, tuple(args)
        self.known: dict[tuple[str, ...], CommandHelp] = {}
        self.judged: set[tuple[str, ...]] = set()  # those that a case has shown to be healthy, or not

    def of(self, words: tuple[str, ...], confinement: Confinement | None) -> CommandHelp:
        """A subcommand may ignore what follows it and do its work, so it is confined."""
        if words not in self.known:
            self.add(words, self.session.ask([*words, *self.args], confinement if words else None))
        return self.known[words]

    def add(self, words: tuple[str, ...], seen: Observation) -> None:
        text = decoded(seen.stdout + b"\n" + seen.stderr)
        # One that repeats the list above it has none of its own.
        above = self.known.get(words[:-1]) if words else None
        names = [] if above and words[-1] in subcommands_in(text) else subcommands_in(text)
        self.known[words] = CommandHelp(words, text, read_options(text), names, seen)

    def commands_of(self, case: Case, step: Step) -> list[CommandHelp]:
        """The tool, then each subcommand. A word is one if the help names it, and it has help of its own."""
        install, start = self.session.suite.table.install, step.args[:0]
        if install and install.command in RUNTIMES:  # which starts a tool with -m, and else only runs code
            if "-m" not in step.args[:-1] or "-c" in step.args:
                return []
            start = step.args[: step.args.index("-m") + 2]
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


def _words_in(text: str) -> list[str]:
    return re.findall(r"[\w-]+(?::[\w-]+)*", text)


def is_help(option: Option) -> bool:
    return option.names[0].lstrip("-").startswith("help") or option.names == ("-h",)


def is_skipped(session: Session, words: Sequence[str]) -> bool:
    return any(fnmatchcase(" ".join(words), glob) for glob in session.suite.table.explore.skip)


def choices_of(commands: Sequence[CommandHelp], added: Sequence[str] = ()) -> Iterator[tuple[int, Choice]]:
    """Each with its place among the values of its option."""
    known: dict[str, tuple[int, Option]] = {}
    for command in reversed(commands):
        for option in command.options:
            known.setdefault(option.names[0], (command.position, option))
    labels = set()
    for line in added:
        try:
            words = tuple(shlex.split(line))
        except ValueError as error:
            problem = f"explore.add: cannot read {line!r}: {str(error).lower()}"
            raise SuiteError(problem, "Quote it as for a POSIX shell.") from error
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


@dataclass(eq=False)
class Call:
    """A command line that runs are made up from: a step of a case, or a subcommand that no case uses."""

    case: Case  # up to that step
    commands: list[CommandHelp]
    title: str = ""
    is_made_up: bool = False
    base: StepRun | None = None  # how it ends as it stands, once that is known
    takes_several: bool = False  # files in one run

    @property
    def args(self) -> tuple[str, ...]:
        return self.case.steps[-1].args

    @property
    def words(self) -> tuple[str, ...]:
        """Those that name its subcommand."""
        return self.commands[-1].words


def calls_of(cases: Sequence[Case], helps: Helps, previous: Helps | None = None) -> list[Call]:
    """Each step that runs the tool. What only the previous release lists is tried too."""
    calls = []
    for case in sorted(cases, key=_how_little_it_does):
        for index, step in enumerate(case.steps):
            commands = [] if step.table.command else helps.commands_of(case, step)
            if previous:
                commands = [one.plus(previous.of(one.words, case.confinement)) for one in commands]
            if commands or step is case.steps[-1]:
                title = f"step {step.number}" if step.number else ""
                calls.append(Call(replace(case, steps=case.steps[: index + 1]), commands, title))
    return calls


def _how_little_it_does(case: Case) -> tuple[bool, bool, int]:
    """A case that succeeds, on the most input, takes an option furthest into the tool."""
    size = sum(len(entry.data) for entry in case.files().values())
    gives_up = any(step.table.exit_code and not step.findings for step in case.steps)
    return not size or gives_up, len(case.steps) > 1, -size


def other_subcommands(
    calls: Sequence[Call], helps: Helps, seconds: int, checks: list[Check], root: Sequence[CommandHelp] = ()
) -> list[list[Call]]:
    """The calls of each that no case uses. Reading their helps may take a third of the time."""
    session, parent = helps.session, next((call for call in calls if call.commands or root), None)
    if parent is None:
        return []
    level = [list(root or parent.commands[:1])]
    if not session.runner.can_confine:
        if names := level[0][0].subcommands:
            message = f"not started, since this system cannot confine them: {some(names, 20)}"
            checks.append(Check("subcommands", "skipped", message))
        return []
    files, used = parent.case.files(), {call.words for call in calls if call.commands}
    operands = [word for word in parent.args if word.removeprefix("{repo}").lstrip("./") in ("", *files)]
    deadline = time.monotonic() + seconds / 3
    found: list[list[Call]] = []
    passed_over: dict[str, list[str]] = {}

    def read(entry: tuple[list[CommandHelp], tuple[str, ...]]) -> list[CommandHelp]:
        above, words = entry
        if words not in helps.known and time.monotonic() > deadline:
            return [*above, CommandHelp(words, "", [], [], above[-1].seen, len(words))]
        return [*above, helps.of(words, parent.case.confinement)._replace(position=len(words))]

    for _ in range(_DEEPEST):
        wanted: list[tuple[list[CommandHelp], tuple[str, ...]]] = []
        for above in level:
            for name in above[-1].subcommands:
                words = (*above[-1].words, name)
                reason = risk_of(name) and f"it seems that it {risk_of(name)}"
                if is_skipped(session, words):
                    reason = "the suite skips it"
                if len(found) + len(wanted) >= MAX_SUBCOMMANDS:
                    reason = f"there are more than {MAX_SUBCOMMANDS}"
                if reason:
                    passed_over.setdefault(reason, []).append(" ".join(words))
                else:
                    wanted.append((above, words))
        level = session.each(wanted, read)
        for commands in filter(lambda commands: commands[-1].words not in used, level):
            found.append(calls_of_subcommand(parent, commands, operands))
            if commands[-1].words not in helps.judged and crash_in(commands[-1].seen):
                found[-1].insert(0, _made_up(parent.case, commands, helps.args))
    for reason, names in passed_over.items():
        checks.append(Check("subcommands", "skipped", f"passed over, since {reason}: {some(names, 40)}"))
    return found


def calls_of_subcommand(parent: Call, commands: list[CommandHelp], operands: Sequence[str]) -> list[Call]:
    """On the sample as the case names it, on one file, bare, and with somewhere to write to."""
    files = [path for path, entry in parent.case.files().items() if entry.kind == "file" and path[0] != "."]
    file = [path for path in operands if path in files][:1] or files[:1]
    ways = [*dict.fromkeys(filter(None, [tuple(operands), tuple(file)])), ()]
    ways += [(*file, MADE_UP_PATH)] if file else []
    return [_made_up(parent.case, commands, way) for way in ways]


def _made_up(case: Case, commands: list[CommandHelp], operands: Sequence[str]) -> Call:
    step, args = case.steps[0], (*commands[-1].words, *operands)
    table = replace(step.table, exit_code=0, command=None)
    step = replace(step, table=table, args=args, report=None, number=None)
    return Call(replace(case, steps=(step,)), commands, " ".join(args), is_made_up=True)
