import pytest

from harness.history.drift import TIME, learn_band
from tests.history.made_up import case, result


def timed(seconds, **fields):
    return result(case(seconds=[seconds] * 3), **fields)


def said(made):
    checks = [
        *made.checks,
        *made.artifacts[0].checks,
        *(check for each in made.cases for check in each.checks),
    ]
    return "\n".join(f"{check.verdict} {check.check}: {check.message}" for check in checks)


def verdicts(history, times):
    return [history.track(timed(seconds)).verdict for seconds in times]


@pytest.mark.parametrize(
    ("baseline", "since", "limit"),
    [
        ([0.2, 0.2, 0.2], [], 0.26),
        ([0.002, 0.002, 0.002], [], 0.052),  # the floor
        ([0.2, 0.2, 5.0], [], 0.26),  # an outlier widens nothing
        ([1.0, 0.9, 1.1], [], 1.445),  # a noisy case gets more room
        ([0.2, 0.2, 0.2], [0.27] * 9, 0.296),  # the widest
        ([1.0, 1.0, 1.0], [0.1] * 9, 1.15),  # the narrowest
    ],
)
def test_the_formula(baseline, since, limit):
    assert learn_band(TIME, baseline, since).limit == pytest.approx(limit, abs=0.001)


def test_three_warnings_in_a_row_are_red_and_it_stays_red(history):
    history.pin(timed(0.2))
    assert verdicts(history, [0.21, 0.1, 0.4, 0.4, 0.4]) == ["pass", "pass", "warn", "warn", "fail"]
    assert set(verdicts(history, [0.4] * 35)) == {"fail"}
    assert verdicts(history, [0.2, 0.4]) == ["pass", "warn"]


def test_without_fail_on_drift_warns_for_ever(history):
    history.configure("")
    history.pin(timed(0.2))
    assert set(verdicts(history, [9.0] + [0.4] * 35)) == {"warn"}


def test_far_outside_is_red_at_once_only_if_every_run_is(history):
    history.pin(timed(0.2))
    assert history.track(result(case(seconds=[2, 0.2, 2]))).verdict == "pass"
    assert history.track(result(case(seconds=[2, 0.4, 2]))).verdict == "warn"
    assert "far outside" in said(history.track(timed(2)))


def test_a_result_that_was_red_through_drift_counts_in_the_row(history):
    history.pin(timed(0.2))
    assert verdicts(history, [2, 0.4, 0.4]) == ["fail", "warn", "fail"]


def test_a_result_that_did_not_compare_the_case_neither_counts_nor_resets(history):
    history.pin(result(case(), case("two")))
    verdicts(history, [0.4])
    history.track(result(case("two")), cases=("two",))
    history.track(timed(0.2, cpu="another"))
    history.track(result(case(verdict="fail")))
    assert verdicts(history, [0.4, 0.4]) == ["warn", "fail"]


def test_small_steps_cannot_carry_the_band_along(history):
    history.pin(timed(0.2))
    assert verdicts(history, [0.2 * 1.02**step for step in range(35)])[-1] == "fail"


@pytest.mark.parametrize(("neighbour", "verdict"), [("pass", "pass"), ("fail", "warn")])
def test_green_results_widen_a_band_and_red_ones_do_not(history, neighbour, verdict):
    history.pin(timed(0.2))
    for _ in range(6):
        history.track(result(case(seconds=[0.25] * 3), case("two", verdict=neighbour)))
    assert verdicts(history, [0.28]) == [verdict]


def test_a_new_baseline_starts_afresh(history):
    history.pin(timed(0.2))
    verdicts(history, [0.4, 0.4])
    history.pin(timed(0.4))
    assert verdicts(history, [0.8, 0.4]) == ["warn", "pass"]


@pytest.mark.parametrize(
    ("fields", "cpu", "reason"),
    [
        ({"emulated": True}, "one kind", "emulated"),
        ({"case_sha256": "other"}, "one kind", "the case changed"),
        ({"name": "two"}, "one kind", "new since the baseline"),
        ({}, "another", "different kind of machine"),
    ],
)
def test_what_cannot_be_compared_is_not_and_it_says_so(history, fields, cpu, reason):
    history.configure("")
    history.pin(timed(0.2))
    made = history.track(result(case(seconds=[9] * 3, memory=10**10, **fields), cpu=cpu))
    assert made.verdict == "pass"
    assert any(check.verdict == "skipped" and reason in check.message for check in made.checks)
    assert [check.check for check in made.cases[0].checks] == ["exit-code"]


