import bz2
import gzip
import lzma
import os
import random
import struct
import tarfile

import pytest

from harness.errors import SuiteError
from harness.release.sources import archive
from harness.release.sources.archive import zstd
from tests.release.sources.helpers import (
    PROGRAM,
    broken,
    fetch,
    hardlink,
    member,
    platform,
    sha256,
    symlink,
    tar_of,
    write,
    zip_of,
)

README = member("README", b"read me", 0o644)
WITH_CHECKSUM = {zstd.CompressionParameter.checksum_flag: 1}
PACKERS = {
    "t.zip": zip_of,
    "t.tar": tar_of,
    "t.tar.gz": lambda *members: gzip.compress(tar_of(*members)),
    "t.tgz": lambda *members: gzip.compress(tar_of(*members)),
    "t.tar.xz": lambda *members: lzma.compress(tar_of(*members), preset=0),
    "t.tar.bz2": lambda *members: bz2.compress(tar_of(*members)),
    "t.tar.zst": lambda *members: zstd.compress(tar_of(*members), options=WITH_CHECKSUM),
}
COMPRESSED = [name for name in PACKERS if name != "t.tar"]


def unpacked(asset, data, **keys):
    return fetch(write("dist", {asset: data}), platform(asset, **keys))


@pytest.mark.parametrize("asset", PACKERS)
def test_every_format(asset):
    data = PACKERS[asset](member("./t-1/bin/tool"), README)
    artifact = unpacked(asset, data, binary="./*/bin/tool")
    assert artifact.binary == artifact.root / "t-1/bin/tool"
    assert (artifact.binary.read_bytes(), (artifact.root / "README").read_bytes()) == (PROGRAM, b"read me")
    assert (artifact.sha256, artifact.binary_sha256) == (sha256(data), sha256(PROGRAM))
    assert os.access(artifact.binary, os.X_OK)


def test_long_runs_of_zeros_and_several_zstd_frames_come_out_whole():
    program = PROGRAM.ljust(3 * archive.CHUNK, b"\0")
    tar = tar_of(member("tool", program))
    skippable = b"\x50\x2a\x4d\x18" + bytes(4)
    data = skippable + zstd.compress(tar[:700]) + zstd.compress(tar[700:])
    assert unpacked("t.tar.zst", data).binary.read_bytes() == program


def test_one_compressed_file():
    binary = unpacked("tool.gz", gzip.compress(PROGRAM)).binary
    assert (binary.name, binary.read_bytes()) == ("tool", PROGRAM)


@pytest.mark.parametrize("asset", ["tool.jar", "tool-linux-x64"])
def test_a_file_that_users_run_as_it_is_stays_packed(asset):
    data = zip_of(member("tool"))
    assert unpacked(asset, data).binary.read_bytes() == data


@pytest.mark.parametrize("asset", ["t.zip", "t.tar.gz"])
def test_a_lost_exec_bit_fails_cold_and_warm_where_it_matters(asset):
    data = PACKERS[asset](member("tool", mode=0o644), README)
    for name in ("linux-x64", "linux-x64", "macos-arm64"):
        with broken("exec-bit", "tool is stored in .* without its exec bit"):
            unpacked(asset, data, name=name)
    for name in ("windows-x64", "jvm"):
        assert unpacked(asset, data, name=name, binary="tool").binary.read_bytes() == PROGRAM


def test_a_zip_made_on_windows_has_no_exec_bit_and_may_have_backslashes():
    with broken("exec-bit", "bin/tool"):
        unpacked("t.zip", zip_of(member("bin\\tool"), system=0))


@pytest.mark.parametrize("link", [symlink("bin/tool", "../lib/real"), hardlink("bin/tool", "lib/real")])
def test_a_linked_binary_has_its_targets_bytes_and_mode(link):
    artifact = unpacked("t.tar", tar_of(member("lib/real"), link), binary="bin/tool")
    assert (artifact.binary.read_bytes(), artifact.binary_sha256) == (PROGRAM, sha256(PROGRAM))
    with broken("exec-bit", "bin/tool"):
        unpacked("t.tar", tar_of(member("lib/real", mode=0o644), link), binary="bin/tool")


@pytest.mark.parametrize(
    ("name", "program"), [("linux-x64", "tool"), ("windows-x64", "tool.exe"), ("jvm", "tool.jar")]
)
def test_the_only_program_needs_no_name(name, program):
    data = zip_of(member(program), member("libz.so.1"), member("LICENSE", b"text"))
    assert unpacked("t.zip", data, name=name).binary.name == program


def test_two_programs_need_a_name():
    with pytest.raises(SuiteError, match="not obvious: a, b"):
        unpacked("t.zip", zip_of(member("a"), member("b", b"#!/bin/sh"), README))


@pytest.mark.parametrize(
    ("binary", "message"),
    [("t", "holds no t\n.*a/tool, b/tool, README"), ("tool", "2 files"), ("*/tool", "2 files")],
)
def test_binary_must_match_one_file(binary, message):
    with broken("asset", message):
        unpacked("t.zip", zip_of(README, member("a/tool"), member("b/tool")), binary=binary)


def test_a_unique_base_name_is_enough_unless_a_path_is_given():
    data = zip_of(README, member("t-1/bin/tool"), member("t-1/bin/other-tool"))
    artifact = unpacked("t.zip", data, binary="tool")
    assert artifact.binary == artifact.root / "t-1/bin/tool"
    for path in ("bin/tool", "./tool"):
        with broken("asset", "holds no"):
            unpacked("t.zip", data, binary=path)


