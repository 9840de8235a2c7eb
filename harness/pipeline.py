"""From a suite to a result. `Pipeline` runs cases, for every command and the pytest plugin."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from harness.errors import NoVerdict, SuiteError
from harness.judge.attempt import Attempt
from harness.judge.registry import require_known_checks
from harness.progress import SILENT, Progress
from harness.release.binary import needs_emulated_run
from harness.release.inventory import (
    Binary,
    Build,
    Inventory,
    binary_of,
    empty_result,
    resolve,
    take_inventory,
    with_copies,
)
from harness.release.requirements import check_release, entry_for, with_details, with_file
from harness.release.sources import Release
from harness.result import ArtifactResult, CaseResult, Check, Result, recorded_in
from harness.run.session import Session, expected_version
from harness.suite.case import Case
from harness.suite.load import Suite, check_tripwire_on, load_suite
from harness.suite.model import HOST, Environment, Platform
from harness.suite.selection import (
    Options,
    candidate_platforms,
    choose_cases,
    choose_environments,
    choose_platform,
)
from harness.text import count

if TYPE_CHECKING:
    from harness.graalvm.audit import Settings

# Sees each case in which the tool did its work, with the output. It may return further results.
Probe = Callable[[Session, Case, Attempt], Sequence[CaseResult]]


def read_suite(path: Path) -> Suite:
    """The suite, once every check that it names is known to exist."""
    suite = load_suite(path)
    require_known_checks(suite)
    return suite


def run(suite: Suite, options: Options, progress: Progress = SILENT, probe: Probe | None = None) -> Result:
    """Fetch one platform's file, inspect it, run the cases and judge them."""
    with Pipeline(suite, options, progress) as pipeline:
        cases, checks = [], []
        for environment in pipeline.environments:
            results, errors = pipeline.run_cases(environment, pipeline.cases, probe)
            cases += results
            checks += errors
        pipeline.check_cpu()
        return pipeline.summarise(cases, checks)


def inspect(subject: Suite | str, options: Options, progress: Progress = SILENT) -> Result:
    """Fetch every platform's file of a suite or a target, and hold it to its requirements."""
    from harness.release import discovery
    from harness.release.previous import previous_release

    suite = subject if isinstance(subject, Suite) else None
    result = empty_result("inspect", subject, options)
    with recorded_in([], "inspect") as checks:
        if isinstance(subject, Suite):
            release, platforms = open_platforms(subject, options, progress)
            result = result.changed(source=release.source, release=release.tag)
            found = with_copies(take_inventory(subject, release, platforms), release)
        else:
            release = discovery.open_target(subject, options.release, progress)
            found = discovery.discover(release, options.platform)
            result = result.changed(suite=found.name, release=found.tag)
        previous = None
        if options.against or not suite:
            with recorded_in(checks, "against"):
                previous, said = previous_release(suite, release, found, options.against, options.platform)
                checks.append(said)
        result = with_details(check_release(result, found, previous), found)
        if suite:
            result = with_cpu_proofs(result, suite, options, release, found.builds)
        elif result.verdict != "fail":  # as it is for a platform that was lost
            discovery.require_builds(found, options.platform)
        checks += [Check("passed-over", "skipped", line) for line in discovery.passed_over_lines(found)]
    return result.plus(*checks)


def open_platforms(suite: Suite, options: Options, progress: Progress) -> tuple[Release, list[Platform]]:
    """The release with all its platforms, or with the one that the options mean."""
    is_one_platform = options.platform or (options.from_one_file and len(suite.platforms) > 1)
    named = candidate_platforms(suite, options) if is_one_platform else []
    release = resolve(suite, options, named, progress)
    if is_one_platform:
        return release, [choose_platform(suite, named, release.tag)]
    return release, suite.require_platforms_of(release.tag)


