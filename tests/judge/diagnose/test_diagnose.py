import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from harness.judge.diagnose import SIGNATURES, explain, explain_hollow, explain_symptom, find_crash
from testkit.command import smoke
from testkit.suites import script_suite

ROWS = tomllib.loads(SIGNATURES.read_text(encoding="utf-8"))["signature"]
SAMPLES = tomllib.loads(Path(__file__).with_name("samples.toml").read_text())
FRAME = "\n\tat a.B.c(B.java:3)\n"
WHOLE_CLASS = {"allDeclaredConstructors": True, "allDeclaredMethods": True, "allDeclaredFields": True}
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
    "a.go:3:1: error: panic: return an error instead\nnote: This is a bug in Safari 10",
    "warning: cache not saved: Read-only file system",
    "[ERROR] a.yml:3: no such key\n[ERROR]   at line 3, column 1\n[ERROR] 1 error",
    "\x1b[31merror\x1b[0m: cannot read a.toml\n\nCaused by:\n    No such file or directory",
    "Error: \n   0: no such config\n\nLocation:\n   src/main.rs:5\n\nBacktrace omitted.",  # eyre, no panic
    "warning: the stream that is opened at a.B.c(B.java:3) is never closed",
    "a.swift:3:1: error: Force Unwrapping Violation: this may end in a Fatal error: nil",
    "a.zig:2:5: error: expected ';'\na.rb:3:1: C: Style/Raise: prefer raise (RuntimeError)",
    "a.s:3: Error: Illegal instruction\nerror: Illegal instruction",
    "a.c:9: warning: this may cause a Segmentation fault\nSegmentation faults found: 0",
    "Aborted\nAborted!\nKilled\nTerminated\nhelper stopped: signal: 15 (SIGTERM)",
    "error: invalid page size: 0\n<jemalloc>: MADV_DONTNEED does not work (memset will be used instead)",
    "Fatal error: exception list is empty\nFatal error: no input files",
    "[DEBUG] memory allocation of 64 bytes failed, so the cache is off",
    "WARN libfast.so: cannot open shared object file: using the slow path",
]


def test_every_row_has_a_sample():
    assert set(SAMPLES) == {name for name, row in ROWS.items() if row["kind"] != "ignored"}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_gets_its_rows_diagnosis(name):
    row = ROWS[name]
    for sample in SAMPLES[name]:
        text = f"INFO starting\n{sample}\n"
        cause, fix, *entry = explain(text).splitlines()
        assert all(part.rpartition("}")[2] in cause for part in row["cause"].split("{"))
        assert fix.startswith("Fix: " + row["fix"].partition("{")[0])
        assert bool(entry) == ("entry" in row)
        assert not entry or set(json.loads(entry[-1])) <= {"reflection", "resources"}
        crash = find_crash(text)
        assert (crash is None) == (row["kind"] == "hint")
        if crash:
            assert ("boom" in crash.quote) == ("boom" in sample)
            assert "INFO" not in crash.quote
            assert crash.page_size == (name.endswith("page-size") or name == "segment-alignment")
            assert crash.blames_machine == (name == "old-java")


