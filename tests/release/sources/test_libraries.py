"""Every library resolves, a wheel keeps auditwheel's policy, and a loose name is no false claim."""

import io
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import pytest
from auditwheel.libc import Libc
from auditwheel.wheel_abi import analyze_wheel_abi

from specimen.build import TARGETS
from tests.release.binary.inspecting import compile_c
from tests.release.sources.helpers import member, write, zip_of
from tests.release.sources.packages import (
    addon,
    compiled,
    needing,
    needing_dll,
    program,
    tar_gz,
    tarball,
    wheel,
)
from tests.release.sources.test_inspection import LINUX, X64, expect, judged, platforms, proposed

MAC = TARGETS["macos-x64"]
MAC_TAG = "macosx_13_0_x86_64"
EXTENSION = "tool/_x.abi3.so"
VENDORED = "libzmq-7b073b3d.so.5"
module = partial(needing, is_library=True)


def archive(files, platform="linux-x64"):
    return {f"tool-{platform}.tar.gz": tar_gz(files)}


def windows(files):
    return {"tool-windows-x64.zip": zip_of(*(member(*item) for item in files.items()))}


def dylib():
    return compiled("int f(void) { return 0; }", "-shared", target=MAC)


def dll():
    return needing_dll("kernel32.dll")


def exe(library):
    return needing_dll(library, is_program=True)


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (
            lambda: wheel(
                LINUX, None, {EXTENSION: module(VENDORED, "$ORIGIN/../tool.libs")}, requires=["cffi"]
            ),
            f"fail … {VENDORED}, which is not in the package",
        ),
        (
            lambda: wheel(LINUX, None, {EXTENSION: module("libx.so.1", "$ORIGIN/lib")}, requires=["cffi"]),
            "fail … libx.so.1, which its tag",
        ),
        (
            lambda: wheel(LINUX, None, {EXTENSION: module("libx.so.1"), "tool.libs/libx.so.1": addon()}),
            "fail … not where the loader looks",
        ),
        (  # it is found in the wheel, and not once pip has moved the command to bin
            lambda: wheel(
                LINUX, needing("libx.so.1", "$ORIGIN/../../tool.libs"), {"tool.libs/libx.so.1": addon()}
            ),
            "fail … not where the loader looks",
        ),
        (
            lambda: archive({"bin/tool": needing("libx.so.1"), "lib/libx.so.1": addon()}),
            "fail … not where the loader looks",
        ),
        (lambda: archive({"bin/tool": needing("libx.so.1", "$ORIGIN/../lib")}), "fail … neither shipped nor"),
        (
            lambda: archive({"tool": needing("libx.so.1", "$ORIGIN"), "libx.so.1": module("liby.so")}),
            "fail … tool needs liby.so",
        ),
        (lambda: {"bin/tool": needing("libx.so.1"), "lib/libx.so.1": addon()}, "fail … not where the loader"),
        (
            lambda: wheel(
                LINUX,
                None,
                {EXTENSION: module("libtool.so", "$ORIGIN/../lib")},
                requires=["tool-data", "libtool ; extra == 'test'"],
            ),
            "fail … libtool.so",
        ),
        (
            lambda: wheel(LINUX, None, {EXTENSION: module("libtorch.so")}, requires=["torch"]),
            "warn … may bring",
        ),
        (
            lambda: wheel(LINUX, None, {EXTENSION: module("libyaml.so")}, requires=["ruamel.yaml"]),
            "fail … tag",
        ),
        (
            lambda: archive(
                {"t": needing("libssl.so.1"), "l/libssl.so.1": addon(), "i.sh": b"ls libssl.so.1"}
            ),
            "fail … not where the loader looks",
        ),
        (
            lambda: wheel(MAC_TAG, program("macos-x64"), {"t/_c.so": module("@loader_path/x", None, MAC)}),
            "fail … not in the package",
        ),
        (
            lambda: archive({"t": needing("@rpath/x.dylib", "/usr/lib/swift", MAC)}, "macos-x64"),
            "fail … x.dylib",
        ),
        (lambda: archive({"tool": needing("libpq.so.5")}), "warn … users must install"),
        (
            lambda: archive({"tool": needing("@loader_path/libx.dylib", None, MAC)}, "macos-x64"),
            "fail … which is not in the package",
        ),
        (
            lambda: wheel(MAC_TAG, None, {EXTENSION: module("@rpath/libx.dylib", "@loader_path", MAC)}),
            "fail … @rpath/libx.dylib",
        ),
        (lambda: windows({"tool.exe": exe("zlib1.dll")}), "fail … zlib1.dll, which is neither"),
        (lambda: windows({"tool.exe": exe("vcruntime140d.dll")}), "fail … vcruntime140d.dll"),
        (lambda: windows({"tool.exe": exe("x.dll"), "lib/x.dll": dll()}), "fail … not where the loader"),
        (lambda: wheel("win_amd64", None, {"t/x.pyd": needing_dll("libssl-3.dll")}), "fail … libssl-3.dll"),
        (lambda: wheel("win_amd64", None, {"t/x.pyd": needing_dll("MSVCP140.dll")}), "fail … MSVCP140.dll"),
    ],
)
def test_a_library_that_does_not_resolve(files, said):
    expect(judged(files()), said)


