"""The command lines that `explore` starts from: those of the cases, and the subcommands that none uses."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from msgspec.structs import replace

from harness.judge.help_text import MADE_UP_PATH
from harness.judge.outcome import StepRun, crash_in
from harness.judge.risky import risk_of
from harness.probes.derived import with_step
from harness.probes.explore.commands import Choice, CommandHelp, Helps
from harness.probes.explore.pairs import Pairs
from harness.result import Check
from harness.run.session import Session
from harness.suite.case import Case
from harness.text import some

MAX_SUBCOMMANDS = 500
_DEEPEST = 3  # subcommands within each other


@dataclass(eq=False)
class Call:
    """A command line that runs are made up from: a step of a case, or a subcommand that no case uses."""

    case: Case  # up to that step
    commands: list[CommandHelp]
    title: str = ""
    is_made_up: bool = False
    base: StepRun | None = None  # how it ends as it stands, once that is known
    takes_several: bool = False  # files in one run
    pairs: Pairs = field(default_factory=Pairs)
    working: list[tuple[Choice, ...]] = field(default_factory=list)  # options that it took, alone or together

    @property
    def args(self) -> tuple[str, ...]:
        return self.case.steps[-1].args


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
    return (
        not size or any(step.table.exit_code and not step.findings for step in case.steps),
        len(case.steps) > 1,
        -size,
    )


def other_subcommands(
    session: Session,
    calls: Sequence[Call],
    helps: Helps,
    seconds: int,
    checks: list[Check],
    root: Sequence[CommandHelp] = (),
) -> list[list[Call]]:
    """The calls of each that no case uses. Reading their helps may take a third of the time."""
    parent = next((call for call in calls if call.commands or root), None)
    if parent is None:
        return []
    level = [list(root or parent.commands[:1])]
    if not session.runner.can_confine:
        if names := level[0][0].subcommands:
            message = f"not started, since this system cannot confine them: {some(names, 20)}"
            checks.append(Check("subcommands", "skipped", message))
        return []
    files, used = parent.case.files(), {call.commands[-1].words for call in calls if call.commands}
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
                if any(fnmatchcase(" ".join(words), glob) for glob in session.suite.table.explore.skip):
                    reason = "the suite skips it"
                if len(found) + len(wanted) >= MAX_SUBCOMMANDS:
                    reason = f"there are more than {MAX_SUBCOMMANDS}"
                if reason:
                    passed_over.setdefault(reason, []).append(" ".join(words))
                else:
                    wanted.append((above, words))
        level = session.each(wanted, read)
        for commands in filter(lambda commands: commands[-1].words not in used, level):
            words, ways = commands[-1].words, calls_of_subcommand(parent, commands, operands)
            if words not in helps.judged and crash_in(commands[-1].seen):
                asking = with_step(ways[0].case, 0, args=(*words, *helps.args))
                ways.insert(0, Call(asking, commands, " ".join([*words, *helps.args]), is_made_up=True))
            found.append(ways)
    for reason, names in passed_over.items():
        checks.append(Check("subcommands", "skipped", f"passed over, since {reason}: {some(names, 40)}"))
    return found


def calls_of_subcommand(parent: Call, commands: list[CommandHelp], operands: Sequence[str]) -> list[Call]:
    """On the sample as the case names it, on one file, bare, and with somewhere to write to."""
    files = [path for path, entry in parent.case.files().items() if entry.kind == "file" and path[0] != "."]
    file = [path for path in operands if path in files][:1] or files[:1]
    ways = [*dict.fromkeys(filter(None, [tuple(operands), tuple(file)])), ()]
    ways += [(*file, MADE_UP_PATH)] if file else []
    case = with_step(replace(parent.case, steps=parent.case.steps[:1]), 0, report=None, number=None)
    case = with_step(case, 0, table=replace(case.steps[0].table, exit_code=0, command=None))
    calls = []
    for way in ways:
        args = (*commands[-1].words, *way)
        calls.append(Call(with_step(case, 0, args=args), commands, " ".join(args), is_made_up=True))
    return calls
