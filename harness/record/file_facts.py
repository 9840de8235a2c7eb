"""A new case's `[files]`: what the run left that after/ cannot hold, since git keeps no such thing."""

import posixpath
from collections.abc import Callable, Mapping, Sequence

from harness.judge.side_effects import EVERY_FILE, VERSION_CONTROL, file_matches, has_changed, may_write
from harness.judge.step_run import StepRun
from harness.record.caches import is_repository_result
from harness.record.masking import merge_names
from harness.tree import FOLDER, Tree

_USUAL_MODES = (None, 0o644, 0o755)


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
        if was_changed and file_matches(after[name], run.start[path], path, run):
            facts[name].append("changed")
    for path, fact in set.intersection(*map(_of_repositories, runs)):
        facts.setdefault(path, []).append(fact)
    if after and not runs[0].seen.windows:
        facts["*"] = [EVERY_FILE]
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
        elif path not in after and start[path] != FOLDER and is_repository_result(path, start):
            facts.add((path, "absent"))
    return facts