@pytest.mark.parametrize(
    "files",
    [
        lambda: wheel(
            LINUX,
            None,
            {EXTENSION: module(VENDORED, "$ORIGIN/../tool.libs"), f"tool.libs/{VENDORED}": addon()},
        ),
        lambda: wheel(
            LINUX, needing("libx.so", "$ORIGIN/../lib"), {"tool-1.0.data/data/lib/libx.so": addon()}
        ),
        lambda: wheel(LINUX, None, {EXTENSION: module("libx.so", "$ORIGIN/../core/lib")}, requires=["core"]),
        lambda: wheel(
            LINUX,
            None,
            {EXTENSION: module("libx.so"), "tool/libx.so": addon(), "tool/a.py": b"CDLL('libx.so')"},
        ),
        lambda: archive(
            {
                "bin/t": needing("libx.so"),
                "lib/libx.so": addon(),
                "t": b"#!/bin/sh\nLD_LIBRARY_PATH=lib bin/t",
            }
        ),
        lambda: archive({"tool": needing("libssl.so.3", "$ORIGIN")}),
        lambda: {"t-linux-x64.zip": zip_of(member("t", program()), member("t.snapshot", addon(), 0o644))},
        lambda: archive({"t": needing("@loader_path/x.dylib", None, MAC), "x.dylib": dylib()}, "macos-x64"),
        lambda: archive({"tool": needing("@rpath/libc++.1.dylib", "/usr/lib", MAC)}, "macos-x64"),
        lambda: tarball(
            "t", {"t.node": module("libvips.so.42", "$ORIGIN/../t-vips")}, dependencies={"t-vips": "2"}, **X64
        ),
        lambda: wheel(
            "win_amd64", None, {"t/x.pyd": needing_dll("Y.DLL"), "y.dll": dll(), "a.py": b"WinDLL('y.dll')"}
        ),
        lambda: windows({"tool.exe": exe("X.DLL"), "x.dll": dll()}),
        lambda: {"tool.exe": exe("x.dll"), "x.dll": dll()},
        lambda: {"bin/tool": needing("libx.so.1", "$ORIGIN/../lib"), "lib/libx.so.1": addon()},
        lambda: windows({name: exe(name[:-4]) for name in ("mfplat.dll.exe", "bthprops.cpl.exe")}),
        lambda: windows({"tool.exe": exe("VCRUNTIME140.dll")}),
        lambda: wheel(
            "win_amd64",
            None,
            {"t/x.pyd": needing_dll("y.dll"), "t.libs/y.dll": dll(), "t/a.py": b"os.add_dll_directory(libs)"},
        ),
    ],
)
def test_a_library_that_resolves(files):
    expect(judged(files()))


def test_a_dll_of_windows_itself_is_no_new_need():
    expect(judged(windows({"t.exe": exe("mfplat.dll")}), windows({"t.exe": exe("bthprops.cpl")})))


def test_init_does_not_promise_a_library_that_is_lost():
    write("dist", archive({"tool": needing("@loader_path/libx.dylib", None, MAC)}, "macos-x64"))
    assert proposed("dist")[1][0].libraries == []


