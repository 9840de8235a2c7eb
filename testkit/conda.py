"""Packages from conda-forge, installed once under the checkout's .cache folder."""

import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

from testkit.services import need

CACHE = Path(__file__).resolve().parents[1] / ".cache"


def cached(name, make):
    """The folder that `make(folder)` fills. An interrupted attempt is begun again."""
    folder, done = CACHE / name, CACHE / f"{name}.done"
    CACHE.mkdir(exist_ok=True)
    with FileLock(CACHE / f"{name}.lock"):
        if not (done.exists() and folder.exists()):
            done.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            done.touch()
    return folder


def install(folder, platform, *packages):
    need(shutil.which("micromamba"), "micromamba is not installed")
    command = ["micromamba", "create", "--yes", "--quiet", "--prefix", folder, "--platform", platform]
    subprocess.run([*command, "--override-channels", "--channel", "conda-forge", *packages], check=True)
