"""Calls native-smoke as a user would."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from testkit.fork_server import ForkServer

ROOT = Path(__file__).resolve().parents[1]
DOCSWATCHER = ROOT / "fixtures" / "docswatcher"
CLOSURE = ROOT / "fixtures" / "closure-compiler"
ZIZMOR = ROOT / "fixtures" / "zizmor"


@dataclass
class Done:
    code: int
    stdout: str
    stderr: str
    result: dict | None = None

    @property
    def text(self):
        return self.stdout + self.stderr

    def __repr__(self):
        return f"exit {self.code}\n{self.text}"

    def expect(self, code, *phrases):
        assert self.code == code, self
        for phrase in phrases:
            assert phrase in self.text, f"{phrase!r} is not in: {self}"
        return self

    def verdicts(self):
        """By case name, or by "case/variant"."""
        return {"/".join(filter(None, (c["case"], c["variant"]))): c["verdict"] for c in self.result["cases"]}


_UTF8 = {"PYTHONUTF8": "1"}
_SERVER = ForkServer(os.environ | _UTF8)


def smoke(*arguments, cwd=None, env=None, stdin=b"", cold=False):
    """`cold` starts a new interpreter, as does a variable that Python reads at start, such as PYTHONPATH."""
    arguments = list(map(str, arguments))
    variables = os.environ | _UTF8 | {name: str(value) for name, value in (env or {}).items()}
    ran = None if cold else _SERVER.run(arguments, cwd, variables, stdin, timeout=600)
    if ran is None:
        command = [sys.executable, "-m", "harness", *arguments]
        ran = subprocess.run(command, cwd=cwd, env=variables, input=stdin, capture_output=True, timeout=600)
    done = Done(ran.returncode, ran.stdout.decode(), ran.stderr.decode())
    assert "a bug in native-smoke" not in done.text, done
    assert "nanobind: leaked" not in done.stderr, done
    assert f'File "{ROOT}' not in done.stderr, done
    return done


def smoke_json(command, *arguments, **keywords):
    """The same, with the --json result read back."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "result.json")
        done = smoke(command, "--json", path, *arguments, **keywords)
        done.result = json.loads(path.read_bytes()) if path.exists() else None
    return done
