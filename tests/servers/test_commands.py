"""Cases with a server under the other commands."""

import json
import os

import pytest

from testkit.command import smoke, smoke_json
from testkit.suites import write_files
from tests.servers.serving import GET, SERVE, build, over, suite
from tests.test_pytest_plugin import run_pytest

HTTP = ["--http", "GET /health", "--", "serve", "{port}"]
CALLS = {"http": HTTP, **{kind: ["--protocol", kind, "--", kind] for kind in ("lsp", "mcp")}}


def add(folder, kind, fault=""):
    write_files(folder / "sample", {"a.py": "x = 1\n"})
    return smoke(
        "add", suite(folder / "suite", fault=fault), "new", "--repo", folder / "sample", *CALLS[kind]
    )


@pytest.mark.parametrize(("kind", "fault"), [("http", ""), ("lsp", ""), ("lsp", "pushes"), ("mcp", "")])
def test_a_recorded_case_is_green_can_fail_and_is_not_accepted_hollow(tmp_path, kind, fault):
    add(tmp_path, kind, fault).expect(0)
    folder = tmp_path / "suite"
    smoke("run", folder, "--runs", "2").expect(0)
    smoke("sabotage", folder).expect(0, "faults caught")
    hollow = build(tmp_path / "other/tool", f"{fault}-hollow".lstrip("-"))
    smoke("run", folder, "--from", hollow).expect(1, "empty object")
    smoke("accept", folder, "--from", hollow).expect(1, "nothing was written")


def test_accept_takes_over_a_response_but_no_error(tmp_path):
    add(tmp_path, "http").expect(0, "status 200 for GET /health")
    folder = tmp_path / "suite"
    snapshot = folder / "new/2-expected.json"
    assert '"at": "127.0.0.1:{port}"' in snapshot.read_text()
    smoke("accept", folder, "--from", build(tmp_path / "a/tool", "error")).expect(1, "status 500")
    changed = build(tmp_path / "b/tool", "changed")
    smoke("run", folder, "--from", changed).expect(1, "$.items[0].ok  is 2, not 1")
    smoke("accept", folder, "--from", changed).expect(0, "Updated 1 case")
    smoke("run", folder, "--from", changed).expect(0)


@pytest.mark.parametrize("kind", CALLS)
@pytest.mark.parametrize("fault", ["error", "hollow", "dies"])
def test_a_broken_server_is_not_recorded(tmp_path, kind, fault):
    add(tmp_path, kind, fault).expect(1, "nothing was written")
    assert not (tmp_path / "suite/new").exists()


def test_recording_no_tools_warns(tmp_path):
    add(tmp_path, "mcp", "no-tools").expect(0, "WARNING: its list of tools is empty")


def test_init_says_how_to_record_a_server_and_then_does(tmp_path):
    tool = build(tmp_path / "dist/tool", "lingers")
    smoke("init", tool, "--timeout", "1", "--", "mcp", cwd=tmp_path).expect(1, "pass --protocol lsp or mcp")
    smoke("init", build(tool), *CALLS["mcp"], cwd=tmp_path).expect(0, "answers to tools/list over MCP")
    smoke("run", cwd=tmp_path).expect(0, "1 passed")


@pytest.mark.parametrize("kind", CALLS)
def test_run_takes_a_server_with_no_suite(tmp_path, kind):
    sample = write_files(tmp_path / "sample", {"a.py": "x = 1\n"})
    smoke("run", build(tmp_path / "tool"), "--repo", sample, *CALLS[kind]).expect(0)
    smoke("run", build(tmp_path / "tool", "hollow"), "--repo", sample, *CALLS[kind]).expect(1, "empty object")


