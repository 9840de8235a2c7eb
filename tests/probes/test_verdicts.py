"""A made-up run is judged by the pair of this release and the previous one."""

import socket
import sys
import threading

import pytest

from testkit.command import smoke, smoke_json
from testkit.suites import RELEASE, write_files
from tests.probes.releases import HELP, compared, panic, release
from tests.support.listener import TELL, listening

pytestmark = pytest.mark.usefixtures("beside_a_sample")
WORKS = "echo a.txt:1: fine"
REFUSES = "echo 'error: unknown option --fast' >&2; exit 2"
REJECTS = "echo 'error: a.txt: cannot parse' >&2; exit 1"
OWN = "echo 'internal error' >&2; exit 70"
LOGGED_PANIC = r'{"msg": "panic: boom\n\ngoroutine 1 [running]:\nmain.main()"}'
HANGS = "sleep 60"


def says(words, code=1, stream=2):
    return f"cat >&{stream} <<'END'\n{words}\nEND\nexit {code}"


def node(message):
    return says(f"{message}\n    at run (/lib/tool/cli.js:1:2)")


def python(message, file="/lib/tool/cli.py"):
    frames = 'Traceback (most recent call last):\\n  File "%s", line 1, in f\\n'
    return f"printf '{frames}' {file} >&2; {says(message)}"


def verdict(new, old, option="--fast", **keywords):
    word = option.rpartition("=")[2]
    new, old = (action and f"*{word}*) {action}\n;;" for action in (new, old))
    done = compared("explore", new, old, f"--option={option}", "--timeout", "1", **keywords)
    return done.verdicts()[f"first/{option}"], done


TABLE = {
    "works, crashes": (WORKS, panic(), "fail", "where old/tool did not"),
    "refuses, crashes": (REFUSES, "kill -SEGV $$", "fail", "SIGSEGV"),
    "rejects, crashes": (REJECTS, "exit 139", "fail", "died of a signal"),
    "works, hangs": (WORKS, HANGS, "fail", "timed out"),
    "works, own failure": (WORKS, OWN, "fail", "a failure of its own"),
    "own failure with exit 0": (WORKS, says("Oops, something went wrong", 0), "fail", "Oops"),
    "own failure by its code": (WORKS, "exit 70", "fail", "exits 70"),
    "own failure in a finding": (WORKS, says("a.txt:1: internal error: no rule", 1, 1), "fail", "no rule"),
    "own failure after a finding": (WORKS, says("a.txt:1: long\nBUG: no rule", 1, 1), "fail", "no rule"),
    "a bug that names the input": (WORKS, python("KeyError: 'a.txt'"), "fail", "KeyError"),
    "the same crash": (panic(place="lib/a.rs:7:3"), panic(), "warn", "also in old/tool"),
    "another crash": (panic("other", "src/b.rs:9:1"), panic(), "fail", "boom"),
    "the same own failure": (OWN, OWN, "warn", "also in old/tool"),
    "both wait": (HANGS, HANGS, "skipped", ""),
    "now refused": (WORKS, REFUSES, "warn", "unknown option"),
    "refused by both": (REFUSES, REFUSES, "skipped", ""),
    "other output": (WORKS, "echo a.txt:1: new words; exit 3", "pass", ""),
    "now rejected": (WORKS, REJECTS, "pass", ""),
    "a new rule": (WORKS, says("a.txt:1:1: R1 this assertion failed to say why", 1, 1), "pass", ""),
    "a new rule above its place": (WORKS, says("R2 index out of range\n --> a.txt:1:1"), "pass", ""),
    "documentation": (WORKS, says("```\nthread 'main' panicked at a.rs:1:1:\n```", 0, 1), "pass", ""),
    "a logged panic with exit 0": (WORKS, says(LOGGED_PANIC, 0), "fail", "boom"),
    "alone, a crash": (None, panic(), "fail", "boom"),
    "alone, its own panic": (None, says('✘ [ERROR] panic: boom (in "a.txt")'), "fail", "boom"),
    "alone, a missing module": (None, says("Error: No module named 'tool.b'"), "fail", "tool.b"),
    "alone, a hang": (None, HANGS, "warn", "timed out"),
    "alone, own failure": (None, OWN, "warn", "internal error"),
    "alone, a stack for the input": (None, node("ToolError: a.txt (1:3): no such token"), "pass", ""),
    "alone, a stack for the option": (None, python("ValueError: --fast needs --tidy"), "skipped", ""),
    "alone, a stack for nothing": (None, node("Error: boom"), "fail", "boom"),
    "alone, a stack of the input's code": (None, python("NameError: a", "$PWD/a.txt"), "pass", ""),
}


