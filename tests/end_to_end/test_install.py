"""The package works when installed outside the checkout."""

import os
import shutil
import subprocess
import sys
import venv

import pytest

from tests.support.command import ROOT
from tests.support.suites import specimen_suite

pytestmark = pytest.mark.registry


def call(*command, **keywords):
    return subprocess.run([*map(str, command)], capture_output=True, text=True, **keywords)


def must(*command, **keywords):
    done = call(*command, **keywords)
    assert done.returncode == 0, done.stdout + done.stderr


def test_from_a_wheel_and_from_a_git_url(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "harness", source / "harness")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        must(*git, *step)
    must(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source)
    venv.create(tmp_path / "venv")
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python"]
    healthy, hollow = specimen_suite(tmp_path / "a"), specimen_suite(tmp_path / "b", "hollow-findings")
    variables = os.environ | {"NATIVE_SMOKE_CACHE": str(tmp_path / "cache")}
    for origin in (next(tmp_path.glob("*.whl")), f"git+{source.as_uri()}"):
        must(*pip, "install", "--no-compile", origin)
        command = tmp_path / "venv/bin/native-smoke"
        must(command, "run", "--html", "page.html", cwd=healthy, env=variables)
        assert call(command, "run", cwd=hollow, env=variables).returncode == 1
        must(*pip, "uninstall", "--yes", "native-smoke")
