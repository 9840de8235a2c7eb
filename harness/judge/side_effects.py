"""`side-effects`: the copy ends as it began, or as `after/`."""

import os
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from harness.judge.masks import Spelling, pair_lines
from harness.judge.outcome import StepRun
from harness.judge.snapshots import ACCEPT, file_content, is_stand_in, split_heading
from harness.redaction import redacted
from harness.result import Check
from harness.text import as_text, brief, some
from harness.tree import FOLDER, Entry, Tree

VERSION_CONTROL = (".git", ".hg", ".svn", ".jj")
EVERY_FILE = "not world-writable"


def check_side_effects(run: StepRun) -> Check:
    wanted = run.case.files_after()
    check = _check_unchanged(run) if wanted is None else _check_end_state(files_of(wanted), run)
    if run.case.table.files and not check.blocks and (unmet := list(_unmet_facts(run))):
        return Check("side-effects", "fail", f"the copy differs from [files]: {some(unmet)}", ACCEPT)
    return check


def _unmet_facts(run: StepRun) -> Iterator[str]:
    facts, seen = run.case.table.files, run.seen
    names = [name for name in facts if name != "*"]
    folders = {path for path, entry in seen.after.items() if entry == FOLDER}
    paths = _pair_paths([name for name in names if "folder" not in facts[name]], seen.after, run)
    paths |= _pair_paths([name for name in names if "folder" in facts[name]], folders, run)
    for name in names:
        path = paths.get(name, name)
        entry, mode = seen.after.get(path), seen.modes.get(path)
        for fact in facts[name].split(", "):
            if (entry is None) != (fact == "absent"):
                yield f"{name} ({'still there' if entry else 'missing'})"
                break
            if fact == "folder" and entry != FOLDER:
                yield f"{name} (no folder)"
            elif fact == "changed" and not has_changed(path, run):
                yield f"{name} (unchanged)"
            elif fact.isdigit() and mode not in (None, int(fact, 8)):
                yield f"{name} (mode {mode:03o}, not {fact})"
    if "*" in facts:
        listed = set(paths.values())
        for path, mode in seen.modes.items():
            is_open = mode & 0o002 and seen.after[path].kind != "link"
            if is_open and path not in listed and not may_write(path, run.case.table.may_write):
                yield f"{path} (mode {mode:03o}, which lets anybody write)"


def has_changed(path: str, run: StepRun) -> bool:
    """For a folder, whether anything in it has."""
    start, after = run.start, run.seen.after
    if start.get(path) != after.get(path):
        return True
    is_folder = after.get(path) == FOLDER
    return is_folder and any(name.startswith(f"{path}/") for name, _ in start.items() ^ after.items())


def _check_unchanged(run: StepRun) -> Check:
    changes = changed_paths(run.start, run.seen.after, run.case.table.may_write)
    if not changes:
        return Check("side-effects", "pass")
    hint = f"{ACCEPT}\nFor a cache, set may_write = [{brief(next(iter(changes)))}]."
    if "?" in changes:
        hint = 'Likely cause: Java names the home folder "?" when the user has no record.\n' + hint
    return Check("side-effects", "fail", f"the binary changed the copy: {_listed(changes)}", hint)


def _check_end_state(wanted: Tree, run: StepRun) -> Check:
    # On a disk without modes, such as a Windows share, every file of the suite seems executable.
    has_modes = not run.seen.windows and not os.access(run.case.folder / "case.toml", os.X_OK)
    pairs = pair_names(wanted, run)
    changes = dict.fromkeys(sorted(wanted.keys() - pairs.keys()), "removed")
    diff: list[str] = []
    for name, path in pairs.items():
        found = run.seen.after[path]
        if not file_matches(wanted[name], found, path, run):
            changes[name] = "changed"
            diff = diff or [name, *_file_diff(wanted[name], found, run)]
        elif wanted[name].executable and not found.executable and has_modes:
            changes[name] = "not executable"
    paired = set(pairs.values())
    changes |= {path: "added" for path in accountable(run, run.case.table.may_write) if path not in paired}
    for path, entry in _not_repeated(run).items():
        is_gone = entry.kind != "folder" and path not in run.seen.after and path not in wanted
        if is_gone and not may_write(path, run.case.table.may_write):
            changes[path] = "removed"
    if not changes:
        return Check("side-effects", "pass")
    lines = [f"the copy differs from after/: {_listed(changes)}", *diff[len(changes) == 1 :]]
    return Check("side-effects", "fail", "\n".join(lines), ACCEPT)


