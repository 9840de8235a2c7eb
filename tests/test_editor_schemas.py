import json
import tomllib

import pytest
from jsonschema import Draft202012Validator

from schemas.generate import generate
from specimen.build import build
from testkit.command import DOCSWATCHER, ROOT, smoke_json
from testkit.suites import RELEASE


def validator(name):
    return Draft202012Validator(json.loads((ROOT / "schemas" / f"{name}.schema.json").read_text()))


def test_the_committed_schemas_follow_the_types():
    for path, text in generate().items():
        assert json.loads(path.read_text()) == json.loads(text), "run: python -m schemas.generate"
        Draft202012Validator.check_schema(json.loads(text))


@pytest.mark.parametrize(("name", "glob"), [("smoke", "*/smoke.toml"), ("case", "*/*/case.toml")])
def test_the_bundled_files_validate(name, glob):
    paths = list((ROOT / "fixtures").glob(glob))
    assert paths
    assert [path for path in paths if not validator(name).is_valid(tomllib.loads(path.read_text()))] == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("smoke", RELEASE + "min_glbc = '2'"),
        ("smoke", RELEASE + "[run]\nvariants = ['crfl']"),
        ("case", "exit_code = '1'"),
        ("case", "skip = { evidense = 'x' }"),
    ],
)
def test_an_editor_would_flag_a_mistake(name, text):
    assert not validator(name).is_valid(tomllib.loads(text))


@pytest.mark.parametrize("arguments", [["--variants"], ["--platform", "jvm"], ["--env", "haswell"]])
def test_real_results_validate(arguments):
    result = smoke_json(
        "run", DOCSWATCHER, "--from", build("multi-location-crash"), "--case", "[bt]*", *arguments
    ).result
    assert validator("result").is_valid(result)
    assert not validator("result").is_valid(result | {"verdict": "green"})
