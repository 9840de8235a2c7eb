import json

from hypothesis import given
from hypothesis import strategies as st

from harness.judge.parsing import parse_report
from harness.judge.report import Report
from harness.probes.corruptions import DROP, TWICE, ReportText
from harness.query import query, same_value
from harness.suite.report import ReportSpec
from tests.support.strategies import documents

LAYOUTS = st.sampled_from([{}, {"indent": "\t"}, {"separators": (" , ", " : "), "ensure_ascii": False}])


def edited(text, edits, report_format="json"):
    data = text.encode()
    report = Report(ReportSpec(format=report_format), parse_report(data, report_format))
    return ReportText(report, data).edited(edits).decode()


@given(documents, documents | st.just(DROP), LAYOUTS, st.data())
def test_the_text_says_the_edited_document_and_is_untouched_without_an_edit(old, new, layout, data):
    text = f" {json.dumps([old], **layout)}\r\n"
    assert edited(text, {}) == text
    holder = wanted = json.loads(text)
    at, _ = data.draw(st.sampled_from(query("$..*").nodes(wanted)))
    for step in at[:-1]:
        holder = holder[step]
    if new is DROP:
        del holder[at[-1]]
    else:
        holder[at[-1]] = new
    assert same_value(json.loads(edited(text, {at: new})), wanted)


def test_what_is_left_keeps_its_spelling():
    text = '[ { "a" : 1.50, "b" : 2 }, { "a" : "x\\/y", "b" : 3 } ]\n'
    assert edited(text, {(0,): DROP}) == '[ { "a" : "x\\/y", "b" : 3 } ]\n'
    assert edited(text, {(0, "b"): DROP, (1, "b"): None}) == (
        '[ { "a" : 1.50 }, { "a" : "x\\/y", "b" : null } ]\n'
    )


def test_a_member_is_repeated_or_added():
    assert edited('[{"a" : 1}]', {(0,): TWICE}) == '[{"a" : 1},{"a" : 1}]'
    assert edited('[{"a" : 1}, []]', {(0, "b"): 2, (1, 0): 3}) == '[{"a" : 1,"b":2}, [3]]'


def test_lines_are_edited_one_by_one():
    text = '{"a" : 1}\r\n{"a" : 2}\r\n'
    assert edited(text, {(1, "a"): 3}, "jsonl") == '{"a" : 1}\r\n{"a" : 3}\r\n'
    assert edited(text, {(0,): DROP}, "jsonl") == '{"a" : 2}\r\n'
    assert edited(text, {(0,): DROP, (1,): DROP}, "jsonl") == ""
    assert edited("1\n", {(0,): TWICE}, "jsonl") == "1\n1\n"
    assert edited("", {(0,): {"a": 1}}, "jsonl") == '{"a": 1}'
