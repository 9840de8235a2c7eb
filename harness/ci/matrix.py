"""The jobs that a release needs: what `matrix` prints, and what `gate` then asks for."""

from typing import NamedTuple

from harness.suite.case import Case
from harness.suite.load import Suite
from harness.suite.model import Environment, Platform

_LINUX_RUNNER = "ubuntu-24.04"  # also runs the jar, and other processors under qemu
_RUNNERS = {
    ("linux", "arm64"): "ubuntu-24.04-arm",
    ("macos", "arm64"): "macos-26",
    ("macos", "universal"): "macos-26",
    ("macos", "x64"): "macos-26-intel",
    ("windows", "x64"): "windows-2025",
    ("windows", "arm64"): "windows-11-arm",
}


class Row(NamedTuple):
    platform: Platform
    environment: Environment
    cases: list[Case]

    @property
    def runner(self) -> str:
        return self.platform.runner or _RUNNERS.get(self.platform.target[:2], _LINUX_RUNNER)


def rows_of(suite: Suite, tag: str | None) -> list[Row]:
    """Every platform and environment of the release in which a case applies."""
    rows = [
        Row(
            platform,
            environment,
            [c for c in suite.cases if c.applies_to(platform.name, environment.name, tag)],
        )
        for platform in suite.platforms_of(tag)
        for environment in suite.environments_of(platform)
    ]
    return [row for row in rows if row.cases]


def depends_on_release(suite: Suite) -> bool:
    filtered = [*suite.platforms.values(), *(case.table for case in suite.cases)]
    return any(getattr(table, "releases", None) for table in filtered)
