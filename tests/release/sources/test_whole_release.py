"""What only a whole release shows: its checksum files, its manifest, its system packages and its version."""

import hashlib
import json
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from harness import pipeline
from harness.interrupts import stop_this_thread_at
from harness.progress import Progress
from harness.release.discovery import gathering
from harness.release.sources.archive import Unpacker
from harness.suite.selection import Options
from specimen.build import build
from testkit.command import smoke, smoke_json
from testkit.services import need
from tests.release.install.packages import linux_x64
from tests.release.sources.helpers import GITHUB, fetch, platform, sha256, write
from tests.release.sources.packages import addon, needing, program, serve_wheels, tar_gz, wheel
from tests.release.sources.test_inspection import LINUX, expect, inspect_target, judged, platforms, proposed

ASSET = "tool-x86_64-unknown-linux-gnu.tar.gz"


def released():
    return {ASSET: tar_gz({"tool": program()}), "tool-macos-arm64": program("macos-arm64")}


def listing(files):
    return "".join(f"{sha256(data)}  {name}\n" for name, data in files.items()).encode()


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("checksums.txt", lambda files: b"\n", "is empty"),
        ("SHA256SUMS", lambda files: b"Not Found", "holds no whole hash"),
        (f"{ASSET}.sha256", lambda files: b"", "is empty"),
        (f"{ASSET}.sha256", lambda files: listing(files)[:40], "holds no whole hash"),
        (f"{ASSET}.sha256", lambda files: listing({"tool-0.9.tar.gz": b""}), "lists none of the release's"),
        ("checksums.txt", lambda files: listing({"a": b"", "b": b""}), "lists none of the release's"),
    ],
)
def test_a_checksum_file_that_is_empty_cut_stale_or_junk_fails(name, content, said):
    files = released()
    expect(judged(files | {name: content(files)}), f"fail - checksum … {said}")


def test_other_kinds_of_checksum_file_are_no_junk():
    files = released()
    md5 = "".join(f"{'a' * 32}  {name}\n" for name in files).encode()
    others = {"checksums.txt": md5, "extract-checksum.sh": b"#!/bin/sh", "checksums_order": b"MD5"}
    others |= {"sha256.sum": listing(files).decode().strip().encode("utf-16")}
    expect(judged(files | others | {f"{ASSET}.sha256": listing({"tool": program()})}))


def test_a_file_that_is_not_opened_is_still_verified_and_an_absent_one_is_named():
    files = released() | {"tool.msi": b"new"}
    sums = listing(files | {"tool.msi": b"old", "tool.dmg": b""})
    expect(judged(files | {"checksums.txt": sums}), "warn … lists tool.dmg", "fail … of tool.msi differs")


def cargo_dist(files):
    artifacts = {name: {"name": name, "checksum": f"{name}.sha256"} for name in files}
    sums = {f"{name}.sha256": listing({name: data}) for name, data in files.items()}
    artifacts |= {name: {"name": name, "kind": "checksum"} for name in sums}
    manifest = {"dist_version": "0.28.0", "announcement_tag": "v0.3.1", "artifacts": artifacts}
    return files | sums | {"dist-manifest.json": json.dumps(manifest).encode()}


def test_cargo_dists_manifest_says_the_tag_and_what_ships(server):
    files = cargo_dist(released())
    result = judged(files | {"tool-x86_64-unknown-linux-gnu/tool": program()})
    expect(result)
    assert (result.release, platforms(result)) == ("v0.3.1", ["linux-x64", "macos-arm64"])
    assert proposed("new")[0].release == {"source": "new", "checksums": "{asset}.sha256"}
    expect(inspect_target("new", "v0.4.0", None, None), "fail - manifest … is that of v0.3.1")

    del files["tool-macos-arm64"], files["tool-macos-arm64.sha256"]
    server.publish("v0.3.1", files, checksums=None)
    expect(inspect_target(GITHUB, None, None, None), "fail - manifest … lists tool-macos-arm64")


@pytest.mark.parametrize("algorithm", ["sha1", "sha3-256", "blake2b"])
def test_a_manifest_says_which_algorithm_its_checksums_have(algorithm):
    def built(hashed):
        value = hashlib.new(algorithm.replace("-", "_"), hashed).hexdigest()
        entries = [
            {"name": "t", "path": "dist/t", "type": "Archive", "extra": {"Checksum": f"{algorithm}:{value}"}},
            {"name": "sums", "path": "dist/sums", "type": "Checksum"},
        ]
        metadata = b'{"tag": "v1.0", "previous_tag": "", "version": "1.0"}'
        files = {"artifacts.json": json.dumps(entries).encode(), "metadata.json": metadata}
        return files | {"t": program(), "sums": f"{value}  t\n".encode()}

    expect(judged(built(program())))
    assert proposed("new")[0].release["checksums"] == "sums"
    expect(judged(built(b"an earlier build")), "fail … checksum of t differs")


