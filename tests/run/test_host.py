import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.errors import NoVerdict
from harness.interrupts import ending_like_ctrl_c
from harness.run import posix
from harness.run.launch import Invocation
from harness.suite.case import Slowdown
from harness.tree import Entry
from specimen.build import build
from testkit.services import need
from tests.run.running import ROOT, eventually, has_died, program, run, run_once, runner_for, script, sh

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux")


@pytest.fixture
def scratch_parent(tmp_path, monkeypatch):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "link"))
    return tmp_path / "real"


@pytest.fixture(params=["pidfd", "portable"])
def shell(request, monkeypatch, scratch_parent):
    if request.param == "portable":
        monkeypatch.setattr(posix, "_exit_descriptor", lambda pid: None)
    with runner_for("/bin/sh") as runner:
        yield runner
    assert list(scratch_parent.iterdir()) == []


def variables(**fields):
    with runner_for("/usr/bin/env") as runner:
        seen = run(runner, command=("{binary}",), **fields)
    return seen, dict(line.split("=", 1) for line in seen.stdout.decode().splitlines())


@linux_only
def test_the_environment_is_clean(monkeypatch, scratch_parent):
    monkeypatch.setenv("GH_TOKEN", "secret")
    seen, found = variables()
    home, temp = f"{seen.scratch}/home", f"{seen.scratch}/tmp"
    assert found == {"HOME": home, "TMPDIR": temp, "LANG": "C.UTF-8", "TZ": "UTC", "PATH": os.environ["PATH"]}
    assert Path(seen.scratch).parent == scratch_parent


def test_a_variable_can_be_changed_or_taken_away():
    _, found = variables(env={"HOME": None, "TZ": "Asia/Tokyo"})
    assert "HOME" not in found
    assert found["TZ"] == "Asia/Tokyo"


def test_a_temp_folder_in_a_checkout_is_passed_over(scratch_parent):
    (scratch_parent.parent / ".git").mkdir()
    seen, _ = variables()
    assert not Path(seen.scratch).is_relative_to(scratch_parent)


def test_children_die_after_a_normal_exit(shell):
    assert has_died(sh(shell, "sleep 600 > /dev/null 2>&1 & echo $!").stdout)


def test_output_of_a_child_just_after_the_exit_is_kept(shell, monkeypatch):
    monkeypatch.setattr(posix, "LINGER", 30)
    assert sh(shell, "(sleep 0.05; echo late) & echo early").stdout == b"early\nlate\n"


@linux_only
@pytest.mark.parametrize(
    ("start", "redirect", "then"),
    [
        pytest.param("env -i setsid", "> /dev/null 2>&1", "", id="a daemon that kept nothing of the run"),
        pytest.param("setsid", "", "", id="one that holds the pipes"),
        pytest.param("setsid", "> /dev/null 2>&1", "yes >&2", id="one whose parent is killed"),
    ],
)
def test_a_child_that_left_the_group_dies_too(shell, start, redirect, then):
    asleep = "until grep -q '(sleep) S' /proc/$!/stat; do :; done"
    seen = sh(shell, f"{start} sleep 600 {redirect} & {asleep}; echo $!; {then}", max_output=100)
    assert has_died(seen.stdout)


@pytest.mark.parametrize(
    "litter",
    [
        "true",
        'touch "$HOME/.seen"',
        'mkdir "$TMPDIR/seen"',
        "touch ../seen",
        "echo 1 > {report}",
        'chmod 500 "$HOME"',
        'rmdir "$HOME"; ln -s tmp "$HOME"',
        "cd ..; rm -r repo; ln -s home repo",
    ],
)
def test_no_run_sees_a_trace_of_the_one_before(shell, litter):
    look = "pwd; cd ..; find . | sort; ls -ld home tmp | cut -c1-10"
    first = sh(shell, f"({look}); touch made; {litter}").stdout.splitlines()
    second = sh(shell, look).stdout.splitlines()
    assert first[0] != second[0]
    assert first[1:] == second[1:]


