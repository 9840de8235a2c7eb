"""A suite as pytest sees it: one test a case, one subtest a check, all judged by the pipeline."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import pytest
from msgspec.structs import replace

from harness.errors import SmokeError, SuiteError
from harness.interrupts import ending_like_ctrl_c
from harness.output.summary import QUIET, explain_case, explain_check
from harness.pipeline import Pipeline, read_suite
from harness.result import CaseResult, Check
from harness.suite.case import Case
from harness.suite.load import Suite, check_tripwire
from harness.suite.model import HOST
from harness.suite.selection import ALL, Options, candidate_platforms
from harness.text import inert


def options_of(config: pytest.Config) -> Options:
    flag = config.getoption
    if "" in (flag("smoke_release"), flag("smoke_from"), flag("smoke_platform")):
        raise SuiteError("a --smoke-* option is empty")
    return Options(
        release=flag("smoke_release"),
        source=flag("smoke_from"),
        platform=flag("smoke_platform"),
        environment=flag("smoke_env") or HOST,
    )


def environment_names(suite: Suite, options: Options) -> list[str]:
    platforms = candidate_platforms(suite, options)
    if options.environment != ALL:
        return [options.environment]
    return [environment.name for environment in suite.environments_of(platforms[0])] if platforms else [HOST]


class SuiteCollector(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            self.options = replace(options_of(self.config), tripwire=True)
            self.suite = read_suite(self.path)
            check_tripwire(self.suite)
            environments = environment_names(self.suite, self.options)
            if not self.suite.cases:
                raise SuiteError(f"{self.path} has no case")
        except SmokeError as error:
            raise self.CollectError(inert(f"{error.message}\n{error.hint}")) from None
        self._open = ExitStack()
        self._open.enter_context(ending_like_ctrl_c())
        self.config.add_cleanup(self._open.close)
        suite_name = os.path.relpath(self.path, self.config.invocation_params.dir)
        for environment in environments:
            for case in self.suite.cases:
                name = case.name if environment == HOST else f"{case.name}[{environment}]"
                name = inert(name).replace("\n", "\\n")  # pytest prints it as it is
                test = pytest.Function.from_parent(self, name=name, callobj=self._test_of(case, environment))
                test.user_properties.append(("smoke_suite", suite_name))
                yield test

    def _test_of(self, case: Case, environment: str) -> Callable[[Any], None]:
        def test(subtests: Any) -> None:
            try:
                checks, result = self._run(case, environment)
            except SuiteError as error:
                checks, result = [Check.from_error(error, "suite")], None
            _report(subtests, checks, result)

        test.__doc__ = inert(case.table.description)
        return test

    @cached_property
    def _pipeline(self) -> Pipeline:
        pipeline = self._open.enter_context(Pipeline(self.suite, self.options))
        pipeline.check_cpu()
        return pipeline

    def _run(self, case: Case, environment: str) -> tuple[list[Check], CaseResult | None]:
        """What is wrong with the release counts in every test, so that -k cannot leave it out."""
        pipeline = self._pipeline
        place = self.suite.environments[environment]
        results, errors = pipeline.run_cases(place, [case]) if pipeline.binary else ([], [])
        checks = [*pipeline.result.checks, *errors, *pipeline.result.file_checks]
        return [check for check in checks if check.verdict not in QUIET], next(iter(results), None)


def _report(subtests: Any, release_checks: list[Check], case: CaseResult | None) -> None:
    __tracebackhide__ = True
    problems = [explain_check(check) for check in release_checks if check.blocks]
    if case and case.verdict == "skipped" and not problems:
        pytest.skip(inert(case.checks[0].message))
    for check in [*release_checks, *(case.checks if case else ())]:
        with subtests.test(check.title):
            _act_on(check)
    if case and case.blocks:
        problems.append(explain_case(case))
    # The test itself fails too: JUnit files and pytest 8's summary would otherwise show it as passed.
    if problems:
        pytest.fail(inert("\n".join(problems)), pytrace=False)
    if case and case.verdict == "known":
        pytest.xfail(inert(explain_case(case)))


def _act_on(check: Check) -> None:
    if check.blocks:
        pytest.fail(inert(explain_check(check)), pytrace=False)
    if check.verdict == "known":
        pytest.xfail(inert(check.hint))
    if check.verdict == "skipped":
        pytest.skip(inert(f"{check.check}: {check.message}"))
    if check.verdict == "warn":
        print(inert(f"warning: {explain_check(check)}"))
