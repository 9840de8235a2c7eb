"""Which runs `explore` makes: each case with each option that its command's help lists, within a budget."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import product
from typing import NamedTuple

from msgspec import structs

from harness.errors import SuiteError
from harness.judge.help_text import Option, read_options
from harness.judge.outcome import check_ending, check_error_text
from harness.judge.risky import risk_of
from harness.paths import paths_outside
from harness.probes.confinement import DENIED, denials_in, strictest
from harness.result import Check
from harness.run.session import Session
from harness.suite.case import Case, Step
from harness.suite.model import ExploreTable
from harness.suite.variants import VARIANTS
from harness.text import count, decoded, first_lines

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
    crash: Check | None
    position: int = 0  # in a step's args: its options go here

    def wants_value_after(self, word: str) -> bool:
        return any(word in option.names and option.takes == "a value" for option in self.options)


class Job(NamedTuple):
    case: Case
    step: int  # the index of the one that gets the option
    args: tuple[str, ...]
    choice: Choice
    variants: tuple[str, ...] = ()  # if any, the job is to run these on the case with the option

    @property
    def name(self) -> str:
        number = self.case.steps[self.step].number
        return f"step {number} {self.choice.label}" if number else self.choice.label

    @property
    def runs(self) -> int:
        return len(self.variants) or 1


class Limits(NamedTuple):
    """How much to try."""

    budget: int
    only: Sequence[str] = ()  # globs of options
    variants: bool = False


def make_plan(session: Session, cases: Sequence[Case], limits: Limits) -> tuple[list[Job], list[Check]]:
    """The checks say what was read, and what is left out and why.

    The budget goes to breadth first: every option on one case, before any on a second.
    """
    table = session.suite.table.explore
    helps: dict[tuple[str, ...], CommandHelp] = {}
    ranked: list[tuple[tuple[int, ...], Job]] = []
    passed_over: defaultdict[str, dict[str, None]] = defaultdict(dict)  # labels, by the reason
    uses: Counter[tuple[str, ...]] = Counter()
    for case in sorted(cases, key=_how_little_it_does):
        input_variants = tuple(name for name in case.variants if VARIANTS[name].input != "same")
        for index, step in enumerate(case.steps):
            if step.table.command:
                continue
            commands = _commands_of(session, case, step, helps)
            uses[commands[-1].words] += 1
            turn = uses[commands[-1].words]
            for position, nth_value, choice in _choices(commands, table.add):
                if limits.only and not choice.matches(limits.only):
                    continue
                if reason := _reason_against(choice, session):
                    passed_over[reason][choice.label] = None
                    continue
                job = Job(case, index, _with_choice(step.args, position, choice), choice)
                if choice.is_guessed:
                    if len(job.args) == len(step.args) + len(choice.words):  # or the case has a better value
                        ranked.append(((turn, 2, 0), job))
                elif sorted(job.args) != sorted(step.args):
                    ranked.append(((turn, 0, nth_value), job))
                if limits.variants and input_variants and choice.sets_format:
                    ranked.append(((turn, 1, nth_value), job._replace(variants=input_variants)))
    checks = [check for words in uses if (check := _check_help(helps[words], table))]
    for reason, labels in passed_over.items():
        checks.append(Check("options", "skipped", f"passed over, since {reason}: {', '.join(labels)}"))
    jobs = _within(limits.budget, [job for _, job in sorted(ranked, key=lambda pair: pair[0])], checks)
    if not jobs and not any(check.blocks for check in checks):
        problem = "--option matches nothing that may be tried" if limits.only else "no option is left to try"
        hint = 'Name those that are safe under [explore], as in add = ["--level high"].'
        checks.append(Check("explore", "error", problem, hint))
    return jobs, checks


def _within(budget: int, wanted: Sequence[Job], checks: list[Check]) -> list[Job]:
    """The jobs that fit. A warning of the others is added to `checks`."""
    jobs, made, total = [], 0, sum(job.runs for job in wanted)
    for job in wanted:
        if made + job.runs <= budget:
            jobs.append(job)
            made += job.runs
    if made < total:
        message = f"{made:,} of {total:,} runs fit the budget"
        tried = {job.choice.label for job in jobs}
        if untried := dict.fromkeys(job.choice.label for job in wanted if job.choice.label not in tried):
            message += f"\n  Never tried: {', '.join(untried)}"
        checks.append(Check("budget", "warn", message, f"--budget {total} would make them all."))
    return jobs


def _how_little_it_does(case: Case) -> tuple[bool, int]:
    """A case that succeeds, on the most input, takes an option furthest into the tool."""
    size = sum(len(entry.data) for entry in case.files().values())
    return not size or any(step.table.exit_code and not step.findings for step in case.steps), -size


def _commands_of(
    session: Session, case: Case, step: Step, helps: dict[tuple[str, ...], CommandHelp]
) -> list[CommandHelp]:
    """The tool, then each subcommand. A word is one if the help names it, and it has help of its own."""

    def help_of(words: tuple[str, ...]) -> CommandHelp:
        if words not in helps:
            helps[words] = _ask_for_help(session, case, words)
        return helps[words]

    commands, files, is_value = [help_of(())], case.files(), False
    for position, word in enumerate(step.args):
        above = commands[-1]
        if word == "--":
            break
        if is_value or word.startswith("-"):
            is_value = not is_value and any(command.wants_value_after(word) for command in commands)
            continue
        may_be_one = word in _words_in(above.text) or not (above.options or word in files)
        if not (may_be_one and word[:1].isalpha() and _words_in(word) == [word]):
            break
        command = help_of((*above.words, word))
        if not command.options or command.text == above.text:
            break
        commands.append(command._replace(position=position + 1))
    return commands


def _ask_for_help(session: Session, case: Case, words: tuple[str, ...]) -> CommandHelp:
    # A subcommand may ignore what follows it, and do its work.
    confinement = (case.confinement or strictest(session, case)) if words else None
    seen = session.ask([*words, *session.suite.table.explore.help], confinement)
    crash = check_ending(seen) if seen.signal and not seen.timed_out and not seen.flooded else None
    crash = crash or check_error_text(seen, [("stderr", decoded(seen.stderr))])
    if crash.blocks and words and denials_in(seen):
        crash = structs.replace(crash, verdict="warn", hint=DENIED)
    text = decoded(seen.stdout + b"\n" + seen.stderr)
    return CommandHelp(words, text, read_options(text), None if crash.verdict == "pass" else crash)


def _check_help(command: CommandHelp, table: ExploreTable) -> Check | None:
    asked = shlex.join([*command.words, *table.help])
    if crash := command.crash:
        return Check("help", crash.verdict, f"for {asked}, {crash.message}", crash.hint)
    options = [option for option in command.options if not _is_help(option)]
    if any(option.names[0] != "--version" for option in options):
        needing = sum(one.takes == "a value" and not (one.values or one.guess) for one in options)
        untried = f"; {needing:,} not tried for want of a value" if needing else ""
        return Check("help", "pass", f"{asked} lists {count(len(options), 'option')}{untried}")
    hint = 'Under [explore], say how to ask, as in help = ["-h"], or list them with add.'
    message = f"{asked} lists no option{first_lines(command.text)}"
    return None if table.add else Check("help", "error", message, hint)


def _words_in(text: str) -> list[str]:
    return re.findall(r"[\w-]+(?::[\w-]+)*", text)


def _is_help(option: Option) -> bool:
    return option.names[0].lstrip("-").startswith("help") or option.names == ("-h",)


def _choices(commands: Sequence[CommandHelp], added: Sequence[str]) -> Iterator[tuple[int, int, Choice]]:
    """Each with its place in the args, and its place among the values of its option."""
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
        yield position, -1, Choice(option, value or None, words, is_added=True)
    for position, option in known.values():
        values: list[str | None] = [*option.values]
        if option.takes != "a value":
            values.insert(0, None)
        if option.guess:
            values.append(option.guess)
        for nth, given in enumerate(values):
            if not _is_help(option) and (option.names[0], given) not in labels:
                yield position, nth, Choice(option, given, option.words(given))


def _words_of(addition: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(addition))
    except ValueError as error:
        problem = f"explore.add: cannot read {addition!r}: {str(error).lower()}"
        raise SuiteError(problem, "Quote it as for a POSIX shell.") from error


def _reason_against(choice: Choice, session: Session) -> str | None:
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


def _with_choice(args: Sequence[str], position: int, choice: Choice) -> tuple[str, ...]:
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
        result[position:position] = choice.words
    return (*result, *args[end:])
