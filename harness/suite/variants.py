"""Every variant, and the bytes that it changes. A new variant is a new row of VARIANTS.

`probes/variants.py` applies them to a case.
"""

import codecs
import posixpath
import re
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

# How far the input is from the case's own:
#   same        only the surroundings differ
#   valid       a tool must take it as it took the case
#   duplicated  valid, but a tool may object to what is declared twice
#   mixed       valid, but for one more file, which a tool may reject
#   unusual     like malformed, but a tool should still find what it found
#   malformed   a tool may reject it or garble it, but not crash
Input = Literal["same", "valid", "duplicated", "mixed", "unusual", "malformed"]
MAY_BE_REJECTED = ("mixed", "unusual", "malformed")


class Spot(NamedTuple):
    """Where the tool points. Both count from 1."""

    path: str
    line: int
    column: int = 1


Rewrite = Callable[[bytes, Sequence[Spot]], bytes]  # a file's content and the spots in it, to new content


class Variant(NamedTuple):
    change: Literal["copies", "name", "one more file", "rewrite", "variables", "closed pipe", "page size"]
    values: Sequence[Any]  # a run for each
    input: Input = "same"


NON_ASCII = "større 日本"  # no letter here has a decomposed form that a file system might prefer
# No final newline: a parser that points just past the last character then still cites a real line.
MALFORMED = b"}{ ][ )( \"unclosed '\n\t- : <a &&& /* @@"
# Letters of two, three and four bytes. No two of their boundaries are neighbours, so a cut at any byte
# splits a letter either here or in the same text moved by one.
_LETTERS = "é日𠮷".encode()
_SIGNS = "\u00a0\u201c😀\u0301\u200b\u2028".encode()  # few languages take these outside a string
_NOT_UTF8 = b"caf\xe9 \xff\xfe \xed\xa0\x80 " + b"\x80" * 300  # Latin-1, half a surrogate pair, stray tails

_COMMENTS = {
    (b"/* ", b" */"): "c cc cjs cpp cs css dart go h hcl hpp java js jsonc jsx kt mjs php proto rs scala "
    "scss sql swift tf ts tsx",
    (b"<!-- ", b" -->"): "html svg xml",
    (b"# ", b""): "bash cmake nix pl py pyi r rb sh toml yaml yml zsh",
    (b"-- ", b""): "hs lua",
    (b"// ", b""): "zig",
}


def _crlf(data: bytes, spots: Sequence[Spot]) -> bytes:
    if data.startswith(b"#!"):  # CRLF would break that line
        return data
    return data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def _cr_only(data: bytes, spots: Sequence[Spot]) -> bytes:
    """With an empty line first, so that even the first line lies past a CR."""
    if not data.startswith(b"#!"):
        data = b"\n" + data
    return data.replace(b"\r\n", b"\n").replace(b"\n", b"\r")


def _cr_only_with_an_error(data: bytes, spots: Sequence[Spot]) -> bytes:
    """The error gives the tool something to point at, even in a clean file."""
    return _cr_only(data + b"\n" + MALFORMED, spots)


def _with_bom(data: bytes, spots: Sequence[Spot]) -> bytes:
    return codecs.BOM_UTF8 + data.removeprefix(codecs.BOM_UTF8)


def _at_each_spot(edit: Callable[[bytes, Spot], bytes]) -> Rewrite:
    def rewrite(data: bytes, spots: Sequence[Spot]) -> bytes:
        lines = data.splitlines(keepends=True)
        for spot in spots:
            line = lines[spot.line - 1]
            text = line.rstrip(b"\r\n")
            lines[spot.line - 1] = edit(text, spot) + line[len(text) :]
        return b"".join(lines)

    return rewrite


def _around(odd: bytes) -> Rewrite:
    """On both sides of the line's text, in comments where the language is known, so that it still parses."""

    def edit(line: bytes, spot: Spot) -> bytes:
        extension = posixpath.splitext(spot.path)[1][1:].lower()
        text = line.lstrip()
        indent = line[: len(line) - len(text)]
        if extension == "json" and b'"' in line:
            before, _, after = line.rpartition(b'"')
            return before + odd + b'"' + after
        for (opening, closing), extensions in _COMMENTS.items():
            if extension in extensions.split():
                comment = opening + odd + closing
                if closing:
                    return b"%s%s %s %s" % (indent, comment, text, comment)
                return b"%s%s\n%s  %s" % (indent, comment, line, comment)
        return b"%s%s %s %s" % (indent, odd, text, odd)

    return _at_each_spot(edit)


def _touching(before: bytes, after: bytes) -> Rewrite:
    """On both sides of the very word. If that is a syntax error, the tool points straight at it."""

    def edit(line: bytes, spot: Spot) -> bytes:
        start = end = len(line)
        for word in re.finditer(rb"[\w\x80-\xff]+", line):
            start, end = word.span()
            if end >= spot.column:
                break
        return line[:start] + before + line[start:end] + after + line[end:]

    return _at_each_spot(edit)


_WIDE_TEXT = [
    _around(_LETTERS * 130),
    _around(b"x" + _LETTERS * 130),
    _touching(_LETTERS * 15, _LETTERS),
    _touching(_SIGNS, _SIGNS),
]
VARIANTS = {
    "two-copies": Variant("copies", [2], "duplicated"),
    "three-copies": Variant("copies", [3], "duplicated"),
    "many-copies": Variant("copies", [12], "duplicated"),
    "large-report": Variant("copies", [None], "duplicated"),  # as many as fill a pipe
    "non-ascii-path": Variant("name", [NON_ASCII], "valid"),
    "odd-names": Variant("name", ["a b'&#%41;,=+", 'q"\\z<>:\t\n\x1b'], "malformed"),
    "crlf": Variant("rewrite", [_crlf], "valid"),
    "cr-only": Variant("rewrite", [_cr_only, _cr_only_with_an_error], "malformed"),
    "bom": Variant("rewrite", [_with_bom], "unusual"),
    "wide-text": Variant("rewrite", _WIDE_TEXT, "malformed"),
    "bad-bytes": Variant("rewrite", [_around(_NOT_UTF8), _touching(b"\xff", _LETTERS[2:4])], "malformed"),
    "empty-file": Variant("one more file", [b""], "mixed"),
    "malformed-file": Variant("one more file", [MALFORMED], "mixed"),
    "no-home": Variant("variables", [{"HOME": None, "USERPROFILE": None}]),  # None unsets it
    "c-locale": Variant("variables", [{"LANG": "C", "LC_ALL": "C"}]),
    "turkish-locale": Variant("variables", [{"LANG": "tr_TR.UTF-8", "LC_ALL": "tr_TR.UTF-8"}]),
    "far-time-zone": Variant("variables", [{"TZ": "Pacific/Kiritimati"}]),
    "closed-pipe": Variant("closed pipe", [None]),
    "large-pages": Variant("page size", [16_384, 65_536]),
    "repeat": Variant("variables", [{}]),
}