def taking(symbol, version, library):
    """A module that takes a symbol of that version from that library."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "versions")
        script.write_text(f"{version} {{ global: {symbol}; }};")
        flags = ["-shared", f"-Wl,-soname,{library}", f"-Wl,--version-script,{script}"]
        stub = compile_c(Path(folder, "stub.so"), f"int {symbol}(void) {{ return 0; }}", *flags)
        source = (
            f"int {symbol}(void), puts(const char *); int g(void) {{ return {symbol}() + puts(__FILE__); }}"
        )
        return compile_c(Path(folder, "out"), source, stub, "-shared").read_bytes()


def with_isa_note(level):
    note = f'.long 4, 16, 5; .asciz \\"GNU\\"; .long 0xc0008002, 4, {2**level - 1}, 0'
    source = f'__asm__(".section .note.gnu.propertX, \\"a\\", @note; .balign 8; {note}; .text");'
    built = compiled(source + "int puts(const char *); int f(void) { return puts(__FILE__); }", "-shared")
    return built.replace(b"propertX", b"property")  # under its own name, the linker would drop it


@pytest.mark.parametrize(
    ("code", "tag", "said"),
    [
        (lambda: taking("f", "CXXABI_1.3.9", "libstdc++.so.6"), "manylinux_2_17", "CXXABI_1.3.9"),
        (lambda: taking("f", "CXXABI_1.3.9", "libstdc++.so.6"), "manylinux_2_28", None),
        (lambda: taking("f", "CXXABI_1.3.7", "libstdc++.so.6"), "manylinux_2_17", None),
        (lambda: taking("f", "GCC_7.0.0", "libgcc_s.so.1"), "manylinux_2_17", "GCC_7.0.0"),
        (lambda: taking("f", "GLIBC_PRIVATE", "libresolv.so.2"), "manylinux_2_39", "GLIBC_PRIVATE"),
        (lambda: taking("f", "ZLIB_1.2.9", "libz.so.1"), "manylinux_2_17", "ZLIB_1.2.9"),
        (lambda: taking("inflate_fast", "ZLIB_1.2.0", "libz.so.1"), "manylinux_2_17", "inflate_fast"),
        (lambda: taking("f", "GLIBC_2.2.5", "libmvec.so.1"), "manylinux_2_17", "libmvec.so.1"),
        (lambda: taking("f", "X_1", "libexpat.so.1"), "manylinux_2_5", "libexpat.so.1"),
        (lambda: with_isa_note(4), "manylinux_2_17", "x86-64-v4"),
    ],
)
def test_a_wheel_is_red_just_where_auditwheel_refuses_its_tag(code, tag, said):
    files = wheel(f"{tag}_x86_64", None, {EXTENSION: code()})
    expect(judged(files), *[f"fail linux-x64 claim … {said}"] * bool(said))

    ((name, data),) = files.items()
    with zipfile.ZipFile(listed := Path(name), "w") as copy, zipfile.ZipFile(io.BytesIO(data)) as original:
        copy.writestr(EXTENSION, original.read(EXTENSION))
        copy.writestr("tool-1.0.dist-info/RECORD", f"{EXTENSION},,")
    theirs = analyze_wheel_abi(
        Libc.GLIBC, None, listed.absolute(), frozenset(), disable_isa_ext_check=False, allow_graft=False
    )
    assert (theirs.overall_policy < theirs.policies.get_policy_by_name(f"{tag}_x86_64")) == bool(said)


@pytest.mark.parametrize(
    ("files", "found"),
    [
        (lambda: {"tool-linux-arm": program("linux-arm64")}, ["linux-arm64"]),
        (lambda: archive({"tool": program("linux-arm64")}, "Linux-arm-64bit"), ["linux-arm64"]),
        (lambda: archive({"tool": program()}, "manylinux_x86"), ["linux-x64"]),
        (
            lambda: wheel("any", None, {"t/manylinux_x86/t": program(), "t/macos/t": program("macos-x64")}),
            None,
        ),
    ],
)
def test_a_loose_name_is_no_false_claim(files, found):
    expect(result := judged(files()))
    if found:
        assert platforms(result) == platforms(judged(files(), platform=found[0])) == found


def test_a_name_is_not_loose_beside_the_exact_one_nor_for_another_family():
    files = {"t-linux-arm": program("linux-arm64"), "t-linux-arm64": program("linux-arm64")}
    expect(judged(files), "fail … the name t-linux-arm says linux-armv7")
    expect(judged({"t-linux-arm": program()}), "fail … the name t-linux-arm says linux-armv7")
