"""Opens the other side of a comparison: the previous release, what --against names, or the reference."""

from collections.abc import Sequence
from contextlib import ExitStack

from msgspec.structs import replace

from harness.errors import NoVerdict, SmokeError, SuiteError
from harness.pipeline import Pipeline
from harness.platforms import JVM
from harness.probes.derived import complaint_in
from harness.record.draft import Draft, FirstCall, draft_as_it_is, draft_of, require_program
from harness.record.recording import Refusal
from harness.release.discovery import discover, open_target
from harness.release.discovery.builds import tool_in
from harness.release.inventory import Binary, Inventory
from harness.release.previous import names_a_target, previous_release
from harness.release.sources import Release
from harness.result import Check
from harness.run.session import Session
from harness.suite.case import Case
from harness.suite.load import Suite
from harness.suite.model import HOST
from harness.suite.selection import Options


class Previous:
    """It is given the cases of `ours`. Raises NoVerdict if it cannot be had.

    `found` is what it holds, if that was read already. With no `against`, it is the suite's reference.
    """

    def __init__(
        self, ours: Pipeline, against: str | None, cleanup: ExitStack, found: Inventory | None = None
    ) -> None:
        assert ours.binary
        self.found = found
        self.name = against or ours.suite.table.reference or ""
        suite, asked, binary = ours.suite, ours.options, ours.binary
        if against and (self.found or names_a_target(against, suite, ours.release)):
            suite, options = self._draft_for(ours, binary, against)
        elif against:  # --from names the new build; the old one comes from the suite's source
            source = asked.source if "{tag}" in (asked.source or "") else None
            options = Options(release=against, source=source, platform=binary.platform.name)
        else:
            source = None if asked.from_one_file else asked.source
            options = Options(release=binary.tag, source=source, platform=suite.table.reference)
        self._pipeline = pipeline = cleanup.enter_context(Pipeline(suite, options, ours.progress, "parity"))
        if pipeline.binary is None:
            checks = (*pipeline.result.checks, *pipeline.result.file_checks)
            problem = next(check for check in checks if check.blocks)
            raise NoVerdict(f"the reference cannot be had: {problem.message}", problem.hint)
        self.binary = pipeline.binary
        if _bytes_of(self.binary) == _bytes_of(ours.binary):
            raise NoVerdict(f"the reference, {self.binary.artifact.asset}, is the very same file")
        self._is_on_host = not against or self.binary.platform.target == JVM != ours.binary.platform.target

    def _draft_for(self, ours: Pipeline, binary: Binary, target: str) -> tuple[Suite, Options]:
        call, platform = FirstCall(target=target), binary.platform.target
        draft = None if self.found else draft_as_it_is(call)
        if draft is None:
            if self.found is None:
                self.found = discover(open_target(target, None, ours.progress), str(platform), spares=False)
            draft = _draft_like(ours, binary, self.found, call)
        suite = draft.load_for(str(platform))
        command = suite.table.run.command if platform == JVM else ours.suite.command_of(binary.platform)
        table = replace(suite.table, run=replace(ours.suite.table.run, command=command))
        options = Options(release=draft.tag, platform=next(iter(suite.platforms)))
        return replace(suite, table=table, environments=ours.suite.environments), options

    def beside(self, ours: Session) -> Session:
        """In the same environment. When `ours` is interrupted, so is it."""
        environment = ours.suite.environments[HOST] if self._is_on_host else ours.environment
        theirs = self._pipeline.open(environment)
        if theirs not in ours.companions:
            ours.companions.append(theirs)
        return theirs

    def require_working(self, ours: Session, cases: Sequence[Case]) -> None:
        """Raises NoVerdict unless it can do one of them."""
        theirs, said = self.beside(ours), ""
        for case in cases:
            attempt = theirs.attempt(case, ["crash"], keep=False)
            if not attempt.failure and attempt.runs[-1].outcome == "worked":
                return
            ending = f"it exited {attempt.seen.exit_code}{complaint_in(attempt.seen)}"
            said = said or (attempt.failure.message if attempt.failure else ending)
        if said:
            raise NoVerdict(f"it does not run here: {said}")


def _draft_like(ours: Pipeline, binary: Binary, found: Inventory, call: FirstCall) -> Draft:
    """With the same command, where it has one of that name."""
    require_program(found, None)
    install = ours.suite.table.install
    command = install.command if install else tool_in(binary.artifact.binary.name.removesuffix(".exe"))
    try:
        return draft_of(found, replace(call, entry=command))
    except SuiteError:
        # Another file may name the tool otherwise, but another command of the same one is no judge.
        if "--entry" in ours.options.target or (install and found.name == ours.suite.name):
            raise NoVerdict(f"it has no command {command}") from None
    return draft_of(found, call)


def _bytes_of(binary: Binary) -> object:
    return set(binary.installer.hashes.values()) if binary.installer else binary.artifact.binary_sha256


def find_previous(
    suite: Suite | None, release: Release | None, now: Inventory | None, against: str | None, platform: str
) -> tuple[str | None, Inventory | None, Check]:
    """Its name, its files if they have headers to read, and what to say. With none, it has no name."""
    is_named = against not in (None, "none")
    is_uninspected = release is None or now is None  # a script or a jar
    if against and is_named and (is_uninspected or draft_as_it_is(FirstCall(target=against))):
        return against, None, Check("against", "pass", f"compared with {against}")
    if release is None or now is None:
        return None, None, Check("against", "skipped", "not compared with another release")
    try:
        found, said = previous_release(suite, release, now, against, platform)
    except SmokeError as error:
        return None, None, without_previous(against, error)
    if found is None:
        return None, None, without_previous(against, NoVerdict(said.message)) if is_named else said
    return found.tag, found, Check("against", "pass", f"compared with {found.tag}")


def without_previous(against: str | None, error: SmokeError, name: str | None = None) -> Check:
    """`against` is what the call named, if anything."""
    reason = error.reason.message if isinstance(error, Refusal) else error.message
    message = f"judged without {name or against or 'the previous release'}: {reason}"
    if against:
        return Check("against", "error", message, error.hint)
    return Check("against", "warn", message, "--against names another release to compare with, or none.")