def with_cpu_proofs(
    result: Result, suite: Suite, options: Options, release: Release, builds: Sequence[Build]
) -> Result:
    for build in builds:
        record = next(file for file in result.artifacts if file.platform == build.platform.name)
        if build.facts and can_be_started(record) and needs_emulated_run(build.platform, build.facts):
            binary = binary_of(suite, release, build)
            proof = prove_min_cpu(suite, options, binary, suite.cases, release.progress)
            result = with_file(result, record.plus(proof))
    return result


def audit(suite: Suite, options: Options, settings: "Settings", progress: Progress = SILENT) -> Result:
    if "jvm" not in suite.platforms or len(suite.platforms) == 1 or options.platform == "jvm":
        raise SuiteError(
            f"an audit of {suite.path} needs a platform named jvm and a native one",
            "Add [platforms.jvm] for the jar, or name the files: native-smoke audit JAR [BINARY]",
        )
    result = empty_result("audit", suite, options)
    with recorded_in([], "audit") as checks:
        release, platforms = open_platforms(suite, options, progress)
        result = result.changed(source=release.source, release=release.tag)
        result = with_audit(result, suite, release, platforms, settings)
    return result.plus(*checks)


def with_audit(
    result: Result, suite: Suite, release: Release, platforms: Sequence[Platform], settings: "Settings"
) -> Result:
    from harness.graalvm.audit import audit_release

    jar = release.fetch(choose_platform(suite, [suite.platforms["jvm"]], release.tag)).binary
    natives = [platform for platform in platforms if platform.name != "jvm"]
    if not natives:
        raise NoVerdict(f"by their releases filters, none of the native platforms is in {release.tag}")
    builds = take_inventory(suite, release, natives).builds
    images = [(entry_for(build), build.artifact.binary if build.artifact else None) for build in builds]
    records, checks = audit_release(suite, release.tag, jar, images, settings)
    for record in records:
        result = with_file(result, record)
    return result.plus(*checks)


class Pipeline(ExitStack):
    """One platform's file on its way to a result. A context manager; only SuiteError and Ctrl-C get out."""

    def __init__(
        self, suite: Suite, options: Options, progress: Progress = SILENT, command: str = "run"
    ) -> None:
        super().__init__()
        self.suite, self.options, self.progress = suite, options, progress
        self.cases = choose_cases(suite, options.cases)
        self.binary: Binary | None = None  # if it stays None, the result says why
        self.release: Release | None = None
        self.found: Inventory | None = None
        self.environments: list[Environment] = []
        self.result = empty_result(command, suite, options)  # all that is known but the cases
        self._sessions: dict[str, Session] = {}
        self._knows_version = False
        with recorded_in([], command) as errors:
            self._prepare()
        self.result = self.result.plus(*errors)

    def _prepare(self) -> None:
        suite, options = self.suite, self.options
        candidates = candidate_platforms(suite, options)
        release = self.release = resolve(suite, options, candidates, self.progress)
        self.result = self.result.changed(source=release.source, release=release.tag)
        platform = choose_platform(suite, candidates, release.tag)
        if options.tripwire:
            check_tripwire_on(suite, platform, release.tag)
        expected_version(suite, release.tag)  # if it cannot be known, say so before the download
        found = self.found = take_inventory(suite, release, [platform])
        self.result = check_release(self.result, found)
        (record,) = self.result.artifacts
        if not can_be_started(record):
            return
        self.binary = binary_of(suite, release, found.builds[0])
        self.environments = choose_environments(suite, options, platform)
        if self.binary.installer:
            record = structs.replace(record, installed=self.binary.installer.hashes)
            self.result = self.result.changed(artifacts=(record,))

    def open(self, environment: Environment) -> Session:
        """Raises NoVerdict if this machine cannot run the binary there."""
        assert self.binary
        if environment.name not in self._sessions:
            session = Session(self.suite, self.options, self.binary, environment, self.progress)
            self._sessions[environment.name] = self.enter_context(session)
        return self._sessions[environment.name]

    def run_cases(
        self, environment: Environment, cases: Sequence[Case], probe: Probe | None = None
    ) -> tuple[list[CaseResult], list[Check]]:
        """Also returns the error, if the environment kept the cases from running."""
        results = []
        with recorded_in([], "environment") as errors:
            session = self.open(environment)
            if not self._knows_version:
                self._add_file_check(session.check_version())
                self._knows_version = True
            apart = not probe and not any(case.has_background for case in cases)  # servers share out ports
            for found in session.each(cases, lambda case: _run_case(session, case, probe), apart=apart):
                results += found
        return results, errors

    def check_cpu(self) -> None:
        with recorded_in([], self.result.command) as errors:
            if self.binary and self.binary.cpu_is_unproven:
                proof = prove_min_cpu(self.suite, self.options, self.binary, self.cases, self.progress)
                self._add_file_check(proof)
        self.result = self.result.plus(*errors)

    def summarise(self, cases: Sequence[CaseResult], checks: Sequence[Check] = ()) -> Result:
        result = self.result.changed(cases=tuple(cases)).plus(*checks)
        already_said = self.binary is None or any(check.verdict == "error" for check in result.checks)
        if already_said or any(case.verdict != "skipped" for case in cases):
            return result
        hint = "A case is a folder with a case.toml. Check their platforms and releases."
        return result.plus(Check(result.command, "error", "no case ran", hint))

    def _add_file_check(self, check: Check) -> None:
        self.result = self.result.changed(artifacts=(self.result.artifacts[0].plus(check),))


