import pytest

from tests.history.simulation import Noise, share_caught, unchanged_verdicts


def test_under_one_in_a_hundred_runs_of_200_unchanged_cases_is_red():
    verdicts = unchanged_verdicts(histories=40, results=6, noise=Noise())
    assert verdicts.count("fail") / len(verdicts) < 0.01


@pytest.mark.parametrize("greens_before", [0, 10])
@pytest.mark.parametrize(("noise", "least"), [(Noise(), 0.9), (Noise(slowdowns=0), 0.95)])
def test_a_200_ms_case_that_doubles_is_red_within_three_results(greens_before, noise, least):
    assert share_caught(200, greens_before, noise) >= least


def test_on_a_quiet_machine_it_always_is():
    assert share_caught(300, 0, Noise(sigmas=(0.02, 0.05), outliers=0, stalls=0, slowdowns=0)) == 1
