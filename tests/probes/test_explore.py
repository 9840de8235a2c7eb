import shlex
from itertools import product

import pytest

from testkit.command import smoke, smoke_json
from testkit.suites import RELEASE, script_suite, write_files
from tests.support.listener import TELL, listening

# It logs each call where the test can see it. FAULTS is spliced into its `case`.
TOOL = (
    TELL
    + """
[ -z "$LOG" ] || tell "$LOG" "$*"
case "$*" in
--help) printf 'Commands:\\n  check\\n  publish\\n\\nOptions:\\n  --quiet  Say less\\n'; exit;;
'check --help'|'check a.txt --help') cat <<END
Options:
  -f, --format <FORMAT>  How to print [possible values: text, json, xml]
      --level <LEVEL>    How hard to try [possible values: low, mid, high, upload]
      --old              No longer taken
      --tidy             Also deletes the cache
      --watch            Go on
      --depth <N>        How far to go
END
exit;;
FAULTS
*--old*) echo 'error: --old is gone' >&2; exit 2;;
*json*) echo '{"file": "a.txt"}';;
*) echo "a.txt:1: $(cat a.txt)";;
esac
"""
)
PANIC = """echo "thread 'main' panicked at src/level.rs:9:1:" >&2; echo "with $*" >&2; exit 101"""
CALL = 'args = ["check", "-f", "text", "a.txt"]'
CASE = {"one/case.toml": f"{CALL}\nvariants = []", "one/repo/a.txt": "word\n"}
BLANK = {"one/case.toml": "variants = []"}


def tool(faults=""):
    return TOOL.replace("FAULTS", faults)


def suite(folder, faults="", explore="", files=None, head=""):
    settings = f'{head}{RELEASE}[run]\npass_env = ["LOG"]\n[explore]\n{explore}'
    return script_suite(folder, tool(faults), {"smoke.toml": settings, **CASE, **(files or {})})


@pytest.fixture
def calls(monkeypatch):
    with listening() as (address, lines):
        monkeypatch.setenv("LOG", address)
        yield lines


def test_a_case_whose_output_was_reworded_is_still_explored_and_varied(tmp_path):
    case = CALL + '\nstdout_matches = "the old wording"\nvariants = ["repeat"]'
    folder = suite(tmp_path, f"*high*) {PANIC};;", files={"one/case.toml": case})
    smoke("explore", folder).expect(1, "the old wording", "--level=high", "panicked")
    assert smoke_json("run", folder, "--variants").expect(1).verdicts()["one/repeat"] == "pass"


def test_each_option_is_tried_in_its_place_and_nothing_dangerous_is(tmp_path, calls):
    done = smoke_json("explore", suite(tmp_path)).expect(
        0, "deletes: --tidy", "watches: --watch", "publishes: --level=upload", "1 not tried"
    )
    alone = {
        "--help",
        "check --help",
        "check -f text a.txt",
        "check --format text a.txt",
        "check --format json a.txt",
        "check --format xml a.txt",
        "check --level low -f text a.txt",
        "check --level mid -f text a.txt",
        "check --level high -f text a.txt",
        "check --old -f text a.txt",
        "--quiet check -f text a.txt",
    }
    assert alone < set(calls)
    assert not any(word in call for call in calls for word in ("publish", "tidy", "watch", "upload"))
    for level, form in product(["low", "mid", "high"], ["text", "json", "xml"]):
        assert any(f"--level {level}" in call and f"--format {form}" in call for call in calls)
    assert [name for name, verdict in done.verdicts().items() if verdict != "pass"] == ["one/--old"]
    assert done.verdicts()["one/--old"] == "skipped"


def test_one_cause_is_one_message_and_one_saved_case(tmp_path):
    folder = suite(tmp_path / "suite", f"*mid*|*high*) {PANIC};;")
    done = smoke("explore", folder, "--save").expect(1, "2 failed", "The same cause: one [--level=high]")
    assert done.text.count("panicked") == 1
    assert [path.name for path in folder.glob("one-*")] == ["one-level-mid"]
    assert "timeout" not in (folder / "one-level-mid/case.toml").read_text()
    rerun = shlex.split(done.text.partition("Rerun: native-smoke")[2].splitlines()[0])
    rerun.remove("--keep-temp")
    assert smoke_json(*rerun).expect(1).verdicts() == {"one": "pass", "one/--level=mid": "fail"}
    smoke("run", folder).expect(1, "panicked")
    smoke("run", folder, "--from", suite(tmp_path / "mended") / "dist/tool").expect(0, "2 passed")


