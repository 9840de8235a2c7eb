import pytest

from harness.suite.variants import VARIANTS
from specimen.build import build
from testkit.command import DOCSWATCHER, smoke, smoke_json
from testkit.suites import ONE_PLACE, RELEASE, script_suite, specimen_suite

FAULTS = [
    ("multi-location-crash", "two-copies", "instantiate the array class"),
    ("three-location-crash", "three-copies", "instantiate the array class"),
    ("non-ascii-path", "non-ascii-path", "InvalidPathException"),
    ("cut-at-64k", "large-report", "cut off after 65,536 bytes"),
    ("needs-home", "no-home", "SIGSEGV"),
]
LINTER = RELEASE + '[report]\nformat = "jsonl"\nfindings = "$[*]"\npath = "$.file"\nline = "$.line"\n'
REPORT_EACH = 'say() { echo "{\\"rule\\": \\"$1\\", \\"file\\": \\"$2\\", \\"line\\": 1}"; }\n'
SAY_ALL = 'for f in a.txt a_[0-9]*.txt; do [ -e "$f" ] && say todo "$f"; done; :'
ONE_FINDING = {
    "smoke.toml": LINTER,
    "one/repo/a.txt": "todo\n",
    "one/case.toml": '[[finding]]\nat = ["a.txt:1"]',
}


def linter(folder, script, **files):
    return script_suite(folder, REPORT_EACH + script, ONE_FINDING | files)


def only(*variants, case=ONE_FINDING["one/case.toml"]):
    return {"one/case.toml": f"variants = {list(variants)}\n{case}"}


def failed(done):
    return [name.partition("/")[2] for name, verdict in done.verdicts().items() if verdict == "fail"]


@pytest.mark.parametrize(("fault", "variant", "cause"), FAULTS)
def test_a_variant_finds_a_fault_and_is_saved_as_a_case_that_the_fix_passes(tmp_path, fault, variant, cause):
    folder = specimen_suite(tmp_path, fault, only(variant, "repeat", case=ONE_PLACE["one/case.toml"]))
    done = smoke_json("run", folder, "--save-variants").expect(1, cause, "Saved as the case")
    assert done.verdicts() == {"one": "pass", f"one/{variant}": "fail", "one/repeat": "pass"}
    assert smoke_json("run", folder).expect(1, cause).verdicts() == {"one": "pass", f"one-{variant}": "fail"}
    smoke("run", folder, "--from", build()).expect(0, "2 passed")


def test_a_saved_variant_overwrites_nothing(tmp_path):
    folder = linter(tmp_path, '[ "$HOME" ] && say todo a.txt', **only("no-home"), **{"one-no-home/x": ""})
    smoke("run", folder, "--save-variants").expect(1, "Not saved")


def test_the_healthy_specimen_fails_no_variant():
    cases = [f"--case={name}" for name in ("two-places", "clean", "mcp", "report-file", "missing-path")]
    verdicts = smoke_json("run", DOCSWATCHER, "--from", build(), "--variants", *cases).expect(0).verdicts()
    others = {name for name in VARIANTS if verdicts[f"two-places/{name}"] != "pass"}
    assert others - {"turkish-locale"} == {"large-pages"}


@pytest.mark.parametrize(
    ("log", "verdict"),
    [(":", "skipped"), ('echo "skipping $f"', "skipped"), ('grep -l todo "$f"', "pass")],
    ids=["ignored", "listed", "read"],
)
def test_a_variant_passes_only_if_the_output_depends_on_the_changed_files(tmp_path, log, verdict):
    names = ["two-copies", "many-copies", "empty-file", "malformed-file", "odd-names", "bom", "wide-text"]
    files = only(*names, case="") | {"one/repo/a.txt": "todo\n"}
    folder = script_suite(tmp_path, f"for f in *; do {log} >&2; done; :", files)
    verdicts = smoke_json("run", folder, "--variants").expect(0).verdicts()
    assert verdicts == {"one": "pass"} | {f"one/{name}": verdict for name in names}


