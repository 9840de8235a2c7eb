"""init and then run, through the command and outside the checkout, on real binaries."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import pipeline
from harness.release.sources import open_release
from harness.suite.load import load_suite
from harness.suite.selection import Options
from specimen.build import build
from testkit.command import CLOSURE, DOCSWATCHER, ZIZMOR, smoke
from testkit.suites import HERE, write_files
from tests.record.scaffolding import MATCH, MODEL, THREE_PLACES, toml_at


def released_binary(folder):
    suite = load_suite(folder)
    platform = suite.platforms[HERE]
    return open_release(suite.table.release, [platform], folder=suite.folder).fetch(platform).binary


def expected_in(case):
    return sorted(
        (finding.get("severity"), sorted(finding["at"])) for finding in toml_at(case).get("finding", ())
    )


@pytest.fixture(scope="module")
def specimen_init(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("user"), {"dist/scanner": build().read_bytes()})
    repo = write_files(tmp_path_factory.mktemp("sample"), THREE_PLACES)
    smoke("init", "dist/scanner", "--repo", repo, "--", *MATCH, cwd=folder).expect(0, "1 finding in 3 places")
    return folder


def test_the_specimens_suite_is_green_and_armed(specimen_init):
    smoke("run", cwd=specimen_init).expect(0, "1 passed")
    suite = toml_at(specimen_init / "smoke.toml")
    assert suite["release"]["source"] == "dist"
    assert "tripwire" not in suite["report"]
    assert (suite["release"]["tag"], suite["version"]["args"]) == ("0.3.1", ["--version"])


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("hollow-findings", "populated"),
        ("multi-location-crash", "crash"),
        ("three-location-crash", "crash"),
        ("crash-exits-1", "json"),
        ("checkout-only", "crash"),
        ("drops-column", "schema"),
        ("log-on-stdout", "json"),
        ("segfault", "crash"),
    ],
)
def test_it_is_red_on_a_faulty_build(specimen_init, fault, check):
    result = pipeline.run(load_suite(specimen_init), Options(source=str(build(fault))))
    assert result.exit_code == 1
    assert next(each.check for each in result.cases[0].checks if each.verdict == "fail") == check


def test_it_is_red_on_a_build_with_another_version(specimen_init):
    smoke("run", "--from", build("wrong-version"), cwd=specimen_init).expect(1, "not say that it is 0.3.1")


def test_the_suite_fits_other_reports_of_the_specimen(specimen_init, tmp_path):
    suite = shutil.copytree(specimen_init, tmp_path / "suite")
    for name in ("clean", "null-dates", "info"):
        smoke("add", suite, name, "--repo", DOCSWATCHER / name / "repo").expect(0)
    smoke("run", suite).expect(0, "4 passed")


@pytest.mark.parametrize(
    ("fault", "phrase"),
    [
        ("hollow-findings", "empty object"),
        ("multi-location-crash", "reachability-metadata.json"),
        ("crash-exits-1", "Could not finish the report"),
        ("log-on-stdout", "[main] INFO"),
        ("segfault", "SIGSEGV"),
    ],
)
def test_init_refuses_a_faulty_build(here, fault, phrase):
    repo = write_files("../sample", THREE_PLACES)
    smoke("init", build(fault), "--repo", repo, "--", "match", ".").expect(1, phrase)
    assert not list(here.iterdir())


def test_one_place_turns_the_tripwire_off_until_add_says_otherwise(here):
    repo = write_files("../sample", {"app.py": MODEL})
    smoke("init", build(), "--repo", repo, "--", *MATCH).expect(0, "the suite says tripwire = false")
    smoke("run").expect(0)
    smoke("add", ".", "more", "--repo", write_files("../more", THREE_PLACES)).expect(
        0, "remove tripwire = false"
    )


def test_the_noxfile_passes_its_arguments_on(specimen_init):
    def nox(*args):
        command = [sys.executable, "-m", "nox", "-s", "smoke", "--", *map(str, args)]
        return subprocess.run(
            command, cwd=specimen_init, capture_output=True, env=os.environ | {"PATH": os.defpath}
        )

    assert b"1 passed" in nox().stdout
    red = nox("--from", build("hollow-findings"))
    assert red.returncode
    assert b"empty object" in red.stdout


@pytest.mark.registry
@pytest.mark.parametrize(
    ("bundled", "args", "first", "others"),
    [
        (ZIZMOR, ["--offline", "--format=json", "."], "three-lines", ["mixed-severities", "clean"]),
        (ZIZMOR, ["--offline", "--format=sarif", "."], "sarif", ["mixed-severities", "clean"]),
        pytest.param(
            CLOSURE,
            ["--error_format=JSON", "--js=**.js"],
            "unreachable-code",
            ["parse-error", "clean"],
            marks=pytest.mark.slow,
        ),
    ],
    ids=["zizmor", "zizmor-sarif", "closure-compiler"],
)
def test_a_real_tool(here, bundled, args, first, others):
    smoke("init", released_binary(bundled), "--repo", bundled / first / "repo", "--", *args).expect(0)
    assert expected_in("first/case.toml") == expected_in(bundled / first / "case.toml")
    assert load_suite(Path()).report.snippet
    smoke("run").expect(0, "1 passed")
    for name in others:
        smoke("add", ".", name, "--repo", bundled / name / "repo").expect(0)
    assert expected_in(f"{others[0]}/case.toml")
    assert not expected_in("clean/case.toml")
