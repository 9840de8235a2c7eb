import json
import os
import signal
import subprocess
import sys
from textwrap import dedent

import pytest

from specimen.build import build
from testkit.command import DOCSWATCHER, smoke, smoke_json
from testkit.suites import ONE_PLACE, RELEASE, REPORT, RUN, script_suite, specimen_suite, write_files

TWO_PLACES = {"one/repo/b.py": 'MODEL = "dall-e-2"\n'}
EXACT = 'exit_code = 1\n[[finding]]\nseverity = "breaking"\nat = ["app.py:1", "b.py:1"]\n'


def survivors(done, verdict):
    checks = [c for c in done.result["checks"] if c["check"] == "survivor" and c["verdict"] == verdict]
    return {
        check["message"].rpartition(", in ")[0]: dedent(check["hint"].partition("\n")[2]) for check in checks
    }


def printing(folder, report, case, table="", **files):
    """A suite whose tool prints `report` where there is an a.py, and no finding elsewhere."""
    queries = REPORT.replace('snippet = "$.snippet"', "tripwire = false")
    queries = queries if not table else queries.replace("severities =", "# ") + table
    files |= {"smoke.toml": RELEASE + queries, "one/case.toml": case, "one/repo/a.py": "a\nb\n"}
    return script_suite(folder, f"[ -e a.py ] && echo '{report}' || echo '[]'", files)


def spaced(severity="breaking"):
    """In the layout of Java's Jackson."""
    finding = {"id": "X1", "severity": severity, "evidence": [{"path": "a.py", "line": n} for n in (1, 2)]}
    return json.dumps([finding], separators=(", ", " : "))


def test_the_bundled_suite_catches_every_vital_fault():
    done = smoke("sabotage", DOCSWATCHER, "--from", build()).expect(0, "faults caught")
    assert "does nothing" not in done.text


def test_a_suite_that_checks_only_exit_codes_fails(tmp_path):
    files = {
        "smoke.toml": RELEASE + RUN,
        "one/case.toml": "exit_code = 1",
        "clean/case.toml": "",
        **TWO_PLACES,
    }
    done = smoke_json("sabotage", specimen_suite(tmp_path, files=files))
    done.expect(1, "with a binary that does nothing: clean", 'findings = "$[*]"')
    assert survivors(done, "fail").keys() >= {
        "hollow findings",
        "a severity changed",
        "evidence cut to one place",
    }
    assert "a wrong exit code" not in survivors(done, "fail")


@pytest.mark.parametrize(
    ("case", "survivor"),
    [
        (EXACT.replace('severity = "breaking"', ""), "a severity changed"),
        (EXACT.partition("at =")[0], "evidence cut to one place"),
        ("other_findings = true\n" + EXACT, "a finding invented"),
        ('skip = { exit-code = "x" }\n' + EXACT, "a wrong exit code"),
    ],
)
def test_each_gap_in_a_case_lets_its_own_fault_through(tmp_path, case, survivor):
    done = smoke_json(
        "sabotage", specimen_suite(tmp_path, files={"one/case.toml": case, **TWO_PLACES})
    ).expect(1)
    assert list(survivors(done, "fail")) == [survivor]


def test_the_suggested_lines_catch_the_survivors(tmp_path):
    folder = specimen_suite(tmp_path)
    remedies = survivors(smoke_json("sabotage", folder).expect(0), "warn")
    assert "$[*].evidence[*].column dropped" in remedies
    (folder / "one/case.toml").write_text("\n".join([ONE_PLACE["one/case.toml"], *remedies.values()]))
    assert "survivor" not in smoke("sabotage", folder).expect(0).text


def test_a_sabotage_that_changed_nothing_is_not_counted(tmp_path):
    text = smoke("sabotage", specimen_suite(tmp_path)).expect(0, "$[*].fixPr dropped").text
    assert "$[*].fixPr nulled" not in text
    assert "cut to one place" not in text


def test_plain_text_must_be_checked_too(tmp_path):
    smoke("sabotage", script_suite(tmp_path, "echo 3 problems", {"one/case.toml": ""})).expect(
        1, "an empty stream"
    )
    smoke(
        "sabotage", script_suite(tmp_path, "echo 3 problems", {"one/case.toml": 'stdout_matches = "3"'})
    ).expect(0)


def test_a_case_that_depends_on_the_layout_catches_only_what_it_would_really_catch(tmp_path):
    loose = printing(tmp_path, spaced(), """other_findings = true\nstdout_matches = '"id" : "X1"'""")
    found = survivors(smoke_json("sabotage", loose).expect(1), "fail")
    assert set(found) == {"a severity changed", "evidence cut to one place", "a finding invented"}
    case = 'other_findings = true\nstdout_file = "out"'
    exact = printing(tmp_path, spaced(), case, **{"one/out": spaced() + "\n"})
    assert "survivor" not in smoke("sabotage", exact).expect(0).text


