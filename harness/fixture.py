"""The `smoke` fixture of pytest. `Smoke` and `Done` are public, for annotations."""

import os
import pickle
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from filelock import FileLock
from msgspec.structs import replace

from harness.errors import SmokeError, SuiteError, as_smoke_error
from harness.fetch import Fetched, fetch_into
from harness.interrupts import ending_like_ctrl_c
from harness.judge.attempt import judge
from harness.judge.outcome import Reading, check_signal_exit
from harness.output.summary import explain_check
from harness.pipeline import read_suite
from harness.progress import SILENT
from harness.pytest_suite import environment_names, options_of
from harness.redaction import hide_variables, redacted
from harness.run import open_runner
from harness.run.host import remove_scratch
from harness.run.launch import Invocation
from harness.run.runner import Runner
from harness.run.session import command_line, require_space, variables_of
from harness.suite.case import default_case
from harness.suite.load import digest, is_suite
from harness.suite.model import HOST, ReleaseTable, SuiteFile
from harness.text import clip, decoded, inert, parse_size
from harness.tree import as_used, read_tree
from harness.versions import version_of

__all__ = ["Done", "Smoke"]


@dataclass(frozen=True, repr=False)
class Done:
    """One run, which did not crash."""

    returncode: int
    stdout: str
    stderr: str
    repo: Path  # the copy, as the run left it. It stays until the session ends
    _reading: Reading

    def __repr__(self) -> str:
        """pytest shows it beside any assertion on it."""
        stdout, stderr = (clip(redacted(text), 2000) for text in (self.stdout, self.stderr))
        return f"Done(returncode={self.returncode}, stdout={stdout!r}, stderr={stderr!r})"

    @property
    def report(self) -> Any:
        """The parsed JSON. If there is none, the test fails and says why."""
        __tracebackhide__ = True
        if self._reading.report is None:
            pytest.fail(inert(f"json: {self._reading.check.message}"))
        return self._reading.report.document


class Smoke:
    """The verified binary."""

    def __init__(self, fetched: Fetched, runner: Runner, cleanup: ExitStack) -> None:
        self.path: Path = fetched.program.binary
        self.version: str | None = version_of(fetched.tag)
        self.platform: str = fetched.platform.name
        self._fetched, self._runner, self._cleanup = fetched, runner, cleanup

    def run(
        self,
        *args: str | os.PathLike[str],
        repo: str | os.PathLike[str] | None = None,
        stdin: str | bytes | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Done:
        """Runs it in a fresh copy of `repo`, or in an empty folder. A crash or a hang fails the test."""
        __tracebackhide__ = True
        fetched, defaults = self._fetched, self._fetched.defaults
        words = tuple(os.fspath(word) for word in args)
        if not all(isinstance(text, str) for pair in (env or {}).items() for text in pair):
            raise TypeError("the names and values of env must be strings")
        invocation = Invocation(
            command=(*defaults.command, *words),
            stdin=stdin.decode(errors="surrogateescape") if isinstance(stdin, bytes) else stdin or "",
            env={**variables_of(defaults), **(env or {})},
            timeout=defaults.timeout,
            max_output=parse_size(defaults.max_output),
        )
        with _failing():
            if repo is not None and not Path(repo).is_dir():
                raise SuiteError(f"repo: there is no folder {Path(repo).absolute()}")
            files = {} if repo is None else as_used(read_tree(Path(repo)))
            with self._runner.open(files, keep_temp=True) as workspace:
                seen = replace(workspace.run(invocation), before=files)
            assert workspace.kept
            self._cleanup.callback(remove_scratch, workspace.kept)
            # The suite's report may go to a file that this call does not name.
            given = " ".join([*invocation.command, *filter(None, invocation.env.values())])
            is_unnamed = fetched.report.origin == "file" and not (seen.report_file or "{report}" in given)
            spec = replace(fetched.report, origin="stdout") if is_unnamed else fetched.report
            suite = SuiteFile(release=ReleaseTable(source="."), platforms={})
            case = replace(default_case(suite, spec, "", files), may_reject=True).with_steps(args=words)
            attempt = judge(case, [seen], fetched.is_graalvm, fetched.tag, ["crash"])
            if failure := attempt.failure or check_signal_exit(seen):
                require_space(attempt)
        if failure:
            pytest.fail(inert(f"{command_line([self.path.name, *words])}\n{explain_check(failure)}"))
        assert seen.exit_code is not None
        stdout, stderr = decoded(seen.stdout), decoded(seen.stderr)
        if seen.windows:
            stdout, stderr = stdout.replace("\r\n", "\n"), stderr.replace("\r\n", "\n")
        return Done(seen.exit_code, stdout, stderr, Path(workspace.kept, "repo"), attempt.runs[0].reading)


class _Redaction:
    """Keeps the values of `pass_env` out of pytest's reports."""

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.failed and redacted(report.longreprtext) != report.longreprtext:
            report.longrepr = redacted(report.longreprtext)
        report.sections = [(title, redacted(text)) for title, text in report.sections]
        return report


@contextmanager
def _failing() -> Iterator[None]:
    """With the message alone. No verdict is a failure too."""
    try:
        yield
    except Exception as unexpected:
        error = as_smoke_error(unexpected)
        raise pytest.fail.Exception(inert(f"{error.message}\n{error.hint}".rstrip()), pytrace=False) from None


def environments_for_all(config: pytest.Config) -> list[str]:
    """What `--smoke-env all` stands for."""
    with _failing():
        target = _target(config)
        return environment_names(read_suite(Path(target)), options_of(config)) if is_suite(target) else [HOST]


def _target(config: pytest.Config) -> str:
    if not (target := config.getoption("smoke_suite")):
        raise SuiteError(
            "the smoke fixture needs --smoke-suite", "Name a suite, or a target such as pypi:NAME."
        )
    return str(target)


@contextmanager
def open_smoke(config: pytest.Config, temp: Path, environment: str | None) -> Iterator[Smoke]:
    """`temp` is this process's folder for the session."""
    with ExitStack() as cleanup:
        cleanup.enter_context(ending_like_ctrl_c())
        with _failing():
            fetched = _fetch_once(config, temp, environment)
            hide_variables(fetched.defaults.pass_env)
            runner = open_runner(fetched.program, fetched.platform.target, fetched.environment)
        if fetched.defaults.pass_env:
            config.pluginmanager.register(_Redaction())
        yield Smoke(fetched, cleanup.enter_context(runner), cleanup)


def _fetch_once(config: pytest.Config, temp: Path, environment: str | None) -> Fetched:
    """xdist's workers share the folder above their own. The first one fetches, so all test one release."""
    options = options_of(config)
    options = replace(options, environment=environment or options.environment)
    worker = getattr(config, "workerinput", None)
    key = digest([options.environment.encode(), str(worker and worker["testrunuid"]).encode()])
    folder = (temp.parent if worker else temp) / f"smoke-{key[:12]}"
    outcome = folder.with_suffix(".pickle")
    with FileLock(folder.with_suffix(".lock")), chdir(config.invocation_params.dir):
        if not outcome.exists():
            result: Fetched | SmokeError
            try:
                result = fetch_into(folder, _target(config), config.getoption("smoke_entry"), options, SILENT)
            except SmokeError as error:
                result = SmokeError(error.message, error.hint)  # not every kind can be pickled
            outcome.write_bytes(pickle.dumps(result))
        result = pickle.loads(outcome.read_bytes())
    if not isinstance(result, Fetched):
        raise result
    return result
