"""What a case's [report] inherits, and which queries its schema rules out."""

import json

import pytest

from harness.errors import SuiteError
from harness.suite.load import load_suite
from harness.suite.report import SARIF
from testkit.suites import RELEASE, write_files

OF_PRESET = SARIF["allow_empty"]


@pytest.mark.parametrize(
    ("suite", "case", "allowed"),
    [
        ('preset = "sarif"\nallow_empty = ["$.a"]', "", [*OF_PRESET, "$.a"]),
        ('preset = "sarif"\nallow_empty = ["$.a"]', 'allow_empty = ["$.b"]', [*OF_PRESET, "$.b"]),
        ('preset = "sarif"', 'preset = false\nallow_empty = ["$.b"]', ["$.b"]),
        ('preset = "sarif"', "allow_empty = false", []),
        ('allow_empty = ["$.a"]', 'allow_empty = ["$.b"]', ["$.b"]),
    ],
)
def test_allow_empty_replaces_the_suites_and_adds_to_the_presets(tmp_path, suite, case, allowed):
    files = {"smoke.toml": f"{RELEASE}[report]\n{suite}", "one/case.toml": f"[report]\n{case}"}
    [report] = load_suite(write_files(tmp_path, files)).cases[0].reports
    assert [query.text for query in report.allow_empty] == allowed


TREE = {"properties": {"name": {"type": "string"}, "child": {"$ref": "#"}}, "additionalProperties": False}


@pytest.mark.parametrize(
    "schema",
    [TREE, {"$ref": "tree.json"}, {"allOf": [{"$id": "https://example.invalid/inner", **TREE}]}],
    ids=["itself", "another file", "an inner $id"],
)
@pytest.mark.parametrize("path", ["$.child.child.", "$.."])
def test_a_dead_query_is_found_through_any_ref(tmp_path, schema, path):
    def load(name):
        files = {
            "smoke.toml": f'{RELEASE}[report]\nschema = "s.json"',
            "s.json": json.dumps(schema),
            "tree.json": json.dumps(TREE),
            "one/case.toml": f'[[expect]]\nquery = "{path}{name}"\ncount = 0',
        }
        return load_suite(write_files(tmp_path, files))

    load("name")
    with pytest.raises(SuiteError, match="can never match: it has no 'namee' there, but 'name'"):
        load("namee")
