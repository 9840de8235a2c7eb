"""Rewrites `tag` in a smoke.toml, and nothing else."""

import json
from pathlib import Path

import tomlkit

from harness.files import write_whole


def move_pin(path: Path, tag: str) -> None:
    content = path.read_bytes()
    encoding = json.detect_encoding(content)  # these codecs write back the byte order mark that they read
    document = tomlkit.parse(content.decode(encoding))
    document["release"]["tag"] = tag
    write_whole(path, tomlkit.dumps(document).encode(encoding))
