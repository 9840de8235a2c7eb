import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from harness.record.init import workflow_text
from harness.suite.load import load_suite
from testkit import conda
from testkit.command import ROOT
from testkit.services import need
from testkit.suites import RELEASE as RELEASE_TABLE
from testkit.suites import write_files

WORKFLOWS = [*sorted(ROOT.glob(".github/workflows/*.yml")), *sorted(ROOT.glob("docs/workflows/*.yml"))]
RELEASE = yaml.safe_load((ROOT / "docs/workflows/release.yml").read_bytes())
REUSABLE = (ROOT / ".github/workflows/smoke.yml").read_text()
JOBS = yaml.safe_load(REUSABLE)["jobs"]


def written_for(root, source, path="smoke"):
    table = RELEASE_TABLE.replace('"dist"', f'"{source}"')
    return workflow_text(
        load_suite(write_files(root / path, {"smoke.toml": table, "one/case.toml": ""})), root
    )


def actionlint(folder, workflows):
    """The Action and the reusable workflow become local, so that their inputs and outputs are checked too."""
    need(sys.platform == "linux", "actionlint is installed for Linux only")
    subdir = "linux-aarch64" if os.uname().machine == "aarch64" else "linux-64"
    tools = conda.cached("actionlint", lambda into: conda.install(into, subdir, "actionlint", "shellcheck"))
    (folder / ".git").mkdir()
    (folder / ".github/workflows").mkdir(parents=True)
    write_files(folder, {".native-smoke/action.yml": (ROOT / "action.yml").read_bytes()})
    shutil.copy(ROOT / "action.yml", folder)
    for name, text in ({"smoke.yml": REUSABLE} | workflows).items():
        local = re.sub(r"uses: \S+/(\.github/workflows/smoke\.yml)@\S+", r"uses: ./\1", text)
        (folder / ".github/workflows" / name).write_text(local)
    command = [tools / "bin/actionlint", "-shellcheck", tools / "bin/shellcheck"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_actionlint_accepts_every_workflow(tmp_path):
    assert {"ci.yml", "release.yml"} <= {path.name for path in WORKFLOWS}
    workflows = {path.name: path.read_text() for path in WORKFLOWS}
    workflows["published.yml"] = written_for(tmp_path / "suite", "pypi:tool", "tests/it's #1, {é}")
    workflows["go.yml"] = written_for(write_files(tmp_path / "go", {".goreleaser.yml": ""}), "../dist")
    assert 'path: "dist"' in workflows["go.yml"]
    done = actionlint(tmp_path, workflows)
    assert done.returncode == 0, done.stdout + done.stderr


def test_actionlint_sees_an_input_that_the_action_or_the_reusable_workflow_lacks(tmp_path):
    release = (ROOT / "docs/workflows/release.yml").read_text().replace("artifacts:", "artefacts:")
    done = actionlint(
        tmp_path, {"release.yml": release, "smoke.yml": REUSABLE.replace("results:", "reslts:")}
    )
    assert done.returncode == 1
    assert '"reslts" is not defined' in done.stdout
    assert '"artefacts" is not defined' in done.stdout


def test_the_workflow_in_the_manual_is_the_one_that_is_written(tmp_path):
    text = written_for(tmp_path, "dist")
    assert re.sub(r"uses: \S+smoke\S+", "", text) == re.sub(
        r"uses: \S+smoke\S+", "", (ROOT / "docs/workflows/release.yml").read_text()
    )
    assert len(text.splitlines()) <= 30


@pytest.mark.parametrize(
    ("url", "address"),
    [
        (
            "https://me:secret@github.com/us/native-smoke.git",
            "us/native-smoke/.github/workflows/smoke.yml@abc",
        ),
        ("ssh://git@github.com/us/fork", "us/fork/.github/workflows/smoke.yml@abc"),
        ("https://example.com/us/native-smoke", "OWNER/native-smoke/.github/workflows/smoke.yml@main"),
    ],
)
def test_the_workflow_names_the_commit_that_was_installed(tmp_path, monkeypatch, url, address):
    record = json.dumps({"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc"}})
    files = {"METADATA": "Name: native-smoke\n", "direct_url.json": record}
    monkeypatch.syspath_prepend(write_files(tmp_path / "site/native_smoke-1.dist-info", files).parent)
    assert yaml.safe_load(written_for(tmp_path / "suite", "github:a/b"))["jobs"]["smoke"]["uses"] == address


@pytest.mark.parametrize(
    ("tag", "fires"), [("v0", False), ("v1.2", False), ("v1.20.3", True), ("v1.2.3-rc.1", True)]
)
def test_a_moving_tag_starts_no_release(tag, fires):
    [pattern] = RELEASE[True]["push"]["tags"]  # YAML reads `on` as true
    # In GitHub's filters, + and [] are as in a regular expression.
    assert bool(re.fullmatch(pattern.replace(".", r"\.").replace("*", "[^/]*"), tag)) == fires


def test_a_row_gets_its_packages_and_its_java(tmp_path):
    steps = {step.get("if"): step for step in JOBS["run"]["steps"]}
    assert steps["matrix.platform == 'jvm'"]["uses"].startswith("actions/setup-java@")
    assert JOBS["matrix"]["steps"][-1]["with"]["args"] == "--apt"
    assert steps["matrix.apt"]["env"] == {"PACKAGES": "${{ matrix.apt }}"}
    (write_files(tmp_path, {"sudo": '#!/bin/sh\nprintf "[%s]" "$@"'}) / "sudo").chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PACKAGES": "qemu-user libstdc++6-armhf-cross"}
    printed = subprocess.check_output(["bash", "-e", "-c", steps["matrix.apt"]["run"]], env=variables)
    assert printed.endswith(b"[qemu-user][libstdc++6-armhf-cross]")


def test_the_canary_can_prove_min_cpu():
    steps = yaml.safe_load((ROOT / "docs/workflows/canary.yml").read_bytes())["jobs"]["try"]["steps"]
    commands = "\n".join(step.get("run", "") for step in steps)
    assert commands.index("qemu-user") < commands.index("native-smoke baseline")


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.name)
def test_permissions_are_stated_and_no_expression_reaches_a_shell(path):
    workflow = yaml.safe_load(path.read_bytes())
    for job in workflow["jobs"].values():
        assert "permissions" in workflow or "permissions" in job
        assert not any("${{" in step.get("run", "") for step in job.get("steps", []))


def test_the_gate_runs_whatever_became_of_the_jobs_before_it():
    assert JOBS["gate"]["if"] == "always()"
    assert set(JOBS["gate"]["needs"]) == set(JOBS) - {"gate"}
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

    assert "if" not in gate
    assert keep["if"] == "inputs.artifacts"  # with no status function, so it needs success before it

    publish = RELEASE["jobs"]["publish"]
    assert publish["needs"] == "smoke"
    assert "if" not in publish
    fetched = [step["with"] for step in publish["steps"] if "uses" in step]
    assert fetched == [{"artifact-ids": "${{ needs.smoke.outputs.gated }}", "path": "dist"}]


def test_only_publish_may_write():
    assert RELEASE["permissions"] == yaml.safe_load(REUSABLE)["permissions"] == {"contents": "read"}
    assert [name for name, job in (RELEASE["jobs"] | JOBS).items() if "permissions" in job] == ["publish"]
