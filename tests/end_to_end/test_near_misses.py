"""Broken releases and weak suites that come close to a green, and must not get one."""

import pytest

from testkit.command import smoke, smoke_json
from testkit.suites import (
    HERE,
    ONE_PLACE,
    RELEASE,
    REPORT,
    script_suite,
    specimen_suite,
    write_files,
)

WRONG_CODE = """exit_code = 1
other_findings = true
[known_issue]
reason = "it forgets its exit code"
check = "exit-code"
"""


@pytest.mark.parametrize(
    ("script", "code", "phrase"),
    [("echo []", 0, "KNOWN"), ("echo [{},{}]", 1, "empty objects"), ("rm a.py; echo []", 1, "side-effects")],
)
def test_a_known_issue_excuses_no_second_fault(tmp_path, script, code, phrase):
    toml = RELEASE + REPORT + "tripwire = false"
    script_suite(tmp_path, script, {"smoke.toml": toml, "a/case.toml": WRONG_CODE, "a/repo/a.py": ""})
    smoke("run", tmp_path).expect(code, phrase)


@pytest.mark.parametrize(("built_as", "code"), [("0.2.0", 1), ("0.3.1", 0)])
def test_the_file_name_does_not_vouch_for_the_version(tmp_path, built_as, code):
    toml = RELEASE.replace('"tool"', '"tool_{version}_x"') + "[version]"
    script = f'#!/bin/sh\necho "$(basename "$0") {built_as}"'
    write_files(tmp_path, {"smoke.toml": toml, "dist/tool_0.3.1_x": script, "a/case.toml": ""})
    smoke("run", tmp_path).expect(code)


@pytest.mark.parametrize("limit", ['releases = "<0.3"', 'platforms = ["jvm"]'])
def test_a_case_that_does_not_run_here_does_not_satisfy_the_tripwire(tmp_path, limit):
    toml = RELEASE + '[platforms.jvm]\nasset = "tool"\n[report]\nfindings = "$[*]"'
    files = {"smoke.toml": toml, "clean/case.toml": "", "found/case.toml": f"{limit}\n[[finding]]"}
    script_suite(tmp_path, "echo []", files)
    smoke("run", tmp_path).expect(2, f"tripwire: no case that runs on {HERE}")
    smoke("gate", tmp_path, "--from", tmp_path / "dist").expect(2, "tripwire")


def test_a_change_behind_a_linked_fixture_makes_a_result_stale(tmp_path):
    suite = specimen_suite(tmp_path / "suite")
    (suite / "one/repo").rename(tmp_path / "shared")
    (suite / "one/repo").symlink_to(tmp_path / "shared")
    smoke("run", suite, "--json", tmp_path / "r.json").expect(0)
    gate = ["gate", suite, tmp_path / "r.json", "--from", suite / "dist"]
    smoke(*gate).expect(0)
    (tmp_path / "shared/app.py").write_text("")
    smoke(*gate).expect(3, "is stale")


def test_the_gate_is_red_beside_a_red_parity_result(tmp_path):
    suite = specimen_suite(tmp_path / "suite")
    specimen_suite(tmp_path / "old", "drops-column")
    write_files(suite, {"smoke.toml": ONE_PLACE["smoke.toml"].replace('"dist"', '"{tag}"')})
    (suite / "dist").rename(suite / "v0.3.1")
    (tmp_path / "old/dist").rename(suite / "v0.3.0")
    smoke("run", suite, "--json", tmp_path / "results/run.json").expect(0)
    smoke("parity", suite, "--against", "v0.3.0", "--json", tmp_path / "results/parity.json").expect(1)
    smoke("gate", suite, tmp_path / "results", "--release", "v0.3.1").expect(1, "column")


@pytest.mark.parametrize(("program", "code"), [("false", 3), ("{binary}", 1)])
def test_a_failing_setup_is_blamed_on_the_release_only_if_it_is_the_binary(tmp_path, program, code):
    script_suite(tmp_path, "exit 1", {"a/case.toml": f'setup = [["{program}"]]'})
    smoke("run", tmp_path).expect(code, "in the setup command")


def test_a_known_crash_does_not_excuse_a_setup_that_kept_the_binary_from_running(tmp_path):
    case = 'setup = [["false"]]\n[known_issue]\nreason = "it dies"\ncheck = "crash"'
    assert smoke_json("run", script_suite(tmp_path, "", {"a/case.toml": case})).verdicts() == {"a": "error"}


def test_a_cases_own_variable_wins_over_a_passed_one(tmp_path):
    case = 'env = { LEVEL = "own" }\nstdout_matches = "^own$"'
    toml = RELEASE + '[run]\npass_env = ["LEVEL"]'
    script_suite(tmp_path, "echo $LEVEL", {"smoke.toml": toml, "a/case.toml": case})
    smoke("run", tmp_path, env={"LEVEL": "callers"}).expect(0)


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ('stdout_matches = "a{99999999999}"', "stdout_matches"),
        ('[report]\nfindings = "$[?@.a==1e999]"', "report.findings"),
        ('[surroundings]\nparent_folder = "a\\u0000"', "parent_folder"),
    ],
)
def test_a_value_past_all_bounds_is_the_suites_fault(tmp_path, line, key):
    smoke("run", script_suite(tmp_path, "", {"a/case.toml": line})).expect(2, key)
