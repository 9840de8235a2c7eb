"""`baseline`, `run --history` and `history` on real builds."""

import pytest
from msgspec import structs

from harness import pipeline
from harness.result import Run
from harness.suite.selection import Options
from specimen.build import build
from testkit.command import smoke, smoke_json
from testkit.suites import ONE_PLACE, RELEASE, script_suite, specimen_suite, write_files


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "history"


def suite_failing_on(measure, root):
    toml = f'{ONE_PLACE["smoke.toml"]}[history]\nfail_on = ["{measure}"]\n'
    return specimen_suite(root / "suite", files={"smoke.toml": toml})


def test_without_a_baseline_nothing_is_compared_and_the_result_is_recorded(tmp_path, folder):
    suite = specimen_suite(tmp_path / "suite")
    smoke("history", suite, "--history", folder).expect(3, "holds no such result")
    smoke("run", suite, "--history", folder).expect(0, "nothing was compared")
    smoke("history", suite, "--history", folder).expect(0, "1 result", "v0.3.1", "one")


@pytest.mark.parametrize(
    ("fault", "measure", "words"),
    [("slow", "time", "slower"), ("large", "size", "larger"), ("memory-hog", "memory", "more memory")],
)
def test_a_build_that_got_much_worse_is_reported_as_such(tmp_path, folder, fault, measure, words):
    suite = suite_failing_on(measure, tmp_path)
    pinned = smoke_json("baseline", suite, "--history", folder).expect(0, "pinned for")
    assert len(pinned.result["cases"][0]["runs"]) == 3
    write_files(suite, {"dist/tool": build(fault).read_bytes()})
    # On a loaded machine 400 ms may not be far outside, but it is outside three times in a row.
    for _ in range(3):
        done = smoke_json("run", suite, "--history", folder)
        assert f"{measure}: {words} than the baseline" in done.text
        if done.code:
            break
    done.expect(1, "fail_on")
    smoke("history", suite, "--history", folder).expect(0, "v0.3.1 (baseline)", "OVER")


def test_a_flaky_build_is_flaky_and_one_that_always_fails_is_not(tmp_path, folder):
    toml = ONE_PLACE["smoke.toml"].replace("[run]", '[run]\npass_env = ["SPECIMEN_COUNTER"]')
    suite = specimen_suite(tmp_path / "suite", "flaky", {"smoke.toml": toml})

    def run(*flags):
        return smoke_json("run", suite, "--runs", 2, *flags, env={"SPECIMEN_COUNTER": tmp_path / "count"})

    assert run().expect(1, "passed 1 of 2 runs").verdicts() == {"one": "flaky"}
    write_files(suite, {"one/case.toml": "allow_flaky = true\n" + ONE_PLACE["one/case.toml"]})
    assert [run("--history", folder).code for _ in range(2)] == [0, 0]
    run("--history", folder).expect(1, "flaky in each of the last 3 results")
    write_files(suite, {"dist/tool": build("hollow-findings").read_bytes()})
    assert run().expect(1).verdicts() == {"one": "fail"}


def test_a_red_result_is_not_pinned_and_a_damaged_pin_is_no_verdict(tmp_path, folder):
    suite = specimen_suite(tmp_path / "suite")
    smoke("baseline", suite, "--history", folder).expect(0)
    [pin] = folder.iterdir()
    content = pin.read_bytes()
    smoke("baseline", suite, "--history", folder, "--from", build("hollow-findings")).expect(1, "not pinned")
    assert [path.read_bytes() for path in folder.iterdir()] == [content]
    pin.write_bytes(content[:100])
    smoke("run", suite, "--history", folder).expect(3, pin.name)
    smoke("history", suite, "--history", folder).expect(3, pin.name)


@pytest.mark.parametrize(("afterwards", "verdict"), [("exit 0", "pass"), ("exit 9", "flaky")])
def test_one_slow_run_is_measured_again(history, tmp_path, afterwards, verdict):
    marker = tmp_path / "marker"
    write_files(
        history.suite.folder, {"dist/tool": f"#!/bin/sh\n[ -e '{marker}' ] || exit 0\n{afterwards}\n"}
    )
    real = pipeline.run(history.suite, Options(cases=("one",)))
    pinned, outlier = (
        real.changed(cases=(structs.replace(real.cases[0], runs=runs),))
        for runs in [(Run(0, 30.0),) * 3, (Run(0, 300.0),)]
    )
    history.pin(pinned)
    marker.touch()
    [case] = history.track(outlier).cases
    assert (case.verdict, len(case.runs)) == (verdict, 3)


@pytest.mark.parametrize(
    "call", [["baseline", "--history", "h"], ["canary", "--history", "h"], ["bisect", "--good=1", "--bad=2"]]
)
def test_the_tripwire_applies(tmp_path, call):
    script_suite(
        tmp_path, "echo []", {"smoke.toml": RELEASE + '[report]\nfindings = "$[*]"\n', "a/case.toml": ""}
    )
    smoke(*call, cwd=tmp_path).expect(2, "tripwire: no")