def test_a_timeout_kills_the_tree(shell):
    seen = sh(shell, "sleep 600 & echo $!; exec >&- 2>&-; wait", timeout=1)
    assert seen.timed_out == 1
    assert has_died(seen.stdout)


def test_a_child_that_missed_the_end_of_a_pause_goes_on(shell, monkeypatch, tmp_path):
    """The kernel loses that signal only now and then, so here the child stops itself after it was sent."""
    killpg, sent, resumed = os.killpg, [], tmp_path / "resumed"

    def send(group, number):
        killpg(group, number)
        sent.append(number)
        if sent.count(signal.SIGCONT) == 2:  # one starts the run, and one ends the pause
            resumed.touch()

    monkeypatch.setattr(os, "killpg", send)
    text = f"until [ -e {resumed} ]; do sleep 0.01; done; sh -c 'kill -STOP $$'; echo done"
    seen = sh(shell, text, timeout=10, slowdown=Slowdown(pauses=((0, 0),)))
    assert (seen.timed_out, seen.stdout) == (None, b"done\n")


def test_a_bystander_survives(shell, tmp_path):
    ready, go = tmp_path / "ready", tmp_path / "go"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(sh, shell, f"pwd > {ready}; until [ -e {go} ]; do sleep 0.01; done")
        assert eventually(lambda: ready.exists() and ready.read_text())
        echo = ["sh", "-c", "cat; exit $?"]
        with subprocess.Popen(echo, cwd=ready.read_text().strip(), stdin=subprocess.PIPE) as bystander:
            go.touch()
            running.result()
    assert bystander.returncode == 0


def test_so_does_one_that_another_thread_starts_at_the_same_moment(shell, monkeypatch):
    popen, bystanders = posix.popen, []

    def meanwhile(launch, **options):
        started = popen(launch, **options)
        bystanders.append(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
        return started

    monkeypatch.setattr(posix, "popen", meanwhile)
    sh(shell, "true")
    bystanders[0].communicate()
    assert bystanders[0].returncode == 0


def test_abort_kills_what_runs_and_starts_nothing_more(shell, tmp_path):
    note = tmp_path / "pid"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(sh, shell, f"sleep 600 & echo $! > {note}; wait", timeout=600)
        assert eventually(lambda: note.exists() and note.read_text())
        shell.abort()
        with pytest.raises(NoVerdict, match="interrupted"):
            running.result()
    assert has_died(note.read_text())
    with pytest.raises(NoVerdict, match="interrupted"):
        sh(shell, ":")


def test_ctrl_c_in_the_running_thread_cleans_up(shell, tmp_path):
    note = tmp_path / "pid"

    def interrupt():
        eventually(lambda: note.exists() and note.read_text())
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        sh(shell, f"sleep 0.1; sleep 600 & echo $! > {note}; wait")
    signal.signal(signal.SIGUSR1, previous)
    assert has_died(note.read_text())


def test_a_slow_reader_lets_the_pipe_fill(monkeypatch):
    monkeypatch.setattr("harness.run.runner.SLOW_READER_DELAY", 30)  # it ends when the program does
    writer = """
import os, time
os.set_blocking(1, False)
os.write(1, bytes(9_999_999))
time.sleep(0.1)
os.write(1, bytes(4096))
"""
    with runner_for(sys.executable) as runner:
        seen = run(runner, command=("{binary}", "-c", writer), slow_reader=True)
    assert b"BlockingIOError" in seen.stderr
    assert 0 < len(seen.stdout) < 9_999_999


def test_a_deleted_scratch_folder_is_an_observation(shell):
    seen = sh(shell, 'rm -r "$(dirname {repo})"', files={"a": Entry()})
    assert (seen.exit_code, seen.after) == (0, {})


@linux_only
def test_locked_folders_are_read_and_removed():
    """Root ignores permissions, so it first gives up that power."""
    check = """
import os
from tests.run.running import runner_for, sh
with runner_for("/bin/sh") as runner:
    seen = sh(runner, "mkdir -p a/b; echo x > a/b/c; chmod 0 a/b/c a/b a ~ .. .")
assert seen.after["a/b/c"].data == b"x\\n", seen
assert not os.path.exists(seen.scratch)
"""
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    subprocess.run([*powerless, sys.executable, "-c", check], cwd=ROOT, check=True)


def test_scripts_written_by_parallel_runs_all_start(shell):
    files = {"run": Entry(b"#!/bin/sh\n", executable=True)}
    with ThreadPoolExecutor(8) as pool:
        assert {seen.exit_code for seen in pool.map(lambda _: run(shell, ("./run",), files), range(60))} == {
            0
        }


@linux_only
def test_a_program_that_is_briefly_open_for_writing_starts(shell):
    with shell.open({"sh": Entry(Path("/bin/sh").read_bytes(), executable=True)}) as workspace:
        repo = workspace.run(script(":")).repo
        with Path(repo, "sh").open("ab") as writer:
            threading.Timer(0.05, writer.close).start()
            assert workspace.run(Invocation(command=("./sh", "-c", ":"))).exit_code == 0


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"#!/no/such/shell -e\n", "the interpreter '/no/such/shell'"),
        (b"#!/bin/sh\r\n", r"the interpreter '/bin/sh\r'"),
        (b"MZ\x90\0 not for this system", "wrong format"),
    ],
)
def test_a_file_that_cannot_start_is_explained(tmp_path, content, reason):
    seen = run_once(program(tmp_path, content))
    assert reason in seen.start_error
    assert seen.exit_code is None


