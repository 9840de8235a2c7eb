"""The `smoke` fixture, `fetch`, and a step that runs a test runner."""

import json
import subprocess
from pathlib import Path

import pytest

from specimen.build import build
from testkit.command import DOCSWATCHER, smoke
from testkit.docker_engine import docker_host  # noqa: F401
from testkit.images import image
from testkit.suites import HERE, RELEASE, script_suite, specimen_suite, write_files
from tests.test_pytest_plugin import run_pytest

SCAN = """
def test_scan(smoke):
    done = smoke.run("match", ".", "--format", "json", "--today", "2026-09-24", repo="samples/two")
    assert done.returncode == 1 and done.report[0]["severity"] == "breaking"
"""
SAMPLE = {"samples/two/a.py": 'A = "dall-e-2"\n', "samples/two/b.py": 'B = "dall-e-2"\n'}


def with_specimen(folder, fault, tests, *arguments):
    write_files(folder, {"test_own.py": tests, **SAMPLE})
    return run_pytest(folder, f"--smoke-suite={DOCSWATCHER}", f"--smoke-from={build(fault)}", *arguments)


def test_the_fixture_runs_the_binary_in_a_copy_with_clean_variables(tmp_path):
    script = 'cat > out.txt; echo "{\\"a\\": \\"$A$SECRET\\", \\"arg\\": \\"$1\\"}"; echo é >&2; exit 3'
    script_suite(tmp_path / "suite", script, {})
    tests = f"""
        from pathlib import Path

        def test_run(smoke):
            assert (smoke.version, smoke.platform, smoke.path.is_file()) == ("0.3.1", "{HERE}", True)
            done = smoke.run("{{repo}}", repo=Path("samples/two"), stdin=b"\\xff", env={{"A": "1"}})
            assert (done.returncode, done.stderr) == (3, "é\\n")
            assert done.report == {{"a": "1", "arg": str(done.repo)}}
            assert (done.repo / "out.txt").read_bytes() == b"\\xff" and (done.repo / "a.py").exists()
            assert not Path("samples/two/out.txt").exists()
            Path("copy.txt").write_text(str(done.repo))

        def test_no_folder(smoke):
            smoke.run(repo="nowhere")
    """
    write_files(tmp_path, {"test_own.py": tests, **SAMPLE})
    done = run_pytest(tmp_path, "--smoke-suite", "suite", SECRET="x")
    done.expect(1, "1 failed, 1 passed", "there is no folder")
    assert not Path((tmp_path / "copy.txt").read_text()).exists()


@pytest.mark.parametrize(
    ("fault", "phrase"),
    [("multi-location-crash", "Likely cause"), ("segfault", "SIGSEGV"), ("wrong-version", "is 0.3.1")],
)
def test_a_crash_or_a_wrong_version_fails_a_test_that_asserts_nothing(tmp_path, fault, phrase):
    with_specimen(tmp_path, fault, SCAN.rpartition("    assert")[0]).expect(1, phrase)


def test_pytests_reports_hide_what_pass_env_passed(tmp_path):
    script_suite(tmp_path / "suite", 'echo "$KEY"', {"smoke.toml": RELEASE + '[run]\npass_env = ["KEY"]'})
    tests = """
        def test_one(smoke):
            done = smoke.run()
            print(done.stdout)
            assert done.stdout == "x"
    """
    write_files(tmp_path, {"test_own.py": tests})
    done = run_pytest(tmp_path, "--smoke-suite=suite", "--junitxml=j.xml", KEY="sk-12345").expect(
        1, "{~env KEY}"
    )
    assert "sk-12345" not in done.text + (tmp_path / "j.xml").read_text()


def test_a_report_that_is_no_json_says_why(tmp_path):
    tests = SCAN + '\ndef test_text(smoke):\n    smoke.run("--version").report\n'
    with_specimen(tmp_path, None, tests).expect(1, "1 failed, 1 passed", "stdout is not JSON")


def test_stdout_does_not_stand_in_for_a_report_file_that_was_asked_for(tmp_path):
    script_suite(tmp_path / "suite", "echo '[1]'", {"smoke.toml": f'{RELEASE}[report]\nfrom = "file"'})
    tests = """
        def test_unnamed(smoke):
            assert smoke.run().report == [1]

        def test_named(smoke):
            assert smoke.run("--out={report}").report == [1]
    """
    write_files(tmp_path, {"test_own.py": tests})
    run_pytest(tmp_path, "--smoke-suite=suite").expect(1, "1 failed, 1 passed", "file was not written")


def test_workers_share_one_fetch(tmp_path):
    asked = tmp_path / "asked"
    script_suite(
        tmp_path / "suite", f'echo "$1" >> {asked}; echo 0.3.1', {"smoke.toml": f"{RELEASE}[version]"}
    )
    write_files(tmp_path, {"test_own.py": 'def test_one(smoke):\n    smoke.run("work")\n'})
    run_pytest(tmp_path, "--smoke-suite=suite", "-n", "2", "--dist", "each").expect(0, "2 passed")
    assert asked.read_text().split() == ["--version", "work", "work"]


