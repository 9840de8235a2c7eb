import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from harness.diagnose import MESSAGES, TRACES, explain, explain_hollow, explain_signal, find_crash

ROWS = {row.name: row for row in MESSAGES + TRACES}
SAMPLES = tomllib.loads(Path(__file__).with_name("samples.toml").read_text())
FRAME = "\n\tat a.B.c(B.java:3)\n"
HEALTHY = [
    "",
    "WARNING: A restricted method in java.lang.System has been called\n"
    "WARNING: java.lang.System::load has been called by a.B in an unnamed module (file:/t.jar)\n"
    "WARNING: Use --enable-native-access=ALL-UNNAMED to avoid a warning for callers in this module",
    "WARNING: sun.misc.Unsafe::objectFieldOffset has been called by a.B (file:/t.jar)",
    "Usage: t [-h]\n  --trace   print a Traceback (most recent call last): on panic: always",
    "A.java:3: error: unreported exception java.lang.NoSuchMethodException; must be caught",
    "A.java:3: error: java.lang.ClassNotFoundException: a.B is swallowed here",
    "DEBUG optional codec absent: java.lang.ClassNotFoundException: a.Codec",
    "This call may throw java.lang.NoClassDefFoundError: a/B when the jar is absent",
    "Catching LinkageError, NoSuchMethodException or UnsupportedCharsetException hides bugs",
    "a.c:1:10: fatal error: 'b.h' file not found",
    "Error: eval is banned\n    at src/a.js:3:5\n    at handler (src/b.js:1:1)",
    "main.go:4: avoid panic: return an error; goroutine 1 may leak",
    "warning: cache not saved: Read-only file system",
    "WARN libfast.so: cannot open shared object file: using the slow path",
]


def test_every_row_has_its_own_name_and_a_sample():
    assert len(ROWS) == len(MESSAGES + TRACES)
    assert set(SAMPLES) == set(ROWS)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_gets_its_rows_diagnosis(name):
    row = ROWS[name]
    for sample in SAMPLES[name]:
        text = f"INFO starting\n{sample}\n"
        cause, fix, *entry = explain(text).splitlines()
        assert all(part.rpartition("}")[2] in cause for part in row.cause.split("{"))
        assert fix.startswith("Fix: " + row.fix.partition("{")[0])
        assert bool(entry) == bool(row.entry)
        assert not entry or set(json.loads(entry[-1])) <= {"reflection", "resources"}
        crash = find_crash(text)
        assert (crash is None) == (row.fatal == "never")
        if crash:
            assert ("boom" in crash.quote) == ("boom" in sample)
            assert "INFO" not in crash.quote
            assert crash.blames_machine == (name == "old-java")


@pytest.mark.parametrize(
    ("named", "details"),
    [
        ("invoke method 'public int a.B.m(int)'", {"methods": [{"name": "m", "parameterTypes": ["int"]}]}),
        ("access method 'a.B#m([La.C;)'", {"methods": [{"name": "m", "parameterTypes": ["a.C[]"]}]}),
        ("invoke constructor 'public a.B()'", {"methods": [{"name": "<init>", "parameterTypes": []}]}),
        ("read or write field 'private final int a.B.f'", {"fields": [{"name": "f"}]}),
        ("instantiate the array class 'a.B[]'", {"type": "a.B[]"}),
        ("access the proxy class inheriting ['a.C','a.B']", {"type": {"proxy": ["a.C", "a.B"]}}),
    ],
)
def test_the_entry_names_what_the_message_names(named, details):
    hint = find_crash(f"Cannot reflectively {named}. To allow this operation{FRAME}").hint
    assert json.loads(hint.splitlines()[-1]) == {"reflection": [{"type": "a.B", **details}]}


@pytest.mark.parametrize("text", HEALTHY)
def test_healthy_output_is_no_crash(text):
    assert find_crash(text) is None


def test_a_real_python_traceback_is_quoted_with_its_message():
    done = subprocess.run([sys.executable, "-c", "{}['absent']"], capture_output=True, text=True)
    assert "KeyError: 'absent'" in find_crash(done.stderr).quote


def test_the_telling_line_of_a_long_message_is_quoted_and_the_report_before_it_is_not():
    message = "java.lang.RuntimeException: INTERNAL\n" + "Please report this.\n" * 6
    crash = find_crash(f'[{{"level":"info"}}]{message}Missing precompiled .data for a.js\nmore{FRAME}')
    assert crash.quote.startswith("java.lang.RuntimeException: INTERNAL")
    assert "Missing precompiled .data" in crash.quote
    assert "left out of the binary" in crash.hint


def test_an_earlier_warning_is_not_taken_for_the_cause():
    crash = find_crash(f"no cache: Read-only file system\njava.lang.IllegalStateException: boom{FRAME}")
    assert "does not handle" in crash.hint


def test_a_quoted_fixture_is_passed_over_and_a_crash_after_it_is_not():
    line = "thread 'main' panicked at src/a.rs:1:1:"
    assert find_crash(f"log.txt {line}\n", quoted=line.__eq__) is None
    crash = find_crash(f"log.txt {line}\nthread 'main' panicked at b.rs:2:2:\nboom", quoted=line.__eq__)
    assert "boom" in crash.quote


def test_a_giant_line_of_near_misses_gives_a_short_quote():
    noise = "Proxy class defined by interfaces [" * 200
    crash = find_crash(f"{noise * 50}java.lang.IllegalStateException: x{FRAME}{noise}")
    assert crash.quote == "java.lang.IllegalStateException: x\nat a.B.c(B.java:3)"
    crash = find_crash(f"{noise} Cannot reflectively access the class 'a.B'. {noise}")
    assert len(crash.quote) <= 600
    assert "'a.B'" in crash.quote


def test_symptoms_without_a_message():
    assert "-march" in explain_signal("SIGILL")
    assert "invalid memory" in explain_signal("STATUS_ACCESS_VIOLATION (0xC0000005)")
    assert explain_signal("SIGUSR1") == explain("nothing known") == ""
    assert ".NET" in explain_hollow(None)
    assert ".NET" not in explain_hollow(True)
