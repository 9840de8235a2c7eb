import json

from hypothesis import given
from hypothesis import strategies as st

from harness.probes.corruptions import rewrite
from harness.query import same_value
from tests.support.strategies import documents

LAYOUTS = st.sampled_from([{}, {"indent": "\t"}, {"separators": (" , ", " : "), "ensure_ascii": False}])


@given(documents, documents, LAYOUTS)
def test_the_text_says_the_new_document_and_is_untouched_without_a_change(old, new, layout):
    text = f" {json.dumps(old, **layout)}\r\n"
    assert same_value(json.loads(rewrite(text, "json", old, new)), new)
    assert rewrite(text, "json", old, old) == text


def test_what_is_left_keeps_its_spelling():
    text = '[ { "a" : 1.50, "b" : 2 }, { "a" : "x\\/y", "b" : 3 } ]\n'
    old = json.loads(text)
    assert rewrite(text, "json", old, old[1:]) == '[ { "a" : "x\\/y", "b" : 3 } ]\n'
    assert rewrite(text, "json", old, [{"a": 1.5}, {"a": "x/y", "b": None}]) == (
        '[ { "a" : 1.50 }, { "a" : "x\\/y", "b" : null } ]\n'
    )


def test_lines_are_rewritten_one_by_one():
    text, old = '{"a" : 1}\r\n{"a" : 2}\r\n', [{"a": 1}, {"a": 2}]
    assert rewrite(text, "jsonl", old, [{"a": 1}, {"a": 3}]) == '{"a" : 1}\r\n{"a" : 3}\r\n'
    assert rewrite(text, "jsonl", old, old[1:]) == '{"a" : 2}\r\n'
    assert rewrite("", "jsonl", [], old[:1]) == '{"a": 1}\n'
