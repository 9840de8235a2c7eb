"""Protocol steps."""

import pytest

from testkit.suites import REPORT, write_files
from tests.servers.serving import over, run

CALL = '[[request]]\nmethod = "tools/call"\nparams = { name = "scan", arguments = { path = "{repo}" } }\n'
PUBLISHED = '[[request]]\nmethod = "textDocument/publishDiagnostics"\nparams.uri = "file://{repo}/a b.py"\n'


def expect(query, value):
    return f'[[expect]]\nquery = "{query}"\nequals = {value}\n'


@pytest.mark.parametrize(
    ("kind", "fault"),
    [("lsp", ""), ("lsp", "busy"), ("lsp", "pushes"), ("mcp", ""), ("mcp", "stateless"), ("mcp", "lingers")],
)
def test_the_handshake_alone_is_a_case(tmp_path, kind, fault):
    run(tmp_path, over(kind), fault, more=f"{REPORT}tripwire = false").expect(0, "1 passed")


@pytest.mark.parametrize("kind", ["lsp", "mcp"])
@pytest.mark.parametrize(
    ("fault", "phrases"),
    [
        ("banner", ["protocol: stdout holds something that is not", "'Server: ready'", "send it to stderr"]),
        ("farewell", ["protocol: stdout holds", "'bye'"]),
        ("dies", ["crash: it exited 0 before the answer to initialize", "starting"]),
        ("floods", ["crash: it flooded stdout"]),
        ("error", ["protocol: the reply to", "is an error"]),
        ("wrong-id", ["an answer that fits no request"]),
        ("hollow", ["populated: the reply to", "holds empty objects"]),
        ("nulls", ["protocol: the reply to", "got `null`"]),
        ("logs-a-panic", ["crash:", "index out of bounds"]),
        ("exits-badly", ["it exited 4, not 0"]),
    ],
)
def test_a_broken_server_fails_the_handshake_alone(tmp_path, kind, fault, phrases):
    case = over(kind, "report = false" if fault == "hollow" else "")
    run(tmp_path, case, fault, more='[run]\nmax_output = "1 MB"').expect(1, *phrases)


@pytest.mark.parametrize(
    ("case", "fault", "phrase"),
    [
        (over("mcp", "timeout = 2"), "mute", "the answer to initialize did not come within 2 s"),
        (over("lsp", f"timeout = 2\n{PUBLISHED}"), "", "did not come within 2 s"),
        (over("lsp"), "counts-characters", "It is cut off"),
        (
            over("lsp"),
            "pushes-hollow",
            "its textDocument/publishDiagnostics for a b.py holds empty",
        ),
        (over("mcp", CALL), "tool-error", "the reply to tools/call (request 1) is an error"),
        (over("mcp", CALL), "panic-text", "crash: there is an error in the reply to tools/call"),
        (over("mcp", CALL), "no-text", "missing required field `text`"),
        (over("mcp"), "offers-nothing", "$.capabilities"),
        (over("lsp"), "declines-all", "got `null`"),
        (over("mcp", CALL), "hollow-text", "$[0].content[0].text"),
        (over("mcp", f"{CALL}error = true"), "", "is no error"),
        (over("mcp", '[[request]]\nmethod = "no/such"'), "", "set error = true"),
    ],
)
def test_other_faults(tmp_path, case, fault, phrase):
    run(tmp_path, case, fault).expect(1, phrase)


@pytest.mark.parametrize(("error", "code"), [("-32602", 0), ("-32603", 1)])
def test_a_file_may_be_declined_but_not_failed_on(tmp_path, error, code):
    write_files(tmp_path, {"one/repo/README.md": "# Hello"})
    run(tmp_path, over("lsp"), error).expect(code)


def test_the_report_is_the_results_in_order(tmp_path):
    methods = ["initialize", "ping", "notifications/cancelled"]
    requests = "".join(f'[[request]]\nmethod = "{method}"\n' for method in methods)
    requests += f'{CALL}[[request]]\nmethod = "no/such"\nerror = true\n'
    expected = expect("$[0].serverInfo.name", '"tool"') + expect("$[1]", "{}") + expect("$[4].code", -32603)
    run(tmp_path, over("mcp", f"stdout_matches = 'path.*/repo'\n{requests}{expected}")).expect(0)


def test_a_language_server_is_given_the_files(tmp_path):
    expected = expect("$[0][*].languageId", '"python"') + expect("$[0][*].text", '"é = 1\\n"')
    case = f'stdout_matches = "file:///.*/repo/a%20b.py"\n[[request]]\nmethod = "opened"\n{expected}'
    run(tmp_path, over("lsp", case)).expect(0)


def test_published_diagnostics_are_awaited_and_may_be_findings(tmp_path):
    report = 'report = { findings = "$[*].diagnostics[*]", severity = "$.severity" }\n'
    case = over("lsp", f"{report}{PUBLISHED}[[finding]]\nseverity = ")
    run(tmp_path, f"{case}2", "pushes").expect(0)
    run(tmp_path, f"{case}1", "pushes").expect(1, "1 missing and 1 unexpected")


@pytest.mark.parametrize(
    ("kind", "answer"), [("lsp", r'"result": \[null, null\]'), ("mcp", '"roots": .*/repo')]
)
def test_a_servers_own_requests_are_answered_or_declined(tmp_path, kind, answer):
    run(tmp_path, over(kind, f"stderr_matches = '(?s){answer}.*no/such: .*-32601'"), "asks").expect(0)
