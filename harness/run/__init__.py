"""Runners turn an Invocation into an Observation: on this machine, under an emulator, or in a container."""

from pathlib import Path

from harness.errors import NoVerdict
from harness.platforms import JVM, Target, is_native, this_machine
from harness.progress import SILENT, Progress
from harness.run.launch import Program
from harness.run.runner import Runner
from harness.suite.model import Environment

_ROSETTA = Path("/Library/Apple/usr/libexec/oah/libRosettaRuntime")


def open_runner(
    program: Program, target: Target, environment: Environment, progress: Progress = SILENT
) -> Runner:
    """Raises NoVerdict if this machine cannot run the target in the environment."""
    require_runnable(target, environment)
    if environment.image:
        from harness.run.container import ContainerRunner

        return ContainerRunner(program, target, environment, progress)
    from harness.run.host import HostRunner

    if needs_qemu(target, environment):
        from harness.run.emulator import Emulator

        return HostRunner(program, target, Emulator(program, target, environment.cpu))
    return HostRunner(program, target, rosetta=_runs_through_rosetta(target))


def require_runnable(target: Target, environment: Environment) -> None:
    if reason := why_not_runnable(target, environment):
        raise NoVerdict(reason, "`native-smoke inspect` checks a platform's file without running it.")


def why_not_runnable(target: Target, environment: Environment) -> str | None:
    """None if this machine can run it. Starts nothing, so a Docker engine and `java` are taken on trust."""
    if not environment.can_apply_to(target):
        return f"the environment {environment.name} cannot apply to {target}"
    if environment.image and environment.cpu:
        return f"the environment {environment.name} has both an image and a cpu, and only one can apply"
    if environment.image:
        return None
    if needs_qemu(target, environment):
        from harness.run.emulator import why_no_qemu

        return why_no_qemu(target, environment.cpu)
    if target == JVM or is_native(target) or _runs_through_rosetta(target):
        return None
    if target[:2] == ("windows", "x86") and this_machine()[:2] == ("windows", "x64"):
        return None
    return f"{target} cannot run on this machine, which is {this_machine()}"


def needs_qemu(target: Target, environment: Environment) -> bool:
    if environment.image:
        return False
    return bool(environment.cpu) or (target.os == this_machine().os == "linux" and not is_native(target))


def _runs_through_rosetta(target: Target) -> bool:
    return target[:2] == ("macos", "x64") and this_machine()[:2] == ("macos", "arm64") and _ROSETTA.exists()
