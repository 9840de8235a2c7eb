"""DocsWatcher's own escapes, planted in the specimen and downloaded over HTTP."""

import pytest

from tests.specimen.stand_in import stand_in
from tests.support.command import DOCSWATCHER, smoke_json


def run_release(fault, *arguments, **keywords):
    with stand_in(fault) as variables:
        return smoke_json("run", DOCSWATCHER, *arguments, env=variables, **keywords)


def test_the_healthy_release_passes_every_case():
    done = run_release(None).expect(0, "17 passed")
    assert set(done.verdicts().values()) == {"pass"}
    assert (done.result["format"], done.result["verdict"], done.result["release"]) == (1, "pass", "v0.3.1")
    checks = {check["check"]: check["verdict"] for check in done.result["artifacts"][0]["checks"]}
    assert checks == {"checksum": "pass", "format": "pass", "max_size": "pass", "version": "pass"}


@pytest.mark.parametrize(
    ("fault", "red_case", "green_case", "cause"),
    [
        (
            "hollow-findings",
            "callsite-java",
            "clean",
            ["all 2 findings are empty objects", "reachability-metadata.json"],
        ),
        ("multi-location-crash", "two-places", "breaking", ["instantiate the array class", 'Evidence[]"}']),
        ("three-location-crash", "three-places", "two-places", ["instantiate the array class"]),
        (
            "crash-exits-1",
            "breaking",
            "warning",
            ["stdout is empty", "a check of the exit code alone would pass"],
        ),
        ("checkout-only", "clean", None, ["Resource File System is not present", "Likely cause"]),
        ("log-on-stdout", "clean", None, ["text before the report"]),
        ("drops-column", "breaking", "clean", ["'column' is a required property"]),
        ("segfault", "clean", "validate", ["died of SIGSEGV"]),
    ],
)
def test_a_planted_fault_is_red_and_names_its_cause(fault, red_case, green_case, cause):
    done = run_release(fault).expect(1, *cause, f"--case {red_case} --keep-temp")
    assert done.result["verdict"] == done.verdicts()[red_case] == "fail"
    assert green_case is None or done.verdicts()[green_case] == "pass"


def test_the_wrong_version_is_red_although_every_scan_passes():
    done = run_release("wrong-version", "--case", "breaking").expect(1, "does not say that it is 0.3.1")
    assert done.verdicts() == {"breaking": "pass"}


def test_a_binary_that_works_only_in_the_checkout_is_red_even_when_called_from_there(tmp_path):
    (tmp_path / "knowledge").mkdir()
    run_release("checkout-only", "--case", "clean", cwd=tmp_path).expect(1)


def test_the_result_holds_what_is_needed_without_the_machine():
    (case,) = run_release("hollow-findings", "--case", "three-places").result["cases"]
    assert "{}" in case["evidence"]["stdout"]
    assert case["evidence"]["command"][1] == "match"
    assert all("dall-e-2" in source["text"] and source["expected"] for source in case["evidence"]["sources"])
