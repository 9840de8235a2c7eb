"""Changes to a fixture's files. A healthy tool may reject some of them, but crashes on none."""

import codecs
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from harness.tree import FOLDER, Entry, Tree

NON_ASCII = "større 日本"  # no letter here has a decomposed form that a file system might prefer
# No final newline: a parser that points just past the last character then still cites a real line.
MALFORMED = b"}{ ][ )( \"unclosed '\n\t- : <a &&& /* @@"

Naming = Callable[[str, str], str]  # a file and a copy's label to the copy's path


def beside(path: str, label: str) -> str:
    """For tools that look in fixed folders: lib/app.test.js to lib/app_2.test.js."""
    folder, name = posixpath.split(path)
    stem, dot, extensions = name.partition(".")
    return posixpath.join(folder, f"{stem}_{label}{dot}{extensions}")


def below(path: str, label: str) -> str:
    """For tools that look for fixed names: package.json to copy_2/package.json."""
    return f"copy_{label}/{path}"


def with_files(tree: Tree, added: Tree) -> Tree:
    files = dict(tree)
    for path, entry in added.items():
        files.setdefault(path, entry)
        while path := posixpath.dirname(path):
            files.setdefault(path, FOLDER)
    return files


def copies(tree: Tree, originals: Sequence[str], naming: Naming, total: int) -> Tree:
    """The files to add so that each original is there `total` times."""
    return {naming(path, str(number)): tree[path] for number in range(2, total + 1) for path in originals}


def lookalikes(originals: Sequence[str], naming: Naming, content: bytes) -> Tree:
    """A file with this content for each kind of original, where a copy of it would be."""
    one_of_each = {posixpath.splitext(path)[1]: path for path in originals}
    return {naming(path, "2"): Entry(content) for path in one_of_each.values()}


def crlf_files(tree: Tree) -> Tree:
    return rewritten(tree, list(tree), crlf)


def rewritten(tree: Tree, paths: Iterable[str], rewrite: Callable[[bytes], bytes]) -> Tree:
    """The text files that change."""
    changed = {}
    for path in paths:
        entry = tree[path]
        if is_text(entry):
            data = rewrite(entry.data)
            if data != entry.data:
                changed[path] = entry._replace(data=data)
    return changed


def crlf(data: bytes) -> bytes:
    if data.startswith(b"#!"):  # CRLF would break that line
        return data
    return data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def cr_only(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\n", b"\r")


def with_bom(data: bytes) -> bytes:
    return codecs.BOM_UTF8 + data.removeprefix(codecs.BOM_UTF8)


def is_text(entry: Entry) -> bool:
    return entry.kind == "file" and b"\0" not in entry.data


# Letters of two, three and four bytes. No two of their boundaries are neighbours, so a cut at any byte
# splits a letter either here or in the same text moved by one.
_LETTERS = "é日𠮷".encode()
_LONG_LETTERS = _LETTERS * 130
_SIGNS = "\u00a0\u201c😀\u0301\u200b\u2028".encode()  # few languages take these outside a string

_COMMENTS = {
    (
        b"/* ",
        b" */",
    ): "c cc cjs cpp cs css dart go h hcl hpp java js jsonc jsx kt mjs php proto rs scala scss "
    "sql swift tf ts tsx",
    (b"<!-- ", b" -->"): "html svg xml",
    (b"# ", b""): "bash cmake nix pl py pyi r rb sh toml yaml yml zsh",
    (b"-- ", b""): "hs lua",
    (b"// ", b""): "zig",
}
_WORD = re.compile(rb"[\w\x80-\xff]+")


class Spot(NamedTuple):
    """Where the tool points. Both count from 1."""

    path: str
    line: int
    column: int = 1


Edit = Callable[[bytes, Spot], bytes]  # a line, without its end, to what stands in its place


def around(odd: bytes) -> Edit:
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

    return edit


def touching(before: bytes, after: bytes) -> Edit:
    """On both sides of the very word. If that is a syntax error, the tool points straight at it."""

    def edit(line: bytes, spot: Spot) -> bytes:
        start = end = len(line)
        for word in _WORD.finditer(line):
            start, end = word.span()
            if end >= spot.column:
                break
        return line[:start] + before + line[start:end] + after + line[end:]

    return edit


WIDE_TEXT = (
    around(_LONG_LETTERS),
    around(b"x" + _LONG_LETTERS),
    touching(_LETTERS * 15, _LETTERS),
    touching(_SIGNS, _SIGNS),
)
BAD_BYTES = (
    around(
        b"caf\xe9 \xff\xfe" + b"\x80" * 300 + b"\xed\xa0\x80"
    ),  # Latin-1, stray tails, half a surrogate pair
    touching(b"\xff", b"\xe6\x97"),  # the last is a letter that is cut short
)


def edited(tree: Tree, spots: Iterable[Spot], edit: Edit) -> Tree:
    """The files with each spot's line edited. There is one spot a line."""
    lines: dict[str, list[bytes]] = {}
    for spot in spots:
        if spot.path not in lines:
            lines[spot.path] = tree[spot.path].data.splitlines(keepends=True)
        line = lines[spot.path][spot.line - 1]
        text = line.rstrip(b"\r\n")
        lines[spot.path][spot.line - 1] = edit(text, spot) + line[len(text) :]
    return {path: tree[path]._replace(data=b"".join(parts)) for path, parts in lines.items()}


def odd_labels(*, windows: bool) -> list[str]:
    """What JSON, XML and URIs must escape. Windows forbids the second label's characters."""
    everywhere = "a b'&#%41;,=+"
    if windows:
        return [everywhere]
    return [everywhere, 'q"\\z<>:\t\n\x1b']
