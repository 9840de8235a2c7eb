"""Compiles harness/run/relay.c, so that users need no compiler. Run it to write the result."""

import base64
import subprocess
import sys
import tempfile
from pathlib import Path

from testkit.command import ROOT

SOURCE = ROOT / "harness" / "run" / "relay.c"
COMPILED = SOURCE.with_suffix(".toml")
ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}  # as Docker and zig name them
FLAGS = ["-Os", "-s", "-static", "-nostdlib", "-ffreestanding", "-fno-stack-protector", "-mgeneral-regs-only"]


def compiled_text():
    text = (
        "# relay.c for each engine, in base64. Written by `python -m testkit.relay`, and checked by a test.\n"
    )
    with tempfile.TemporaryDirectory() as folder:
        for name, arch in ARCHITECTURES.items():
            program = Path(folder, name)
            compiler = [sys.executable, "-m", "ziglang", "cc", "-target", f"{arch}-linux-none"]
            subprocess.run([*compiler, *FLAGS, SOURCE, "-o", program], check=True)
            text += f'\n{name} = """\n{base64.encodebytes(program.read_bytes()).decode()}"""\n'
    return text


if __name__ == "__main__":
    COMPILED.write_bytes(compiled_text().encode())