@pytest.mark.parametrize("row", TABLE)
def test_the_table(row):
    old, new, expected, said = TABLE[row]
    found, done = verdict(new, old)
    assert found == expected, done
    done.expect(1 if expected == "fail" else 0, said)


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (":", "fail"),
        ("echo 'no luck' >&2; exit 1", "fail"),
        ("echo a.txt:1: one word", "fail"),
        ("""echo '[{"file": "a.t'""", "fail"),
        ("echo '{}'", "fail"),
        ("""echo '{"found": [{}]}'""", "fail"),
        ("""echo '[{"file": "a.txt", "line": 1, "fixes": [{}]}]'""", "pass"),
        ("echo '[]'", "pass"),
    ],
)
def test_json_that_the_previous_release_printed(new, expected):
    found, done = verdict(new, "", "--format=json")
    assert found == expected, done


SETTLES = "sed -i s/one/1/ a.txt"
GROWS = "echo more >> a.txt"
CORRUPTS = f"grep -q '@' a.txt && {{ {REJECTS}; }}; echo @ >> a.txt"
REWRITES = {
    "settles, settles": (SETTLES, SETTLES, "pass", ""),
    "settles, takes three runs": (SETTLES, "sed -i 's/[noe]//' a.txt; sed -i s/word/w/ a.txt", "pass", ""),
    "settles, never settles": (SETTLES, GROWS, "fail", "on each of 3 reruns, where old/tool did not"),
    "settles, rejects its own output": (SETTLES, CORRUPTS, "fail", "cannot parse"),
    "settles, crashes on it": (SETTLES, CORRUPTS.replace(REJECTS, panic()), "fail", "boom"),
    "settles, writes a stamp": (SETTLES, "pwd >> a.txt", "pass", ""),
    "neither settles": (GROWS, GROWS, "pass", ""),
    "did nothing, never settles": (WORKS, GROWS, "pass", ""),
    "settles, hangs on it": (SETTLES, CORRUPTS.replace(REJECTS, HANGS), "fail", "itself rewritten"),
    "settles, rejects it after a log": (SETTLES, f"echo checking; {CORRUPTS}", "fail", "cannot parse"),
    "both refuse a second run": (CORRUPTS.replace(">&2", ""), CORRUPTS, "pass", ""),
    "settles, splits": (SETTLES, "grep -q @ a.txt && exec cat b; mv a.txt b; echo @ > a.txt", "pass", ""),
    "none, never settles": (None, GROWS, "pass", ""),
}


@pytest.mark.parametrize("row", REWRITES)
def test_a_tool_that_rewrites_its_input_is_given_the_result(row):
    old, new, expected, words = REWRITES[row]
    found, done = verdict(new, old)
    assert (found, done.code, words in done.text) == (expected, int(expected == "fail"), True), done


@pytest.mark.parametrize(("new", "expected"), [(HANGS, "warn"), (OWN, "warn"), (panic(), "fail")])
def test_a_new_option_has_no_judge_even_if_the_previous_release_ignores_it(new, expected):
    assert verdict(new, "", old_help=HELP.replace("--fast", "--slow"))[0] == expected


def test_an_option_that_left_the_help_is_still_tried():
    assert verdict(REFUSES, "", help_text=HELP.replace("--fast", "--slow"), old_help=HELP)[0] == "warn"


def test_words_of_a_failure_that_the_input_holds_do_not_count():
    write_files(".", {"sample/a.txt": "print('internal error')\n"})
    assert verdict("cat a.txt >&2; echo a.txt is bad; exit 1", "")[0] == "pass"


def test_a_tool_whose_ordinary_errors_have_a_stack_is_known_by_them():
    branches = f"""*made-up*) {node('ToolError: cannot find "./made-up-name"')}\n;;
        *fast*) {node("ToolError: that takes a name")}\n;; *tidy*) {node("OtherError: boom")}\n;;"""
    verdicts = compared("explore", branches, None, "--option=--fast", "--option=--tidy").verdicts()
    assert (verdicts["first/--fast"], verdicts["first/--tidy"]) == ("skipped", "fail")