def test_a_tool_that_looks_for_a_fixed_name_gets_copies_in_folders(tmp_path):
    script = 'find . -name a.txt | while read -r f; do say todo "$f"; done'
    done = smoke_json("run", linter(tmp_path, script, **only("large-report")), "--variants")
    assert done.verdicts()["one/large-report"] == "pass"


def test_an_exit_code_that_counts_errors_is_no_alarm(tmp_path):
    script = 'n=0; for f in *.txt; do say todo "$f"; n=$((n + 1)); done; exit $n'
    folder = linter(
        tmp_path, script, **only("many-copies", case="exit_code = 1\n" + ONE_FINDING["one/case.toml"])
    )
    assert smoke_json("run", folder, "--variants").expect(0).verdicts()["one/many-copies"] == "pass"


def test_a_report_that_stops_growing_is_not_exercised(tmp_path):
    script = 'ls | sort | head -n 5 | while read -r f; do say todo "$f"; done'
    done = smoke_json("run", linter(tmp_path, script, **only("large-report")), "--variants")
    assert done.verdicts()["one/large-report"] == "skipped"


@pytest.mark.parametrize(("rule", "verdict"), [("todo", "fail"), ("redeclared", "warn")])
def test_a_lost_location_fails_unless_a_new_kind_of_finding_may_hide_it(tmp_path, rule, verdict):
    folder = linter(
        tmp_path, f"if [ -e a_2.txt ]; then say {rule} a_2.txt; else say todo a.txt; fi", **only("two-copies")
    )
    done = smoke_json("run", folder, "--variants").expect(
        verdict == "fail", "original location lost: a.txt:1"
    )
    assert done.verdicts()["one/two-copies"] == verdict


@pytest.mark.parametrize(("message", "verdict"), [("left to do", "fail"), ("declared twice", "warn")])
def test_a_serial_id_makes_no_new_kind_of_finding(tmp_path, message, verdict):
    script = f"""
        tell() {{ printf '{{"id": "%s", "text": "%s: %s", "file": "%s", "line": 1}}\\n' $1 $2 "$3" $2; }}
        if [ -e a_2.txt ]; then tell F2 a_2.txt "{message}"; else tell F1 a.txt "left to do"; fi
    """
    done = smoke_json("run", linter(tmp_path, script, **only("two-copies")), "--variants").expect(
        verdict == "fail"
    )
    assert done.verdicts()["one/two-copies"] == verdict


TRIGGERS = {
    "odd-names": "ls | grep -q '\"'",
    "crlf": "grep -q \"$(printf '\\r$')\" a.txt && [ $(wc -l < a.txt) = 1 ]",
    "cr-only": "[ $(wc -l < a.txt) = 0 ]",
    "bom": "grep -q \"^$(printf '\\357\\273\\277')\" a.txt",
    "wide-text": "grep -q 𠮷 a.txt",
    "bad-bytes": "grep -aq \"$(printf '\\377')\" a.txt",
    "empty-file": "[ -e a_2.txt ] && [ ! -s a_2.txt ]",
    "malformed-file": "grep -qs unclosed a_2.txt",
    "c-locale": '[ "$LC_ALL" = C ]',
    "turkish-locale": '[ "$LANG" = tr_TR.UTF-8 ]',
    "far-time-zone": '[ "$TZ" != UTC ]',
}


def test_each_change_reaches_the_tool_in_its_own_variant_alone(tmp_path):
    lines = [
        f"{test} && echo \"thread 'main' panicked at src/{name}.rs:1:1:\" >&2"
        for name, test in TRIGGERS.items()
    ]
    script = "\n".join(['LANG=$LANG; grep() { LC_ALL=C command grep "$@"; }', *lines, SAY_ALL])
    done = smoke_json("run", linter(tmp_path, script, **only(*TRIGGERS, "repeat")), "--variants").expect(1)
    causes = {case["variant"]: case["cause"] for case in done.result["cases"] if case["verdict"] == "fail"}
    assert causes == {name: f"src/{name}.rs:1" for name in TRIGGERS}


