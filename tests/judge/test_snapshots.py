import hashlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.errors import SuiteError
from harness.judge.masks import diff, matches, with_masks_of
from harness.record.masking import merge_texts
from harness.tree import Entry
from tests.support.judging import APP, REPO, failed, judged

TEXT = 'report = false\nstdout_file = "out.txt"'
WINDOWS = {"windows": True, "repo": r"C:\t\repo", "scratch": r"C:\t", "binary": r"C:\bin\tool.exe"}
BEFORE = {"app.py": Entry(APP.encode())}


def printed(folder, snapshot, output, **seen):
    return judged(folder, output.encode(), TEXT, files={"one/out.txt": snapshot.encode()}, **seen)["output"]


@pytest.mark.parametrize(
    ("snapshot", "good", "bad"),
    [
        ("3 files in {~duration}.", "3 files in 1m 2.5s.", "4 files in 2ms."),
        ("took {~duration}", "took 12 µs", "took null"),
        ("| {~number} | 3", "|  1,200 | 3", "|  | 3"),
        ("{~number},123,{~number}", "5,123,6", "5,124,6"),
        ("{~date}T{~time} ok", "2031-01-02T03:04:05.6Z ok", "2031-01-02T ok"),
        ("v{~version} {~hex}", "v2.0.0-rc.1 9f8e-77", "v2.0.0 undefined"),
        ("a {~text}: {~number}", "a b c: 4", "a b\nc: 4"),
        ("a\n{~lines}\nb\n{~lines}\nc\n", "a\nx\nb\nc\nc\n", "a\nx\nc\n"),
        ("h\n{~any-order}\na {~id}\na 1\n{~end}\n", "h\na 1\na x\n", "h\na 2\na x\n"),
        ("{~any-order}\na\na\nb\n", "b\na\na\n", "b\nb\na\n"),
        ("{~any-order}\na\n{~lines}\n{~end}\nz", "x\na\ny\nz", "x\ny\nz"),
        ("{~~number} {number} {~other} [..] .*", "{~number} {number} {~other} [..] .*", "1 1 1 1 1"),
        ("{~~scratch}", "{~scratch}", "/scratch"),
        ("ok\n", "\x1b[1;32mok\x1b[0m\r\n", "ok"),
        ("{repo}/a {~scratch}/home", f"{REPO}/a /scratch/home", f"{REPO}/b /scratch/home"),
        ("a/b", "a/b", "a\\b"),
        ("{~about 10 bytes}\n", "0123456", "0123"),
        ("{~any}\n", "x", ""),
    ],
)
def test_a_mask_takes_its_own_kind_and_nothing_beside_it(tmp_path, snapshot, good, bad):
    assert printed(tmp_path, snapshot, good, scratch="/scratch").verdict == "pass"
    assert printed(tmp_path, snapshot, bad, scratch="/scratch").verdict == "fail"


def test_a_snapshot_holds_on_windows(tmp_path):
    snapshot = 'Usage: tool\nsrc/new.c {repo}/app.py "{repo}/x/y"\n'
    output = 'Usage: tool.exe\r\nsrc\\new.c \\\\?\\C:\\t\\repo\\app.py "C:\\\\t\\\\repo\\\\x\\\\y"\r\n'
    assert printed(tmp_path, snapshot, output, **WINDOWS).verdict == "pass"
    assert printed(tmp_path, snapshot, output.replace("new", "old"), **WINDOWS).verdict == "fail"


def test_the_diff_shows_the_change_and_not_what_is_masked(tmp_path):
    lines = [f"{{~time}} line {number}" for number in range(5000)]
    output = [f"10:00:0{number % 10} line {number}" for number in range(5000) if number != 7]
    output[3000] += "!"
    message = printed(tmp_path, "\n".join(lines), "\n".join(output)).message
    assert message.split("\n") == [
        "stdout differs from out.txt",
        "   8 - {~time} line 7",
        "3002 - {~time} line 3001",
        "     + {~time} line 3001!",
    ]


@pytest.mark.parametrize(
    "output", ["y\n" * 50_000, "y" * 3_000_000, "\0" * 100], ids=["lines", "long", "binary"]
)
def test_a_diff_is_never_large(tmp_path, output):
    check = printed(tmp_path, "x\n" * 1000, output)
    assert (check.verdict, len(check.message) < 500) == ("fail", True)


def test_many_masks_do_not_backtrack():
    assert not matches("{~text}a" * 2000 + "{~number}", "a" * 200_000)
    assert not matches("{~lines}\na\n" * 2000 + "b", "a\n" * 100_000)


def test_stderr_has_a_snapshot_too(tmp_path):
    case, files = 'stderr_file = "err.txt"', {"one/err.txt": "2 files\n"}
    assert failed(judged(tmp_path, [], case, files=files, stderr=b"2 files\n")) == []
    assert failed(judged(tmp_path, [], case, files=files, stderr=b"3 files\n")) == ["output"]


