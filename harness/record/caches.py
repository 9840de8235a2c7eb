"""What a run leaves that after/ does not hold.

A tool's caches go into `may_write`. Empty folders and modes, which git does not keep, go into `[files]`.
"""

import glob
import posixpath
from collections.abc import Callable, Mapping, Sequence

from harness.judge import side_effects
from harness.judge.mask_values import MASK
from harness.judge.masks import in_copy
from harness.judge.outcome import StepRun
from harness.judge.side_effects import VERSION_CONTROL, changed_paths, has_changed, may_write
from harness.record.masking import merge_line, merge_names
from harness.text import matches
from harness.tree import FOLDER, Tree

_CACHE_NAMES = (".*cache*", "__pycache__", "zig-cache", "*.tsbuildinfo", ".ds_store")
_CACHE_FOLDERS = ("cache", "caches", "*[-_]cache", "*[-_]caches")
_CACHE_OPTIONS = ("--cache", *(f"-*cache*{word}*" for word in ("dir", "path", "loc", "file", "folder")))
_USUAL_MODES = (None, 0o644, 0o755)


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


def _is_repository_result(path: str, start: Tree) -> bool:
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
        if entry.kind != "folder" and entry != run.start.get(path) and _is_repository_result(path, run.start):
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
        return matches(option.lower(), _CACHE_OPTIONS)
    if matches(name.lower(), _CACHE_NAMES):
        return True
    # src/cache/ in a new project is no cache.
    is_aside = not parent or posixpath.basename(parent).startswith(".") or _is_tagged(path, run)
    return is_folder and is_aside and matches(name.lower(), _CACHE_FOLDERS)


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


def facts_of(
    runs: Sequence[StepRun],
    after: Tree,
    paths: Mapping[str, Sequence[str]],
    free: Sequence[str],
    name_of: Callable[[str], str],
) -> dict[str, str]:
    """`paths` has each run's path for a name in `after`, `free` is may_write, and `name_of` masks a path."""
    facts: dict[str, list[str]] = {}
    folders = [{path: name_of(path) for path in _new_folders(run, free)} for run in runs]
    for name, own in merge_names(folders).items():
        facts[name] = ["folder", *_mode(runs, own)]
    for name, own_paths in paths.items():
        facts[name] = _mode(runs, own_paths) if after[name].kind == "file" else []
        run, path = runs[0], own_paths[0]
        # Its masks would pass the file as it was.
        was_changed = path in run.start and all(has_changed(path, one) for one in runs)
        if was_changed and side_effects.file_matches(after[name], run.start[path], path, run):
            facts[name].append("changed")
    for path, fact in set.intersection(*map(_of_repositories, runs)):
        facts.setdefault(path, []).append(fact)
    if after and not runs[0].seen.windows:
        facts["*"] = [side_effects.EVERY_FILE]
    return {name: ", ".join(words) for name, words in sorted(facts.items()) if words}


def _new_folders(run: StepRun, free: Sequence[str]) -> list[str]:
    """Those that no file implies, or that have a mode of their own."""
    holders = set(map(posixpath.dirname, run.seen.after))
    implied = {path for path in holders if run.seen.modes.get(path) in _USUAL_MODES}
    made = [path for path, entry in run.seen.after.items() if entry == FOLDER and path not in run.start]
    return [path for path in made if path not in implied and not may_write(path, free)]


def _mode(runs: Sequence[StepRun], paths: Sequence[str]) -> list[str]:
    modes = {run.seen.modes.get(path) for run, path in zip(runs, paths, strict=True)}
    return [f"{mode:03o}" for mode in modes if len(modes) == 1 and mode not in _USUAL_MODES]


def _of_repositories(run: StepRun) -> set[tuple[str, str]]:
    """One that the tool writes to goes into may_write, which would let it vanish."""
    facts = set()
    start, after = run.start, run.seen.after
    for path in start.keys() | after.keys():
        if posixpath.basename(path) in VERSION_CONTROL and has_changed(path, run):
            facts.add((path, "present" if path in after else "absent"))
            kept = [f"{path}/HEAD", f"{path}/objects/pack"] if path in start else [f"{path}/HEAD"]
            facts.update((name, "present") for name in kept if name in after)
            if path in start and path in after and has_changed(f"{path}/objects", run):
                facts.add((f"{path}/objects", "changed"))
        elif path not in after and start[path] != FOLDER and _is_repository_result(path, start):
            facts.add((path, "absent"))
    return facts
