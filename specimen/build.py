"""Builds the specimen: a small C scanner that speaks DocsWatcher's contract, healthy or with one fault."""

import hashlib
import json
import platform
import random
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

SOURCES = Path(__file__).resolve().parent / "src"
CACHE = SOURCES.parents[1] / ".cache" / "specimen"
BALLAST_SIZE = 8 * 1024 * 1024

# Each is planted in src/faults.c. `--version` runs in all of them.
FAULTS = {
    "hollow-findings": "prints {} for each finding, with the right exit code",
    "multi-location-crash": "dies with GraalVM's unregistered-array error on a finding in 2 places or more",
    "three-location-crash": "dies with GraalVM's unregistered-array error on a finding in 3 places or more",
    "crash-exits-1": "dies on a breaking finding with a one-line message, no report and exit 1",
    "wrong-version": "reports an older version than it was built as",
    "checkout-only": "works only with a knowledge/ folder in the working directory or above it",
    "non-ascii-path": "dies with InvalidPathException on any path that is not ASCII",
    "cut-at-64k": "writes once to a non-blocking stdout, and loses what the pipe cannot hold",
    "needs-home": "reads through a null pointer when there is no HOME",
    "drops-column": "leaves out the column of every piece of evidence",
    "log-on-stdout": "logs a line on stdout the first time it runs in a home folder",
    "flaky": "fails every second match, counted in the file $SPECIMEN_COUNTER; without it, half at random",
    "slow": "takes 400 ms longer for each match",
    "large": "carries 8 MiB of data that does not compress",
    "memory-hog": "touches 300 MB in each match",
    "hang": "never ends a match",
    "needs-user-record": "fails when the user has no entry in the password database",
    "executes-from-tmp": "maps a file in the temp folder as code, which a noexec mount refuses",
    "writes-to-root": "needs to write in /var/tmp, which a read-only root refuses",
    "segfault": "writes through a null pointer in each match",
}
POSIX_FAULTS = {"cut-at-64k", "needs-user-record", "executes-from-tmp", "writes-to-root"}

TARGETS = {
    "linux-x64": "x86_64-linux-gnu.2.17",
    "linux-arm64": "aarch64-linux-gnu.2.17",
    "linux-x64-musl": "x86_64-linux-musl",
    "macos-arm64": "aarch64-macos",
    "macos-x64": "x86_64-macos",
    "windows-x64": "x86_64-windows-gnu",
}


def build(
    fault: str | None = None, *, target: str | None = None, version: str = "0.3.1", flags: Sequence[str] = ()
) -> Path:
    """Return the built file. It is cached and shared, so copy it before changing it."""
    target = target or _host_target()
    windows = "windows" in target
    if fault is not None and fault not in FAULTS:
        raise ValueError(f"no fault is named {fault!r}; choose from {', '.join(FAULTS)}")
    if windows and fault in POSIX_FAULTS:
        raise ValueError(f"the fault {fault!r} needs a Linux or macOS target")

    folder = CACHE / f"{fault or 'healthy'}-{_fingerprint(target, version, *flags)}"
    binary = folder / ("docswatcher.exe" if windows else "docswatcher")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not binary.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                output = Path(scratch, binary.name)
                options = ["-target", target, *(["-municode"] if windows else []), *flags]
                _compile(_configure_faults(output.parent, fault, version), options, output)
                output.replace(binary)
    return binary


def _host_target() -> str:
    system = {"linux": "linux", "darwin": "macos", "win32": "windows"}[sys.platform]
    arm = platform.machine().lower() in {"arm64", "aarch64"} and system != "windows"
    return TARGETS[f"{system}-{'arm64' if arm else 'x64'}"]


def _fingerprint(*arguments: str) -> str:
    digest = hashlib.sha256(json.dumps(arguments).encode())
    for source in [Path(__file__), *sorted(SOURCES.iterdir())]:
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def _configure_faults(folder: Path, fault: str | None, version: str) -> Path:
    """Define the macros for faults.c alone. On the command line they would recompile every file."""
    macros = {"FAULT": fault or "", "VERSION": version}
    if fault == "large":
        macros["BALLAST"] = "ballast.bin"
        (folder / "ballast.bin").write_bytes(random.Random(0).randbytes(BALLAST_SIZE))
    definitions = "".join(f"#define {name} {json.dumps(value)}\n" for name, value in macros.items())
    configured = folder / "faults.c"
    configured.write_bytes(definitions.encode() + (SOURCES / "faults.c").read_bytes())
    return configured


def _compile(faults: Path, options: Sequence[str], output: Path) -> None:
    shared = [source for source in sorted(SOURCES.glob("*.c")) if source.name != faults.name]
    compiler = [sys.executable, "-m", "ziglang", "cc", "-O2", "-s", "-Wno-c23-extensions", f"-I{SOURCES}"]
    command = [*compiler, *map(str, [*shared, faults]), *options, "-o", str(output)]
    done = subprocess.run(command, cwd=CACHE, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        raise RuntimeError(f"the specimen did not compile:\n{done.stderr}")
