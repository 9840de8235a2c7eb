"""`run` from the command line: selection, known issues, the four exit codes, and a broken machine."""

import json
import os
import resource
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path
from shutil import which

import pytest

from specimen.build import build
from specimen.release_server import ReleaseServer
from specimen.stand_in import REPOSITORY, TAG, asset_name, stand_in
from testkit.command import DOCSWATCHER, smoke, smoke_json
from testkit.services import need
from testkit.suites import (
    HERE,
    ONE_PLACE,
    RELEASE,
    REPORT,
    RUN,
    script_suite,
    specimen_suite,
    write_files,
)

CASE = ONE_PLACE["one/case.toml"]


def test_cases_are_selected_by_glob():
    done = smoke_json("run", DOCSWATCHER, "--from", build(), "--case", "*-places", "--case", "clean").expect(
        0
    )
    assert list(done.verdicts()) == ["clean", "three-places", "two-places"]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["--case", "clean", "--case", "claen"], "Did you mean 'clean'?"),
        (["--platform", "linux-riscv64"], "has no platform"),
        (["--env", "debain"], "Did you mean 'debian'?"),
        (["--platform", "jvm", "--env", "haswell"], "does not apply"),
        (["--release", ""], "it is empty"),
        (["--jobs", "0"], "--jobs"),
        (["--no-such-flag"], "--no-such-flag"),
    ],
)
def test_a_wrong_call_is_exit_2_before_any_download(arguments, problem):
    with ReleaseServer(REPOSITORY) as server:
        done = smoke_json("run", DOCSWATCHER, *arguments, env={"GITHUB_API_URL": server.api_url}).expect(
            2, problem
        )
        assert server.requests == []
    assert done.result is None


def test_the_tripwire_is_exit_2(tmp_path):
    smoke("run", specimen_suite(tmp_path, files={"smoke.toml": RELEASE + RUN + REPORT})).expect(
        2, "tripwire: no"
    )


def test_a_release_that_is_not_there_is_exit_3_with_a_result():
    with stand_in() as variables:
        done = smoke_json("run", DOCSWATCHER, "--release", "v9.9.9", env=variables).expect(3, "v9.9.9")
    assert (done.result["verdict"], done.result["cases"]) == ("error", [])


def test_a_missing_asset_is_exit_1_with_a_result():
    with stand_in() as variables:
        done = smoke_json("run", DOCSWATCHER, "--platform", "jvm", env=variables).expect(1, "docswatcher.jar")
    assert done.result["artifacts"][0]["checks"][0]["check"] == "asset"


@pytest.mark.parametrize("files", [{}, {"one/case.toml": 'releases = ">=9"'}])
def test_no_case_run_is_no_verdict(tmp_path, files):
    smoke("run", script_suite(tmp_path, "true", files)).expect(3, "no case ran")


def test_a_platform_that_cannot_run_here_points_to_inspect():
    windows = build(target="x86_64-windows-gnu")
    smoke("run", DOCSWATCHER, "--platform", "windows-x64", "--from", windows).expect(
        3, "native-smoke inspect"
    )


def test_one_file_is_inspected_as_this_machines_platform():
    done = smoke_json("inspect", DOCSWATCHER, "--from", build()).expect(0)
    assert [artifact["platform"] for artifact in done.result["artifacts"]] == [HERE]


def test_the_jar_never_stands_in_for_a_missing_native_platform(tmp_path):
    suite = '[release]\nsource = "."\n[platforms.windows-arm64]\nasset = "a"\n[platforms.jvm]\nasset = "a"'
    smoke("run", write_files(tmp_path, {"smoke.toml": suite})).expect(3, "fits this")


def test_a_failure_outranks_a_missing_verdict(tmp_path):
    files = {"a/case.toml": "exit_code = 1", "b/case.toml": 'setup = [["no-such-program"]]'}
    done = smoke_json("run", script_suite(tmp_path, "true", files)).expect(1, "no-such-program")
    assert done.verdicts() == {"a": "fail", "b": "error"}


