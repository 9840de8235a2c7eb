"""Starts each subcommand, each other command and the package as a library. Nobody wrote these runs."""

import posixpath
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress

from msgspec.structs import replace

from harness.errors import NoVerdict
from harness.judge.attempt import Attempt
from harness.judge.diagnose import error_lines
from harness.judge.help_text import subcommands_in
from harness.judge.outcome import crash_in
from harness.judge.risky import risk_of
from harness.probes.confinement import confine, excuse_denial, strictest
from harness.probes.previous import Previous
from harness.probes.regressions import IF_MEANT, check_nothing_lost
from harness.probes.verdicts import optional_module_in
from harness.release.binary.reading import has_library_name
from harness.release.discovery import programs_in
from harness.release.discovery.gathering import identity_of
from harness.release.entry_points import commands_of, runtime_calls, runtime_of
from harness.release.inventory import Inventory
from harness.result import CaseResult, Check, Verdict
from harness.run.session import Session
from harness.suite.case import Case, default_case
from harness.suite.model import StepTable
from harness.text import decoded, some

MAX_SUBCOMMANDS = 300
_PATIENCE = 10  # seconds, beyond ten times what the help took


class EntryPoints:
    """`asked` are the cases of the main command. `cleanup` closes the sessions of other programs."""

    def __init__(
        self,
        session: Session,
        asked: Mapping[str, Case],
        found: Inventory | None,
        previous: Previous | None,
        cleanup: ExitStack,
    ) -> None:
        self.cases: list[Case] = []
        self.commands: list[str] = []  # the others that the package installs
        self.notes: list[Check] = []
        self.helps: dict[tuple[str, ...], Attempt] = {}  # by the subcommand that was asked
        self._session, self._previous = session, previous
        self._dropped: set[str] = set()  # the cases of subcommands that the help no longer lists
        self._sessions: dict[str, Session] = {}
        self._former_calls: set[str] = set()  # entry points that only the previous release claims
        self._risky: list[str] = []
        self._blank = default_case(session.suite.table, None, "", {})
        self._blank = replace(self._blank, confinement=strictest(session, self._blank))
        self._base: Attempt | None = None
        if base := asked.get("help") or asked.get("version") or asked.get("load"):
            self._learn_from(base)
        install = session.suite.table.install
        if found and found.package and install:
            for command in commands_of(found.package):
                if command != install.command:
                    self.commands.append(command)
                    self._add(f"{command} --help", ["--help"], command, risk=command)
            calls = runtime_calls(found.package)
            before = previous.found.package if previous and previous.found else None
            if previous and before and identity_of(before)[0] == identity_of(found.package)[0]:
                calls |= runtime_calls(before)
                if lost := [name for name in commands_of(before) if name not in commands_of(found.package)]:
                    message = f"it no longer installs the command {some(lost)}, as {previous.name} did"
                    self.notes.append(Check("against", "fail", message, IF_MEANT))
            self._former_calls = calls.keys() - runtime_calls(found.package).keys()
            for title, args in calls.items():
                if "load" not in asked or tuple(args) != asked["load"].steps[0].args:
                    self._add(title, args, runtime_of(found.package))
        elif found:
            self._add_programs_beside(found, cleanup)
        if self._risky:
            message = f"not started, since this system cannot confine them: {some(self._risky, 10)}"
            self.notes.append(Check("confinement", "skipped", message))

    def _learn_from(self, base: Case) -> None:
        """How the tool can be confined, how long it takes to start, and which subcommands it has."""
        attempt = self._session.attempt(base, keep=False)
        if attempt.failure:
            return
        confined, self._base, obstacle = confine(self._session, base, attempt)
        if obstacle:
            self.notes.append(obstacle)
            return
        timeout = min(base.steps[0].timeout, _PATIENCE + 10 * attempt.seen.seconds)
        self._blank = replace(self._blank.with_steps(timeout=timeout), confinement=confined.confinement)
        if base.name != "help":
            return
        (word,) = base.steps[0].args
        names = subcommands_in(decoded(attempt.seen.stdout + b"\n" + attempt.seen.stderr))
        self.helps[()] = attempt
        before = []
        if self._previous:
            seen = self._previous.beside(self._session).ask([word])
            before = subcommands_in(decoded(seen.stdout + b"\n" + seen.stderr))
        for name in list(dict.fromkeys(names + before))[:MAX_SUBCOMMANDS]:
            args = [name, word] if word.startswith("-") else [word, name]
            self._add(" ".join(args), args, risk=name)
            if name not in names:
                self._dropped.add(" ".join(args))
        if left := names[MAX_SUBCOMMANDS:]:
            message = f"only the first {MAX_SUBCOMMANDS} subcommands were started, and not {some(left)}"
            self.notes.append(Check("help", "warn", message))

    def _add_programs_beside(self, found: Inventory, cleanup: ExitStack) -> None:
        """Those that users unpack together with it. Each needs a session of its own."""
        session, artifact = self._session, self._session.binary.artifact
        own = [build for build in found.builds if build.asset == artifact.asset]
        for name, path in programs_in(own).items():
            is_beside = posixpath.dirname(path) == posixpath.dirname(artifact.binary_name)
            if is_beside and path != artifact.binary_name and not has_library_name(path):
                other = replace(
                    artifact, binary=artifact.root / path, binary_sha256=artifact.files[path].sha256
                )
                binary = replace(session.binary, artifact=other)
                opened = Session(
                    session.suite, session.options, binary, session.environment, session.progress
                )
                session.companions.append(cleanup.enter_context(opened))
                self._sessions[f"{name} --help"] = opened
                self._add(f"{name} --help", ["--help"], risk=name)

    def _add(self, title: str, args: Sequence[str], command: str | None = None, risk: str = "") -> None:
        """A command may take no notice of --help, and do its work."""
        if risk_of(risk) and not self._session.runner.can_confine:
            self._risky.append(risk)
            return
        table = StepTable(command=(command,) if command else None, report=False)
        self.cases.append(replace(self._blank.with_steps(args=tuple(args), table=table), name=title))

    def run(self, names: Collection[str]) -> list[CaseResult]:
        return self._session.each([case for case in self.cases if case.name in names], self._result_of)

    def _result_of(self, case: Case) -> CaseResult:
        session = self._sessions.get(case.name, self._session)
        attempt = session.attempt(case, ["crash"])
        run = attempt.runs[-1]
        if session is self._session and not run.step.table.command:
            self.helps[run.step.args[:-1]] = attempt
        lost = None if session is not self._session else self._check_against_previous(case, attempt)
        if case.name in self._former_calls or case.name in self._dropped:  # nothing else is promised of it
            verdict: Verdict = "pass" if run.outcome == "worked" else "skipped"
            attempt = attempt._replace(checks=(lost or Check("against", verdict),))
        elif attempt.failure and (module := optional_module_in(session, attempt.failure.message)):
            attempt = attempt.only_warning(f"This only warns, since {module} comes with an extra.")
        elif run.outcome == "crashed" and not attempt.failure and (crash := crash_in(run.seen)):
            attempt = attempt.plus(crash)
        elif lost and run.outcome != "crashed":
            attempt = attempt._replace(checks=(lost,))
        elif run.outcome == "hung":
            attempt = attempt.only_warning("This only warns, since it may be a server that has no help.")
        elif run.outcome == "rejected":
            message = f"it exited {run.seen.exit_code}{error_lines(decoded(run.seen.stderr))}"
            attempt = attempt.plus(
                Check("exit-code", "warn", message, "It may have failed, or have no help.")
            )
        if case.name in self._dropped:
            attempt = attempt.only_warning("This only warns, since the help no longer lists it.")
        return session.result_of(case, excuse_denial(self._base, attempt) if self._base else attempt)

    def _check_against_previous(self, case: Case, ours: Attempt) -> Check | None:
        seen = ours.seen
        has_answered = seen.exit_code == 0 and seen.stdout.strip() and ours.runs[-1].outcome == "worked"
        if not self._previous or has_answered:
            return None
        with suppress(NoVerdict):  # it has no such command
            theirs = self._previous.beside(self._session).attempt(case, (), keep=False)
            return check_nothing_lost(ours, theirs, self._previous.name, reads_reports=False)
        return None
