import pytest

from tests.history.simulation import Noise, share_caught, unchanged_verdicts


def test_under_one_in_a_hundred_runs_of_200_unchanged_cases_is_red():
    verdicts = unchanged_verdicts(histories=50, results=8, noise=Noise())
    assert verdicts.count("fail") / len(verdicts) < 0.01


@pytest.mark.parametrize(("greens_before", "least"), [(0, 0.9), (10, 0.97)])
def test_a_200_ms_case_that_doubles_is_red_within_three_results(greens_before, least):
    assert share_caught(300, greens_before, Noise()) >= least


def test_on_a_quiet_machine_it_always_is():
    assert share_caught(300, 0, Noise(sigmas=(0.02, 0.05), outliers=0, stalls=0, slowdowns=0)) == 1
