import pytest

from specimen.build import build
from testkit.command import smoke, smoke_json
from testkit.suites import HERE, ONE_PLACE, RELEASE, script_suite, specimen_suite, write_files

WITH_REFERENCE = f'reference = "{HERE}-reference"\n{{}}\n[platforms.{HERE}-reference]\nasset = "reference"\n'


def specimens(folder, ours, theirs):
    reference = build(theirs, version="0.3.0").read_bytes()
    files = {"smoke.toml": WITH_REFERENCE.format(ONE_PLACE["smoke.toml"]), "dist/reference": reference}
    return specimen_suite(folder, ours, files)


def scripts(folder, ours, theirs, report="", case=""):
    files = {
        "smoke.toml": WITH_REFERENCE.format(RELEASE + report),
        "one/case.toml": case,
        "one/repo/a.py": "a",
    }
    return script_suite(folder, ours, files | {"dist/reference": f"#!/bin/sh\n{theirs}\n# the reference\n"})


def test_agreement_says_how_much_was_compared(tmp_path):
    smoke("parity", specimens(tmp_path, None, None)).expect(0, "1 finding compared")


def test_a_dropped_optional_field_is_found_on_any_tree_and_grouped_by_path(tmp_path):
    folder = specimens(tmp_path / "suite", "drops-column", None)
    tree = write_files(
        tmp_path / "tree", {"a.py": 'a = "dall-e-2"\nb = "dall-e-2"\n', "b.yaml": "model: gpt-4.5-preview\n"}
    )
    smoke("run", folder).expect(0)
    smoke("parity", folder, "--repo", tree).expect(1, "$[*].evidence[*].column is missing in 3 places")


def test_two_hollow_reports_do_not_agree(tmp_path):
    smoke("parity", specimens(tmp_path, "hollow-findings", "hollow-findings")).expect(1, "empty object")


def test_two_hollow_reports_do_not_agree_where_populated_is_skipped(tmp_path):
    script, case = "echo '[{}, {}]'", 'skip = { populated = "no lines" }'
    smoke("parity", scripts(tmp_path, script, script, '[report]\nfindings = "$[*]"', case)).expect(
        1, "empty object"
    )


@pytest.mark.parametrize("case", ["", "exit_code = 1"])
def test_a_reference_that_cannot_start_is_no_verdict_without_a_report_too(tmp_path, case):
    folder = scripts(tmp_path, "echo ok", "echo 'Error: Invalid or corrupt jarfile' >&2; exit 1", case=case)
    smoke("parity", folder).expect(3, "the reference does not run", "corrupt jarfile")


@pytest.mark.parametrize(
    ("output", "case", "code"),
    [
        ("usage: tool a.py", 'args = ["--bad"]\nexit_code = 2', 3),
        ("2 problems", "exit_code = 2", 0),
        ("a.py:1: bad", "", 0),
    ],
)
def test_the_same_failure_on_a_tree_agrees_only_if_the_tool_worked(tmp_path, output, case, code):
    script = f"echo '{output}'; exit 2"
    folder = scripts(tmp_path, script, script, case=case)
    smoke("parity", folder, "--repo", folder / "one/repo").expect(code)
    smoke("parity", folder).expect(0)


def test_a_case_that_is_not_for_the_reference_is_shown_as_skipped(tmp_path):
    folder = scripts(tmp_path, "echo a", "echo a", case=f'platforms = ["{HERE}"]')
    smoke("parity", folder).expect(3, "no case ran")
    write_files(folder, {"two/case.toml": ""})
    done = smoke_json("parity", folder).expect(0, "of both sides", "in 1 case")
    assert done.verdicts() == {"one": "skipped", "two": "pass"}


def test_the_output_shown_is_that_of_the_step_that_differs(tmp_path):
    case = '[[step]]\nargs = ["first"]\n[[step]]\nargs = ["second"]'
    done = smoke_json("parity", scripts(tmp_path, "echo ours $1", "echo theirs $1", case=case))
    assert done.expect(1, "step 1").result["cases"][0]["evidence"]["stdout"] == "ours first\n"


def test_an_empty_release_to_compare_with_is_a_wrong_call(tmp_path):
    smoke("parity", scripts(tmp_path, "echo a", "echo a"), "--against", "").expect(2, "--against is empty")


