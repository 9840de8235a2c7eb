"""Shakes hands with each command that says it serves LSP or MCP, beside the previous release."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from msgspec.structs import replace

from harness.errors import NoVerdict
from harness.judge.attempt import Attempt
from harness.judge.diagnose import error_lines
from harness.judge.outcome import Observation, outcome_of
from harness.judge.replies import offers_of
from harness.judge.risky import risk_of
from harness.probes.confinement import excuse_denial, strictest
from harness.probes.derived import Side
from harness.probes.explore.commands import CommandHelp, Helps
from harness.probes.previous import Previous
from harness.result import CaseResult, Check
from harness.run.session import Session, command_line
from harness.suite.case import Case, Confinement, default_case
from harness.suite.model import StepTable
from harness.suite.servers import protocols
from harness.text import decoded, some, without_colour

_CHECKS = ("crash", "populated", "protocol")
_SERVES = r"serve|server|start|run|stdio"
_NOT_ON_STDIO = r"(?i)\b(?:tcp|https?|sse|sockets?|websockets?)\b"
_DEEPEST = 3
_PATIENCE = 10  # seconds, beyond ten times what the previous release took


class Candidate(NamedTuple):
    protocol: Any
    args: tuple[str, ...]
    command: tuple[str, ...] | None = None  # another one that the package installs

    @property
    def title(self) -> str:
        return " ".join([*(self.command or ()), *self.args, f"over {self.protocol.upper()}"])


def shake_hands(
    side: Side, helps: Helps, known: Sequence[Candidate], previous: Previous | None
) -> tuple[list[CaseResult], list[Check]]:
    """With those that are `known`, and those in the help. They get the files of the side's case."""
    session, found = side.session, list(known)
    confinement = side.case.confinement or strictest(session, side.case)
    if root := helps.known.get(()):
        install = session.suite.table.install
        name = install.command if install else session.binary.artifact.binary.name
        said = name if root.subcommands else f"{name} {_opening(root)}"
        found += _candidates_in(root, _protocol_in(said), helps, confinement)
    candidates = []
    for one in dict.fromkeys(found):
        if not any(fnmatchcase(" ".join(one.args), glob) for glob in session.suite.table.explore.skip):
            candidates.append(one)
    if candidates and not session.runner.can_confine:
        message = f"not tried, since this system cannot confine them: {some([c.title for c in candidates])}"
        return [], [Check("handshake", "skipped", message)]
    return session.each(candidates, lambda one: _result_of(one, side, confinement, previous)), []


def known_servers(commands: Sequence[str], cases: Sequence[Case]) -> list[Candidate]:
    """Other commands of the package, by their names. And what a case starts, if it needs nothing else."""
    found = [Candidate(kind, (), (name,)) for name in commands if (kind := _protocol_in(name))]
    for case in cases:
        step = case.steps[0]
        if step.table.protocol and not (step.env or case.table.setup):
            found.append(Candidate(step.table.protocol, step.args, step.table.command))
    return found


def _protocol_in(text: str) -> str | None:
    """The one that it names first."""
    found = {name: re.search(one.named, text.lower().replace("_", " ")) for name, one in protocols().items()}
    places = {match.start(): name for name, match in found.items() if match}
    return places[min(places)] if places else None


def _opening(command: CommandHelp) -> str:
    return " ".join(without_colour(command.text).split()[:40])


def _summary(name: str, above: CommandHelp) -> str:
    """Its entry in the list of commands, which yargs begins with the tool's name."""
    entry = re.search(rf"(?m)^[^\w\n]+(?:\S+ )??{re.escape(name)}(?![\w-]).*", without_colour(above.text))
    return entry[0] if entry else name


def _candidates_in(
    command: CommandHelp, protocol: str | None, helps: Helps, confinement: Confinement
) -> Iterator[Candidate]:
    """`protocol` is the one that this command is said to serve, if any."""
    on_stdio: tuple[str, ...] = ()
    for option in command.options:
        name = option.names[0]
        if option.takes == "nothing" and name.lstrip("-") in protocols():
            yield Candidate(name.lstrip("-"), (*command.words, name))
        elif name == "--stdio" or (
            "transport" in name and "stdio" in option.text.lower() + str(option.values)
        ):
            on_stdio = option.words(None if name == "--stdio" else "stdio")
    below: list[Candidate] = []
    for name in command.subcommands if len(command.words) < _DEEPEST else ():
        summary, is_serving = _summary(name, command), re.fullmatch(_SERVES, name)
        is_elsewhere = re.search(_NOT_ON_STDIO, summary) and "stdi" not in summary.lower()
        own = _protocol_in(name) or (_protocol_in(summary) if re.search(r"(?i)serv|stdio", summary) else None)
        if (own or is_serving) and not is_elsewhere and risk_of(name) in (None, "serves"):
            child = helps.of((*command.words, name), confinement)
            if child.text != command.text:
                own = own or _protocol_in(_opening(child).partition("Usage")[0])
            below += _candidates_in(child, own or protocol, helps, confinement)
    yield from below
    if protocol and not any(re.fullmatch(_SERVES, one.args[-1]) for one in below):
        yield Candidate(protocol, (*command.words, *on_stdio))


