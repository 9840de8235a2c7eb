"""`inspect` on a source with no suite, and the inventory behind it."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import pipeline
from harness.errors import SuiteError
from harness.platforms import claim_in_name
from harness.progress import SILENT
from harness.record.draft import FirstCall, read_target
from harness.release.discovery import gathering
from harness.suite.model import Platform
from harness.suite.selection import Options
from testkit.command import smoke, smoke_json
from tests.release.sources.helpers import GITHUB, fetch, member, sha256, write, zip_of
from tests.release.sources.packages import (
    addon,
    needing,
    needing_glibc,
    needing_macos,
    program,
    serve_npm,
    serve_wheels,
    static,
    tar_gz,
    tarball,
    universal,
    wheel,
)

LINUX = "manylinux_2_17_x86_64.manylinux2014_x86_64"
X64 = {"os": ["linux"], "cpu": ["x64"]}
needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")


def problems(result):
    """Each as "verdict platform check: message"."""
    checks = [("-", check) for check in result.checks]
    checks += [(file.platform, check) for file in result.artifacts for check in file.checks]
    return [
        f"{check.verdict} {platform} {check.check}: {check.message}"
        for platform, check in checks
        if check.verdict not in ("pass", "skipped")
    ]


def expect(result, *starts_and_phrases):
    """One problem for each "start … phrase", and no other."""
    found = problems(result)
    assert len(found) == len(starts_and_phrases), found
    for problem, wanted in zip(found, starts_and_phrases, strict=True):
        start, _, phrase = wanted.partition(" … ")
        assert problem.startswith(start), found
        assert phrase in problem, found
    assert result.exit_code == any(wanted.startswith("fail") for wanted in starts_and_phrases)


def inspect_target(target, tag, against, platform):
    return pipeline.inspect(target, Options(release=tag, platform=platform, against=against))


def proposed(target, tag=None):
    """The suite that init would write, and its platforms."""
    outline = read_target(FirstCall(target=target, release=tag), SILENT)
    return outline, [Platform(name=name, **keys) for name, keys in outline.platforms.items()]


def judged(files, earlier=None, platform=None):
    write("new", files)
    return inspect_target("new", None, earlier and write("old", earlier), platform)


def platforms(result):
    return [file.platform for file in result.artifacts]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("rg-14.1.0-x86_64-unknown-linux-musl.tar.gz", "linux-x64 with musl"),
        ("rg-armv7-unknown-linux-gnueabihf.tar.gz", "linux-armv7 with glibc"),
        ("rg-arm-unknown-linux-musleabihf.tar.gz", "linux-armv6 with musl"),
        ("rg-powerpc64-unknown-linux-gnu.tar.gz", "linux-ppc64 with glibc"),
        ("rg-i686-pc-windows-gnu.zip", "windows-x86"),
        ("rg-aarch64-linux-android.tar.gz", "Android-arm64"),
        ("gh_2.386.0_Darwin_all.tar.gz", "macos"),
        ("gh_2.40.0_linux_386.tar.gz", "linux-x86"),
        ("gh_linux_mips64le", "linux-mips64le"),
        ("gh_Linux_x86_64_v3.tar.gz", "linux-x64"),
        ("protoc-25-osx-aarch_64.zip", "macos-arm64"),
        ("bb-1.3-linux-amd64-static.tar.gz", "linux-x64"),
        ("tool-win64.zip", "windows"),
        ("t64-arm.exe", "windows"),
        ("@oxlint/win32-arm64", "windows-arm64"),
        ("@img/sharp-linuxmusl-x64", "linux-x64 with musl"),
        ("wasm-pack-v0.13-x86_64-apple-darwin.tar.gz", "macos-x64"),
        ("mac-changer", ""),
        ("darwinism-twin-farm", ""),
    ],
)
def test_what_a_name_says(name, said):
    assert claim_in_name(name).platform == said


# What a package claims


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (lambda: wheel(LINUX, needing_glibc("2.34")), "fail linux-x64 claim … needs glibc 2.34, and its tag"),
        (lambda: wheel("manylinux1_x86_64", needing_glibc("2.7")), "fail linux-x64 claim … says 2.5"),
        (
            lambda: wheel(LINUX, program(), {"tool/_fast.abi3.so": needing_glibc("2.28", addon())}),
            "fail linux-x64 claim … _fast.abi3.so: it needs glibc 2.28",
        ),
        (lambda: wheel(LINUX, needing("libssl.so.3")), "fail linux-x64 claim … needs libssl.so.3"),
        (lambda: wheel("macosx_10_12_x86_64", needing_macos(14)), "fail macos-x64 claim … needs macOS 14.0"),
        (
            lambda: wheel(LINUX, program(), {"tool/helper": program("linux-arm64")}),
            "fail linux-x64 claim … tool/helper is ELF for arm64",
        ),
        (
            lambda: wheel(LINUX, program(), {"tool/_cut.so": addon()[:900]}),
            "fail linux-x64 format … cut short",
        ),
        (
            lambda: wheel(LINUX, program(), {"tool/_cut.so": addon()[:12]}),
            "fail linux-x64 format … cut short",
        ),
        (
            lambda: wheel(LINUX, program()) | wheel(LINUX, needing_glibc("2.34"), python="cp38-cp38"),
            "fail linux-x64-cp38 claim",
        ),
        (
            lambda: wheel(LINUX, program()) | wheel("win_amd64", files={"tool/__init__.py": b""}),
            "fail windows-x64 claim … holds no native file",
        ),
        (
            lambda: wheel("win_arm64", files={"tool/tool.exe": program("windows-x64")}),
            "warn windows-arm64 … only by emulation",
        ),
        (
            lambda: tarball("t-linux-x64", {"t": program()}, mode=0o644, **X64),
            "fail linux-x64 exec-bit",
        ),
        (
            lambda: {"tool": needing("/home/runner/work/libtool.so.1")},
            "fail linux-x64 build-path … /home/runner/work/libtool.so.1",
        ),
        (
            lambda: {"tool": needing("libcore.so", rpath="/home/runner/build")},
            "fail linux-x64 build-path … /home/runner/build/libcore.so",
        ),
        (
            lambda: {"tool": needing("/opt/homebrew/lib/libzstd.1.dylib", target="x86_64-macos")},
            "fail macos-x64 build-path … /opt/homebrew/lib/libzstd.1.dylib",
        ),
        (lambda: {"tool-linux-arm64": program()}, "fail linux-x64 claim … says linux-arm64"),
        (lambda: {"t_Linux_32bit": program()}, "fail linux-x64 claim … says linux-x86"),
        (lambda: {"t-arm64.tgz": tar_gz({"t": program()})}, "fail linux-x64 claim … says linux-arm64"),
        (lambda: {"checksum-linux-arm64": program()}, "fail linux-x64 claim … says linux-arm64"),
        (
            lambda: {"t-linux-x64.tgz": tar_gz({"t": program(), "helper": needing("/opt/libv.so")})},
            "fail linux-x64 build-path: helper needs",
        ),
        (
            lambda: {"t-linux-x64.tgz": tar_gz({"t": program("linux-arm64"), "helper": program()})},
            "fail linux-x64 claim … t is ELF for arm64",
        ),
        (
            lambda: {"t-linux-x64.tgz": tar_gz({"t": program(), "helper": program("linux-arm64")})},
            "warn linux-x64 claim … helper is ELF for arm64",
        ),
        (
            lambda: wheel("win_amd64", files={"t/t.exe": program("windows-x64"), "t/_fast.abi3.so": addon()}),
            "fail windows-x64 claim … _fast.abi3.so is ELF",
        ),
        (
            lambda: {"t-linux-x64": program(), "t-aarch64-apple-darwin.tar.gz": tar_gz({"README": b"x"})},
            "fail macos-arm64 claim … holds no native file",
        ),
        (
            lambda: {"t-linux-x64": program(), "t-windows.zip": zip_of(member("README", b"x"))},
            "fail - claim … holds no native file",
        ),
        (
            lambda: {"t-linux-x64": program(), "t-docs-linux-arm64.tgz": tar_gz({"README": b"x"})},
            "warn linux-arm64 claim … holds no native file",
        ),
        (
            lambda: wheel(LINUX, program()) | wheel("win_amd64", files={"tool/tool.lib": b"!<arch>\n"}),
            "warn windows-x64 claim … holds no native file",
        ),
        (lambda: wheel("any", program()), "fail linux-x64 claim … says any platform"),
        (lambda: wheel("any", files={"tool/_fast.so": addon()}), "warn linux-x64 claim … says any platform"),
        (lambda: wheel("manylinux_2_17_amd64", program()), "fail linux-x64 claim … matches no machine"),
        (lambda: wheel("macosx_14_5_x86_64", needing_macos(14)), "fail macos-x64 claim … matches no machine"),
        (
            lambda: tarball("t", {"t": program()}, os=["linux"], cpu=["amd64"]),
            "fail linux-x64 claim … matches no machine",
        ),
        (
            lambda: tarball("t", {"t.exe": program("windows-x64")}, os=["windows"]),
            "fail windows-x64 claim … matches no machine",
        ),
        (
            lambda: tarball("t", {"t": program()}, libc=["gnu"], **X64),
            "fail linux-x64 claim … matches no machine",
        ),
        (
            lambda: tarball("t", {"t": program()}, bin="cli.js"),
            "fail linux-x64 claim … cli.js, which t lacks",
        ),
    ],
)
def test_a_file_that_breaks_a_claim(files, said):
    expect(judged(files()), said)


@pytest.mark.parametrize(
    ("files", "platform"),
    [
        (lambda: wheel("musllinux_1_2_x86_64", program()), "linux-x64-musl"),
        (lambda: wheel(f"{LINUX}.musllinux_1_1_x86_64", program()), "linux-x64-musl"),
        (lambda: wheel("manylinux_2_17_aarch64", program()), "linux-arm64"),
        (lambda: wheel("macosx_14_0_universal2", program("macos-arm64")), "macos-x64"),
        (lambda: wheel(LINUX, program("macos-x64")), "linux-x64"),
        (lambda: wheel(LINUX, b""), "linux-x64"),
        (lambda: tarball("t-a", {"t": program()}, os="linux", cpu="arm64"), "linux-arm64"),
        (lambda: tarball("t-a", {"t.node": addon()}, libc=["musl"], **X64), "linux-x64-musl"),
        (lambda: tarball("t-a", {"t": program()}, os=["darwin"], cpu=["x64"]), "macos-x64"),
        (lambda: tarball("t", {"linux-x64/t": program(), "linux-arm64/t": program()}), "linux-x64"),
        (lambda: {"t-linux-x64": program(), "t-darwin-arm64": b"<html>Not Found"}, "macos-arm64"),
        (lambda: {"t-linux-x64": program(), "t-darwin-arm64.zip": b"PK\3\4"}, "macos-arm64"),
        (lambda: {"t_linux_amd64_v1/t": program(), "t_linux_arm64/t": b""}, "linux-arm64"),
        (lambda: tarball("t", {"linux-x64/t": program(), "linux-arm64/t": b""}), "linux-arm64"),
    ],
)
def test_a_file_for_another_platform_than_is_claimed(files, platform):
    result = judged(files())
    assert result.exit_code == 1
    assert any(problem.startswith(f"fail {platform} ") for problem in problems(result)), problems(result)


@pytest.mark.parametrize(
    ("files", "found"),
    [
        (lambda: wheel(LINUX, needing("libstdc++.so.6")), ["linux-x64"]),
        (lambda: wheel(f"{LINUX}.musllinux_1_1_x86_64", static()), ["linux-x64", "linux-x64-musl"]),
        (lambda: wheel(LINUX, files={"tool/_fast.abi3.so": addon()}), ["linux-x64"]),
        (
            lambda: wheel(
                LINUX,
                program(),
                {
                    "tool/attach_linux_arm64": program("linux-arm64"),
                    "tool/t64.exe": program("windows-x64"),
                    "tool/testdata/cut.so": addon()[:900],
                },
            ),
            ["linux-x64"],
        ),
        (lambda: wheel("macosx_14_0_universal2", universal()), ["macos-universal"]),
        (lambda: wheel("macosx_14_5_x86_64.macosx_14_0_x86_64", needing_macos(14)), ["macos-x64"]),
        (lambda: wheel(LINUX, program(), {"tool/js/fsevents.node": program("macos-x64")}), ["linux-x64"]),
        (lambda: tarball("t", {"t": program()}, bin="made.js", scripts={"install": "make"}), ["linux-x64"]),
        (lambda: wheel(LINUX, needing_glibc("2.34"), version="0.9") | wheel(LINUX, program()), ["linux-x64"]),
        (
            lambda: wheel(LINUX, program()) | wheel("manylinux_2_34_x86_64", needing_glibc("2.34")),
            ["linux-x64", "linux-x64-2.17"],
        ),
        (lambda: tarball("t", {"t": program()}, mode=0o644, bin="./t", **X64), ["linux-x64"]),
        (
            lambda: (
                tarball("t-linux-x64", {"t": program()}, mode=0o644, **X64)
                | tarball(
                    "t", {"t.js": b"fs.chmodSync(t, 0o755)"}, optionalDependencies={"t-linux-x64": "1.0.0"}
                )
            ),
            ["linux-x64"],
        ),
        (
            lambda: tarball(
                "t", {"a/t": program(), "b/t": program("macos-arm64"), "t.exe": program("windows-x64")}
            ),
            ["linux-x64", "macos-arm64", "windows-x64"],
        ),
        (lambda: {"tool": needing("libz.so.1", rpath="/home/runner/build")}, ["linux-x64"]),
        (lambda: {"qemu-arm": program()}, ["linux-x64"]),
        (
            lambda: (
                {name: program(f"linux-{name}") for name in ("loong64", "mips64le")}
                | {
                    "pi": static("arm-linux-none", "-mcpu=arm1176jzf_s"),
                    "power": static("powerpc64-linux-none"),
                }
            ),
            ["linux-armv6", "linux-loong64", "linux-mips64le", "linux-ppc64"],
        ),
    ],
)
def test_what_healthy_packages_do(files, found):
    result = judged(files())
    expect(result)
    assert platforms(result) == found


def test_each_kind_of_need_beyond_a_tag_is_told_once():
    newer_cxx = needing("libstdc++.so.6").replace(b"GLIBC_2.2.5\0", b"GLIBCXX_3.5\0")
    files = {"tool/a": needing_glibc("2.28"), "tool/b": needing_glibc("2.34", needing("libssl.so.3"))}
    expect(
        judged(wheel(LINUX, files=files | {"tool/c": newer_cxx})),
        "fail linux-x64 claim: a: it needs glibc 2.28 … Likewise: tool/b",
        "fail linux-x64 claim … c: it needs GLIBCXX_3.5",
        "fail linux-x64 claim … b needs libssl.so.3",
    )


def test_what_may_be_native_and_is_not_inspected_is_listed():
    result = judged(wheel(LINUX, program(), {"tool/examples/_x.so": addon(), "tool/real.xz": bytes(10**6)}))
    assert [check.message for check in result.checks if check.check == "passed-over"] == [
        "tool/examples/_x.so: among tests or examples",
        "tool/real.xz: an archive inside another, which is not opened",
    ]


def test_a_misnamed_file_does_not_take_the_place_of_the_right_one():
    result = judged({"t-linux-x64": program(), "t-linux-arm": program()})
    expect(result, "fail linux-x64-misnamed claim … says linux-armv7")


@pytest.mark.parametrize("older", ["", "9-"])
def test_of_several_builds_of_a_wheel_the_one_that_pip_takes_counts(older):
    def builds(first, last):
        files = wheel("win_amd64", first, python=f"{older}py3-none")
        return files | wheel("win_amd64", last, python="10-py3-none")

    plain = program("windows-x64")
    needy = plain.replace(b"KERNEL32.dll", b"MSVCP140.dll")
    expect(judged(builds(plain, needy), builds(needy, plain)), "fail windows-x64 libraries")
    expect(judged(builds(needy, plain), builds(needy, plain)))
    assert [one.asset for one in proposed("new")[1]] == ["tool-{version}-10-py3-none-win_amd64.whl"]


def test_an_npm_tarballs_folder_may_have_any_name():
    manifest = b'{"name": "t", "version": "1.0.0", "os": ["linux"], "cpu": ["arm64"]}'
    result = judged({"t-1.0.0.tgz": tar_gz({"t-dist/package.json": manifest, "t-dist/t": program()})})
    expect(result, "fail linux-arm64 format", "fail linux-arm64 claim … cpu arm64")


def test_a_launcher_that_names_a_package_which_is_not_there():
    wanted = {"t-linux-x64": "1.0.0", "t-darwin-arm64": "1.0.0", "t-aix-ppc64": "1.0.0", "fsevents": "~2.3.2"}
    files = tarball("t", optionalDependencies=wanted) | tarball("t-linux-x64", {"t": program()}, **X64)
    expect(judged(files), "fail macos-arm64 asset … names t-darwin-arm64")
    expect(judged(files, platform="linux-x64"))
    newer = tarball("t", version="1.1.0", optionalDependencies={"t-linux-x64": "1.1.0"})
    expect(judged(newer), "fail linux-x64 … names t-linux-x64@1.1.0")


# What an earlier release kept


def npm_package(data, file="t", **fields):
    return tarball("t-linux-x64", {file: data}, **X64, **fields)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (
            lambda: npm_package(program()),
            lambda: npm_package(needing_glibc("2.34")),
            ["fail linux-x64 min_glibc"],
        ),
        (lambda: npm_package(needing_glibc("2.34")), lambda: npm_package(program()), []),
        (lambda: {"t": needing_macos(11)}, lambda: {"t": needing_macos(14)}, ["fail macos-x64 min_macos"]),
        (lambda: {"t": static() + bytes(10**5)}, lambda: {"t": program()}, ["fail linux-x64 static"]),
        (
            lambda: {"t": program() + bytes(10**5)},
            lambda: {"t": needing("libz.so.1")},
            ["fail linux-x64 libraries"],
        ),
        (
            lambda: {"t.exe": program("windows-x64")},
            lambda: {"t.exe": program("windows-x64").replace(b"KERNEL32.dll", b"MSVCP140.dll")},
            ["fail windows-x64 libraries … MSVCP140.dll"],
        ),
        (lambda: npm_package(program() + bytes(10**5)), lambda: npm_package(needing("libgcc_s.so.1")), []),
        (lambda: {"t": program()}, lambda: {"t": program() * 2}, ["warn linux-x64 size … grew by 100%"]),
        (
            lambda: {"a": program(), "b": program("linux-arm64")},
            lambda: {"a": program()},
            ["fail - … linux-arm64"],
        ),
        (lambda: {"a": program(), "b-linux-arm64": b""}, lambda: {"a": program()}, []),
        (lambda: {"a": program("macos-x64"), "b": program("macos-arm64")}, lambda: {"a": universal()}, []),
        (lambda: {"a": universal()}, lambda: {"a": program("macos-arm64")}, ["fail - platforms … macos-x64"]),
        (lambda: {"t-linux-gnu": program()}, lambda: {"t-linux-musl": static()}, []),
        (
            lambda: wheel(LINUX, static()) | wheel("musllinux_1_2_x86_64", static()),
            lambda: wheel(LINUX, static()),
            ["fail - platforms … linux-x64-musl"],
        ),
        (lambda: wheel(LINUX, static() + bytes(10**5)), lambda: wheel(LINUX, needing("libgcc_s.so.1")), []),
        (
            lambda: wheel(LINUX, program()),
            lambda: wheel("manylinux_2_28_x86_64", needing_glibc("2.28")),
            ["warn linux-x64 floor … 2.28"],
        ),
        (
            lambda: wheel(LINUX, program()),
            lambda: wheel(LINUX, program()) | wheel("manylinux_2_28_x86_64", needing_glibc("2.28")),
            [],
        ),
    ],
)
def test_against_an_earlier_release(old, new, said):
    expect(judged(new(), old()), *said)


def test_each_of_several_tools_is_compared_with_itself():
    old = {"server-1.0-linux-x64": static(), "client-tool-1.0-linux-x64": program()}
    new = {"db-1.1-linux-x64": needing_glibc("2.34"), "client-tool-1.1-linux-x64": program()}
    expect(judged(new | {"server-1.1-linux-x64": static(), "db-1.1-linux-x64.provenance": b""}, old))


def test_an_archive_that_lost_its_program_is_a_lost_platform():
    kept = {"t-linux-x64": program()}
    old = kept | {"t-linux-arm64.tar.gz": tar_gz({"t": program("linux-arm64"), "README": b""})}
    new = kept | {"t-linux-arm64.tar.gz": tar_gz({"README": b""})}
    expect(judged(new, old), "fail linux-arm64 claim … holds no native file")
    new = kept | {"t-linux-arm64.tar.gz": tar_gz({"t.jar": b""})}
    expect(judged(new, old), "fail - platforms … linux-arm64", "warn linux-arm64 claim")


@pytest.mark.parametrize(
    ("kept", "said"),
    [
        (["helper"], ["fail linux-x64 programs … held package/t,"]),
        (["t"], ["warn linux-x64 programs … held package/helper,"]),
        (["renamed", "helper"], ["warn linux-x64 programs"]),
        (["bin/t-2.0-linux", "helper"], []),
    ],
)
def test_a_package_that_lost_one_of_its_programs(kept, said):
    old = tarball("t-linux-x64", {"t": program() + bytes(9), "helper": program()}, **X64)
    expect(judged(tarball("t-linux-x64", dict.fromkeys(kept, program()), **X64), old), *said)


def test_a_launcher_that_still_names_the_last_releases_package(registries):
    serve_npm(registries, "t-linux-x64", {"t": program()}, "1.0.0", **X64)
    serve_npm(registries, "t-lib-linux-x64", {"lib.so": addon()}, "7.0.0", **X64)
    for version in ("1.0.0", "1.1.0"):
        wanted = {"t-linux-x64": "1.0.0", "t-lib-linux-x64": "7.0.0"}
        serve_npm(registries, "t", None, version, optionalDependencies=wanted)
    expect(inspect_target("npm:t", None, None, None), "warn linux-x64 stale … the file of 1.0.0")


def test_a_release_that_lost_every_native_file_is_broken():
    old, new = tarball("t", {"t": program(), "a.js": b""}), tarball("t", {"a.js": b"", "b.js": b""})
    expect(judged(new, old), "fail - platforms … linux-x64")
    suite = '[release]\nsource = "npm:t"\n[platforms.linux-x64]\nasset = "t"\nlibraries = []\n'
    write("suite", {"smoke.toml": suite.encode()})
    smoke("inspect", "suite", "--from", "new").expect(1, "holds no native file")


def test_the_one_platform_that_is_asked_for_may_be_the_one_that_is_gone():
    old, new = {"a": program(), "b": program("linux-arm64")}, {"a": program()}
    expect(judged(new, old, "linux-arm64"), "fail - platforms")
    expect(judged(new, old, "linux-x64"))
    with pytest.raises(SuiteError, match="has no file for windows-x64"):
        judged(new, old, "windows-x64")


# Each source


def github_files(version, linux=None):
    def built(platform):
        return program(platform) + version.encode()

    return {
        f"tool-{version}-x86_64-unknown-linux-gnu.tar.gz": tar_gz(
            {f"tool-{version}/tool": linux or program()}
        ),
        f"tool_{version}_darwin_arm64": built("macos-arm64"),
        f"tool-{version}-windows-amd64.zip": zip_of(member("tool.exe", built("windows-x64"))),
        f"tool-{version}-windows-amd64.exe": built("windows-x64"),
        f"tool_{version}_freebsd_amd64.tar.gz": b"never fetched",
        f"tool_{version}_amd64.msi": b"never fetched",
    }


def test_a_github_release_by_the_command(server, tmp_path):
    server.publish("v1.0.0", github_files("1.0.0"), checksums="tool_1.0.0_checksums.txt")
    server.publish("lib-v1.0.5", {"lib.txt": b""})
    server.publish("v1.1.0-rc.1", github_files("1.1.0-rc.1", needing_glibc("2.34")))
    server.publish("v1.1.0", github_files("1.1.0", needing_glibc("2.34")), checksums="SHA256SUMS")
    done = smoke_json("inspect", GITHUB, "--junit", "junit.xml", "--html", "page.html")
    done.expect(
        1, "it needs glibc 2.34, and v1.0.0 needed only", "freebsd_amd64.tar.gz: for a system", "amd64.msi"
    )
    rows = [line.split()[:4] for line in done.stdout.splitlines()[2:5]]
    assert [row[:3] for row in rows] == [
        ["platform", "floor", "libraries"],
        ["FAIL", "linux-x64", "glibc"],
        ["PASS", "macos-arm64", "macOS"],
    ]
    assert (done.result["release"], len(done.result["artifacts"])) == ("v1.1.0", 4)
    assert len(ElementTree.parse("junit.xml").findall(".//failure")) == 1
    assert "needs glibc 2.34" in Path("page.html").read_text("utf-8")
    assert not server.downloads("tool_1.1.0_amd64.msi")

    expect(inspect_target(GITHUB, None, "v1.1.0-rc.1", None))
    expect(inspect_target(GITHUB, None, "none", None))
    expect(inspect_target(GITHUB, "v1.0.0", None, None))
    assert inspect_target(GITHUB, None, "v0.9", None).exit_code == 3

    first, (linux, *_) = proposed(GITHUB, "v1.0.0")
    assert first.release["checksums"] == "tool_{version}_checksums.txt"
    assert (linux.asset, linux.binary) == (
        "tool-{version}-x86_64-unknown-linux-gnu.tar.gz",
        "tool-{version}/tool",
    )
    assert list(first.platforms) == ["linux-x64", "macos-arm64", "windows-x64"]


def test_checksum_files_are_found_and_held_to(server):
    files = {"tool-linux-x64": program(), "tool-linux-arm64": program("linux-arm64")}
    sums = {f"{name}.sha256": sha256(data).encode() for name, data in files.items()}
    server.publish("v1.0", files | sums, checksums=None)
    assert proposed(GITHUB)[0].release["checksums"] == "{asset}.sha256"
    server.upload("v1.0", "tool-linux-x64", program() + b"signed")
    server.upload("v1.0", "tool-macos-arm64", program("macos-arm64"))
    expect(inspect_target(GITHUB, None, None, None), "fail linux-x64 checksum", "warn macos-arm64 checksum")


def test_an_earlier_release_that_cannot_be_fetched_is_no_pass(server):
    for tag in ("v1.0", "v1.1"):
        server.publish(tag, {f"tool-{tag}-linux-x64": program()})
    server.inject("tool-v1.0-linux-x64", times=9, status=500)
    assert inspect_target(GITHUB, None, None, None).exit_code == 3


def test_an_index(registries):
    points = {"tool-1.1.dist-info/entry_points.txt": b"[console_scripts]\ntool-lsp = a:b\n[other]\nx = y\n"}
    points["a.py"] = b""
    yanked = wheel(LINUX, program(), version="1.2") | wheel(LINUX, program(), version="1.0.5")
    wheels = wheel(LINUX, program()) | wheel("win_amd64", program("windows-x64"))
    serve_wheels(registries, wheels | wheel(LINUX, program(), points, "1.1") | yanked, yanked)
    result = inspect_target("pypi:tool", None, None, None)
    expect(result, "fail - platforms … 1.0 had a file for windows-x64")
    assert result.artifacts[0].checks[0].message == "the index's hash"
    proposal = read_target(FirstCall(target="pypi:tool"), SILENT)
    assert (proposal.tag, proposal.install) == ("1.1", {"command": "tool"})
    assert "--entry chooses another: tool-lsp." in proposal.notes[-1]
    _, found = proposed("pypi:tool")
    assert [(one.asset, one.min_glibc) for one in found] == [("manylinux_2_17_x86_64", "2.17")]


def test_a_suite_gets_the_wheel_that_was_described_when_two_share_a_tag(registries):
    serve_wheels(registries, wheel(f"{LINUX}.musllinux_1_1_x86_64", static()) | wheel(LINUX, program()))
    _, found = proposed("pypi:tool")
    assert [one.name for one in found] == ["linux-x64", "linux-x64-musl"]
    artifact = fetch("pypi:tool", found[0], tag="1.0")
    assert (artifact.binary.read_bytes(), artifact.verified_by) == (program(), ("the index's hash",))
    unpublished = fetch("pypi:tool", found[0], override=str(registries.folder))
    assert unpublished.sha256 == artifact.sha256


def test_where_pip_has_a_proxy_pip_does_the_fetching(registries, monkeypatch):
    """The site is its own proxy, and refuses whoever goes round that."""
    serve_wheels(registries, wheel(LINUX, needing_glibc("2.34"), python="cp38-cp38"))
    monkeypatch.setenv("PIP_PROXY", registries.url)
    registries.is_proxy_only = True
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    expect(inspect_target("pypi:tool", None, None, None), "fail linux-x64 claim")
    assert not registries.refused


@needs_npm
def test_a_launcher_on_a_registry(registries):
    serve_npm(registries, "t-linux-x64", {"t.node": addon()}, "1.0.0", **X64)
    serve_npm(registries, "t-linux-x64", {"t.node": needing_glibc("2.34", addon())}, "1.1.0", **X64)
    serve_npm(registries, "arm", {"t": program("linux-arm64")}, "7.0.0", os=["linux"], cpu=["arm64"])
    wanted = {"t-linux-x64": "^1.0.0", "t-darwin-x64": "1.0.0"}
    serve_npm(registries, "t", optionalDependencies=wanted)
    wanted = {"t-linux-x64": "1.1.0", "t-linux-arm64": "npm:arm@7.0.0", "t-win32-x64": "1.1.0"}
    serve_npm(registries, "t", None, "1.1.0", optionalDependencies=wanted | {"t-linux-arm": "workspace:*"})
    result = inspect_target("npm:t", None, None, None)
    expect(
        result,
        "fail linux-armv7 asset … workspace:*",
        "fail linux-x64 min_glibc",
        "fail windows-x64 asset … t-win32-x64@1.1.0, which the registry does not have",
    )
    assert platforms(result)[0] == "linux-arm64"

    suite = '[release]\nsource = "npm:t"\n[platforms.linux-x64]\nasset = "t-linux-x64"\nmin_glibc = "2.17"\n'
    write("suite", {"smoke.toml": suite.encode()})
    smoke("inspect", "suite", "--release", "1.1.0").expect(1, "it needs glibc 2.34, and 2.17 is promised")


def test_in_a_suite_a_tag_is_a_promise_and_a_build_path_fails():
    def inspected(files, keys=""):
        (name,) = files
        suite = f'[release]\nsource = "."\n[platforms.linux-x64]\nasset = "{name}"\n{keys}'
        return smoke("inspect", write("suite", files | {"smoke.toml": suite.encode()}))

    inspected(wheel(LINUX, needing_glibc("2.34")), 'binary = "tool"').expect(
        1, "its tag manylinux_2_17_x86_64"
    )
    linked = {"tool": needing("/opt/vendor/libv.so.1")}
    inspected(linked, 'libraries = ["*"]').expect(1, "by a path of the machine that built it")
    inspected(linked, 'libraries = ["/opt/vendor/*"]').expect(0)


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (lambda: {"README.md": b"words", "run.sh": b"#!/bin/sh"}, "README.md, run.sh: no native file"),
        (lambda: wheel("any", files={"tool.py": b""}), "depends on"),
        (lambda: {"tool": program("linux-bpf")}, "tool: for a system or a processor"),
        (lambda: {"tool": static()[:7] + b"\x09" + static()[8:]}, "tool: for a system or a processor"),
    ],
)
def test_nothing_to_inspect_is_never_green(files, said):
    with pytest.raises(SuiteError, match="has no native file") as caught:
        judged(files())
    assert said in caught.value.message + caught.value.hint


def test_wrong_calls_and_unknown_packages(registries):
    write(".", {"tool": program()})
    smoke("inspect", "tool").expect(0, "linux-x64")
    smoke("inspect", "tool", "--against", "v1").expect(2, "another folder or file")
    smoke("inspect", "crates:tool").expect(2, "pypi:NAME")
    smoke("inspect", "pypi:nothing").expect(3, "no wheel of nothing", "Check the name")


def test_too_many_files_are_refused_before_any_is_fetched(monkeypatch, cache):
    monkeypatch.setattr(gathering, "MAX_ASSETS", 2)
    with pytest.raises(SuiteError, match="3 files to inspect, and the limit is 2"):
        judged(dict.fromkeys("abc", program()))
    assert not cache.exists()


# A suite against another release


def releases_suite(keys=""):
    write("releases", {"1.0/tool": program(), "1.1/tool": needing_glibc("2.34")})
    release = '[release]\nsource = "releases/{tag}"\ntag = "1.1"\n'
    write(".", {"smoke.toml": f'{release}[platforms.linux-x64]\nasset = "tool"\n{keys}'.encode()})


def test_a_suite_is_compared_only_when_asked():
    releases_suite(f'sha256 = "{sha256(needing_glibc("2.34"))}"')
    assert "against" not in smoke("inspect").expect(0).stdout
    smoke("inspect", "--against", "none").expect(0)
    smoke("inspect", "--against", "1.0").expect(1, "it needs glibc 2.34, and 1.0 needed only")
    smoke("inspect", "--against", "0.9").expect(3, "release not found")


def test_a_build_is_compared_with_a_release_from_the_suites_source():
    releases_suite()
    write("dist", {"tool": needing_glibc("2.36")})
    smoke("inspect", "--from", "dist", "--against", "1.1").expect(1, "1.1 needed only 2.34")


def test_a_suite_against_another_target_minds_only_its_own_platforms():
    releases_suite()
    write("old", {"tool": needing_glibc("2.34"), "tool.exe": program("windows-x64")})
    smoke("inspect", "--against", "old").expect(0, "compared with old")
    smoke("inspect", "--against", "releases/1.0/tool").expect(1, "min_glibc")


def test_a_suite_whose_source_is_one_release_has_no_other():
    suite = b'[release]\nsource = "dist"\n[platforms.linux-x64]\nasset = "tool"\n'
    write(".", {"smoke.toml": suite, "dist/tool": program()})
    smoke("inspect", "--against", "1.0").expect(2, "it is one release")


def test_a_suite_and_its_folder_print_the_same_table():
    releases_suite()
    calls = [[], ["releases/1.1"]]
    suite, folder = (smoke("inspect", *call).expect(0).stdout.split("\n\n")[1:3] for call in calls)
    assert suite == folder
    assert "glibc 2.34" in suite[0]
