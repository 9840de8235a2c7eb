import struct
import subprocess
import sys
import zipfile

import msgspec
import pytest

from harness.release.binary import describe_facts, needs_emulated_run, read_facts
from harness.suite.model import Platform
from specimen.build import TARGETS, build
from tests.release.binary.inspecting import artifact_of, compile_c, inspect, verdicts, written

MAIN = "int main(void) { return 0; }"


def specimen(platform):
    return build(target=TARGETS[platform])


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NATIVE_SMOKE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def universal(tmp_path):
    table, body = struct.pack(">2I", 0xCAFEBABE, 2), b""
    for platform in ("macos-x64", "macos-arm64"):
        data = specimen(platform).read_bytes()
        table += struct.pack(">5I", *struct.unpack_from("<2I", data, 4), 2**14 + len(body), len(data), 14)
        body += data + b"\0" * (-len(data) % 2**14 if platform == "macos-x64" else 0)
    return written(tmp_path / "universal", table.ljust(2**14, b"\0") + body)


@pytest.mark.parametrize("built", ["linux-x64", "linux-arm64", "macos-arm64", "macos-x64", "windows-x64"])
def test_a_file_fits_its_own_platform_only_and_only_when_whole(built, tmp_path, capfd):
    path = specimen(built)
    assert set(verdicts(path, built, libraries=[]).values()) == {"pass"}
    for other in {"linux-x64", "linux-arm64", "macos-universal", "windows-x64"} - {built}:
        assert verdicts(path, other)["format"] == "fail"
    data = path.read_bytes()
    for length in (4, 40, 100, 700, len(data) // 2, len(data) - 1):
        assert verdicts(written(tmp_path / "cut", data[:length]), built) == {"format": "fail"}, length
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("platform", ["linux-x64", "jvm"])
@pytest.mark.parametrize("data", [b"", b"<!DOCTYPE html>Not Found", b"PK\x03\x04cut"])
def test_a_wrong_upload_fails(tmp_path, data, platform):
    assert verdicts(written(tmp_path / "t", data), platform) == {"format": "fail"}


@pytest.mark.parametrize("flag", ["-shared", "-c"])
def test_a_library_or_object_is_no_program(tmp_path, flag):
    assert "not a program" in inspect(compile_c(tmp_path / "t.o", MAIN, flag), "linux-x64")["format"].message


def test_a_garbled_loader_name_fails(tmp_path):
    data = specimen("linux-x64").read_bytes().replace(b"/lib64/", b"/lib\xff4/")
    assert verdicts(written(tmp_path / "t", data), "linux-x64") == {"format": "fail"}


def test_a_script_warns_and_only_its_size_can_be_verified(tmp_path):
    script = written(tmp_path / "t", b"#!/bin/sh\n")
    found = verdicts(script, "linux-x64", static=True, min_cpu="x86-64", max_size=9)
    assert found == {"format": "warn", "static": "error", "min_cpu": "error", "max_size": "fail"}


def test_a_glibc_program_is_neither_static_nor_for_musl():
    found = verdicts(specimen("linux-x64"), "linux-x64-musl", static=True, min_glibc="2.17")
    assert found == {"format": "fail", "static": "fail", "min_glibc": "pass"}


def test_static_pie_is_static(tmp_path):
    flags = ["-nostdlib", "-static", "-fPIE", "-pie"]
    path = compile_c(tmp_path / "t", "void _start(void) { for (;;); }", *flags, target="x86_64-linux-none")
    assert path.read_bytes()[16] == 3  # ET_DYN, as a library has
    assert set(verdicts(path, "linux-x64-musl", static=True, min_glibc="2.5").values()) == {"pass"}


def test_a_shipped_library_is_no_need_but_its_needs_count(tmp_path):
    source = "int getentropy(void *, long); int f(void) { char c; return getentropy(&c, 1); }"
    flags, newer = ["-shared", "-Wl,-soname,libf.so"], "x86_64-linux-gnu.2.28"
    library = compile_c(tmp_path / "libf.so", source, *flags, target=newer)
    main = "int f(void); int main(void) { return f(); }"
    program = compile_c(tmp_path / "t", main, library, "-Wl,-rpath,$ORIGIN", target=newer)
    checks = inspect(program, "linux-x64", libraries=[], min_glibc="2.17")
    assert checks["libraries"].verdict == "pass"
    assert "2.25: getentropy in libf.so" in checks["min_glibc"].message

    data = bytearray(library.read_bytes())
    data[data.index(struct.pack("<I", 0x06969185)) + 4] = 2  # marks GLIBC_2.25, found by its hash, as weak
    library.write_bytes(data)
    assert verdicts(program, "linux-x64", min_glibc="2.17")["min_glibc"] == "pass"

    library.unlink()
    assert verdicts(program, "linux-x64", libraries=[])["libraries"] == "fail"
    assert verdicts(program, "linux-x64", libraries=["libf.*"])["libraries"] == "pass"


def test_a_universal_file_is_checked_slice_by_slice(universal):
    assert verdicts(universal, "macos-universal") == {"format": "pass", "signature": "pass"}
    assert verdicts(universal, "macos-x64", min_macos="10.9")["min_macos"] == "fail"
    data = bytearray(universal.read_bytes())
    data[-len(specimen("macos-arm64").read_bytes()) + 9000] ^= 1
    assert "page at byte" in inspect(written(universal, data), "macos-universal")["signature"].message
    assert verdicts(written(universal, data[:-1]), "macos-x64") == {"format": "fail"}


def test_an_unsigned_arm64_file_fails(tmp_path):
    data = bytearray(specimen("macos-arm64").read_bytes())
    data[data.index(struct.pack("<2I", 0x1D, 16))] = 0x1E  # LC_CODE_SIGNATURE becomes a harmless command
    assert "not signed" in inspect(written(tmp_path / "t", data), "macos-arm64")["signature"].message


def test_a_cpu_promise_that_the_file_does_not_settle_is_emulated_or_an_error():
    path = specimen("linux-x64")
    platform = Platform(name="linux-x64", asset="a", min_cpu="x86-64")
    assert needs_emulated_run(platform, read_facts(artifact_of(path)))
    assert verdicts(path, "linux-x64", min_cpu="x86-64") == {"format": "pass"}
    assert verdicts(specimen("macos-x64"), "macos-x64", min_cpu="x86-64")["min_cpu"] == "error"


def test_an_isa_note_only_disproves(tmp_path):
    note = struct.pack("<3I4s4I", 4, 16, 5, b"GNU", 0xC0008002, 4, 4, 0)  # x86-64-v3 is needed
    source = (
        f'__asm__(".section .note.isa,\\"a\\",@note; .balign 8; .byte {",".join(map(str, note))}; .text");'
    )
    path = compile_c(tmp_path / "t", source + MAIN)
    assert verdicts(path, "linux-x64", min_cpu="x86-64-v2")["min_cpu"] == "fail"
    assert "min_cpu" not in verdicts(path, "linux-x64", min_cpu="x86-64-v3")


def test_a_fallback_image_with_small_pages_gets_both_warnings(tmp_path):
    heap = '__attribute__((section(".svm_heap"), aligned(4096))) char heap[] = "FALLBACK_EXECUTOR_VERBOSE";'
    source = heap + "int main(int n, char **v) { return heap[n]; }"
    path = compile_c(tmp_path / "t", source, target=TARGETS["linux-arm64"])
    assert verdicts(path, "linux-arm64") == {"format": "pass", "fallback": "warn", "page-size": "warn"}


def test_cached_facts_need_no_lief_and_a_bad_cache_is_no_failure(cache, monkeypatch):
    artifact = artifact_of(specimen("linux-x64"))
    facts = read_facts(artifact)
    warm = (
        "import sys, pathlib; from harness.release.binary.reading import file_facts;"
        "file_facts(pathlib.Path(sys.argv[1]), sys.argv[2]); sys.exit('lief' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", warm, artifact.binary, artifact.binary_sha256], check=True)
    (entry,) = cache.rglob("*.json")
    entry.write_bytes(b'{"format": "\xff')
    assert read_facts(artifact) == facts
    monkeypatch.setenv("NATIVE_SMOKE_CACHE", str(entry))
    assert read_facts(artifact) == facts


