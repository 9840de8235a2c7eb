"""Runs the step of action.yml as a runner does, with a real install into a new venv."""

import json
import os
import re
import subprocess
import sys

import pytest
import yaml

from action.main import arguments_from, token_variable
from specimen.build import build
from specimen.release_server import ReleaseServer
from testkit.command import ROOT, Done
from testkit.suites import HERE, specimen_suite, write_files

ACTION = yaml.safe_load((ROOT / "action.yml").read_bytes())
[STEP] = [step for step in ACTION["runs"]["steps"] if "run" in step]
DEFAULTS = {name: spec.get("default", "") for name, spec in ACTION["inputs"].items()} | {"token": "default"}


def use_action(workspace, inputs, env=None, python=sys.executable):
    """Returns what it did, and the outputs that action.yml hands on."""
    context = {f"inputs.{name}": value for name, value in (DEFAULTS | inputs).items()}
    context["steps.python.outputs.python-path"] = str(python)
    context["github.token"] = DEFAULTS["token"]
    output = workspace / "output"
    output.write_text("")
    variables = {name: evaluate(value, context) for name, value in STEP["env"].items()} | {
        "GITHUB_ACTIONS": "true",
        "GITHUB_ACTION_PATH": str(ROOT),
        "GITHUB_OUTPUT": str(output),
        "GITHUB_STEP_SUMMARY": str(workspace / "summary"),
        "GITHUB_WORKSPACE": str(workspace),
        "PIP_COMPILE": "false",  # most of what is installed is never imported
        "RUNNER_TEMP": str(workspace / "runner temp"),
    }
    ran = subprocess.run(
        [STEP["shell"], "--noprofile", "--norc", "-eo", "pipefail", "-c", STEP["run"]],
        cwd=workspace,
        env=os.environ | variables | (env or {}),
        capture_output=True,
        encoding="utf-8",
    )
    written = dict(line.split("=", 1) for line in output.read_text().splitlines())
    context = {f"steps.{STEP['id']}.outputs.{name}": written.get(name, "") for name in ACTION["outputs"]}
    outputs = {name: evaluate(spec["value"], context) for name, spec in ACTION["outputs"].items()}
    return Done(ran.returncode, ran.stdout, ran.stderr), outputs


def evaluate(text, context):
    return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: context[found[1]], text)


@pytest.mark.registry
def test_a_job_goes_from_matrix_to_gate(tmp_path):
    """One test, since the install takes most of its time."""
    suite = "my $(suite)"
    specimen_suite(tmp_path / suite)
    write_files(
        tmp_path,
        {
            "hollow/tool": build("hollow-findings").read_bytes(),
            "harness/__init__.py": "raise SystemExit(0)",  # the job's own package of that name
        },
    )

    done, outputs = use_action(tmp_path, {"command": "matrix", "suite": suite})
    done.expect(0)
    [row] = json.loads(outputs["matrix"])["include"]
    assert (row["platform"], row["env"]) == (HERE, "host")

    job = {"suite": suite, "platform": row["platform"], "env": row["env"]}
    done, outputs = use_action(tmp_path, job | {"json": "green/result.json", "args": "--case 'o*'"})
    done.expect(0, "1 passed")
    assert outputs == {"exit-code": "0", "verdict": "pass", "matrix": ""}

    done, outputs = use_action(tmp_path, job | {"from": "hollow", "junit": "red.xml", "html": "red.html"})
    done.expect(1, "::error ", "populated")
    assert (outputs["exit-code"], outputs["verdict"]) == ("1", "fail")
    assert "<failure" in (tmp_path / "red.xml").read_text(encoding="utf-8")
    assert "<h1>Failed</h1>" in (tmp_path / "red.html").read_text(encoding="utf-8")
    assert "populated" in (tmp_path / "summary").read_text(encoding="utf-8")

    use_action(tmp_path, {"suite": suite, "from": ""})[0].expect(2, "--from", "empty")

    with ReleaseServer("some/tool", token="secret") as private:
        private.publish("v0.3.1", {"tool": build().read_bytes()})
        inputs = {"command": "inspect", "suite": suite, "from": "github:some/tool", "token": "secret"}
        job = {"GITHUB_API_URL": private.api_url, "GH_TOKEN": "the job's"}
        use_action(tmp_path, inputs, job)[0].expect(0, "1 file checked")
        del inputs["token"]
        use_action(tmp_path, inputs, job | {"GH_TOKEN": "secret"})[0].expect(0, "1 file checked")

    inputs = {"command": "inspect", "suite": f"{suite}/dist/tool"}
    use_action(tmp_path, inputs)[0].expect(0, "linux-")
    use_action(tmp_path, {"command": "audit", "suite": suite})[0].expect(2, "jvm")

    gate = {"command": "gate", "suite": suite, "results": "green\n"}
    use_action(tmp_path, gate | {"from": f"{suite}/dist"})[0].expect(0)
    use_action(tmp_path, gate | {"from": "hollow"})[0].expect(1)


def test_an_install_that_fails_is_no_verdict(tmp_path):
    (tmp_path / "runner temp").write_text("not a folder")
    done, outputs = use_action(tmp_path, {})
    done.expect(3, "could not be installed")
    assert (outputs["exit-code"], outputs["verdict"]) == ("3", "error")


@pytest.mark.parametrize(
    ("inputs", "phrase"), [({"command": "--help"}, "none of run, inspect"), ({"args": "'open"}, "not closed")]
)
def test_a_wrong_input_is_exit_2(tmp_path, inputs, phrase):
    done, outputs = use_action(tmp_path, inputs)
    done.expect(2, phrase)
    assert outputs["verdict"] == "error"


def test_inputs_stay_single_arguments():
    inputs = {"suite": "--help", "release": "-v 1", "args": r"--history C:\runs --case 'a b' #1"}
    expected = ["run", "--release=-v 1", "--history", r"C:\runs", "--case", "a b", "#1", "--", "--help"]
    assert arguments_from(DEFAULTS | inputs) == expected


def test_every_input_reaches_the_script_through_a_variable():
    assert "${{" not in STEP["run"]
    for name in ACTION["inputs"]:
        assert STEP["env"][f"SMOKE_{name.upper()}"] == f"${{{{ inputs.{name} }}}}"


@pytest.mark.parametrize(
    ("given", "job", "added"),
    [
        ("default", {}, {"GH_TOKEN": "default"}),
        ("default", {"GH_TOKEN": "own"}, {}),
        ("default", {"GITHUB_TOKEN": "own"}, {}),
        ("given", {"GH_TOKEN": "own"}, {"GH_TOKEN": "given"}),
        ("", {}, {}),
    ],
)
def test_the_default_token_gives_way_to_the_jobs_own(given, job, added):
    assert token_variable({"token": given, "default_token": "default"}, job) == added


def test_a_python_in_a_moved_tool_cache_is_shown_its_libraries(tmp_path):
    files = {"x64/bin/python": '#!/bin/sh\necho "sought in $LD_LIBRARY_PATH"', "x64/lib/libpython.so": ""}
    python = write_files(tmp_path, files) / "x64/bin/python"
    python.chmod(0o755)
    done, _ = use_action(tmp_path, {}, {"LD_LIBRARY_PATH": "/own"}, python)
    done.expect(0, f"sought in {tmp_path}/x64/lib:/own\n")
