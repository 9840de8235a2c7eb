"""A file that cannot be read reliably gets no verdict."""

import subprocess
import sys
import zipfile

import pytest

from harness.graalvm import classpath, heap
from specimen.build import build
from testkit.command import ROOT
from tests.graalvm.auditing import audit, closure, contents_of, jar_of, small_image, write_jar

pytestmark = pytest.mark.registry
MAIN = "dev/gson/Main.class"


def refused(done, code, cause):
    done.expect(code, cause)
    assert "nothing was found missing" not in done.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: closure("linux", "20250514.0.0").read_bytes(), "is packed with UPX"),
        (lambda: build().read_bytes(), "is not a GraalVM native image"),
        (lambda: b"", "is not a GraalVM native image"),
        (lambda: small_image().read_bytes()[:5_000_000], "cut short"),
        (
            lambda: small_image().read_bytes().replace(b"java.lang.Class", b"java.lang.Klass"),
            "has a layout that",
        ),
        (lambda: small_image().read_bytes(), "holds none of the application's classes"),
    ],
    ids=["packed", "another program", "empty", "cut short", "unknown layout", "another image"],
)
def test_an_image(content, cause, tmp_path):
    (tmp_path / "app").write_bytes(content())
    refused(audit(jar_of("gson", tmp_path), tmp_path / "app"), 3, cause)


def test_a_damaged_jar(tmp_path):
    jar = jar_of("gson", tmp_path)
    whole = jar.read_bytes()
    jar.write_bytes(whole[:-30])
    refused(audit(jar), 3, "app.jar is not a jar, or is damaged")
    at = whole.index(MAIN.encode()) + 200
    jar.write_bytes(whole[:at] + b"\xff" * 4 + whole[at + 4 :])
    refused(audit(jar), 3, f"{MAIN} in app.jar is damaged")
    refused(
        audit(jar_of("gson", tmp_path, {MAIN: contents_of("gson")[MAIN][:-1]})),
        3,
        f"{MAIN} in app.jar is damaged",
    )


def test_a_wrong_call(tmp_path):
    refused(audit(write_jar(tmp_path / "sources.jar", {"Main.java": ""})), 2, "holds no classes")
    refused(audit(tmp_path / "absent.jar"), 2, "absent.jar")
    jar = jar_of("gson", tmp_path)
    refused(audit(jar, "--package", "org.other"), 2, "has no class in org.other")
    refused(audit(jar, "--platform", "jvm"), 2, "are for a suite")
    refused(audit(small_image(), jar), 3, "The jar comes first")


def test_a_class_that_unpacks_to_too_much(tmp_path):
    with zipfile.ZipFile(jar_of("gson", tmp_path), "a", zipfile.ZIP_DEFLATED, compresslevel=1) as jar:
        jar.writestr("Big.class", bytes(classpath.MAX_FILE + 1))
    refused(audit(tmp_path / "app.jar"), 3, "Big.class in app.jar is over the limit of 32")


@pytest.mark.parametrize(
    ("module", "limit", "cause"),
    [
        (classpath, "MAX_JAR", "for a jar"),
        (classpath, "MAX_ENTRIES", "entries on a class path"),
        (classpath, "MAX_UNPACKED", "of unpacked classes"),
        (heap, "MAX_HEAP", "the heap of"),
    ],
)
def test_the_other_limits(module, limit, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(module, limit, 3)
    refused(audit(jar_of("gson", tmp_path), small_image()), 3, cause)


@pytest.mark.skipif(sys.platform != "linux", reason="it relies on Linux's limits for a process")
@pytest.mark.parametrize(("kind", "rounds"), [("jar", 300), ("heap", 4), ("header", 6)])
def test_seeded_damage(kind, rounds):
    command = [sys.executable, "-m", "tests.graalvm.fuzz", kind, str(rounds)]
    ran = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert "read" in ran.stdout
    assert "refused" in ran.stdout
