import subprocess
import sys
from shutil import which

import pytest

from specimen.build import TARGETS, build
from testkit.command import smoke, smoke_json
from testkit.docker_engine import docker_host  # noqa: F401
from testkit.images import image
from testkit.services import need
from testkit.suites import HERE, ONE_PLACE, RELEASE, script_suite, write_files

TOOL = """
    case $1 in
    new) mkdir demo; echo 'echo hello' > demo/run; chmod +x demo/run; touch "$HOME/seen";;
    check) test -e "$HOME/seen" && echo '[{"path": "demo/run", "line": 1}]'; exit 1;;
    save) echo '[]' > "$2";;
    trace) printf 'Exception in thread "main" java.lang.Error\\n\\tat a.B.c(B.java:1)\\n' >&2;;
    env) echo "$A $B";;
    esac
"""
SUITE = RELEASE + '[report]\nfindings = "$[*]"\npath = "$.path"\nline = "$.line"\ntripwire = false\n'
STEPS = """
may_write = ["demo"]

[[step]]
args = ["new"]
report = false

[[step]]
args = ["check"]
exit_code = 1
[[step.finding]]
at = ["demo/run:1"]

[[step]]
command = ["sh", "{repo}/demo/run"]
report = false
stdout_matches = "hello"
"""


def run(folder, case):
    return smoke_json("run", script_suite(folder, TOOL, {"smoke.toml": SUITE, "one/case.toml": case}))


def test_steps_share_one_copy_and_one_home_and_each_gets_every_check(tmp_path):
    checks = run(tmp_path, STEPS).expect(0).result["cases"][0]["checks"]
    assert [check["step"] for check in checks if check["check"] == "crash"] == [1, 2, 3]
    assert [check["step"] for check in checks if check["check"] == "side-effects"] == [3]


@pytest.mark.docker
def test_steps_run_in_a_container(tmp_path, docker_host):  # noqa: F811
    box = f'[environments.box]\nimage = "{image(docker_host, "busybox")}"\nuser = 4711\nread_only = true\n'
    files = {
        "smoke.toml": SUITE + box,
        "one/case.toml": STEPS,
        "two/case.toml": STEPS.replace("hello", "bye"),
    }
    suite = script_suite(tmp_path, TOOL, files)
    done = smoke_json("run", suite, "--env", "box", env={"DOCKER_HOST": docker_host})
    assert done.expect(1, "output: step 3").verdicts() == {"one": "pass", "two": "fail"}


@pytest.mark.qemu
@pytest.mark.skipif(HERE != "linux-x64", reason="arm64 is the emulated processor")
def test_steps_run_under_emulation(tmp_path):
    need(which("qemu-aarch64"), "needs qemu-user")
    case = """
        may_write = ["app.py"]

        [[step]]
        command = ["sh", "-c", "cat > app.py"]
        stdin = 'MODEL = "dall-e-2"'
        report = false

        [[step]]
        exit_code = 1
        [[step.finding]]
        at = ["app.py:1"]

        [[step]]
        args = ["--version"]
        report = false
        stdout_matches = "0.3.1"
    """
    files = {
        "smoke.toml": ONE_PLACE["smoke.toml"].replace(HERE, "linux-arm64"),
        "dist/tool": build(target=TARGETS["linux-arm64"]).read_bytes(),
        "one/case.toml": case,
    }
    smoke("run", write_files(tmp_path, files), "--platform", "linux-arm64").expect(0, "(emulated)")


def test_pytest_names_the_step(tmp_path):
    script_suite(tmp_path, TOOL, {"smoke.toml": SUITE, "one/case.toml": STEPS.replace("hello", "bye")})
    command = [sys.executable, "-m", "pytest", "-v", "smoke.toml"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 1
    assert "SUBPASSED[step 2 findings]" in ran.stdout
    assert "SUBFAILED[step 3 output]" in ran.stdout


def test_the_first_failure_ends_the_case_and_is_named(tmp_path):
    done = run(tmp_path, STEPS.replace("demo/run:1", "demo/run:2")).expect(1, "findings: step 2: 1 missing")
    assert {check["step"] for check in done.result["cases"][0]["checks"]} == {1, 2}


def test_the_files_of_all_steps_are_judged_at_the_end(tmp_path):
    run(tmp_path, STEPS.replace('may_write = ["demo"]', "")).expect(1, "side-effects", "demo/run (added)")


def test_a_step_is_not_judged_by_an_earlier_steps_report(tmp_path):
    step = '[[step]]\nargs = ["%s", "{report}"]\nreport = { from = "file" }\n'
    run(tmp_path, step % "save" + step % "nothing").expect(1, "step 2: the report file was not written")


def test_steps_inherit_env(tmp_path):
    case = 'env = { A = "1", B = "2" }\n[[step]]\nargs = ["env"]\nenv = { B = "3" }\nreport = false\n'
    run(tmp_path, case + 'stdout_matches = "^1 3$"').expect(0)


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("exit_code = 0\n" + STEPS, "exit_code: describes one run"),
        (STEPS + "exit_cod = 1", "step[2].exit_cod: unknown key"),
        (STEPS + "skip = { outptu = 'x' }", "step[2].skip: there is no check"),
        ('[[step]]\ncommand = ["true"]\nreport = false', "so it would not run"),
    ],
)
def test_a_wrong_case_is_exit_2(tmp_path, case, said):
    run(tmp_path, case).expect(2, said)


def test_a_setup_command_that_runs_the_binary_gets_the_crash_check(tmp_path):
    case = 'setup = [["{binary}", "trace"]]\nreport = false'
    run(tmp_path, case).expect(1, "in the setup command", "java.lang.Error")


def test_the_failure_of_another_setup_command_is_no_verdict(tmp_path):
    suite = script_suite(tmp_path, TOOL, {"one/case.toml": 'setup = [["sh", "-c", "exit 4"]]'})
    smoke("run", suite).expect(3, "it exited 4", "not the binary's doing")


KNOWN = """
[known_issue]
reason = "why"
check = "exit-code"
{}
[[step]]
args = ["{}"]
[[step]]
args = ["{}"]
"""


@pytest.mark.parametrize(
    ("key", "first", "second", "code", "said"),
    [
        ("", "exit 3", "true", 0, "Known issue"),
        ("", "exit 3", "kill -SEGV $$", 1, "step 2: it died of SIGSEGV"),
        ("", "exit 3", "exit 4", 0, "left undone: step 2 exit-code"),
        ("", "true", "exit 3", 1, "set step = 2"),
        ("step = 2", "true", "exit 3", 0, "Known issue"),
        ("step = 2", "exit 3", "exit 3", 1, "step 1: it exited 3"),
        ('step = 1\nmatches = "exited 3"', "true", "exit 3", 1, "not the known issue"),
        ("step = 3", "true", "true", 2, "no step 3"),
    ],
)
def test_a_known_issue_excuses_its_own_step_alone(tmp_path, key, first, second, code, said):
    folder = script_suite(tmp_path, 'eval "$1"', {"one/case.toml": KNOWN.format(key, first, second)})
    smoke("run", folder).expect(code, said)


def test_a_step_that_finished_explains_no_later_failure(tmp_path):
    case = KNOWN.format("", 'true"]\nstdout_matches = "x"\nforbid = ["error-lines', "exit 4")
    folder = script_suite(tmp_path, 'eval "$1"', {"one/case.toml": case.replace("exit-code", "output")})
    smoke("run", folder).expect(1, "step 2: it exited 4")
