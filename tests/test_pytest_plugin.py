import os
import subprocess
import sys
from xml.etree import ElementTree

from specimen.build import build
from testkit.command import DOCSWATCHER, Done
from testkit.suites import ONE_PLACE, RELEASE, REPORT, RUN, specimen_suite, write_files


def run_pytest(folder, *arguments, **variables):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
        "-p",
        "no:hypothesispytest",
        "-c",
        os.devnull,
        "--rootdir",
        folder,
    ]
    ran = subprocess.run(
        [*map(str, [*command, *arguments])],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    return Done(ran.returncode, ran.stdout, ran.stderr)


def bundled(folder, fault, *arguments):
    return run_pytest(folder, DOCSWATCHER / "smoke.toml", f"--smoke-from={build(fault)}", *arguments)


def test_one_test_a_case_and_one_subtest_a_check(tmp_path):
    done = bundled(tmp_path, None, "-v", "-k", "places").expect(
        0, "2 passed", "15 deselected", "::two-places"
    )
    for check in (
        "crash",
        "exit-code",
        "json",
        "schema",
        "populated",
        "evidence",
        "findings",
        "side-effects",
    ):
        assert f"[{check}]" in done.stdout


def test_a_failure_has_the_engines_message_under_xdist_and_in_junit(tmp_path):
    done = bundled(tmp_path, "multi-location-crash", "-n", "2", "--junitxml", "junit.xml")
    done.expect(1, "instantiate the array class", "Likely cause", "Rerun: native-smoke run")
    cases = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    assert {case.get("name") for case in cases if case.find("failure") is not None} == {
        "two-places",
        "three-places",
    }


def test_selecting_cases_cannot_leave_out_the_version_check(tmp_path):
    bundled(tmp_path, "wrong-version", "-k", "clean").expect(1, "does not say that it is 0.3.1")


def test_no_verdict_is_not_green(tmp_path):
    run_pytest(specimen_suite(tmp_path), "smoke.toml", "--smoke-from=absent").expect(1, "absent")


def test_a_run_in_which_every_case_is_skipped_is_not_green(tmp_path):
    specimen_suite(tmp_path, files={"later/case.toml": 'releases = ">=9"'})
    run_pytest(tmp_path, "smoke.toml").expect(0, "1 passed")
    run_pytest(tmp_path, "smoke.toml", "-k", "later").expect(5, "no case ran")


def test_one_suites_green_does_not_cover_another_in_which_nothing_ran(tmp_path):
    specimen_suite(tmp_path / "first")
    specimen_suite(tmp_path / "second", files={"one/case.toml": 'releases = ">=9"'})
    suites = ["first/smoke.toml", "second/smoke.toml", "--rootdir", tmp_path / "first"]
    run_pytest(tmp_path, *suites, "-n", 2).expect(5, "no case ran in second")


def test_a_known_issue_is_an_expected_failure(tmp_path):
    case = ONE_PLACE["one/case.toml"] + '[known_issue]\nreason = "x"\ncheck = "crash"'
    run_pytest(specimen_suite(tmp_path, "segfault", {"one/case.toml": case}), "smoke.toml").expect(
        0, "xfailed"
    )


def test_a_wrong_suite_is_a_collection_error(tmp_path):
    specimen_suite(tmp_path, files={"smoke.toml": RELEASE + RUN + REPORT})
    # pytest shows a traceback's frames as FILE:LINE: in FUNCTION.
    assert ": in " not in run_pytest(tmp_path, "smoke.toml").expect(2, "tripwire").text


def test_other_runs_neither_collect_a_suite_nor_import_the_engine(tmp_path):
    test = """
        import sys

        def test_modules():
            assert [name for name in sys.modules if name.startswith("harness.")] == ["harness.pytest_plugin"]
    """
    run_pytest(write_files(specimen_suite(tmp_path), {"test_other.py": test})).expect(0, "collected 1 item")


def beside_other_tests(folder, where="tests/smoke"):
    specimen_suite(folder / where, "hollow-findings")
    return write_files(folder, {"tests/test_other.py": "def test_other():\n    assert 1 + 1 == 2"})


def test_a_named_suite_runs_though_its_folder_is_named_too(tmp_path):
    run_pytest(beside_other_tests(tmp_path), "tests", "tests/smoke/smoke.toml").expect(1, "empty object")


def test_a_named_suite_that_pytest_leaves_out_is_not_green(tmp_path):
    beside_other_tests(tmp_path, "tests/build")  # in norecursedirs
    assert run_pytest(tmp_path, "tests", "tests/build/smoke.toml").code in (1, 5)
    run_pytest(tmp_path, "tests/test_other.py", "tests/build/smoke.toml", "-k", "other").expect(
        5, "no case ran"
    )


def test_a_cases_name_cannot_drive_the_terminal(tmp_path):
    specimen_suite(tmp_path, files={"a\x1b[2J\n::error::b/case.toml": 'releases = ">=9"'})
    text = run_pytest(tmp_path, "smoke.toml", "-v").expect(0, "a\\x1b[2J").text
    assert "\x1b" not in text
    assert "\n::error" not in text
