import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonpath import JSONPathEnvironment

from harness.query import Query, path_text
from tests.support.strategies import documents

steps = st.sampled_from([".a", ".b", "['a']", "['a b']", "['0']", "['é']", "[0]", "[1]", "[*]", ".*"])


@settings(max_examples=400)
@given(st.lists(steps, max_size=3).map("".join), documents)
def test_plain_paths_agree_with_the_library(path, document):
    plain, library = Query(f"${path}"), JSONPathEnvironment(strict=True).compile(f"${path}")
    matches = library.finditer(json.dumps(document))
    expected = [(match.parts, match.obj) for match in matches]
    assert plain._compiled is None
    assert plain.nodes(document) == expected
    assert plain.values(document) == [value for _, value in expected]
    assert plain.first(document) == (expected[0][1] if expected else None)
    assert Query("$" + "".join(plain.segments)).nodes(document) == expected


@given(st.text(max_size=6))
def test_any_key_can_be_written_as_a_query(key):
    assert Query(path_text((key, 0))).values({key: [7]}) == [7]


@pytest.mark.parametrize("text", ["", "a", "$.", "$[", "$[01]", "$.a b", "$[?@.a =]"])
def test_a_bad_query_is_refused(text):
    with pytest.raises(ValueError, match="not a JSONPath query"):
        Query(text)


def test_descent_reaches_the_deepest_report_allowed():
    document = {"b": 7}
    for _ in range(199):
        document = {"a": document}
    assert Query("$..b").values(document) == [7]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$[?@.a == 1].b", ["x"]),
        ("$[?match(@.b, '\\\\p{Lu}')].a", [True]),
        ("$[?length(@.b) == 1]['a', 'b']", [1, "x", True, "É"]),
        ("$[-1:].b", ["É"]),
        ("$..b[0]", []),
    ],
)
def test_filters_slices_and_functions_follow_the_standard(text, expected):
    assert Query(text).values([{"a": 1, "b": "x"}, {"a": True, "b": "É"}]) == expected


def test_a_string_is_not_taken_for_a_document():
    assert Query("$..a").values('{"a": 1}') == []
