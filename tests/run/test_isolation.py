"""Through the command: what a binary does in one case reaches neither another case nor the user's files."""

import os
import signal
import subprocess
import sys

import pytest

from testkit.command import smoke
from testkit.suites import script_suite
from tests.run.running import eventually, has_died


def shell_suite(folder, files):
    return script_suite(folder, 'echo old; ls "${0%/*}"; eval "$2"; exit', files)


def case(text):
    return f"args = ['-c', '''{text}''']\n"


@pytest.mark.parametrize(
    "change",
    [
        'sed s/old/new/ "$0" > "$0.new"; chmod +x "$0.new"; mv "$0.new" "$0"',
        'new=$(sed s/old/new/ "$0"); echo "$new" > "$0"',
        'rm "$0"',
        'chmod -x "$0"',
        'touch "${0%/*}/plugin"',
    ],
)
def test_every_case_gets_the_files_that_were_shipped(tmp_path, change):
    untouched = "stdout_matches = '\\Aold\\ntool\\n\\Z'\n"
    suite = shell_suite(tmp_path, {f"{name}/case.toml": case(change) + untouched for name in "abcd"})
    smoke("run", suite, "--jobs", "2").expect(0)


@pytest.mark.parametrize(
    ("target", "path"),
    [
        ("{own}/notes", "link"),
        ("{own}", "link/notes"),
        ("../../../../../../..{own}/notes", "link"),
        ("{own}/../other", "link/onward"),
    ],
)
def test_a_link_in_a_fixture_is_read_and_not_written_through(tmp_path, target, path):
    own = tmp_path / "own"
    own.mkdir()
    (own / "notes").write_text("mine\n")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/onward").symlink_to("../own/notes")
    text = case(f"test -L link && cat {path} && echo lost > {path}") + 'stdout_matches = "mine"'
    suite = shell_suite(tmp_path / "suite", {"one/case.toml": text, "one/repo/a": ""})
    (suite / "one/repo/link").symlink_to(target.format(own=own))
    smoke("run", suite).expect(0)
    assert (own / "notes").read_text() == "mine\n"


def test_a_dangling_link_creates_no_file_of_the_users(tmp_path):
    files = {"one/case.toml": case("test ! -e link && echo new > link"), "one/repo/a": ""}
    suite = shell_suite(tmp_path / "suite", files)
    (suite / "one/repo/link").symlink_to(tmp_path / "absent")
    smoke("run", suite).expect(0)
    assert not (tmp_path / "absent").exists()


def test_a_link_to_what_cannot_be_copied_is_refused(tmp_path):
    suite = shell_suite(tmp_path, {"one/case.toml": case(":"), "one/repo/a": ""})
    (suite / "one/repo/everything").symlink_to("/")
    smoke("run", suite).expect(2, "the link everything leads out")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_ending_pytest_ends_the_binary(tmp_path, ending):
    note, temp = tmp_path / "pid", tmp_path / "temp"
    temp.mkdir()
    suite = shell_suite(tmp_path / "suite", {"one/case.toml": case(f"echo $$ > {note}; exec sleep 50")})
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "smoke.toml"]
    env = os.environ | {"TMPDIR": str(temp)}
    with subprocess.Popen(command, cwd=suite, env=env, stdout=subprocess.DEVNULL) as session:
        assert eventually(lambda: note.exists() and note.read_text())
        session.send_signal(ending)
    assert session.returncode != 0
    assert has_died(note.read_text())
    assert list(temp.iterdir()) == []
