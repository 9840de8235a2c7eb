"""The jobs that a release needs: what `matrix` prints, and what `gate` then asks for."""

from typing import NamedTuple

from harness.errors import SuiteError
from harness.platforms import JVM, Target
from harness.run.emulator import GUESTS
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
    ("windows", "x86"): "windows-2025",
    ("windows", "arm64"): "windows-11-arm",
}


def hosted_runner(target: Target) -> str | None:
    """The label of GitHub's runner that can run the target, by itself or under qemu."""
    if label := _RUNNERS.get((target.os, target.arch)):
        return label
    if target == JVM or (target.os == "linux" and target.arch in GUESTS):
        return _LINUX_RUNNER
    return None


class Row(NamedTuple):
    platform: Platform
    environment: Environment
    cases: list[Case]

    def runner(self) -> str:
        label = self.platform.runner or hosted_runner(self.platform.target)
        if label is None:
            raise SuiteError(
                f"no runner of GitHub's can run {self.platform.name}",
                f"Under [platforms.{self.platform.name}], set inspect_only = true, "
                "or name a runner of your own with `runner`.",
            )
        return label

    def apt_packages(self) -> list[str]:
        """What GitHub's Ubuntu lacks for this row. A runner of the user's own is theirs to equip."""
        target, label = self.platform.target, self.runner()
        if target.os != "linux" or not label.startswith("ubuntu-"):
            return []
        runner_arch = "arm64" if "arm" in label.split("-") else "x64"
        is_foreign = target.arch != runner_arch
        packages = []
        # Proving min_cpu takes an emulator too, and so does the variant with larger pages.
        if is_foreign or self.environment.cpu or self.platform.min_cpu or target.arch == "arm64":
            packages.append("qemu-user")
        if is_foreign and self.environment.image:
            packages.append("qemu-user-static")  # tells the kernel how to start a foreign image
        if is_foreign and target.arch in GUESTS:
            packages.append(f"libstdc++6-{GUESTS[target.arch].debian}-cross")
        if not is_foreign and target.libc == "musl":
            packages.append("musl")
        return packages


def rows_of(suite: Suite, tag: str | None) -> list[Row]:
    """Every platform and environment of the release in which a case applies."""
    rows = []
    for platform in suite.platforms_of(tag):
        if platform.inspect_only:
            continue
        for environment in suite.environments_of(platform):
            cases = [case for case in suite.cases if case.applies_to(platform.name, environment.name, tag)]
            if cases:
                rows.append(Row(platform, environment, cases))
    return rows
