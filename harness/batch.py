"""Starting a .cmd or .bat file on Windows, where cmd.exe reads its arguments before it does."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from harness.errors import NoVerdict

_VARIABLE = "NATIVE_SMOKE_COMMAND"


def is_batch_file(program: str) -> bool:
    return os.name == "nt" and program.lower().endswith((".bat", ".cmd"))


def through_cmd(command: Sequence[str]) -> tuple[str, dict[str, str]]:
    """The command line, and a variable that it needs. cmd.exe expands no % in what a variable holds."""
    if any(re.search(r"[\r\n]", word) for word in command):
        message = f"cmd.exe cannot pass a line break to {Path(command[0]).name}"
        raise NoVerdict(message, "Give that text in a file or on stdin, or leave the case out on Windows.")
    shell = Path(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "cmd.exe")
    return f'"{shell}" /d /v:off /s /c "%{_VARIABLE}%"', {_VARIABLE: " ".join(map(_quoted, command))}


def _quoted(word: str) -> str:
    """Between quotes nothing means anything to cmd.exe, and a doubled quote keeps it between them."""
    if re.fullmatch(r"[\w@#$*+./:?\\-]+", word, re.ASCII):
        return word
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'
