import codecs
from pathlib import Path

import pytest

from harness import pipeline
from harness.progress import SILENT
from harness.record.accept import review, take_over
from harness.suite.load import load_suite
from harness.suite.selection import Options
from harness.tree import read_tree
from specimen.build import build
from testkit.command import smoke
from testkit.suites import ONE_PLACE, RELEASE, REPORT, RUN, SCHEMA, specimen_suite
from tests.record.scaffolding import FINDING, MODEL, printing, refused, toml_at

pytestmark = pytest.mark.usefixtures("here")

CASE = Path("one/case.toml")
TURBO, GEMINI = 'CHAT = "gpt-4-turbo"\n', 'FAST = "gemini-2.5-flash"\n'
COMMENTED = """\
# About the case
exit_code = 0  # about the code
timeout = 9

# About the lost one
[[finding]]
where = { contract = "gone" }

# About the moved one
[[finding]]
where = { contract = "openai:model:dall-e-2" }  # about where
at = ["app.py:7"]  # about at

[[finding]]
where = { contract = "openai:model:gpt-4-turbo" }
at = ["app.py"]

# About expect
[[expect]]
query = "$[*]"
count = 3
"""


def accept(**options):
    found = review(load_suite("."), Options(**options), SILENT)
    take_over(found, dry_run=False)
    return found


def is_green():
    return pipeline.run(load_suite("."), Options()).exit_code == 0


def test_it_changes_only_what_must_change():
    specimen_suite(".", files={CASE: COMMENTED, "one/repo/app.py": MODEL + TURBO + GEMINI})
    smoke("accept", "--dry-run").expect(0, "Would update 1 case", "exit code 0 -> 1", "1 finding LOST")
    assert CASE.read_text() == COMMENTED
    smoke("accept").expect(0, "Updated 1 case")
    new = '[[finding]]\nseverity = "info"\nwhere = { contract = "googleai:model:gemini-2.5-flash" }\n'
    assert CASE.read_text() == (
        COMMENTED.replace("exit_code = 0", "exit_code = 1")
        .replace('[[finding]]\nwhere = { contract = "gone" }\n\n', "")
        .replace("app.py:7", "app.py:1")
        .replace("# About expect", f'{new}at = ["app.py:3"]\n\n# About expect')
    )
    assert is_green()
    assert not accept().revisions


@pytest.mark.parametrize(
    ("mark", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")]
)
def test_it_keeps_the_byte_order_mark_and_line_ends(mark, encoding):
    text = "# é\r\n" + ONE_PLACE["one/case.toml"].replace("\n", "\r\n")
    specimen_suite(".", files={CASE: mark + text.encode(encoding), "one/repo/app.py": "\n" + MODEL})
    accept()
    assert CASE.read_bytes() == mark + text.replace("app.py:1", "app.py:2").encode(encoding)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only a comment",
        'finding = [{ where = { contract = "gone" } }, { at = ["app.py:9"] }]\n',
        '[[finding]]\nseverity = "info"\n[finding.where]\ncontract = "gone"\n',
        '[[finding]]\nwhere.contract = "gone"\n[[expect]]\nquery = "$"\ncount = 1\n[[finding]]\nat = ["x"]\n',
        "[[step]]\nstdin = '''\n[[step]]\n'''\n# the second\n[[step]]\n",
        "[[finding]]\nmin_locations = 4\n[report]\nsnippet = false\n",
    ],
)
def test_any_way_of_writing_a_case_ends_green(text):
    specimen_suite(".", files={CASE: text, "one/repo/app.py": MODEL + TURBO})
    assert not is_green()
    accept()
    assert is_green()


def test_loose_expectations_stay():
    text = 'exit_code = 1\nother_findings = true\n[[finding]]\nseverity = "breaking"\nmin_locations = 1\n'
    specimen_suite(".", files={CASE: text, "one/repo/app.py": MODEL * 2 + TURBO})
    accept()
    assert CASE.read_text() == text


@pytest.mark.parametrize(
    "fault", ["hollow-findings", "crash-exits-1", "drops-column", "log-on-stdout", "segfault"]
)
def test_a_faulty_build_changes_no_case(fault):
    files = {
        "smoke.toml": ONE_PLACE["smoke.toml"] + f'schema = "{SCHEMA}"\n',
        "clean/case.toml": "exit_code = 5",
    }
    specimen_suite(".", files=files)
    assert refused(lambda: accept(source=str(build(fault)))).exit_code == 1


def test_a_false_citation_is_refused():
    finding = {"severity": "info", "evidence": [{"path": "app.py", "line": 1, "snippet": "elsewhere"}]}
    specimen_suite(".", files={"dist/tool": f"#!/bin/sh\n{printing([finding])}\n"})
    assert "evidence" in refused(accept).message


def test_a_silent_failure_is_no_new_exit_code():
    specimen_suite(".", files={CASE: "report = false\n", "dist/tool": "#!/bin/sh\nexit 9\n"})
    assert "exited 9" in refused(accept).message


@pytest.mark.parametrize(("report", "code"), [([], 2), ([FINDING], 139)])
def test_giving_up_or_a_wrapped_crash_is_expected_only_if_the_case_says_so(report, code):
    specimen_suite(".", files={CASE: "", "dist/tool": f"#!/bin/sh\n{printing(report)}; exit {code}\n"})
    assert f"exited {code}" in refused(accept).message
    CASE.write_text(f"exit_code = {code}\n")
    accept()
    assert is_green()


def test_it_keeps_the_files_mode():
    specimen_suite(".", files={CASE: ""})
    CASE.chmod(0o660)
    assert accept().revisions
    assert CASE.stat().st_mode & 0o777 == 0o660


def test_the_last_finding_is_not_given_up():
    specimen_suite(".", files={"one/repo/app.py": "nothing\n"})
    error = refused(accept)
    assert (error.exit_code, "every finding" in error.message) == (1, True)


def test_the_last_finding_in_two_places_is_not_given_up():
    case = 'exit_code = 1\n[[finding]]\nat = ["app.py:1", "app.py:2"]\n'
    specimen_suite(".", files={"smoke.toml": RELEASE + RUN + REPORT, CASE: case})
    assert "two different lines" in refused(accept).message


def test_it_works_before_the_tripwire_is_met_and_on_chosen_cases():
    specimen_suite(
        ".", files={"smoke.toml": RELEASE + RUN + REPORT, CASE: "", "two/case.toml": "exit_code = 4"}
    )
    accept(cases=("one",))
    assert toml_at(CASE)["finding"][0]["at"] == ["app.py:1"]
    assert toml_at("two/case.toml") == {"exit_code": 4}


def test_a_known_issue_is_left_alone():
    specimen_suite(".", "segfault", {CASE: '[known_issue]\nreason = "why"\ncheck = "crash"\n'})
    before = read_tree(".")
    assert accept().left_alone == {"one": "a known issue"}
    assert read_tree(".") == before


def test_what_it_cannot_settle_is_exit_1():
    specimen_suite(".", files={CASE: ONE_PLACE["one/case.toml"] + '[[expect]]\nquery = "$[*]"\ncount = 5\n'})
    smoke("accept").expect(1, "still fails", "not 5")
