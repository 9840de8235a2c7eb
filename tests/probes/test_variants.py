import pytest

from harness.probes.variants import RECIPES
from harness.suite.model import VARIANTS
from tests.specimen.build import build
from tests.support.command import DOCSWATCHER, smoke, smoke_json
from tests.support.suites import ONE_PLACE, RELEASE, script_suite, specimen_suite

FAULTS = [
    ("multi-location-crash", "two-copies", "instantiate the array class"),
    ("three-location-crash", "three-copies", "instantiate the array class"),
    ("non-ascii-path", "non-ascii-path", "InvalidPathException"),
    ("cut-at-64k", "large-report", "cut off after 65,536 bytes"),
    ("needs-home", "no-home", "SIGSEGV"),
]
LINTER = RELEASE + '[report]\nformat = "jsonl"\nfindings = "$[*]"\npath = "$.file"\nline = "$.line"\n'
REPORT_EACH = 'say() { echo "{\\"rule\\": \\"$1\\", \\"file\\": \\"$2\\", \\"line\\": 1}"; }\n'
ONE_FINDING = {
    "smoke.toml": LINTER,
    "one/repo/a.txt": "todo\n",
    "one/case.toml": '[[finding]]\nat = ["a.txt:1"]',
}


def linter(folder, script, **files):
    return script_suite(folder, REPORT_EACH + script, ONE_FINDING | files)


def test_every_variant_has_a_recipe():
    assert tuple(RECIPES) == VARIANTS


@pytest.mark.parametrize(("fault", "variant", "cause"), FAULTS)
def test_a_variant_finds_what_the_case_did_not(tmp_path, fault, variant, cause):
    folder = specimen_suite(tmp_path, fault)
    smoke("run", folder).expect(0)
    verdicts = smoke_json("run", folder, "--variants").expect(1, cause).verdicts()
    assert (verdicts["one"], verdicts[f"one/{variant}"], verdicts["one/repeat"]) == ("pass", "fail", "pass")


@pytest.mark.parametrize(("fault", "variant", "cause"), FAULTS)
def test_a_saved_variant_is_red_on_the_fault_and_green_once_it_is_fixed(tmp_path, fault, variant, cause):
    case = f'variants = ["{variant}"]\n' + ONE_PLACE["one/case.toml"]
    folder = specimen_suite(tmp_path, fault, {"one/case.toml": case})
    smoke("run", folder, "--save-variants").expect(1, "Saved as the case")
    assert smoke_json("run", folder).expect(1, cause).verdicts() == {"one": "pass", f"one-{variant}": "fail"}
    smoke("run", folder, "--from", build()).expect(0, "2 passed")
    smoke("run", folder, "--save-variants").expect(1, "Not saved")


def test_the_healthy_specimen_passes_every_variant_that_it_can_be_seen_to_read():
    verdicts = smoke_json("run", DOCSWATCHER, "--from", build(), "--variants").expect(0).verdicts()
    assert set(verdicts.values()) == {"pass", "skipped"}
    assert all(verdicts[f"two-places/{name}"] == "pass" for name in VARIANTS if name != "turkish-locale")


def test_files_that_the_tool_never_read_are_not_exercised(tmp_path):
    done = smoke_json("run", linter(tmp_path, "say todo a.txt"), "--variants").expect(
        0, "not exercised: two-copies"
    )
    for name in ("two-copies", "many-copies", "large-report", "empty-file", "malformed-file"):
        assert done.verdicts()[f"one/{name}"] == "skipped"


@pytest.mark.parametrize(
    ("log", "verdict"),
    [('echo "skipping $f"', "skipped"), ('grep -l todo "$f"', "pass")],
    ids=["listed", "read"],
)
def test_a_name_in_the_log_counts_only_if_it_depends_on_the_content(tmp_path, log, verdict):
    folder = linter(tmp_path, f"for f in *; do {log} >&2; done; say todo a.txt")
    verdicts = smoke_json("run", folder, "--variants").expect(0).verdicts()
    for name in ("two-copies", "many-copies", "empty-file", "malformed-file"):
        assert verdicts[f"one/{name}"] == verdict


def test_a_tool_that_looks_for_a_fixed_name_gets_copies_in_folders(tmp_path):
    folder = linter(tmp_path, 'find . -name a.txt | while read -r f; do say todo "$f"; done')
    assert smoke_json("run", folder, "--variants").expect(0).verdicts()["one/large-report"] == "pass"


def test_an_exit_code_that_counts_errors_is_no_alarm(tmp_path):
    script = 'n=0; for f in *.txt; do say todo "$f"; n=$((n + 1)); done; exit $((n % 100))'
    folder = linter(tmp_path, script, **{"one/case.toml": "exit_code = 1\n" + ONE_FINDING["one/case.toml"]})
    assert smoke_json("run", folder, "--variants").expect(0).verdicts()["one/many-copies"] == "pass"


def test_a_report_that_stops_growing_is_not_exercised(tmp_path):
    folder = linter(tmp_path, 'ls | sort | head -n 5 | while read -r f; do say todo "$f"; done')
    done = smoke_json("run", folder, "--variants")
    assert done.verdicts()["one/large-report"] == "skipped"


@pytest.mark.parametrize(("rule", "verdict"), [("todo", "fail"), ("redeclared", "warn")])
def test_a_lost_location_fails_unless_a_new_kind_of_finding_may_hide_it(tmp_path, rule, verdict):
    folder = linter(tmp_path, f"if [ -e a_2.txt ]; then say {rule} a_2.txt; else say todo a.txt; fi")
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
    done = smoke_json("run", linter(tmp_path, script), "--variants").expect(verdict == "fail")
    assert done.verdicts()["one/two-copies"] == verdict


@pytest.mark.parametrize(
    ("variant", "trigger"),
    [
        ("crlf", "grep -q \"$(printf '\\r')\" a.txt"),
        ("empty-file", "[ -e a_2.txt ] && [ ! -s a_2.txt ]"),
        ("malformed-file", "grep -q unclosed *.txt"),
        ("c-locale", '[ "$LC_ALL" = C ]'),
        ("turkish-locale", '[ "$LANG" = tr_TR.UTF-8 ]'),
        ("far-time-zone", '[ "$TZ" != UTC ]'),
    ],
)
def test_each_change_really_reaches_the_tool(tmp_path, variant, trigger):
    done = smoke_json(
        "run", linter(tmp_path, f"{trigger} && kill -ABRT $$; say todo a.txt"), "--variants"
    ).expect(1)
    assert [name for name, verdict in done.verdicts().items() if verdict == "fail"] == [f"one/{variant}"]


def test_with_the_same_files_the_exit_code_must_hold(tmp_path):
    done = smoke_json(
        "run", script_suite(tmp_path, '[ "$HOME" ]', {"one/case.toml": ""}), "--variants"
    ).expect(1)
    assert done.verdicts()["one/no-home"] == "fail"


def test_a_known_issue_may_name_a_variant(tmp_path):
    case = ONE_PLACE["one/case.toml"] + '[known_issue]\nreason = "x"\ncheck = "crash"\nvariants = ["no-home"]'
    folder = specimen_suite(tmp_path, "needs-home", {"one/case.toml": case})
    assert smoke_json("run", folder, "--variants").expect(0).verdicts()["one/no-home"] == "known"
    smoke("run", folder, "--variants", "--from", build()).expect(1, "marked as a known issue")
