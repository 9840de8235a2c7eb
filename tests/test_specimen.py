"""The specimen is only a fair subject if it really scans, and if its faults are really there."""

import json
import os
import subprocess
import sys

import pytest

from specimen.build import build

MODEL = 'MODEL = "dall-e-2"\n'
CALL = "const source = await api.sources.create({});\n"


@pytest.fixture
def repo(tmp_path):
    (tmp_path / "repo").mkdir()
    return tmp_path / "repo"


def write(repo, name, content):
    (repo / name).parent.mkdir(parents=True, exist_ok=True)
    (repo / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def match(repo, fault=None, today="2026-09-24", env=None):
    command = [build(fault), "match", ".", "--today", today]
    return subprocess.run(command, cwd=repo, env=env, capture_output=True, encoding="utf-8", timeout=60)


def findings(repo, **options):
    return json.loads(match(repo, **options).stdout)


def places(repo):
    return [(e["path"], e["line"], e["column"]) for finding in findings(repo) for e in finding["evidence"]]


def test_a_finding_follows_the_text(repo):
    write(repo, "app.py", MODEL)
    assert places(repo) == [("app.py", 1, 10)]
    write(repo, "app.py", "\n\n    " + MODEL)
    assert places(repo) == [("app.py", 3, 14)]
    write(repo, "app.py", 'MODEL = "dall-e-21"\n')
    done = match(repo)
    assert (done.returncode, done.stdout) == (0, "[]\n")


def test_occurrences_merge_in_order(repo):
    write(repo, "b/\u00e9.py", MODEL)
    write(repo, "a.py", "dall-e-2 dall-e-2\n" + MODEL)
    assert len(findings(repo)) == 1
    assert places(repo) == [("a.py", 1, 1), ("a.py", 1, 10), ("a.py", 2, 10), ("b/\u00e9.py", 1, 10)]


def test_findings_are_ordered_by_date_with_the_undated_last(repo):
    write(repo, "app.py", "gemini-2.5-flash gpt-4-turbo dall-e-2 gpt-4.5-preview\n")
    assert [f["effective"] for f in findings(repo)] == ["2025-07-14", "2026-05-12", "2026-10-23", None]


@pytest.mark.parametrize(
    ("line", "column", "snippet"),
    [
        ("\t\u00e9\U0001f600 dall-e-2 \r\n", 6, "\u00e9\U0001f600 dall-e-2"),
        (b'\xff\x01"\\ dall-e-2', 6, '\ufffd\x01"\\ dall-e-2'),
        ("dall-e-2 " + "\U0001f600" * 200, 1, "dall-e-2 " + "\U0001f600" * 95),
    ],
    ids=["utf-16-units", "bad-bytes", "long-line"],
)
def test_columns_and_snippets(repo, line, column, snippet):
    write(repo, "app.py", line)
    [evidence] = findings(repo)[0]["evidence"]
    assert (evidence["column"], evidence["snippet"]) == (column, snippet)


@pytest.mark.parametrize(("today", "days"), [("2026-05-12", 0), ("2026-09-24", -135), ("2024-02-28", 804)])
def test_days_are_counted_from_today(repo, today, days):
    write(repo, "app.py", MODEL)
    assert findings(repo, today=today)[0]["daysRemaining"] == days


def test_an_impossible_date_is_a_usage_error(repo):
    assert match(repo, today="2026-02-29").returncode == 2


def test_a_call_needs_its_package_and_has_to_be_code(repo):
    write(repo, "pay.js", f"// {CALL}'{CALL.strip()}'\n{CALL}")
    assert places(repo) == []
    write(repo, "web/package.json", '{"dependencies": {"stripe": "14.0.0"}}')
    assert places(repo) == [("pay.js", 3, 22)] * 2


def test_skipped_files_never_count_and_tests_only_beside_real_code(repo):
    for name in ["node_modules/a.js", "yarn.lock", "tests/a.py"]:
        write(repo, name, MODEL)
    write(repo, "image.bin", "\0" + MODEL)
    assert places(repo) == []
    write(repo, "app.py", MODEL)
    assert places(repo) == [("app.py", 1, 10), ("tests/a.py", 1, 10)]


def test_mcp_answers_what_it_is_asked():
    call = {"name": "check_api", "arguments": {"value": "gpt-4-turbo"}}
    lines = [json.dumps({"params": call, "method": "tools/call", "id": "a"}), '{"method": "ping"}', "{"]
    done = subprocess.run(
        [build(), "mcp", "--today", "2026-10-24"],
        input="\n".join(lines),
        capture_output=True,
        encoding="utf-8",
    )
    checked, refused = map(json.loads, done.stdout.splitlines())
    assert (checked["id"], checked["result"]["structuredContent"]["verdict"]) == ("a", "RETIRED")
    assert refused["error"]["code"] == -32700


@pytest.mark.parametrize(("fault", "limit"), [("multi-location-crash", 2), ("three-location-crash", 3)])
def test_the_location_crashes_begin_at_their_limit(repo, fault, limit):
    write(repo, "app.py", MODEL * (limit - 1))
    assert findings(repo, fault=fault) == findings(repo)
    write(repo, "app.py", MODEL * limit)
    done = match(repo, fault)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Evidence[]" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="the size of a pipe is Linux's")
def test_a_full_pipe_really_loses_output(repo):
    write(repo, "app.py", MODEL)
    assert findings(repo, fault="cut-at-64k") == findings(repo)
    write(repo, "app.py", MODEL * 10_000)
    whole, cut = match(repo), match(repo, "cut-at-64k")
    assert cut.returncode == whole.returncode
    assert 0 < len(cut.stdout) < len(whole.stdout)


def test_the_flaky_build_fails_every_second_run(repo, tmp_path):
    env = {**os.environ, "SPECIMEN_COUNTER": str(tmp_path / "counter")}
    assert [match(repo, "flaky", env=env).returncode for _ in range(4)] == [0, 3, 0, 3]
