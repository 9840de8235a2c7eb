"""Text and sizes as people read and write them."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from os.path import commonprefix

from harness.redaction import excerpt, redacted

# C0 and C1 controls but for tab and newline, line separators, bidi overrides, surrogates and non-characters.
_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


def printable(text: str) -> str:
    """Spell out the characters that could drive a terminal or break XML or UTF-8, and hide secrets."""
    return re.sub(_UNPRINTABLE, lambda found: ascii(found[0])[1:-1], redacted(text))


def decoded(output: bytes) -> str:
    return output.decode("utf-8", "replace")


def as_text(data: bytes) -> str | None:
    with suppress(UnicodeDecodeError):
        return None if b"\0" in data else data.decode()
    return None


def without_colour(text: str) -> str:
    """The text without a terminal's codes: colours, cursor movements and links."""
    if "\x1b" not in text:
        return text
    return re.sub(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\(B)", "", text)


def clip(text: str, width: int = 160) -> str:
    return text if len(text) <= width else excerpt(text, 0, width - 1) + "…"


def brief(value: object, width: int = 100) -> str:
    """A JSON value on one short line."""
    return clip(json.dumps(value, ensure_ascii=False, default=str), width)


def excerpts(old: str, new: str, width: int = 120) -> tuple[str, str]:
    """Long texts from just before they differ."""
    same = len(commonprefix([old, new]))  # noqa: RUF071 - no paths
    if same > width * 2 // 3 and max(len(old), len(new)) > width:
        start = same - width // 3
        old, new = "…" + excerpt(old, start, same + width), "…" + excerpt(new, start, same + width)
    return clip(old, width), clip(new, width)


def briefs(old: object, new: object, width: int = 100) -> tuple[str, str]:
    """Two JSON values, each on a short line that shows where they differ."""
    texts = [json.dumps(value, ensure_ascii=False, default=str) for value in (old, new)]
    return excerpts(texts[0], texts[1], width)


def count(number: int, noun: str, plural: str = "") -> str:
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,} {noun}"


def some(items: Sequence[str], most: int = 5) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def first_lines(output: str, most: int = 4) -> str:
    """The start of a program's output, indented to sit under a message."""
    lines = [line.strip() for line in excerpt(output, 0, 20_000).splitlines() if line.strip()]
    return "".join(f"\n  {clip(line, 300)}" for line in lines[:most])


def last_lines(output: str, most: int = 10) -> str:
    """The same of its end."""
    lines = [line for line in redacted(output).splitlines() if line.strip()]
    return first_lines("\n".join(clip(line, 300) for line in lines[-most:]), most)


def matches(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that names the known word closest to a misspelt one."""
    import difflib

    matches = difflib.get_close_matches(word, list(known), n=1, cutoff=0)
    return f"Did you mean {matches[0]!r}?" if matches else ""


def inert(text: str) -> str:
    """Text that is safe in a log. CI obeys `::command` after any indent, and `##[command]` anywhere."""
    text = re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", printable(text))
    return text.replace("##[", "## [").replace("##vso[", "## vso[")


def saved_text(content: bytes, errors: str = "strict") -> str:
    """A file as editors and PowerShell save it: UTF-8, or whatever its byte order mark says."""
    return content.decode(json.detect_encoding(content), errors)


_PREFIXES = ["", "k", "m", "g", "t"]


def parse_size(size: str | int) -> int:
    """Bytes. Raises ValueError for anything but a positive size."""
    if found := re.fullmatch(r"\s*(\d{1,20}(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?\s*", str(size).lower()):
        base = 1024 if found[3] else 1000
        total = int(float(found[1]) * base ** _PREFIXES.index(found[2] or ""))
        if total > 0:  # to Docker, a memory limit of 0 is no limit
            return total
    raise ValueError(f'{size!r} is not a size such as "80 MB" or "256 MiB"')


def format_size(size: float) -> str:
    for unit in ("B", "kB", "MB"):
        if abs(size) < 1000:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"


def format_seconds(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"
