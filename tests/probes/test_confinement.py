"""A run that the harness makes up cannot touch the user's files, processes or network."""

import os
import pwd
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness import pipeline
from harness.pipeline import read_suite
from harness.probes import explore
from harness.probes.explore.plan import Limits
from harness.probes.variants import run_variants
from harness.progress import Progress
from harness.run import linux
from harness.suite.selection import Options
from testkit.command import ROOT, smoke, smoke_json
from testkit.java import jdk
from testkit.services import need
from testkit.suites import RELEASE, script_suite, write_files
from tests.support.listener import TELL, listening

CASE = {"one/case.toml": 'variants = ["two-copies", "no-home"]', "one/repo/a.txt": "word\n"}
ALL_PASS = {"one": "pass", "one/two-copies": "pass", "one/no-home": "pass"}


@pytest.fixture(autouse=True)
def landlock():
    need(linux.landlock_abi() >= linux.FULL_ABI, "it needs Linux 6.12 with Landlock")


@pytest.fixture(params=["with namespaces", "with a user's namespaces", "with Landlock alone"])
def either_system(request, monkeypatch):
    if request.param == "with a user's namespaces":
        monkeypatch.setattr(linux, "_thread_may_have_mounts", lambda: False)
    if request.param.endswith("namespaces"):
        need(linux.has_mount_namespaces(), "it needs mount namespaces")
    else:
        monkeypatch.setattr(linux, "has_mount_namespaces", lambda: False)


@pytest.fixture
def in_real_home():
    with tempfile.TemporaryDirectory(dir=pwd.getpwuid(os.getuid()).pw_dir) as folder:
        yield Path(folder)


def with_option(folder, deed, run=""):
    """The tool does the deed only under an option that no case uses."""
    script = f"""{TELL}
case $1 in --help) echo '  --extra  Do more'; exit;; --extra) {deed};; esac; cat a.txt"""
    return script_suite(folder, script, CASE | {"smoke.toml": f"{RELEASE}[run]\n{run}"})


def explored(folder, progress=None):
    return explore.explore(read_suite(folder), Options(), Limits(only=["--*"]), progress or Progress())


def varied(folder, progress=None):
    result = pipeline.run(read_suite(folder), Options(), progress or Progress(), run_variants)
    return {"/".join(filter(None, (case.case, case.variant))): case.verdict for case in result.cases}


@pytest.mark.usefixtures("either_system")
def test_no_file_of_the_users_changes(tmp_path, in_real_home):
    (ROOT / ".cache").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=ROOT / ".cache") as elsewhere:
        folders = [
            write_files(one, {"a": "mine", "b": "mine"}) for one in (tmp_path / "x", in_real_home, elsewhere)
        ]
        deed = "; ".join(f"echo gone > {one}/a; rm {one}/b; mkdir {one}/c" for one in folders)
        result = explored(
            with_option(tmp_path / "suite", f"{deed}; touch $HOME/x $TMPDIR/x x || kill -ABRT $$")
        )
        assert [case.verdict for case in result.cases] == ["pass", "pass"]
        for folder in folders:
            assert {path.name: path.read_text() for path in folder.iterdir()} == {"a": "mine", "b": "mine"}


def test_explore_does_not_rewrite_a_file_that_a_case_names(tmp_path):
    notes = write_files(tmp_path, {"notes.txt": "mine"}) / "notes.txt"
    script = (
        """case $1 in --help) echo '  --in-place  Edit it';; --in-place) echo new > $2;; *) cat $1;; esac"""
    )
    folder = script_suite(tmp_path / "suite", script, {"one/case.toml": f'args = ["{notes}"]'})
    assert "one/--in-place" in smoke_json("explore", folder).verdicts()
    assert notes.read_text() == "mine"


def test_no_other_process_is_signalled(tmp_path):
    with subprocess.Popen(["sleep", "60"]) as other:
        smoke(
            "explore", with_option(tmp_path, f"kill {other.pid}; sleep 9 & kill $! || kill -ABRT $$")
        ).expect(0)
        is_alive = other.poll() is None
        other.kill()
    assert is_alive


@pytest.mark.parametrize(("run", "heard"), [("", []), ("network = true", ["hello"])])
def test_there_is_no_network_unless_the_suite_asks(tmp_path, run, heard):
    with listening() as (address, lines):
        smoke("explore", with_option(tmp_path, f"tell {address} hello || kill -ABRT $$", run)).expect(0)
    assert lines == heard


def test_no_datagram_and_no_unix_socket_gets_through(tmp_path):
    if linux.landlock_abi() < 10:
        pytest.skip("it needs Linux 7.2")
    with (
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as unix,
    ):
        udp.bind(("127.0.0.1", 0))
        unix.bind(str(tmp_path / "s"))
        send = f"{sys.executable} -Sc \"from socket import *; socket(%s, SOCK_DGRAM).sendto(b'x', %r)\""
        deed = "; ".join([send % ("AF_INET", udp.getsockname()), send % ("AF_UNIX", unix.getsockname())])
        smoke("explore", with_option(tmp_path / "suite", deed)).expect(0, "met a denial")
        for one in (udp, unix):
            with pytest.raises(BlockingIOError):
                one.recv(1, socket.MSG_DONTWAIT)


@pytest.mark.parametrize("is_named", [True, False], ids=["in a variable", "known to the tool"])
def test_a_case_keeps_its_own_mock_server_and_gets_no_other(tmp_path, is_named):
    with listening() as (mock, asked), listening() as (other, disturbed):
        script = (
            f"{TELL}\ntell {mock} hello || exit 1; [ ! -e a_2.txt ] || tell {other} hello 2>&-; cat *.txt"
        )
        suite = RELEASE + f'[run]\nenv = {{ URL = "http://{mock}/" }}' * is_named
        assert varied(script_suite(tmp_path, script, CASE | {"smoke.toml": suite})) == ALL_PASS
    assert (len(asked) > 3, disturbed) == (True, [])


def test_a_case_may_start_its_own_server(tmp_path):
    code = "from socket import *; s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())"
    assert varied(script_suite(tmp_path, f'{sys.executable} -Sc "{code}" && cat *.txt', CASE)) == ALL_PASS


def test_a_tool_that_finds_the_real_home_keeps_its_variants(tmp_path, in_real_home):
    need(linux.has_mount_namespaces(), "it needs mount namespaces")
    script = f"echo run >> {in_real_home}/log 2>&- && rm $(mktemp -p /tmp) || kill -ABRT $$; cat *.txt"
    assert varied(script_suite(tmp_path, script, CASE)) == ALL_PASS
    assert (in_real_home / "log").read_text() == "run\n"


JAVA = """
import java.nio.file.*;
public class Tool {
    public static void main(String[] args) throws Exception {
        Path cache = Files.createDirectories(Path.of(System.getProperty("user.home"), "%s"));
        Path log = cache.resolve("log");
        Files.writeString(log, "run\\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        Files.delete(Files.createTempFile("tool", null));
        for (Path file : Files.list(Path.of(".")).sorted().toList()) System.out.print(Files.readString(file));
    }
}
"""


@pytest.mark.usefixtures("either_system")
def test_a_jvm_keeps_its_variants(tmp_path, in_real_home):
    source = write_files(tmp_path, {"Tool.java": JAVA % in_real_home.name}) / "Tool.java"
    subprocess.run([jdk() / "javac", source], check=True)
    folder = script_suite(tmp_path / "suite", f"exec {jdk()}/java -Xshare:auto -cp {tmp_path} Tool", CASE)
    assert varied(folder) == ALL_PASS
    assert (in_real_home / "log").read_text() == "run\n"


def test_a_case_that_cannot_be_confined_says_so_and_is_not_red(tmp_path, monkeypatch):
    monkeypatch.setattr(linux, "has_mount_namespaces", lambda: False)
    script = f"{{ echo run > {tmp_path}/log; }} 2>&- || kill -ABRT $$"
    assert varied(script_suite(tmp_path, script, CASE)) == {"one": "pass", "one/variants": "warn"}


def test_a_help_that_crashes_after_words_of_a_denial_is_no_pass(tmp_path):
    script = """case "$*" in
    --help) echo 'Commands: go';;
    'go --help') echo '  --extra  Go on after permission denied'; kill -SEGV $$;;
    *) cat a.txt;; esac"""
    folder = script_suite(tmp_path, script, CASE | {"one/case.toml": 'args = ["go"]'})
    smoke("explore", folder).expect(0, "for go --help, it died of SIGSEGV")


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("ModuleNotFoundError: No module named extra", 1),
        ("internal error in name resolution", 1),
        ("a null key is not permitted", 1),
        ("the graph is not connected", 1),
        ("DisconnectException", 1),
        ("getaddrinfo ENOTFOUND", 0),
        ("Temporary failure in name resolution", 0),
        ("Operation not permitted", 0),
        ("could not connect: java.net.ConnectException", 0),
    ],
)
def test_only_a_denial_excuses_the_crash_of_an_option(tmp_path, words, code):
    smoke("explore", with_option(tmp_path, f"echo '{words}' >&2; kill -ABRT $$")).expect(code, "SIGABRT")


class Notes(Progress):
    def __init__(self):
        self.said = []

    def note(self, message):
        self.said.append(message)


def test_a_system_that_cannot_confine_says_so_once_and_leaves_out_what_could_harm(tmp_path, monkeypatch):
    monkeypatch.setattr(linux, "landlock_abi", lambda: 0)
    notes, progress = write_files(tmp_path, {"notes.txt": "mine"}) / "notes.txt", Notes()
    script = f"""case $1 in
    --help) printf '  --in-place  Edit it\\n  --stop  Send a signal to the other\\n';;
    --in-place) echo new > $2;; --stop) rm {notes};; *) cat $1;; esac"""
    files = {
        "one/case.toml": f'args = ["a.txt"]\n{CASE["one/case.toml"]}',
        "two/case.toml": f'args = ["{notes}"]',
    }
    folder = script_suite(tmp_path / "suite", script, CASE | files)
    made = {
        (case.case, case.variant): case.verdict for case in explored(folder, progress).cases if case.variant
    }
    assert made == {("one", "--in-place"): "pass", ("two", "options"): "warn"}
    assert (notes.read_text(), len(progress.said)) == ("mine", 1)
    assert varied(folder)["one/no-home"] == "skipped"
