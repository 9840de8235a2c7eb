import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.support import conda
from tests.support.command import ROOT
from tests.support.services import need

WORKFLOWS = [*sorted(ROOT.glob(".github/workflows/*.yml")), *sorted(ROOT.glob("docs/workflows/*.yml"))]
RELEASE = yaml.safe_load((ROOT / "docs/workflows/release.yml").read_bytes())
JOBS = RELEASE["jobs"]


def actionlint(folder, workflows):
    """The placeholder becomes the local Action, so that its inputs and outputs are checked too."""
    need(sys.platform == "linux", "actionlint is installed for Linux only")
    subdir = "linux-aarch64" if os.uname().machine == "aarch64" else "linux-64"
    tools = conda.cached("actionlint", lambda into: conda.install(into, subdir, "actionlint", "shellcheck"))
    (folder / ".git").mkdir()
    (folder / ".github/workflows").mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", folder)
    for name, text in workflows.items():
        (folder / ".github/workflows" / name).write_text(
            re.sub(r"uses: OWNER/native-smoke@\S+", "uses: ./", text)
        )
    command = [tools / "bin/actionlint", "-shellcheck", tools / "bin/shellcheck"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_actionlint_accepts_every_workflow(tmp_path):
    assert {"ci.yml", "release.yml"} <= {path.name for path in WORKFLOWS}
    done = actionlint(tmp_path, {f"{n}-{path.name}": path.read_text() for n, path in enumerate(WORKFLOWS)})
    assert done.returncode == 0, done.stdout + done.stderr


def test_actionlint_sees_an_input_that_the_action_lacks(tmp_path):
    text = (ROOT / "docs/workflows/release.yml").read_text().replace("results: results", "reslts: results")
    done = actionlint(tmp_path, {"release.yml": text})
    assert done.returncode == 1
    assert '"reslts" is not defined' in done.stdout


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.name)
def test_permissions_are_stated_and_no_expression_reaches_a_shell(path):
    workflow = yaml.safe_load(path.read_bytes())
    for job in workflow["jobs"].values():
        assert "permissions" in workflow or "permissions" in job
        assert not any("${{" in step.get("run", "") for step in job["steps"])


def test_the_gate_runs_whatever_became_of_the_jobs_before_it():
    assert JOBS["gate"]["if"] == "always()"
    assert set(JOBS["gate"]["needs"]) == set(JOBS) - {"gate", "publish"}
    for job in JOBS.values():
        assert not any("continue-on-error" in part for part in [job, *job["steps"]])


@pytest.mark.parametrize(
    ("outcomes", "code"),
    [
        ("success success success", 0),
        ("failure success skipped", 1),
        ("success success failure", 1),
        ("success success skipped", 1),
        ("success cancelled success", 1),
    ],
)
def test_the_gate_fails_unless_every_job_before_it_succeeded(outcomes, code):
    [step] = [step for step in JOBS["gate"]["steps"] if "OUTCOMES" in step.get("env", {})]
    assert (step["if"], step["env"]["OUTCOMES"]) == ("always()", "${{ join(needs.*.result, ' ') }}")
    done = subprocess.run(["bash", "-e", "-c", step["run"]], env=os.environ | {"OUTCOMES": outcomes})
    assert done.returncode == code


def test_only_the_files_that_passed_the_gate_are_published():
    steps = JOBS["gate"]["steps"]
    [gate] = [step for step in steps if step.get("with", {}).get("command") == "gate"]
    [keep] = [step for step in steps if step.get("id") == "gated"]
    assert steps.index(gate) < steps.index(keep)
    assert keep["with"]["path"] == gate["with"]["from"]
    assert JOBS["gate"]["outputs"] == {"gated": "${{ steps.gated.outputs.artifact-id }}"}

    publish = JOBS["publish"]
    assert publish["needs"] == "gate"
    assert not any("if" in part for part in (gate, keep, publish))  # so each needs success before it
    fetched = [step["with"] for step in publish["steps"] if "uses" in step]
    assert fetched == [{"artifact-ids": "${{ needs.gate.outputs.gated }}", "path": "dist"}]


def test_only_publish_may_write():
    assert RELEASE["permissions"] == {}
    assert [name for name, job in JOBS.items() if "write" in job["permissions"].values()] == ["publish"]
