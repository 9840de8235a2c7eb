"""The script of action.yml: install native-smoke from this checkout, and run one command.

It runs before anything is installed, so it uses the standard library alone.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
COMMANDS = ("run", "inspect", "explore", "audit", "matrix", "gate")
VENV_PYTHON = "Scripts/python.exe" if os.name == "nt" else "bin/python"
UNSET = "(unset)"
VERDICTS = {0: "pass", 1: "fail"}
WRONG_CALL, NO_VERDICT = 2, 3


def main() -> int:
    code = _run()
    _set_output("exit-code", str(code))
    _set_output("verdict", VERDICTS.get(code, "error"))
    return code


def arguments_from(inputs: Mapping[str, str]) -> list[str]:
    """Raises ValueError for inputs that make no call."""
    if inputs["command"] not in COMMANDS:
        raise ValueError(f"the command {inputs['command']!a} is none of {', '.join(COMMANDS)}")
    flags = []
    for name in ("release", "from"):
        if inputs[name] != UNSET:  # an empty one is passed on, and refused: it would test other bytes
            flags.append(f"--{name}={inputs[name]}")
    for name in ("platform", "env", "json", "junit", "html"):
        if inputs[name]:
            flags.append(f"--{name}={inputs[name]}")
    results = [line.strip() for line in inputs["results"].splitlines() if line.strip()]
    return [inputs["command"], *flags, *_words(inputs["args"]), "--", inputs["suite"], *results]


def token_variable(inputs: Mapping[str, str], job: Mapping[str, str]) -> dict[str, str]:
    """A token that the step was given comes first, then the job's own, then the default."""
    job_has_one = job.get("GH_TOKEN") or job.get("GITHUB_TOKEN")
    if not inputs["token"] or (job_has_one and inputs["token"] == inputs["default_token"]):
        return {}
    return {"GH_TOKEN": inputs["token"]}


def _run() -> int:
    names = "command suite release from platform env results json junit html token default_token args"
    inputs = {name: os.environ.pop(f"SMOKE_{name.upper()}", "") for name in names.split()}
    try:
        arguments = arguments_from(inputs)
    except ValueError as error:
        print(f"error: wrong input: {error}", file=sys.stderr)
        return WRONG_CALL
    try:
        python = _install()
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"error: native-smoke could not be installed: {error}", file=sys.stderr)
        return NO_VERDICT

    is_matrix = inputs["command"] == "matrix"
    done = subprocess.run(
        # -I keeps the job's own modules out, such as a folder named harness.
        [python, "-I", "-X", "utf8", "-m", "harness", *arguments],
        env=os.environ | token_variable(inputs, os.environ),
        stdout=subprocess.PIPE if is_matrix else None,
    )
    if is_matrix and done.returncode == 0:
        _set_output("matrix", json.dumps(json.loads(done.stdout)))
    return done.returncode if done.returncode in (*VERDICTS, WRONG_CALL) else NO_VERDICT


def _words(text: str) -> list[str]:
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = lexer.escape = ""  # a backslash is part of a Windows path
    try:
        return list(lexer)
    except ValueError:
        raise ValueError("args has a quote that is not closed") from None


def _install() -> Path:
    """The Python of a private venv, which later steps of the job use again."""
    name = hashlib.sha256(os.fsencode(CHECKOUT)).hexdigest()[:12]
    folder = Path(os.environ["RUNNER_TEMP"], f"native-smoke-{name}")
    python = folder / VENV_PYTHON
    installed = folder / "installed"
    if not installed.exists():
        subprocess.run([sys.executable, "-I", "-m", "venv", "--clear", folder], check=True)
        options = ["--quiet", "--no-compile", "--disable-pip-version-check"]
        subprocess.run([python, "-I", "-m", "pip", "install", *options, CHECKOUT], check=True)
        installed.touch()
    return python


def _set_output(name: str, value: str) -> None:
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as file:
        file.write(f"{name}={value}\n")


if __name__ == "__main__":
    sys.exit(main())