@pytest.mark.parametrize(
    ("prints", "verdict"),
    [
        ("""echo '{"file": "a.t'""", "fail"),
        ("echo Scanning; echo '[]'", "fail"),
        ("echo nothing to say", "fail"),
        ("echo '[{}, {}]'", "fail"),
        ("""printf '{\\n"a": 1}\\n{\\n"a": 2}\\n'""", "pass"),
        ("echo '[]' > out.json; echo Done", "pass"),
        ("echo a.txt:1: word", "skipped"),
    ],
    ids=["cut", "noise", "prose", "hollow", "several", "file", "ignored"],
)
def test_what_is_asked_for_as_json_must_be_json(tmp_path, prints, verdict):
    folder = suite(tmp_path, f"*json*) {prints};;")
    verdicts = smoke_json("explore", folder, "--option", "--format", "--save").verdicts()
    assert (verdicts["one/--format=json"], verdicts["one/--format=xml"]) == (verdict, "pass")
    if verdict == "fail":
        assert smoke_json("run", folder).verdicts() == {"one": "pass", "one-format-json": "fail"}


@pytest.mark.parametrize(
    ("always", "given", "verdict"),
    [
        (":", "echo 'Usage: tool FILE'", "skipped"),
        (":", "echo 'a.txt:1: unknown option in a comment'; exit 1", "pass"),
        ("echo 'See tool --help for more.'", "echo faster", "pass"),
    ],
    ids=["usage with exit 0", "finding", "banner"],
)
def test_only_a_refused_option_is_not_exercised(tmp_path, always, given, verdict):
    script = f"""{always}; case $1 in --help) echo '  --fast  Hurry';; --fast) {given};; esac"""
    folder = script_suite(tmp_path, script, CASE | BLANK)
    assert smoke_json("explore", folder).verdicts()["one/--fast"] == verdict


def test_each_format_meets_the_variants_of_the_input(tmp_path):
    case = {"one/case.toml": CALL + '\nvariants = ["wide-text", "bom", "no-home"]'}
    folder = suite(tmp_path, f"*xml*) grep -q 𠮷 a.txt && {{ {PANIC}; }}; cat a.txt;;", files=case)
    smoke("explore", folder).expect(0)
    verdicts = (
        smoke_json("explore", folder, "--variants").expect(1, "--option=--format=xml --variants").verdicts()
    )
    assert {name: verdict for name, verdict in verdicts.items() if "xml " in name and " --" not in name} == {
        "one/--format=xml wide-text": "fail",
        "one/--format=xml bom": "pass",
    }
    assert not any("--level=low wide-text" in name for name in verdicts)


def test_a_run_that_waits_is_cut_short_and_warns(tmp_path):
    case = {"one/case.toml": CASE["one/case.toml"] + "\ntimeout = 1.5"}
    done = smoke_json("explore", suite(tmp_path, "*low*) sleep 100;;", files=case), "--option=--level")
    assert done.expect(0).verdicts()["one/--level=low"] == "warn"


def test_an_option_that_may_reach_past_the_copy_is_passed_over(tmp_path):
    script = """[ $# = 0 ] || cat <<END
      --rules     Fetch the newest rules
      --remote    Use another machine's cache
      --system    Work on the shared settings
      --share     Send the report to your team
      --no-names  Leave out the system's names, as https://example.org/global explains
      --json      Print JSON. It conflicts with --interactive.
      --squeeze   Remove all whitespace
      --log       Send the log to stderr
    END"""
    done = smoke("explore", script_suite(tmp_path, "\n    " + script, BLANK), "--dry-run")
    done.expect(0, "network: --rules, --remote", "machine: --system", "publishes: --share")
    planned = {word for line in done.stdout.splitlines() if line.startswith("one  ") for word in line.split()}
    assert planned == {"one", "--no-names", "--json", "--squeeze", "--log"}


def test_a_missing_resource_is_one_cause_whichever_trace_leads_to_it(tmp_path):
    trace = "printf 'java.lang.%s: Missing bundled rules\\n\\tat a.%s.run(A.java:1)\\n' {0} {0} >&2"
    faults = f"*mid*) {trace.format('RuntimeException')};; *high*) {trace.format('Error')};;"
    done = smoke("explore", suite(tmp_path, faults), "--option=--level")
    done.expect(1, "The same cause: one [--level=high]")


def test_a_crash_that_leaves_it_waiting_fails(tmp_path):
    case = {"one/case.toml": CASE["one/case.toml"] + "\ntimeout = 1.5"}
    folder = suite(tmp_path, f"*low*) ({PANIC}); sleep 100;;", files=case)
    smoke("explore", folder, "--option=--level=low").expect(1, "timed out", "panicked")


@pytest.mark.parametrize("crash", [PANIC, "kill -SEGV $$"], ids=["panic", "signal"])
def test_a_crash_of_the_help_fails(tmp_path, crash):
    script = f"""[ "$1" != --help ] || {{ echo '  --fast  Hurry'; {crash}; }}"""
    smoke("explore", script_suite(tmp_path, script, BLANK)).expect(1, "for --help, it ")