def test_a_version_that_cannot_be_known_is_exit_2(tmp_path):
    suite = RELEASE.replace('tag = "v0.3.1"', "") + "[version]"
    folder = script_suite(tmp_path, "echo 1.2.3", {"smoke.toml": suite, "one/case.toml": ""})
    smoke("run", folder).expect(2, "version.expect", "--release")
    smoke("run", folder, "--release", "v1.2.3").expect(0)
    smoke("run", folder, "--release", "v1.2.4").expect(1, "does not say that it is 1.2.4")


@pytest.mark.parametrize(
    "script", ['[ "$1" ] && echo 0.3.1 && exit 2; true', '[ "$1" ] && echo 0.3.1 && kill -SEGV $$; true']
)
def test_the_right_version_from_a_failing_run_does_not_count(tmp_path, script):
    folder = script_suite(tmp_path, script, {"smoke.toml": RELEASE + "[version]", "one/case.toml": ""})
    smoke("run", folder).expect(1, "version: asked for its version")


@pytest.mark.parametrize(
    ("fault", "issue", "code", "phrase"),
    [
        ("segfault", 'check = "crash"\nmatches = "SIGSEGV"', 0, "Known issue: see the tracker"),
        ("segfault", 'check = "crash"\nmatches = "SIGILL"', 1, "This is not the known issue"),
        ("hollow-findings", 'check = "crash"', 1, "This is not the known issue"),
        (None, 'check = "crash"', 1, "passes, but is marked as a known issue"),
        ("segfault", 'check = "crash"\nreleases = ">=0.4"', 1, "SIGSEGV"),
        (None, 'check = "crash"\nreleases = ">=0.4"', 0, "1 passed"),
        ("segfault", 'check = "crash"\nvariants = ["crlf"]', 1, "SIGSEGV"),
    ],
)
def test_a_known_issue_excuses_only_itself(tmp_path, fault, issue, code, phrase):
    case = f'{CASE}[known_issue]\nreason = "see the tracker"\n{issue}'
    smoke("run", specimen_suite(tmp_path, fault, {"one/case.toml": case})).expect(code, phrase)


def test_the_first_case_runs_alone_and_the_rest_together(tmp_path):
    """b and c each wait for the other, and a fails if either has started."""
    script = """
        touch "$BOARD/$1"
        if [ $1 = a ]; then sleep 0.3; [ ! -e "$BOARD/b" ] && [ ! -e "$BOARD/c" ]; exit; fi
        until [ -e "$BOARD/b" ] && [ -e "$BOARD/c" ]; do sleep 0.02; done
    """
    files = {f"{name}/case.toml": f'args = ["{name}"]' for name in "abc"}
    folder = script_suite(
        tmp_path / "suite", script, {"smoke.toml": RELEASE + '[run]\npass_env = ["BOARD"]', **files}
    )
    smoke("run", folder, "--jobs", 2, env={"BOARD": tmp_path}).expect(0, "3 passed")


def test_the_token_reaches_neither_the_binary_nor_the_output(tmp_path):
    suite = f'[release]\nsource = "github:{REPOSITORY}"\n[platforms.{HERE}]\nasset = "{asset_name(HERE)}"\n'
    folder = write_files(tmp_path, {"smoke.toml": suite, "one/case.toml": "exit_code = 1"})
    with ReleaseServer(REPOSITORY, token="s3cret") as server:
        server.publish(TAG, {asset_name(HERE): b"#!/bin/sh\nenv >&2\n"})
        variables = {"GITHUB_API_URL": server.api_url, "GH_TOKEN": "s3cret"}
        done = smoke_json("run", folder, env=variables).expect(1)
        assert "TZ=UTC" in done.result["cases"][0]["evidence"]["stderr"]
        assert "s3cret" not in done.text + json.dumps(done.result)
        write_files(folder, {"smoke.toml": suite + '[run]\npass_env = ["GH_TOKEN"]'})
        smoke("run", folder, env=variables).expect(2, "never goes to the binary")


def test_the_rerun_command_reproduces_the_failure_and_keeps_its_folder(tmp_path):
    folder = specimen_suite(tmp_path / "my suite", files={"it's [odd]/case.toml": "exit_code = 5"})
    arguments = ["run", folder, "--from", build("hollow-findings"), "--release", "v2"]
    rerun = next(line for line in smoke(*arguments).stdout.splitlines() if "Rerun" in line and "odd" in line)
    done = smoke_json(*shlex.split(rerun)[2:], env={"TMPDIR": tmp_path}).expect(1)
    (case,) = done.result["cases"]
    assert (case["case"], done.result["release"]) == ("it's [odd]", "v2")
    assert Path(case["kept"], "repo").is_dir()


