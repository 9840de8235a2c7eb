"""Cases, TOML strings and the noxfile's requirement."""

import tomllib

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from harness.errors import SuiteError
from harness.record.case_file import document_text, write_case
from harness.record.init import remote_origin
from harness.record.revision import revised_file
from harness.tree import Entry, read_tree
from tests.record.scaffolding import toml_at


@given(st.text())
@example("\x1b\\e\x7f\r\n\0")
def test_any_text_survives(text):
    table = {text: text, "finding": [{"where": {text: [text, 1, True]}}]}
    assert tomllib.loads(document_text(table)) == table


def test_a_case_is_written_once(tmp_path):
    table, files = {"finding": [{"at": ["a:1"]}], "exit_code": 1}, {"a": Entry(b"x\r\n")}
    write_case(tmp_path / "case", table, files)
    with pytest.raises(SuiteError, match="exists already"):
        write_case(tmp_path / "case", {}, {})
    assert toml_at(tmp_path / "case/case.toml") == table
    assert read_tree(tmp_path / "case/repo") == files


def test_revising_the_files_table_leaves_a_literal_string_alone(tmp_path):
    path = tmp_path / "case.toml"
    path.write_text("args = ['C:\\etc']\n[files]\nold = 'folder'\n")
    revised = tomllib.loads(revised_file(path, [], [], {"new\x1b": "folder"}).decode())
    assert revised == {"args": ["C:\\etc"], "files": {"new\x1b": "folder"}}


def test_a_failed_write_leaves_nothing(tmp_path):
    with pytest.raises(FileExistsError):
        write_case(tmp_path / "case", {}, {"a": Entry(), "a/b": Entry()})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("record", "requirement"),
    [
        ({}, None),
        ({"url": "file:///src/native-smoke", "dir_info": {}}, None),
        (
            {"url": "https://me:secret@example.org/a.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "native-smoke @ git+https://example.org/a.git@abc",
        ),
        (
            {"url": "ssh://git@example.org/a.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "native-smoke @ git+ssh://git@example.org/a.git@abc",
        ),
        ({"url": "https://example.org/a.whl?token=secret"}, "native-smoke @ https://example.org/a.whl"),
    ],
)
def test_the_origin_has_no_credentials(record, requirement):
    assert remote_origin(record) == requirement
