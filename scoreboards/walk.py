"""`nox -s walk [-- NAME...]`: `explore` on four consecutive releases of popular tools, with no suite.

Each release is judged by the one before it. Each of the DEFECTS must be found, and any other red fails the
walk until it has been repeated by hand and listed in BUGS. WALK_SECONDS sets --time.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from testkit.command import smoke_json
from testkit.suites import write_files

SECONDS = os.environ.get("WALK_SECONDS", "30")
SCRIPT = {"a.js": "function greet(name) {\n  return 'Hello, ' + name;\n}\nconsole.log(greet('you'));\n"}
CLASSES = {"a.js": "class A {}\nclass B extends A {}\nconsole.log(new B());\n"}
STATIC = {"a.js": "class A { static {} }\nconsole.log(new A());\n"}
MODULE = {"a.py": "import os\n\n\ndef greet(name: str) -> int:\n    return 'Hello, ' + name\n"}
PAGE = {"a.md": "# Notes\n\nSome text, with teh typo.\n"}
PICTURE = {"a.svg": '<svg xmlns="http://www.w3.org/2000/svg"><rect width="1.000" height="2"/></svg>\n'}
PROJECT = {"pyproject.toml": '[project]\nname = "demo"\nversion = "1.0"\n'}
HOOKS = {".pre-commit-config.yaml": "repos: []\n"}
WORKFLOW = {
    "ci.yml": "on: issues\njobs:\n  greet:\n    runs-on: ubuntu-latest\n    steps:\n"
    '      - run: echo "${{ github.event.issue.title }}"\n'
}


class Tool(NamedTuple):
    kind: str
    target: str
    releases: str
    args: str = ""
    files: dict = {}

    @property
    def name(self):
        return self.target.partition(":")[2]


CLOSURE = "npm:google-closure-compiler"
WALK = [
    Tool("linter", "pypi:ruff", "0.17.5 0.17.6 0.17.7 0.17.8", "check --output-format json a.py", MODULE),
    Tool("bundler", "npm:esbuild", "0.27.7 0.28.0 0.28.1 0.28.2", "a.js", SCRIPT),
    Tool("formatter", "npm:prettier", "3.10.0 3.10.1 3.10.2 3.10.3", "a.md", PAGE),
    Tool("type checker", "pypi:ty", "1.2.0 1.3.0 1.4.0 1.5.0", "check a.py", MODULE),
    Tool("compiler", CLOSURE, "20260920.0.0 20260921.0.0 20260923.0.0 20260927.0.0", "--js a.js", SCRIPT),
    Tool("package manager", "pypi:uv", "0.13.14 0.13.15 0.13.17 0.14.0", "version --offline", PROJECT),
    Tool("security scanner", "pypi:zizmor", "1.31.0 1.31.1 1.32.0 1.33.1", "--offline ci.yml", WORKFLOW),
    Tool("spell checker", "pypi:typos", "1.51.1 1.52.0 1.52.2 1.53.0", "a.md", PAGE),
    Tool("image optimiser", "npm:svgo", "4.0.0 4.0.1 4.0.2 4.1.0", "a.svg", PICTURE),
    Tool(
        "hook manager",
        "pypi:pre-commit",
        "4.6.0 4.6.1 4.6.2 4.7.0",
        "validate-config .pre-commit-config.yaml",
        HOOKS,
    ),
]
# Each has a known defect in its first release, which the pattern finds, and none in the second.
DEFECTS = [
    (Tool("linter", "pypi:ruff", "0.0.266 0.0.267"), "No module named '?ruff"),
    (Tool("hook manager", "pypi:lefthook", "2.1.1 2.1.2"), "No module named '?lefthook"),
    (Tool("compiler", CLOSURE, "20250518.0.0 20250519.0.0", "--js a.js", CLASSES), "typedast"),
    (Tool("bundler", "npm:esbuild", "0.18.2 0.18.3", "a.js", STATIC), "panic: Internal error"),
    (Tool("linter", "pypi:rumdl", "0.0.141 0.0.143", "check a.md", PAGE), r"md034_no_bare_urls\.rs:209"),
    (Tool("bundler", "npm:rollup", "none 4.53.1", "a.js", SCRIPT), "RollupError"),
]
BUGS = {}  # "NAME RELEASE", and a pattern for the message


def explore(tool, release):
    """What it printed, and the messages of the checks that fail and that warn."""
    with tempfile.TemporaryDirectory() as folder:
        call = ["--repo", write_files(Path(folder, "sample"), tool.files), "--"] if tool.files else []
        call += shlex.split(tool.args)
        done = smoke_json("explore", tool.target, "--release", release, "--time", SECONDS, *call, cwd=folder)
    said = {"fail": {}, "warn": {}, "error": {}}
    for part in [done.result, *done.result["artifacts"], *done.result["cases"]]:
        for check in part["checks"]:
            if check["verdict"] in said:
                said[check["verdict"]].setdefault(part.get("cause") or check["message"], check["message"])
    return done, {verdict: list(messages.values()) for verdict, messages in said.items()}


FROZEN = """
import argparse, importlib
parser = argparse.ArgumentParser("tool")
commands = parser.add_subparsers(dest="command", required=True)
for name in ("count", "export"):
    commands.add_parser(name, help=f"{name} a file").add_argument("file")