@pytest.mark.parametrize(
    ("case", "fault", "phrase"),
    [
        (SERVE + GET, "changed", "$.items[*].ok differs"),
        (SERVE + GET, "error", "status 500"),
        (over("mcp"), "lost", "only the reference has the tool fix"),
        (over("lsp"), "lost", "only the reference has the capability hoverProvider"),
    ],
)
def test_parity_compares_answers_and_not_logs(tmp_path, case, fault, phrase):
    reference = build(tmp_path / "old/tool", "none")
    smoke("parity", suite(tmp_path / "a", case), "--against", reference).expect(0)
    smoke("parity", suite(tmp_path / "b", case, fault), "--against", reference).expect(1, phrase)


def test_sabotage_finds_a_response_that_nothing_checks(tmp_path):
    case = f'{SERVE}[[step]]\nhttp = "GET /"\nreport = false'
    smoke("sabotage", suite(tmp_path, case)).expect(1, "Add to step 2")


@pytest.mark.parametrize(("fault", "code"), [("", 0), ("error", 1)])
def test_pytest_and_the_gate_give_the_verdict_of_run(tmp_path, fault, code):
    folder = suite(tmp_path / "suite", SERVE + GET, fault, files={"two/case.toml": over("mcp")})
    run_pytest(folder, "smoke.toml", "-v").expect(code, "[step 2 status]", "[protocol]")
    smoke("run", folder, "--json", tmp_path / "result.json").expect(code)
    smoke("gate", folder, tmp_path / "result.json", "--from", folder / "dist").expect(code)


@pytest.mark.parametrize(
    ("old", "new", "verdict", "phrase"),
    [
        ("none", "", "pass", ""),
        ("none", "mute", "fail", "did not come within 3 s, where"),
        ("none", "dies", "fail", "it exited 0 before the answer to initialize, where"),
        ("none", "error", "fail", "is an error, where"),
        ("none", "lost", "warn", "it has lost the tool fix"),
        ("banner", "banner", "warn", "It is also in"),
        (None, "banner", "fail", "Server: ready"),
        (None, "hollow", "fail", "empty objects"),
        (None, "mute", "warn", "it may need more arguments"),
    ],
)
def test_explore_shakes_hands(tmp_path, old, new, verdict, phrase):
    against = "none"
    if old:
        against = build(tmp_path / "old/tool", old)
        against.write_text(f"{against.read_text()}# another build\n")
    more = "[run]\ntimeout = 3" if new == "mute" else ""
    folder = suite(tmp_path / "suite", 'args = ["check"]\nstdout_matches = "well"', new, more)
    done = smoke_json("explore", folder, "--against", against, "--budget", "1")
    if "cannot confine" in done.text:
        pytest.skip("this system cannot confine a run")
    verdicts = done.expect(int(verdict == "fail"), phrase).verdicts()
    assert [verdicts[f"one/{title}"] for title in ("lsp over LSP", "mcp over MCP")] == [verdict] * 2
    assert verdicts["one/about over MCP"] == "skipped"


def test_explore_compares_the_server_of_a_suite_that_has_nothing_else(tmp_path):
    done = smoke(
        "explore", suite(tmp_path / "suite", over("mcp"), "lost"), "--against", build(tmp_path / "old/tool")
    )
    if "cannot confine" in done.text:
        pytest.skip("this system cannot confine a run")
    done.expect(0, "it has lost the tool fix")


def test_explore_has_no_verdict_if_no_handshake_is_exercised(tmp_path):
    """The server starts only if it may signal this test, which a made-up run may not."""
    command = json.dumps(["sh", "-c", f"kill -0 {os.getpid()} && exec $0 mcp", "{binary}"])
    smoke("explore", suite(tmp_path, f'command = {command}\nprotocol = "mcp"')).expect(
        3, "no run can be made up"
    )


@pytest.mark.parametrize("command", ["init", "run", "explore"])
@pytest.mark.parametrize("kind", ["http", "mcp"])
def test_no_report_is_refused_for_a_server(tmp_path, command, kind):
    tool = build(tmp_path / "dist/tool", "")
    done = smoke(command, tool, "--no-report", *CALLS[kind], cwd=tmp_path)
    done.expect(2, "--no-report goes with neither --http nor --protocol")