STATS = {
    "n": 3,
    "ms": "{~number}",
    "say": "3 in {~duration}",
    "of": ["{~any-order}", {"a": "{~id}"}, {"b": 1}],
}
NOW = {"of": [{"b": 1}, {"a": "x"}], "say": "3 in 9ms", "ms": 9.5, "n": 3, "pid": 1}


def reported(folder, report, snapshot=STATS):
    files = {"one/out.json": snapshot if isinstance(snapshot, str) else json.dumps(snapshot)}
    return judged(folder, report, 'report_file = "out.json"', '[report]\nvolatile = ["$.pid"]', files)[
        "output"
    ]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"n": 4}, "$.n  is 4, not 3"),
        ({"n": None}, "$.n  is null"),
        ({"ms": "9"}, "$.ms"),
        ({"say": "4 in 9ms"}, 'is "4 in {~duration}"'),
        ({"of": [{"b": 1}]}, "$.of"),
        ({"of": [{"b": True}, {"a": "x"}]}, "$.of"),
        ({"more": 1}, "$.more  1 is new"),
    ],
)
def test_a_report_is_compared_as_json(tmp_path, change, said):
    assert reported(tmp_path, NOW).verdict == "pass"
    assert said in reported(tmp_path, NOW | change).message


def test_the_order_of_a_list_counts(tmp_path):
    assert reported(tmp_path, [{"a": 1}, {"a": 2}], [{"a": 2}, {"a": 1}]).verdict == "fail"


def test_in_any_order_a_mask_leaves_an_item_to_its_equal(tmp_path):
    snapshot = ["{~any-order}", "{~id}", "a"]
    assert reported(tmp_path, ["a", "x"], snapshot).verdict == "pass"
    assert reported(tmp_path, ["b", "x"], snapshot).verdict == "fail"


def test_a_report_file_must_be_json(tmp_path):
    with pytest.raises(SuiteError, match="is not JSON"):
        reported(tmp_path, NOW, "{oops")


def left(folder, stored, written, case="", **seen):
    files = {"one/after/app.py": APP} | {f"one/after/{name}": data for name, data in stored.items()}
    after = BEFORE | {name: Entry(data) for name, data in written.items()}
    return judged(folder, [], case, files=files, after=after, **seen)["side-effects"]


def test_may_write_does_not_cancel_a_file_of_after(tmp_path):
    stored, case = {"out/a": b"1"}, 'may_write = ["out"]'
    assert left(tmp_path, stored, {"out/a": b"1", "out/b": b""}, case).verdict == "pass"
    assert "out/a (changed)" in left(tmp_path, stored, {"out/a": b"2"}, case).message
    assert "out/a (removed)" in left(tmp_path, stored, {}, case).message


def test_a_binary_file_is_compared_by_hash(tmp_path):
    digest = hashlib.sha256(b"\0\1").hexdigest()
    for stored in (b"\0\1", f"{{~sha256 {digest}}}\r\n".encode()):
        assert left(tmp_path, {"a": stored}, {"a": b"\0\1"}).verdict == "pass"
        assert f"- {{~sha256 {digest}}}" in left(tmp_path, {"a": stored}, {"a": b"\0\2"}).message


def test_a_written_file_may_differ_as_windows_does_only_there(tmp_path):
    stored, written = {"run": b"a\nb\n"}, {"run.exe": b"a\r\nb\r\n"}
    assert left(tmp_path, stored, written, **WINDOWS).verdict == "pass"
    assert "run.exe (added)" in left(tmp_path, stored, written).message
    assert "it wrote CRLF, not LF" in left(tmp_path, stored, {"run": b"a\r\nb\r\n"}).message


def test_on_windows_a_tool_for_line_ends_must_still_change_them(tmp_path):
    files = {"one/after/app.py": APP.replace("\n", "\r\n").encode()}
    assert failed(judged(tmp_path, [], files=files, **WINDOWS)) == ["side-effects"]


WORDS = st.sampled_from(["a", "bc", "1", "23", "4.5", "6ms", " ", "  ", ",", "-", "_", "\n", "\n", "\n"])
TEXTS = st.lists(WORDS, max_size=14).map("".join)


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.lists(TEXTS, min_size=2, max_size=3), TEXTS)
def test_a_merged_snapshot_fits_its_runs_and_any_miss_has_a_diff(texts, other):
    snapshot = merge_texts([f"start\n{text}\nend\n" for text in texts])
    assert all(matches(snapshot, f"start\n{text}\nend\n") for text in texts)
    assert not matches(snapshot, f"start\n{texts[0]}\nEND\n")
    other = f"start\n{other}\nend\n"
    assert matches(snapshot, other) != bool(diff(snapshot, with_masks_of(snapshot, other)))