@pytest.mark.parametrize(
    ("severity", "allowed", "code"),
    [
        ("breaking", {"enum": ["breaking", "info"]}, 1),
        ("breaking", {"pattern": "^(breaking|info)$"}, 1),
        ("P0", {"pattern": "^P[0-4]$"}, 1),
        (3, {"type": "integer", "maximum": 3}, 1),
        ("breaking", {"const": "breaking"}, 0),
    ],
)
def test_a_severity_is_changed_to_one_that_the_schema_accepts(tmp_path, severity, allowed, code):
    schema = {"s.json": json.dumps({"items": {"properties": {"id": {"enum": ["X1"]}, "severity": allowed}}})}
    case = '[[finding]]\nat = ["a.py:1", "a.py:2"]'
    folder = printing(tmp_path, spaced(severity), case, 'schema = "s.json"', **schema)
    assert (
        list(survivors(smoke_json("sabotage", folder).expect(code), "fail")) == ["a severity changed"] * code
    )


def test_without_a_finding_to_corrupt_there_is_no_verdict(tmp_path):
    smoke("sabotage", printing(tmp_path, "[]", "")).expect(3, "no passing case has a finding")


@pytest.mark.parametrize(("clean", "left"), [("", []), ("other_findings = true", ["a finding invented"])])
def test_a_clean_case_is_tried_with_the_finding_of_another(tmp_path, clean, left):
    case = "other_findings = true\n[[finding]]\nseverity = 'breaking'\nat = ['a.py:1', 'a.py:2']"
    folder = printing(tmp_path, spaced(), case, **{"clean/case.toml": clean})
    assert list(survivors(smoke_json("sabotage", folder).expect(len(left)), "fail")) == left


def test_a_red_run_is_not_sabotaged(tmp_path):
    smoke("sabotage", specimen_suite(tmp_path, "hollow-findings")).expect(1, "needs a green run")


def conclusion(done):
    return done.result["checks"][-1]["verdict"]


FORMATTER = "echo 'a = 1' > a.toml; echo 'INFO formatted 1 file' >&2"
UNFORMATTED = {"one/repo/a.toml": "a=1\n"}


@pytest.mark.parametrize(
    ("script", "case", "vital"),
    [
        (FORMATTER, 'may_write = ["a.toml"]', ["a file left empty", "a file not written"]),
        (
            "mkdir demo; echo x > demo/main.c",
            'may_write = ["demo"]',
            ["a file left empty", "a file not written"],
        ),
        (FORMATTER, 'skip = { side-effects = "x" }', ["a file left empty", "a file not written"]),
        ("echo 'error: bad' >&2; exit 1", "exit_code = 1", []),
        ("true", "", []),
    ],
)
def test_catching_the_exit_code_alone_is_a_failure(tmp_path, script, case, vital):
    done = smoke_json("sabotage", script_suite(tmp_path, script, {"one/case.toml": case, **UNFORMATTED}))
    assert (done.code, conclusion(done), list(survivors(done, "fail"))) == (1, "fail", vital)


def test_snapshots_and_after_catch_everything_and_a_cache_is_left_alone(tmp_path):
    files = {
        "one/case.toml": 'stdout_file = "out"\nstderr_file = "err"\nmay_write = [".tool_cache"]',
        "one/out": "one\ntwo in {~duration}\n",
        "one/err": "INFO formatted 1 file\n",
        "one/after/a.toml": "a = 1\n",
    }
    script = f"{FORMATTER}; echo one; echo two in 3ms; echo $$ > .tool_cache"
    done = smoke("sabotage", script_suite(tmp_path, script, files | UNFORMATTED))
    assert "survivor" not in done.expect(0, "10 of 10 faults caught").text


@pytest.mark.parametrize(
    ("script", "case", "snapshot", "verdict", "survivor"),
    [
        ("echo 3 files", 'stdout_file = "s"', {"one/s": "{~text}\n"}, "fail", "other words"),
        ("echo 3 files >&2", 'stderr_file = "s"', {"one/s": "{~text}\n"}, "warn", "other words"),
        (
            "echo '{\"n\": 3}'",
            'report_file = "s"\n[report]',
            {"one/s": '{"n": "{~any}"}'},
            "fail",
            "other values",
        ),
        ("echo 3 > out", "", {"one/after/out": "{~any}"}, "warn", "other words in a file"),
    ],
)
def test_a_snapshot_that_masks_too_much_is_named(tmp_path, script, case, snapshot, verdict, survivor):
    done = smoke_json("sabotage", script_suite(tmp_path, script, {"one/case.toml": case, **snapshot}))
    assert "Narrow the masks in" in survivors(done.expect(int(verdict == "fail")), verdict)[survivor]


def test_one_commands_snapshot_does_not_vouch_for_another(tmp_path):
    files = {
        "about/case.toml": 'args = ["about"]\nstdout_matches = "about"',
        "count/case.toml": 'args = ["3"]',
    }
    smoke("sabotage", script_suite(tmp_path, "echo $1", files)).expect(1, "an empty stream", "Add to count/")