def test_without_a_suite_the_fixture_is_an_error_and_other_tests_pay_nothing(tmp_path):
    idle = """
        import sys

        def test_idle():
            assert [name for name in sys.modules if name.startswith("harness.")] == ["harness.pytest_plugin"]
    """
    write_files(tmp_path, {"test_a.py": idle, "test_b.py": SCAN})
    run_pytest(tmp_path).expect(1, "1 passed, 1 error", "needs --smoke-suite")
    run_pytest(tmp_path, "test_a.py", "--smoke-suite=pypi:nothing").expect(0)


@pytest.mark.docker
def test_the_fixture_in_every_environment(tmp_path, docker_host):  # noqa: F811
    place = f'[environments.box]\nimage = "{image(docker_host, "busybox")}"'
    script_suite(tmp_path / "suite", "pwd > where.txt", {"smoke.toml": RELEASE + place})
    tests = """
        def test_where(smoke, request):
            where = (smoke.run().repo / "where.txt").read_text()
            assert where.startswith("/native-smoke/") == request.node.name.endswith("[box]")
    """
    write_files(tmp_path, {"test_own.py": tests})
    run_pytest(tmp_path, "--smoke-suite=suite", "--smoke-env=all", DOCKER_HOST=docker_host).expect(
        0, "2 passed"
    )


def test_fetch_prints_only_the_path_and_replaces_only_its_own_files(tmp_path):
    suite, folder = specimen_suite(tmp_path / "suite"), write_files(tmp_path / "to", {"mine.txt": "mine"})
    for _ in range(2):
        assert smoke("fetch", suite, "--to", "to", cwd=tmp_path).expect(0).stdout == f"{folder}/tool\n"
    assert b"0.3.1" in subprocess.check_output([folder / "tool", "--version"])
    assert (folder / "mine.txt").read_text() == "mine"
    taken = write_files(tmp_path / "taken", {"tool": "mine"})
    smoke("fetch", suite, "--to", taken).expect(2, "nothing is overwritten")
    assert (taken / "tool").read_text() == "mine"


def test_fetch_gives_no_path_for_bytes_that_fail_a_check(tmp_path):
    pinned = script_suite(tmp_path / "suite", "true", {"smoke.toml": f'{RELEASE}sha256 = "{"0" * 64}"'})
    wrong = [DOCSWATCHER, "--from", build("wrong-version")]
    for subject in ([pinned], wrong):
        assert smoke("fetch", *subject, "--to", tmp_path / "to").expect(1).stdout == ""
    assert not (tmp_path / "to").exists()


@pytest.mark.registry
@pytest.mark.parametrize(("target", "tag"), [("pypi:cowsay", "6.1"), ("npm:esbuild", "0.25.0")])
def test_an_installed_command_works_where_fetch_put_it(tmp_path, target, tag):
    path = smoke("fetch", target, "--release", tag, "--to", tmp_path / "a b").expect(0).stdout.strip()
    assert path.startswith(str(tmp_path))
    assert tag in subprocess.check_output([path, "--version"], text=True)
    write_files(tmp_path / "a b", {"bin/mine": "mine"})
    smoke("fetch", target, "--release", tag, "--to", tmp_path / "a b").expect(2, "has bin/mine, which")


@pytest.mark.parametrize("expected", ["", 'stdout_matches = "all passed"\nexit_code = 1'])
def test_a_step_of_another_program_shows_the_end_of_its_output(tmp_path, expected):
    command = json.dumps(["sh", "-c", "seq 100; echo FAILED test_scan; echo oops >&2; exit 1", "{binary}"])
    script_suite(tmp_path, "true", {"one/case.toml": f"command = {command}\n{expected}"})
    smoke("run", tmp_path).expect(1, "stdout ends with:", "100\n", "FAILED test_scan", "oops")


@pytest.mark.parametrize(
    ("case", "snapshot"),
    [
        ('stdout_file = "old"', '[\n"{0}old{0}"]\n'),
        ('stdout_file = "old"', '(\n"{0}old{0}"]\n'),
        ('report = {}\nreport_file = "old"', '["{0}old{0}"]'),
        ('report = {}\nexpect = [{ query = "$[0]", equals = "LONG" }]', "{0}old{0}"),
    ],
)
def test_a_diff_of_a_long_line_shows_where_it_differs(tmp_path, case, snapshot):
    filler = "x" * 500
    old = snapshot.format(filler)
    files = {"one/case.toml": case.replace("LONG", old), "one/old": old}
    script_suite(tmp_path, f"""echo '['; echo '"{filler}new{filler}"]'""", files)
    smoke("run", tmp_path).expect(1, "xxoldxx", "xxnewxx")
