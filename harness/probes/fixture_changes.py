"""Changes to a fixture's files that no healthy tool should choke on."""

import posixpath
from collections.abc import Callable, Sequence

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
    """The text files that CRLF changes. Scripts are left alone, since their #! line would break."""
    return {
        path: entry._replace(data=converted)
        for path, entry in tree.items()
        if is_text(entry)
        and not entry.data.startswith(b"#!")
        and (converted := entry.data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")) != entry.data
    }


def is_text(entry: Entry) -> bool:
    return entry.kind == "file" and b"\0" not in entry.data
