"""What every runner must observe alike: each test runs on the host and in a container."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import tree
from harness.errors import NoVerdict, SuiteError
from harness.run.host import remove_scratch
from harness.run.runner import Unsupported
from harness.tree import FOLDER, Entry
from testkit.images import image
from tests.run.running import program, run, runner_for, script, sh


@pytest.fixture(scope="module", params=["host", pytest.param("container", marks=pytest.mark.docker)])
def shell(request, tmp_path_factory):
    binary = program(tmp_path_factory.mktemp("shell"), b'#!/bin/sh\nexec /bin/sh "$@"\n')
    with pytest.MonkeyPatch.context() as patch:
        options = {}
        if request.param == "container":
            address = request.getfixturevalue("docker_host")
            patch.setenv("DOCKER_HOST", address)
            options = {"image": image(address, "busybox"), "user": 4711, "read_only": True}
        with runner_for(binary, **options) as runner:
            yield runner


def test_bytes_and_exit_code_are_exact(shell):
    seen = sh(shell, r"printf 'a\377\000\r\n'; printf '\376b' >&2; exit 7")
    assert (seen.stdout, seen.stderr, seen.exit_code) == (b"a\xff\0\r\n", b"\xfeb", 7)
    assert (seen.signal, seen.timed_out, seen.flooded, seen.report_file) == (None, None, None, None)
    assert seen.command[0] == seen.binary
    assert not shell.emulated


def test_placeholders_are_filled_everywhere(shell):
    text = 'pwd; echo "$WHERE"; cat; echo {other}; echo done > {report}'
    seen = sh(shell, text, env={"WHERE": "{repo}/x"}, stdin="{repo} é\n", parent_folder="tmp")
    assert seen.stdout.decode().splitlines() == [seen.repo, f"{seen.repo}/x", f"{seen.repo} é", "{other}"]
    assert seen.repo.startswith(seen.scratch)
    assert seen.repo.endswith("/tmp/repo")
    assert (seen.report_file, seen.after) == (b"done\n", {})


def test_large_input_and_output_do_not_deadlock(shell):
    text = "0123456789abcdef" * 200_000
    assert sh(shell, "cat", stdin=text).stdout == text.encode()


def test_input_need_not_be_read(shell):
    assert sh(shell, "exit 0", stdin="x" * 5_000_000).exit_code == 0


def test_commands_share_the_copy_and_the_home(shell):
    files = {
        "src/ü.py": Entry(b"\xff"),
        "run": Entry(b"#!/bin/sh\n", executable=True),
        "to": Entry(b"run", "link"),
    }
    with shell.open(files) as workspace:
        workspace.run(script("echo 1 > made; echo 2 > ~/h; echo 3 > $TMPDIR/t; echo 4 > {report}"))
        between = workspace.snapshot()
        text = "./run && cat ~/h $TMPDIR/t; rm to; ln made twin; mkfifo pipe"
        seen = workspace.run(script(text, report_name="second.json"))
        after = workspace.snapshot()
    assert (seen.stdout, seen.report_file) == (b"2\n3\n", None)
    assert between == files | {"src": FOLDER, "made": Entry(b"1\n")}
    kept = {name: entry for name, entry in between.items() if name != "to"}
    assert after == kept | {"twin": Entry(b"1\n"), "pipe": Entry(kind="special")}


def test_an_untouched_copy_ends_as_it_began(shell):
    seen = sh(shell, ":", files={"a/b/c": Entry(b"x")}, parent_folder="naïve 日本")
    assert seen.before == seen.after == {"a": FOLDER, "a/b": FOLDER, "a/b/c": Entry(b"x")}


def test_a_missing_program_of_another_maker_is_no_verdict(shell):
    with pytest.raises(NoVerdict, match="no-such-program"):
        run(shell, ("no-such-program",))


@pytest.mark.parametrize("built", ["{repo}/a.out", "./a.out", "./unmarked"])
def test_a_program_that_the_tool_failed_to_build_does_not_start(shell, built):
    seen = run(shell, (built,), files={"unmarked": Entry(b"#!/bin/sh\n")})
    assert re.search("no such file|permission denied", seen.start_error)


def test_nobody_reads_a_closed_stdout(shell):
    seen = sh(shell, "echo before >&2; echo lost; echo after >&2", closed_stdout=True)
    assert (seen.signal, seen.stdout, seen.stderr) == ("SIGPIPE", b"", b"before\n")
    assert seen.command[0] == seen.binary


def test_a_page_size_that_cannot_be_had_is_not_passed_over(shell):
    with pytest.raises(Unsupported):
        sh(shell, ":", page_size=16384)


def test_a_signal_is_named(shell):
    seen = sh(shell, "kill -ABRT $$")
    assert (seen.exit_code, seen.signal, seen.after) == (None, "SIGABRT", {})


def test_a_timeout_is_not_a_signal(shell):
    seen = sh(shell, "trap '' TERM; sleep 600", timeout=0.2)
    assert (seen.timed_out, seen.exit_code, seen.signal, seen.out_of_memory) == (0.2, None, None, False)


def test_a_flood_is_cut_and_killed(shell):
    seen = sh(shell, "yes >&2", max_output=1000)
    assert (seen.flooded, seen.stderr, seen.timed_out) == ("stderr", b"y\n" * 500, None)


def test_a_report_file_has_the_same_limit_as_a_stream(shell):
    seen = sh(shell, "printf 1234; head -c 3000000 /dev/zero > {report}", max_output=4)
    assert (seen.flooded, seen.stdout, seen.report_file) == ("the report file", b"1234", b"\0" * 4)


def test_a_copy_that_outgrows_the_limit_is_not_read(shell, monkeypatch):
    monkeypatch.setattr(tree, "MAX_TREE_BYTES", 1000)
    assert sh(shell, "head -c 3000000 /dev/zero > big").after is None


def test_a_child_that_keeps_the_pipe_open_is_no_timeout(shell):
    seen = sh(shell, "sleep 600 & echo done")
    assert (seen.exit_code, seen.stdout, seen.timed_out) == (0, b"done\n", None)


def test_a_replaced_copy_and_report_are_not_followed(shell):
    seen = sh(shell, "cd ..; rm -r repo; ln -s /bin repo; mkfifo {report}", files={"a": Entry()})
    assert (seen.exit_code, seen.after, seen.report_file, seen.flooded) == (0, {}, None, None)


def test_keep_temp_leaves_the_copy_on_this_machine(shell):
    with shell.open({}, keep_temp=True) as workspace:
        workspace.run(script("echo kept > note"))
    assert Path(workspace.kept, "repo/note").read_text() == "kept\n"
    remove_scratch(workspace.kept)


def test_parallel_runs_share_nothing(shell):
    def log(number):
        return sh(shell, f"echo {number} >> ~/log; cat ~/log").stdout

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(log, range(3))) == [b"0\n", b"1\n", b"2\n"]


@pytest.mark.parametrize(
    "fields", [{"command": ("{binary}", "\0")}, {"command": ("{binary}",), "env": {"A=B": ""}}]
)
def test_what_no_process_can_be_given_is_a_suite_error(shell, fields):
    with pytest.raises(SuiteError):
        run(shell, **fields)
