from typing import get_args
from xml.etree.ElementTree import fromstring

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from harness.output.junit import render_junit
from harness.result import Check, Verdict
from tests.output.results import HOSTILE, artifact, case, hostile_result, result_of

VERDICTS = st.sampled_from(get_args(Verdict))
CHECKS = st.lists(st.builds(Check, st.just("check"), VERDICTS), max_size=2)
CASES = st.lists(st.builds(case, st.sampled_from("ab"), VERDICTS, allow_flaky=st.booleans()), max_size=3)


@pytest.mark.parametrize(
    ("verdict", "allow_flaky", "tags"),
    [
        ("pass", False, []),
        ("fail", False, ["failure"]),
        ("error", False, ["error"]),
        ("flaky", False, ["failure"]),
        ("flaky", True, ["system-out"]),
        ("warn", False, ["system-out"]),
        ("known", False, ["skipped"]),
        ("skipped", False, ["skipped"]),
    ],
)
def test_each_verdict_has_its_element(verdict, allow_flaky, tags):
    result = result_of(case("a", verdict, allow_flaky=allow_flaky, variant="crlf"))
    test = fromstring(render_junit(result)).find(".//testcase")
    assert test.attrib == {"classname": "tool.linux-x64.host", "name": "a [crlf]", "time": "0.250"}
    assert [child.tag for child in test] == tags
    assert all("what was seen" in child.text for child in test)


@given(CASES, CHECKS, CHECKS)
@example([], [], [])
@example([case("a", "skipped")], [], [])
def test_the_file_is_green_only_if_the_result_is_and_its_counts_are_right(cases, of_file, of_run):
    result = result_of(*cases, artifacts=[artifact(*of_file)], checks=of_run)
    root = fromstring(render_junit(result))
    assert bool(root.findall(".//failure") or root.findall(".//error")) == (result.exit_code != 0)
    counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in [root, *root]:
        for total, tag in counted.items():
            assert int(element.get(total)) == len(element.findall(f".//{tag}"))
    names = {(test.get("classname"), test.get("name")) for test in root.iter("testcase")}
    assert len(names) == int(root.get("tests")) >= len(cases) + len(of_file) + len(of_run)


@settings(max_examples=30)
@given(st.text(st.characters(exclude_categories=())))
@example(HOSTILE)
@example("\x00")
def test_any_text_gives_valid_xml(text):
    root = fromstring(render_junit(hostile_result(text)))
    assert (len(root.findall(".//testcase")), len(root.findall(".//failure"))) == (5, 3)