def test_a_value_that_the_help_does_not_list_is_guessed_where_that_is_harmless(tmp_path):
    script = f"""case "$*" in
        --help) printf '  %s\\n' '--config <PATH>  Settings' '--rules <FILE>  Checks' '--in <FILE>  Input' \\
            '--width <N>  Columns [default: 80]' '--port <N>  Where [default: 80]' '--run <CMD>  After';;
        --config*) {PANIC.replace("$*", "a fault")};;
        --rules*) {PANIC};;
    esac"""
    folder = script_suite(tmp_path, script, {"one/case.toml": 'args = ["--in", "a.txt"]\nvariants = []'})
    assert smoke_json("explore", folder).expect(1, "2 not tried").verdicts() == {
        "one": "pass",
        "one/--config=./made-up-name": "fail",
        "one/--rules=./made-up-name": "warn",
        "one/--width=80": "pass",
    }


@pytest.mark.parametrize(
    ("default", "said", "verdict"),
    [
        ("main", "", "fail"),
        ("src", "", "fail"),
        ("auto", "automaton", "fail"),
        ("auto", "bad: auto.", "warn"),
    ],
)
def test_a_default_that_is_only_a_part_of_the_trace_excuses_no_crash(tmp_path, default, said, verdict):
    crash = PANIC.replace("$*", said)
    script = f"case $1 in --help) echo '  --mode <M>  How [default: {default}]';; --mode) {crash};; esac"
    done = smoke_json("explore", script_suite(tmp_path, script, BLANK))
    assert done.verdicts()[f"one/--mode={default}"] == verdict


def test_the_suite_skips_and_adds_options(tmp_path, calls):
    settings = 'skip = ["--level=*", "-f"]\nadd = ["--tidy", "--depth 3"]'
    done = smoke_json("explore", suite(tmp_path, explore=settings)).expect(
        0, "the suite skips it: --format=text"
    )
    tried = {word for name in done.verdicts() for word in name.removeprefix("one/").split()}
    assert tried == {"one", "--tidy", "--depth", "3", "--old", "--quiet"}
    assert "check --depth 3 -f text a.txt" in set(calls)


def test_an_addition_that_no_shell_could_read_is_refused(tmp_path):
    smoke("explore", suite(tmp_path, explore="""add = ["--depth '3"]""")).expect(2, "--depth '3")


def test_the_budget_goes_to_breadth_and_what_is_left_out_is_said(tmp_path):
    done = smoke_json("explore", suite(tmp_path, explore="budget = 4"))
    done.expect(0, "4 runs fit the budget", "Never tried: check --format=json, check --level=mid", "4 of 8")
    assert {name.partition("=")[0] for name in done.verdicts()} == {
        "one",
        *(f"one/--{name}" for name in ("format", "level", "old", "quiet")),
    }


def test_a_dry_run_asks_only_for_help(tmp_path, calls):
    smoke("explore", suite(tmp_path), "--dry-run").expect(
        0, "one  check --format xml a.txt", "runs planned, and none made"
    )
    assert set(calls) == {"--help", "check --help"}


@pytest.mark.parametrize(
    ("script", "flags", "problem"),
    [
        ("echo 'Usage: tool FILE'", [], "--help lists no option"),
        ("echo 'Usage: tool FILE'", ["--dry-run"], "--help lists no option"),
        ("echo '  -V, --version  Say which'", [], "--help lists no option"),
        ("echo '  --watch  Go on'", [], "no option is left"),
        ("echo '  --fast  Hurry'", ["--option=--slow"], "--option matches nothing"),
        ("[ \"$1\" = --fast ] && exit 2; echo '  --fast  Hurry'", [], "no option was exercised"),
    ],
)
def test_nothing_tried_is_no_pass(tmp_path, script, flags, problem):
    smoke("explore", script_suite(tmp_path, script, BLANK), *flags).expect(3, problem)


def test_each_step_gets_the_options_of_its_own_command(tmp_path):
    steps = """may_write = ["b.txt"]
        step = [{ command = ["cp", "a.txt", "b.txt"] }, { args = ["check", "b.txt"] }]
    """
    folder = suite(tmp_path, f"*high*) [ -e b.txt ] && {{ {PANIC}; }};;", files={"one/case.toml": steps})
    smoke("explore", folder, "--save").expect(1, "one [step 2 --level=high]")
    assert smoke_json("run", folder).verdicts() == {"one": "pass", "one-step-2-level-high": "fail"}


def test_a_reference_excuses_the_same_crash_and_must_otherwise_agree(tmp_path):
    ours = f"*low*) {PANIC};; *mid*) kill -SEGV $$;; *high*) echo other words;;"
    folder = suite(tmp_path, ours, head='reference = "jvm"\n')
    jvm = '[platforms.jvm]\nasset = "plain"\ncommand = ["sh", "{binary}"]\n'
    write_files(
        folder,
        {"dist/plain": tool(f"*low*) {PANIC};;"), "smoke.toml": (folder / "smoke.toml").read_text() + jvm},
    )
    verdicts = smoke_json("explore", folder).expect(1, "also in jvm").verdicts()
    found = [verdicts[f"one/--{name}"] for name in ("level=low", "level=mid", "level=high", "format=json")]
    assert found == ["warn", "fail", "fail", "pass"]
