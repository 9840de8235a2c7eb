import pytest

from testkit.suites import REPORT
from tests.support.judging import APP, REPO, failed, finding, judged, location

EXPECTED = '[[finding]]\nat = ["my dir/é.py:2"]'


@pytest.mark.parametrize(
    "path",
    [
        "my dir/é.py",
        "./my dir/é.py",
        f"{REPO}/my dir/é.py",
        "../repo/my dir/é.py",
        f"file://{REPO}/my%20dir/%C3%A9.py",
        f"file:{REPO}/my%20dir/%C3%A9.py",
        "my%20dir/%C3%A9.py",
    ],
)
def test_every_spelling_of_a_path_is_the_same_place(tmp_path, path):
    checks = judged(
        tmp_path, [finding(evidence=[location(path)])], EXPECTED, files={"one/repo/my dir/é.py": APP}
    )
    assert (checks["evidence"].verdict, checks["findings"].verdict) == ("pass", "pass")


@pytest.mark.parametrize(
    "path",
    [
        r"my dir\é.py",
        r".\my dir\é.py",
        r"c:\T\REPO\my dir\é.py",
        r"\\?\C:\t\repo\my dir\é.py",
        "file:///C:/t/repo/my%20dir/é.py",
    ],
)
def test_windows_paths_count_only_on_windows(tmp_path, path):
    arguments = (
        tmp_path,
        [finding(evidence=[location(path)])],
        EXPECTED,
        REPORT,
        {"one/repo/my dir/é.py": APP},
    )
    assert failed(judged(*arguments, repo=r"C:\t\repo", windows=True)) == []
    assert failed(judged(*arguments)) == ["evidence", "findings"]


@pytest.mark.parametrize(
    ("cited", "problem"),
    [
        (location("other.py"), "not in the fixture"),
        (location("/etc/passwd"), "not in the fixture"),
        (location("../case.toml"), "not in the fixture"),
        (location(f"{REPO}-old/app.py"), "not in the fixture"),
        (location("app.py\0"), "not in the fixture"),
        (location("."), "does not have"),
        (location(line=5), "app.py:5, of 4 lines"),
        (location(line=0), "does not have"),
        (location(line=-1), "does not have"),
        (location(line=1), "app.py:1 is 'import os'"),
        (location(snippet="\nnot there"), "not on the cited line"),
        (location(snippet='import os\nMODEL = "old"'), "not on the cited line"),
    ],
)
def test_a_false_citation_fails(tmp_path, cited, problem):
    checks = judged(tmp_path, [finding(evidence=[location(), cited])])
    assert failed(checks) == ["evidence"]
    assert problem in checks["evidence"].message


def test_snippets_are_stripped_and_may_go_on_below(tmp_path):
    report = [
        finding(evidence=[location(snippet='  MODEL = "old"\r\n  ^^^^^'), location(line="2", snippet="old")])
    ]
    assert (
        failed(judged(tmp_path, report, files={"one/repo/app.py": APP.replace("\n", "\r\n").encode()})) == []
    )


def test_a_snippet_with_context_must_still_hold_the_line(tmp_path):
    table = REPORT + "snippet_context = true"
    assert failed(judged(tmp_path, [finding(evidence=[location(snippet=APP)])], report=table)) == []
    assert failed(judged(tmp_path, [finding(evidence=[location(snippet="import os")])], report=table)) == [
        "evidence"
    ]


def test_lines_may_count_from_zero(tmp_path):
    report = [finding(evidence=[location(line=1)])]
    assert failed(judged(tmp_path, report, '[[finding]]\nat = ["app.py:2"]', REPORT + "first_line = 0")) == []


def test_a_citation_may_go_through_a_link(tmp_path):
    (tmp_path / "one/repo").mkdir(parents=True)
    (tmp_path / "one/repo/alias").symlink_to("src")
    (tmp_path / "one/repo/loop").symlink_to("loop")
    files = {"one/repo/src/app.py": APP}
    assert failed(judged(tmp_path, [finding(evidence=[location("alias/app.py")])], files=files)) == []
    assert failed(judged(tmp_path, [finding(evidence=[location("loop")])], files=files)) == ["evidence"]


def test_nothing_cited_is_skipped_not_passed(tmp_path):
    assert judged(tmp_path, [])["evidence"].verdict == "skipped"


@pytest.mark.parametrize(
    ("content", "line", "snippet", "verdict"),
    [
        (b"a = 1\rb = 2\r", 2, "b = 2", "pass"),
        (b"a = 1\rb = 2\r", 1, "a = 1\rb = 2", "pass"),
        (b"a = 1\rb = 2\nc = 3\n", 2, "c = 3", "pass"),
        (b"a = 1\rb = 2\r", 2, "a = 1", "fail"),
        (b"a = 1\rb = 2\r", 3, "b = 2", "fail"),
        (b"\nb = 'caf\xe9'\n", 2, "b = 'caf\xe9'", "pass"),
        (b"\nb = 'caf\xe9'\n", 2, "b = 'caf\ufffd'", "pass"),
        (b"\nb = 'caf\xe9'\n", 2, "b = 'caf\\xE9'", "pass"),
        (b"\nb = 'caf\xe9'\n", 2, "c = 'caf\xe9'", "fail"),
        ("\nb = 'caf\xe9'\n".encode(), 2, "b = 'caf?'", "fail"),
        ("a = 1\nb = 2\n".encode("utf-16"), 2, "b = 2", "pass"),
        (b"\xef\xbb\xbfa = 1\n", 1, "\ufeffa = 1", "pass"),
    ],
)
def test_files_with_other_line_ends_and_encodings(tmp_path, content, line, snippet, verdict):
    report = [finding(evidence=[location("odd.py", line, snippet)])]
    assert judged(tmp_path, report, files={"one/repo/odd.py": content})["evidence"].verdict == verdict


@pytest.mark.parametrize(("last", "verdict"), [("= key_7;", "pass"), ("= key_700;", "fail"), ("y_", "pass")])
def test_many_snippets_without_a_line(tmp_path, last, verdict):
    source = "".join(f"value = key_{number};\n" for number in range(300))
    snippets = [*(f"key_{number};" for number in range(300)), last]
    report = [finding(evidence=[location("keys.py", None, snippet)]) for snippet in snippets]
    assert judged(tmp_path, report, files={"one/repo/keys.py": source})["evidence"].verdict == verdict


ESLINT = 'findings = "$[*].messages[*]"\nparent = "$[*]"\npath = "$.file"'
PHPCS = 'findings = "$.files.*.messages[*]"\nparent = "$.files.*"\npath_is_key = true'


@pytest.mark.parametrize(("path", "failures"), [("app.py", []), ("gone.py", ["evidence", "findings"])])
def test_a_path_on_a_parent_of_the_finding(tmp_path, path, failures):
    messages, case = [{"line": 2}], '[[finding]]\nat = ["app.py:2"]'
    for table, report in (
        (ESLINT, [{"file": "other.py", "messages": []}, {"file": path, "messages": messages}]),
        (PHPCS, {"files": {path: {"messages": messages}}}),
    ):
        assert failed(judged(tmp_path, report, case, f'[report]\nline = "$.line"\n{table}')) == failures
