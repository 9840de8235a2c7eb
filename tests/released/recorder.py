"""Runs the command as a user would, and keeps what a user may rely on."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

import tomlkit

from specimen.build import build
from specimen.release_server import ReleaseServer
from testkit.command import Done, smoke

HERE = Path(__file__).resolve().parent
RECORDED = HERE / "recorded"
# What depends on the clock, the machine or the compiler is recorded by its type alone.
UNSTABLE = {"harness", "started", "seconds", "cpu", "cores", "python", "sha256", "size", "glibc_symbols"}
PROSE = {"message", "hint", "cause"}
# A check that passes is recorded only if the manual names it.
NAMED_CHECKS = {
    *("also", "archive", "asset", "build-path", "checksum", "claim", "exec-bit", "format", "libraries"),
    *("max_size", "min_cpu", "min_glibc", "min_macos", "signature", "static", "version"),
}


class Recorder:
    """A copy of the suite, a server that releases the specimen, and notes on each command."""

    def __init__(self, folder, code=None):
        self.folder = Path(shutil.copytree(HERE / "suite", folder / "suite"))
        self.server = ReleaseServer("example/specimen")
        self.notes = {}
        self.transcript = []  # all that was printed and written, prose included
        self.cleanup = ExitStack()
        self._scratch = folder
        self._code = code

    def __enter__(self):
        self.cleanup.enter_context(self.server)
        (self._scratch / "tmp").mkdir()
        self._env = {
            "GITHUB_API_URL": self.server.api_url,
            "NATIVE_SMOKE_CACHE": str(self._scratch / "cache"),
            "TMPDIR": str(self._scratch / "tmp"),
            "SPECIMEN_COUNTER": str(self._scratch / "counter"),
            "GH_TOKEN": "",
            "GITHUB_TOKEN": "",
        }
        if self._code:
            self._env["PYTHONPATH"] = str(self._code)
        return self

    def __exit__(self, *error):
        self.cleanup.close()

    def publish(self, fault=None, tag="v0.3.1"):
        self.server.publish(tag, {"tool": build(fault, version=tag[1:]).read_bytes()})

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def write_all(self, files, under="."):
        """A table is written as TOML, and a script is made executable."""
        for name, content in files.items():
            path = self.write(
                f"{under}/{name}", tomlkit.dumps(content) if isinstance(content, dict) else content
            )
            if path.read_bytes().startswith((b"#!", b"\x7fELF")):
                path.chmod(0o755)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text, text
        self.write(name, text.replace(old, new))

    def enter(self, name):
        """Goes on in a new, empty folder."""
        self.folder = self._scratch / "work" / name
        self.folder.mkdir(parents=True)

    def export(self, **variables):
        self._env |= variables

    def command(self, line, *phrases, cwd=".", env=None, stdin=b""):
        """Notes the exit code, and those of the phrases that were printed."""
        words = shlex.split(line, comments=True)
        done = smoke(*words, cwd=self.folder / cwd, env=self._env | (env or {}), stdin=stdin)
        self._begin(f"native-smoke {line}", done, phrases)
        return done

    def judge(self, line, *phrases, whole=False):
        """The same, with the JSON result and the JUnit file."""
        result, junit = self._scratch / "result.json", self._scratch / "junit.xml"
        result.unlink(missing_ok=True)
        junit.unlink(missing_ok=True)
        words = [*shlex.split(line, comments=True), "--json", result, "--junit", junit]
        done = smoke(*words, cwd=self.folder, env=self._env)
        self._begin(f"native-smoke {line}", done, phrases)
        if not result.exists():
            self.note("result", None)
            return done
        done.result = json.loads(self._mask(result.read_text()))
        self.transcript.append(json.dumps(_stable(done.result, UNSTABLE), indent=1))
        self.note("result", _stable(done.result, UNSTABLE | PROSE) if whole else _outline(done.result))
        self.note("junit", _junit(junit, whole))
        assert done.code == 0 or re.search("<(failure|error)", junit.read_text())
        return done

    def pytest(self, line, *phrases):
        """Notes each test's id and outcome, and the names of its subtests."""
        options = ["-p", "no:cacheprovider", "-p", "no:hypothesispytest", "-c", os.devnull, "--rootdir=."]
        command = [sys.executable, "-m", "pytest", "-v", *options, *shlex.split(line, comments=True)]
        env = os.environ | self._env | {"COLUMNS": "200"}
        ran = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True, timeout=600)
        self._begin(f"pytest {line}", Done(ran.returncode, ran.stdout, ran.stderr), phrases)
        tests = {}
        for name, outcome, subtest in re.findall(r"(?m)^(\S+::\S+) ([A-Z]+)(?:\[(.+?)\])?", ran.stdout):
            tests.setdefault(name, {})[subtest or "outcome"] = outcome
        self.note("tests", tests)

    def note(self, name, value):
        self._last[name] = value

    def forget(self, *path):
        """Leaves out a note that later releases need not keep."""
        table = self._last
        for key in path[:-1]:
            table = table.get(key) or {}
        table.pop(path[-1], None)

    def note_files(self, pattern):
        names = sorted(path.relative_to(self.folder).as_posix() for path in self.folder.glob(pattern))
        masked = [re.sub(r"\d{8}T\d+Z(\.\w+)\.[0-9a-f]{8}", r"TIME\1.HASH", name) for name in names]
        self._last.setdefault("files", {}).update({name: masked.count(name) for name in masked})

    def note_checks(self, result, *names):
        """The verdicts of these checks, wherever in the result they stand."""
        stored = json.loads((self.folder / result).read_bytes())
        checks = [
            check for part in (stored, *stored["artifacts"], *stored["cases"]) for check in part["checks"]
        ]
        self.note("checks", _verdicts([check for check in checks if check["check"] in names]))

    def _begin(self, title, done, phrases):
        while title in self.notes:
            title += " (again)"
        self.notes[title] = self._last = {"exit": done.code}
        text = self._mask(done.text)
        if phrases:
            self._last["prints"] = {phrase: phrase in text for phrase in phrases}
        self.transcript.append(f"$ {title}\n{text}exit {done.code}")

    def _mask(self, text):
        text = re.sub(re.escape(str(self._scratch)) + r"/(cache|tmp)/[^\s\"']*/", "<scratch>/", text)
        text = re.sub(r"127\.0\.0\.1:\d+", "<server>", text.replace(str(self._scratch), "<folder>"))
        return re.sub(r"\b\d+(\.\d+)? ?m?s\b", "<time>", text)


