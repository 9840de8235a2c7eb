import pytest
from markupsafe import Markup

from harness.output.html import MOST_WITH_EVIDENCE, excerpt_of, render_html
from harness.result import Check, Evidence, SourceFile
from testkit.command import smoke_json
from testkit.suites import specimen_suite
from tests.output.browser import open_browser
from tests.output.results import artifact, case, hostile_result, result_of

FITS = "document.documentElement.scrollWidth <= innerWidth"
FOLLOW_LAST_LINK = """new Promise(done => {
    addEventListener("hashchange", () => {
        const problem = document.querySelector(":target").closest("details");
        done([problem.open, problem.querySelector("h3").textContent]);
    });
    [...document.querySelectorAll(".grid a")].at(-1).click();
})"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with open_browser(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    def show(result, history="", **view):
        page = tmp_path / "report.html"
        page.write_bytes(render_html(result, history).encode())
        browser.visit(page, **view)
        return browser

    return show


@pytest.mark.browser
def test_a_real_failure_stands_beside_its_fixture(browser, tmp_path):
    page = tmp_path / "report.html"
    done = smoke_json("run", specimen_suite(tmp_path, "hollow-findings"), "--html", page).expect(1)
    browser.visit(page)
    assert browser.texts("h1") == ["Failed"]
    assert browser.texts(".grid td") == ["✕ fail"]
    assert browser.texts(".explanation")[0].startswith("populated: ")
    assert browser.texts(".stream") == [done.result["cases"][0]["evidence"]["stdout"]]
    assert browser.texts(".source .expected td") == ["1", 'MODEL = "dall-e-2"', "expected, not cited"]
    assert browser.texts(".rerun") == [done.result["cases"][0]["rerun"]]
    assert done.result["artifacts"][0]["sha256"] in browser.texts(".hash")
    assert (browser.requests, browser.complaints) == ([page.as_uri()], [])


@pytest.mark.browser
def test_hostile_text_stays_text(show):
    elements = "[...new Set([...document.querySelectorAll('*')].map(e => e.tagName))].sort()"
    harmless = show(hostile_result("a\nb\nc\nd\ne\nf\ng")).evaluate(elements)
    page = show(hostile_result())
    assert page.evaluate(elements) == harmless
    assert page.texts("#planted, script, img") == []
    assert '<script>document.title="ran"</script>' in page.texts(".stream")[0]
    assert r"\x1b[2J\x00\ud800\uffff\u202e" in page.texts(".stream")[0]
    assert (len(page.requests), page.complaints) == (1, [])


@pytest.mark.browser
def test_a_section_has_the_pages_styles_and_no_script(show):
    section = Markup("<p id=plot class=strip>kept</p><script>plot.remove()</script>")
    page = show(result_of(case("a")), section)
    assert page.evaluate("getComputedStyle(document.querySelector('#plot')).display") == "flex"
    assert "Content Security Policy" in page.complaints[0]


@pytest.mark.browser
def test_it_fits_a_phone_and_follows_the_colour_scheme(show):
    result = hostile_result("w" * 300)
    more = [case("a", platform=f"linux-x64-{number}") for number in range(8)]
    result = result.changed(cases=(*result.cases, *more))
    backgrounds = set()
    for scheme in ("light", "dark"):
        page = show(result, width=360, scheme=scheme)
        assert page.evaluate(FITS)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


@pytest.mark.browser
def test_the_grid_of_a_gate_links_each_cell_to_its_problem(show):
    missing = [case(name, "error", "no result", platform="windows-x64", runs=[]) for name in "ab"]
    page = show(result_of(case("a"), case("b"), case("b", "fail"), case("a", variant="crlf"), *missing))
    assert page.texts(".grid tbody th") == ["b", "a", "a [crlf]"]
    passed = "✓ pass 250 ms"
    assert page.texts(".grid td") == ["✕ fail", "? no verdict", passed, "? no verdict", passed, "not run"]
    assert page.evaluate(FOLLOW_LAST_LINK) == [True, "2 cases · windows-x64 · host"]


@pytest.mark.browser
def test_two_thousand_failures_make_a_light_page_that_hides_none(show):
    bulky = Evidence(["tool"], stdout="x" * 8000, stderr="y" * 8000)
    cases = [case(f"case-{number}", "fail", evidence=bulky) for number in range(1999)]
    rare = case("rare", "fail", checks=[Check("crash", "fail")], evidence=Evidence(["tool"], "the rare one"))
    page = show(result_of(*cases, rare))
    assert len(page.texts(".explanation")) == len(page.texts(".grid a")) == 2000
    assert len(page.texts(".evidence")) == MOST_WITH_EVIDENCE
    assert "the rare one" in page.texts(".stream")
    assert page.evaluate("document.documentElement.outerHTML.length") < 3_000_000
    assert page.evaluate(FOLLOW_LAST_LINK) == [True, "rare · linux-x64 · host"]


def test_a_result_with_no_case_and_no_hash_shows_its_file():
    page = render_html(result_of(artifacts=[artifact(Check("download", "error", "the network is down"))]))
    assert "<h1>No verdict</h1>" in page
    assert "download: the network is down" in page
    assert "<table" not in page


def test_runs_that_share_a_cause_show_the_output_of_the_first():
    shared = {
        "cause": "one crash",
        "evidence": Evidence(["tool"], "what it printed"),
        "rerun": "run it again",
    }
    page = render_html(result_of(*(case("a", "fail", variant=name, **shared) for name in ("--x", "--y"))))
    assert page.count("what it printed") == page.count("run it again") == 1
    assert "The same cause: a [--y]" in page


def test_each_check_is_listed_with_its_step():
    checks = [Check("crash", "pass", step=1), Check("crash", "fail", step=2)]
    page = render_html(result_of(case("a", "fail", checks=checks, evidence=Evidence(["tool"]))))
    assert "step 1 crash</dt>" in page


def test_an_excerpt_keeps_the_marked_lines_and_names_those_past_the_end():
    text = "".join(f"line {number}\r\n" for number in range(1, 31))
    excerpt = excerpt_of(SourceFile("a.py", text, cited=[1, 99], expected=[20]))
    assert [line and line.number for line in excerpt] == [1, 2, 3, None, 18, 19, 20, 21, 22, None, 99]
    marked = [line.text for line in excerpt if line and (line.cited or line.expected)]
    assert marked == ["line 1", "line 20", "(past what is shown)"]
