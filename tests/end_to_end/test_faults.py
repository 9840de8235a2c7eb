"""The bundled DocsWatcher suite on the specimen, downloaded over HTTP. tests/released has each fault."""

from specimen.stand_in import stand_in
from testkit.command import DOCSWATCHER, smoke_json


def run_release(fault):
    with stand_in(fault) as variables:
        return smoke_json("run", DOCSWATCHER, env=variables)


def test_the_healthy_release_passes_every_case():
    assert set(run_release(None).expect(0, "17 passed").verdicts().values()) == {"pass"}


def test_hollow_findings_are_red_in_every_case_that_has_findings():
    verdicts = run_release("hollow-findings").expect(1, "reachability-metadata.json").verdicts()
    assert {name for name in verdicts if verdicts[name] == "pass"} == {
        "clean",
        "mcp",
        "missing-path",
        "validate",
    }
