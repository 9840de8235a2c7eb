"""Removes what a binary wrote beside itself in the cache, so that every run is a first use."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path


def paths_in(root: Path) -> set[str]:
    return {name for name, _ in _walk(root, lambda name: True)}


def sweep(root: Path, shipped: set[str], record: str) -> bool:
    """Leaves only `shipped` in `root`, and only `record` next to it. False if something shipped is gone."""
    if root.is_symlink():
        return False
    for neighbour in root.parent.iterdir():
        # Another run may be writing the record, under a longer name.
        if neighbour.name != root.name and record not in neighbour.name:
            _remove(neighbour)
    kept = 0
    for name, path in _walk(root, shipped.__contains__):
        if name in shipped:
            kept += 1
        else:
            _remove(Path(path))
    return kept == len(shipped)


def _walk(root: Path, enters: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
    """Each relative name with its path. Links are not followed."""
    folders = [(os.fspath(root), "")]
    for folder, prefix in folders:
        with os.scandir(folder) as found:
            items = list(found)
        for item in items:
            name = prefix + item.name
            if enters(name) and item.is_dir(follow_symlinks=False):
                folders.append((item.path, f"{name}/"))
            yield name, item.path


def _remove(path: Path) -> None:
    import shutil

    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
