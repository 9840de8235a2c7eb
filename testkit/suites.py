"""Writes small suites."""

import shutil
from pathlib import Path
from textwrap import dedent

from harness.platforms import this_machine
from specimen.build import build
from testkit.command import DOCSWATCHER, ROOT

HERE = str(this_machine())
SCHEMA = (ROOT / "schemas" / "docswatcher-findings.schema.json").as_posix()
RELEASE = f"""
[release]
source = "dist"
tag = "v0.3.1"

[platforms.{HERE}]
asset = "tool"
"""
RUN = """
[run]
args = ["match", "{repo}", "--format", "json", "--today", "2026-09-24"]
"""
REPORT = """
[report]
findings = "$[*]"
severity = "$.severity"
severities = ["info", "warning", "breaking"]
evidence = "$.evidence[*]"
path = "$.path"
line = "$.line"
snippet = "$.snippet"
"""
# One finding in one place: the suite that would have missed a crash on two.
ONE_PLACE = {
    "smoke.toml": RELEASE + RUN + REPORT + "tripwire = false\n",
    "one/repo/app.py": 'MODEL = "dall-e-2"\n',
    "one/case.toml": 'exit_code = 1\n[[finding]]\nseverity = "breaking"\nat = ["app.py:1"]\n',
}


def write_files(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
    return Path(folder)


def specimen_suite(folder, fault=None, files=None):
    """ONE_PLACE with `files` laid over it, and a build of the specimen in dist/."""
    return write_files(folder, {**ONE_PLACE, "dist/tool": build(fault).read_bytes(), **(files or {})})


def script_suite(folder, script, files):
    """A suite whose binary is a shell script, for behaviour that no specimen build has."""
    return write_files(
        folder, {"smoke.toml": RELEASE, "dist/tool": f"#!/bin/sh\n{dedent(script)}\n", **files}
    )


def docswatcher_copy(folder):
    """The bundled suite and its schemas, to change freely."""
    shutil.copytree(ROOT / "schemas", Path(folder, "schemas"))
    return shutil.copytree(DOCSWATCHER, Path(folder, "fixtures", "docswatcher"))