def test_files_are_compared_only_where_a_side_changed_them_and_without_scratch_paths(tmp_path):
    case = 'setup = [["sh", "-c", "echo $$ > index"]]'
    smoke("parity", scripts(tmp_path, "pwd > log", "pwd > log", case=case)).expect(0)
    for ours in ("echo x > log", "pwd > log; rm index", "true"):
        smoke("parity", scripts(tmp_path, ours, "pwd > log", case=case)).expect(1, "other files", "may_write")


@pytest.mark.parametrize("ours", [None, "segfault"])
def test_a_reference_that_does_not_run_is_no_verdict(tmp_path, ours):
    smoke("parity", specimens(tmp_path, ours, "segfault")).expect(3, "the reference does not run")


def test_a_missing_or_identical_reference_is_no_verdict(tmp_path):
    folder = specimens(tmp_path, None, None)
    (folder / "dist/reference").write_bytes((folder / "dist/tool").read_bytes())
    smoke("parity", folder).expect(3, "the very same file")
    (folder / "dist/reference").unlink()
    smoke("parity", folder).expect(3, "cannot be had")


def test_without_a_reference_the_call_is_wrong(tmp_path):
    smoke("parity", specimen_suite(tmp_path)).expect(2, "--against")


def test_agreeing_on_no_finding_is_a_warning(tmp_path):
    folder = specimens(tmp_path / "suite", None, None)
    tree = write_files(tmp_path / "tree", {"a.py": "pass\n"})
    assert (
        smoke_json("parity", folder, "--repo", tree).expect(0, "0 findings compared").result["verdict"]
        == "warn"
    )


def test_another_release_can_be_the_reference(tmp_path):
    builds = {"v0.2.0": build(version="0.2.0"), "v0.3.1": build(), "v0.4.0": build("drops-column")}
    files = {f"releases/{tag}/tool": path.read_bytes() for tag, path in builds.items()}
    files["smoke.toml"] = ONE_PLACE["smoke.toml"].replace('"dist"', '"releases/{tag}"')
    files["version/case.toml"] = 'args = ["--version"]\nreport = false'
    folder = specimen_suite(tmp_path, files=files)
    smoke("parity", folder, "--against", "v0.2.0").expect(0, "2 passed")
    smoke("parity", folder, "--release", "v0.4.0", "--against", "v0.3.1").expect(1, "column is missing")


def test_scratch_paths_and_volatile_values_are_ignored(tmp_path):
    script = 'echo "{\\"at\\": \\"$PWD/a\\", \\"home\\": \\"$HOME\\", \\"pid\\": $$}"'
    smoke("parity", scripts(tmp_path, script, script, "[report]")).expect(1, "$.pid differs", "volatile")
    smoke("parity", scripts(tmp_path, script, script, '[report]\nvolatile = ["$.pid"]')).expect(0)


@pytest.mark.parametrize(
    ("ours", "code", "phrase"),
    [
        ("echo a; exit 1", 1, "it exited 1, the reference 0"),
        ("echo b", 1, "stdout: it differs at line 1"),
        ("echo a; touch new", 1, "other files than the reference: new"),
        ("echo a; echo WARNING >&2", 0, "stderr: it differs"),
    ],
)
def test_other_output_is_compared_too(tmp_path, ours, code, phrase):
    smoke("parity", scripts(tmp_path, ours, "echo a")).expect(code, phrase)


def conclusion(done):
    return {check["check"]: (check["verdict"], check["message"]) for check in done.result["checks"]}


def test_nothing_says_pass_beside_a_failure(tmp_path):
    done = smoke_json("parity", specimens(tmp_path, "segfault", None)).expect(1, "Rerun: native-smoke parity")
    assert conclusion(done)["parity"] == ("fail", "no agreement with the reference in 1 of 1 case")
    done = smoke_json("parity", scripts(tmp_path, "echo a", "kill -SEGV $$")).expect(3)
    assert conclusion(done) == {"parity": ("error", "1 of 1 case could not be compared")}


USAGE = "echo 'Usage: tool [OPTIONS] FILE'"
OPTIONS = r"printf 'tool 1.0\n  -a, --all  everything\n  --fix      mend\n  -o FILE    write there\n'"


