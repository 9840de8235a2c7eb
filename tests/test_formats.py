"""What users stored opens whole in every later release. The files in tests/formats/ never change."""

import json
import shutil

import msgspec
import pytest

from harness.result import load_result
from harness.suite.load import load_suite
from testkit.command import ROOT, smoke

STORED = ROOT / "tests" / "formats" / "1"


def holds(loaded, stored):
    if isinstance(stored, dict):
        return all(key in loaded and holds(loaded[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(loaded) == len(stored) and all(map(holds, loaded, stored))
    return loaded == stored


@pytest.mark.parametrize("path", sorted(STORED.rglob("*.json")), ids=lambda path: path.name[-30:])
def test_a_stored_result_loses_nothing(path):
    result = load_result(path)
    assert holds(msgspec.to_builtins(result), json.loads(path.read_bytes()))
    assert result.derived_verdict() == result.verdict


def test_a_stored_suite_keeps_its_hash_so_that_its_results_do_not_go_stale():
    assert load_suite(STORED / "suite").sha256 == load_result(STORED / "green.json").suite_sha256


def test_a_stored_history_opens_whole(tmp_path):
    history = shutil.copytree(STORED / "history", tmp_path / "history")
    whole = smoke("history", STORED / "suite", "--history", history).expect(0, "v0.3.1")
    (run,) = history.glob("*.run.*")
    run.write_text("{")
    damaged = smoke("history", STORED / "suite", "--history", history).expect(0, "skipped a file")
    assert "skipped a file" not in whole.text
    assert whole.text.count("v0.3.1") > damaged.text.count("v0.3.1")
