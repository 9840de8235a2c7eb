"""Tells a tool's caches, which go into `may_write`, from the files that it exists to write."""

import glob
import posixpath
from collections.abc import Sequence
from fnmatch import fnmatchcase

from harness.judge.mask_values import MASK
from harness.judge.masks import in_copy
from harness.judge.side_effects import VERSION_CONTROL, changed_paths, may_write
from harness.judge.step_run import StepRun
from harness.record.masking import merge_line
from harness.tree import Tree

_CACHE_NAMES = (".*cache*", "__pycache__", "zig-cache", "*.tsbuildinfo", ".ds_store")
_CACHE_FOLDERS = ("cache", "caches", "*[-_]cache", "*[-_]caches")
_CACHE_OPTIONS = ("--cache", *(f"-*cache*{word}*" for word in ("dir", "path", "loc", "file", "folder")))


def cache_patterns(runs: Sequence[StepRun], allowed: Sequence[str], recorded: Tree) -> list[str]:
    """Globs beyond those `allowed`, for what after/ has not `recorded`. A random part becomes a star."""
    caches_by_run = []
    for run in runs:
        changes = changed_paths(run.start, run.seen.after, allowed)
        caches = [cache_of(path, run) for path in changes if path not in recorded]
        caches_by_run.append(set(filter(None, caches)))
    always = set.intersection(*caches_by_run)
    passing = [caches - always for caches in caches_by_run]
    patterns = list(map(glob.escape, always))
    for cache in sorted(set.union(*passing)):
        if not may_write(cache, patterns):
            patterns.append(_starred(cache, passing))
    return sorted(patterns)


def _starred(cache: str, caches_by_run: Sequence[set[str]]) -> str:
    """A glob for the cache, and for what each run has in its place."""
    names = [cache]
    for caches in caches_by_run:
        beside = [other for other in caches if posixpath.dirname(other) == posixpath.dirname(cache)]
        names.append(min(beside, default=cache))
    return "*".join(map(glob.escape, MASK.split(merge_line(names))[::2]))


def is_repository_result(path: str, start: Tree) -> bool:
    """A hook, or a change to a repository that was there. A new one depends on the machine's git."""
    root, is_in_git, name = f"/{path}".rpartition("/.git/")
    if not is_in_git:
        return False
    if posixpath.dirname(name) == "hooks":
        return "." not in name  # git's own samples have a suffix
    is_history = name in ("HEAD", "config") or name.startswith("refs/")
    return is_history and f"{root}/.git/HEAD"[1:] in start


def repository_results(run: StepRun) -> list[str]:
    """What a tool writes into `.git` for its user. Each brings HEAD, by which after/ knows a repository."""
    paths = set()
    for path, entry in run.seen.after.items():
        if entry.kind != "folder" and entry != run.start.get(path) and is_repository_result(path, run.start):
            paths |= {path, f"{path.rpartition('.git/')[0]}.git/HEAD"}
    return sorted(paths & run.seen.after.keys())


def cache_of(path: str, run: StepRun) -> str | None:
    """The cache or other private state that holds this path. None for what the tool exists to write."""
    entry = run.seen.after.get(path) or run.start[path]
    if entry.kind == "special":
        return path
    names = path.split("/")
    roots = ["/".join(names[: depth + 1]) for depth in range(len(names))]
    for root in roots:
        if _is_cache(root, root != path or entry.kind == "folder", run):
            return root
    # In after/, this file would make git ignore all that is beside it.
    if names[-1] == ".gitignore" and b"*" in entry.data.split() and path not in run.start:
        return path
    # A build folder such as Cargo's target/ calls itself a cache, and has its products near the top.
    tagged = [depth for depth, root in enumerate(roots, 1) if _is_tagged(root, run)]
    if not tagged:
        return None
    for depth in range(tagged[-1], len(names)):
        is_deep = depth > tagged[-1] and (roots[depth] != path or entry.kind == "folder")
        if is_deep or names[depth].startswith(".") or names[depth] == "CACHEDIR.TAG":
            return roots[depth]
    return None


def _is_cache(path: str, is_folder: bool, run: StepRun) -> bool:
    parent, name = posixpath.split(path)
    if name in VERSION_CONTROL:
        return True
    option = _option_that_names(path, run)
    if option is not None:
        return _is_one_of(option, _CACHE_OPTIONS)
    if _is_one_of(name, _CACHE_NAMES):
        return True
    # src/cache/ in a new project is no cache.
    is_aside = not parent or posixpath.basename(parent).startswith(".") or _is_tagged(path, run)
    return is_folder and is_aside and _is_one_of(name, _CACHE_FOLDERS)


def _is_one_of(name: str, globs: Sequence[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern) for pattern in globs)


def _is_tagged(folder: str, run: StepRun) -> bool:
    return f"{folder}/CACHEDIR.TAG" in run.seen.after


def _option_that_names(path: str, run: StepRun) -> str | None:
    """The word before the argument that names the path. Empty if one names a path within it."""
    for step in run.case.steps:
        for before, word in zip(("", *step.args), step.args, strict=False):
            option, _, value = word.rpartition("=")
            value = in_copy(value).rstrip("/")
            if value == path:
                return option or before
            if value.startswith(f"{path}/"):
                return ""
    return None
