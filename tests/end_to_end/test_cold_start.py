"""Most tests fork the command with its libraries loaded. These start it as a user does."""

import sys

import pytest

from testkit.command import smoke
from testkit.suites import RELEASE, script_suite, specimen_suite


@pytest.mark.parametrize("command", ["run", "inspect", "audit", "sabotage"])
def test_a_new_interpreter_ends_as_a_fork_does(tmp_path, command):
    target = sys.executable if command == "audit" else specimen_suite(tmp_path)
    cold, forked = smoke(command, target, cold=True), smoke(command, target)
    assert cold.text.strip()
    assert (cold.code, cold.stderr) == (forked.code, forked.stderr)


@pytest.mark.parametrize("cold", [False, True])
def test_each_call_has_its_own_folder_variables_and_exit_code(tmp_path, cold):
    files = {
        "smoke.toml": RELEASE + '[run]\npass_env = ["CODE"]',
        "one/case.toml": "args = []\nreport = false",
    }
    script_suite(tmp_path / "suite", 'exit "$CODE"', files)
    smoke("run", "suite", cwd=tmp_path, env={"CODE": 0}, cold=cold).expect(0)
    smoke("run", cwd=tmp_path / "suite", env={"CODE": 7}, cold=cold).expect(1, "exited 7")
    smoke("run", cwd=tmp_path, cold=cold).expect(2)