def can_be_started(file: ArtifactResult) -> bool:
    return bool(file.facts) and not any(check.check == "format" and check.blocks for check in file.checks)


def _run_case(session: Session, case: Case, probe: Probe | None) -> list[CaseResult]:
    if not session.takes(case):
        reason = Check("selection", "skipped", "not for this platform, environment or release")
        return [session.result_without_run(case, [reason])]
    with recorded_in([], "run") as errors:
        result, attempt = session.run_case(case)
        if probe and result.verdict in ("pass", "warn", "fail") and attempt.did_its_work:
            return [result, *probe(session, case, attempt)]
        return [result]
    return [session.result_without_run(case, errors)]


def prove_min_cpu(
    suite: Suite, options: Options, binary: Binary, chosen: Sequence[Case], progress: Progress
) -> Check:
    """For a file that does not state its needs. --version can pass where a real case dies, so cases run."""
    level = binary.platform.min_cpu

    def applicable(cases: Sequence[Case]) -> list[Case]:
        return [case for case in cases if case.applies_to(binary.platform.name, HOST, binary.tag)]

    def passes_natively(case: Case) -> bool:
        """If so, the processor is to blame. A foreign binary is tried on the emulator's best processor."""
        with Session(suite, options, binary, Environment(name=HOST), progress) as host:
            return not host.attempt(case).failure

    cases = applicable(chosen) or applicable(suite.cases)
    try:
        with Session(suite, options, binary, Environment(name=str(level), cpu=level), progress) as old:
            attempts = old.each(cases, old.attempt)
        for case, attempt in zip(cases, attempts, strict=True):
            failure = attempt.failure
            if failure and (attempt.seen.signal == "SIGILL" or passes_natively(case)):
                message = f"on an emulated {level} processor, the case {case.name} fails: {failure.message}"
                return Check("min_cpu", "fail", message, f"Build it for {level}, or raise min_cpu.")
    except NoVerdict as error:
        message = f"the file does not state its needs, and {error.message}"
        return Check("min_cpu", "error", message, error.hint)
    if passes := sum(not attempt.failure for attempt in attempts):
        return Check("min_cpu", "pass", f"{count(passes, 'case')} ran on an emulated {level}")
    return Check("min_cpu", "error", f"no case passed on an emulated {level}, so it is not verified")
