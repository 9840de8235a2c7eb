import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.errors import SuiteError
from harness.suite.schema import ReportSchema
from specimen.release_server import ReleaseServer
from tests.support.judging import failed, judged
from tests.support.strategies import documents, keys, scalars

DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def against(folder, schema, report, **other_files):
    files = {
        f"{name}.json": json.dumps(content) for name, content in {"schema": schema, **other_files}.items()
    }
    return judged(folder, report, report='[report]\nschema = "schema.json"', files=files)


def test_a_failure_says_where_and_how_often(tmp_path):
    schema = {"items": {"required": ["id"], "properties": {"n": {"type": "integer"}}}}
    message = against(tmp_path, schema, [{"n": "1"}] * 4000)["schema"].message
    assert "$[0]  'id' is a required property   (and 3,999 more)" in message
    assert "$[0].n  \"1\" is not of type 'integer'   (and 3,999 more)" in message


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date", "2026-02-28", "2026-02-30"),
        ("date-time", "2026-01-01T00:00:00Z", "2026-01-01"),
        ("uri", "a:b", "a b"),
    ],
)
@pytest.mark.parametrize("draft", [{}, {"$schema": DRAFT_7}])
def test_formats_are_checked(tmp_path, draft, name, good, bad):
    assert failed(against(tmp_path, draft | {"items": {"format": name}}, [good])) == []
    assert name in against(tmp_path, draft | {"items": {"format": name}}, [bad])["schema"].message


@pytest.mark.parametrize("identity", [{}, {"$id": "https://example.invalid/schemas/root.json"}])
def test_a_ref_reaches_files_beside_the_schema(tmp_path, identity):
    schema = identity | {"items": {"$ref": "part.json#/$defs/n"}}
    part = {"$defs": {"n": {"$ref": "leaf.json"}}}
    assert failed(against(tmp_path, schema, [1], part=part, leaf={"type": "integer"})) == []
    assert "not of type 'integer'" in against(tmp_path, schema, ["1"], part=part)["schema"].message


def test_a_ref_never_reaches_the_network(tmp_path):
    with ReleaseServer("owner/repo") as server:
        with pytest.raises(SuiteError, match="local files only"):
            against(tmp_path, {"$ref": f"{server.api_url}/schema.json"}, [])
        assert server.requests == []


@pytest.mark.parametrize(
    ("schema", "problem"),
    [
        ({"items": {"requried": ["a"]}}, "#/items: 'requried' is no keyword"),
        ({"$ref": "#/x-parts/a~1b/0", "x-parts": {"a/b": [{"requried": []}]}}, "a~1b/0: 'requried' is no"),
        ({"$ref": "#/x-parts/absent", "x-parts": {}}, "absent"),
        ({"$schema": DRAFT_7, "prefixItems": []}, "'prefixItems' is no keyword"),
        ({"$defs": {"unused": {"format": "dat"}}}, "the format 'dat' cannot be checked"),
        ({"type": "strnig"}, "strnig"),
        ({"required": "a"}, "required"),
        ({"pattern": "("}, "regex"),
        ({"$ref": "#/$defs/absent"}, "absent"),
        ({"$ref": "absent.json"}, "absent.json"),
        ({"$schema": "https://example.invalid/draft"}, r"unknown \$schema"),
        ([], "not a JSON Schema"),
    ],
)
def test_a_schema_that_would_check_less_than_it_says_is_refused(tmp_path, schema, problem):
    with pytest.raises(SuiteError, match=problem):
        against(tmp_path, schema, [])


def test_names_of_properties_and_own_keywords_are_not_misspellings(tmp_path):
    schema = {"x-owner": {"a": 1}, "properties": {"requried": {"const": {"tpye": 1}}}}
    assert failed(against(tmp_path, schema, [])) == []


def test_a_lone_surrogate_is_judged_like_any_text(tmp_path):
    schema = {"items": {"maxLength": 1}}
    assert failed(against(tmp_path, schema, ["\ud83d"])) == []
    assert failed(against(tmp_path, schema, ["a\ud83d"])) == ["schema"]


def test_where_the_validators_differ_the_report_fails(tmp_path):
    assert failed(against(tmp_path, {"items": {"pattern": "^a$"}}, ["a\n"])) == ["schema"]


leaves = st.one_of(
    st.fixed_dictionaries(
        {"type": st.sampled_from(["null", "boolean", "integer", "number", "string", "array", "object"])}
    ),
    st.fixed_dictionaries({"enum": st.lists(scalars, min_size=1, max_size=1)}),
    st.fixed_dictionaries({"required": st.lists(keys, unique=True, max_size=2)}),
    st.sampled_from(
        [
            {"minimum": 1},
            {"minLength": 1},
            {"minItems": 2},
            {"uniqueItems": True},
            {"format": "date"},
            {"pattern": "^a"},
        ]
    ),
)
schemas = st.recursive(
    leaves,
    lambda inner: st.one_of(
        st.dictionaries(
            st.sampled_from(["items", "contains", "not", "additionalProperties"]), inner, max_size=3
        ),
        st.fixed_dictionaries({"if": inner}, optional={"then": inner}),
        st.dictionaries(
            st.sampled_from(["anyOf", "oneOf", "allOf"]), st.lists(inner, min_size=1, max_size=3), max_size=2
        ),
        st.fixed_dictionaries({"properties": st.dictionaries(keys, inner, max_size=3)}),
    ),
    max_leaves=6,
)


@settings(max_examples=150)
@given(schemas, st.lists(documents, min_size=3, max_size=3))
def test_the_fast_validator_agrees_with_jsonschema(schema, reports):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "schema.json").write_text(json.dumps(schema))
        loaded = ReportSchema(Path(folder, "schema.json"))
    assert [loaded.fast.is_valid(report) for report in reports] == [
        loaded.explainer.is_valid(r) for r in reports
    ]


def with_schema(folder, schema, report):
    files = {"s.json": json.dumps(schema)}
    return judged(folder, report, case="", report='[report]\nschema = "s.json"', files=files)["schema"]


def test_a_recursive_part_under_an_own_keyword_checks_what_it_says(tmp_path):
    node = {"properties": {"next": {"$ref": "#/x-parts/node"}, "day": {"format": "date"}}}
    schema = {"$ref": "#/x-parts/node", "x-parts": {"node": node, "unused": {"free": "text"}}}
    assert with_schema(tmp_path, schema, {"next": {"day": "2026-01-31"}}).verdict == "pass"
    assert "day" in with_schema(tmp_path, schema, {"next": {"day": "soon"}}).message


def test_a_pattern_that_python_cannot_read_still_gives_a_verdict(tmp_path):
    schema = {"properties": {"name": {"pattern": r"^\p{L}+$"}}, "required": ["line"]}
    assert with_schema(tmp_path, schema, {"name": "é", "line": 1}).verdict == "pass"
    assert '"line" is a required property' in with_schema(tmp_path, schema, {"name": "é"}).message


@pytest.mark.parametrize(
    "part", [{"then": {"required": ["a"]}}, {"$ref": "#/definitions/any", "required": ["a"]}]
)
def test_a_rule_that_a_validator_would_pass_over_is_refused(tmp_path, part):
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "definitions": {"any": {}}, **part}
    with pytest.raises(SuiteError, match="would check nothing"):
        with_schema(tmp_path, schema, {"b": 1})
