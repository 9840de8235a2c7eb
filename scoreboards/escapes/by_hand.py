"""The two baselines, as a project would write them. They run the suite's cases on the build machine."""

import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator, FormatChecker

SUITE = tomllib.loads(Path("smoke.toml").read_text())
each_case = pytest.mark.parametrize("folder", sorted(path.parent for path in Path.cwd().glob("*/case.toml")))


def run(folder, home):
    case = tomllib.loads((folder / "case.toml").read_text())
    repo = folder / "repo"
    arguments = [word.replace("{repo}", str(repo)) for word in case.get("args", SUITE["run"]["args"])]
    variables = os.environ | {"HOME": str(home)} | case.get("env", {})
    done = subprocess.run([os.environ["BINARY"], *arguments], cwd=repo, env=variables, capture_output=True)
    assert done.returncode == case.get("exit_code", 0)
    return done


@each_case
def test_exit_code(folder, tmp_path):
    run(folder, tmp_path)


@each_case
def test_schema(folder, tmp_path):
    report = json.loads(getattr(run(folder, tmp_path), SUITE["report"].get("from", "stdout")))
    schema = json.loads(Path(SUITE["report"]["schema"]).read_text())
    Draft202012Validator(schema, format_checker=FormatChecker()).validate(report)
