"""The package works when installed outside the checkout."""

import os
import shutil
import subprocess
import sys
import venv

import pytest

from harness.tree import read_tree
from specimen.build import build
from testkit.command import ROOT, Done
from testkit.suites import HERE, write_files
from tests.graalvm.auditing import jar_of

pytestmark = pytest.mark.registry
TOOL = """#!/bin/sh
case "$*" in
*--help*) printf 'Options:\\n  --level <LEVEL>  How hard to try [possible values: low, high]\\n';;
*high*) echo "thread 'main' panicked at src/level.rs:9:1:" >&2; exit 101;;
*) cat a.txt;;
esac
"""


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
    variables = os.environ | {"NATIVE_SMOKE_CACHE": str(tmp_path / "cache")}
    must(*pip, "install", "--no-compile", next(tmp_path.glob("*.whl")))
    from_wheel = read_tree(next(tmp_path.glob("venv/lib/*/site-packages/harness")))
    use_each_command(tmp_path / "venv/bin/native-smoke", tmp_path / "user", variables)
    from_git = tmp_path / "from-git"
    must(*pip, "install", "--no-compile", "--no-deps", "--target", from_git, f"git+{source.as_uri()}")
    assert read_tree(from_git / "harness") == from_wheel


def use_each_command(command, folder, variables):
    def native_smoke(*arguments):
        ran = call(command, *arguments, cwd=suite, env=variables)
        return Done(ran.returncode, ran.stdout, ran.stderr)

    suite = write_files(folder, {"tool": TOOL, "sample/a.txt": "word", "suite/.keep": ""}) / "suite"
    (folder / "tool").chmod(0o755)
    native_smoke("inspect", build(), "--html", "../page.html").expect(0, HERE)
    native_smoke("init", "../tool", "--repo", "../sample", "--", "a.txt").expect(0)
    native_smoke("run").expect(0, "passed")
    native_smoke("run", "--from", shutil.which("true")).expect(1)
    native_smoke("explore").expect(1, "--level=high", "panicked")
    native_smoke("audit", jar_of("watch", folder)).expect(1, "Finding")