def test_checksums_that_cannot_be_read_or_that_leave_out_an_installer_warn():
    expect(judged(released() | {"checksums.txt": f"{'a' * 40}  {ASSET}\n".encode()}), "warn … is not read")
    expect(judged({"checksums.txt": listing(released()), "t.msi": b"x"}), "warn … lists t.msi")


def test_another_tools_file_is_no_manifest():
    others = {"dist-manifest.json": b"[1", "artifacts.json": b"[]", "metadata.json": b"{}"}
    assert platforms(judged(others | {"build/tool": program()})) == ["linux-x64"]


@pytest.mark.parametrize("name", ["dist-manifest.json", "metadata.json"])
def test_an_empty_manifest_is_damaged(name):
    write("dist", released() | {"artifacts.json": b"[]", name: b"\n"})
    smoke("inspect", "dist").expect(1, f"{name} is damaged")


def deb(files, *fields, architecture="amd64", compression="xz"):
    need(shutil.which("dpkg-deb"), "dpkg-deb is not installed")
    control = ["Package: tool", "Version: 1", f"Architecture: {architecture}", *fields, ""]
    shutil.rmtree("tree", ignore_errors=True)
    write("tree", files | {"DEBIAN/control": "\n".join(control).encode()})
    for name in files:
        Path("tree", name).chmod(0o755)
    Path("tree/link").symlink_to("/etc/alternatives/tool")
    subprocess.run(["dpkg-deb", f"-Z{compression}", "--build", "tree", "built.deb"], check=True)
    return {"tool_1.deb": Path("built.deb").read_bytes()}


@pytest.mark.parametrize("compression", ["xz", "gzip", "zstd", "none"])
def test_a_deb_is_held_to_its_architecture(compression):
    expect(judged(deb({"usr/bin/tool": program()}, compression=compression)))
    result = judged(deb({"usr/bin/tool": program()}, architecture="arm64", compression=compression))
    assert (result.exit_code, "its architecture (arm64) says" in str(result.artifacts)) == (1, True)


def test_a_deb_must_spell_its_architecture_as_dpkg_does():
    expect(judged(deb({"usr/bin/tool": program("linux-arm64")}, architecture="aarch64")), "fail … no machine")


def test_a_copy_must_hold_every_program():
    both = {"tool": program(), "helper": addon()}
    write("dist", {ASSET: tar_gz(both)} | deb(both))
    suite = f'[release]\nsource = "dist"\n[platforms.linux-x64]\nasset = "{ASSET}"\nbinary = "tool"\n'
    write(".", {"smoke.toml": f'{suite}copies = ["*.deb"]'.encode()})
    smoke("inspect").expect(0, "copies")
    write("dist", deb({"tool": program()}))
    smoke("inspect").expect(1, "does not hold the programs")


def test_a_debs_libraries_are_sought_where_it_installs_them():
    expect(judged(deb({"usr/bin/t": needing("libx.so.1"), "usr/lib/x86_64-linux-gnu/libx.so.1": addon()})))
    expect(judged(deb({"opt/t/t": needing("libx.so.1", "/opt/t/lib"), "opt/t/lib/libx.so.1": addon()})))
    assert proposed("new")[1][0].inspect_only
    expect(judged(deb({"usr/bin/t": needing("libpq.so.5")}, "Depends: libc6 (>= 2), libpq5")))
    expect(judged(deb({"usr/bin/t": needing("libpq.so.5")})), "warn … libpq.so.5")


def test_a_deb_has_a_job_only_if_its_program_is_another():
    write("dist", released() | deb({"usr/bin/tool": program()}))
    assert [one.copies for one in proposed("dist")[1]] == [["tool_1.deb"], []]
    write("dist", deb({"usr/bin/tool": program() + b"stripped"}))
    assert [one.name for one in proposed("dist")[1]] == ["linux-x64", "linux-x64-deb", "macos-arm64"]


def test_a_linux_package_spells_a_pre_release_in_its_own_way():
    def put(version):
        shutil.rmtree("dist", ignore_errors=True)
        write("dist", released() | {f"tool_{version}_amd64.deb": package})

    (package,) = deb({"usr/bin/tool": program()}).values()
    put("1.0.0~SNAPSHOT-4fd23a0")
    smoke("init", "dist", "--release", "1.0.0-SNAPSHOT-4fd23a0").expect(0)
    for spelt, tag in (("1.1.0~rc.1", "v1.1.0-rc.1"), ("1.1.0", "v1.1.0")):
        put(spelt)
        smoke("inspect", "--release", tag).expect(0, "copies")
    smoke("inspect", "--release", "v1.2.0").expect(1, "has no asset tool_1.2.0_amd64.deb")