@pytest.mark.parametrize(
    ("script", "report", "case", "code", "verdict"),
    [
        (USAGE, "", "", 3, "error"),
        (OPTIONS, "", "", 3, "error"),
        (f"{USAGE} >&2; exit 1", "", "exit_code = 1", 3, "error"),
        (f"{USAGE} >&2", '[report]\nformat = "jsonl"', "", 3, "error"),
        (f"mkdir .cache; touch .cache/a; {USAGE}", "", 'may_write = [".cache"]', 3, "error"),
        (USAGE, "", 'args = ["--help"]', 0, "warn"),
        (USAGE, "", 'stdout_matches = "Usage"', 0, "warn"),
        ("true", "", "", 0, "warn"),
        ("cat u", "", f'setup = [["sh", "-c", "{USAGE} > u"]]', 0, "pass"),
    ],
)
def test_two_sides_that_do_no_work_do_not_pass(tmp_path, script, report, case, code, verdict):
    done = smoke_json("parity", scripts(tmp_path, script, script, report, case)).expect(code)
    assert conclusion(done)["parity"][0] == verdict


def test_a_case_about_a_wrong_call_is_compared_beside_those_that_work(tmp_path):
    script = f'[ "$1" ] && {{ {USAGE}; exit 2; }}; echo done > out'
    folder = write_files(scripts(tmp_path, script, script), {"bad/case.toml": 'args = ["-x"]\nexit_code = 2'})
    smoke("parity", folder).expect(0, "1 written file compared in 2 cases")


@pytest.mark.parametrize(
    ("ours", "phrases"),
    [
        ("echo $1 > $1; echo $1", ["3 lines and 3 written files compared"]),
        ("echo $1 > $1; echo $1 | tr b x", ["step 2: it differs at line 1"]),
        ("echo $1 | tr a x > $1; echo $1", ["step 1: it leaves other files", "a differs at line 1", "'x'"]),
        ("[ $1 = b ] && kill -SEGV $$; echo $1 > $1; echo $1", ["step 2: it died of SIGSEGV"]),
    ],
)
def test_every_step_is_compared(tmp_path, ours, phrases):
    steps = "".join(f'[[step]]\nargs = ["{name}"]\n' for name in "abc")
    folder = scripts(tmp_path, ours, "echo $1 > $1; echo $1", case=steps)
    smoke("parity", folder).expect(int("step" in phrases[0]), *phrases)


@pytest.mark.parametrize("to", ["", "> out"])
def test_what_varies_on_the_reference_is_masked_and_the_value_beside_it_is_not(tmp_path, to):
    def folder(files):
        script = (
            f'b=$(date +%s%N); sleep NAP; echo "FILES files in $((($(date +%s%N) - b) / 1000000))ms" {to}'
        )
        ours, theirs = script.replace("NAP", "0"), script.replace("NAP", "0.05")
        return scripts(tmp_path, ours.replace("FILES", str(files)), theirs.replace("FILES", "3"))

    smoke("parity", folder(3)).expect(0)
    smoke("parity", folder(4)).expect(1, "4 files in")


def test_a_cases_own_masks_hold(tmp_path):
    files = {"one/out": "built by {~id}\n", "one/after/log": "built by {~id}\n", "one/after/a.py": "a"}
    folder = scripts(tmp_path, "echo built by gcc | tee log", "echo built by jvm | tee log")
    smoke("parity", folder).expect(1)
    smoke("parity", write_files(folder, files | {"one/case.toml": 'stdout_file = "out"'})).expect(0)


def test_a_masked_name_stands_for_one_file(tmp_path):
    after = {"one/after/{~number}.sql": "a\n", "one/after/a.py": "a"}
    for ours, code in ("echo a > 0.sql", 0), ("echo a > 0.sql; echo a > 1.sql", 1):
        smoke("parity", write_files(scripts(tmp_path, ours, "echo a > 1.sql"), after)).expect(code)


def test_an_archive_that_varies_on_the_reference_is_compared_by_its_members(tmp_path):
    script = "cd $TMPDIR; echo WORD > a; touch -d @$$ a; sleep 0.1; tar cf $OLDPWD/out.tar a"
    folder = scripts(tmp_path, script.replace("WORD", "ours"), script.replace("WORD", "theirs"))
    smoke("parity", folder).expect(1, "out.tar differs at line 3", "'theirs'", "'ours'")


@pytest.mark.parametrize(
    ("ours", "theirs", "case", "code", "phrase"),
    [
        (r"printf '\376'", r"printf '\377'", "", 1, "stdout: it differs in its bytes"),
        ('echo a > "$1"', 'echo b > "$1"', 'args = ["{report}"]', 1, "report-file: it differs at line 1"),
        ("echo a", "echo a; echo b > out", 'may_write = ["out"]', 0, "only the reference writes out"),
    ],
)
def test_output_that_is_easily_overlooked(tmp_path, ours, theirs, case, code, phrase):
    smoke("parity", scripts(tmp_path, ours, theirs, case=case)).expect(code, phrase)
