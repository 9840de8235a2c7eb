import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.history import store as store_module
from harness.history.store import WINDOW, Series, Store, load_past
from harness.result import load_result
from testkit.suites import HERE
from tests.history.made_up import case, result

SERIES = Series("demo", HERE, "host")


@pytest.mark.parametrize("content", [b"", b'{"format": 1, "har', b'{"format": 2}', b"[]", b"\xff\xfe"])
def test_a_damaged_or_newer_file_is_named_skipped_and_kept(history, content):
    history.pin(result(case()))
    files = [Store(history.folder).add(SERIES, "run", result(case())), history.folder / "stray.json"]
    for file in files:
        file.write_bytes(content)
    made = history.track(result(case()))
    assert made.verdict == "warn"
    for file in files:
        assert any(file.name in check.message for check in made.checks)
        assert file.read_bytes() == content


def test_a_damaged_baseline_is_no_verdict_though_an_older_one_is_whole(history):
    history.pin(result(case()))
    history.pin(result(case())).write_text("{")
    assert history.track(result(case())).exit_code == 3
    assert history.track(result(case(verdict="fail"))).exit_code == 1
    history.pin(result(case()))
    assert history.track(result(case())).verdict == "pass"


def test_a_folder_that_cannot_be_written_is_no_verdict(history, tmp_path):
    (tmp_path / "file").touch()
    history.folder = tmp_path / "file" / "history"
    assert history.track(result(case())).exit_code == 3


def test_any_name_gives_a_file_of_its_own_inside_the_folder(tmp_path):
    names = ["../up", "/abs", "a/b", "a-b", "A-B", "con", "é" * 300, "x" * 300, ".", "a\nb"]
    for name in names:
        Store(tmp_path / "h").add(Series(name, HERE, name), "baseline", result(release=name))
    assert [path.name for path in tmp_path.iterdir()] == ["h"]
    assert len({path.name.partition(".")[0].lower() for path in (tmp_path / "h").iterdir()}) == len(names)
    for name in names:
        assert load_past(Store(tmp_path / "h"), Series(name, HERE, name)).baseline.result.release == name


def test_parallel_jobs_lose_nothing(history):
    history.pin(result(case()))
    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(lambda job: history.track(result(case(), release=f"v{job}")), range(2, 26)))
    assert {each.verdict for each in made} == {"pass"}
    assert len({load_result(path).release for path in history.folder.iterdir()}) == 25


def test_two_branches_merge_by_copying_whatever_the_mtimes(history, tmp_path):
    history.pin(result(case()))
    branch = shutil.copytree(history.folder, tmp_path / "branch")
    for folder, release in [(branch, "v2"), (history.folder, "v3"), (branch, "v4")]:
        Store(folder).add(SERIES, "run", result(case(), release=release))
    shutil.copytree(branch, history.folder, dirs_exist_ok=True)
    for age, path in enumerate(sorted(history.folder.iterdir())):
        os.utime(path, (10**9 - age, 10**9 - age))
    since = load_past(Store(history.folder), SERIES).since
    assert [record.result.release for record in since] == ["v2", "v3", "v4"]


def test_a_new_baseline_wins_over_one_from_a_clock_that_ran_ahead(history):
    old = history.pin(result(case(), release="old"))
    old.rename(old.with_name(old.name.replace(".2", ".3", 1)))
    history.pin(result(case(), release="new"))
    assert load_past(Store(history.folder), SERIES).baseline.result.release == "new"


def test_of_thousands_of_files_only_the_latest_are_opened(history, monkeypatch):
    pin = history.pin(result(case()))
    content = pin.read_bytes()
    for number in range(3000):
        pin.with_name(f"{SERIES.stem}.29990101T000000{number:06}Z.run.0.json").write_bytes(content)
    opened = []
    monkeypatch.setattr(store_module, "load_result", lambda path: opened.append(path) or load_result(path))
    assert history.track(result(case())).verdict == "pass"
    assert len(opened) == WINDOW + 1
