"""Binaries that specimen does not build: the Go specimen, and small C programs."""

import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from specimen.build import TARGETS, build
from testkit import conda

GO_SOURCES = Path(__file__).resolve().parent / "go"
ZIG = [sys.executable, "-m", "ziglang", "cc", "-target", TARGETS["linux-x64"]]


@cache
def go(fault="", *, cgo=True, time_zones=True):
    root = conda.cached("go", lambda folder: conda.install(folder, "linux-64", "--no-deps", "go=1.26"))
    variables = {
        "CC": " ".join(f'"{word}"' for word in ZIG),
        "CGO_ENABLED": str(int(cgo)),
        "GOCACHE": str(conda.CACHE / "go-build"),
        "GOTOOLCHAIN": "local",
    }
    # Not a folder of the checkout: under /tmp, any user in a container could make it.
    linker = f"-s -X main.fault={fault} -X 'main.builderHome={Path.home()}'"
    tags = "netgo,timetzdata" if time_zones else "netgo"
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "tool")
        command = [root / "bin" / "go", "build", "-trimpath", "-buildvcs=false", "-o", output]
        command += ["-ldflags", linker, "-tags", tags]
        subprocess.run(command, cwd=GO_SOURCES, env=os.environ | variables, check=True)
        return output.read_bytes()


def c(fault=None, platform="linux-x64"):
    return build(fault, target=TARGETS[platform]).read_bytes()


def patched_after_signing():
    return c(platform="macos-arm64").replace(b"Unknown command", b"unknown command")


def launcher():
    """It starts the real program from where the build left it."""
    program = build(target=TARGETS["linux-x64"])
    return _compiled(f"""
        #include <stdio.h>
        #include <unistd.h>
        int main(int count, char **words) {{ execv("{program}", words); perror("no runtime"); return 1; }}
    """)


def old_library():
    """A C library with nothing that this machine's programs need."""
    return _compiled("int old;", "-shared", "-nostdlib", "-Wl,-soname,libc.so.6")


def _compiled(source, *flags):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "program.c").write_text(source)
        subprocess.run([*ZIG, "program.c", *flags, "-o", "program"], cwd=folder, check=True)
        return Path(folder, "program").read_bytes()
