"""What the last release printed and wrote still holds. `python -m tests.released` records it."""

import platform

import pytest
import yaml

from tests.released.recorder import RECORDED, Recorder, differences
from tests.released.scenarios import SCENARIOS

MARKS = {"emulation": pytest.mark.qemu, "audit_of_a_suite": pytest.mark.registry}


@pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="recorded on linux-x64"
)
@pytest.mark.parametrize(
    "scenario",
    [pytest.param(each, id=each.__name__, marks=MARKS.get(each.__name__, ())) for each in SCENARIOS],
)
def test_the_recorded_behaviour_holds(scenario, tmp_path):
    recorded = yaml.safe_load((RECORDED / f"{scenario.__name__}.yml").read_bytes())
    with Recorder(tmp_path) as user:
        scenario(user)
    print("\n".join(user.transcript))
    assert list(recorded) == list(user.notes), "the scenario changed, so record it again"
    if found := list(differences(recorded, user.notes)):
        pytest.fail("\n".join(found), pytrace=False)


def test_a_recording_may_gain_but_neither_lose_nor_change():
    recorded = {"run": {"exit": 0, "checks": {"crash": "pass"}}}
    assert not list(differences(recorded, {"run": {"exit": 0, "checks": {"crash": "pass", "new": "pass"}}}))
    for now in ({"exit": 0, "checks": {}}, {"exit": False, "checks": {"crash": "pass"}}, {"exit": 0}, None):
        assert len(list(differences(recorded, {"run": now}))) == 1
