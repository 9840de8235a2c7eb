"""`nox -s tools [-- NAME...]`: the unedited suite from `init` is green on reruns, and red on each fault.

A fault is a script that runs the real tool and then spoils its work. The same script without a fault must
be green, so that a red one is the fault's doing.
"""

import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from testkit.command import smoke, smoke_json
from testkit.conda import cached, install
from testkit.suites import write_files

RERUNS = 5
FROM_CONDA = ["ripgrep=15.2.0", "shellcheck=0.11.0", "tokei=14.0.0", "esbuild=0.28.0", "typst=0.15.1"]

SCRIPTS = {"a.js": 'import {f} from "./b.js"\nconsole.log(f(41))\n', "b.js": "export const f = x => x + 1\n"}
NOTES = {"a.txt": "todo 1\ndone\ntodo 2\n", "sub/b.txt": "a todo\n"}
PYTHON = {"a.py": "import os\n\nx = y\n", "b.py": "import sys\n"}


class Tool(NamedTuple):
    kind: str
    command: str
    files: dict
    change: str  # for sed: one value of the result
    writes: str = ""  # the file that holds the result; otherwise stdout does


TOOLS = {
    "taplo": Tool("formatter", "taplo fmt a.toml", {"a.toml": "a=1\n[b]\nc  = [2,3]\n"}, "s/3/4/", "a.toml"),
    "ruff-format": Tool("formatter", "ruff format .", {"a.py": "x=[1,2]\n"}, "s/2/3/", "a.py"),
    "esbuild": Tool("compiler", "esbuild a.js --bundle --outdir=out", SCRIPTS, "s/41/42/", "out/a.js"),
    "typst": Tool("compiler", "typst compile a.typ", {"a.typ": "= Title\n"}, "s/PDF-1/PDF-2/", "a.pdf"),
    "uv": Tool("generator", "uv init --offline --lib demo", {}, "s/0.1.0/0.1.1/", "demo/pyproject.toml"),
    "rg": Tool("search", "rg --stats -n todo .", NOTES, "s/3 matches/4 matches/"),
    "rg-json": Tool("search", "rg --json todo .", NOTES, 's/"line_number":3/"line_number":1/'),
    "ruff": Tool("linter", "ruff check --output-format=json .", PYTHON, "s/F821/F822/"),
    "shellcheck": Tool(
        "linter", "shellcheck -f json1 a.sh", {"a.sh": "#!/bin/sh\necho $1\n"}, "s/2086/2087/"
    ),
    "typos": Tool(
        "linter", "typos .", {"a.txt": "teh end\n", "b.txt": "recieve\n"}, "s/a.txt:1:1/a.txt:1:2/"
    ),
    "tokei": Tool("counter", "tokei -o json", SCRIPTS, 's/"code":3/"code":4/'),
}


def faults_of(tool):
    """What the script does once the tool has run. Its stdout is then in $OUT."""
    result = tool.writes or '"$OUT"'
    return {
        "no fault": "",
        "does nothing": None,
        "dropped output": f"rm {result}" if tool.writes else f": > {result}",
        "changed value": f"sed -i {shlex.quote(tool.change)} {result}",
    }


def script_for(binary, fault):
    if fault is None:
        return "#!/bin/sh\n"
    return f"""#!/bin/sh
case $1 in --version | --help) exec {binary} "$@"; esac
OUT=$(mktemp); {binary} "$@" > "$OUT"; code=$?
{fault}
cat "$OUT"; exit $code
"""


def try_tool(tool, binary, folder):
    """For each column, what went wrong, or nothing."""
    suite, sample = folder / "suite", write_files(folder / "sample", tool.files)
    suite.mkdir(parents=True)
    sample.mkdir(exist_ok=True)
    smoke("init", binary, "--repo", sample, "--", *shlex.split(tool.command)[1:], cwd=suite).expect(0)
    (path,) = suite.rglob("smoke.toml")
    reruns = [smoke("run", path, cwd=suite) for _ in range(RERUNS)]
    problems = {f"{RERUNS} reruns": "".join(done.text for done in reruns if done.code)}
    for name, fault in faults_of(tool).items():
        script = write_files(folder / name, {binary.name: script_for(binary, fault)}) / binary.name
        script.chmod(0o755)
        done = smoke_json("run", path, "--from", script, "--case", "first", cwd=suite)
        wanted = "pass" if fault == "" else "fail"
        problems[name] = "" if done.result and done.verdicts() == {"first": wanted} else done.text
    return problems


def main(*names):
    conda = cached(
        "-".join(FROM_CONDA).replace("=", "-"), lambda folder: install(folder, "linux-64", *FROM_CONDA)
    )
    print(f"| Tool | Kind | {RERUNS} reruns | No fault | Does nothing | Dropped output | Changed value |")
    print("|---" * 7 + "|")
    wrong = []
    for name in names or TOOLS:
        tool = TOOLS[name]
        program = tool.command.split()[0]
        binary = Path(shutil.which(program, path=conda / "bin") or shutil.which(program))
        with tempfile.TemporaryDirectory() as folder:
            problems = try_tool(tool, binary, Path(folder))
        right = ["green", "green", "red", "red", "red"]
        cells = ["WRONG" if text else word for word, text in zip(right, problems.values(), strict=True)]
        print(f"| `{tool.command}` | {tool.kind} | {' | '.join(cells)} |", flush=True)
        wrong += [f"\n{name}, {column}:\n{text}" for column, text in problems.items() if text]
    return "".join(wrong) or 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
