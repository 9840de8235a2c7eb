"""Which runs `explore` makes: each case with each option that its command's help lists, within a budget."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from msgspec import structs

from harness.errors import SuiteError
from harness.judge.crash import check_ending, check_error_text
from harness.judge.help_text import Option, read_options
from harness.judge.risky import risk_of
from harness.paths import paths_outside
from harness.probes.confinement import DENIED, denials_in, strictest
from harness.result import Check
from harness.run.session import Session
from harness.suite.case import Case, Step
from harness.suite.variants import OF_THE_INPUT, VARIANTS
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
        for pattern in patterns:
            if pattern in spellings or any(fnmatchcase(word, pattern) for word in spellings):
                return True
        return False


class Command(NamedTuple):
    """The tool, or one of its subcommands, where a step uses it."""

    words: tuple[str, ...]
    position: int  # in the step's args: its options go here
    options: list[Option]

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


class Plan(NamedTuple):
    jobs: list[Job]
    checks: list[Check]  # what was read, and what is left out and why


def make_plan(
    session: Session, cases: Sequence[Case], budget: int, only: Sequence[str], *, variants: bool
) -> Plan:
    """The budget goes to breadth first: every option on one case, before any on a second."""
    table = session.suite.table.explore
    helps = Helps(session)
    ranked: list[tuple[tuple[int, ...], Job]] = []
    passed_over: dict[str, str] = {}
    uses: dict[tuple[str, ...], int] = {}
    for case in sorted(cases, key=_how_little_it_does):
        input_variants = tuple(name for name in case.variants if isinstance(VARIANTS[name], OF_THE_INPUT))
        for index, step in enumerate(case.steps):
            if step.table.command:
                continue
            commands = helps.commands_of(case, step)
            turn = uses[commands[-1].words] = uses.get(commands[-1].words, 0) + 1
            for position, nth_value, choice in _choices(commands, table.add):
                if only and not choice.matches(only):
                    continue
                if choice.matches(table.skip):
                    passed_over[choice.label] = "the suite skips it"
                elif danger := _danger_in(choice):
                    passed_over[choice.label] = f"it {danger}"
                elif not session.runner.can_confine and _reaches_outside(choice):
                    passed_over[choice.label] = "it reaches what this system cannot protect"
                else:
                    job = Job(case, index, _with_choice(step.args, position, choice), choice)
                    if choice.is_guessed:
                        is_only_added = len(job.args) == len(step.args) + len(choice.words)
                        if is_only_added:  # the case's own value is better than a guess
                            ranked.append(((turn, 2, 0), job))
                    elif sorted(job.args) != sorted(step.args):
                        ranked.append(((turn, 0, nth_value), job))
                    if variants and input_variants and choice.sets_format:
                        ranked.append(((turn, 1, nth_value), job._replace(variants=input_variants)))
    jobs, left_out = [], []
    for _, job in sorted(ranked, key=lambda pair: pair[0]):
        if job.runs <= budget:
            jobs.append(job)
            budget -= job.runs
        else:
            left_out.append(job)
    checks = helps.checks(uses, has_additions=bool(table.add))
    return Plan(jobs, [*checks, *_passed_over(passed_over), *_left_out(jobs, left_out)])


def _how_little_it_does(case: Case) -> tuple[bool, int]:
    """A case that succeeds, on the most input, takes an option furthest into the tool."""
    size = sum(len(entry.data) for entry in case.files().values())
    return not size or any(step.table.exit_code and not step.findings for step in case.steps), -size


class Helps:
    """Asks for each command's help once."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._texts: dict[tuple[str, ...], str] = {}
        self._options: dict[tuple[str, ...], list[Option]] = {}
        self._crashes: dict[tuple[str, ...], Check] = {}

    def commands_of(self, case: Case, step: Step) -> list[Command]:
        """The tool, then each subcommand. A word is one if the help names it, and it has help of its own."""
        commands = [Command((), 0, self._read((), case))]
        files = case.files()
        is_value = False
        for position, word in enumerate(step.args):
            above = commands[-1]
            if word == "--":
                break
            if is_value or word.startswith("-"):
                is_value = not is_value and any(command.wants_value_after(word) for command in commands)
                continue
            words = (*above.words, word)
            text = self._texts[above.words]
            may_be_one = word in _words_in(text) or not (above.options or word in files)
            if not (may_be_one and word[:1].isalpha() and _words_in(word) == [word]):
                break
            if not self._read(words, case) or self._texts[words] == text:
                break
            commands.append(Command(words, position + 1, self._options[words]))
        return commands

    def _read(self, words: tuple[str, ...], case: Case) -> list[Option]:
        if words not in self._options:
            session = self.session
            asked = [*words, *session.suite.table.explore.help]
            # A subcommand may ignore what follows it, and do its work.
            seen = session.ask(asked, (case.confinement or strictest(session, case)) if words else None)
            self._texts[words] = decoded(seen.stdout + b"\n" + seen.stderr)
            self._options[words] = read_options(self._texts[words])
            if seen.signal and not seen.timed_out and not seen.flooded:
                crash = check_ending(seen)
            else:
                crash = check_error_text(seen, [("stderr", decoded(seen.stderr))])
            if crash and crash.blocks:
                if words and denials_in(seen):
                    crash = structs.replace(crash, verdict="warn", hint=DENIED)
                self._crashes[words] = crash
        return self._options[words]

    def checks(self, used: Iterable[tuple[str, ...]], has_additions: bool) -> list[Check]:
        checks = []
        for words in used:
            asked = shlex.join([*words, *self.session.suite.table.explore.help])
            options = [option for option in self._options[words] if not _is_help(option)]
            if crash := self._crashes.get(words):
                checks.append(Check("help", crash.verdict, f"for {asked}, {crash.message}", crash.hint))
            elif any(option.names[0] != "--version" for option in options):
                needing = sum(option.takes == "a value" and not option.values for option in options)
                needing -= sum(bool(option.guess) for option in options)
                message = f"{asked} lists {count(len(options), 'option')}"
                if needing:
                    message += f"; {needing:,} not tried for want of a value"
                checks.append(Check("help", "pass", message))
            elif not has_additions:
                message = f"{asked} lists no option{first_lines(self._texts[words])}"
                hint = 'Under [explore], say how to ask, as in help = ["-h"], or list them with add.'
                checks.append(Check("help", "error", message, hint))
        return checks


