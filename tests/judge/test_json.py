import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.judge.parsing import Malformed, parse_report
from testkit.suites import REPORT
from tests.support.judging import failed, finding, judged
from tests.support.strategies import documents


@pytest.mark.parametrize(
    ("output", "problem"),
    [
        (b"", "stdout is empty"),
        (b" \r\n", "stdout is empty"),
        (b'[{"severity": "brea', "is cut off after 19 bytes"),
        (b'[{"a": 1},\n', "is cut off"),
        (b'[{"a": tr', "is cut off"),
        (b"INFO starting\n[]\n", "text before the report: 'INFO starting'"),
        (b"[INFO] starting\n[]\n", "text before the report: '[INFO] starting'"),
        (b"2026-01-01 starting\n[]\n", "text before the report"),
        (b"[]\ndone\n", "text after the report: 'done'"),
        (b"[][]", "text after the report"),
        (b'[{"a": 1, "a": 2}]', "the key 'a' is repeated"),
        (b'[{"a": NaN}]', "NaN is no JSON value"),
        (b"[-Infinity]", "Infinity is no JSON value"),
        (b'["caf\xe9"]', "is not UTF-8: byte 5 is 0xe9"),
        ("[]".encode("utf-16"), "is not UTF-8"),
        (b"\xef\xbb\xbf[]", "byte order mark"),
        (b"[1,]", "is not valid JSON at line 1"),
        (b"usage: tool PATH", "is not JSON: 'usage: tool PATH'"),
        (b"[" * 201 + b"]" * 201, "nested more than 200 levels"),
        (b"[" * 1_000_000, "nested more than 200 levels"),
        (b"[" + b"9" * 5000 + b"]", "is not valid JSON"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_anything_but_one_document_fails(tmp_path, output, problem):
    checks = judged(tmp_path, output)
    assert failed(checks) == ["json"]
    assert problem in checks["json"].message
    assert checks["populated"].verdict == "skipped"


def test_200_levels_are_allowed():
    assert parse_report(b"[" * 200 + b"]" * 200, "json").document


def test_an_empty_report_quotes_stderr(tmp_path):
    assert "tool: gave up" in judged(tmp_path, b"", stderr=b"tool: gave up\n")["json"].message


def test_a_cut_at_the_pipe_size_names_the_pipe(tmp_path):
    assert "pipe is full" in judged(tmp_path, json.dumps([finding()] * 2000).encode()[:65536])["json"].hint


def test_lines_are_read_as_an_array():
    assert parse_report(b'{"a": "\xe2\x80\xa8"}\r\n\n{"a": 2}', "jsonl").document == [
        {"a": "\u2028"},
        {"a": 2},
    ]
    assert parse_report(b"", "jsonl").document == []
    with pytest.raises(Malformed) as caught:
        parse_report(b'{"a": 1}\n{"a":', "jsonl")
    assert caught.value.problem.startswith("line 2 is cut off")


def test_the_report_may_come_from_a_file(tmp_path):
    suite = {"case": 'args = ["{report}"]', "report": REPORT + 'from = "file"'}
    assert failed(judged(tmp_path, b"noise", report_file=b"[]", **suite)) == []
    assert judged(tmp_path, b"[]", **suite)["json"].message == "the report file was not written"


def test_skipping_json_does_not_turn_the_other_checks_green(tmp_path):
    checks = judged(tmp_path, b"garbage", case='skip = { json = "noisy" }')
    assert checks["findings"].verdict == "error"


@given(documents, st.data())
def test_a_whole_container_parses_and_no_part_of_it_does(value, data):
    whole = json.dumps([value]).encode()
    assert parse_report(whole, "json").document == [value]
    with pytest.raises(Malformed):
        parse_report(whole[: data.draw(st.integers(0, len(whole) - 1))], "json")