def test_facts_are_described_from_their_stored_form():
    facts = msgspec.to_builtins(read_facts(artifact_of(specimen("linux-x64"))))
    assert ("Linking", "dynamic, glibc") in describe_facts(facts)
    assert describe_facts({}) == []


def test_a_native_program_is_no_jar():
    assert verdicts(specimen("linux-x64"), "jvm") == {"format": "fail"}


RUNNABLE = {
    "META-INF/MANIFEST.MF": "Manifest-Version: 1.0\r\nMain-Class: a.Ma\r\n in\r\n",
    "a/Main.class": "",
}


@pytest.mark.parametrize(
    ("files", "command", "said"),
    [
        (RUNNABLE, None, "a jar"),
        ({"a/Main.class": ""}, ("java", "-cp", "{binary}", "a.Main"), "a jar"),
        ({"README.md": "words"}, None, "t is a zip archive with no Java class in it"),
        (
            {"META-INF/MANIFEST.MF": "", "a/Main.java": ""},
            None,
            "t is a zip archive with no Java class in it",
        ),
        ({"a/Main.class": ""}, None, "t names no Main-Class, so `java -jar` refuses it"),
        (
            RUNNABLE | {"META-INF/MANIFEST.MF": "Main-Class: a.B\n"},
            None,
            "t does not hold its Main-Class, a.B",
        ),
    ],
)
def test_a_zip_is_a_jar_only_if_java_could_start_it(tmp_path, files, command, said):
    with zipfile.ZipFile(tmp_path / "t", "w") as jar:
        for name, text in files.items():
            jar.writestr(name, text)
    check = inspect(tmp_path / "t", "jvm", command=command)["format"]
    assert (check.verdict, check.message) == ("pass" if said == "a jar" else "fail", said)