@linux_only
def test_a_missing_loader_is_named(tmp_path):
    binary = program(tmp_path, build().read_bytes().replace(b"/ld-linux", b"/ld-other"))
    assert "it needs the loader /lib" in (reason := run_once(binary).start_error)
    assert "/ld-other" in reason


def test_a_missing_exec_bit_is_the_binarys_fault(tmp_path):
    binary = program(tmp_path, b"#!/bin/sh\n")
    binary.chmod(0o644)
    assert "not marked executable" in run_once(binary).start_error


@linux_only
def test_a_noexec_temp_folder_does_not_keep_the_binary_from_starting(tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]
    can_mount = (
        shutil.which("unshare") and subprocess.run([*private, "true"], capture_output=True).returncode == 0
    )
    need(can_mount, "no private mount can be made here")
    mount = 'mount -t tmpfs -o noexec tmpfs "$0" && TMPDIR="$0" exec "$@"'
    check = "import sys; from tests.run.running import run_once; print(run_once(sys.argv[1]).exit_code)"
    command = [*private, "sh", "-c", mount, tmp_path, sys.executable, "-c", check, build()]
    assert subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout == "0\n"


@linux_only
def test_a_fat_harness_does_not_inflate_the_peak_memory():
    ballast = b"x" * 200_000_000
    small = run_once(build("slow")).peak_memory
    brief = run_once(build()).peak_memory
    assert 0 < small < len(ballast) / 10
    assert brief is None or brief < len(ballast) / 10


def test_a_hungry_binary_shows_in_the_peak_memory():
    check = "import sys; from tests.run.running import run_once; print(run_once(sys.argv[1]).peak_memory)"
    lean_harness = subprocess.run(
        [sys.executable, "-c", check, build("memory-hog")], cwd=ROOT, capture_output=True
    )
    assert 200e6 < int(lean_harness.stdout) < 400e6


def test_a_signal_just_as_the_binary_starts_ends_it(monkeypatch):
    started = []
    start = posix.popen

    def start_and_interrupt(*args, **options):
        started.append(start(*args, **options))
        signal.raise_signal(signal.SIGTERM)
        return started[0]

    monkeypatch.setattr(posix, "popen", start_and_interrupt)
    with ending_like_ctrl_c(), runner_for("/bin/sh") as runner, pytest.raises(KeyboardInterrupt):
        sh(runner, "exec sleep 50")
    assert started[0].poll() == -signal.SIGKILL
