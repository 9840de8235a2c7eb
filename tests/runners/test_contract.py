"""What every runner must observe alike: each test runs on the host and in a container."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import tree
from harness.errors import NoVerdict, SuiteError
from harness.runners.base import Invocation
from harness.runners.scratch import remove_scratch
from harness.tree import FOLDER, Entry
from tests.runners.running import program, runner_for, script
from tests.support.images import image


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
    seen = shell.run(script(r"printf 'a\377\000\r\n'; printf '\376b' >&2; exit 7"))
    assert (seen.stdout, seen.stderr, seen.exit_code) == (b"a\xff\0\r\n", b"\xfeb", 7)
    assert (seen.signal, seen.timed_out, seen.flooded, seen.report_file) == (None, None, None, None)
    assert seen.command[0] == seen.binary
    assert not shell.emulated


def test_placeholders_are_filled_everywhere(shell):
    text = 'pwd; echo "$WHERE"; cat; echo {other}; echo done > {report}'
    seen = shell.run(script(text, env={"WHERE": "{repo}/x"}, stdin="{repo} é\n", parent_folder="tmp"))
    assert seen.stdout.decode().splitlines() == [seen.repo, f"{seen.repo}/x", f"{seen.repo} é", "{other}"]
    assert seen.repo.startswith(seen.scratch)
    assert seen.repo.endswith("/tmp/repo")
    assert (seen.report_file, seen.after) == (b"done\n", {})


def test_large_input_and_output_do_not_deadlock(shell):
    text = "0123456789abcdef" * 200_000
    assert shell.run(script("cat", stdin=text)).stdout == text.encode()


def test_input_need_not_be_read(shell):
    assert shell.run(script("exit 0", stdin="x" * 5_000_000)).exit_code == 0


def test_the_copy_is_recorded_after_setup_and_at_the_end(shell):
    files = {
        "src/ü.py": Entry(b"\xff"),
        "run": Entry(b"#!/bin/sh\n", executable=True),
        "to": Entry(b"run", "link"),
    }
    setup = (("{binary}", "-c", "echo 1 > made; echo 2 > ~/h; echo 3 > $TMPDIR/t"),)
    seen = shell.run(
        script("./run && cat ~/h $TMPDIR/t; rm to; ln made twin; mkfifo pipe", files=files, setup=setup)
    )
    assert seen.stdout == b"2\n3\n"
    assert seen.before == files | {"src": FOLDER, "made": Entry(b"1\n")}
    kept = {name: entry for name, entry in seen.before.items() if name != "to"}
    assert seen.after == kept | {"twin": Entry(b"1\n"), "pipe": Entry(kind="special")}


def test_an_untouched_copy_ends_as_it_began(shell):
    seen = shell.run(script(":", files={"a/b/c": Entry(b"x")}, parent_folder="naïve 日本"))
    assert seen.before == seen.after == {"a": FOLDER, "a/b": FOLDER, "a/b/c": Entry(b"x")}


def test_a_failed_setup_stops_the_case(shell):
    seen = shell.run(script("echo main", setup=(("sh", "-c", "echo no >&2; exit 4"),)))
    assert (seen.in_setup, seen.exit_code, seen.stdout, seen.stderr) == (True, 4, b"", b"no\n")


def test_a_missing_setup_program_is_no_verdict(shell):
    with pytest.raises(NoVerdict, match="no-such-program"):
        shell.run(script(":", setup=(("no-such-program",),)))


def test_a_signal_is_named(shell):
    seen = shell.run(script("kill -ABRT $$"))
    assert (seen.exit_code, seen.signal, seen.after) == (None, "SIGABRT", {})


def test_a_timeout_is_not_a_signal(shell):
    seen = shell.run(script("trap '' TERM; sleep 600", timeout=0.2))
    assert (seen.timed_out, seen.exit_code, seen.signal, seen.out_of_memory) == (0.2, None, None, False)


def test_a_flood_is_cut_and_killed(shell):
    seen = shell.run(script("yes >&2", max_output=1000))
    assert (seen.flooded, seen.stderr, seen.timed_out) == ("stderr", b"y\n" * 500, None)


def test_a_report_file_has_the_same_limit_as_a_stream(shell):
    seen = shell.run(script("printf 1234; head -c 3000000 /dev/zero > {report}", max_output=4))
    assert (seen.flooded, seen.stdout, seen.report_file) == ("the report file", b"1234", b"\0" * 4)


def test_a_copy_that_outgrows_the_limit_is_a_flood(shell, monkeypatch):
    monkeypatch.setattr(tree, "MAX_TREE_BYTES", 1000)
    assert shell.run(script("head -c 3000000 /dev/zero > big")).flooded == "the copy"


def test_a_child_that_keeps_the_pipe_open_is_no_timeout(shell):
    seen = shell.run(script("sleep 600 & echo done"))
    assert (seen.exit_code, seen.stdout, seen.timed_out) == (0, b"done\n", None)


def test_a_replaced_copy_and_report_are_not_followed(shell):
    seen = shell.run(script("cd ..; rm -r repo; ln -s /bin repo; mkfifo {report}", files={"a": Entry()}))
    assert (seen.exit_code, seen.after, seen.report_file, seen.flooded) == (0, {}, None, None)


def test_keep_temp_leaves_the_copy_on_this_machine(shell):
    seen = shell.run(script("echo kept > note", keep_temp=True))
    assert Path(seen.kept, "repo/note").read_text() == "kept\n"
    remove_scratch(seen.kept)


def test_parallel_runs_share_nothing(shell):
    def run(number):
        return shell.run(script(f"echo {number} >> ~/log; cat ~/log")).stdout

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, range(3))) == [b"0\n", b"1\n", b"2\n"]


@pytest.mark.parametrize(
    "fields", [{"command": ("{binary}", "\0")}, {"command": ("{binary}",), "env": {"A=B": ""}}]
)
def test_what_no_process_can_be_given_is_a_suite_error(shell, fields):
    with pytest.raises(SuiteError):
        shell.run(Invocation(**fields))