def test_a_binarys_output_stays_text(tmp_path):
    script = r"printf '\033[2J\033c\r::error::a\n  ::stop-commands::b\nx ##[error]c \377\n' >&2; exit 1"
    done = smoke_json("run", script_suite(tmp_path, script, {"one/case.toml": ""})).expect(1, r"\x1bc")
    assert "\x1b" not in done.text
    assert "##[" not in done.text
    assert not any(line.lstrip().startswith("::") for line in done.text.splitlines())


MANY = [f"more-{number:02}" for number in range(40)]  # enough to be shared among processes


def test_many_cases_are_judged_in_other_processes_and_listed_in_order(tmp_path):
    script = 'echo $PPID >> "$BOARD"; case $1 in *7) kill -SEGV $$;; esac'
    files = {f"{name}/case.toml": f'args = ["{name}"]' for name in MANY}
    folder = script_suite(tmp_path, script, {"smoke.toml": RELEASE + '[run]\npass_env = ["BOARD"]', **files})
    done = smoke_json("run", folder, "--jobs", "2", env={"BOARD": tmp_path / "board"}).expect(1, "SIGSEGV")
    assert list(done.verdicts().items()) == [(name, "fail" if name[-1] == "7" else "pass") for name in MANY]
    first, *rest = (tmp_path / "board").read_text().split()
    assert len(rest) == len(MANY) - 1
    assert first not in rest


def test_a_process_that_dies_loses_no_failure_and_its_case_is_run_again(tmp_path):
    script = """
        case $1 in
        more-00) ;;
        more-01) mkdir "$BOARD" && echo $PPID > "$BOARD/pid" && exit 5;;
        *) until [ -s "$BOARD/pid" ]; do sleep 0.01; done
           [ $(cat "$BOARD/pid") = $PPID ] && touch "$BOARD/killed" && kill -KILL $PPID
           until [ -e "$BOARD/killed" ]; do sleep 0.01; done;;
        esac; exit 0"""
    files = {f"{name}/case.toml": f'args = ["{name}"]' for name in MANY}
    folder = script_suite(tmp_path, script, {"smoke.toml": RELEASE + '[run]\npass_env = ["BOARD"]', **files})
    (temp := tmp_path / "temp").mkdir()
    done = smoke_json("run", folder, "--jobs", "2", env={"BOARD": tmp_path / "board", "TMPDIR": temp})
    assert done.expect(1).verdicts() == dict.fromkeys(MANY, "pass") | {"more-01": "fail"}


@pytest.mark.parametrize(
    ("interrupt", "more"),
    [(signal.SIGINT, []), (signal.SIGTERM, []), (signal.SIGHUP, []), (signal.SIGINT, MANY)],
)
def test_an_interrupt_kills_the_cases_and_leaves_nothing(tmp_path, interrupt, more):
    script = '[ $1 = a ] && exit; sleep 300 & echo $! > "$BOARD/$1.tmp"; mv "$BOARD/$1.tmp" "$BOARD/$1"; wait'
    files = {f"{name}/case.toml": f'args = ["{name}"]\ntimeout = 300' for name in [*"abcd", *more]}
    folder = script_suite(
        tmp_path / "suite", script, {"smoke.toml": RELEASE + '[run]\npass_env = ["BOARD"]', **files}
    )
    (tmp_path / "temp").mkdir()
    command = [
        sys.executable,
        "-m",
        "harness",
        "run",
        folder,
        "--jobs",
        "2",
        "--json",
        tmp_path / "result.json",
    ]
    variables = os.environ | {"BOARD": str(tmp_path), "TMPDIR": str(tmp_path / "temp")}
    with subprocess.Popen(
        command, env=variables, stderr=subprocess.PIPE, text=True, preexec_fn=_heed_ctrl_c
    ) as run:
        while not ((tmp_path / "b").exists() and (tmp_path / "c").exists()):
            assert run.poll() is None
            time.sleep(0.02)
        run.send_signal(interrupt)
        assert (run.communicate(timeout=60)[1], run.returncode) == ("Interrupted.\n", 130)
    for name in "bc":
        state = subprocess.run(
            ["ps", "-o", "stat=", "-p", (tmp_path / name).read_text().strip()], capture_output=True
        )
        assert state.stdout.strip()[:1] in (b"", b"Z")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b", "c", "suite", "temp"]
    assert list((tmp_path / "temp").iterdir()) == []


