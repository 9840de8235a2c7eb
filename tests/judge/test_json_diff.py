import json

from hypothesis import given
from hypothesis import strategies as st

from harness.judge.json_diff import differences
from harness.query import same_value
from tests.support.strategies import documents


def test_another_order_at_two_depths_is_only_another_order():
    def report(order):
        return [{"id": name, "at": [{"line": 1}, {"line": 2}][::order]} for name in "ab"][::order]

    assert {(one.at, one.kind) for one in differences(report(-1), report(1))} == {
        ((), "reordered"),
        ((0, "at"), "reordered"),
        ((1, "at"), "reordered"),
    }
    assert {one.kind for one in differences([{"at": [1, 2]}], [{"at": [2, 1]}])} == {"differs"}


@given(documents, documents)
def test_there_is_a_difference_exactly_when_the_documents_differ(left, right):
    assert bool(list(differences(left, right))) != same_value(left, right)
    assert list(differences(left, json.loads(json.dumps(left)))) == []


@given(st.lists(st.integers(0, 5), min_size=1, max_size=8), st.data())
def test_one_lost_finding_is_one_difference_in_any_order(ids, data):
    findings = [{"id": number} for number in ids]
    shuffled = data.draw(st.permutations(findings))
    assert [one.kind for one in differences(shuffled, findings)] == ["reordered"] * (shuffled != findings)
    assert [(one.kind, one.reference) for one in differences(shuffled[1:], findings)] == [
        ("missing", shuffled[0])
    ]
