"""Keeps the runs that the harness makes up from the user's files, processes and network.

A case is first run confined as it stands. That shows what it needs, such as the port of its mock server.
"""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from harness.judge.attempt import Attempt, judge
from harness.judge.blame import is_rejection, own_exception
from harness.judge.help_text import MADE_UP_PATH
from harness.judge.outcome import Observation, StepRun
from harness.judge.registry import Holds, checks_that_hold
from harness.paths import paths_outside
from harness.probes.derived import derive, stack_in, with_step
from harness.result import Check
from harness.run.session import Session
from harness.suite.case import Case, Confinement
from harness.suite.variants import MALFORMED
from harness.text import decoded, first_lines
from harness.tree import Entry

_HIGH_PORTS = frozenset(range(1024, 65_536))
_MOST_SERVERS = 20  # that are tried one by one
PATIENCE = 10  # seconds, beyond ten times what the case itself took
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


class Side:
    """One release, with a case that it can do. The runs that are derived from that are confined like it."""

    def __init__(self, session: Session, case: Case, base: Attempt) -> None:
        """`base` is the case's own run, with the user's rights."""
        self.session, self.case, self.base = session, case, base
        self.obstacle: Check | None = None  # why no run may be derived
        if case.has_server:
            self.obstacle = Check("variant", "skipped", "no run is made up from a case with a server")
        elif not (session.environment.image or case.confinement):  # a container is confined already
            self.case = replace(case, confinement=self._confine(strictest(session, case)))

    def _confine(self, strict: Confinement) -> Confinement | None:
        """The least that the case needs. It may find an obstacle, or a better base."""
        session, case, base = self.session, self.case, self.base
        if not session.runner.can_confine:
            session.say_once(_UNCONFINED)
            self.obstacle = _reaches_outside(_words_of(session, case))
            return strict
        patience = PATIENCE + 10 * sum(run.seen.seconds for run in base.runs)
        steps = tuple(replace(step, timeout=min(step.timeout, patience)) for step in case.steps)

        def run_under(confinement: Confinement | None) -> Attempt:
            return session.attempt(replace(case, steps=steps, confinement=confinement), keep=False)

        control = run_under(strict)
        for start in (strict, replace(strict, java_properties=True)):
            if _ends_as(base, control if start is strict else run_under(start)):
                return start
            wide = replace(start, ports=start.ports | _HIGH_PORTS)
            if not start.network and _ends_as(base, run_under(wide)):
                for ports in _groups_of_ports():
                    fewer = replace(wide, ports=start.ports | (wide.ports - ports))
                    if _ends_as(base, run_under(fewer)):
                        wide = fewer
                return wide
        if _does_its_work(base, control):  # it only complains, as of an update check that failed
            self.base = control
            return strict
        if not _does_its_work(base, run_under(None)):  # any second run fails, which is for the probe to show
            return strict
        said = first_lines(decoded(control.seen.stderr or control.seen.stdout))
        message = f"no run is made up from it, since it does not work when it is confined{said}"
        hint = f"{_NETWORK}\nIf it writes outside its copy, home and temp folder, use --env with a container."
        self.obstacle = Check("confinement", "warn", message, hint)
        return None

    def attempt(self, case: Case, only: Collection[str] = ("crash",), *, keep: bool = True) -> Attempt:
        case = replace(case, confinement=self.case.confinement)
        attempt = self.session.attempt(case, only, keep=keep)
        stack = stack_in(attempt.seen) if case.may_reject and attempt.failure else None
        if stack and own_exception(stack) and own_exception(stack) in self._usual_errors:
            case, binary = replace(case, usual_error=own_exception(stack)), self.session.binary
            again = judge(case, [run.seen for run in attempt.runs], binary.is_graalvm, binary.tag, only)
            return again._replace(kept=attempt.kept)
        return attempt

    @cached_property
    def _usual_errors(self) -> set[str]:
        """The exceptions that it shows for a file that is malformed, and for one that is not there."""
        files = {path: Entry(MALFORMED) for path, entry in self.case.files().items() if entry.kind == "file"}
        absent = with_step(self.case, -1, args=(*self.case.steps[-1].args, MADE_UP_PATH))
        errors = set()
        for case in (derive(self.case, files=files), derive(absent, files={})):
            seen = self.session.attempt(case, (), keep=False).seen
            if (stack := stack_in(seen)) and is_rejection(replace(seen, before=files), stack):
                errors.add(own_exception(stack))
        return errors


def strictest(session: Session, case: Case) -> Confinement:
    """It allows only the servers on this machine that the case names."""
    words = _words_of(session, case)
    named = map(int, re.findall(rf"{_LOOPBACK}:(\d{{1,5}})\b", "\n".join(words)))
    ports = frozenset(port for port in named if port <= max(_HIGH_PORTS))
    paths = paths_outside(word.removeprefix("unix://") for word in words)
    sockets = tuple(os.path.realpath(path) for path in paths if Path(path).is_socket())
    return replace(session.confinement, ports=ports, sockets=sockets)


def excuse_denial(base: Attempt, made_up: Attempt) -> Attempt:
    """A tool that was denied something may fail for that alone."""
    if made_up.runs[-1].case.confinement and made_up.failure and _has_new_denial(base, made_up):
        return made_up.only_warning(DENIED)
    return made_up


def denials_in(seen: Observation) -> set[str]:
    """The words in which a run complains of what confinement may have denied it."""
    ends = [stream[:20_000] + stream[-20_000:] for stream in (seen.stdout, seen.stderr)]
    return set(_DENIAL.findall(decoded(b"\n".join(ends))))


def _has_new_denial(base: Attempt, other: Attempt) -> bool:
    usual = set().union(*(denials_in(run.seen) for run in base.runs))
    return any(denials_in(run.seen) - usual for run in other.runs)


def _ends_as(base: Attempt, control: Attempt) -> bool:
    failures = [{check.title for check in one.checks if check.blocks} for one in (base, control)]
    return failures[0] == failures[1] and _does_its_work(base, control) and not _has_new_denial(base, control)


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
