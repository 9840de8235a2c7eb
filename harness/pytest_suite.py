"""A suite as pytest sees it: one test a case, one subtest a check, all judged by the engine."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import pytest

from harness import engine
from harness.errors import SmokeError, SuiteError
from harness.output.summary import explain_case, explain_check
from harness.pipeline.recording import recorded_in, recording
from harness.pipeline.selection import ALL, Options, candidate_platforms
from harness.pipeline.station import Station, open_station
from harness.pipeline.subject import Subject
from harness.progress import SILENT
from harness.result import CaseResult, Check, Result
from harness.suite.case import Case
from harness.suite.load import load_suite
from harness.suite.model import HOST
from harness.suite.tripwire import check_tripwire
from harness.text import inert


class SuiteCollector(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        flag = self.config.getoption
        self.options = Options(
            release=flag("smoke_release"),
            source=flag("smoke_from"),
            platform=flag("smoke_platform"),
            environment=flag("smoke_env") or HOST,
            tripwire=True,
        )
        try:
            if "" in (self.options.release, self.options.source, self.options.platform):
                raise SuiteError("a --smoke-* option is empty")
            self.suite = load_suite(self.path)
            check_tripwire(self.suite)
            environments = self._environment_names()
        except SmokeError as error:
            raise self.CollectError(inert(f"{error.message}\n{error.hint}")) from None
        self._stations: dict[str, Station] = {}
        self._open = ExitStack()
        self.config.add_cleanup(self._open.close)
        for environment in environments:
            for case in self.suite.cases:
                name = case.name if environment == HOST else f"{case.name}[{environment}]"
                test = pytest.Function.from_parent(self, name=name, callobj=self._test_of(case, environment))
                test.user_properties.append(("smoke_suite", os.path.relpath(self.path)))
                yield test

    def _environment_names(self) -> list[str]:
        platforms = candidate_platforms(self.suite, self.options)
        if not self.suite.cases:
            raise SuiteError(f"{self.path} has no case")
        if self.options.environment != ALL:
            return [self.options.environment]
        return (
            [environment.name for environment in self.suite.environments_of(platforms[0])]
            if platforms
            else [HOST]
        )

    def _test_of(self, case: Case, environment: str) -> Callable[[Any], None]:
        def test(subtests: Any) -> None:
            try:
                checks, result = self._run(case, environment)
            except SuiteError as error:
                checks, result = [Check.from_error(error, "suite")], None
            _report(subtests, checks, result)

        test.__doc__ = case.table.description
        return test

    @cached_property
    def _prepared(self) -> tuple[Subject | None, Result]:
        subject = None
        with recording("run", self.suite, self.options) as result:
            if subject := engine.prepare(self.suite, self.options, result, SILENT):
                engine.check_cpu(subject, self.suite.cases, SILENT)
        return subject, result

    def _run(self, case: Case, environment: str) -> tuple[list[Check], CaseResult | None]:
        """What is wrong with the release counts in every test, so that -k cannot leave it out."""
        subject, prepared = self._prepared
        checks = list(prepared.checks)
        result = None
        with recorded_in(checks, "environment"):
            if subject:
                (result,) = engine.run_case(self._station(subject, environment), case)
        checks += prepared.file_checks
        return [check for check in checks if check.verdict not in ("pass", "skipped")], result

    def _station(self, subject: Subject, name: str) -> Station:
        if name not in self._stations:
            station = self._open.enter_context(open_station(subject, self.suite.environments[name], SILENT))
            engine.check_version_once(station)
            self._stations[name] = station
        return self._stations[name]


def _report(subtests: Any, release_checks: list[Check], case: CaseResult | None) -> None:
    __tracebackhide__ = True
    problems = [explain_check(check) for check in release_checks if check.verdict in ("fail", "error")]
    if case and case.verdict == "skipped" and not problems:
        pytest.skip(case.checks[0].message)
    for check in [*release_checks, *(case.checks if case else ())]:
        with subtests.test(check.check):
            _act_on(check)
    if case and (case.is_red or case.verdict == "error"):
        problems.append(explain_case(case))
    # The test itself fails too: JUnit files and pytest 8's summary would otherwise show it as passed.
    if problems:
        pytest.fail(inert("\n".join(problems)), pytrace=False)
    if case and case.verdict == "known":
        pytest.xfail(inert(explain_case(case)))


def _act_on(check: Check) -> None:
    if check.verdict in ("fail", "error"):
        pytest.fail(inert(explain_check(check)), pytrace=False)
    if check.verdict == "known":
        pytest.xfail(inert(check.hint))
    if check.verdict == "skipped":
        pytest.skip(inert(f"{check.check}: {check.message}"))
    if check.verdict == "warn":
        print(inert(f"warning: {explain_check(check)}"))
