"""Runs the examples in a page of the manual."""

import os
import re
import subprocess
import sys

from testkit.command import ROOT


def blocks(page, *kinds):
    found = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (ROOT / page).read_text())
    return [(kind, text) for kind, text in found if kind in kinds]


def follow(page, folder):
    """Each `sh` block must exit 0, or as its comment says, and print the `text` block after it."""
    output = None
    for kind, text in blocks(page, "sh", "text"):
        if kind == "text":
            assert text.strip() in output
            continue
        commands = re.sub(r"(?m)^(.*?) +# exits (\d)$", r"code=0; \1 || code=$?; test $code = \2", text)
        script = 'set -e\nnative-smoke() { "$PYTHON" -m harness "$@"; }\n'
        script += f'pytest() {{ "$PYTHON" -m pytest "$@"; }}\n{commands}'
        variables = os.environ | {"PYTHON": sys.executable}
        ran = subprocess.run(
            ["bash", "-c", script], cwd=folder, env=variables, capture_output=True, text=True
        )
        assert ran.returncode == 0, text + ran.stdout + ran.stderr
        output = ran.stdout
        moves = re.findall(r"(?m)^cd (\S+)$", text)
        folder = folder.joinpath(*moves)
    assert output is not None
