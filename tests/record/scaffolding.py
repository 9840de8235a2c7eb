"""What the tests of init, add and accept share."""

import json
import shlex
import tomllib
from pathlib import Path

import pytest

from harness.errors import SmokeError
from harness.progress import SILENT
from harness.record.draft import FirstCall
from harness.record.init import init_suite
from harness.tree import read_tree
from testkit.suites import write_files

MODEL = 'MODEL = "dall-e-2"\n'
THREE_PLACES = {"app.py": MODEL, "jobs/thumbs.py": f"{MODEL}SIZE = 256\n{MODEL}"}
FINDING = {"severity": "breaking", "evidence": [{"path": "app.py", "line": 1, "snippet": "MODEL"}]}
MATCH = ["match", "{repo}", "--format", "json"]
SOURCE = {"a.py": "import os\nvalue = eval(text)\nprint(value)\n", "b.py": "other = eval(more)\n"}


def toml_at(path):
    return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))


def printing(report, ending=""):
    """A script that prints the report."""
    text = report if isinstance(report, str) else json.dumps(report)
    return f"printf '%s\\n' {shlex.quote(text)} {ending}"


def init_here(script, args=(), files=SOURCE, allow_empty=()):
    """Runs init in this process on a shell script. Returns what it said, and the suite's tables."""
    write_files("..", {"bin/tool": f"#!/bin/sh\n{script}\n".encode()})
    repo = write_files("../sample", files)
    said = init_suite(FirstCall(target="../bin/tool", repo=repo, args=args, allow_empty=allow_empty), SILENT)
    return "\n".join(said), toml_at("smoke.toml")


def refused(action, folder="."):
    """The error that the action raises, having left the folder as it was."""
    before = read_tree(folder)
    with pytest.raises(SmokeError) as caught:
        action()
    assert read_tree(folder) == before
    return caught.value