@pytest.mark.parametrize(("fields", "cpu"), [({"case_sha256": "other"}, "one kind"), ({}, "another")])
def test_a_stale_baseline_that_switches_fail_on_off_is_a_warning(history, fields, cpu):
    history.configure('[history]\nfail_on = ["time"]\n')
    history.pin(timed(0.2))
    made = history.track(result(case(**fields), cpu=cpu))
    assert made.verdict == "warn"
    assert "warn history: time not compared for one" in said(made)
    assert "skipped history: memory not compared for one" in said(made)


def test_variants_are_not_compared(history):
    history.pin(timed(0.2))
    assert history.track(result(case(), case(seconds=[9] * 3, variant="many-copies"))).verdict == "pass"


def test_size_is_compared_on_any_machine(history):
    history.configure('[history]\nfail_on = ["size"]\n')
    history.pin(timed(0.2))
    sizes = [history.track(timed(0.2, size=mb * 10**6, cpu="another")).verdict for mb in (52, 60, 100, 60)]
    assert sizes == ["pass", "warn", "fail", "fail"]


def test_memory_is_judged_even_if_the_baseline_was_too_brief_to_measure(history):
    history.pin(result(case(seconds=[0.002] * 3, memory=None)))
    assert history.track(result(case(seconds=[0.02] * 3, memory=5_000_000))).verdict == "pass"
    assert "fail memory" in said(history.track(result(case(seconds=[0.02] * 3, memory=300_000_000))))


def test_a_new_library_and_a_raised_floor_warn(history):
    history.pin(timed(0.2, facts={"libraries": ["libz.so.1"], "min_glibc": "2.9"}))
    assert history.track(timed(0.2, facts={"libraries": [], "min_glibc": "2.4"})).verdict == "pass"
    text = said(history.track(timed(0.2, facts={"libraries": ["libssl.so.3"], "min_glibc": "2.34"})))
    assert "warn new-library: it needs libssl.so.3" in text
    assert "warn raised-floor: it needs glibc 2.34, and the baseline needed 2.9" in text


def test_a_case_has_vanished_if_it_was_removed_or_filtered_out_but_not_if_unselected(history):
    history.pin(result(case(), case("two"), case("removed")))
    selected = history.track(timed(0.2), cases=("one",))
    assert "1 case vanished since the baseline: removed" in said(selected)
    filtered = history.track(result(case(), case("two", seconds=[], verdict="skipped")))
    assert "warn vanished: 2 cases vanished since the baseline: two, removed" in said(filtered)


def test_each_suite_platform_and_environment_has_its_own_baseline(history):
    history.configure('[environments.box]\nimage = "any"\n[platforms.jvm]\nasset = "tool.jar"\n')
    history.pin(result(case("elsewhere"), suite="other"))
    history.pin(result(case("elsewhere", platform="jvm"), platform="jvm"))
    history.pin(result(case("elsewhere", env="box")), env="box")
    made = history.track(timed(9))
    assert made.verdict == "pass"
    assert "skipped history: nothing was compared" in said(made)


@pytest.mark.parametrize("stricter", ["host", "box"])
def test_two_environments_give_the_file_one_size_check_and_it_is_the_worse(history, stricter):
    history.configure('[environments.box]\nimage = "any"\n')
    cases = case(), case(env="box")
    for env in ("host", "box"):
        history.pin(result(*cases, size=10**7 if env == stricter else 10**8), env=env)
    [file] = history.track(result(*cases, size=10**8), environment="all").artifacts
    assert [(check.check, check.verdict) for check in file.checks] == [("checksum", "pass"), ("size", "warn")]


def test_an_allowed_flake_turns_red_in_its_third_result_in_a_row(history):
    def outcome(verdict):
        return history.track(result(case(verdict=verdict, allow_flaky=True))).verdict

    seen = [outcome(verdict) for verdict in ["flaky", "flaky", "pass", "flaky", "flaky", "flaky", "flaky"]]
    assert seen == ["warn", "warn", "pass", "warn", "warn", "fail", "fail"]
