"""Keeps the runs that the harness makes up from the user's files, processes and network.

A case is first run confined as it stands. That shows what it needs, such as the port of its mock server.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from harness.judge.attempt import Attempt
from harness.judge.outcome import Observation, StepRun
from harness.judge.registry import Holds, checks_that_hold
from harness.paths import paths_outside
from harness.result import Check
from harness.run.session import Session
from harness.suite.case import Case, Confinement
from harness.text import decoded, first_lines

_HIGH_PORTS = frozenset(range(1024, 65_536))
_MOST_SERVERS = 20  # that are tried one by one
_PATIENCE = 10  # seconds, beyond ten times what the case itself took
_LOOPBACK = r"(?:localhost|127(?:\.\d+){3}|\[::1\])"
# Whole phrases of the system, since a compiler too may crash in "name resolution".
_DENIAL = re.compile(
    r"(?i)permission denied|operation not permitted|read-only file ?system|access ?denied|cross-device"
    r"|\bE(?:ACCES|PERM|ROFS|AI_AGAIN|NOTFOUND)\b|UnknownHost|UnresolvedAddress|\bConnectException"
    r"|failure in name resolution|failed to lookup address|name or service not known"
    r"|(?:n't|not|failed to|unable to) (?:resolve host|connect\b)"
    r"|\bEOFError|inappropriate ioctl|not a (?:tty|terminal)"  # nobody is there to answer a question
)
_NETWORK = "If it needs the network, set network = true under [run]."
DENIED = f"This only warns, since the run was confined and met a denial. {_NETWORK}"
_UNCONFINED = (
    "This system cannot confine a run; that takes Linux 6.12 with Landlock, or a container. "
    "Made-up runs that could do harm are left out."
)


class Confined(NamedTuple):
    """A case from which runs may be derived, and how it ends as it stands."""

    case: Case
    base: Attempt
    obstacle: Check | None = None  # why none may be


def strictest(session: Session, case: Case) -> Confinement:
    """It allows only the servers on this machine that the case names."""
    words = _words_of(session, case)
    return replace(session.confinement, ports=_ports_in(words), sockets=_sockets_in(words))


def confine(session: Session, case: Case, base: Attempt) -> Confined:
    """`base` is the case's own run, with the user's rights."""
    if case.has_server:
        return Confined(
            case, base, Check("variant", "skipped", "no run is made up from a case with a server")
        )
    if session.environment.image or case.confinement:  # a container is confined already
        return Confined(case, base)
    strict = strictest(session, case)
    if not session.runner.can_confine:
        session.say_once(_UNCONFINED)
        return Confined(replace(case, confinement=strict), base, _reaches_outside(_words_of(session, case)))
    patience = _PATIENCE + 10 * sum(run.seen.seconds for run in base.runs)
    hurried = replace(case, steps=tuple(replace(s, timeout=min(s.timeout, patience)) for s in case.steps))

    def run_under(confinement: Confinement | None) -> Attempt:
        return session.attempt(replace(hurried, confinement=confinement), keep=False)

    def suffices(confinement: Confinement) -> bool:
        return _ends_as(base, run_under(confinement))

    control = run_under(strict)
    if _ends_as(base, control):
        return Confined(replace(case, confinement=strict), base)
    for start in (strict, replace(strict, java_properties=True)):
        if start is not strict and suffices(start):
            return Confined(replace(case, confinement=start), base)
        wide = replace(start, ports=start.ports | _HIGH_PORTS)
        if not start.network and suffices(wide):
            for ports in _groups_of_ports():
                fewer = replace(wide, ports=start.ports | (wide.ports - ports))
                if suffices(fewer):
                    wide = fewer
            return Confined(replace(case, confinement=wide), base)
    if _does_its_work(base, control):  # it only complains, as of an update check that failed
        return Confined(replace(case, confinement=strict), control)
    if not _does_its_work(base, run_under(None)):  # any second run fails, which is for the probe to show
        return Confined(replace(case, confinement=strict), base)
    said = first_lines(decoded(control.seen.stderr or control.seen.stdout))
    message = f"no run is made up from it, since it does not work when it is confined{said}"
    hint = f"{_NETWORK}\nIf it writes outside its copy, home and temp folder, use --env with a container."
    return Confined(case, base, Check("confinement", "warn", message, hint))


def excuse_denial(base: Attempt, made_up: Attempt) -> Attempt:
    """A tool that was denied something may fail for that alone."""
    is_confined = made_up.runs[-1].case.confinement is not None
    if is_confined and made_up.failure and _denials(made_up) - _denials(base):
        return made_up.only_warning(DENIED)
    return made_up


def denials_in(seen: Observation) -> set[str]:
    """The words in which a run complains of what confinement may have denied it."""
    ends = [stream[:20_000] + stream[-20_000:] for stream in (seen.stdout, seen.stderr)]
    return set(_DENIAL.findall(decoded(b"\n".join(ends))))


def _denials(attempt: Attempt) -> set[str]:
    return set().union(*(denials_in(run.seen) for run in attempt.runs))


def _ends_as(base: Attempt, control: Attempt) -> bool:
    failures = [{check.title for check in one.checks if check.blocks} for one in (base, control)]
    has_met_denial = _denials(control) - _denials(base)
    return failures[0] == failures[1] and _does_its_work(base, control) and not has_met_denial


def _does_its_work(base: Attempt, control: Attempt) -> bool:
    general = checks_that_hold(Holds.FOR_ITS_FILES)
    if any(check.blocks and check.check in general for check in control.checks):
        return False
    return list(map(_yield_of, control.runs)) == list(map(_yield_of, base.runs))


def _yield_of(run: StepRun) -> tuple[bool, bool, int]:
    findings = run.report.findings if run.report else []
    return bool(run.seen.stdout), run.seen.before != run.seen.after, len(findings)


def _words_of(session: Session, case: Case) -> list[str]:
    """All that the case tells the binary."""
    words = [*session.variables.values()]
    for step in case.steps:
        words += [*step.args, *step.env.values(), *(step.table.command or ())[1:]]
    for command in case.table.setup:
        words += command[1:]
    return words


def _ports_in(words: Sequence[str]) -> frozenset[int]:
    ports = map(int, re.findall(rf"{_LOOPBACK}:(\d{{1,5}})\b", "\n".join(words)))
    return frozenset(port for port in ports if port <= max(_HIGH_PORTS))


def _sockets_in(words: Sequence[str]) -> tuple[str, ...]:
    paths = paths_outside(word.removeprefix("unix://") for word in words)
    return tuple(os.path.realpath(path) for path in paths if Path(path).is_socket())


def _groups_of_ports() -> Iterator[frozenset[int]]:
    """Those that are free, for a server that the case starts. Then all that are in use, and each of them."""
    in_use: set[int] = set()
    for name in ("tcp", "tcp6"):
        with suppress(OSError):
            listening = re.findall(r":(\w{4}) 0+:0000 0A ", Path("/proc/net", name).read_text())
            in_use.update(int(port, 16) for port in listening)
    yield _HIGH_PORTS - in_use
    yield frozenset(in_use)
    for port in sorted(in_use & _HIGH_PORTS)[:_MOST_SERVERS]:
        yield frozenset([port])


def _reaches_outside(words: Sequence[str]) -> Check | None:
    """Where nothing confines a run, another option or other input could harm what the case names."""
    addresses = re.findall(rf"\b[a-z]+://(?!{_LOOPBACK}[:/])[\w.-]+", "\n".join(words))
    for name in [*paths_outside(words), *addresses]:
        message = f"no run is made up from it, since it names {name} and this system cannot protect that"
        hint = "Put the file into repo/, or use --env with a container."
        return Check("confinement", "warn", message, hint)
    return None
