"""`pytest smoke.toml`, and the `smoke` fixture. Every pytest run loads this, so it imports the rest late."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from harness.fixture import Smoke

_FLAGS = {
    "suite": "the suite or the target whose binary the smoke fixture runs",
    "entry": "the command of that target, if it has several",
    "release": "the release to test (default: the suite's tag)",
    "from": "take the files from this source, or this one file",
    "platform": "the platform to test (default: the first native one)",
    "env": "the environment to run in, or all (default: host)",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("native-smoke")
    for name, help_text in _FLAGS.items():
        group.addoption(f"--smoke-{name}", help=help_text)


@pytest.fixture(scope="session")
def smoke(
    _smoke_environment: str | None, pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator["Smoke"]:
    """The verified binary of --smoke-suite: its path, version and platform, and run(*args)."""
    from harness.fixture import open_smoke

    with open_smoke(pytestconfig, tmp_path_factory.getbasetemp(), _smoke_environment) as opened:
        yield opened


@pytest.fixture(scope="session")
def _smoke_environment(request: pytest.FixtureRequest) -> str | None:
    return getattr(request, "param", None)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "_smoke_environment" in metafunc.fixturenames and metafunc.config.getoption("smoke_env") == "all":
        from harness.fixture import environments_for_all

        metafunc.parametrize("_smoke_environment", environments_for_all(metafunc.config), indirect=True)


def pytest_configure(config: pytest.Config) -> None:
    """Only a suite that is named on the command line: a plain `pytest` must not start downloading."""
    # Not the session's initial paths, from which pytest 9 drops a file whose folder is named too.
    named = [config.invocation_params.dir / argument.partition("::")[0] for argument in config.args]
    paths = [Path(os.path.normpath(path)) for path in named]
    if suites := {path for path in paths if _is_suite(path)}:
        config.pluginmanager.register(NamedSuites(suites))


def _is_suite(path: Path) -> bool:
    if path.suffix != ".toml" or not path.is_file():
        return False
    return path.name == "smoke.toml" or b"[release]" in path.read_bytes()


class NamedSuites:
    """Collects them, and sees to it that each runs or the run fails."""

    def __init__(self, paths: set[Path]) -> None:
        self._paths = paths
        self._ran: set[object] = set()

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        if file_path not in self._paths:
            return None
        from harness.pytest_suite import SuiteCollector

        return SuiteCollector.from_parent(parent, path=file_path)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and (not report.skipped or hasattr(report, "wasxfail")):
            self._ran.update(suite for name, suite in report.user_properties if name == "smoke_suite")

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        """Green means checked: a suite that was ignored, deselected or wholly skipped has no verdict."""
        config = session.config
        listing_options = ("collectonly", "setuponly", "showfixtures", "show_fixtures_per_test")
        only_lists = any(config.getoption(name, False) for name in listing_options)
        is_xdist_worker = hasattr(config, "workerinput")
        if exitstatus or only_lists or is_xdist_worker:
            return
        from harness.text import inert

        for path in sorted(self._paths):
            if (name := os.path.relpath(path, config.invocation_params.dir)) not in self._ran:
                if reporter := config.pluginmanager.get_plugin("terminalreporter"):
                    reporter.write_line(inert(f"native-smoke: no case ran in {name}"))
                session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED
