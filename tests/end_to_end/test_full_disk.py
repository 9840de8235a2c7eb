"""A full temp folder is the machine's fault."""

import subprocess
import sys

import pytest

from testkit.command import Done
from testkit.services import need
from testkit.suites import script_suite

UNSHARE = ["unshare", "--map-root-user", "--mount"]


def on_a_small_disk(tmp_path, *arguments):
    need(subprocess.run([*UNSHARE, "true"]).returncode == 0, "it needs mount namespaces")
    (tmp_path / "small").mkdir(exist_ok=True)
    script = 'mount -t tmpfs -o size=64k none "$0" && TMPDIR=$0 exec "$@"'
    command = [*UNSHARE, "sh", "-c", script, tmp_path / "small", sys.executable, "-m", "harness", *arguments]
    ran = subprocess.run(command, capture_output=True, text=True)
    return Done(ran.returncode, ran.stdout, ran.stderr)


@pytest.mark.parametrize("script", ["seq 50000 > out 2>&-; :", "seq 50000 > out || rm out; :"])
def test_it_is_no_verdict_and_nothing_is_accepted(tmp_path, script):
    whole = "".join(f"{number}\n" for number in range(1, 50_001))
    folder = script_suite(tmp_path / "suite", script, {"one/case.toml": "", "one/after/out": whole})
    for command in ("run", "accept"):
        on_a_small_disk(tmp_path, command, folder).expect(3, "is full")
    assert (folder / "one/after/out").read_text() == whole
