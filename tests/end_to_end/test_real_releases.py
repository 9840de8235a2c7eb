"""Real binaries with real defects, from npm and PyPI."""

import os
from pathlib import Path
from shutil import which

import pytest

from testkit.command import CLOSURE, ROOT, ZIZMOR, smoke, smoke_json
from testkit.java import modern_java
from testkit.services import need
from testkit.suites import HERE
from tests.support.manual import blocks

pytestmark = pytest.mark.registry
MISSING_METADATA = [
    'missing method "valueOf"',
    "Likely cause: protobuf looks up valueOf by reflection",
    '{"reflection": [{"type": "com.google.javascript.jscomp.ConformanceConfig$LibraryLevelNonAllowlisted',
    "Rerun: native-smoke run fixtures/closure-compiler --case conformance --release 20250514.0.0 --keep-temp",
]


@pytest.fixture
def on_linux_x64():
    if HERE != "linux-x64":
        pytest.skip("these defects were seen in the linux-x64 files")


@pytest.mark.usefixtures("on_linux_x64")
@pytest.mark.parametrize(
    ("release", "red", "cause"),
    [
        ("20250514.0.0", ["conformance"], MISSING_METADATA),
        ("20250518.0.0", ["transpile-classes"], ["Missing precompiled .typedast", "resource"]),
        ("20250519.0.0", [], ["9 passed, 3 known"]),
    ],
)
@pytest.mark.slow
def test_closure_compilers_old_releases(release, red, cause):
    done = smoke_json("run", "fixtures/closure-compiler", "--release", release, cwd=ROOT)
    done.expect(1 if red else 0, *cause)
    assert [name for name, verdict in done.verdicts().items() if verdict in ("fail", "error")] == red


@pytest.mark.slow
@pytest.mark.usefixtures("on_linux_x64")
def test_the_readmes_example(tmp_path):
    ((_, shown),) = blocks("README.md", "text")
    (tmp_path / "a.js").write_text("class A { static {} }\n")
    options = ["--option=--bundle", "--option=--minify-syntax"]
    call = ["npm:esbuild", "--release", "0.18.2", *options, "--", "a.js"]
    smoke("explore", *call, cwd=tmp_path).expect(1, shown)


def test_the_manuals_example_of_inspect():
    ((_, shown),) = blocks("docs/releases.md", "text")
    smoke("inspect", "pypi:pyscn", "--release", "1.31.1").expect(1, shown)


def test_a_cached_pinned_release_needs_neither_npm_nor_the_network(tmp_path):
    smoke("run", CLOSURE, "--case", "conformance").expect(0, "KNOWN", "newBuilder")
    smoke("run", CLOSURE, "--case", "conformance", env={"PATH": tmp_path}).expect(0, "KNOWN")


def test_inspect_reads_every_platform_on_any_host():
    done = smoke_json("inspect", CLOSURE).expect(0, "2.34", "26.0", "VCRUNTIME140.dll", "GraalVM")
    assert (len(done.result["artifacts"]), done.result["cases"]) == (5, [])
    smoke("inspect", ZIZMOR).expect(0)


@pytest.mark.qemu
@pytest.mark.usefixtures("on_linux_x64")
@pytest.mark.parametrize(
    ("suite", "case"), [(CLOSURE, "parse-error"), (ZIZMOR, "three-lines")], ids=["graalvm", "rust"]
)
def test_the_arm64_binary_passes_a_case_under_emulation(suite, case):
    need(which("qemu-aarch64"), "needs qemu-user")
    need(Path("/usr/aarch64-linux-gnu/lib/libgcc_s.so.1").exists(), "needs libstdc++6-arm64-cross")
    done = smoke_json("run", suite, "--platform", "linux-arm64", "--case", case).expect(0, "(emulated)")
    assert done.result["cases"][0]["emulated"] is True


@pytest.mark.usefixtures("on_linux_x64")
@pytest.mark.slow
def test_parity_with_the_jar_finds_the_known_issues_and_nothing_else(tmp_path):
    # On runs this short, the optimising compiler would take most of the time.
    java = tmp_path / "java"
    java.write_text(f'#!/bin/sh\nexec "{modern_java()}/java" -XX:TieredStopAtLevel=1 -XX:+UseSerialGC "$@"\n')
    java.chmod(0o755)
    done = smoke_json("parity", CLOSURE, env={"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"})
    done.expect(1, "newBuilder", "no agreement with the reference in 3 of 11 cases")
    assert {name: verdict for name, verdict in done.verdicts().items() if verdict != "pass"} == {
        "conformance": "fail",
        "conformance-allowlist": "fail",
        "conformance-custom-rule": "skipped",
        "other-charset": "fail",
    }


@pytest.mark.parametrize("case", ["three-lines", "sarif"])
@pytest.mark.slow
def test_variants_raise_no_false_alarm(case):
    verdicts = smoke_json("run", ZIZMOR, "--case", case, "--variants").expect(0).verdicts()
    assert verdicts[f"{case}/large-report"] == verdicts[f"{case}/three-copies"] == "pass"


@pytest.mark.slow
def test_variants_only_warn_where_closure_compilers_new_errors_hide_the_old():
    """A copy of lib/ship.js declares `rate` again, and the compiler stops at that error."""
    done = smoke_json("run", CLOSURE, "--case", "two-errors", "--variants").expect(0)
    warned = {case["variant"]: case for case in done.result["cases"] if case["verdict"] == "warn"}
    copies = ["two-copies", "three-copies", "many-copies", "large-report"]
    assert warned.keys() == {*copies, "cr-only"}  # with CR alone, it leaves out the snippets
    for case in map(warned.get, copies):
        assert "JSC_VAR_MULTIPLY_DECLARED_ERROR" in case["evidence"]["stderr"]
        assert [check["message"] for check in case["checks"] if check["verdict"] == "warn"] == [
            "2 original locations lost: cart.js:1, lib/ship.js:2"
        ]


@pytest.mark.parametrize("suite", [ZIZMOR, CLOSURE], ids=lambda path: path.name)
def test_the_suite_survives_no_vital_sabotage(suite):
    smoke("sabotage", suite).expect(0, "faults caught")
