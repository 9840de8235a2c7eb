"""The host runner on Windows, with Python itself as the binary."""

import ctypes
import json
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.errors import NoVerdict
from harness.run.launch import Invocation
from harness.suite.case import Slowdown
from harness.tree import Entry
from tests.run.running import eventually, program, run, run_once, runner_for

SLEEPER = """
import subprocess, sys, time
child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"], stdout=sys.stdout,
                         creationflags=subprocess.DETACHED_PROCESS | subprocess.CREATE_NEW_PROCESS_GROUP)
print(child.pid, flush=True)
"""


@pytest.fixture
def python():
    with runner_for(sys.executable) as runner:
        yield runner


def code(text, **fields):
    return Invocation(command=("{binary}", "-S", "-c", text), **fields)


def py(runner, text, **fields):
    return run(runner, code(text).command, **fields)


def has_died(pid):
    kernel, synchronize = ctypes.windll.kernel32, 0x100000
    handle = kernel.OpenProcess(synchronize, False, int(pid))
    return not handle or kernel.WaitForSingleObject(handle, 30_000) == 0


def test_bytes_are_exact_and_large_input_does_not_deadlock(python):
    echo = r"""
import shutil, sys
shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)
sys.stderr.buffer.write(b"\xff\n\x1a\r\n")
sys.exit(300)
"""
    text = "é\n" * 200_000
    seen = py(python, echo, stdin=text, slow_reader=True)
    assert (seen.stdout, seen.stderr, seen.exit_code) == (text.encode(), b"\xff\n\x1a\r\n", 300)


def test_the_environment_is_clean_and_its_names_ignore_case(python, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "secret")
    show = "import json, os; print(json.dumps(dict(os.environ))); os.listdir(os.environ['APPDATA'])"
    seen = py(python, show, env={"tz": "JST-9", "Tmp": None})
    found = json.loads(seen.stdout)
    assert not {"GH_TOKEN", "PYTHONPATH", "TMP"} & set(found)
    assert (found["TZ"], found["SYSTEMROOT"], seen.exit_code) == ("JST-9", os.environ["SYSTEMROOT"], 0)
    assert {"PATH", "PATHEXT", "COMSPEC"} <= set(found)
    for name in ("USERPROFILE", "HOME", "APPDATA", "LOCALAPPDATA", "TEMP"):
        assert Path(found[name]).is_relative_to(seen.scratch)


def test_paths_in_stdin_keep_json_valid(python):
    check = "import json, os, sys; print(os.path.samefile(json.load(sys.stdin.buffer), '.'))"
    seen = py(python, check, stdin='"{repo}"', parent_folder="naïve 日本", files={"a/b": Entry(b"\n")})
    assert seen.stdout.strip() == b"True"
    assert seen.windows
    assert seen.repo.endswith("\\naïve 日本\\repo")
    assert seen.before["a/b"] == seen.after["a/b"] == Entry(b"\n")


def test_a_child_that_keeps_the_pipe_dies_and_is_no_timeout(python):
    seen = py(python, SLEEPER)
    assert (seen.exit_code, seen.timed_out) == (0, None)
    assert has_died(seen.stdout)
    assert not Path(seen.scratch).exists()


def test_a_timeout_kills_the_tree(python):
    seen = py(python, SLEEPER + "time.sleep(600)", timeout=4)
    assert (seen.timed_out, seen.exit_code, seen.signal) == (4, None, None)
    assert has_died(seen.stdout)


def test_abort_kills_the_tree(python, tmp_path):
    note = tmp_path / "pid"
    text = SLEEPER + f"print(child.pid, file=open({str(note)!r}, 'w'), flush=True); time.sleep(600)"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(py, python, text, timeout=600)
        assert eventually(lambda: note.exists() and note.read_text())
        python.abort()
        with pytest.raises(NoVerdict, match="interrupted"):
            running.result()
    assert has_died(note.read_text())


def test_a_flood_is_cut_and_killed(python):
    seen = py(python, "while True: print('y' * 999)", max_output=100)
    assert (seen.flooded, seen.stdout, seen.timed_out) == ("stdout", b"y" * 100, None)


def test_a_real_crash_is_named(python):
    seen = py(python, "import faulthandler; faulthandler._read_null()")
    assert (seen.signal, seen.exit_code) == ("STATUS_ACCESS_VIOLATION (0xC0000005)", None)


def test_a_status_is_an_exit_code_or_a_crash(python):
    ending = "import ctypes; ctypes.windll.kernel32.ExitProcess({})"
    assert py(python, ending.format(-1)).exit_code == -1
    assert py(python, ending.format(0xC0001234)).signal == "an error status (0xC0001234)"


def test_a_missing_dll_is_a_failed_start(tmp_path):
    lonely = program(tmp_path, Path(sys.executable).read_bytes().replace(b"python3", b"absent3"))
    assert "STATUS_DLL_NOT_FOUND" in run_once(lonely.rename(lonely.with_suffix(".exe"))).start_error


def test_a_file_that_is_no_program_is_a_failed_start(tmp_path):
    broken = program(tmp_path, b"<html>not found</html>" * 20)
    assert "wrong format" in run_once(broken.rename(broken.with_suffix(".exe"))).start_error


def test_other_programs_are_found_without_their_extension(python):
    with python.open({}) as workspace:
        workspace.run(Invocation(command=("cmd", "/c", "mkdir", "made")))
        assert workspace.run(code("import os; os.listdir('made')")).exit_code == 0
    with pytest.raises(NoVerdict, match="no-such-program was not found"):
        run(python, ("no-such-program",))
    assert "no such file" in run(python, ("{repo}/unbuilt",)).start_error


def test_nobody_reads_a_closed_stdout(python):
    seen = py(python, "import os; os.write(1, b'lost')", closed_stdout=True)
    assert (seen.exit_code, seen.stdout) == (1, b"")
    assert re.search(b"OSError|BrokenPipeError", seen.stderr)


def test_read_only_and_locked_files_are_removed(python):
    lock = """
import os, subprocess, sys
open("read-only", "w").close()
os.chmod("read-only", 0o444)
held = open(os.environ["TEMP"] + "/held", "w")
subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"], stdout=held, stderr=held)
"""
    seen = py(python, lock)
    assert (seen.exit_code, list(seen.after)) == (0, ["read-only"])
    assert not Path(seen.scratch).exists()


def test_a_run_can_be_paused_and_goes_on(python):
    seen = py(python, "print('done')", slowdown=Slowdown(pauses=((0.001, 1),), other_cores=True))
    assert (seen.exit_code, seen.stdout.strip(), seen.seconds > 0.9) == (0, b"done", True)


def test_a_batch_file_passes_on_its_arguments_as_they_are(tmp_path):
    shim = tmp_path / "a b" / "tool.cmd"
    shim.parent.mkdir()
    shim.write_text(f'@"{sys.executable}" -S -c "import sys; print(ascii(sys.argv[1:]))" %*\n')
    words = ["plain", "", "a b", "x&echo>made", "a|b", "^<(", 'say "a & b"', "C:\\a b\\", "k=v;w", "!A!"]
    with runner_for(shim) as runner:
        assert run(runner, ("{binary}", *words)).stdout.decode().strip() == ascii(words)
        with pytest.raises(NoVerdict, match="line break"):
            run(runner, ("{binary}", "a\nb"))