def _listed(changes: dict[str, str]) -> str:
    return some([f"{path} ({change})" for path, change in changes.items()])


def files_of(tree: Tree) -> dict[str, Entry]:
    """git keeps no empty folders, so those are left to `[files]`."""
    return {path: entry for path, entry in tree.items() if entry.kind != "folder"}


def _not_repeated(run: StepRun) -> Tree:
    """What after/ need not hold while it stays as it was: the work of `setup`, and version control."""
    fixture = run.case.files()
    return {path: entry for path, entry in run.start.items() if path not in fixture or is_versioning(path)}


def is_versioning(path: str) -> bool:
    return not set(path.split("/")).isdisjoint(VERSION_CONTROL)


def accountable(run: StepRun, patterns: Sequence[str]) -> list[str]:
    """The files at the end of the run that after/ must hold."""
    silent = files_of(_not_repeated(run))
    paths = [path for path, entry in files_of(run.seen.after).items() if silent.get(path) != entry]
    return [path for path in paths if not may_write(path, patterns)]


def pair_names(wanted: Tree, run: StepRun) -> dict[str, str]:
    """A name in after/ to the file that it stands for. It may hold masks, and on Windows lack .exe."""
    return _pair_paths(wanted, files_of(run.seen.after), run)


def _pair_paths(wanted: Collection[str], found: Collection[str], run: StepRun) -> dict[str, str]:
    pairs = {name: name for name in wanted if name in found}
    names = [name for name in wanted if name not in pairs]
    paths = [path for path in found if path not in pairs] if names else []
    plain = Spelling(run.seen).for_comparing
    for name, path in pair_lines([*map(plain, names)], [plain(redacted(path)) for path in paths]).items():
        pairs[names[name]] = paths[path]
    return pairs


def file_matches(wanted: Entry, found: Entry, path: str, run: StepRun) -> bool:
    if wanted.kind != found.kind:
        return False
    if wanted.data == found.data:
        return True
    text = as_text(wanted.data)
    if text is None:
        return False
    if run.seen.windows:
        before = run.start.get(path, wanted).data
        if before != wanted.data and before.replace(b"\r", b"") == wanted.data.replace(b"\r", b""):
            return False  # to change the line ends was the tool's whole job
        text = text.replace("\r\n", "\n")
    content = file_content(found.data, run.seen)
    return bool(content.is_text or is_stand_in(text) or split_heading(text)[0]) and content.matches(text)


def _file_diff(wanted: Entry, found: Entry, run: StepRun) -> list[str]:
    if wanted.kind != found.kind:
        return [f"     it is a {found.kind}, not a {wanted.kind}"]
    text = as_text(wanted.data)
    if text is None:
        text = file_content(wanted.data, run.seen).by_hash
    content = file_content(found.data, run.seen)
    return content.diff(text) or ["     only in line ends" if content.is_text else "     it is no text"]


def changed_paths(before: Tree, after: Tree, patterns: Sequence[str]) -> dict[str, str]:
    if before == after:
        return {}
    differing = sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))
    allowed = {path for path in differing if may_write(path, patterns)}
    # The folders that hold an allowed file come and go with it.
    holders: set[str] = set()
    for path in (*allowed, *patterns):
        holders.update(map(str, PurePosixPath(path).parents))
    changes = {}
    for path in differing:
        if path in allowed or (path in holders and (after.get(path) or before[path]).kind == "folder"):
            continue
        if path not in before:
            changes[path] = "added"
        else:
            changes[path] = "changed" if path in after else "removed"
    return changes


def may_write(path: str, patterns: Sequence[str]) -> bool:
    for pattern in patterns:
        glob = pattern.removeprefix("./").rstrip("/")
        name = path
        while name:
            if fnmatchcase(name, glob) or fnmatchcase(name, glob.removeprefix("**/")):
                return True
            name = name.rpartition("/")[0]
    return False
