import pytest

from harness.tree import FOLDER, Entry
from tests.support.judging import APP, failed, judged

BEFORE = {"app.py": Entry(APP.encode())}
LOG = {"out": FOLDER, "out/run.log": Entry(b"x")}


@pytest.mark.parametrize(
    ("after", "change"),
    [
        ({}, "app.py (removed)"),
        ({"app.py": Entry(b"x")}, "app.py (changed)"),
        ({"app.py": Entry(APP.encode(), executable=True)}, "app.py (changed)"),
        (BEFORE | {"?": FOLDER}, "? (added)"),
        (BEFORE | LOG, "out/run.log (added)"),
    ],
)
def test_the_copy_must_end_as_it_began(tmp_path, after, change):
    checks = judged(tmp_path, [], after=after)
    assert failed(checks) == ["side-effects"]
    assert change in checks["side-effects"].message


@pytest.mark.parametrize("glob", ["*.log", "**/*.log", "out", "out/", "out/**", "./out/run.log"])
def test_may_write_allows_only_what_it_names(tmp_path, glob):
    case = f'may_write = ["{glob}"]'
    assert failed(judged(tmp_path, [], case, after=BEFORE | LOG)) == []
    assert failed(judged(tmp_path, [], case, after=LOG)) == ["side-effects"]


def test_after_is_the_end_state_apart_from_what_setup_made(tmp_path):
    files = {"one/after/app.py": "fixed\n"}
    fixed = {"app.py": Entry(b"fixed\n")}
    assert failed(judged(tmp_path, [], files=files, before=BEFORE | LOG, after=fixed | LOG)) == []
    assert "differs from after/" in judged(tmp_path, [], files=files)["side-effects"].message
    assert failed(judged(tmp_path, [], files=files, after=fixed | LOG)) == ["side-effects"]