@pytest.mark.parametrize(
    ("named", "details"),
    [
        ("invoke method 'public int a.B.m(int)'", WHOLE_CLASS),
        ("access method 'a.B#m([La.C;)'", WHOLE_CLASS),
        ("invoke constructor 'public a.B()'", WHOLE_CLASS),
        ("read or write field 'private static final a.C a.B.MAX'", WHOLE_CLASS),
        ("invoke method 'public void a.B$C.m(a.D, int)'", {"type": "a.B$C", **WHOLE_CLASS}),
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


@pytest.mark.parametrize(
    "dress",
    [
        "[ERROR] {}",
        "\x1b[31m{}\x1b[0m",
        "2026-01-05 10:00:00,123 [main] \x1b[1;31mERROR\x1b[m a.b.Main - {}",
        "2026-01-05T10:00:00.123Z  WARN tool::child: {}",
        "E0105 10:00:00.123456    71 main.go:12] {}",
        "worker-1  | {}",
        "tool[71]: {}",
    ],
)
def test_a_trace_is_found_behind_a_loggers_prefix_and_colours(dress):
    def dressed(text):
        return "".join(dress.format(line) + "\n" for line in text.splitlines())

    traces = [name for name, row in ROWS.items() if row["kind"] == "trace"]
    for name in traces:
        for sample in SAMPLES[name]:
            crash = find_crash(dressed(sample))
            assert crash, sample
            assert crash.hint == find_crash(sample).hint
            assert ("boom" in crash.quote) == ("boom" in sample), sample
    for text in HEALTHY:
        if not explain(text):  # under an ERROR, a known message is rightly taken for one
            assert find_crash(dressed(text)) is None, text


@pytest.mark.parametrize(
    ("script", "phrase"),
    [
        ("sh -c 'kill -SEGV $$'", "Segmentation fault"),
        ("""bash -c 'sh -c "kill -ABRT \\$\\$"; true'""", "Aborted"),
        (f"'{sys.executable}' -c '1/0' 2>&1 | sed 's/^/[ERROR] /' >&2", "ZeroDivisionError"),
    ],
    ids=["sh", "bash", "logger"],
)
def test_a_launcher_that_hides_its_childs_crash_fails(tmp_path, script, phrase):
    suite = script_suite(tmp_path, f"{script}\necho done", {"one/case.toml": 'stdout_matches = "done"'})
    smoke("run", suite).expect(1, "crash: ", phrase)


def test_a_real_python_traceback_is_quoted_with_its_message():
    done = subprocess.run([sys.executable, "-c", "{}['absent']"], capture_output=True, text=True)
    assert "KeyError: 'absent'" in find_crash(done.stderr).quote


def test_a_quote_has_the_last_error_of_a_chain_and_neither_boxes_nor_source():
    chain = "try: {}[1]\nexcept KeyError: raise OSError('the real one')"
    rich = "import rich.traceback; rich.traceback.install(show_locals=True); big = ['x' * 70] * 9\n"
    for code in (chain, rich + chain):
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8")
        assert find_crash(done.stderr).quote.splitlines()[0] == "OSError: the real one"
        assert "│" not in find_crash(done.stderr).quote
    node = "BuildError: boom\n1: let a = {\n       ^\n2: b\n3: c\n    at run (/t/cli.js:1:2)"
    assert find_crash(node).quote == "BuildError: boom\nat run (/t/cli.js:1:2)"


def test_the_exception_that_another_wraps_is_quoted():
    crash = find_crash(
        f"a.Wrapper$Error: failed{FRAME}Caused by: java.lang.IllegalStateException: boom{FRAME}"
    )
    assert crash.quote.splitlines()[1] == "Caused by: java.lang.IllegalStateException: boom"


def test_code_that_speaks_of_a_panic_is_none():
    assert find_crash("const options = {\n  panic: true,\n};") is None


def test_only_a_pyinstaller_program_gets_its_advice():
    assert "PyInstaller" not in find_crash("ModuleNotFoundError: No module named 'a'").hint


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
    assert find_crash(f"log.txt {line}\n", quoted=line.__contains__) is None
    crash = find_crash(f"log.txt {line}\nthread 'main' panicked at b.rs:2:2:\nboom", quoted=line.__contains__)
    assert "boom" in crash.quote


def test_a_giant_line_of_near_misses_gives_a_short_quote():
    noise = "Proxy class defined by interfaces [" * 200
    crash = find_crash(f"{noise * 50}java.lang.IllegalStateException: x{FRAME}{noise}")
    assert crash.quote == "java.lang.IllegalStateException: x\nat a.B.c(B.java:3)"
    crash = find_crash(f"{noise} Cannot reflectively access the class 'a.B'. {noise}")
    assert len(crash.quote) <= 600
    assert "'a.B'" in crash.quote


def test_symptoms_without_a_message():
    assert "-march" in explain_symptom("SIGILL")
    assert "invalid memory" in explain_symptom("STATUS_ACCESS_VIOLATION (0xC0000005)")
    assert explain_symptom("SIGUSR1") == explain("nothing known") == ""
    assert ".NET" in explain_hollow(None)
    assert ".NET" not in explain_hollow(True)
    assert "GraalVM" not in explain_hollow(False)


NODE_LAUNCHER = """{said}
Error: Command failed: {program} a.js
    at checkExecSyncError (node:child_process:891:11)
    at Object.<anonymous> (/t/node_modules/t/bin/t:1:26) {{
  status: {status},
  signal: {signal},
  output: [ null, null, null ],
"""


@pytest.mark.parametrize(
    ("changes", "is_crash"),
    [
        ({}, False),
        ({"status": "null", "signal": "'SIGSEGV'"}, True),
        ({"status": 3221225477}, True),
        ({"program": "git"}, True),
        ({"said": "panic: runtime error: index out of range"}, True),
    ],
    ids=["refusal", "signal", "windows-fault", "another-program", "panic"],
)
def test_a_node_launcher_that_only_relays_a_status_is_no_crash(changes, is_crash):
    refusal = {"said": "no such file", "program": "/t/node_modules/t-linux/t", "status": 1, "signal": "null"}
    assert bool(find_crash(NODE_LAUNCHER.format_map(refusal | changes))) == is_crash


@pytest.mark.parametrize(
    ("folder", "status", "is_crash"),
    [("site-packages", 2, False), ("site-packages", 139, True), ("other", 2, True)],
)
def test_a_python_launcher_that_only_relays_a_status_is_no_crash(folder, status, is_crash):
    launcher = f"import subprocess; subprocess.CompletedProcess(['/{folder}/t'], {status}).check_returncode()"
    said = subprocess.run([sys.executable, "-c", launcher], capture_output=True, text=True).stderr
    assert bool(find_crash(said)) == is_crash
