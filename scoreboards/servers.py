"""A case from `init`, on real servers: green 20 times in a row under load, and red on each of four faults."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from testkit.command import smoke, smoke_json
from testkit.suites import write_files

RUNS = 20
FAULTS = ("mute", "banner", "error", "hollow")
SPOILER = Path(__file__).with_name("spoiler.py")
SITE = {"users.json": '[{"name": "ada"}, {"name": "grace"}]'}
PYTHON = {"a.py": "import os\n\n\ndef f(x: int) -> str:\n    return x\n"}
GET, LSP, MCP = ["--http", "GET /users.json"], ["--protocol", "lsp"], ["--protocol", "mcp"]
# For each, its sample and what `init` is given.
SERVERS = {
    "esbuild": (SITE, ["npm:esbuild", *GET, "--", "--serve=127.0.0.1:{port}", "--servedir=."]),
    "caddy": (SITE, ["{caddy}", *GET, "--", "file-server", "--listen", "127.0.0.1:{port}"]),
    "ruff": (PYTHON, ["pypi:ruff", *LSP, "--", "server"]),
    "ty": (PYTHON, ["pypi:ty", *LSP, "--", "server"]),
    "tombi": ({"a.toml": "a = 1\na = 2\n"}, ["pypi:tombi", *LSP, "--", "lsp"]),
    "pyscn": (PYTHON, ["pypi:pyscn", "--entry", "pyscn-mcp", *MCP]),
    "filesystem": (SITE, ["npm:@modelcontextprotocol/server-filesystem", *MCP, "--", "."]),
}


@contextmanager
def under_load():
    burners = [
        subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2 * os.cpu_count())
    ]
    try:
        yield
    finally:
        for burner in burners:
            burner.kill()
            burner.wait()


def caddy():
    from testkit import conda

    return conda.cached("caddy", lambda folder: conda.install(folder, "linux-64", "caddy")) / "bin/caddy"


def score(name, folder):
    """How many runs were green, and the check that each fault trips. The spoiler alone must trip none."""
    sample, (target, *words) = SERVERS[name]
    write_files(folder / "sample", sample)
    suite = folder / "suite"
    suite.mkdir()
    target = caddy() if target == "{caddy}" else target
    smoke("init", target, "--repo", "../sample", *words, cwd=suite).expect(0)
    with under_load():
        cases = smoke_json("run", "--case", "first", "--runs", RUNS, cwd=suite).result["cases"]
    green = sum(run["passed"] for run in cases[0]["runs"])
    text, tripped = (suite / "smoke.toml").read_text(), {}
    kind = "http" if "--http" in words else words[words.index("--protocol") + 1]
    for fault in ("none", *FAULTS):
        command = [sys.executable, str(SPOILER), kind, fault, "{port}", "{binary}"]
        (suite / "smoke.toml").write_text(text.replace("[run]\n", f"[run]\ncommand = {command}\n"))
        (case,) = smoke_json("run", "--case", "first", cwd=suite).result["cases"]
        tripped[fault] = next(
            (check["check"] for check in case["checks"] if check["verdict"] == "fail"), None
        )
    return green, tripped


def main(names):
    is_sound = True
    for name in names or SERVERS:
        with tempfile.TemporaryDirectory() as folder:
            green, tripped = score(name, Path(folder))
        is_sound &= green == RUNS and not tripped["none"] and all(tripped[fault] for fault in FAULTS)
        verdicts = ", ".join(f"{fault}: {check or 'green'}" for fault, check in tripped.items())
        print(f"{name:11} {green} of {RUNS} green under load. With the fault {verdicts}", flush=True)
    return 0 if is_sound else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
