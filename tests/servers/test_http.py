"""Background steps and HTTP steps, on the host."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from harness.run import server
from testkit.command import smoke, smoke_json
from tests.run.running import eventually, has_died
from tests.servers.serving import GET, SERVE, run, suite

SOON = "timeout = 2\n"


def test_a_request_has_its_body_and_headers_and_the_response_is_a_report(tmp_path):
    case = f"""{SERVE}ready = "listening on {{port}}$"
stderr_matches = "got GET /client"
[[step]]
http = "POST /a b/é?q=1"
stdin = '{{"in": "{{repo}}"}}'
headers = {{ X-Key = "k" }}
report.allow_empty = ["$.tags"]
stdout_matches = '"in.": ."/.*/repo'
expect = [
  {{ query = "$.line", equals = "POST /a%20b/%C3%A9?q=1 HTTP/1.1" }},
  {{ query = "$.type", equals = "application/json" }},
  {{ query = "$.key", equals = "k" }},
]
[[step]]
args = ["get", "{{port}}"]
stdout_matches = "200 OK"
"""
    run(tmp_path, case).expect(0, "1 passed")


@pytest.mark.parametrize(
    ("fault", "phrases"),
    [
        ("leaves", ["step 1: it exited 0 before it was ready", "starting", "foreground"]),
        ("floods-its-log", ["step 1: it flooded stderr"]),
        ("dies", ["step 1: it died of SIGSEGV before the case ended, at step 2", "got GET /health"]),
        ("panics", ["crash: step 1", "index out of bounds"]),
        ("aborts-at-the-end", ["step 1: it died of SIGABRT"]),
        ("floods", ["step 2: it flooded the response"]),
        ("junk", ["step 2: the answer to GET /health is not HTTP", "hello"]),
        ("cut", ["is cut off"]),
        ("hangs-up", ["the server closed the connection", "the server's stderr ends with", "got GET"]),
        ("error", ["status: step 2: GET /health got the status 500, not 200", "ok, but no", "got GET"]),
    ],
)
def test_a_broken_server_is_red_with_its_last_output(tmp_path, fault, phrases):
    run(tmp_path, SERVE + GET, fault, more='[run]\nmax_output = "1 MB"').expect(1, *phrases)


@pytest.mark.parametrize(
    ("fault", "case", "phrase"),
    [
        ("never-ready", SERVE + SOON + GET, "it never got ready: it did not listen on port"),
        ("", f'{SERVE}{SOON}ready = "up"\n{GET}', "it never got ready: it did not print 'up' within 2 s"),
        ("never-ready", f'{SERVE}ready = "starting"\n{GET}{SOON}', "nothing listened on port"),
        ("stalls", f'{SERVE}stderr_matches = "later"\n{GET}{SOON}', "did not come, or not end, within 2 s"),
        ("drips", SERVE + GET + SOON, "did not come, or not end, within 2 s"),
    ],
)
def test_a_server_that_takes_too_long_is_red_and_leaves_nothing_running(tmp_path, fault, case, phrase):
    more = f'[run]\nenv.PIDS = "{tmp_path}/pids"'
    run(tmp_path, case, fault, more=more).expect(1, phrase, "starting")
    assert all(map(has_died, (tmp_path / "pids").read_text().split()))


def test_how_it_leaves_when_asked_to_is_not_checked(tmp_path):
    run(tmp_path, SERVE + GET, "complains-at-the-end").expect(0)


def test_json_is_checked_with_no_report_table(tmp_path):
    case = f'{SERVE}[[step]]\nhttp = "GET /"\n'
    run(tmp_path, case).expect(0)
    run(tmp_path, case, "hollow").expect(1, "2 empty objects", "$.items[0]")
    run(tmp_path, case, "empty").expect(1, "the response is empty")
    run(tmp_path, f"{case}report = false", "hollow").expect(0)


def test_no_request_goes_to_a_proxy_or_after_a_redirect(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = f"http://127.0.0.1:{other.getsockname()[1]}/"
        env = dict.fromkeys(["http_proxy", "HTTP_PROXY", "ALL_PROXY"], address) | {
            "no_proxy": "",
            "NO_PROXY": "",
        }
        more = f'[run]\nenv.ELSEWHERE = "{address}"'
        run(tmp_path, SERVE + GET, "redirects", more=more, env=env).expect(1, "no redirect is followed")
        run(
            tmp_path, f'{SERVE}[[step]]\nhttp = "GET /"\nstatus = 302', "redirects", more=more, env=env
        ).expect(0)
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


def test_parallel_cases_reach_their_own_servers(tmp_path):
    cases = {}
    for number in range(12):
        only_its_own = rf"stderr_matches = '\d\ngot GET /{number} .*\n\Z'"
        cases[f"case-{number}/case.toml"] = f'{SERVE}{only_its_own}\n[[step]]\nhttp = "GET /{number}"'
    smoke("run", suite(tmp_path, files=cases), "--jobs", "12").expect(0, "12 passed")


def test_a_port_that_is_in_use_or_claimed_is_not_given(monkeypatch):
    with ExitStack() as held:
        claimed = held.enter_context(server.free_port())
        with server.free_port() as used:
            held.enter_context(socket.create_server(("127.0.0.1", used)))
        monkeypatch.setattr(server, "_PORTS", [claimed, used] * 99 + list(range(29_000, 29_020)))
        assert all(held.enter_context(server.free_port()) not in (claimed, used) for _ in range(5))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    ("fault", "case"),
    [("never-ready", SERVE + GET), ("stalls", SERVE + GET), ("mute", 'args = ["lsp"]\nprotocol = "lsp"')],
)
def test_a_signal_leaves_nothing_running(tmp_path, fault, case, ending):
    pids = tmp_path / "pids"
    suite(tmp_path, case, fault, f'[run]\ntimeout = 500\nenv.PIDS = "{pids}"')
    command = [sys.executable, "-m", "harness", "run", tmp_path]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, preexec_fn=restore) as harness:
        assert eventually(pids.exists)
        os.kill(harness.pid, ending)
        assert harness.wait(60) == 130
    assert all(map(has_died, pids.read_text().split()))


def test_what_a_server_writes_is_a_side_effect(tmp_path):
    writer = (
        'command = ["sh", "-c", "trap \\"touch late; exit\\" TERM; echo up; while :; do sleep 0.1; done"]'
    )
    run(tmp_path, f'[[step]]\n{writer}\nbackground = true\nready = "up"\n{SERVE}{GET}').expect(
        1, "side-effects", "late"
    )


def test_port_is_plain_text_in_a_case_with_no_server(tmp_path):
    run(tmp_path, 'args = ["{port}"]\nexit_code = 1\nstderr_matches = "command .port.$"').expect(0)


@pytest.mark.parametrize(
    ("case", "phrase"),
    [
        (GET, "step[0].http: needs an earlier [[step]] with background = true"),
        ('args = ["serve"]\nbackground = true', "nothing names {port}"),
        (f'{SERVE}[[step]]\nhttp = "GET http://localhost/"', "names no host"),
        (f'{SERVE}{GET}args = ["x"]', "step[1].args: cannot go with http"),
        (f'{SERVE}{GET}headers = {{ A = "b\\r\\nC: d" }}', "cannot be a header"),
        (f"{SERVE}exit_code = 1", "cannot go with background"),
        (f'{SERVE}ready = "("', "not a regular expression"),
        ("status = 404", "needs http"),
        ('ready = "up"', "needs background"),
        ('[[request]]\nmethod = "ping"', "needs protocol"),
        ('protocol = "lsp"\nstdin = "x"', "cannot go with protocol"),
        ('protocol = "mcp"\n[[request]]\nmethod = "a"\nparams.x = nan', "JSON has no nan"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(tmp_path, case, phrase):
    run(tmp_path, case).expect(2, phrase)


def test_a_known_issue_may_be_a_status(tmp_path):
    case = f'known_issue = {{ reason = "r", step = 2, check = "status" }}\n{SERVE}{GET}'
    assert run(tmp_path, case, "error").expect(0).verdicts() == {"one": "known"}


def test_variants_say_that_they_leave_a_server_alone(tmp_path):
    done = smoke_json("run", suite(tmp_path, SERVE + GET), "--variants").expect(0)
    assert done.verdicts() == {"one": "pass", "one/variants": "skipped"}
