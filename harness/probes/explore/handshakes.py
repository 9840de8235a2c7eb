"""Shakes hands with each command that says it serves LSP or MCP, beside the previous release."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from harness.errors import NoVerdict
from harness.judge.attempt import Attempt
from harness.judge.outcome import outcome_of
from harness.judge.replies import offers_of
from harness.judge.risky import risk_of
from harness.probes.confinement import PATIENCE, Side, excuse_denial, strictest
from harness.probes.derived import complaint_in
from harness.probes.explore.commands import CommandHelp, Helps, is_skipped
from harness.probes.previous import Previous
from harness.probes.regressions import SuiteRun
from harness.probes.target_run import TargetRun
from harness.probes.verdicts import with_words
from harness.result import CaseResult, Check
from harness.run.session import Session, command_line
from harness.suite.case import Case, Confinement, default_case
from harness.suite.model import StepTable
from harness.suite.servers import protocols
from harness.text import some, without_colour

_CHECKS = ("crash", "populated", "protocol")
_SERVES = r"serve|server|start|run|stdio"
_NOT_ON_STDIO = r"(?i)\b(?:tcp|https?|sse|sockets?|websockets?)\b"
_DEEPEST = 3


class Candidate(NamedTuple):
    protocol: Any
    args: tuple[str, ...]
    command: tuple[str, ...] | None = None  # another one that the package installs

    @property
    def title(self) -> str:
        return " ".join([*(self.command or ()), *self.args, f"over {self.protocol.upper()}"])


def shake_hands(
    opened: SuiteRun | TargetRun, side: Side, helps: Helps, previous: Previous | None, checks: list[Check]
) -> list[CaseResult]:
    """With each that a case starts, or that a command's name or help shows. They get the side's files."""
    session, found = side.session, []
    confinement = side.case.confinement or strictest(session, side.case)
    for name in opened.entry_points.commands if isinstance(opened, TargetRun) else ():
        if protocol := _protocol_in(name):
            found.append(Candidate(protocol, (), (name,)))
    for case in opened.cases.values() if isinstance(opened, TargetRun) else opened.pipeline.cases:
        step = case.steps[0]
        if step.table.protocol and not (step.env or case.table.setup):  # it needs nothing else
            found.append(Candidate(step.table.protocol, step.args, step.table.command))
    if root := helps.known.get(()):
        install = session.suite.table.install
        name = install.command if install else session.binary.artifact.binary.name
        said = name if root.subcommands else f"{name} {_opening(root)}"
        found += _candidates_in(root, _protocol_in(said), helps, confinement)
    found = [one for one in dict.fromkeys(found) if not is_skipped(session, one.args)]
    if found and not session.runner.can_confine:
        message = f"not tried, since this system cannot confine them: {some([one.title for one in found])}"
        checks.append(Check("handshake", "skipped", message))
        return []

    def result_of(candidate: Candidate) -> CaseResult:
        result = session.result_of(side.case, _tried(candidate, side, confinement, previous), candidate.title)
        if not (result.rerun and isinstance(opened, TargetRun)):
            return replace(result, rerun="")
        words = ["native-smoke", "run", session.options.target[0], "--protocol", candidate.protocol]
        entry = candidate.command[0] if candidate.command else opened.call.entry
        flags = {"--entry": entry, "--repo": opened.call.repo, "--release": session.binary.tag}
        for flag, value in flags.items():
            words += [flag, str(value)] if value else []
        return replace(result, rerun=command_line([*words, "--", *candidate.args]))

    return session.each(found, result_of)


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
        elif name == "--stdio":
            on_stdio = option.words(None)
        elif "transport" in name and "stdio" in option.text.lower() + str(option.values):
            on_stdio = option.words("stdio")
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


def _tried(candidate: Candidate, side: Side, confinement: Confinement, previous: Previous | None) -> Attempt:
    session = side.session
    table = StepTable(command=candidate.command, protocol=candidate.protocol)
    case = default_case(session.suite.table, None, side.case.name, side.case.files())
    case = replace(case, confinement=confinement).with_steps(args=candidate.args, table=table)
    patience = PATIENCE + 10 * side.base.seen.seconds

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
    return excuse_denial(side.base, ours)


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
        return ours._replace(checks=(with_words(failure, f"where {name} served"),))
    has_spoken = seen.replies or re.search(rb'"jsonrpc": ?"2\.0"', seen.stdout)  # if only after other text
    has_ended_with_a_word = outcome not in ("crashed", "hung") and (seen.exit_code or seen.stdout.strip())
    if has_ended_with_a_word and not has_spoken:
        message = f"it is no server as it is called here{complaint_in(seen, 2)}"
        return ours._replace(checks=(Check("handshake", "skipped", message),))
    if theirs and theirs.failure and _words_of(theirs.failure) == _words_of(failure):
        return ours.only_warning(f"It is also in {name}.")
    has_answered_badly = has_spoken and failure.check != "crash"
    if outcome == "crashed" or (has_answered_badly and not any(reply.is_error for reply in seen.replies)):
        return ours
    return ours.only_warning("This only warns, since it may need more arguments or settings to serve.")


def _words_of(failure: Check) -> str:
    """Of its first line, without what it quotes: a banner may name the release."""
    return re.sub(r"\d+|['\"].*", "", failure.message.partition("\n")[0])
