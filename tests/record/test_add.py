from pathlib import Path

import pytest

from harness.progress import SILENT
from harness.record.draft import FirstCall
from harness.record.init import add_case
from harness.suite.load import load_suite
from harness.suite.selection import Options
from specimen.build import build
from testkit.suites import RELEASE, REPORT, RUN, specimen_suite, write_files
from tests.record.scaffolding import FINDING, THREE_PLACES, printing, refused, toml_at

pytestmark = pytest.mark.usefixtures("here")


def add(name="new", repo="../sample", args=(), **options):
    said = add_case(load_suite("."), name, FirstCall(repo=Path(repo), args=args), Options(**options), SILENT)
    return "\n".join(said)


@pytest.fixture(autouse=True)
def suite(here):
    case = 'exit_code = 1\n[[finding]]\nwhere = { contract = "openai:model:dall-e-2" }\n'
    specimen_suite(here, files={"smoke.toml": RELEASE + RUN + REPORT, "one/case.toml": case})
    write_files("../sample", THREE_PLACES)


def test_a_new_case_names_findings_as_the_others_do():
    assert "tripwire" not in add(args=["match", "../sample"])
    finding = {
        "severity": "breaking",
        "where": {"contract": "openai:model:dall-e-2"},
        "at": ["app.py:1", "jobs/thumbs.py:1", "jobs/thumbs.py:3"],
    }
    case = toml_at("new/case.toml")
    assert case.pop("forbid") == ["error-lines", "placeholders", "negative-positions"]
    assert case == {"args": ["match", "{repo}"], "exit_code": 1, "finding": [finding]}


def test_it_says_when_the_tripwire_is_still_unmet():
    assert "still needs a case" in add(repo="one/repo")


def test_a_folder_that_holds_the_suite_is_copied_without_it():
    add(repo="..")
    assert [path.name for path in Path("new/repo").iterdir()] == ["sample"]


@pytest.mark.parametrize("fault", ["hollow-findings", "multi-location-crash", "crash-exits-1"])
def test_a_faulty_build_gets_no_case(fault):
    assert refused(lambda: add(source=str(build(fault)))).exit_code == 1


@pytest.mark.parametrize(
    ("report", "code"), [([], 2), *(([FINDING], code) for code in (132, 134, 135, 137, 139))]
)
def test_a_tool_that_gave_up_or_crashed_behind_a_wrapper_gets_no_case(report, code):
    write_files(".", {"dist/tool": f"#!/bin/sh\n{printing(report)}; exit {code}\n"})
    assert f"exited {code}" in refused(add).message


@pytest.mark.parametrize(
    "name", ["one", "dist", "", "..", "../out", "a/b", "a\\b", "a*", "nul", "end.", "a\n"]
)
def test_bad_names(name):
    assert refused(lambda: add(name), "..").exit_code == 2
