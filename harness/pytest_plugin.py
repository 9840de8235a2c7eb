"""`pytest smoke.toml`. pytest loads this in every run, so it imports the engine only for a suite."""

from pathlib import Path

import pytest

_FLAGS = {
    "release": "the release to test (default: the suite's tag)",
    "from": "take the files from this source, or this one file",
    "platform": "the platform to test (default: the first native one)",
    "env": "the environment to run in, or all (default: host)",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("native-smoke")
    for name, help_text in _FLAGS.items():
        group.addoption(f"--smoke-{name}", help=help_text)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """Only a suite that is named on the command line: a plain `pytest` must not start downloading."""
    if file_path.name != "smoke.toml" or not parent.session.isinitpath(file_path):
        return None
    from harness.pytest_suite import SuiteCollector

    return SuiteCollector.from_parent(parent, path=file_path)


def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    """Green means checked: a suite in which every case was skipped has no verdict."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if exitstatus or reporter is None or hasattr(session.config, "workerinput"):
        return

    def suites_with(*outcomes: str) -> set[str]:
        reports = (report for outcome in outcomes for report in reporter.stats.get(outcome, ()))
        properties = (pair for report in reports for pair in getattr(report, "user_properties", ()))
        return {suite for name, suite in properties if name == "smoke_suite"}

    for suite in sorted(suites_with("skipped") - suites_with("passed", "xfailed")):
        reporter.write_line(f"native-smoke: no case ran in {suite}")
        session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED
