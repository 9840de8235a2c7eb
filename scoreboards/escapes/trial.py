"""Puts one kind's two releases through native-smoke and the baselines."""

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from scoreboards.escapes.kinds import Kind
from scoreboards.escapes.setups import SetUp
from testkit import conda
from testkit.command import smoke
from testkit.images import image
from testkit.suites import HERE, write_files

BASELINES = ("test_exit_code", "test_schema")


@dataclass
class Score:
    kind: Kind
    caught_by: SetUp | None = None
    warned: bool = False
    baselines: dict[str, bool] = field(default_factory=dict)  # empty where the binary cannot run here
    problems: list[str] = field(default_factory=list)  # a red twin, or a red for another reason


def score(kind, docker_host=None):
    """The least suite comes first, so a kind is credited to its set-up only if it needs it."""
    result = Score(kind)
    setups = [SetUp(), kind.setup] if kind.setup else [SetUp()]
    with tempfile.TemporaryDirectory() as scratch:
        for index, setup in enumerate(setups):
            variables = {}
            if kind.broken.platform == "linux-arm64":
                variables["QEMU_LD_PREFIX"] = conda.cached("arm64-with-zlib", _arm64_libraries)
            if setup.image:
                image(docker_host, setup.image)
                variables["DOCKER_HOST"] = docker_host
            with setup.cases() as cases:
                suites = [
                    _write(Path(scratch, f"{name}-{index}"), release, setup, cases)
                    for name, release in (("healthy", kind.healthy), ("broken", kind.broken))
                ]
                _judge_both(result, setup, *suites, variables)
                if setup is setups[-1] and kind.broken.platform == HERE:
                    _run_baselines(result, *suites)
    return result


def _arm64_libraries(folder):
    """Debian's cross libraries lack the zlib that a GraalVM image needs."""
    conda.install(folder, "linux-aarch64", "--no-deps", "libzlib")
    shutil.copytree("/usr/aarch64-linux-gnu/lib", folder / "lib", symlinks=True, dirs_exist_ok=True)


def _write(folder, release, setup, cases):
    files = release.suite(setup.promise) | cases
    return write_files(folder, files | {"smoke.toml": files["smoke.toml"] + setup.settings})


def _judge_both(result, setup, healthy, broken, variables):
    kind = result.kind
    if kind.broken.platform == "linux-arm64":
        command = ["run", "--variants", "--platform", "linux-arm64"]
    elif kind.broken.platform != HERE:
        command = ["inspect"]
    elif setup.pins_baseline:
        command = ["run", "--history", healthy.parent / "history"]
        _call(kind.healthy, ["baseline", *command[1:]], healthy, variables).expect(0)
    else:
        command = ["run", "--env", "all"] if setup.label else ["run", "--variants"]

    twin = _call(kind.healthy, command, healthy, variables)
    if twin.code:
        result.problems.append(f"the healthy twin is red: {twin}")
    done = _call(kind.broken, command, broken, variables)
    said_why = kind.sign in done.text
    if done.code == 1 and said_why:
        result.caught_by = result.caught_by or setup
    elif done.code:
        result.problems.append(f"it is red without saying {kind.sign!r}: {done}")
    else:
        result.warned |= said_why


def _call(release, command, suite, variables):
    with release.published() as source:
        return smoke(command[0], suite, *command[1:], env=source | variables, cold=True)


def _run_baselines(result, healthy, broken):
    twin, binary = (
        release.install(suite.with_name(f"{suite.name}-download"))
        for release, suite in ((result.kind.healthy, healthy), (result.kind.broken, broken))
    )
    for test in BASELINES:
        if _fails(test, twin, healthy):
            result.problems.append(f"the baseline {test} fails the healthy twin")
        result.baselines[test] = _fails(test, binary, broken)


def _fails(test, binary, suite):
    tests = write_files(suite, {"by_hand.py": Path(__file__).with_name("by_hand.py").read_bytes()})
    variables = os.environ | {"BINARY": str(binary), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", f"by_hand.py::{test}"]
    done = subprocess.run(command, cwd=tests, env=variables, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout
    return done.returncode == 1