def build_into_dist(version, *platforms):
    shutil.rmtree("dist", ignore_errors=True)
    files = {f"tool_{version}_linux_amd64.tar.gz": tar_gz({"tool": build(version=version).read_bytes()})}
    files |= {f"tool_{version}_{name}": program(name) for name in platforms}
    write("dist", files | {f"tool_{version}_checksums.txt": listing(files)})


@linux_x64
def test_a_suite_with_no_manifest_follows_its_folder_to_the_next_version():
    build_into_dist("0.3.1")
    smoke("init", "dist").expect(0)
    assert 'checksums = "tool_{version}_checksums.txt"' in Path("smoke.toml").read_text()
    build_into_dist("0.4.0", "linux-arm64")
    assert smoke_json("run").expect(0, "no longer the suite's 0.3.1").result["release"] == "0.4.0"
    smoke("run", "--release", "0.3.1").expect(1, "has no asset")
    smoke("accept").expect(0, 'tag "0.3.1" -> "0.4.0"', "linux-arm64  left alone: it is new to the suite")
    build_into_dist("0.3.1")
    smoke("run").expect(1, "has no asset")


@linux_x64
def test_a_run_does_not_skip_verifying_in_silence():
    build_into_dist("0.3.1")
    smoke("init", "dist").expect(0)
    Path("dist/tool_0.3.1_checksums.txt").unlink()
    smoke("run").expect(0, "is not verified: dist has no tool_0.3.1_checksums.txt")
    write("dist", {"SHA256SUMS": listing({"tool_0.3.1_linux_amd64.tar.gz": b""})})
    smoke("run").expect(1, "differs from SHA256SUMS")


def test_only_what_is_read_of_a_wheel_is_written_and_all_of_it_is_checked(cache):
    stubs = {f"tool/{number}.pyi": b"stub %d " % number * 9 for number in range(300)}
    ((name, data),) = wheel(LINUX, program(), stubs).items()
    expect(judged({name: data}))
    assert len(list(cache.rglob("*"))) < 40
    place = data.index(b"tool/7.pyi") + len("tool/7.pyi") + 3
    expect(judged({name: data[:place] + b"\0" + data[place + 1 :]}), "fail linux-x64 archive … damaged")


@linux_x64
def test_a_run_straight_from_a_wheel_has_all_its_files():
    script = b'#!/bin/sh\ncat "${0%/*}/greeting.txt"'
    write("dist", wheel(LINUX, program(), {"tool/run.sh": script, "tool/greeting.txt": b"hello"}))
    suite = b'[release]\nsource = "dist"\n[platforms.linux-x64]\nasset = "*.whl"\nbinary = "run.sh"\n'
    write(".", {"smoke.toml": suite, "one/case.toml": b'stdout_matches = "hello"'})
    smoke("run").expect(0)


def test_a_file_is_fetched_once_with_and_without_a_suite(registries, server):
    serve_wheels(registries, wheels := wheel(LINUX, program()))
    expect(inspect_target("pypi:tool", None, None, None))
    (registries.folder / min(wheels)).unlink()
    assert fetch("pypi:tool", platform("manylinux2014_x86_64"), tag="1.0").asset in wheels

    server.publish("v1.0.0", released())
    for name in released():
        fetch(GITHUB, platform(name), checksums=False)
    expect(inspect_target(GITHUB, None, None, None))
    assert [server.downloads(name) for name in released()] == [1, 1]


def test_unpacking_in_another_thread_stops_when_asked(tmp_path):
    stop, reads, endings = threading.Event(), [], []

    class Endless:
        def read(self, size):
            reads.append(stop.set())
            return b"x" * size

    def unpack():
        stop_this_thread_at(stop)
        try:
            Unpacker(tmp_path / "files", "a.zip").add_file("a", Endless(), None, None)
        except KeyboardInterrupt as ending:
            endings.append(ending)

    (thread := threading.Thread(target=unpack)).start()
    thread.join()
    assert (len(reads), len(endings)) == (1, 1)


def test_a_log_is_told_how_far_a_slow_release_has_come(monkeypatch):
    monkeypatch.setattr(gathering, "_QUIET_SECONDS", -1)
    lines = []
    progress = Progress()
    progress.log = lines.append
    pipeline.inspect(write("dist", released()), Options(), progress)
    assert [line.partition(":")[0] for line in lines] == ["1 of 2"]
