"""The one pipeline, behind every command and the pytest plugin.

select, resolve, fetch, inspect | open | execute, judge, excuse | summarise
`Pipeline(...)`                  | `open` | `run_cases`           | `summarise`
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from msgspec import structs

from harness.errors import NoVerdict
from harness.judge.attempt import Attempt
from harness.judge.registry import require_known_checks
from harness.progress import SILENT, Progress
from harness.release.fetching import (
    Binary,
    check_other_assets,
    empty_result,
    fetch,
    resolve,
    with_image_counts,
    with_installer,
)
from harness.result import CaseResult, Check, Result, recorded_in
from harness.run.min_cpu import prove_min_cpu
from harness.run.session import Session, expected_version
from harness.suite.case import Case
from harness.suite.load import Suite, load_suite
from harness.suite.model import Environment
from harness.suite.selection import (
    Options,
    candidate_platforms,
    choose_cases,
    choose_environments,
    choose_platform,
)
from harness.suite.tripwire import check_tripwire_on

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


def inspect(suite: Suite, options: Options, progress: Progress = SILENT) -> Result:
    """Fetch every platform's file, and check its header and promises."""
    is_one_platform = options.platform or (options.from_one_file and len(suite.platforms) > 1)
    named = candidate_platforms(suite, options) if is_one_platform else []
    result = empty_result("inspect", suite, options)
    checks: list[Check] = []
    with recorded_in(checks, "inspect"):
        release = resolve(suite, options, named, progress)
        result = result.changed(source=release.source, release=release.tag)
        platforms = suite.platforms_of(release.tag)
        if is_one_platform:
            platforms = [choose_platform(suite, named, release.tag)]
        if not platforms:
            raise NoVerdict(f"by their releases filters, none of the platforms is in {release.tag}")
        checks += check_other_assets(release)
        for platform in platforms:
            record, binary = fetch(release, platform)
            if binary:
                record = with_image_counts(record, binary.artifact)
            if binary and binary.cpu_is_unproven:
                binary = with_installer(suite, release, binary)
                record = record.plus(prove_min_cpu(suite, options, binary, suite.cases, progress))
            result = result.changed(artifacts=(*result.artifacts, record))
    return result.plus(*checks)


class Pipeline:
    """One platform's file on its way to a result. A context manager; only SuiteError and Ctrl-C get out."""

    def __init__(
        self, suite: Suite, options: Options, progress: Progress = SILENT, command: str = "run"
    ) -> None:
        self.suite, self.options, self.progress = suite, options, progress
        self.cases = choose_cases(suite, options.cases)
        self.binary: Binary | None = None  # if it stays None, the result says why
        self.environments: list[Environment] = []
        self.result = empty_result(command, suite, options)  # all that is known but the cases
        self._sessions: dict[str, Session] = {}
        self._cleanup = ExitStack()
        self._knows_version = False
        errors: list[Check] = []
        with recorded_in(errors, command):
            self._prepare()
        self.result = self.result.plus(*errors)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def _prepare(self) -> None:
        suite, options = self.suite, self.options
        candidates = candidate_platforms(suite, options)
        release = resolve(suite, options, candidates, self.progress)
        self.result = self.result.changed(source=release.source, release=release.tag)
        platform = choose_platform(suite, candidates, release.tag)
        if options.tripwire:
            check_tripwire_on(suite, platform, release.tag)
        expected_version(suite, release.tag)  # if it cannot be known, say so before the download
        self.result = self.result.plus(*check_other_assets(release))
        record, binary = fetch(release, platform)
        self.result = self.result.changed(artifacts=(record,))
        if binary is None:
            return
        self.binary = with_installer(suite, release, binary)
        self.environments = choose_environments(suite, options, platform)
        if self.binary.installer:
            record = structs.replace(record, installed=self.binary.installer.hashes)
            self.result = self.result.changed(artifacts=(record,))

    def open(self, environment: Environment) -> Session:
        """Raises NoVerdict if this machine cannot run the binary there."""
        assert self.binary
        if environment.name not in self._sessions:
            session = Session(self.suite, self.options, self.binary, environment, self.progress)
            self._sessions[environment.name] = self._cleanup.enter_context(session)
        return self._sessions[environment.name]

    def run_cases(
        self, environment: Environment, cases: Sequence[Case], probe: Probe | None = None
    ) -> tuple[list[CaseResult], list[Check]]:
        """Also returns the error, if the environment kept the cases from running."""
        errors: list[Check] = []
        results = []
        with recorded_in(errors, "environment"):
            session = self.open(environment)
            if not self._knows_version:
                self._add_file_check(session.check_version())
                self._knows_version = True
            for found in session.each(cases, lambda case: _run_case(session, case, probe)):
                results += found
        return results, errors

    def check_cpu(self) -> None:
        errors: list[Check] = []
        with recorded_in(errors, self.result.command):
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


def _run_case(session: Session, case: Case, probe: Probe | None) -> list[CaseResult]:
    if not session.takes(case):
        reason = Check("selection", "skipped", "not for this platform, environment or release")
        return [session.result_without_run(case, [reason])]
    errors: list[Check] = []
    with recorded_in(errors, "run"):
        result, attempt = session.run_case(case)
        if probe and result.verdict in ("pass", "warn", "fail") and attempt.did_its_work:
            return [result, *probe(session, case, attempt)]
        return [result]
    return [session.result_without_run(case, errors)]
