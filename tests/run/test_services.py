import pytest

from testkit.services import need


@pytest.mark.parametrize(("required", "outcome"), [("", pytest.skip.Exception), ("1", pytest.fail.Exception)])
def test_a_missing_service_skips_unless_it_is_required(monkeypatch, required, outcome):
    monkeypatch.setenv("NATIVE_SMOKE_REQUIRE_SERVICES", required)
    need(True, "it is there")
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="no engine") as raised:
        need(False, "no engine")
    assert raised.type is outcome