# Cuts the line that it prints after so many bytes, as `&line[..80]` does.
CUTS = """
    line=$(grep -a todo src/b.txt); echo "src/b.txt:3: $line"
    printf %s "$line" | head -c {} | iconv -f UTF-8 -t UTF-8 >/dev/null 2>&1 || kill -ABRT $$
"""
PLAIN = {"one/repo/src/b.txt": "one\ntwo\nthree todo\nfour\n", "one/repo/settings.txt": "x\n"}


@pytest.mark.parametrize("width", [80, 81, 1000])
def test_wide_text_splits_a_letter_at_any_width_of_the_printed_line(tmp_path, width):
    folder = script_suite(tmp_path, CUTS.format(width), PLAIN | only("wide-text", case=""))
    smoke("run", folder, "--save-variants").expect(1, "SIGABRT")
    saved = folder / "one-wide-text" / "repo"
    assert [line.isascii() for line in (saved / "src/b.txt").read_text().splitlines()] == [1, 1, 0, 1]
    assert (saved / "settings.txt").read_text() == "x\n"


def test_a_report_that_does_not_escape_a_name_fails(tmp_path):
    script = """for f in *.txt; do printf '{"file": "%s", "line": 1}\\n' "$f"; done"""
    done = smoke_json(
        "run", linter(tmp_path, script, **only("odd-names", "non-ascii-path")), "--variants"
    ).expect(1, "json: stdout")
    assert failed(done) == ["odd-names"]


@pytest.mark.parametrize(
    ("at_an_error", "verdict"),
    [
        ('echo "a_2.txt: syntax error" >&2; exit 2', "pass"),
        ('echo "{\\"errors\\": [\\"a_2.txt: syntax error\\"], \\"found\\": []}"; exit 1', "pass"),
        ('echo "{\\"found\\": [{\\"file\\": \\"a_2.txt\\", \\"line\\": null}]}"; exit 1', "pass"),
        ("echo 'cannot go on' >&2; exit 2", "warn"),
        ("exit 1", "fail"),
        ('echo "{\\"found\\": []}"', "fail"),
        ('echo "{\\"found\\": [{}]}"; exit 1', "fail"),
    ],
    ids=["refuses", "lists-an-error", "new-kind", "vague", "silent", "loses-findings", "hollow"],
)
def test_a_tool_may_stop_at_a_malformed_file_if_it_says_so(tmp_path, at_an_error, verdict):
    script = f"""
        if grep -qs unclosed a_2.txt; then {at_an_error}; exit; fi
        echo '{{"found": [{{"rule": "todo", "file": "a.txt", "line": 1}}]}}'
    """
    suite = LINTER.replace("jsonl", "json").replace("$[*]", "$.found[*]")
    folder = linter(tmp_path, script, **only("malformed-file"), **{"smoke.toml": suite})
    assert smoke_json("run", folder, "--variants").verdicts()["one/malformed-file"] == verdict


def test_a_skip_of_the_crash_check_excuses_no_signal(tmp_path):
    script = f"grep -qs unclosed a_2.txt && {{ echo a_2.txt >&2; kill -SEGV $$; }}; {SAY_ALL}"
    case = only("malformed-file", case='skip = { crash = "noisy" }\n' + ONE_FINDING["one/case.toml"])
    smoke("run", linter(tmp_path, script, **case), "--variants").expect(1, "SIGSEGV")


@pytest.mark.parametrize(
    ("variant", "then", "verdict"),
    [
        ("two-copies", "echo a_2.txt: declared twice >&2; exit 2", "warn"),
        ("two-copies", "echo cannot go on >&2; exit 2", "fail"),
        ("two-copies", "echo reading a_2.txt >&2", "fail"),
        ("crlf", "echo a.txt: bad line end >&2; exit 2", "fail"),
        ("crlf", "echo []", "fail"),
        ("bom", "echo []", "warn"),
        ("bom", "echo cannot read a.txt >&2; echo []", "pass"),
        ("cr-only", "echo []", "pass"),
    ],
)
def test_the_verdict_depends_on_how_far_the_input_is_from_the_cases(tmp_path, variant, then, verdict):
    script = f"""if [ "$(cat *.txt)" = todo ]; then echo "[$(say todo a.txt)]"; else {then}; fi"""
    folder = linter(tmp_path, script, **only(variant), **{"smoke.toml": LINTER.replace("jsonl", "json")})
    assert smoke_json("run", folder, "--variants").verdicts()[f"one/{variant}"] == verdict


