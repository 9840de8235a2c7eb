"""Sizes as people write them: "80 MB", "256 MiB"."""

import re

_PREFIXES = ["", "k", "m", "g", "t"]


def parse_size(size: str | int) -> int:
    """Bytes. Raises ValueError for anything but a positive size."""
    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?\s*", str(size).lower())
    if not found or float(found[1]) == 0:
        raise ValueError(f'{size!r} is not a size such as "80 MB" or "256 MiB"')
    base = 1024 if found[3] else 1000
    return int(float(found[1]) * base ** _PREFIXES.index(found[2] or ""))


def format_size(size: float) -> str:
    for unit in ("B", "kB", "MB"):
        if abs(size) < 1000:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"
