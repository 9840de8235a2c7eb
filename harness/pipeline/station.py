"""One binary in one environment, ready to run cases."""

import os
import shlex
import subprocess
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from harness.checks.judge import judge
from harness.checks.known_issue import excuse, issue_applies
from harness.checks.report import Report
from harness.checks.version import check_version
from harness.pipeline.evidence import gather_evidence
from harness.pipeline.subject import Subject, expected_version
from harness.progress import Progress
from harness.result import CaseResult, Check, Run, Verdict, verdict_of
from harness.runners import open_runner
from harness.runners.base import Invocation, Observation, Runner
from harness.suite.case import Case
from harness.suite.model import CASE_CHECKS, HOST, Environment
from harness.text import parse_size
from harness.versions import fill_release

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Attempt(NamedTuple):
    seen: Observation
    checks: list[Check]
    report: Report | None

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.checks)


@contextmanager
def open_station(subject: Subject, environment: Environment, progress: Progress) -> Iterator["Station"]:
    with open_runner(subject.artifact, subject.platform.target, environment, progress) as runner:
        yield Station(subject, environment, runner, progress)


class Station:
    def __init__(
        self, subject: Subject, environment: Environment, runner: Runner, progress: Progress
    ) -> None:
        self.subject = subject
        self.suite = subject.suite
        self.environment = environment
        self.runner = runner
        self.progress = progress
        defaults = self.suite.table.run
        self._passed_env = {name: os.environ[name] for name in defaults.pass_env if name in os.environ}
        self._command = self._filled(self.suite.command_of(subject.platform))
        self._max_output = parse_size(defaults.max_output)

    def takes(self, case: Case) -> bool:
        return case.applies_to(self.subject.platform.name, self.environment.name, self.subject.tag)

    def invocation(self, case: Case) -> Invocation:
        surroundings = case.table.surroundings
        passed = {name: value for name, value in self._passed_env.items() if name not in case.table.env}
        return Invocation(
            command=self._command + self._filled(case.args),
            setup=tuple(map(self._filled, case.table.setup)),
            files=case.files(),
            stdin=case.table.stdin,
            env={**case.env, **passed, **dict.fromkeys(surroundings.unset_env)},
            timeout=case.timeout,
            max_output=self._max_output,
            parent_folder=surroundings.parent_folder,
            slow_reader=surroundings.slow_reader,
            keep_temp=self.subject.options.keep_temp,
        )

    def attempt(
        self, case: Case, invocation: Invocation | None = None, only: Collection[str] = CASE_CHECKS
    ) -> Attempt:
        """Run once and judge. Known issues are not applied."""
        seen = self.runner.run(invocation or self.invocation(case))
        return Attempt(seen, *judge(case, seen, self.subject.is_graalvm, only))

    def excused(self, case: Case, attempt: Attempt, variant: str | None = None) -> Attempt:
        issue, subject = case.table.known_issue, self.subject
        if issue and issue_applies(issue, subject.platform.name, self.environment.name, subject.tag, variant):
            has_after = case.files_after() is not None
            return attempt._replace(checks=excuse(issue, attempt.checks, has_after=has_after))
        return attempt

    def run_case(self, case: Case) -> tuple[CaseResult, Attempt]:
        """Run it as often as asked. The attempt returned is the first that failed, or else the last."""
        runs = []
        shown = None
        for _ in range(self.subject.options.runs):
            attempt = self.excused(case, self.attempt(case))
            runs.append(_run_of(attempt))
            if shown is None or shown.verdict not in ("fail", "error"):
                shown = attempt
        assert shown
        result = self.result_of(case, shown)
        result.runs = runs
        if shown.verdict == "fail" and any(run.passed for run in runs):
            result.checks.append(flaky_check(result, runs))
            result.verdict = "flaky"
        return result, shown

    def result_of(self, case: Case, attempt: Attempt, variant: str | None = None) -> CaseResult:
        result = self.result_without_run(case, attempt.checks, variant)
        result.runs, result.kept = [_run_of(attempt)], attempt.seen.kept
        if result.verdict not in ("pass", "skipped"):
            result.evidence = gather_evidence(case, attempt.seen, attempt.report)
        return result

    def result_without_run(self, case: Case, checks: list[Check], variant: str | None = None) -> CaseResult:
        verdict = verdict_of(checks)
        return CaseResult(
            case=case.name,
            platform=self.subject.platform.name,
            env=self.environment.name,
            variant=variant,
            emulated=self.runner.emulated,
            verdict=verdict,
            checks=list(checks),
            description=case.table.description,
            case_sha256=self.suite.case_sha256.get(case.name, ""),
            allow_flaky=case.table.allow_flaky,
            rerun="" if verdict in ("pass", "skipped") else self._rerun(case, bool(variant)),
        )

    def _rerun(self, case: Case, variants: bool) -> str:
        options, suite = self.subject.options, self.suite
        words = [
            "native-smoke",
            "run",
            str(suite.folder if suite.path.name == "smoke.toml" else suite.path),
        ]
        flags = {
            "--case": case.name,
            "--platform": options.platform,
            "--env": self.environment.name != HOST and self.environment.name,
            "--release": self.subject.tag != suite.table.release.tag and self.subject.tag,
            "--from": options.source and self.subject.source,
            "--runs": options.runs > 1 and str(options.runs),
        }
        words += [word for flag, value in flags.items() if value for word in (flag, value)]
        quote = subprocess.list2cmdline if os.name == "nt" else shlex.join
        return quote([*words, *["--variants"] * variants, "--keep-temp"])

    def check_version(self) -> Check:
        table, defaults = self.suite.table.version, self.suite.table.run
        expected = expected_version(self.suite, self.subject.tag)
        if table is None or expected is None:
            return Check("version", "skipped", "the suite has no [version]")
        invocation = Invocation(
            command=self._command + self._filled(table.args),
            env={**defaults.env, **self._passed_env},
            timeout=defaults.timeout,
            max_output=self._max_output,
        )
        return check_version(expected, table.exit_code, self.runner.run(invocation))

    def each(self, items: Sequence[Item], work: Callable[[Item], Outcome]) -> list[Outcome]:
        """Work on the items in parallel, and give the outcomes in their order."""
        label = f"{self.subject.platform.name} {self.environment.name}"
        with self.progress.task(label, len(items)) as advance:

            def step(item: Item) -> Outcome:
                outcome = work(item)
                advance(1)
                return outcome

            # A JVM ignores HOME. The first case runs alone, so that it can fill the real one without a race.
            first, rest = [step(item) for item in items[:1]], items[1:]
            return first + (self._in_parallel(step, rest) if rest else [])

    def _in_parallel(self, work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(self.subject.options.jobs or _usable_cores()) as pool:
            try:
                return list(pool.map(work, items))
            except BaseException:
                self.runner.abort()
                pool.shutdown(cancel_futures=True)
                raise

    def _filled(self, words: Sequence[str]) -> tuple[str, ...]:
        return tuple(fill_release(word, self.subject.tag) if "{" in word else word for word in words)


def flaky_check(case: CaseResult, runs: Sequence[Run]) -> Check:
    hint = "" if case.allow_flaky else "To tolerate that for now, set allow_flaky = true."
    return Check("flaky", "flaky", f"it passed {sum(run.passed for run in runs)} of {len(runs)} runs", hint)


def _run_of(attempt: Attempt) -> Run:
    seen = attempt.seen
    return Run(
        seen.exit_code, round(seen.seconds, 5), seen.peak_memory, attempt.verdict not in ("fail", "error")
    )


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