def test_a_snapshot_is_no_alarm_and_a_named_file_is_still_varied(tmp_path):
    script = 'for f in "$@"; do tr a-z A-Z < "$f" > "$f.up" && cat "$f.up"; done'
    names = [name for name in VARIANTS if name not in ("turkish-locale", "large-pages", "large-report")]
    files = only(*names, case='args = ["a.txt"]\nstdout_file = "stdout.txt"') | {
        "one/stdout.txt": "WORD\n",
        "one/repo/a.txt": "word\n",
        "one/after/a.txt": "word\n",
        "one/after/a.txt.up": "WORD\n",
    }
    verdicts = smoke_json("run", script_suite(tmp_path, script, files), "--variants").expect(0).verdicts()
    assert verdicts == {"one": "pass"} | {f"one/{name}": "pass" for name in names}


def test_a_tool_that_takes_one_file_meets_the_changes_in_that_file(tmp_path):
    script = """
        [ $# = 1 ] || { echo usage >&2; exit 2; }
        case $1 in *%*) kill -SEGV $$;; esac; [ -s "$1" ] || kill -ABRT $$; cat "$1"
    """
    case = only("two-copies", "odd-names", "empty-file", "malformed-file", case='args = ["a.txt"]')
    folder = script_suite(tmp_path, script, case | {"one/repo/a.txt": "word\n"})
    done = smoke_json("run", folder, "--variants").expect(1)
    assert (failed(done), done.verdicts()["one/two-copies"]) == (["odd-names", "empty-file"], "skipped")


@pytest.mark.parametrize(
    ("given_two", "verdict"),
    [
        ("""say todo $1; printf '{"rule": "to'""", "fail"),
        ("echo {}; echo {}", "fail"),
        ("say todo $1; say todo nowhere.txt", "fail"),
        ("say todo $2", "skipped"),
    ],
    ids=["cut", "hollow", "invented", "takes-the-last"],
)
def test_a_broken_report_of_two_named_files_is_no_refusal(tmp_path, given_two, verdict):
    case = 'args = ["a.txt"]\n' + ONE_FINDING["one/case.toml"]
    script = f"if [ $# = 1 ]; then say todo $1; else {given_two}; fi"
    done = smoke_json("run", linter(tmp_path, script, **only("two-copies", case=case)), "--variants")
    assert done.verdicts()["one/two-copies"] == verdict


@pytest.mark.parametrize(("second", "verdict"), [("$(each $2)", "pass"), ("{}", "fail")])
def test_a_tool_may_list_a_report_for_each_file(tmp_path, second, verdict):
    script = f"""
        each() {{ echo "{{\\"found\\": [$(say $(head -c 4 $1 | tr -dc a-z) $1)]}}"; }}
        if [ $# = 1 ]; then each $1; else echo "[$(each $1), {second}]"; fi
    """
    settings = LINTER.replace("jsonl", "json").replace("$[*]", "$.found[*]")
    case = only("two-copies", case='args = ["a.txt"]\n' + ONE_FINDING["one/case.toml"])
    done = smoke_json("run", linter(tmp_path, script, **case, **{"smoke.toml": settings}), "--variants")
    assert done.verdicts() == {"one": "pass", "one/two-copies": verdict}


def test_a_file_that_the_tool_only_suggests_warns(tmp_path):
    script = SAY_ALL + """; [ ! -e a_2.txt ] || echo '{"rule": "todo", "file": "all.txt", "line": 0}'"""
    done = smoke_json("run", linter(tmp_path, script, **only("two-copies")), "--variants")
    assert done.expect(0, "suggesting").verdicts()["one/two-copies"] == "warn"


