"""Windows CPython under Wine, with the project's dependencies.

`python -m tests.support.wine` prepares it; with arguments it also runs that Python on them.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from testkit import conda
from testkit.services import need

ROOT = Path(__file__).resolve().parents[2]
PYTHON = "3.11"
WINDOWS_ONLY = ["colorama", "pywin32"]  # pip judges markers by the system that it runs on

# Wine 8 lacks this DLL of Windows, from which wheels written in Rust get their random numbers.
RANDOM_DLL = "drive_c/windows/system32/bcryptprimitives.dll"
RANDOM_DLL_SOURCE = """
unsigned char SystemFunction036(void *buffer, unsigned long size); /* RtlGenRandom */
__declspec(dllexport) int ProcessPrng(void *buffer, unsigned long long size) {
    return SystemFunction036(buffer, size);
}
"""


def windows_path(path):
    return "Z:" + str(Path(path).resolve()).replace("/", "\\")


class Wine:
    def __init__(self):
        need(shutil.which("wine") and shutil.which("wineserver"), "Wine is not installed")
        self.python = conda.cached(f"windows-python-{PYTHON}", _install_python) / "python.exe"
        project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        wanted = [*project["dependencies"], "pytest", *WINDOWS_ONLY]
        digest = hashlib.sha256(repr(wanted).encode()).hexdigest()[:12]
        self.packages = conda.cached(
            f"windows-packages-{digest}", lambda folder: _pip_install(folder, wanted)
        )
        self.prefix = conda.cached("wine-prefix", _make_prefix)

    def run_python(self, *arguments, env=None, cwd=ROOT):
        """Output is bytes, through pipes. Wine cuts the exit code to 8 bits."""
        packages = windows_path(self.packages)
        variables = {
            "PYTHONPATH": ";".join(
                [windows_path(ROOT), packages, rf"{packages}\win32", rf"{packages}\win32\lib"]
            ),
            "PYTHONPYCACHEPREFIX": windows_path(conda.CACHE / "windows-pycache"),
            "WINEPATH": ";".join(
                [windows_path(self.python.parent / "Library/bin"), rf"{packages}\pywin32_system32"]
            ),
        }
        return subprocess.run(
            ["wine", self.python, *arguments],
            env=_wine_variables(self.prefix) | variables | (env or {}),
            cwd=cwd,
            input=b"",
            capture_output=True,
            timeout=300,
        )


@contextmanager
def running_wine():
    """Keeps Wine's server up, which spares each program seconds. Users of the prefix take turns."""
    wine = Wine()
    with FileLock(conda.CACHE / "wine-server.lock"), _server(wine.prefix):
        yield wine


@contextmanager
def _server(prefix):
    _quietly(["wineserver", "--persistent"], prefix, check=False)  # fails if it is still up
    try:
        _quietly(
            ["wine", "cmd", "/c", "exit"], prefix
        )  # Wine's services start now, and so hold none of a test's pipes
        yield
    finally:
        _quietly(["wineserver", "--kill"], prefix, check=False)  # this prefix's server alone
        _quietly(["wineserver", "--wait"], prefix, check=False)


def _quietly(command, prefix, check=True):
    with tempfile.TemporaryFile() as log:
        variables = _wine_variables(prefix)
        subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=check)


def _wine_variables(prefix):
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(prefix),
        "LANG": "C.UTF-8",
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=;winedbg.exe,winemenubuilder.exe=d",
    }


def _make_prefix(folder):
    folder.mkdir()
    with _server(folder):
        _quietly(["wine", "winecfg", "-v", "win10"], folder)
    if not (folder / RANDOM_DLL).exists():
        (folder / "random.c").write_text(RANDOM_DLL_SOURCE)
        compiler = [sys.executable, "-m", "ziglang", "cc", "-target", "x86_64-windows-gnu", "-O2", "-s"]
        subprocess.run(
            [*compiler, "-shared", "random.c", "-ladvapi32", "-o", RANDOM_DLL], cwd=folder, check=True
        )


def _install_python(folder):
    conda.install(folder, "win-64", f"python={PYTHON}")


def _pip_install(folder, wanted):
    for_windows = ["--platform", "win_amd64", "--python-version", PYTHON, "--only-binary=:all:"]
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target", folder]
    subprocess.run([*command, *for_windows, *wanted], check=True)


def main(arguments):
    if not (shutil.which("wine") and shutil.which("micromamba")):
        return "wine: this needs Wine and micromamba"
    with running_wine() as wine:
        done = wine.run_python(*arguments or ["-c", "import msgspec, sys; print(sys.version)"])
    sys.stdout.buffer.write(done.stdout)
    sys.stderr.buffer.write(done.stderr)
    return done.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