@pytest.mark.parametrize("loose", [1, 2, 3])
def test_every_step_is_corrupted(tmp_path, loose):
    steps = [f'[[step]]\nargs = ["w{n}"]\n' + f'stdout_matches = "w{n}"\n' * (n != loose) for n in (1, 2, 3)]
    done = smoke_json("sabotage", script_suite(tmp_path, "echo $1", {"one/case.toml": "".join(steps)}))
    done.expect(1, "an empty stream, in 1 case", f"Add to step {loose} of one/case.toml")


def test_the_lines_suggested_for_a_step_can_be_pasted_into_it(tmp_path):
    first, second = "[[step]]\nother_findings = true\n", "\n[[step]]\nreport = false\nstdout_matches = 'X1'"
    folder = printing(tmp_path, spaced(), first + second)
    remedy = survivors(smoke_json("sabotage", folder).expect(1), "fail")["a severity changed"]
    write_files(folder, {"one/case.toml": f"[[step]]\n{remedy}{second}"})
    smoke("sabotage", folder).expect(0)


def test_the_advice_is_the_same_whatever_the_order_of_the_cases(tmp_path):
    def advice(small, large):
        files = {"smoke.toml": ONE_PLACE["smoke.toml"], "dist/tool": build().read_bytes()}
        for name, text in {small: 'a = "dall-e-2"\n', large: "gpt-4.5-preview\n" * 3}.items():
            files[f"{name}/case.toml"] = "exit_code = 1\nother_findings = true"
            files[f"{name}/repo/app.py"] = text
        done = smoke_json("sabotage", write_files(tmp_path / small, files)).expect(1)
        hints = [(check["message"], check["hint"]) for check in done.result["checks"]]
        return [(message, hint.partition("\n")[2]) for message, hint in hints]

    assert advice("a", "b") == advice("b", "a")


def test_no_advice_pins_a_value_that_differs_in_the_next_run(tmp_path):
    script = 'echo "{\\"pid\\": $$, \\"root\\": \\"$PWD\\", \\"n\\": 1}"'
    case = '[report]\nvolatile = ["$.pid"]\n'
    folder = script_suite(tmp_path, script, {"one/case.toml": case})
    remedies = survivors(smoke_json("sabotage", folder), "warn")
    write_files(folder, {"one/case.toml": case + "\n".join(remedies.values())})
    assert "equals = 1" in remedies["$.n nulled"]
    smoke("run", folder).expect(0)


def test_sigterm_ends_the_work_on_a_large_report(tmp_path):
    """The work would take minutes. With three cases, it once ran in threads that nothing could stop."""
    report = json.dumps([{f"field{n}": n for n in range(200)}] * 5_000)
    done = tmp_path / "done"
    script = f"[ -e a.py ] || {{ echo '[]'; exit; }}; cat {tmp_path}/report; echo > {done}"
    files = {"report": report, "a/case.toml": "[report]"}
    for name in "bc":
        files |= {f"{name}/case.toml": "[report]", f"{name}/repo/a.py": ""}
    script_suite(tmp_path, script, files)
    os.mkfifo(done)
    with subprocess.Popen([sys.executable, "-m", "harness", "sabotage", tmp_path]) as process:
        try:
            with done.open("r+b", buffering=0) as both_ran:
                assert both_ran.read(1) + both_ran.read(1) == b"\n\n"
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1)
            process.send_signal(signal.SIGTERM)
            assert process.wait(30) == 130
        finally:
            process.kill()


@pytest.mark.parametrize("level", [{}, {"level": "warning"}])
def test_a_sarif_level_that_is_the_default_can_be_changed_but_not_lost(tmp_path, level):
    place = {"physicalLocation": {"artifactLocation": {"uri": "a.py"}, "region": {"startLine": 1}}}
    log = {"runs": [{"results": [{"message": {"text": "x"}, "locations": [place], **level}]}]}
    table = RELEASE + '[report]\npreset = "sarif"\ntripwire = false'
    case = '[[finding]]\nat = ["a.py:1"]\n'
    files = {"smoke.toml": table, "one/case.toml": case, "one/repo/a.py": "a"}
    folder = script_suite(tmp_path, f"echo '{json.dumps(log)}'", files)
    assert list(survivors(smoke_json("sabotage", folder), "fail")) == ["a severity changed"]
    smoke("sabotage", write_files(folder, {"one/case.toml": case + 'severity = "warning"'})).expect(0)


def test_following_the_advice_for_text_and_files_mends_the_suite(tmp_path):
    files = {"one/case.toml": 'may_write = ["a.toml"]', **UNFORMATTED}
    folder = script_suite(tmp_path, f"{FORMATTER}; echo done", files)
    remedies = survivors(smoke_json("sabotage", folder).expect(1, "Take a.toml out of may_write"), "fail")
    write_files(folder, {"one/case.toml": remedies["an empty stream"], "one/stdout.txt": ""})
    smoke("accept", folder).expect(0)
    assert "survivor" not in smoke("sabotage", folder).expect(0).text