def test_stdin_is_varied_where_there_are_no_files(tmp_path):
    script = "iconv -f UTF-8 -t UTF-8 || kill -ABRT $$"
    folder = script_suite(tmp_path, script, only("bad-bytes", "wide-text", case='stdin = "word\\n"'))
    done = smoke_json("run", folder, "--save-variants").expect(1, "Not saved")
    assert done.verdicts() == {"one": "pass", "one/bad-bytes": "fail", "one/wide-text": "pass"}


STEPS = """may_write = ["*"]
    [[step]]
    args = ["new"]
    [[step]]
    args = ["build"]
    [[step]]
    command = ["sh", "out.sh"]
"""
BUILDER = """
    case $1 in
    new) echo 'echo hello' > main.src;;
    build) {}; grep -q '^echo hello$' main.src || {{ echo main.src >&2; exit 1; }}; cp main.src out.sh;;
    esac
"""


def test_a_step_meets_the_variants_of_what_an_earlier_one_wrote(tmp_path):
    healthy = BUILDER.format(":")
    folder = script_suite(tmp_path / "suite", healthy, only("bom", "crlf", "malformed-file", case=STEPS))
    assert set(smoke_json("run", folder, "--variants").expect(0).verdicts().values()) == {"pass"}
    broken = BUILDER.format("grep -q unclosed main.src && kill -ABRT $$")
    other = script_suite(tmp_path / "other", broken, {}) / "dist/tool"
    smoke("run", folder, "--from", other, "--save-variants").expect(1, "step 2: it died of SIGABRT")
    smoke("run", folder, "--from", other, "--case", "one-malformed-file").expect(1, "SIGABRT")
    smoke("run", folder).expect(0, "2 passed")


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ("echo word", "pass"),
        ("trap '' PIPE; echo word || echo \"thread 'main' panicked at io.rs:1:1:\" >&2", "warn"),
        (":", "skipped"),
    ],
    ids=["sigpipe", "panic", "mute"],
)
def test_a_crash_on_a_closed_pipe_only_warns(tmp_path, script, verdict):
    done = smoke_json("run", script_suite(tmp_path, script, only("closed-pipe", case="")), "--variants")
    assert done.expect(0).verdicts()["one/closed-pipe"] == verdict


def test_one_cause_is_one_message(tmp_path):
    script = f"""
        n=$(ls | wc -l)
        [ $n -gt 1 ] && echo "thread 'main' panicked at 'index $n of \\`$(ls)\\`', src/all.rs:7:1" >&2
        {SAY_ALL}
    """
    folder = linter(tmp_path, script, **only("two-copies", "many-copies", "empty-file"))
    done = smoke_json("run", folder, "--variants").expect(
        1, "same cause: one [many-copies], one [empty-file]"
    )
    assert (len(failed(done)), done.text.count("Rerun:")) == (3, 1)


def test_with_the_same_files_the_exit_code_must_hold(tmp_path):
    done = smoke_json(
        "run", script_suite(tmp_path, '[ "$HOME" ]', only("no-home", case="")), "--variants"
    ).expect(1)
    assert done.verdicts()["one/no-home"] == "fail"


def test_a_known_issue_may_name_a_variant(tmp_path):
    case = (
        'variants = ["no-home", "repeat"]\n'
        + ONE_PLACE["one/case.toml"]
        + '[known_issue]\nreason = "x"\ncheck = "crash"\nvariants = ["no-home"]'
    )
    folder = specimen_suite(tmp_path, "needs-home", {"one/case.toml": case})
    assert smoke_json("run", folder, "--variants").expect(0).verdicts()["one/no-home"] == "known"
    smoke("run", folder, "--variants", "--from", build()).expect(1, "marked as a known issue")


SURROUNDINGS = ["no-home", "c-locale", "far-time-zone"]
IS_ODD = '[ -z "$HOME" ] || [ "$LANG" = C ] || [ "$TZ" != UTC ]'
WORK = 'sort -o a.txt a.txt; echo "sorted 2 lines of a.txt, job $$"'