def _has_spoken(seen: Observation) -> bool:
    """Also if it printed something else first."""
    return bool(seen.replies or re.search(rb'"jsonrpc": ?"2\.0"', seen.stdout))


def _result_of(
    candidate: Candidate, side: Side, confinement: Confinement, previous: Previous | None
) -> CaseResult:
    session = side.session
    table = StepTable(command=candidate.command, protocol=candidate.protocol)
    case = default_case(session.suite.table, None, side.case.name, side.case.files())
    case = replace(case, confinement=confinement).with_steps(args=candidate.args, table=table)
    patience = _PATIENCE + 10 * side.base.seen.seconds

    def ask_previous() -> Attempt | None:
        with suppress(NoVerdict):  # it has no such command
            return _attempt(previous.beside(session), case, patience) if previous else None
        return None

    theirs, name = ask_previous(), previous.name if previous else ""
    if theirs and not theirs.failure:
        patience += 10 * theirs.seen.seconds
    ours = _judged(_attempt(session, case, patience), theirs, name)
    if ours.failure:  # it stands if both end so again
        ours = _judged(_attempt(session, case, 2 * patience), ask_previous(), name)
    result = session.result_of(side.case, excuse_denial(side.base, ours), candidate.title)
    if not (result.rerun and session.options.target):
        return replace(result, rerun="")
    target, *words = session.options.target
    flags = dict(zip(words[::2], words[1::2], strict=False))
    entry = candidate.command[0] if candidate.command else flags.get("--entry")
    words = ["native-smoke", "run", target, "--protocol", candidate.protocol]
    for flag, value in (
        ("--entry", entry),
        ("--repo", flags.get("--repo")),
        ("--release", session.binary.tag),
    ):
        words += [flag, value] if value else []
    return replace(result, rerun=command_line([*words, "--", *candidate.args]))


def _attempt(session: Session, case: Case, seconds: float) -> Attempt:
    return session.attempt(case.with_steps(timeout=min(seconds, case.steps[0].timeout)), _CHECKS, keep=False)


def _judged(ours: Attempt, theirs: Attempt | None, name: str) -> Attempt:
    """`name` is that of the previous release."""
    seen, failure = ours.seen, ours.failure
    served = theirs.seen if theirs and not theirs.failure else None
    if failure is None:
        if lost := served and sorted(offers_of(served) - offers_of(seen)):
            return ours.plus(Check("against", "warn", f"it has lost {some(lost, 10)}, which {name} had"))
        return ours
    outcome = outcome_of(replace(seen, failure=None))  # as if it had been a plain run
    if served and outcome == "refused":
        return ours.only_warning(f"It refuses the call, which {name} served.")
    if served:
        title, newline, rest = failure.message.partition("\n")
        failure = replace(failure, message=f"{title}, where {name} served{newline}{rest}")
        return ours._replace(checks=(failure,))
    has_ended_with_a_word = outcome not in ("crashed", "hung") and (seen.exit_code or seen.stdout.strip())
    if has_ended_with_a_word and not _has_spoken(seen):
        message = f"it is no server as it is called here{error_lines(decoded(seen.stderr or seen.stdout), 2)}"
        return ours._replace(checks=(Check("handshake", "skipped", message),))
    if theirs and theirs.failure and _words_of(theirs.failure) == _words_of(failure):
        return ours.only_warning(f"It is also in {name}.")
    has_answered_badly = _has_spoken(seen) and failure.check != "crash"
    if outcome == "crashed" or (has_answered_badly and not any(reply.is_error for reply in seen.replies)):
        return ours
    return ours.only_warning("This only warns, since it may need more arguments or settings to serve.")


def _words_of(failure: Check) -> str:
    """Of its first line, without what it quotes: a banner may name the release."""
    return re.sub(r"\d+|['\"].*", "", failure.message.partition("\n")[0])
