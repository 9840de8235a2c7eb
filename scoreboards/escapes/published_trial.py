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
    """`harness` is the command to score. Each outcome is kept in `folder`, and is not worked out again."""

    def __init__(self, defect, harness, folder):
        self.defect, self.tool, self.harness = defect, defect.tool, harness
        self.folder = folder / defect.name.replace("/", "-").replace(" ", "-")
        self.folder.mkdir(parents=True, exist_ok=True)

    def outcome(self, release):
        """The exit code, what was printed, and each check that failed or warned."""
        return self._kept(f"explore-{release}", lambda: self._explore(release))

    def is_out_of_reach(self, release):
        """Whether pip or npm cannot fetch it either, or a package of its own that the harness misses."""
        return self._kept(f"reach-{release}", lambda: self._lacks(release))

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

    def _explore(self, release):
        words = ["explore", self.tool.target, "--release", release, "--json", "result.json"]
        if self.tool.entry:
            words += ["--entry", self.tool.entry]
        if self.defect.platform != "linux-x64":
            words += ["--platform", self.defect.platform]
        with tempfile.TemporaryDirectory() as scratch:
            if self.tool.files:
                words += ["--repo", write_files(Path(scratch, "sample"), self.tool.files).name]
            if self.tool.args:
                words += ["--", *shlex.split(self.tool.args)]
            done = _run([*self.harness, *words], scratch)
            outcome = {"code": done.returncode, "text": done.stdout + done.stderr, "fail": [], "warn": []}
            result = Path(scratch, "result.json")
            return outcome | _complaints(json.loads(result.read_bytes())) if result.exists() else outcome

    def _lacks(self, release):
        with tempfile.TemporaryDirectory() as scratch:
            if self.tool.target.startswith("pypi:"):
                download = [*PIP, "download", "--no-deps", f"{self.tool.package}=={release}"]
                return _run(download, scratch).returncode != 0
            own = f"{self.tool.package}@{release}"
            listed = _run(["npm", "view", "--json", own, "optionalDependencies"], scratch)
            parts = {} if listed.returncode else json.loads(listed.stdout or "{}")
            said = self.outcome(release)["text"]
            missed = [f"{name}@{version}" for name, version in parts.items() if name in said]
            return _run(["npm", "pack", "--dry-run", own, *missed], scratch).returncode != 0

    def _install(self, release, folder):
        """Gives the folder of its commands, which lacks them if it cannot be installed."""
        if self.tool.target.startswith("npm:"):
            package = f"{self.tool.package}@{release}"
            _run(["npm", "install", "--prefix", ".", "--ignore-scripts", package], folder)
            return Path(folder, "node_modules", ".bin")
        _run([sys.executable, "-m", "venv", "--without-pip", "."], folder, check=True)
        package = f"{self.tool.package}=={release}"
        _run([*PIP, "--python", "bin/python", "install", "--no-compile", package], folder)
        return Path(folder, "bin")

    def _ask_version(self, release):
        with tempfile.TemporaryDirectory() as scratch:
            name = self.tool.entry or self.tool.package.rpartition("/")[2]
            command = self._install(release, scratch) / name
            return command.exists() and _run([command, self.tool.version_flag], scratch).returncode == 0

    def _ask_auditwheel(self, release):
        """Whether the wheel fits the oldest glibc that its name claims."""
        with tempfile.TemporaryDirectory() as scratch:
            processor = WHEEL_TAGS[self.defect.platform]
            tags = [f"--platform=manylinux_2_{minor}_{processor}" for minor in range(5, 40)]
            package = f"{self.tool.package}=={release}"
            _run([*PIP, "download", "--no-deps", *tags, package], scratch)
            if not (wheel := next(Path(scratch).glob("*manylinux_2_*.whl"), None)):
                return None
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
