"""`side-effects`: the copy ends as it began, or as `after/`."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from harness.checks.step_run import StepRun
from harness.result import Check
from harness.text import brief, some
from harness.tree import Entry, Tree


def check_side_effects(run: StepRun) -> Check:
    case, seen = run.case, run.seen
    wanted = case.files_after()
    if wanted is None:
        changes = changed_paths(run.start, seen.after, case.table.may_write)
        problem = "the binary changed the copy"
    else:
        fixture = case.files()
        from_setup = {path: entry for path, entry in run.start.items() if path not in fixture}
        changes = changed_paths(
            _contents({**from_setup, **wanted}), _contents(seen.after), case.table.may_write
        )
        problem = "the copy differs from after/"
    if not changes:
        return Check("side-effects", "pass")
    listed = some([f"{path} ({change})" for path, change in changes.items()])
    hint = (
        f"If that is meant, set may_write = [{brief(next(iter(changes)))}], or put the end state in after/."
    )
    if "?" in changes:
        hint = 'Likely cause: Java names the home folder "?" when the user has no record.\n' + hint
    return Check("side-effects", "fail", f"{problem}: {listed}", hint)


def changed_paths(before: Tree, after: Tree, may_write: Sequence[str]) -> dict[str, str]:
    if before == after:
        return {}
    differing = sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))
    patterns = [pattern.removeprefix("./").rstrip("/") for pattern in may_write]
    allowed = {path for path in differing if _may_write(path, patterns)}
    # The folders that hold an allowed file come and go with it.
    holders = {str(parent) for path in (*allowed, *patterns) for parent in PurePosixPath(path).parents}
    return {
        path: "added" if path not in before else "removed" if path not in after else "changed"
        for path in differing
        if path not in allowed
        and not (path in holders and (after.get(path) or before[path]).kind == "folder")
    }


def _may_write(path: str, patterns: Sequence[str]) -> bool:
    lineage = [path, *map(str, PurePosixPath(path).parents[:-1])]
    return any(
        fnmatchcase(name, pattern) or fnmatchcase(name, pattern.removeprefix("**/"))
        for name in lineage
        for pattern in patterns
    )


def _contents(tree: Tree) -> Tree:
    """git keeps neither empty folders nor, on Windows, modes; so after/ cannot be held to them."""
    return {path: Entry(entry.data, entry.kind) for path, entry in tree.items() if entry.kind != "folder"}