def _heed_ctrl_c():
    for number in (signal.SIGINT, signal.SIGHUP):  # a background job inherits them ignored
        signal.signal(number, signal.SIG_DFL)


def test_a_full_disk_is_no_verdict_and_keeps_the_last_result_whole(tmp_path):
    folder = specimen_suite(tmp_path, files={"one/repo/big.txt": "x" * 10_000})
    smoke("run", folder, "--json", tmp_path / "result.json").expect(0)
    before = (tmp_path / "result.json").read_bytes()
    done = subprocess.run(
        [sys.executable, "-m", "harness", "run", folder, "--json", tmp_path / "result.json"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "File too large" in done.stdout, "Traceback" in done.stderr) == (3, True, False)
    assert (tmp_path / "result.json").read_bytes() == before


def test_an_unwritable_cache_is_no_verdict(tmp_path):
    folder = specimen_suite(tmp_path, files={"cache": "a file in the folder's place"})
    smoke("run", folder, env={"NATIVE_SMOKE_CACHE": tmp_path / "cache"}).expect(3, "NATIVE_SMOKE_CACHE")


def test_a_first_run_prints_nothing_on_stderr(tmp_path):
    assert smoke("run", specimen_suite(tmp_path), env={"NATIVE_SMOKE_CACHE": tmp_path / "cache"}).stderr == ""


def test_four_runs_share_one_cold_cache(tmp_path):
    command = [sys.executable, "-m", "harness", "run", DOCSWATCHER, "--case", "two-places"]
    with stand_in() as variables:
        variables = os.environ | variables | {"NATIVE_SMOKE_CACHE": str(tmp_path)}
        runs = [subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL) for _ in range(4)]
        assert [run.wait() for run in runs] == [0] * 4


def test_a_terminal_gets_progress(tmp_path):
    reader, terminal = os.openpty()
    with stand_in() as variables:
        variables = (
            os.environ | variables | {"NATIVE_SMOKE_CACHE": str(tmp_path), "TERM": "xterm", "COLUMNS": "100"}
        )
        command = [sys.executable, "-m", "harness", "run", DOCSWATCHER, "--case", "*-places"]
        subprocess.run(
            command, env=variables, stdout=subprocess.DEVNULL, stderr=terminal, check=True, timeout=60
        )
    shown = os.read(reader, 100_000).decode(errors="replace")
    os.close(reader)
    os.close(terminal)
    assert asset_name(HERE) in shown
    assert "2/2" in shown


def test_the_green_path_imports_nothing_slow(tmp_path):
    folder = specimen_suite(
        tmp_path, files={"smoke.toml": ONE_PLACE["smoke.toml"] + '\nschema = "s.json"', "s.json": "{}"}
    )
    smoke("run", folder).expect(0)
    imports = smoke("run", folder, env={"PYTHONPROFILEIMPORTTIME": 1}).expect(0, "jsonschema_rs").stderr
    names = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert not names & {
        "lief",
        "docker",
        "requests",
        "jsonschema",
        "jsonpath_rfc9535",
        "rich",
        "jinja2",
        "pytest",
    }


@pytest.mark.qemu
@pytest.mark.parametrize("command", ["run", "inspect"])
def test_min_cpu_is_proven_by_running_where_the_file_does_not_state_it(tmp_path, command):
    need(HERE == "linux-x64" and which("qemu-x86_64"), "needs qemu-user on x64")
    files = {"smoke.toml": RELEASE + 'min_cpu = "x86-64-v2"\n' + RUN + REPORT + "tripwire = false"}
    folder = specimen_suite(tmp_path, files=files)
    smoke(command, folder).expect(0, "format, min_cpu")
    smoke(command, folder, "--from", build(flags=["-mcpu=x86_64_v3"])).expect(
        1, "emulated x86-64-v2", "SIGILL"
    )
    smoke(command, folder, env={"PATH": tmp_path}).expect(3, "does not state its needs", "qemu")