def test_an_option_may_show_the_stack_of_an_ordinary_error():
    shown = f"*fast*) {node('ParseError: no such token here')}\n;;"
    plain = '" a.txt ") echo a.txt:1: fine; echo "no such token here" >&2; exit 1;;'
    assert compared("explore", shown + plain, None, "--option=--fast").verdicts()["first/--fast"] == "pass"


def suite_of(new, old, variants, run=""):
    release("dist", new)
    release("old", old)
    case = f'args = ["a.txt"]\nvariants = {variants}'
    write_files(".", {"smoke.toml": RELEASE + run, "one/case.toml": case, "one/repo/a.txt": "one word\n"})


def test_a_failure_that_does_not_happen_again_only_warns(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("LOG", address := f"127.0.0.1:{server.getsockname()[1]}")
        threading.Thread(target=lambda: (server.accept()[0].close(), server.close()), daemon=True).start()
        knock = (
            f"{sys.executable} -Sc \"import socket; socket.create_connection(('127.0.0.1', {address[10:]}))\""
        )
        suite_of(f"*fast*) {knock} 2>&- && kill -SEGV $$; echo fine;;", "", [], '[run]\npass_env = ["LOG"]')
        smoke("explore", "--option=--fast").expect(0, "SIGSEGV", "did not happen again")


def test_the_previous_release_runs_only_where_a_verdict_needs_it(monkeypatch):
    with listening() as (address, calls):
        monkeypatch.setenv("LOG", address)
        suite_of(f"*tidy*) {panic()};;", "", [], '[run]\npass_env = ["LOG"]')
        old = release("old")
        old.write_text(old.read_text().replace("\n", f'\n{TELL}\ntell "$LOG" "$*"\n', 1))
        smoke("explore", "--against", "old/tool").expect(1, "where old/tool did not")
    assert {call for call in calls if "--" in call} >= {"--tidy a.txt"}
    assert not [call for call in calls if "--fast" in call or "--wide" in call]


def test_variants_are_judged_by_the_pair():
    def on(pattern, action):
        return f"""grep -q "$(printf '{pattern}')" a.txt && {{ {action}; }};"""

    crlf, bom, wide = on("\\r", panic()), on("\\357\\273", OWN), on("𠮷", panic("wide"))
    home = """[ "$HOME" ] || exit 3;"""
    variants = ["crlf", "bom", "wide-text", "no-home", "repeat"]
    suite_of(f"*) {crlf} {bom} {wide} {home} echo fine;;", f"*) {crlf} {home} echo fine;;", variants)
    found = smoke_json("run", "--variants", "--against", "old/tool").expect(1, "also in old/tool").verdicts()
    assert [found[f"one/{name}"] for name in variants] == ["warn", "fail", "fail", "warn", "pass"]
    found = smoke_json("run", "--variants").verdicts()
    assert [found[f"one/{name}"] for name in variants] == ["fail", "warn", "fail", "fail", "pass"]


@pytest.mark.parametrize(("variant", "sign", "code"), [("bom", "\\357", 0), ("crlf", "\\r", 1)])
def test_a_stack_is_a_rejection_only_of_input_that_may_be_rejected(variant, sign, code):
    rejects = node("ToolError: a.txt: no such token")
    suite_of(f"""*) if grep -q "$(printf '{sign}')" a.txt; then {rejects}\nfi; echo fine;;""", "", [variant])
    smoke("run", "--variants", env={"LC_ALL": "C"}).expect(code)


@pytest.mark.parametrize(("expects", "code"), [("", 1), ('stderr_matches = "no such token"', 0)])
def test_a_written_case_takes_a_stack_for_a_crash_unless_it_expects_that_error(expects, code):
    suite_of(f"*) {node('ToolError: a.txt: no such token')}\n;;", "", [])
    write_files(".", {"one/case.toml": f'args = ["a.txt"]\nexit_code = 1\n{expects}'})
    smoke("run").expect(code)


def test_a_closed_pipe_that_the_previous_release_bore_fails():
    suite_of(f"*) trap '' PIPE; echo fine 2>&- || {{ {panic()}; }};;", "", ["closed-pipe"])
    smoke("run", "--variants").expect(0, "WARN")
    smoke("run", "--variants", "--against", "old/tool").expect(1, "where old/tool did not")
