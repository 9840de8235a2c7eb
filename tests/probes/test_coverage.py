import json

import pytest

from specimen.build import build
from testkit.command import DOCSWATCHER, smoke, smoke_json
from testkit.suites import ONE_PLACE, RELEASE, SCHEMA, script_suite, specimen_suite


def gaps(folder, schema, *reports, **other_files):
    """Each report is a step of one case."""
    files = {f"{name}.json": json.dumps(content) for name, content in {"s": schema, **other_files}.items()}
    files["smoke.toml"] = RELEASE + '[report]\nschema = "s.json"'
    files["one/case.toml"] = "".join(f"[[step]]\nstdin = '{json.dumps(report)}'\n" for report in reports)
    done = smoke_json("coverage", script_suite(folder, "cat", files)).expect(0)
    found = set()
    for check in done.result["checks"]:
        for line in check["message"].splitlines()[1:]:
            path, _, missing = line.strip().partition("  ")
            found.update(f"{path} {gap}" for gap in missing.split("; "))
    return found


def test_properties_enums_and_types_through_refs(tmp_path):
    schema = {
        "properties": {
            "a": {"$ref": "t.json"},
            "b": {"$ref": "t.json"},
            "c": {"enum": [1, True]},
            "d": {"type": "null"},
        }
    }
    assert gaps(tmp_path, schema, {"a": "x", "b": None, "c": 1}, t={"type": ["string", "null"]}) == {
        "$.a never of type null",
        "$.b never populated",
        "$.c never true",
    }


def test_array_sizes_within_the_schemas_bounds(tmp_path):
    assert gaps(tmp_path, {"type": "array"}, [1], [1] * 9) == {"$ never empty", "$ never with two items"}
    assert gaps(tmp_path, {"type": "array", "minItems": 1, "maxItems": 2}, [1]) == {"$ never with two items"}


def test_only_the_branch_taken_counts(tmp_path):
    branches = [{"title": name, "required": [name], "properties": {"n": {}}} for name in ("cat", "dog")]
    assert gaps(tmp_path, {"oneOf": branches}, {"cat": 1, "n": 1}) == {
        "$ never takes the branch oneOf[1] (dog)",
        "$.n never populated",
    }
    conditional = {"if": {"type": "string"}, "then": {"minLength": 1}, "else": {"minimum": 1}}
    assert gaps(tmp_path, conditional, "a") == {"$ never takes the branch else"}


def test_patterns_that_python_cannot_read(tmp_path):
    named = {"patternProperties": {"^(?<x>i)d$": {"enum": [1, 2]}}}
    assert gaps(tmp_path, named, {"id": 1, "other": 2}) == {"$[*] never 2"}
    branches = {"anyOf": [{"pattern": "^\\p{L}+$"}, {"pattern": "^\\p{N}+$"}]}
    assert gaps(tmp_path, branches, "é") == {"$ never takes the branch anyOf[1]"}


@pytest.mark.parametrize(
    "draft", ["http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"]
)
def test_a_branch_follows_refs_from_under_an_id(tmp_path, draft):
    branches = {"oneOf": [{"$ref": "t.json"}, {"$ref": "#/definitions/n"}]}
    schema = {"$schema": draft, "$id": "https://example.org/s.json", "definitions": {"n": {"type": "null"}}}
    schema["properties"] = {"a/b c": branches}
    assert gaps(tmp_path, schema, {"a/b c": "x"}, t={"type": "string"}) == {
        "$['a/b c'] never takes the branch oneOf[1] (n)"
    }


def test_a_recursive_schema_can_be_covered(tmp_path):
    schema = {"properties": {"next": {"$ref": "#"}}, "additionalProperties": {"enum": ["x", "y"]}}
    assert gaps(tmp_path, schema, {"next": {"k": "x"}}) == {"$.next.next never populated", '$[*] never "y"'}
    assert gaps(tmp_path, schema, {"next": {"k": "x", "next": {"k": "y"}}}) == set()


def test_the_gap_that_let_the_multi_location_crash_through_is_listed_and_can_gate(tmp_path):
    folder = specimen_suite(tmp_path, files={"smoke.toml": ONE_PLACE["smoke.toml"] + f'schema = "{SCHEMA}"'})
    smoke("coverage", folder).expect(
        0, "$[*].evidence  never with two items", '$[*].severity  never "warning"'
    )
    smoke("coverage", folder, "--min", 90).expect(1, "--min is 90%")
    smoke("coverage", folder, "--min", 10).expect(0)
    smoke("coverage", folder, "--min", "nan").expect(2, "--min")
    assert "$[*].evidence  " not in smoke("coverage", DOCSWATCHER, "--from", build()).expect(0).text


def test_coverage_needs_a_schema_and_a_green_run(tmp_path):
    smoke("coverage", specimen_suite(tmp_path)).expect(2, "report.schema")
    smoke("coverage", DOCSWATCHER, "--from", build("hollow-findings")).expect(1, "needs a green run")


def test_with_no_report_to_measure_there_is_no_verdict(tmp_path):
    smoke("coverage", DOCSWATCHER, "--from", build(), "--case", "validate").expect(3, "no passing case has a")
