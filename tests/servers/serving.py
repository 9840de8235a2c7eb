"""Suites whose binary is server.py."""

import json
import sys
from pathlib import Path

from testkit.command import smoke_json
from testkit.suites import RELEASE, write_files

SOURCE = Path(__file__).with_name("server.py").read_text()
SERVE = '[[step]]\nargs = ["serve", "{port}"]\nbackground = true\n'
GET = '[[step]]\nhttp = "GET /health"\nstdout_matches = "ok"\n'


def build(path, fault=""):
    source = SOURCE.replace('"FAULT", ""', f'"FAULT", "{fault}"')
    write_files(path.parent, {path.name: f"#!{sys.executable} -S\n{source}".encode()})
    path.chmod(0o755)
    return path


def suite(folder, case=None, fault="", more="", files=None):
    build(folder / "dist/tool", fault)
    own = {"one/case.toml": case, "one/repo/a b.py": "é = 1\n"} if case else {}
    return write_files(folder, {"smoke.toml": RELEASE + more, **own, **(files or {})})


def run(folder, case, fault="", *options, more="", **keywords):
    return smoke_json("run", suite(folder, case, fault, more), *options, **keywords)


def over(kind, more=""):
    return f'args = ["{kind}"]\nprotocol = "{kind}"\n{more}'


def esbuild_suite(folder, platform, package, more=""):
    """One healthy case, one whose server answers with hollow objects, and one in which it does not start."""
    serve = '[[step]]\nargs = ["--serve=127.0.0.1:{port}", "--servedir=."]\nbackground = true\n'
    get = '[[step]]\nhttp = "GET /a.json"\n'
    large = json.dumps([{"number": number} for number in range(50_000)])
    files = {
        "smoke.toml": f'[release]\nsource = "npm"\ntag = "0.25.0"\n'
        f'[platforms.{platform}]\nasset = "@esbuild/{package}"\n{more}',
        "healthy/case.toml": f'{serve}{get}expect = [{{ query = "$[*]", count = 50000 }}]',
        "healthy/repo/a.json": large,
        "hollow/case.toml": serve + get,
        "hollow/repo/a.json": "[{}]",
        "refused/case.toml": serve.replace("servedir", "no-such") + get,
    }
    return write_files(folder, files)