def _words_in(text: str) -> list[str]:
    return re.findall(r"[\w-]+(?::[\w-]+)*", text)


def _is_help(option: Option) -> bool:
    return option.names[0].lstrip("-").startswith("help") or option.names == ("-h",)


def _choices(commands: Sequence[Command], added: Sequence[str]) -> Iterator[tuple[int, int, Choice]]:
    """Each with its place in the args, and its place among the values of its option."""
    known: dict[str, tuple[int, Option]] = {}
    for command in reversed(commands):
        for option in command.options:
            known.setdefault(option.names[0], (command.position, option))
    labels = set()
    for line in added:
        words = _words_of(line)
        name, _, value = "=".join(words).partition("=")
        unlisted = Option((name,), "nothing", (), len(words) == 1, "")
        if value:
            unlisted = unlisted._replace(takes="a value")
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


def _danger_in(choice: Choice) -> str | None:
    if choice.is_added:
        return None
    text = re.sub(_OF_ANOTHER_OPTION, "", choice.option.text)
    for value in choice.option.values:  # one value's name says nothing against the others
        text = re.sub(rf"(?<![\w-]){re.escape(value)}(?![\w-])", "", text)
    return risk_of(" ".join([*choice.option.names, choice.label]), text)


def _reaches_outside(choice: Choice) -> bool:
    """Its value or its help names a place outside the copy, or another process."""
    text = f"{choice.label} {choice.option.text}"
    return not choice.is_added and bool(paths_outside(text.split()) or re.search(_OUTSIDE, text))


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


def _passed_over(reasons: dict[str, str]) -> Iterator[Check]:
    by_reason: dict[str, list[str]] = {}
    for label, reason in reasons.items():
        by_reason.setdefault(reason, []).append(label)
    for reason, labels in by_reason.items():
        doubt = "" if reason.startswith("the suite") else "it seems that "
        yield Check("options", "skipped", f"passed over, since {doubt}{reason}: {', '.join(labels)}")


def _left_out(jobs: Sequence[Job], left_out: Sequence[Job]) -> Iterator[Check]:
    if not left_out:
        return
    made = sum(job.runs for job in jobs)
    unmade = sum(job.runs for job in left_out)
    tried = {job.choice.label for job in jobs}
    message = f"{made:,} of {made + unmade:,} runs fit the budget"
    if untried := dict.fromkeys(job.choice.label for job in left_out if job.choice.label not in tried):
        message += f"\n  Never tried: {', '.join(untried)}"
    cases = dict.fromkeys(job.case.name for job in left_out)
    message += f"\n  Runs were left out for: {', '.join(cases)}"
    hint = f"--budget {made + unmade}, or budget under [explore], would make them all."
    yield Check("budget", "warn", message, hint)
