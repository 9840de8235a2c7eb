import re

from testkit.command import smoke
from tests.history.made_up import case, result


def test_the_table_and_the_plots_show_each_release_and_keep_text_as_text(history, tmp_path):
    hostile = "v3<script>alert(1)</script>\x1b[31m"
    history.pin(result(case(), case("two")))
    for release, seconds in [("v2", 0.21), ("v2", 0.2), (hostile, 0.4)]:
        history.track(result(case(seconds=[seconds] * 3), case("two"), release=release))
    (history.folder / "stray.json").write_text("{")
    page = tmp_path / "page.html"
    done = smoke("history", history.suite.path, "--history", history.folder, "--case", "one", "--html", page)
    done.expect(0, "v1 (baseline)", "pass x2", "400 ms (OVER 260 ms)", "stray.json")
    assert "\x1b" not in done.text
    assert "two" not in done.text
    html = page.read_text(encoding="utf-8")
    assert "<script" not in html
    plots = dict(re.findall(r'(?s)<svg class="plot"[^>]*aria-label="(\w+)(.*?)</svg>', html))
    assert list(plots) == ["size", "time", "memory"]
    heights = [float(y) for y in re.findall(r'cy="([\d.]+)"', plots["time"])]
    bands = [float(y) for y in re.findall(r"V([\d.]+)h", plots["time"])]
    assert [point < band for point, band in zip(heights, bands, strict=True)] == [False, False, False, True]


def test_a_result_copied_into_the_folder_is_shown_once(history):
    history.track(result(case())).save(history.folder / "also-from-json.json")
    result(case(), release="v2").save(history.folder / "copied.json")
    done = smoke("history", history.suite.path, "--history", history.folder).expect(0, "v1", "v2")
    assert "x2" not in done.text