@pytest.mark.parametrize(("asset", "pack"), [("t.tar", bytes), ("t.gz", gzip.compress), ("t", bytes)])
def test_a_tar_from_before_ustar(asset, pack):
    data = bytearray(tar_of(member("bin/tool")))
    data[257:265], data[148:156] = bytes(8), b" " * 8
    data[148:155] = b"%06o\0" % sum(data[:512])
    assert unpacked(asset, pack(data), binary="bin/tool").binary.read_bytes() == PROGRAM


def test_a_bare_file_where_an_archive_is_expected():
    with broken("asset", "holds no bin/tool\n.*is no archive"):
        unpacked("tool", PROGRAM, binary="bin/tool")


@pytest.mark.parametrize("pack", [tar_of, zip_of])
@pytest.mark.parametrize(
    "members",
    [
        [member("../out")],
        [member("a/../../out")],
        [member("..\\out")],
        [member("C:/out")],
        [symlink("link", "../out")],
        [symlink("a/b/up", "../.."), symlink("link", "a/b/up/..")],
        [symlink("link", ".."), member("link/out")],
    ],
)
def test_an_escape_is_refused(pack, members, tmp_path):
    with broken("archive", "escapes its folder"):
        unpacked("t.tar" if pack is tar_of else "t.zip", pack(member("tool"), *members))
    assert not list(tmp_path.rglob("out"))


def test_absolute_paths_and_hardlinks_cannot_reach_outside(tmp_path):
    outside = tmp_path / "outside"
    outside.write_bytes(b"mine")
    path = outside.as_posix()
    for escape in (member(path), symlink("l", path), hardlink("l", path), hardlink("l", "../outside")):
        with broken("archive", "escapes its folder"):
            unpacked("t.tar", tar_of(escape, member("l")))
    assert outside.read_bytes() == b"mine"


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([member("tool"), symlink("a", "b"), symlink("b", "a")], "leads nowhere"),
        ([symlink("a", "b"), member("a/tool")], "through it"),
        ([hardlink("a", "b")], "no file in it"),
        ([member("pipe", b"", type=tarfile.FIFOTYPE)], "device or a pipe"),
        ([member("a"), member("a/b")], "damaged"),
        ([member("a/" * 2000 + "b")], "deep"),
        ([member("a", b"", type=tarfile.DIRTYPE)], "holds no files"),
    ],
)
def test_members_that_cannot_be_unpacked(members, message):
    with broken("archive", message):
        unpacked("t.tar", tar_of(*members))


def test_a_stated_size_past_the_limit_is_refused_unread():
    header = member("tool", size=5 * 1024**3)[0].tobuf()
    with broken("archive", "past 4 GiB"):
        unpacked("t.tar.gz", gzip.compress(header))
    data = bytearray(zip_of(member("a"), member("b")))
    for entry in (data.index(b"PK\x01\x02"), data.rindex(b"PK\x01\x02")):
        struct.pack_into("<I", data, entry + 24, 3 * 1024**3)
    with broken("archive", "past 4 GiB"):
        unpacked("t.zip", data)


def test_the_limits_count_every_member_link_and_stream(monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 50_000)
    monkeypatch.setattr(archive, "MAX_MEMBERS", 5)
    with broken("archive", "unpacks past"):
        unpacked("t.tar", tar_of(member("a", bytes(30_000)), hardlink("b", "a")))
    with broken("archive", "unpacks past"):
        unpacked("tool.gz", gzip.compress(bytes(60_000)))
    for asset in ("t.tar", "t.zip"):
        with broken("archive", "over 5 members"):
            unpacked(asset, PACKERS[asset](*map(member, "abcdef")))


@pytest.mark.parametrize("asset", COMPRESSED)
def test_truncation_and_flipped_bytes_are_noticed(asset):
    data = PACKERS[asset](member("tool", random.Random(1).randbytes(5000)))
    middle = len(data) // 2
    for damaged in (data[:20], data[:middle], data[:-2], data[:middle] + b"oops" + data[middle + 4 :]):
        with broken("archive", "damaged or truncated"):
            unpacked(asset, damaged)


@pytest.mark.parametrize("length", [520, 1024, 1100])
def test_a_plain_tar_cut_anywhere_is_noticed(length):
    with broken("archive", "damaged or truncated"):
        unpacked("t.tar", tar_of(member("tool"), README)[:length])


@pytest.mark.parametrize(
    ("asset", "data", "message"),
    [
        ("t.tar.gz", zip_of(member("tool")), "promises gzip data, but the file is zip"),
        ("t.tar.gz", tar_of(member("tool")), "is tar"),
        ("t.tar.gz", gzip.compress(PROGRAM), "damaged"),
        ("t.tar.xz", PACKERS["t.tgz"](member("tool")), "is gzip"),
        ("t.zip", PROGRAM, "no archive format"),
        ("t.zip", b"", "empty"),
    ],
    ids=range(6),
)
def test_content_must_match_the_extension(asset, data, message):
    with broken("archive", message):
        unpacked(asset, data)


@pytest.mark.parametrize(
    ("asset", "entry"),
    [
        ("tool.tar", member("bin", b"", 0o644, type=tarfile.DIRTYPE)),
        ("tool.tar", member(".", b"", 0o644, type=tarfile.DIRTYPE)),
        ("tool.tar", member("bin/rules.dat", b"rules", 0o200)),
        ("tool.zip", member("bin/", b"", 0o644)),
    ],
)
def test_what_only_root_could_open_fails(asset, entry):
    pack = tar_of if asset.endswith(".tar") else zip_of
    write("dist", {asset: pack(entry, member("bin/tool"))})
    with broken("archive", "no user but root can open"):
        fetch("dist", platform(asset, binary="bin/tool"))
    assert fetch("dist", platform(asset, "windows-x64", binary="bin/tool")).binary.name == "tool"
