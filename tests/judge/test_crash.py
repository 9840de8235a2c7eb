import json

import pytest

from tests.support.judging import failed, finding, judged

TRACE = b'Exception in thread "main" java.lang.NullPointerException\n\tat a.B.run(B.java:1)\n'


@pytest.mark.parametrize(
    ("seen", "problem"),
    [
        ({"start_error": "its loader is missing"}, "did not start: its loader is missing"),
        ({"signal": "SIGSEGV"}, "died of SIGSEGV"),
        ({"timed_out": 2.0}, "timed out after 2 s"),
        ({"flooded": "stdout"}, "flooded stdout"),
        ({"out_of_memory": True}, "ran out of memory"),
    ],
)
def test_a_bad_ending_fails_even_with_a_perfect_report_and_a_skip(tmp_path, seen, problem):
    checks = judged(
        tmp_path, [], case='skip = { crash = "x", exit-code = "x" }', **{"exit_code": None} | seen
    )
    assert failed(checks) == ["crash"]
    assert problem in checks["crash"].message


def test_a_trace_fails_whatever_the_exit_code(tmp_path):
    checks = judged(tmp_path, [], stderr=TRACE)
    assert failed(checks) == ["crash"]
    assert "NullPointerException" in checks["crash"].message


@pytest.mark.parametrize("output", [b"[]" + TRACE, TRACE + b"[]\n", TRACE, b'[{"a": 1},\n' + TRACE])
def test_a_trace_on_the_reports_stream_is_the_first_failure(tmp_path, output):
    assert failed(judged(tmp_path, output)) == ["crash", "json"]


def test_text_inside_the_report_is_not_searched(tmp_path):
    assert (
        failed(judged(tmp_path, [finding(message="No serializer found for class a.B " + TRACE.decode())]))
        == []
    )


def test_quoting_the_fixture_is_no_crash(tmp_path):
    assert failed(judged(tmp_path, TRACE, case="report = false", files={"one/repo/log.txt": TRACE})) == []


def test_ordinary_stderr_is_no_failure(tmp_path):
    assert failed(judged(tmp_path, [], stderr=b"WARNING: a restricted method has been called\n")) == []


def test_the_wrong_exit_code_fails_and_quotes_stderr(tmp_path):
    checks = judged(tmp_path, [], exit_code=3, stderr=b"no such folder")
    assert failed(checks) == ["exit-code"]
    assert checks["exit-code"].message == "it exited 3, not 0\n  no such folder"


def test_quoting_a_coloured_log_is_no_crash(tmp_path):
    log = b"[\x1b[31mERROR\x1b[m] \tat a.B.\x1b[1mrun\x1b[m(B.java:1)\n"
    assert failed(judged(tmp_path, log, case="report = false", files={"one/repo/log.txt": log})) == []
    assert failed(judged(tmp_path / "other", log, case="report = false")) == ["crash"]


PYTHON_TRACE = 'Traceback (most recent call last):\n  File "cli.py", line 3, in main\nKeyError: 1'


@pytest.mark.parametrize(
    "log",
    [
        json.dumps({"level": "ERROR", "stack_trace": TRACE.decode()}, separators=(",", ":")),
        json.dumps({"levelname": "ERROR", "error": {"exc_info": PYTHON_TRACE}}),
        'level=error msg=recovered stack="goroutine 1 [running]:\\nmain.main()\\n\\t/src/main.go:9 +0x1d"',
    ],
)
def test_a_trace_in_a_structured_log_is_a_crash(tmp_path, log):
    assert failed(judged(tmp_path, [], stderr=log.encode())) == ["crash"]
    quoting = judged(tmp_path / "other", [], stderr=log.encode(), files={"one/repo/app.log": log})
    assert failed(quoting) == []


@pytest.mark.parametrize(
    "log",
    [
        json.dumps({"level": "error", "msg": "cannot parse a.toml\n  at line 3\n"}),
        json.dumps({"level": "error", "stacktrace": "main.load\n\t/src/main.go:9"}),  # zap, of any error
        'path="C:\\new\\query" note="never closed\\n',
    ],
)
def test_an_ordinary_error_in_a_structured_log_is_no_crash(tmp_path, log):
    assert failed(judged(tmp_path, [], stderr=log.encode())) == []
