import gzip
import os
import shutil
import subprocess
import sys
import tarfile
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import files
from harness.errors import NoVerdict
from harness.tree import read_tree
from testkit.command import smoke
from testkit.suites import script_suite
from tests.release.sources.helpers import (
    GITHUB,
    PROGRAM,
    fetch,
    member,
    platform,
    sha256,
    symlink,
    tar_of,
    write,
)

FETCH = """
import sys
from pathlib import Path
from harness.errors import SmokeError
from harness.release.sources import open_release
from harness.suite.model import Platform, ReleaseTable
platform = Platform(name="linux-x64", asset="tool*")
try:
    artifact = open_release(ReleaseTable(source=sys.argv[1]), [platform], folder=Path()).fetch(platform)
except SmokeError as error:
    print(error.message)
    sys.exit(error.exit_code)
"""
PRINT_BINARY = "print(artifact.binary.read_bytes().hex())"


def start(source, before="", after=PRINT_BINARY):
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])}
    command = [sys.executable, "-c", before + FETCH + after, source]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env)


def finish(process):
    output = process.communicate(timeout=60)[0].strip()
    return process.returncode, output


def test_four_processes_share_one_cold_cache_and_one_download(server):
    server.publish("v1", {"tool.tgz": gzip.compress(tar_of(member("tool")))})
    processes = [start(GITHUB) for _ in range(4)]
    assert [finish(process) for process in processes] == [(0, PROGRAM.hex())] * 4
    assert server.downloads("tool.tgz") == 1


def test_a_run_killed_in_a_download_leaves_nothing_in_the_way(server, cache):
    server.publish("v1", {"tool": PROGRAM})
    killed = threading.Event()
    server.inject("/tool?", cut_at=4, stall=killed)
    process = start(GITHUB)
    while process.poll() is None and not list(cache.rglob("download")):
        time.sleep(0.01)
    process.kill()
    finish(process)
    killed.set()
    assert list(cache.rglob("download"))
    assert fetch(GITHUB).binary.read_bytes() == PROGRAM
    assert not list(cache.rglob("download"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda root: (root / "real").write_bytes(PROGRAM.upper()),
        lambda root: (root / "real").unlink(),
        lambda root: (root / "real").chmod(0o444),
        lambda root: (root / "tool").unlink(),
        lambda root: (root / "data").write_bytes(b""),
        lambda root: (root.parent / "contents.json").write_bytes(b"{"),
        lambda root: shutil.rmtree(root.parent),
    ],
)
def test_an_altered_entry_is_made_again(damage):
    write("dist", {"t.tar": tar_of(member("real"), symlink("tool", "real"), member("data", b"data"))})
    wanted = platform("t.tar", binary="tool")
    damage(fetch("dist", wanted).root)
    artifact = fetch("dist", wanted)
    assert (artifact.binary.read_bytes(), (artifact.root / "data").read_bytes()) == (PROGRAM, b"data")
    assert os.access(artifact.binary, os.X_OK)


def test_a_binary_that_fails_on_first_use_fails_in_every_run():
    script = 'test -e "$0.ready" && exit 0; touch "$0.ready"; exit 9'
    suite = script_suite("suite", script, {"one/case.toml": ""})
    for _ in range(2):
        smoke("run", suite).expect(1, "exited 9")


@pytest.mark.parametrize(
    "litter",
    [
        lambda root: write(root, {"bin/state": b""}),
        lambda root: write(root, {"empty/.state/deep/file": b""}),
        lambda root: write(root.parent, {"state": b""}),
        lambda root: (root / "lock").mkdir(),
        lambda root: (root / "link").symlink_to(Path("mine").absolute()),
    ],
)
def test_what_was_added_to_an_entry_goes_without_a_download(server, litter):
    empty = member("empty", b"", type=tarfile.DIRTYPE)
    server.publish("v1", {"t.tar": tar_of(member("bin/tool"), empty)})
    write("mine", {"file": b""})
    root = fetch(GITHUB, platform("t.tar")).root
    shipped = read_tree(root.parent)
    litter(root)
    assert read_tree(fetch(GITHUB, platform("t.tar")).root.parent) == shipped
    assert (server.downloads("t.tar"), Path("mine/file").exists()) == (1, True)


def test_a_cache_restored_elsewhere_still_serves(server, cache, tmp_path, monkeypatch):
    server.publish("v1", {"tool": PROGRAM})
    fetch(GITHUB)
    monkeypatch.setenv("NATIVE_SMOKE_CACHE", str(shutil.copytree(cache, tmp_path / "restored")))
    artifact = fetch(GITHUB)
    assert artifact.binary.is_relative_to(tmp_path / "restored")
    assert (artifact.binary_sha256, server.downloads("tool")) == (sha256(PROGRAM), 1)


def test_an_unwritable_cache(cache):
    cache.write_text("a file in the folder's place")
    with pytest.raises(NoVerdict, match="cache") as caught:
        fetch(write("dist", {"tool": PROGRAM}))
    assert "NATIVE_SMOKE_CACHE" in caught.value.hint


@pytest.mark.skipif(os.name == "nt", reason="needs RLIMIT_FSIZE")
@pytest.mark.parametrize("asset", ["tool", "tool.tgz"])
def test_a_full_disk_is_no_verdict_and_poisons_nothing(server, asset):
    program = PROGRAM * 10_000
    server.publish("v1", {asset: program if asset == "tool" else gzip.compress(tar_of(member("t", program)))})
    code, message = finish(
        start(GITHUB, "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (50_000, 50_000))")
    )
    assert (code, "File too large" in message) == (3, True)
    assert fetch(GITHUB, platform(asset)).binary.read_bytes() == program


def test_the_warm_path_from_a_folder_imports_nothing_slow():
    fetch(write("dist", {"tool.tar": tar_of(member("tool"))}), platform("tool.tar"))
    slow = {"requests", "filelock", "tarfile", "zipfile", "unearth", "charset_normalizer"}
    before = "import sys; at_start = set(sys.modules)"
    assert finish(start("dist", before, f"print((set(sys.modules) - at_start) & {slow})")) == (0, "set()")


def test_a_rename_that_windows_refuses_for_a_moment_is_tried_again(monkeypatch):
    """As when a virus scanner has a new file open. Each rename here is refused twice."""
    refusals = Counter()

    def held(real):
        def rename(path, to):
            refusals[str(to)] += 1
            if refusals[str(to)] <= 2:
                raise PermissionError(13, "Access is denied")
            real(path, to)

        return rename

    monkeypatch.setattr(files, "_RENAME_PAUSES", (0, 0), raising=False)
    monkeypatch.setattr(os, "rename", held(os.rename))
    monkeypatch.setattr(os, "replace", held(os.replace))
    assert fetch(write("dist", {"tool": PROGRAM})).binary.read_bytes() == PROGRAM
    assert len(refusals) == 4  # the file, its entry and two notes