def elsewhere(folder, odd, usual=WORK, variants=SURROUNDINGS):
    files = only(*variants, case="") | {"one/repo/a.txt": "pear\napple\n", "one/after/a.txt": "apple\npear\n"}
    return script_suite(folder, f"if {IS_ODD}; then {odd}; else {usual}; fi", files)


@pytest.mark.parametrize(
    ("odd", "said"),
    [
        (": > a.txt; echo '?????'", "a.txt is empty"),
        ("sort -o a.txt a.txt; echo '????? 2 a.txt'", "stdout is garbled"),
        (WORK.replace("sort -o a.txt a.txt", ":"), "a.txt is left as it was"),
        (WORK.replace("sort -o a.txt a.txt", "echo apple > a.txt"), 'a.txt has lost "pear"'),
        (WORK.replace("2 lines", "0 lines"), 'stdout has lost "2"'),
        (f"{WORK}; rm a.txt", "a.txt is missing"),
    ],
)
def test_the_same_input_must_give_the_same_files_and_results(tmp_path, odd, said):
    assert failed(smoke_json("run", elsewhere(tmp_path, odd), "--variants").expect(1, said)) == SURROUNDINGS


def test_words_may_be_translated_and_a_clock_may_differ(tmp_path):
    translated = WORK.replace("sorted 2 lines of", "2 Zeilen sortiert in")
    smoke("run", elsewhere(tmp_path / "a", translated, variants=["c-locale"]), "--variants").expect(
        0, "1 variant passed"
    )
    dated = f"{WORK}; date; date +%F; date '+%A %H:%M %z'; date +%y%m%d; echo $HOME $LANG"
    smoke("run", elsewhere(tmp_path / "b", dated, dated), "--variants").expect(0, "3 variants passed")


def test_a_file_of_the_tools_own_words_may_not_lose_them(tmp_path):
    script = f"if {IS_ODD}; then echo; else printf 'name = demo\\nlicense = MIT\\n'; fi > out"
    files = only(*SURROUNDINGS, case="") | {"one/after/out": "name = demo\nlicense = MIT\n"}
    assert failed(smoke_json("run", script_suite(tmp_path, script, files), "--variants")) == SURROUNDINGS


def test_what_a_snapshot_masks_may_differ_in_other_surroundings(tmp_path):
    script = f"date +%T; if {IS_ODD}; then echo object 77, 2 files; else echo object 41, 2 files; fi"
    files = only(*SURROUNDINGS, case='stdout_file = "out"') | {
        "one/out": "{~time now}\nobject {~number}, 2 files\n"
    }
    smoke("run", script_suite(tmp_path, script, files), "--variants").expect(0, "3 variants passed")


def test_a_file_whose_name_varies_must_keep_its_content_too(tmp_path):
    script = f"if {IS_ODD}; then :; else echo create table; fi > $$.sql"
    files = only(*SURROUNDINGS, case="") | {"one/after/{~number}.sql": "create table\n"}
    assert failed(smoke_json("run", script_suite(tmp_path, script, files), "--variants")) == SURROUNDINGS


def test_a_lost_result_is_saved_as_a_case_that_the_fix_passes(tmp_path):
    folder = elsewhere(tmp_path, ": > a.txt", variants=["c-locale"])
    smoke("run", folder, "--save-variants").expect(1, "Saved as the case")
    smoke("run", folder, "--case", "one-c-locale").expect(1, "differs from after/")
    smoke("run", elsewhere(tmp_path, WORK)).expect(0, "2 passed")


def test_a_failure_to_save_does_not_hide_the_crash(tmp_path):
    name = "x" * 250  # the variant's folder would have too long a name
    files = {f"{name}/case.toml": 'variants = ["no-home"]'}
    folder = script_suite(tmp_path, '[ "$HOME" ] || kill -SEGV $$', files)
    smoke("run", folder, "--save-variants").expect(1, "SIGSEGV", "Not saved")