def differences(recorded, now, path=()):
    """A table may gain keys. Nothing that was recorded may change or vanish."""
    if isinstance(recorded, dict) and isinstance(now, dict):
        for key, value in recorded.items():
            yield from differences(value, now.get(key, "<gone>"), (*path, key))
    elif recorded != now or type(recorded) is not type(now):
        yield f"{' > '.join(path)}\n    recorded: {recorded!r}\n    now:      {now!r}"


def _stable(value, masked):
    """Lists of checks, cases and the like become tables, so that they too may grow."""
    if isinstance(value, dict):
        return {k: f"<{type(v).__name__}>" if k in masked else _stable(v, masked) for k, v in value.items()}
    if not (isinstance(value, list) and value and isinstance(value[0], dict)):
        return value
    table = {}
    for number, item in enumerate(value):
        name = item.get("check") or item.get("path") or str(number)
        while name in table:
            name += "+"
        table[name] = _stable(item, masked)
        table[name].pop("check", None)
        table[name].pop("peak_memory", None)
    return table


def _outline(result):
    outline = {key: result[key] for key in ("verdict", "command", "release")}
    for artifact in result["artifacts"]:
        checks = [check for check in artifact["checks"] if _objects(check) or _is_promised(check)]
        outline.setdefault(f"file {artifact['platform']}", {}).update(_verdicts(checks))
    for case in result["cases"]:
        title = f"{case['case']} [{case['variant']}]" if case["variant"] else case["case"]
        if case["env"] != "host":
            title += f" in {case['env']}"
        notes = {"verdict": case["verdict"], "exits": " ".join(str(run["exit_code"]) for run in case["runs"])}
        if case["emulated"]:
            notes["emulated"] = True
        for check in filter(_objects, case["checks"]):
            notes[f"step {check['step']} {check['check']}" if check["step"] else check["check"]] = check[
                "verdict"
            ]
        outline[f"case {title}"] = notes
    if checks := [check for check in result["checks"] if _objects(check) and check["check"] != "run"]:
        outline["run"] = _verdicts(checks)
    return outline


def _is_promised(check):
    return check["check"] in NAMED_CHECKS and check["verdict"] == "pass"


def _objects(check):
    return check["verdict"] not in ("pass", "skipped")


def _verdicts(checks):
    """The worst for each name."""
    order = ["skipped", "pass", "warn", "known", "flaky", "error", "fail"]
    return {
        check["check"]: check["verdict"] for check in sorted(checks, key=lambda c: order.index(c["verdict"]))
    }


def _junit(path, with_passes):
    suites = {}
    for test in ElementTree.parse(path).iter("testcase"):
        ends = [end for end in test if end.tag in ("failure", "error", "skipped")]
        outcome = " ".join(f"{end.tag} {end.get('type', '')}".strip() for end in ends)
        if with_passes or (outcome.startswith(("failure", "error")) and test.get("name") != "run"):
            suites.setdefault(test.get("classname"), {})[test.get("name")] = outcome or "passed"
    return suites