args = parser.parse_args()
words = open(args.file, errors="replace").read().split()
print(len(words) if args.command == "count" else importlib.import_module("ex" + "porter").export(words))
"""


def frozen_programs():
    """Built by PyInstaller with and without the module that one subcommand imports by name."""
    files = {"tool.py": FROZEN, "exporter.py": "export = sorted\n", "sample/a.txt": "one word\n"}
    with tempfile.TemporaryDirectory() as folder:
        write_files(folder, files)
        for name, flags, code in (("whole", ["--hidden-import=exporter"], 0), ("lacking", [], 1)):
            build = [
                sys.executable,
                "-m",
                "PyInstaller",
                "--onefile",
                f"--distpath={name}",
                *flags,
                "tool.py",
            ]
            subprocess.run(build, cwd=folder, check=True, capture_output=True)
            call = ["--time", SECONDS, "--repo", "sample", "--", "count", "a.txt"]
            done = smoke_json("explore", f"{name}/tool", *call, cwd=folder)
            print(
                f"| PyInstaller | frozen | {name} | {len(done.result['cases'])} | | {done.code} | |",
                flush=True,
            )
            print(done.text, file=sys.stderr, flush=True)
            if done.code != code or (code and "--hidden-import exporter" not in done.text):
                yield f"the {name} PyInstaller program gave exit {done.code}"


def main(*names):
    print("| Tool | Kind | Release | Runs | Seconds | Reds | Warnings |\n|---|---|---|---|---|---|---|")
    wrong = []
    for tool, defect in [*((tool, None) for tool in WALK), *DEFECTS]:
        if names and tool.name not in names and ("defects" if defect else "walk") not in names:
            continue
        for number, release in enumerate(tool.releases.split()):
            if release == "none":
                continue
            started = time.monotonic()
            done, said = explore(tool, release)
            title = f"{tool.name} {release}"
            cells = [len(done.result["cases"]), round(time.monotonic() - started), *map(len, said.values())]
            print(
                f"| {tool.name} | {tool.kind} | {release} | {' | '.join(map(str, cells[:4]))} |", flush=True
            )
            print(done.text, file=sys.stderr, flush=True)
            if defect and any(re.search(defect, text) for text in said["fail"] + said["warn"]) != (
                number == 0
            ):
                wrong.append(f"{title}: {defect} is {'found' if number else 'not found'}")
            known = "|".join(filter(None, [defect, BUGS.get(title)])) or r"\A\Z"
            wrong += [
                f"{title}: {text}" for text in said["fail"] + said["error"] if not re.search(known, text)
            ]
    if not names or {"defects", "PyInstaller"} & set(names):
        wrong += frozen_programs()
    return "\n".join(wrong) or 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
