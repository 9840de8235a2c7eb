"""Puts one published release through native-smoke, and through what projects do today."""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from testkit.suites import write_files

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
WHEEL_TAGS = {"linux-x64": "x86_64", "linux-arm64": "aarch64"}


class Trial:
    """Each outcome is kept in `folder`, and is not worked out again."""

    def __init__(self, defect, harness, folder):
        self.defect, self.tool, self.harness = defect, defect.tool, harness
        self.folder = folder / defect.name.replace("/", "-").replace(" ", "-")
        self.folder.mkdir(parents=True, exist_ok=True)

    @property
    def commands(self):
        commands = ["inspect"] if self.init()["code"] else ["inspect", "run"]
        if self.tool.args and self.defect.platform == "linux-x64":
            commands.append("explore")
        if self.tool.jar_and_image:
            commands.append("audit")
        return commands

    def init(self):
        """The outcome of writing the suite, on the release before."""
        return self._kept("init", self._init)

    def outcome(self, command, release):
        """The exit code, what was printed, and each check that failed or warned."""
        return self._kept(f"{command}-{release}", lambda: self._judge(command, release))

    def version_exits_0(self, release):
        """None where the file is not for this machine."""
        if self.defect.platform != "linux-x64":
            return None
        return self._kept(f"version-{release}", lambda: self._ask_version(release))

    def auditwheel_agrees(self, release):
        """None for anything but a Linux wheel."""
        if not self.tool.target.startswith("pypi:") or self.defect.platform not in WHEEL_TAGS:
            return None
        return self._kept(f"auditwheel-{release}", lambda: self._ask_auditwheel(release))

    def _kept(self, name, work_out):
        path = self.folder / f"{name}.json"
        if not path.exists():
            path.write_text(json.dumps(work_out(), indent=1))
        return json.loads(path.read_text())

    def _judge(self, command, release):
        with tempfile.TemporaryDirectory() as scratch:
            if command == "inspect":
                arguments = [self.tool.target, "--release", release]
            elif command == "audit":
                self._install(release, scratch)
                arguments = [Path(scratch, "node_modules", path) for path in self.tool.jar_and_image]
            elif command == "explore":
                arguments = [self.tool.target, "--release", release, "--time", "30", *self._first_call()]
            else:
                arguments = [self.folder / "suite", "--release", release, "--variants"]
                if self.defect.platform.startswith("linux"):
                    arguments += ["--platform", self.defect.platform]
            result = Path(scratch, "result.json")
            outcome = self._call([command, "--json", result, *arguments], scratch)
            if result.exists():
                outcome |= _complaints(json.loads(result.read_bytes()))
            return outcome

    def _init(self):
        (self.folder / "suite").mkdir(exist_ok=True)
        arguments = ["init", self.tool.target, "--release", self.defect.before, *self._first_call()]
        return self._call(arguments, self.folder / "suite")

    def _first_call(self):
        arguments = ["--entry", self.tool.entry] if self.tool.entry else []
        if self.tool.args:
            sample = write_files(self.folder / "sample", self.tool.files)
            arguments += ["--repo", sample, "--", *shlex.split(self.tool.args)]
        return arguments

    def _call(self, arguments, folder):
        done = _run([*self.harness, *arguments], folder)
        return {"code": done.returncode, "text": done.stdout + done.stderr, "fail": [], "warn": []}

    def _install(self, release, folder):
        """Gives the folder of its commands."""
        if self.tool.target.startswith("npm:"):
            package = f"{self.tool.package}@{release}"
            _run(["npm", "install", "--prefix", ".", "--ignore-scripts", package], folder, check=True)
            return Path(folder, "node_modules", ".bin")
        _run([sys.executable, "-m", "venv", "--without-pip", "."], folder, check=True)
        package = f"{self.tool.package}=={release}"
        install = ["install", "--no-compile", "--only-binary", self.tool.package, package]
        _run([*PIP, "--python", "bin/python", *install], folder, check=True)
        return Path(folder, "bin")

    def _ask_version(self, release):
        with tempfile.TemporaryDirectory() as scratch:
            command = self._install(release, scratch) / self.tool.package.rpartition("/")[2]
            return command.exists() and _run([command, self.tool.version_flag], scratch).returncode == 0

    def _ask_auditwheel(self, release):
        """Whether the wheel fits the oldest glibc that its name claims."""
        with tempfile.TemporaryDirectory() as scratch:
            processor = WHEEL_TAGS[self.defect.platform]
            tags = [f"--platform=manylinux_2_{minor}_{processor}" for minor in range(5, 40)]
            package = f"{self.tool.package}=={release}"
            _run([*PIP, "download", "--no-deps", *tags, package], scratch, check=True)
            (wheel,) = Path(scratch).glob("*.whl")
            shown = _run([sys.executable, "-m", "auditwheel", "show", "--json", wheel], scratch, check=True)
            fits = json.loads(shown.stdout)["overall_tag"]
            return fits.startswith("manylinux_2_") and _glibc(fits) <= _glibc(wheel.name)


def _glibc(tagged):
    return int(tagged.split("manylinux_2_")[1].partition("_")[0])


def _run(command, folder, check=False):
    done = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
    )
    if check and done.returncode:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done


def _complaints(result):
    """Hints are left out, so that a sign cannot match general advice."""
    found = {"fail": [], "warn": []}
    for part in [result, *result["artifacts"], *result["cases"]]:
        place = " ".join(filter(None, (part.get("case"), part.get("variant"))))
        for check in part["checks"]:
            if check["verdict"] in found:
                found[check["verdict"]].append(f"{place} {check['check']}: {check['message']}".strip())
    return found
