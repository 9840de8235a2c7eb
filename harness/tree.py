"""A folder's content as a value: what a binary is given, and what it leaves behind."""

# This runs for every case, and a Path costs more than the system call.
# ruff: noqa: PTH101, PTH103, PTH123, PTH211

import os
import posixpath
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from harness.errors import SuiteError
from harness.text import format_size

MAX_TREE_BYTES = 1024**3
MAX_LINK_HOPS = 16


class Entry(NamedTuple):
    data: bytes = b""  # a link's target
    kind: Literal["file", "folder", "link", "special"] = "file"
    executable: bool = False


FOLDER = Entry(kind="folder")
Tree = Mapping[str, Entry]  # keyed by relative path with forward slashes


class TreeTooLarge(SuiteError):
    pass


def read_tree(
    root: Path | str,
    leave_out: Collection[str] = (),
    *,
    skip: Collection[str] = (),
    modes: dict[str, int] | None = None,
) -> dict[str, Entry]:
    """Everything under `root`, links not followed.

    `leave_out` holds names to pass over at any depth, and `skip` paths. `modes` gets the permission bits.
    """
    listing: dict[str, os.DirEntry[str]] = {}  # nothing is read until the size is known
    size = 0
    folders = [(os.fspath(root), "")]
    while folders:
        folder, prefix = folders.pop()
        with os.scandir(folder) as found:
            for item in found:
                if item.name in leave_out or prefix + item.name in skip:
                    continue
                listing[prefix + item.name] = item
                if item.is_dir(follow_symlinks=False):
                    folders.append((item.path, f"{prefix}{item.name}/"))
                    continue
                size += item.stat(follow_symlinks=False).st_size
                if size > MAX_TREE_BYTES:
                    limit = format_size(MAX_TREE_BYTES)
                    raise TreeTooLarge(f"{root} holds more than {limit}", "Use a smaller folder.")
    if modes is not None:
        for name, item in listing.items():  # a folder may inherit its setgid bit
            modes[name] = item.stat(follow_symlinks=False).st_mode & (0o1777 if item.is_dir() else 0o7777)
    return {name: _read_entry(listing[name]) for name in sorted(listing)}


def _read_entry(item: os.DirEntry[str]) -> Entry:
    if item.is_symlink():
        return Entry(os.fsencode(Path(item.path).readlink()), "link")
    if item.is_dir():
        return FOLDER
    if not item.is_file():  # reading a pipe would block
        return Entry(kind="special")
    with open(item.path, "rb", buffering=0) as file:
        return Entry(file.read(), "file", os.name != "nt" and bool(item.stat().st_mode & 0o100))


def write_tree(tree: Tree, root: Path | str) -> None:
    """Create `root` with the tree in it. Folders that the tree only implies are made too."""
    os.makedirs(root, exist_ok=True)
    made = {""}
    links = {}
    for name, entry in tree.items():
        folder = name if entry.kind == "folder" else posixpath.dirname(name)
        if folder not in made:
            os.makedirs(f"{root}/{folder}", exist_ok=True)
            made.add(folder)
        path = f"{root}/{name}"
        if entry.kind == "link":
            links[path] = os.fsdecode(entry.data)
        elif entry.kind == "file":
            with open(path, "wb") as file:
                file.write(entry.data)
            if entry.executable:
                os.chmod(path, 0o755)
    for path, target in links.items():  # last, so that nothing is written through one
        os.symlink(target, path)


def as_stored(tree: Tree) -> dict[str, Entry]:
    """As a suite keeps it. git cannot commit a nested `.git`, so that is named `dot-git`."""
    return _with_repositories_renamed(tree, ".git", "dot-git")


def as_used(tree: Tree) -> dict[str, Entry]:
    """The reverse of `as_stored`."""
    used = _with_repositories_renamed(tree, "dot-git", ".git")
    for repository in _repositories(used, ".git"):  # git needs these, and commits no empty folder
        used.setdefault(f"{repository}/objects", FOLDER)
        used.setdefault(f"{repository}/refs", FOLDER)
    return used


def _repositories(tree: Tree, name: str) -> list[str]:
    heads = [path for path in tree if path.endswith(f"{name}/HEAD")]
    return [folder for folder in map(posixpath.dirname, heads) if posixpath.basename(folder) == name]


def _with_repositories_renamed(tree: Tree, old: str, new: str) -> dict[str, Entry]:
    repositories = set(_repositories(tree, old))
    if not repositories:
        return dict(tree)
    renamed = {}
    for path, entry in tree.items():
        before, found, after = f"/{path}/".partition(f"/{old}/")
        if found and f"{before}/{old}".strip("/") in repositories:
            path = f"{before}/{new}/{after}".strip("/")
        renamed[path] = entry
    return renamed


def look_up(tree: Tree, path: str) -> Entry | None:
    """The entry at a normalised path, following links that stay inside the tree."""
    for _ in range(MAX_LINK_HOPS):
        entry = FOLDER if path == "." else tree.get(path)
        if entry and entry.kind != "link":
            return entry
        link, rest = path, ""  # the nearest part of the path that exists, and what follows it
        while link.strip("/") and link not in tree:
            link, name = posixpath.split(link)
            rest = posixpath.join(name, rest)
        if link not in tree or tree[link].kind != "link":
            return None
        target = os.fsdecode(tree[link].data)
        path = posixpath.normpath(posixpath.join(posixpath.dirname(link), target, rest))
    return None
